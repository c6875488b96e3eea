#pragma once

#include "tlc/ir/Program.h"

namespace tlc::thread_ir {

/// Adds a proxy fence after ordinary writes to bytes that a bulk copy or a warpgroup product may touch later.
Block placeFences(const Program& program, const Kernel& kernel);

}  // namespace tlc::thread_ir
