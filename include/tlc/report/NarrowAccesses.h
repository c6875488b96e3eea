#pragma once

#include <span>

#include "tlc/exec/Verify.h"

namespace tlc::report {

/// Remarks on the copies that reach a tensor less than 16 bytes at a time. No single pass decides that, so it is read
/// off what they leave. `stages` has the program after each pass.
void remarkOnNarrowAccesses(std::span<const Stage> stages, Diagnostics& diagnostics);

}  // namespace tlc::report
