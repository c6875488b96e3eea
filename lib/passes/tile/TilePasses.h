#pragma once

#include <unordered_set>

#include "PassContext.h"

// The passes that take Tile IR from what the source says to loops and products with layouts. Each file says what its
// pass needs and guarantees.
namespace tlc {

std::vector<Kernel> versionKernel(const PassContext& ctx, const Kernel& kernel);
Kernel inlineIndices(const PassContext& ctx, const Kernel& kernel);
Kernel chooseThreads(const PassContext& ctx, const Kernel& kernel);
Kernel fitRegisters(const PassContext& ctx, const Kernel& kernel);
Kernel findThreadRanges(const PassContext& ctx, const Kernel& kernel);
Kernel promoteTiles(const PassContext& ctx, const Kernel& kernel);
Kernel scanByWarps(const PassContext& ctx, const Kernel& kernel);
Kernel normaliseTiles(const PassContext& ctx, const Kernel& kernel);
Kernel planTensorAccesses(const PassContext& ctx, const Kernel& kernel);
Kernel useTensorMemory(const PassContext& ctx, const Kernel& kernel);
Kernel selectProducts(const PassContext& ctx, const Kernel& kernel);
Kernel assignSharedLayouts(const PassContext& ctx, const Kernel& kernel);
Kernel expandTiles(const PassContext& ctx, const Kernel& kernel);
Kernel assignLayouts(const PassContext& ctx, const Kernel& kernel);
Kernel convertLayouts(const PassContext& ctx, const Kernel& kernel);
Kernel orderRegisters(const PassContext& ctx, const Kernel& kernel);
Kernel avoidBankConflicts(const PassContext& ctx, const Kernel& kernel);

/// The body with no copy to another block, as expandTiles leaves it.
Block expandPeerCopies(const PassContext& ctx, const Kernel& kernel);

/// The swizzled layout for a shared tile whose panels may be up to `widestSpan` bytes wide, if its shape has one.
std::optional<Layout> swizzledLayout(const Buffer& tile, int64_t widestSpan = 128);
void setSharedLayout(Tile& tile, const std::optional<Layout>& layout);

/// The tiles that the kernel also names by a view.
std::unordered_set<Buffer> viewedTiles(const Kernel& kernel);
/// Why a descriptor cannot name a product's operand in shared memory, or "".
std::string descriptorObstacle(const Region& region, bool kMajor, const Facts& facts,
                               const std::unordered_set<Buffer>& viewed);
/// The layout in which that range of threads reads or writes a matrix in tensor memory.
Layout tensorRowsLayout(DType type, const Shape& shape, int firstThread, int threads);

}  // namespace tlc
