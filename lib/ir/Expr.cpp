#include "tlc/ir/Expr.h"

#include <algorithm>
#include <array>

#include "tlc/ir/Ops.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

size_t mix(size_t hash, uint64_t value) { return (hash ^ value ^ hash >> 29) * 0x9E3779B97F4A7C15ULL; }

ExprNode nodeOf(Op op, DType type, std::vector<Expr> args, Bits bits, Buffer buffer = nullptr, std::string name = {}) {
  size_t hash = mix(mix(static_cast<size_t>(op) + 1, static_cast<uint64_t>(type)), bits);
  size_t tableHash = mix(hash, reinterpret_cast<uintptr_t>(buffer.get()));
  for (char c : buffer ? buffer->name : name) hash = mix(hash, static_cast<unsigned char>(c));
  for (const Expr& arg : args) hash = mix(hash, arg.hash()), tableHash = mix(tableHash, arg.tableHash());
  bool namesBuffer = buffer || std::ranges::any_of(args, &Expr::namesBuffer);
  return {op, type, namesBuffer, bits, hash, tableHash, std::move(args), std::move(buffer), std::move(name)};
}

Expr make(Op op, DType type, std::vector<Expr> args, Bits bits = 0, Buffer buffer = nullptr, std::string name = {}) {
  auto node = std::make_shared<ExprNode>(nodeOf(op, type, std::move(args), bits, std::move(buffer), std::move(name)));
  if (op == Op::Var) node->tableHash = mix(0, reinterpret_cast<uintptr_t>(node.get()));
  return Expr(std::move(node));
}

/// Most leaves are small int32 constants. These live as long as the process, so their references need no counting.
constexpr Bits kSharedConstants = 257;
Expr sharedConstant(Bits bits) {
  static const auto& kNodes = *[] {
    auto* nodes = new std::array<ExprNode, kSharedConstants>;
    for (Bits each = 0; each < kSharedConstants; ++each) (*nodes)[each] = nodeOf(Op::Const, DType::I32, {}, each);
    return nodes;
  }();
  return Expr({std::shared_ptr<void>(), &kNodes[bits]});
}

/// The operand that an integer or boolean operation reduces to, or null.
Expr dropIdentity(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::Add:
    case Op::BitOr:
    case Op::BitXor: return isInt(a, 0) ? b : isInt(b, 0) ? a : Expr();
    case Op::Sub:
    case Op::Shl:
    case Op::Shr: return isInt(b, 0) ? a : Expr();
    case Op::Mul:
    case Op::And: return isInt(a, 1) || isInt(b, 0) ? b : isInt(b, 1) || isInt(a, 0) ? a : Expr();
    case Op::Or: return isFalse(a) || isTrue(b) ? b : isFalse(b) || isTrue(a) ? a : Expr();
    case Op::FloorDiv:
    case Op::TruncDiv: return isInt(b, 1) ? a : Expr();
    case Op::FloorMod:
    case Op::TruncMod: return isInt(b, 1) ? makeInt(0, a.type()) : Expr();
    default: return {};
  }
}

Expr combine(Op op, const Term& a, const Term& b) {
  auto fits = [](const Term& term, DType type) {
    return term.literal && (isFloat(type) || wrap(type, term.expr.bits()) == term.expr.bits());
  };
  DType left = a.expr.type(), right = b.expr.type();
  DType type = fits(b, left) ? left : fits(a, right) ? right : std::max(left, right);
  return apply(op, {cast(type, a.expr), cast(type, b.expr)});
}

}  // namespace

bool Expr::operator==(const Expr& other) const {
  if (node_ == other.node_) return true;
  if (!node_ || !other.node_ || tableHash() != other.tableHash() || op() == Op::Var) return false;
  return op() == other.op() && type() == other.type() && bits() == other.bits() && buffer() == other.buffer() &&
         args() == other.args();
}

Expr makeConst(DType type, Bits bits) {
  return type == DType::I32 && bits < kSharedConstants ? sharedConstant(bits)
                                                       : make(Op::Const, type, {}, wrap(type, bits));
}
Expr makeInt(int64_t value, DType type) { return makeConst(type, convert(DType::I64, type, static_cast<Bits>(value))); }
Expr makeInt(int64_t value) { return makeInt(value, value == static_cast<int32_t>(value) ? DType::I32 : DType::I64); }
Expr makeNumber(double value, DType type) { return makeConst(type, fromDouble(type, value)); }
Expr makeBool(bool value) { return makeConst(DType::Bool, value); }
Expr makeVar(std::string name, DType type) { return make(Op::Var, type, {}, 0, nullptr, std::move(name)); }

Expr load(const Buffer& buffer, std::vector<Expr> indices) {
  return make(Op::Load, buffer->type, std::move(indices), 0, buffer);
}

Expr load(const Expr& place) { return load(place.buffer(), place.args()); }

Expr addressOf(const Buffer& buffer, std::vector<Expr> indices) {
  return make(Op::Address, buffer->scope == Scope::Global ? DType::U64 : DType::U32, std::move(indices), 0, buffer);
}

Expr cast(DType type, const Expr& value) {
  if (value.type() == type) return value;
  if (value.is(Op::Const)) return makeConst(type, convert(value.type(), type, value.bits()));
  return make(Op::Cast, type, {value});
}

Expr bitcast(DType type, const Expr& value) {
  require(bitsOf(type) == bitsOf(value.type()), "a bit cast changes the width");
  if (value.type() == type) return value;
  if (value.is(Op::Const)) return makeConst(type, value.bits());
  return make(Op::Bitcast, type, {value});
}

Expr select(const Expr& condition, const Expr& ifTrue, const Expr& ifFalse) {
  require(condition.type() == DType::Bool && ifTrue.type() == ifFalse.type(), "a select's types disagree");
  if (condition.is(Op::Const)) return isTrue(condition) ? ifTrue : ifFalse;
  return ifTrue == ifFalse ? ifTrue : make(Op::Select, ifTrue.type(), {condition, ifTrue, ifFalse});
}

Expr apply(Op op, std::vector<Expr> args, Rounding rounding) {
  const OpInfo& info = infoOf(op);
  require(op >= Op::Select && static_cast<int>(args.size()) == info.arity, "wrong number of operands");
  if (op == Op::Select) return select(args[0], args[1], args[2]);
  DType type = args[0].type();
  DType result = info.givesBool ? DType::Bool : type;
  std::array<Bits, 3> values{};
  bool constant = true;
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].type() != type)
      internalError(fmt::format("'{}' of {} and {}", info.name, nameOf(type), nameOf(args[i].type())));
    constant = constant && args[i].is(Op::Const);
    values[i] = args[i].bits();
  }
  if (constant) return makeConst(result, evaluate(op, type, std::span(values).first(args.size()), rounding));
  if (op == Op::Not && args[0].is(Op::Not)) return args[0].arg(0);
  if (args.size() == 2 && !isFloat(type))
    if (Expr operand = dropIdentity(op, args[0], args[1])) return operand;
  return make(op, result, std::move(args), static_cast<Bits>(rounding));
}

Expr withArgs(const Expr& expr, std::vector<Expr> args) {
  switch (expr.op()) {
    case Op::Const:
    case Op::Var: return expr;
    case Op::Load: return load(expr.buffer(), std::move(args));
    case Op::Address: return addressOf(expr.buffer(), std::move(args));
    case Op::Cast: return cast(expr.type(), args[0]);
    case Op::Bitcast: return bitcast(expr.type(), args[0]);
    default: return apply(expr.op(), std::move(args), expr.rounding());
  }
}

std::optional<int64_t> asInt(const Expr& expr) {
  if (!expr.is(Op::Const) || isFloat(expr.type())) return std::nullopt;
  return static_cast<int64_t>(expr.bits());
}

Expr operator+(const Term& a, const Term& b) { return combine(Op::Add, a, b); }
Expr operator-(const Term& a, const Term& b) { return combine(Op::Sub, a, b); }
Expr operator*(const Term& a, const Term& b) { return combine(Op::Mul, a, b); }
Expr operator/(const Term& a, const Term& b) {
  return combine(isFloat(a.expr.type()) || isFloat(b.expr.type()) ? Op::Div : Op::FloorDiv, a, b);
}
Expr operator%(const Term& a, const Term& b) { return combine(Op::FloorMod, a, b); }
Expr operator^(const Term& a, const Term& b) { return combine(Op::BitXor, a, b); }
Expr minimum(const Term& a, const Term& b) { return combine(Op::Min, a, b); }
Expr maximum(const Term& a, const Term& b) { return combine(Op::Max, a, b); }
Expr equal(const Term& a, const Term& b) { return combine(Op::Eq, a, b); }
Expr notEqual(const Term& a, const Term& b) { return combine(Op::Ne, a, b); }
Expr less(const Term& a, const Term& b) { return combine(Op::Lt, a, b); }
Expr lessEqual(const Term& a, const Term& b) { return combine(Op::Le, a, b); }
Expr both(const Expr& a, const Expr& b) { return apply(Op::And, {a, b}); }
Expr either(const Expr& a, const Expr& b) { return apply(Op::Or, {a, b}); }
Expr negate(const Expr& condition) { return apply(Op::Not, {condition}); }

}  // namespace tlc
