#pragma once

#include <string>
#include <vector>

#include "common/Site.h"
#include "tlc/ir/Building.h"

// A fill overwrites a whole shared tile with global data that the kernel never writes, so it may run early if it has
// another copy of the tile to write to. A fill's window is the rest of its block, up to the next fill of that tile.
namespace tlc {

/// Whether the kernel orders things by its own means, which a producer would not take part in.
bool hasOwnOrdering(const PassContext& ctx, const Kernel& kernel);

/// Whether the statement is a plain copy from global to shared memory.
bool loadsSharedTile(const Stmt& stmt);
/// Why such a load is no fill, and what would make it one; or "".
std::string obstacleToFill(const PassContext& ctx, const Buffer& tensor, const Region& tile);
/// The tile that the statement fills, or null.
Buffer filledTile(const PassContext& ctx, const Stmt& stmt);

/// Whether the statement sets every element of the tile, and reads none.
bool overwrites(const Stmt& stmt, const Buffer& tile);

/// Whether every use of the tile lies in the window of a statement that `opens` one, with no jump before it there.
bool isWindowed(const Block& body, const Buffer& tile, FunctionRef<bool(const Stmt&)> opens);

/// Positions in the fill's block.
struct Window {
  size_t firstUse = 0;
  /// The last statement that the tile must outlive: its last use, or the wait that completes that.
  size_t last = 0;
};
Window windowOf(const Block& block, size_t fill, const Buffer& tile, FunctionRef<bool(const Stmt&)> opens);

/// Whether an asynchronous product may outlive the block that issues it: this one, or one inside. Its operands are then
/// in use beyond their windows.
bool leavesProductsRunning(const Block& block);

bool hasPipelinedLoop(const Block& block);

/// The slots of a ring in a loop with that hint, at this frugality.
int slotsFor(const PassContext& ctx, int stages);

/// Adds a tile that holds `slots` copies of this one, along a new first axis.
Buffer addRing(Kernel& kernel, const Buffer& tile, int slots);

/// The fill as a loop whose stores are asynchronous.
Stmt asAsyncFill(const Stmt& fill);

/// Whether `second` must stay after `first`: one writes what the other touches, or `first` binds what `second` uses.
bool conflict(const PassContext& ctx, const Block& first, const Block& second);

}  // namespace tlc
