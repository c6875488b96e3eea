#include "common/RingBarriers.h"

#include "tlc/isa/Nvidia.h"

namespace tlc {

Turn RingBarriers::turnAfter(const Expr& count) const { return {cast(DType::I32, count % slots), count / slots % 2}; }

Stmt RingBarriers::initialise(int fills, int releases, SourceLoc loc) const {
  return loopOver("slot", slots, LoopKind::Unrolled, loc, [&](const Expr& slot) {
    return Block{call(isa::barrierInit(), {addressOf(full, {slot}), makeInt(fills)}, loc),
                 call(isa::barrierInit(), {addressOf(empty, {slot}), makeInt(releases)}, loc)};
  });
}

Stmt RingBarriers::waitUntilFull(const Turn& turn, SourceLoc loc) const {
  return call(isa::waitParity(), {addressOf(full, {turn.slot}), turn.phase}, loc);
}

/// A new barrier counts as having completed the phase before its first, so the first lap does not wait.
Stmt RingBarriers::waitUntilEmpty(const Turn& turn, SourceLoc loc) const {
  return call(isa::waitParity(), {addressOf(empty, {turn.slot}), turn.phase ^ 1}, loc);
}

RingBarriers addRingBarriers(Kernel& kernel, const std::string& name, int slots, SourceLoc loc, Purpose purpose) {
  auto add = [&](const char* suffix) {
    Buffer barriers = makeBuffer(name + suffix, DType::U64, Scope::Shared, {slots}, loc, purpose);
    kernel.tiles.push_back({.buffer = barriers, .alignBytes = 8});
    return barriers;
  };
  return {add("_full"), add("_empty"), slots};
}

Block initialiseOnce(const Kernel& kernel, Block initialisations, SourceLoc loc) {
  initialisations.push_back(call(isa::barrierInitFence(), {}, loc));
  return guarded(equal(kernel.thread, 0), std::move(initialisations), loc);
}

}  // namespace tlc
