#pragma once

#include "tlc/ir/Program.h"

namespace tlc::thread_ir {

/// Binds the integer expressions that repeat, or that do not change along a loop, to variables.
Block nameIndices(const Block& body);

}  // namespace tlc::thread_ir
