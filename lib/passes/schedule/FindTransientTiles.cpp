// When shared memory is tight, marks the tiles that are overwritten whole before each run of their uses. No iteration
// then needs what the one before left in them, and packing may give two of them the same bytes within a loop:
//
//     for n: copy(K[n], k); use(k); copy(V[n], v); use(v)        k and v may share bytes
#include "common/Reaches.h"
#include "schedule/Fills.h"
#include "schedule/SchedulePasses.h"

namespace tlc {

Kernel findTransientTiles(const PassContext& ctx, const Kernel& kernel) {
  if (ctx.frugality < Frugality::OneStage) return kernel;
  Kernel result = kernel;
  Reaches reaches(kernel.body);
  for (Tile& tile : result.tiles) {
    auto opens = [&](const Stmt& stmt) { return overwrites(stmt, tile.buffer); };
    if (tile.buffer->scope == Scope::Shared && isWindowed(reaches.statementsOf(tile.buffer), tile.buffer, opens))
      tile.transient = true;
  }
  return result;
}

}  // namespace tlc
