#pragma once

#include "tlc/report/Report.h"

namespace tlc::report {

/// How many blocks of this size one multiprocessor holds. `registers` is for one thread.
Occupancy occupancyOf(const Target& target, int threads, int64_t registers, int64_t sharedBytes);

}  // namespace tlc::report
