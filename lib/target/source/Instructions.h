#pragma once

#include "Scalars.h"

namespace tlc::source {

/// Whether an operand is the address of a matrix descriptor: the immediate after it, `NAMEBits`, holds the rest.
bool isDescriptor(const Instruction& row, size_t operand);

/// Defines the helper for a row, and gives its name; empty if the dialect has no spelling for it. Immediates are
/// template parameters, and the other operands parameters, by name: registers and global places as pointers, shared
/// places and barriers as U32 addresses, and the address of a descriptor in units of 16 bytes.
std::string instructionFunction(const Instruction& row, Dialect& dialect, Helpers& helpers);

}  // namespace tlc::source
