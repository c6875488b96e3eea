#pragma once

#include <cstddef>

#include "tlc/support/FunctionRef.h"

namespace tlc {

/// Calls `work` for each index, on `jobs` threads; 0 means one for each core. If some calls throw, the exception of the
/// lowest index is thrown when all are done.
void forEachInParallel(size_t count, int jobs, FunctionRef<void(size_t)> work);

}  // namespace tlc
