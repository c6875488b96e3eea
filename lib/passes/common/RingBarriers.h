#pragma once

#include <string>

#include "tlc/ir/Building.h"

namespace tlc {

/// One use of a ring by its producer or its consumer.
struct Turn {
  Expr slot, phase;
};

/// The mbarriers by which two roles pass the slots of a ring: a full and an empty one for each. Both roles count their
/// turns, and take the slot and the phase from that count.
struct RingBarriers {
  Buffer full, empty;
  int slots = 1;

  /// The turn that follows `count` others.
  Turn turnAfter(const Expr& count) const;
  /// Sets how many arrivals fill a slot, and how many empty it.
  Stmt initialise(int fills, int releases, SourceLoc loc) const;
  Stmt waitUntilFull(const Turn& turn, SourceLoc loc) const;
  Stmt waitUntilEmpty(const Turn& turn, SourceLoc loc) const;
};

RingBarriers addRingBarriers(Kernel& kernel, const std::string& name, int slots, SourceLoc loc, Purpose purpose);

/// Has the first thread run these initialisations of mbarriers, and publish them. A barrier must follow.
Block initialiseOnce(const Kernel& kernel, Block initialisations, SourceLoc loc);

}  // namespace tlc
