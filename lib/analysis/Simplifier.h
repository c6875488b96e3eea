#pragma once

#include <optional>

#include "Knowledge.h"

namespace tlc::arith {

/// The types whose arithmetic is read as sums. Narrower integers hold data, and only have ranges.
inline bool isIndexType(DType type) { return type >= DType::I32 && type <= DType::U64; }
inline bool fits(const Sum& sum, DType type) { return sum.range().within(boundsOf(type)); }
/// The cheapest type that holds all of `range`, for an operation that the source wrote in `type`.
std::optional<DType> typeFor(const Interval& range, DType type);
/// Puts the parts in the order of their binding, and the larger coefficient first among equals.
void sortParts(Sum& sum);
/// The sum in normal form: sorted parts, and the constant last.
Expr build(Sum sum, DType type);

/// A sum as `high + low`, where `step` divides `high`, and `low` lies in [0, step).
struct Split {
  Sum high, low;
  int64_t step = 1;
};
/// The split with the greatest step that it finds among the divisors of `modulus`, which may be 0.
std::optional<Split> splitLow(const Sum& sum, int64_t modulus);

/// Rewrites integer and boolean expressions into normal form. Each operation's method takes the expression as it was
/// written, and gives a sum that agrees with it after wrapping.
class Simplifier {
 public:
  explicit Simplifier(const Knowledge& known) : known_(known) {}

  Expr simplify(const Expr& expr) const;
  /// With `normal`, the expression is already simplified, and its atoms are taken as they are.
  Sum sumOf(const Expr& expr, bool normal = false) const;
  Sum exactSumOf(const Expr& expr, bool normal = false) const { return exact(sumOf(expr, normal), expr.type()); }
  /// Whether an exact sum is surely not negative.
  bool provesNatural(const Sum& sum) const;

 private:
  // Simplifier.cpp
  void accumulate(Sum& sum, const Expr& expr, int64_t scale, bool normal) const;
  Sum atom(const Expr& expr) const;
  void addAtom(Sum& sum, const Expr& expr, int64_t scale) const;
  Sum exact(Sum sum, DType type) const;
  Sum converted(const Expr& expr, bool normal) const;
  Sum product(const Expr& expr) const;
  Sum extremum(const Expr& expr) const;
  Sum bitwise(Op op, Sum a, Sum b, DType type) const;
  Sum masked(const Expr& expr) const;
  Expr withSimpleOperands(const Expr& expr) const;

  // Digits.cpp
  bool isNormalDigit(const Expr& expr) const;
  Sum division(const Expr& expr) const;
  std::optional<Sum> divisionByVariable(const Sum& dividend, const Sum& divisor, bool wantsQuotient) const;
  Sum quotient(const Sum& sum, int64_t divisor, DType type) const;
  Sum remainder(const Sum& sum, int64_t modulus, DType type) const;
  Sum digit(const Expr& base, int64_t divisor, int64_t modulus) const;
  void mergeDigits(Sum& sum) const;

  // Conditions.cpp
  Expr condition(const Expr& expr) const;
  Expr chain(const Expr& expr) const;
  Expr choice(const Expr& expr) const;
  Expr comparison(Op op, const Expr& left, const Expr& right) const;
  bool provesNatural(Sum sum, int& budget) const;
  std::vector<Sum> impliedBounds(const Sum::Part& part) const;

  const Knowledge& known_;
};

/// Adds a simplified condition, or its opposite, to what is known.
void learn(Knowledge& known, const Expr& condition, bool holds);
/// Adds that an exact sum is not negative.
void learnNatural(Knowledge& known, Sum sum);

}  // namespace tlc::arith
