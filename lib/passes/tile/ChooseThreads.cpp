// Picks the thread count where the source leaves it free: enough that a thread holds at most 128 elements of an
// accumulator, or 64 of any other fragment.
#include <algorithm>

#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/ir/Traverse.h"

namespace tlc {

Kernel chooseThreads(const PassContext& ctx, const Kernel& kernel) {
  constexpr int64_t kShareOfLane = 16;
  Kernel result = kernel;
  result.minResidentBlocks =
      static_cast<int>(std::clamp<int64_t>(ctx.choice("resident-blocks").value_or(kernel.minResidentBlocks), 0, 32));
  bool multiplies = contains(kernel.body, [](const Stmt& stmt) { return stmt.as<Gemm>() != nullptr; });
  // One warp of the source may be half of the hardware's, which has no matrix instruction for it.
  if (multiplies && kernel.threads == 32 && mayChangeThreads(kernel)) result.threads = ctx.target.lanes;
  if (!kernel.threadsAreFree) return result;
  int64_t largest = 0;
  for (const Tile& tile : kernel.tiles)
    if (tile.buffer->scope == Scope::Fragment) largest = std::max(largest, product(staticShape(tile.buffer)));
  // A multiprocessor has four matrix units, each for a warp of its own.
  if (multiplies && largest >= kShareOfLane * 4 * ctx.target.lanes)
    result.threads = std::max(result.threads, 4 * ctx.target.lanes);
  while (largest > result.threads * (multiplies ? 128 : 64) && result.threads * 2 <= ctx.target.maxThreads)
    result.threads *= 2;
  result.threads =
      static_cast<int>(std::clamp<int64_t>(ctx.choice("threads").value_or(result.threads), 1, ctx.target.maxThreads));
  return result;
}

}  // namespace tlc
