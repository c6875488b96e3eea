#include "HostExpr.h"

#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <limits>

#include "tlc/host/Signature.h"
#include "tlc/ir/Ops.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

std::string_view infixOf(Op op) {
  switch (op) {
    case Op::And: return "&&";
    case Op::Or: return "||";
    case Op::Eq: return "==";
    case Op::Ne: return "!=";
    case Op::Lt: return "<";
    case Op::Le: return "<=";
    case Op::Add:
    case Op::ExactAdd: return "+";
    case Op::Sub:
    case Op::ExactSub: return "-";
    case Op::Mul:
    case Op::ExactMul: return "*";
    case Op::Div:
    case Op::ExactDiv: return "/";
    case Op::BitAnd: return "&";
    case Op::BitOr: return "|";
    case Op::BitXor: return "^";
    default: return "";
  }
}

[[noreturn]] void refuse(const Expr& expr) {
  fail(expr.is(Op::Load) ? expr.buffer()->loc : SourceLoc{}, "host-expression",
       fmt::format("a grid or a size uses '{}' on {}, which the launcher cannot compute; pass the value as a scalar",
                   infoOf(expr.op()).name, nameOf(expr.type())));
}

std::string printConstant(const Expr& expr) {
  if (isFloat(expr.type())) {
    double value = toDouble(expr.type(), expr.bits());
    if (std::isnan(value)) return "__builtin_nan(\"\")";
    if (std::isinf(value)) return value > 0 ? "__builtin_inf()" : "(-__builtin_inf())";
    return fmt::format("(({}){:.17e})", cTypeOf(expr.type()), value);
  }
  auto value = static_cast<int64_t>(expr.bits());
  if (expr.type() == DType::U64) return fmt::format("UINT64_C({})", expr.bits());
  if (value == std::numeric_limits<int64_t>::min()) return "INT64_MIN";
  return value < 0 ? fmt::format("({})", value) : std::to_string(value);
}

/// Every signed integer is held in an int64_t, as are unsigned ones but U64.
std::string narrowed(DType type, const std::string& text) {
  if (type == DType::U64 || isFloat(type)) return fmt::format("({}){}", cTypeOf(type), text);
  if (type == DType::I4) return fmt::format("((({} & 15) ^ 8) - 8)", text);
  if (type == DType::U4) return fmt::format("({} & 15)", text);
  return type == DType::I64 ? "(int64_t)" + text : fmt::format("(int64_t)({}){}", cTypeOf(type), text);
}

std::string printCast(const Expr& expr, const std::string& value) {
  DType from = expr.arg(0).type(), to = expr.type();
  if (to == DType::Bool) return fmt::format("({} != 0)", value);
  if (isFloat(to) && bitsOf(to) < 32) refuse(expr);
  if (isFloat(from) && !isFloat(to)) {
    int64_t greatest = to == DType::U64 ? std::numeric_limits<int64_t>::max() : static_cast<int64_t>(maxValue(to));
    return fmt::format("tlc_saturate({}, {}, {})", value, printConstant(makeConst(to, minValue(to))), greatest);
  }
  return isSigned(from) && to == DType::I64 ? value : narrowed(to, value);
}

std::string printIntegerOp(const Expr& expr, const std::vector<std::string>& args) {
  DType type = expr.arg(0).type();
  bool wide = type == DType::U64;
  switch (expr.op()) {
    case Op::Neg: return fmt::format("(0 - {})", args[0]);
    case Op::BitNot: return fmt::format("(~{})", args[0]);
    case Op::Abs: return isSigned(type) ? fmt::format("tlc_max({0}, -{0})", args[0]) : args[0];
    case Op::Min:
      return fmt::format(fmt::runtime(wide ? "({0} < {1} ? {0} : {1})" : "tlc_min({}, {})"), args[0], args[1]);
    case Op::Max:
      return fmt::format(fmt::runtime(wide ? "({0} > {1} ? {0} : {1})" : "tlc_max({}, {})"), args[0], args[1]);
    case Op::FloorDiv:
    case Op::FloorMod:
    case Op::TruncDiv:
    case Op::TruncMod:
      if (!wide) return fmt::format("tlc_{}({}, {})", infoOf(expr.op()).name, args[0], args[1]);
      return fmt::format("({1} ? {0} {2} {1} : 0)", args[0], args[1],
                         expr.is(Op::FloorDiv) || expr.is(Op::TruncDiv) ? '/' : '%');
    case Op::Shl: return fmt::format("(int64_t)((uint64_t){} << ({} & 63))", args[0], args[1]);
    case Op::Shr: return fmt::format("(({}){} >> ({} & 63))", wide ? "uint64_t" : "int64_t", args[0], args[1]);
    case Op::Popcount: return fmt::format("__builtin_popcountll((uint64_t){} << {})", args[0], 64 - bitsOf(type));
    case Op::Clz:
      return fmt::format("({0} ? __builtin_clzll((uint64_t){0} << {1}) : {2})", args[0], 64 - bitsOf(type),
                         bitsOf(type));
    default: refuse(expr);
  }
}

std::string printFloatOp(const Expr& expr, const std::vector<std::string>& args) {
  if (expr.is(Op::Neg)) return fmt::format("(-{})", args[0]);
  std::string_view libm = infoOf(expr.op()).libm;
  if (libm.empty()) refuse(expr);
  // Rounding is common in grids, and should not make callers link the maths library.
  bool own = expr.is(Op::Floor) || expr.is(Op::Ceil);
  return fmt::format("{}{}({})", own ? "tlc_" : "__builtin_", libm, llvm::join(args, ", "));
}

}  // namespace

std::string printHostExpr(const Expr& expr, const HostNames& names) {
  if (expr.is(Op::Const)) return printConstant(expr);
  if (expr.is(Op::Var)) {
    auto name = names.variables.find(expr);
    require(name != names.variables.end(), "the launch plan uses '" + expr.name() + "', which is no parameter");
    return expr.type() == DType::I64 ? name->second
                                     : narrowed(isSigned(expr.type()) ? DType::I64 : expr.type(), name->second);
  }
  if (expr.is(Op::Load) || expr.is(Op::Address) || expr.is(Op::Bitcast)) refuse(expr);
  std::vector<std::string> args;
  for (const Expr& arg : expr.args()) args.push_back(printHostExpr(arg, names));
  if (expr.is(Op::Cast)) return printCast(expr, args[0]);
  if (expr.is(Op::Select)) return fmt::format("({} ? {} : {})", args[0], args[1], args[2]);
  if (expr.is(Op::Not)) return "!" + args[0];
  DType type = expr.type();
  if (isFloat(type) && (bitsOf(type) < 32 || expr.rounding() != Rounding::Nearest)) refuse(expr);
  std::string text = !infixOf(expr.op()).empty()   ? fmt::format("({} {} {})", args[0], infixOf(expr.op()), args[1])
                     : isFloat(expr.arg(0).type()) ? printFloatOp(expr, args)
                                                   : printIntegerOp(expr, args);
  return type == DType::Bool || type == DType::I32 || type == DType::I64 ? text : narrowed(type, text);
}

std::string describeHostExpr(const Expr& expr) {
  if (expr.is(Op::Const))
    return isFloat(expr.type()) ? fmt::format("{}", toDouble(expr.type(), expr.bits())) : std::to_string(*asInt(expr));
  if (expr.is(Op::Var)) return toIdentifier(expr.name());
  if (expr.is(Op::Cast) && isInteger(expr.type()) && isInteger(expr.arg(0).type()))
    return describeHostExpr(expr.arg(0));
  auto infixIn = [](const Expr& e) { return e.is(Op::FloorDiv) ? "//" : e.is(Op::FloorMod) ? "%" : infixOf(e.op()); };
  std::string_view infix = infixIn(expr);
  std::vector<std::string> args;
  for (const Expr& arg : expr.args()) {
    std::string text = describeHostExpr(arg);
    bool compound = !infix.empty() && text.find(' ') != std::string::npos;
    args.push_back(compound ? "(" + text + ")" : text);
  }
  if (!infix.empty()) return fmt::format("{} {} {}", args[0], infix, args[1]);
  return fmt::format("{}({})", expr.is(Op::Cast) ? nameOf(expr.type()) : infoOf(expr.op()).name,
                     llvm::join(args, ", "));
}

}  // namespace tlc
