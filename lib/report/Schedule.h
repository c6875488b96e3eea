#pragma once

#include "tlc/report/Report.h"
#include "tlc/support/FunctionRef.h"

namespace tlc::report {

using PlaceOf = FunctionRef<Place(SourceLoc)>;

/// Adds the roles, loops and operations of a kernel of Thread IR. `facts.shared` already lists its tiles, in order.
void describeSchedule(const Program& source, const Kernel& kernel, PlaceOf placeOf, KernelFacts& facts);

}  // namespace tlc::report
