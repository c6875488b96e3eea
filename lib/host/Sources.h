#pragma once

#include "Launcher.h"

namespace tlc {

/// The files of a divided library: the one that has its public functions, and one that has some variants.
std::string printDispatchSource(const Library& library);
std::string printVariantsSource(const Library& library, std::span<const VariantPlace> variants);

}  // namespace tlc
