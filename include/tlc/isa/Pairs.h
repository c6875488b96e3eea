#pragma once

#include "tlc/ir/Expr.h"
#include "tlc/ir/Instruction.h"

namespace tlc::isa {

/// (U32 a, U32 b) gives a U32: Add, Sub, Mul, Min or Max on the two F16 or BF16 values in each. It needs
/// Feature::PackedConvert, and is never fused with a neighbour.
const Instruction& pairArithmetic(Op op, DType type);
/// (U32 value, U32 mask, U32 bits) gives `value & mask | bits`. The assembler makes two instructions of that expression
/// where both are constants.
const Instruction& maskAndSet();
/// (U32 word, U32 selector) gives the bytes of `word` that the four low nibbles of `selector`, each at most 3, name.
const Instruction& pickBytes();

}  // namespace tlc::isa
