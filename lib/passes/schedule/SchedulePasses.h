#pragma once

#include "PassContext.h"

// The passes that decide when and where things run. They need instructions and shared layouts chosen, and each does
// nothing where it cannot prove its change legal.
namespace tlc {

Kernel forwardStaging(const PassContext& ctx, const Kernel& kernel);
Kernel deferSums(const PassContext& ctx, const Kernel& kernel);
Kernel rotateLoops(const PassContext& ctx, const Kernel& kernel);
Kernel splitLoops(const PassContext& ctx, const Kernel& kernel);
Kernel foldClears(const PassContext& ctx, const Kernel& kernel);
Kernel orderBlocks(const PassContext& ctx, const Kernel& kernel);
Kernel assignRoles(const PassContext& ctx, const Kernel& kernel);
Kernel pipelineLoops(const PassContext& ctx, const Kernel& kernel);
Kernel deferWaits(const PassContext& ctx, const Kernel& kernel);

}  // namespace tlc
