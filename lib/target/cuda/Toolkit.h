#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tlc/target/Assembler.h"

namespace tlc {

/// The folders where a CUDA toolkit may be, most wanted first.
std::vector<std::string> toolkitRoots();

/// Null if there is none. `path` names the library; empty searches.
std::unique_ptr<Assembler> openNvrtc(const std::string& path, const AssemblerOptions& options);

}  // namespace tlc
