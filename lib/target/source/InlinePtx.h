#pragma once

#include <string>
#include <string_view>

#include "tlc/ir/Instruction.h"

namespace tlc::source {

/// The `asm` constraint letter of the register that holds a type.
char constraintOf(DType type);

/// The statements that run a row's PTX on the parameters of its helper. `${NAMEDescriptor}` stands for the whole
/// descriptor of operand NAME.
std::string inlinePtx(const Instruction& row);

}  // namespace tlc::source
