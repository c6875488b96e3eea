#pragma once

#include "tlc/ir/Instruction.h"
#include "tlc/target/Target.h"

/// AMD's instructions, besides those of `matrixInstructions`. Each comment lists the operands. A function that takes a
/// target gives null where the target lacks the instruction.
namespace tlc::isa {

/// A buffer load reaches fewer bytes than this.
constexpr int64_t kBufferBytes = int64_t{1} << 31;

/// (regs destination, global base, U32 offset in bytes, Bool valid): loads 4, 8 or 16 bytes. Where it is not valid, the
/// hardware's bounds check gives zeros. The base should be the same in a whole wave.
const Instruction* bufferLoad(const Target& target, int bytes);

/// (value) gives that of the lane 32 away, in a wave of 64.
const Instruction* swapHalves(const Target& target, DType type);

/// Whether the row acts on all of `Target::lanes`, rather than on 32 threads at a time.
bool spansWave(const Instruction& row);

}  // namespace tlc::isa
