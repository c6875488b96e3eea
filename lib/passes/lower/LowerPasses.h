#pragma once

#include "PassContext.h"

namespace tlc {

Kernel lowerToThreads(const PassContext& ctx, const Kernel& kernel);

}  // namespace tlc
