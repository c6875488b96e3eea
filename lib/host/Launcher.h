#pragma once

#include <span>
#include <string>

#include "tlc/host/Library.h"

namespace tlc {

/// Where a launcher finds its kernels.
enum class Linkage {
  Embedded,  // In arrays of the same file.
  Divided,   // Embedded, but variants are in files of their own, so that they compile in parallel.
  Compiled,  // The same file defines them, for nvcc or hipcc.
  Loaded,    // In an image that the program loads. Functions are static, and the state is weak.
};

/// The run-time support, and the definitions of all the library's functions.
std::string printLaunchers(const Library& library, Linkage linkage);

struct VariantPlace {
  const Function* function;
  size_t index;
};

/// The run-time support and some variants, for one more file of a divided library.
std::string printVariantLaunchers(const Library& library, std::span<const VariantPlace> variants);

}  // namespace tlc
