// Division and remainder. Those by constants are taken apart into digits, `base / divisor % modulus`.

#include <algorithm>
#include <numeric>

#include "Simplifier.h"
#include "tlc/analysis/Arithmetic.h"

namespace tlc {
namespace {

constexpr int64_t kMostDivisor = int64_t{1} << 56;

/// The right operand of `op`, if that is a positive constant; else 0.
int64_t constantOperand(const Expr& expr, Op op) {
  if (!expr.is(op) || !expr.arg(1).is(Op::Const)) return 0;
  auto value = static_cast<int64_t>(expr.arg(1).bits());
  return value > 0 && value <= kMostDivisor ? value : 0;
}

}  // namespace

DigitOf asDigit(const Expr& atom) {
  int64_t modulus = constantOperand(atom, Op::FloorMod);
  const Expr& rest = modulus != 0 ? atom.arg(0) : atom;
  int64_t divisor = constantOperand(rest, Op::FloorDiv);
  return divisor != 0 ? DigitOf{rest.arg(0), divisor, modulus} : DigitOf{rest, 1, modulus};
}

namespace arith {
namespace {

std::optional<int64_t> constantQuotient(const Interval& range, int64_t divisor) {
  Wide quotient = floorQuotient(range.min, divisor);
  if (range.max >= (quotient + 1) * divisor || quotient * divisor > kMostDivisor || quotient * divisor < -kMostDivisor)
    return std::nullopt;
  return static_cast<int64_t>(quotient);
}

bool isOperand(Wide value, DType type) { return value <= kMostDivisor && value <= boundsOf(type).max; }

}  // namespace

/// A short cut for the commonest atom: a digit of a variable that no rule would change.
bool Simplifier::isNormalDigit(const Expr& expr) const {
  DigitOf digit = asDigit(expr);
  if (!digit.base.is(Op::Var)) return false;
  Summary base = known_.summarise(digit.base);
  if (base.divisor != 1) return false;
  Interval range{floorQuotient(base.range.min, digit.divisor), floorQuotient(base.range.max, digit.divisor)};
  return digit.modulus == 0 || !constantQuotient(range, digit.modulus);
}

Sum Simplifier::division(const Expr& expr) const {
  DType type = expr.type();
  bool wantsQuotient = expr.is(Op::FloorDiv) || expr.is(Op::TruncDiv);
  bool floors = expr.is(Op::FloorDiv) || expr.is(Op::FloorMod);
  Sum dividend = sumOf(expr.arg(0)), divisor = exactSumOf(expr.arg(1));
  bool constant = divisor.parts.empty() && divisor.constant > 0 && divisor.constant <= kMostDivisor;
  if (constant && floors && !wantsQuotient && isPowerOfTwo(divisor.constant))
    return remainder(dividend, divisor.constant, type);

  Sum exactly = exact(dividend, type);
  floors = floors || (provesNatural(exactly) && provesNatural(divisor));
  if (floors && constant)
    return wantsQuotient ? quotient(exactly, divisor.constant, type) : remainder(exactly, divisor.constant, type);
  if (floors)
    if (std::optional<Sum> result = divisionByVariable(exactly, divisor, wantsQuotient)) return *result;

  // A 64-bit division costs several times a 32-bit one.
  if (exactly.range().within({0, boundsOf(DType::I32).max}) && fits(divisor, DType::I32) && type > DType::U32)
    type = DType::I32;
  Op op = !floors ? expr.op() : wantsQuotient ? Op::FloorDiv : Op::FloorMod;
  return exactSumOf(apply(op, {build(std::move(dividend), type), build(std::move(divisor), type)}), true);
}

/// `(i * n + j) / n` is `i`, and the remainder is `j`, where `j` lies in [0, n).
std::optional<Sum> Simplifier::divisionByVariable(const Sum& dividend, const Sum& divisor, bool wantsQuotient) const {
  Sum multiples, rest;
  rest.constant = dividend.constant;
  for (const Sum::Part& part : dividend.parts) {
    Expr factor;
    if (part.atom.is(Op::Mul) && divisor.isAtom()) {
      Interval a = known_.summarise(part.atom.arg(0)).range, b = known_.summarise(part.atom.arg(1)).range;
      Interval natural{0, boundsOf(DType::I64).max};
      bool exact = a.within(natural) && b.within(natural) && a.max * b.max <= boundsOf(part.atom.type()).max;
      for (size_t side : {0, 1}) {
        Sum operand = exactSumOf(part.atom.arg(side), true);
        if (exact && operand.isAtom() && operand.parts[0].atom == divisor.parts[0].atom)
          factor = part.atom.arg(1 - side);
      }
    }
    if (factor) {
      multiples.add(exactSumOf(factor, true), part.coefficient);
    } else {
      rest.add(part);
    }
  }
  Sum room = divisor;
  room.add(rest, -1);
  room.addConstant(-1);
  if (!provesNatural(rest) || !provesNatural(room)) return std::nullopt;
  return wantsQuotient ? multiples : rest;
}

/// `base / divisor % modulus`, where both constants fit the base's type.
Sum Simplifier::digit(const Expr& base, int64_t divisor, int64_t modulus) const {
  Expr result = divisor == 1 ? base : apply(Op::FloorDiv, {base, makeConst(base.type(), divisor)});
  if (modulus == 0) return atom(result);
  if (auto wraps = constantQuotient(known_.summarise(result).range, modulus)) {
    Sum sum = exactSumOf(result, true);
    sum.addConstant(*wraps, -modulus);
    return sum;
  }
  return atom(apply(Op::FloorMod, {result, makeConst(base.type(), modulus)}));
}

/// Of an exact sum that fits `type`, or else I64.
Sum Simplifier::quotient(const Sum& sum, int64_t divisor, DType type) const {
  if (divisor == 1) return sum;
  Sum result, rest;
  result.constant = floorDiv(sum.constant, divisor);
  rest.constant = floorMod(sum.constant, divisor);
  for (const Sum::Part& part : sum.parts) {
    int64_t common = std::gcd(part.coefficient, divisor);
    if (common == divisor) {
      result.add({part.atom, part.coefficient / divisor, part.summary});
    } else if (!sum.isAtom() && part.stride() % divisor == 0 && isOperand(divisor / common, part.atom.type())) {
      result.add(quotient({{{part.atom, 1, part.summary}}}, divisor / common, part.atom.type()),
                 part.coefficient / common);
    } else {
      rest.parts.push_back(part);
    }
  }
  if (auto constant = constantQuotient(rest.range(), divisor)) {
    result.addConstant(*constant);
    return result;
  }
  int64_t remaining = divisor;
  if (std::optional<Split> split = rest.isAtom() ? std::nullopt : splitLow(rest, divisor)) {
    rest = std::move(split->high);
    int64_t common = rest.content(divisor);
    rest.divideBy(common);
    remaining /= common;
    result.addConstant(floorDiv(rest.constant, remaining));
    rest.constant = floorMod(rest.constant, remaining);
  }
  if (remaining == 1) {
    result.add(rest);
    return result;
  }
  if (rest.isAtom() && isOperand(remaining, rest.parts[0].atom.type())) {
    const Expr& inner = rest.parts[0].atom;
    DigitOf old = asDigit(inner);
    bool folds = old.modulus % remaining == 0 && isOperand(Wide{old.divisor} * remaining, inner.type());
    result.add(folds ? digit(old.base, old.divisor * remaining, old.modulus / remaining) : digit(inner, remaining, 0));
    return result;
  }
  Interval range = rest.range();
  std::optional<DType> narrow = typeFor({range.min, std::max<Wide>(range.max, remaining)}, type);
  if (!narrow || (*narrow > DType::U32 && type <= DType::U32)) return digit(build(sum, type), divisor, 0);
  result.add(digit(build(std::move(rest), *narrow), remaining, 0));
  return result;
}

/// The sum is exact and fits `type`, unless the modulus is a power of two.
Sum Simplifier::remainder(const Sum& sum, int64_t modulus, DType type) const {
  Sum rest, result;
  rest.constant = floorMod(sum.constant, modulus);
  for (const Sum::Part& part : sum.parts)
    if (part.stride() % modulus != 0) rest.parts.push_back({part.atom, part.coefficient % modulus, part.summary});
  if (auto wraps = constantQuotient(rest.range(), modulus)) {
    rest.addConstant(*wraps, -modulus);
    return rest;
  }
  int64_t scale = 1;
  if (std::optional<Split> split = rest.isAtom() ? std::nullopt : splitLow(rest, modulus)) {
    result = std::move(split->low);
    rest = std::move(split->high);
    rest.constant = floorMod(rest.constant, modulus);
    scale = rest.content(std::gcd(modulus, rest.constant));
    rest.divideBy(scale);
  }
  int64_t remaining = modulus / scale;
  if (rest.isAtom() && isOperand(remaining, rest.parts[0].atom.type())) {
    const Expr& inner = rest.parts[0].atom;
    DigitOf old = asDigit(inner);
    result.add(old.modulus % remaining == 0 ? digit(old.base, old.divisor, remaining) : digit(inner, 1, remaining),
               scale);
    return result;
  }
  Interval range = isPowerOfTwo(remaining) && isPowerOfTwo(modulus) ? Interval{} : rest.range();
  std::optional<DType> narrow = typeFor({range.min, std::max<Wide>(range.max, remaining)}, type);
  if (!narrow || (*narrow > DType::U32 && type <= DType::U32)) return digit(build(sum, type), 1, modulus);
  result.add(digit(build(std::move(rest), *narrow), 1, remaining), scale);
  return result;
}

/// `x / 8 % 4 * 8 + x % 8` is `x % 32`.
void Simplifier::mergeDigits(Sum& sum) const {
  auto mergeOne = [&] {
    for (const Sum::Part& lower : sum.parts) {
      int64_t modulus = constantOperand(lower.atom, Op::FloorMod);
      if (modulus == 0) continue;
      for (const Sum::Part& upper : sum.parts) {
        if (upper.coefficient != Wide{lower.coefficient} * modulus) continue;
        DigitOf low = asDigit(lower.atom), high = asDigit(upper.atom);
        if (high.divisor != Wide{low.divisor} * modulus || high.base != low.base ||
            !isOperand(Wide{high.modulus} * modulus, low.base.type()))
          continue;
        Sum merged = low.divisor == 1 && high.modulus == 0 ? exactSumOf(low.base, true)
                                                           : digit(low.base, low.divisor, high.modulus * modulus);
        Sum::Part first = lower, second = upper;
        sum.add(first, -1);
        sum.add(second, -1);
        sum.add(merged, first.coefficient);
        return true;
      }
    }
    return false;
  };
  while (mergeOne()) {
  }
}

}  // namespace arith
}  // namespace tlc
