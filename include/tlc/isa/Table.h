#pragma once

#include <string_view>
#include <vector>

#include "tlc/ir/Instruction.h"
#include "tlc/target/Target.h"

namespace tlc::isa {

/// Any row, by its name; null if there is none.
const Instruction* findInstruction(std::string_view name);
/// Every row, in the order of their names.
std::vector<const Instruction*> allInstructions();

/// The target's warp-wide matrix instructions, best first: (regs c, regs a, regs b) computes c += a times b. The
/// register digits of their layouts count elements, from the low bits of the first register. TF32 stands for 32-bit
/// float operands whose low bits are ignored.
std::vector<const Instruction*> matrixInstructions(const Target& target);

}  // namespace tlc::isa
