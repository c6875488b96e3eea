#pragma once

#include "common/RingBarriers.h"
#include "declared/Division.h"

namespace tlc::declared {

/// A pipeline's barriers, and the tiles that hold its slots.
struct Ring {
  RingBarriers barriers;
  /// Empty if there is one slot, which is the source's own tile.
  std::vector<Buffer> tiles;
  /// A load, a store or a product may reach its shared tiles through the asynchronous proxy.
  bool crossesProxies = false;
};

/// The statements of one role. A load that may run ahead has its `barrier`, and no engine yet.
Block writeRole(const Kernel& kernel, const Division& division, const std::vector<Ring>& rings, size_t role);

}  // namespace tlc::declared
