// Reads integer expressions as sums, and writes them back in normal form. Addition, multiplication, narrowing and the
// low bits of a value all commute with wrapping; every other rule first makes its operands exact.

#include "Simplifier.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <tuple>
#include <utility>

namespace tlc::arith {
namespace {

/// An exact sum's numbers stay below `2^kExactBits`, so that a few can be added without overflow.
constexpr int kExactBits = 60;

int64_t signedPart(int64_t value, DType type) { return type <= DType::U32 ? static_cast<int32_t>(value) : value; }

/// Gives each coefficient the value nearest to zero that wraps to the same.
void reduce(Sum& sum, DType type) {
  if (type > DType::U32) return;
  for (Sum::Part& part : sum.parts) part.coefficient = signedPart(part.coefficient, type);
  std::erase_if(sum.parts, [](const Sum::Part& part) { return part.coefficient == 0; });
  sum.constant = signedPart(sum.constant, type);
}

Expr constantOf(int64_t value, DType type) { return makeConst(type, static_cast<Bits>(value)); }

int64_t lowestBit(int64_t value) { return value & -value; }

/// The greatest power of two, up to 2^30, that divides the sum.
int64_t alignmentOf(const Sum& sum) {
  int64_t bits = sum.constant | int64_t{1} << 30;
  for (const Sum::Part& part : sum.parts) bits |= part.stride();
  return lowestBit(bits);
}

}  // namespace

std::optional<DType> typeFor(const Interval& range, DType type) {
  for (DType candidate : {type == DType::U32 ? type : DType::I32, DType::I32, type, DType::I64})
    if (range.within(boundsOf(candidate))) return candidate;
  return std::nullopt;
}

void sortParts(Sum& sum) {
  auto order = [](const Sum::Part& part) {
    return std::tuple(part.summary.rank, -std::abs(static_cast<double>(part.coefficient)), part.atom.hash());
  };
  for (auto next = sum.parts.begin(); next != sum.parts.end(); ++next)
    std::rotate(std::ranges::upper_bound(sum.parts.begin(), next, order(*next), {}, order), next, next + 1);
}

Expr build(Sum sum, DType type) {
  reduce(sum, type);
  sortParts(sum);
  Expr result;
  if (sum.parts.size() == 1 && sum.parts[0].coefficient < 0 && sum.constant > 0)
    result = constantOf(std::exchange(sum.constant, 0), type);
  auto subtracts = [&](int64_t value) { return result && value < 0 && value > -boundsOf(type).max / 2; };
  for (const Sum::Part& part : sum.parts) {
    bool minus = subtracts(part.coefficient);
    int64_t factor = minus ? -part.coefficient : part.coefficient;
    bool widens = part.atom.is(Op::Cast) && isInteger(part.atom.arg(0).type()) && part.atom.arg(0).type() < DType::I32;
    Expr term =
        cast(type, widens && part.atom.type() == DType::I32 && type != DType::I32 ? part.atom.arg(0) : part.atom);
    if (factor != 1) term = factor == -1 ? apply(Op::Neg, {term}) : apply(Op::Mul, {term, constantOf(factor, type)});
    result = result ? apply(minus ? Op::Sub : Op::Add, {result, term}) : term;
  }
  if (!result) return constantOf(sum.constant, type);
  if (sum.constant == 0) return result;
  bool minus = subtracts(sum.constant);
  return apply(minus ? Op::Sub : Op::Add, {result, constantOf(minus ? -sum.constant : sum.constant, type)});
}

std::optional<Split> splitLow(const Sum& sum, int64_t modulus) {
  std::optional<Split> best;
  auto attempt = [&](int64_t step) {
    if (step <= 1 || step >> kExactBits != 0 || (best && step <= best->step)) return;
    Interval low{floorMod(sum.constant, step), floorMod(sum.constant, step)};
    for (const Sum::Part& part : sum.parts) {
      if (part.stride() % step == 0) continue;
      Interval range = part.range();
      if (!range.within(boundsOf(DType::I64)) || range.max - range.min >= step) return;
      low = {low.min + range.min, low.max + range.max};
    }
    Wide carried = floorQuotient(low.min, step) * step;
    if (low.max - carried >= step || carried >> kExactBits != carried >> 127) return;
    best = Split{.step = step};
    for (const Sum::Part& part : sum.parts) (part.stride() % step == 0 ? best->high : best->low).parts.push_back(part);
    best->low.constant = floorMod(sum.constant, step) - static_cast<int64_t>(carried);
    best->high.constant = sum.constant;
    best->high.addConstant(best->low.constant, -1);
  };
  // A part that stays high takes with it all that span as much.
  for (const Sum::Part& least : sum.parts) {
    Interval span = least.range();
    int64_t step = modulus;
    for (const Sum::Part& part : sum.parts) {
      Interval range = part.range();
      if (step != 1 && range.max / 2 - range.min / 2 >= span.max / 2 - span.min / 2)
        step = std::gcd(step, part.stride());
    }
    attempt(step);
  }
  return best;
}

Expr Simplifier::simplify(const Expr& expr) const {
  if (expr.is(Op::Const)) return expr;
  Expr result;
  if (expr.type() == DType::Bool) {
    result = condition(expr);
  } else if (isFloat(expr.type()) || expr.is(Op::Load) || expr.is(Op::Address)) {
    return withSimpleOperands(expr);
  } else if (isIndexType(expr.type()) && !expr.is(Op::Var)) {
    result = build(sumOf(expr), expr.type());
  } else {
    result = withSimpleOperands(expr);
    Interval range = known_.summarise(result).range;
    if (range.min == range.max) return makeConst(expr.type(), static_cast<Bits>(range.min));
  }
  return result == expr ? expr : result;
}

Expr Simplifier::withSimpleOperands(const Expr& expr) const {
  if (expr.is(Op::Select)) return choice(expr);
  std::vector<Expr> args;
  for (size_t i = 0; i < expr.args().size(); ++i) {
    Expr arg = simplify(expr.arg(i));
    if (arg.node() == expr.arg(i).node()) continue;
    if (args.empty()) args = expr.args();
    args[i] = std::move(arg);
  }
  return args.empty() ? expr : withArgs(expr, std::move(args));
}

Sum Simplifier::sumOf(const Expr& expr, bool normal) const {
  Sum sum;
  accumulate(sum, expr, 1, normal);
  reduce(sum, expr.type());
  if (!normal && sum.parts.size() > 1) {
    mergeDigits(sum);
    reduce(sum, expr.type());
  }
  return sum;
}

void Simplifier::accumulate(Sum& sum, const Expr& expr, int64_t scale, bool normal) const {
  auto times = [&](uint64_t factor) { return static_cast<int64_t>(static_cast<uint64_t>(scale) * factor); };
  switch (expr.op()) {
    case Op::Const: return sum.addConstant(static_cast<int64_t>(expr.bits()), scale);
    case Op::Var: return addAtom(sum, expr, scale);
    case Op::Add:
    case Op::Sub:
      accumulate(sum, expr.arg(0), scale, normal);
      return accumulate(sum, expr.arg(1), expr.is(Op::Add) ? scale : times(-1), normal);
    case Op::Neg: return accumulate(sum, expr.arg(0), times(-1), normal);
    case Op::Mul:
      for (size_t side : {1, 0})
        if (expr.arg(side).is(Op::Const))
          return accumulate(sum, expr.arg(1 - side), times(expr.arg(side).bits()), normal);
      break;
    case Op::Cast:
    case Op::Bitcast:
      if (isIndexType(expr.arg(0).type())) return sum.add(converted(expr, normal), scale);
      if (isInteger(expr.arg(0).type()) && expr.type() != DType::I32)
        return accumulate(sum, cast(DType::I32, expr.arg(0)), scale, normal);
      break;
    default: break;
  }
  if (normal) return addAtom(sum, expr, scale);
  switch (expr.op()) {
    case Op::Mul: return sum.add(product(expr), scale);
    case Op::Min:
    case Op::Max: return sum.add(extremum(expr), scale);
    case Op::FloorDiv:
    case Op::FloorMod:
      if (isNormalDigit(expr)) return addAtom(sum, expr, scale);
      [[fallthrough]];
    case Op::TruncDiv:
    case Op::TruncMod: return sum.add(division(expr), scale);
    case Op::BitAnd: return sum.add(masked(expr), scale);
    case Op::BitOr:
    case Op::BitXor: return sum.add(bitwise(expr.op(), sumOf(expr.arg(0)), sumOf(expr.arg(1)), expr.type()), scale);
    case Op::Shl:
    case Op::Shr: {
      auto count = asInt(simplify(expr.arg(1)));
      if (!count || *count < 0 || *count > bitsOf(expr.type()) - 2) break;
      if (expr.is(Op::Shl)) return accumulate(sum, expr.arg(0), times(uint64_t{1} << *count), false);
      return accumulate(sum, apply(Op::FloorDiv, {expr.arg(0), constantOf(int64_t{1} << *count, expr.type())}), scale,
                        false);
    }
    default: break;
  }
  Expr simple = withSimpleOperands(expr);
  if (simple.is(Op::Abs) && provesNatural(exactSumOf(simple.arg(0), true))) simple = simple.arg(0);
  accumulate(sum, simple, scale, true);
}

void Simplifier::addAtom(Sum& sum, const Expr& expr, int64_t scale) const {
  Summary summary = known_.summarise(expr);
  if (summary.range.min == summary.range.max && summary.range.within({-(Wide{1} << 58), Wide{1} << 58}))
    return sum.addConstant(static_cast<int64_t>(summary.range.min), scale);
  sum.add({expr, scale, summary});
}

Sum Simplifier::atom(const Expr& expr) const {
  Sum sum;
  addAtom(sum, expr, 1);
  return sum;
}

/// What may wrap becomes one atom. Low parts stay outside it, as they cannot carry into it: `8 * x + v` is exactly
/// `wrap(8 * x) + v`.
Sum Simplifier::exact(Sum sum, DType type) const {
  if (type == DType::U32 && sum.range().max < 0) sum.addConstant(int64_t{1} << 32);
  if (sum.isBelow(kExactBits) && fits(sum, type)) return sum;
  std::optional<Split> split = splitLow(sum, int64_t{1} << 30);
  if (!split || !split->low.isBelow(kExactBits - 1)) return atom(build(std::move(sum), type));
  Sum result = atom(build(std::move(split->high), type));
  if (!result.isBelow(kExactBits - 1)) return atom(build(std::move(sum), type));
  result.add(split->low);
  return result;
}

Sum Simplifier::converted(const Expr& expr, bool normal) const {
  const Expr& value = expr.arg(0);
  if (value.type() > DType::U32 || expr.type() <= DType::U32) return sumOf(value, normal);
  Sum sum = exactSumOf(value, normal);
  for (Sum::Part& part : sum.parts) {
    // The cast keeps a wrapped sum from being read as a sum of the wider type.
    const Expr& inner = part.atom;
    bool isSum = inner.is(Op::Add) || inner.is(Op::Sub) || inner.is(Op::Neg) ||
                 (inner.is(Op::Mul) && inner.arg(1).is(Op::Const));
    if (isSum) part.atom = cast(expr.type(), inner);
  }
  return sum;
}

Sum Simplifier::product(const Expr& expr) const {
  Sum a = sumOf(expr.arg(0)), b = sumOf(expr.arg(1)), result;
  if (a.parts.empty()) std::swap(a, b);
  if (b.parts.empty()) {
    result.add(a, b.constant);
    return result;
  }
  int64_t left = a.content(a.constant), right = b.content(b.constant);
  a.divideBy(left);
  b.divideBy(right);
  auto order = [](const Sum& sum) { return std::pair(sum.leader().summary.rank, sum.leader().atom.hash()); };
  if (order(a) < order(b)) std::swap(a, b);
  // A product of two widened 32-bit values is one instruction.
  auto factor = [&](Sum sum) {
    DType type = expr.type() > DType::U32 && fits(sum, DType::I32) ? DType::I32 : expr.type();
    return cast(expr.type(), build(std::move(sum), type));
  };
  Expr multiplied = apply(Op::Mul, {factor(std::move(a)), factor(std::move(b))});
  addAtom(result, multiplied, static_cast<int64_t>(static_cast<uint64_t>(left) * right));
  return result;
}

Sum Simplifier::extremum(const Expr& expr) const {
  Sum a = sumOf(expr.arg(0)), b = sumOf(expr.arg(1));
  Sum excess = exact(a, expr.type()), shortfall;
  excess.add(exact(b, expr.type()), -1);
  shortfall.add(excess, -1);
  if (provesNatural(excess)) return expr.is(Op::Max) ? a : b;
  if (provesNatural(shortfall)) return expr.is(Op::Max) ? b : a;
  if (a.parts.empty()) std::swap(a, b);
  return atom(apply(expr.op(), {build(std::move(a), expr.type()), build(std::move(b), expr.type())}));
}

/// Xor and Or. What lies above or below all bits of the other operand passes through, so that a swizzle
/// `(64 * r + 8 * c + v) ^ 8 * k` becomes `64 * r + 8 * (c ^ k) + v`.
Sum Simplifier::bitwise(Op op, Sum a, Sum b, DType type) const {
  Sum result;
  auto isZero = [](const Sum& sum) { return sum.parts.empty() && sum.constant == 0; };
  for (int side = 0; side < 2 && !isZero(a) && !isZero(b); ++side) {
    if (Interval range = b.range(); range.within({0, (1 << 30) - 1})) {
      auto step = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(range.max + 1)));
      std::erase_if(a.parts, [&](const Sum::Part& part) {
        if (part.stride() % step == 0) result.add(part);
        return part.stride() % step == 0;
      });
      // Cutting a lone constant in two would only add an operation.
      if (!a.parts.empty() || (a.constant & (step - 1)) == 0) {
        result.addConstant(a.constant & -step);
        a.constant &= step - 1;
      }
    }
    if (int64_t step = alignmentOf(b); a.range().within({0, step - 1})) {
      result.add(std::exchange(a, {}));
    } else if (std::optional<Split> split = step > 1 ? splitLow(a, step) : std::nullopt) {
      result.add(split->low);
      a = std::move(split->high);
    }
    std::swap(a, b);
  }
  if (isZero(a) || isZero(b)) {
    result.add(isZero(a) ? b : a);
    return result;
  }
  int64_t factor = lowestBit(a.content(b.content(a.constant | b.constant | 1 << 30)));
  a.divideBy(factor);
  b.divideBy(factor);
  auto order = [](const Sum& sum) {
    return sum.parts.empty() ? std::pair(1 << 30, size_t{0})
                             : std::pair(sum.leader().summary.rank, sum.leader().atom.hash());
  };
  if (order(b) < order(a)) std::swap(a, b);
  Expr left = build(std::move(a), type), right = build(std::move(b), type);
  if (left != right) {
    accumulate(result, apply(op, {left, right}), factor, true);
  } else if (op == Op::BitOr) {
    accumulate(result, left, factor, true);
  }
  return result;
}

/// A mask of adjacent bits picks a digit.
Sum Simplifier::masked(const Expr& expr) const {
  Expr simple = withSimpleOperands(expr);
  if (!simple.is(Op::BitAnd)) return sumOf(simple, true);
  size_t side = simple.arg(0).is(Op::Const) ? 0 : 1;
  if (!simple.arg(side).is(Op::Const)) return atom(simple);
  int64_t mask = signedPart(*asInt(simple.arg(side)), expr.type());
  if (mask == 0) return {};
  constexpr int64_t kMost = 1 << 30;
  if (mask >= kMost || mask < -kMost) return atom(simple);
  int64_t low = lowestBit(mask), end = mask + low;
  if (end != 0 && !isPowerOfTwo(end)) return atom(simple);
  Expr digit = simple.arg(1 - side) / low;
  return sumOf((end == 0 ? digit : digit % (end / low)) * low);
}

}  // namespace tlc::arith
