#pragma once

#include "PassContext.h"

// The passes that decide when and where things run. Each does
// nothing where it cannot prove its change legal.
namespace tlc {

Kernel followSchedule(const PassContext& ctx, const Kernel& kernel);
Kernel exposeFills(const PassContext& ctx, const Kernel& kernel);
Kernel stageSmallLoads(const PassContext& ctx, const Kernel& kernel);
Kernel mergeSteps(const PassContext& ctx, const Kernel& kernel);
Kernel forwardStaging(const PassContext& ctx, const Kernel& kernel);
Kernel deferSums(const PassContext& ctx, const Kernel& kernel);
Kernel rotateLoops(const PassContext& ctx, const Kernel& kernel);
Kernel splitLoops(const PassContext& ctx, const Kernel& kernel);
Kernel foldClears(const PassContext& ctx, const Kernel& kernel);
Kernel speculateLoads(const PassContext& ctx, const Kernel& kernel);
Kernel unrollProducts(const PassContext& ctx, const Kernel& kernel);
Kernel sinkWaits(const PassContext& ctx, const Kernel& kernel);
Kernel orderBlocks(const PassContext& ctx, const Kernel& kernel);
Kernel assignRoles(const PassContext& ctx, const Kernel& kernel);
Kernel pipelineLoops(const PassContext& ctx, const Kernel& kernel);
Kernel awaitTensorProducts(const PassContext& ctx, const Kernel& kernel);
/// What lowering does with the products that the pass above has not seen.
Kernel awaitEachTensorProduct(const PassContext& ctx, const Kernel& kernel);
Kernel findTransientTiles(const PassContext& ctx, const Kernel& kernel);
Kernel takeTurns(const PassContext& ctx, const Kernel& kernel);
Kernel deferWaits(const PassContext& ctx, const Kernel& kernel);

}  // namespace tlc
