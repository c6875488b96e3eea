// Picks the thread count where the source leaves it free: enough that a thread holds at most 128 elements of an
// accumulator, or 64 of any other fragment. A count that the source names is raised only where nothing depends on it,
// and its fragments would otherwise spill.
#include <algorithm>

#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

/// What a thread's 255 registers leave for fragments.
constexpr int64_t kMostWords = 232;

/// The most elements of wide fragments that one loop uses, which are likely to be live together.
int64_t wordsInOneLoop(const Kernel& kernel) {
  int64_t most = 0;
  walk(kernel.body, [&](const Stmt& stmt) {
    if (!stmt.as<For>() || !holdsCollective({stmt})) return;
    std::unordered_set<Buffer> fragments;
    int64_t words = 0;
    for (const Access& access : accessesOf(stmt)) {
      Buffer buffer = storageOf(access.buffer);
      if (buffer->scope == Scope::Fragment && bitsOf(buffer->type) >= 32 && fragments.insert(buffer).second)
        words += product(staticShape(buffer));
    }
    most = std::max(most, words);
  });
  return most;
}

}  // namespace

Kernel chooseThreads(const PassContext& ctx, const Kernel& kernel) {
  constexpr int64_t kShareOfLane = 16;
  Kernel result = kernel;
  result.minResidentBlocks =
      static_cast<int>(std::clamp<int64_t>(ctx.choice("resident-blocks").value_or(kernel.minResidentBlocks), 0, 32));
  bool multiplies = containsA<Gemm>(kernel.body);
  // One warp of the source may be half of the hardware's, which has no matrix instruction for it.
  if (multiplies && kernel.threads == 32 && mayChangeThreads(kernel)) result.threads = ctx.target.lanes;
  if (multiplies && ctx.target.platform == Platform::Cuda && kernel.threads == 128 && mayChangeThreads(kernel) &&
      wordsInOneLoop(kernel) > kMostWords * kernel.threads)
    result.threads =
        static_cast<int>(std::clamp<int64_t>(ctx.choice("threads").value_or(256), 128, ctx.target.maxThreads));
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
