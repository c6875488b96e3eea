#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tlc/ir/Program.h"

namespace tlc {

/// Inclusive bounds. Where nothing is known they are those of the type (for U64, 0 and the greatest int64_t stands for
/// "unbounded").
struct Range {
  int64_t min = 0, max = 0;
};

/// `constant + sum of coefficient * atom`. No atom is a sum, a constant or a constant multiple, and none repeats.
struct LinearForm {
  struct Part {
    Expr atom;
    int64_t coefficient = 0;
  };
  std::vector<Part> parts;
  int64_t constant = 0;

  int64_t coefficientOf(const Expr& atom) const;
};

/// `base / divisor % modulus`, flooring, with positive constants. A modulus of 0 means none.
struct DigitOf {
  Expr base;
  int64_t divisor = 1, modulus = 0;
};

/// Reads an atom of a simplified sum as a digit. Any other atom is its own only digit.
DigitOf asDigit(const Expr& atom);

/// What is known of the integer variables at one point of a kernel, and the simplifier that uses it. Copying is cheap,
/// and is how a scope is entered.
///
/// Every result has the value of its input, wrapping included. Sums have one normal form, and their divisions and
/// remainders by constants are taken apart into digits of variables, so that with t in [0, 128) and r in [0, 4):
///
///     (t / 32 * 16 + t % 32 / 4 + r * 64) % 8   =>  t / 4 % 8
///     t / 8 * 8 + t % 8                         =>  t
///     8 * t + r < 1000                          =>  t < 125
class Facts {
 public:
  Facts();
  /// What holds at the top of a kernel: the ranges of sizes, blocks and thread, the requirements and the condition.
  Facts(const Program& program, const Kernel& kernel);

  /// `var` lies in [0, extent).
  void bindIndex(const Expr& var, const Expr& extent);
  void bindRange(const Expr& var, Range range);
  /// `var` has the range and divisibility of `value`. It stays a variable in results, unless `value` is a constant.
  void bindValue(const Expr& var, const Expr& value);
  /// Learns from comparisons, `x % c == 0` and their conjunctions. Parts that load from memory teach nothing.
  void assume(const Expr& condition);
  /// The facts inside one of the blocks of `stmt`: a loop's index, a branch's condition, a range of threads.
  Facts inside(const Stmt& stmt, const Block& block) const;
  /// Steps over a statement: binds a Let.
  void pass(const Stmt& stmt);

  /// Leaves float arithmetic as it is.
  Expr simplify(const Expr& expr) const;
  /// The simplified sum. It looks through casts that widen a sum that cannot wrap, so atoms may be narrower than
  /// `expr`.
  LinearForm linear(const Expr& expr) const;
  Range range(const Expr& expr) const;
  /// The greatest number known to divide `expr`; 0 if it is zero.
  int64_t divisor(const Expr& expr) const;
  bool proves(const Expr& condition) const;
  /// Whether the outermost Add, Sub, Mul, Neg or Shl of `expr` may leave its type.
  bool mayWrap(const Expr& expr) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Simplifies every expression, drops decided branches, empty statements and unused bindings, and inlines loops that
/// run once.
Block simplify(const Block& block, Facts facts);

}  // namespace tlc
