#pragma once

#include "Request.h"
#include "Session.h"

namespace tlc {

/// Searches the requests, times `--space` or else their `@autotune` configurations, and writes a variants file. Those
/// with the same function, condition and target compete, and the fastest that is right wins.
void tune(Session& session, const std::vector<Request>& requests);

/// The first GPU's target, found by another process: one that has started the driver cannot fork the tuner's workers.
std::optional<Target> detectGpuApart(Platform platform);

}  // namespace tlc
