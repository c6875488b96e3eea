#pragma once

#include <string_view>

namespace tlc {

/// The C text of the files in `runtime`, which goes into generated code.
extern const std::string_view kStatusRuntime, kCommonRuntime, kCpuRuntime, kCudaRuntime, kHipRuntime;

}  // namespace tlc
