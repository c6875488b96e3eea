#pragma once

#include <string>

#include "tlc/host/Library.h"

namespace tlc {

/// Where a launcher finds its kernels.
enum class Linkage {
  Embedded,  // In arrays of the same file.
  Compiled,  // The same file defines them, for nvcc or hipcc.
  Loaded,    // In an image that the program loads. Functions are static, and the state is weak.
};

/// The run-time support, and the definitions of all the library's functions.
std::string printLaunchers(const Library& library, Linkage linkage);

}  // namespace tlc
