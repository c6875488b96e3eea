#pragma once

#include <span>
#include <string_view>

#include "tlc/ir/Expr.h"

namespace tlc {

/// One row of the table of expression operations.
struct OpInfo {
  enum class Takes : uint8_t { Anything, Bools, Integers, Floats };

  Op op;
  std::string_view name;
  int arity;  // -1 where it varies.
  Takes takes = Takes::Anything;
  bool givesBool = false;
  /// The C library's function for doubles with this meaning, if there is one.
  std::string_view libm = {};
  /// The meaning on floats, before rounding to the type.
  double (*real)(double, double) = nullptr;
};

std::span<const OpInfo> allOps();
const OpInfo& infoOf(Op op);

/// The meaning of any operation from And on, for operands of `type`. Division by zero gives 0, and shift counts are
/// taken modulo the width; the language leaves both unspecified.
Bits evaluate(Op op, DType type, std::span<const Bits> args, Rounding rounding = Rounding::Nearest);

/// The value that Add, Min, Max (and their NaN forms), BitAnd, BitOr or BitXor leaves its other operand alone with.
Expr identityOf(Op op, DType type);

}  // namespace tlc
