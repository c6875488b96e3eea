// When shared memory is tight, marks the tiles that are overwritten whole before each run of their uses. No iteration
// then needs what the one before left in them, and packing may give two of them the same bytes within a loop:
//
//     for n: copy(K[n], k); use(k); copy(V[n], v); use(v)        k and v may share bytes
#include <algorithm>

#include "schedule/Fills.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"

namespace tlc {
namespace {

bool overwrites(const Stmt& stmt, const Buffer& tile) {
  auto isAll = [&](const Region& region) { return region.buffer == tile && isWhole(region); };
  bool covers = false;
  if (const auto* copy = stmt.as<Copy>()) covers = copy->engine == CopyEngine::Threads && isAll(copy->destination);
  if (const auto* fill = stmt.as<Fill>()) covers = isAll(fill->destination);
  if (const auto* loop = stmt.as<Parallel>(); loop && loop->extents == tile->shape) {
    covers = std::ranges::any_of(loop->body, [&](const Stmt& inner) {
      const auto* write = inner.as<Store>();
      return write && !write->async && write->place == addressOf(tile, loop->vars);
    });
  }
  return covers && !reads({stmt}, tile);
}

}  // namespace

Kernel findTransientTiles(const PassContext& ctx, const Kernel& kernel) {
  if (ctx.frugality < Frugality::OneStage) return kernel;
  Kernel result = kernel;
  for (Tile& tile : result.tiles) {
    auto opens = [&](const Stmt& stmt) { return overwrites(stmt, tile.buffer); };
    if (tile.buffer->scope == Scope::Shared && isWindowed(kernel.body, tile.buffer, opens)) tile.transient = true;
  }
  return result;
}

}  // namespace tlc
