#pragma once

#include "Dialect.h"
#include "tlc/target/DeviceSource.h"

namespace tlc::source {

/// One of the program's kernels, whose helpers are in the namespace `helperSpace`.
std::string printKernel(const Program& program, size_t index, const DeviceSourceOptions& options,
                        std::string_view helperSpace, Dialect& dialect, Helpers& helpers);

}  // namespace tlc::source
