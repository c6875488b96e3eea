#pragma once

#include "PassContext.h"

// The passes that take Tile IR from what the source says to loops and products with layouts. Each file says what its
// pass needs and guarantees.
namespace tlc {

std::vector<Kernel> versionKernel(const PassContext& ctx, const Kernel& kernel);
Kernel inlineIndices(const PassContext& ctx, const Kernel& kernel);
Kernel chooseThreads(const PassContext& ctx, const Kernel& kernel);
Kernel findThreadRanges(const PassContext& ctx, const Kernel& kernel);
Kernel normaliseTiles(const PassContext& ctx, const Kernel& kernel);
Kernel planTensorAccesses(const PassContext& ctx, const Kernel& kernel);
Kernel selectProducts(const PassContext& ctx, const Kernel& kernel);
Kernel assignSharedLayouts(const PassContext& ctx, const Kernel& kernel);
Kernel expandTiles(const PassContext& ctx, const Kernel& kernel);
Kernel assignLayouts(const PassContext& ctx, const Kernel& kernel);
Kernel convertLayouts(const PassContext& ctx, const Kernel& kernel);
Kernel orderRegisters(const PassContext& ctx, const Kernel& kernel);
Kernel avoidBankConflicts(const PassContext& ctx, const Kernel& kernel);

/// The swizzled layout for a shared tile whose panels may be up to `widestSpan` bytes wide, if its shape has one.
std::optional<Layout> swizzledLayout(const Buffer& tile, int64_t widestSpan = 128);
void setSharedLayout(Tile& tile, const std::optional<Layout>& layout);

}  // namespace tlc
