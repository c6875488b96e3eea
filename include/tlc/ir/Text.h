#pragma once

#include <string>
#include <string_view>

#include "tlc/ir/Program.h"
#include "tlc/support/FunctionRef.h"

namespace tlc {

/// The IR as text (docs/ir.md). It parses, and prints back unchanged.
///
///     program name="double", level=thread:
///       param A: global float32[n: int32]
///       param kind=size, var=n
///       kernel blocks=[bx: int32], grid=[(n + 127) // 128], thread=tx: int32:
///         i: int32 = bx * 128 + tx
///         if i < n:
///           A[i] = A[i] * 2.0
std::string printProgram(const Program& program);

/// For messages and tests: these leave out the declarations of what they do not bind.
std::string toString(const Expr& expr);
std::string toString(const Block& block);

/// Parses and verifies. Throws a located Error.
Program parseProgram(const SourceFile& file, FunctionRef<const Instruction*(std::string_view)> findInstruction);

/// Checks scoping, types, ranks, operands against their instruction's row, and statement kinds against the level.
/// Throws an Error of kind "invalid-ir".
void verifyProgram(const Program& program);

}  // namespace tlc
