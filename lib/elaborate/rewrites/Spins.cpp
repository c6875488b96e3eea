// Atomics are relaxed unless the source says otherwise, and a relaxed atomic orders nothing else. But whoever waits for
// a flag means what follows to see what came before the flag was raised, and statements take effect in order:
//
//     while atomic_add(flag, 0) == 0: pass   =>   while atomic_add(flag, 0, acquire) == 0: pass
//     atomic_add(flag, 1)                    =>   atomic_add(flag, 1, release)
//
// Every later stage then keeps tile operations on their own side of both.

#include "Rewrites.h"

#include <algorithm>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Atomics.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {

void orderSpins(const Program& program, Kernel& kernel) {
  std::vector<Buffer> flags;
  walk(kernel.body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<While>();
    if (!loop) return;
    // A loop that takes tiles from a counter is at work, and only its reads of a flag can be a wait.
    bool works = contains(loop->body, &sharesWork);
    walk(loop->body, [&](const Stmt& inner) {
      const auto* atomic = inner.as<Atomic>();
      if (!atomic || !atomic->result || isFloat(atomic->result.type()) || !isMemory(atomic->place.buffer())) return;
      if (works && atomic->op != AtomicOp::Load && !isInt(atomic->value, 0)) return;
      flags.push_back(storageOf(atomic->place.buffer()));
    });
  });
  if (flags.empty()) return;
  kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) -> std::optional<Block> {
    if (!stmt.as<Atomic>() || stmt.as<Atomic>()->order != MemoryOrder::Relaxed) return std::nullopt;
    Atomic atomic = *stmt.as<Atomic>();
    auto isFlag = [&](const Buffer& flag) { return mayOverlap(program, flag, atomic.place.buffer()); };
    if (isFloat(atomic.place.buffer()->type) || std::ranges::none_of(flags, isFlag)) return std::nullopt;
    bool raises = !onlyReads(atomic);
    if (!raises && !atomic.result) return std::nullopt;
    atomic.order = !raises ? MemoryOrder::Acquire : atomic.result ? MemoryOrder::AcqRel : MemoryOrder::Release;
    return Block{{std::move(atomic), stmt.loc()}};
  });
}

}  // namespace tlc::python
