#pragma once

#include "Lanes.h"

namespace tlc::thread_ir {

/// The loop, with its work on adjacent 16-bit registers done a pair at a time.
Block packPairs(const Target& target, const Lanes& lanes, SourceLoc loc);

}  // namespace tlc::thread_ir
