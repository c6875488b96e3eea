// Spells out how a product into tensor memory is waited for: its thread commits to an mbarrier, at which all wait.
// Where a loop only adds to its accumulators, and writes no operand, there is one wait, after the loop. The issuing
// thread then lets its products release the slots that they read:
//
//     for k: wait full; gemm; arrive on empty   =>   for k: wait full; issue gemm; commit to empty
//                                                    commit to done; wait done
#include <algorithm>
#include <map>

#include "common/Product.h"
#include "common/RingBarriers.h"
#include "common/Site.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"
#include "tlc/isa/TensorMemory.h"

namespace tlc {
namespace {

bool isOnRing(const Stmt& stmt, const Instruction& row) {
  return isCallOf(stmt, row) && isScratch(stmt.as<Call>()->args[0].buffer());
}

/// Whether the statement may tell other threads that an operand or an accumulator is free, by other means than a ring.
bool signals(const Stmt& stmt) {
  if (const auto* atomic = stmt.as<Atomic>()) return atomic->order != MemoryOrder::Relaxed;
  const auto* call = stmt.as<Call>();
  if (!call) return stmt.as<Threads>() != nullptr;
  return call->instruction->synchronises && !isCallOf(stmt, isa::syncWarp()) &&
         !isCallOf(stmt, isa::proxyFence(true)) && !isOnRing(stmt, isa::waitParity()) &&
         !isOnRing(stmt, isa::arrive()) && !isOnRing(stmt, isa::arriveRemote());
}

bool mayWaitAfter(const Stmt& loop) {
  if ((!loop.as<For>() && !loop.as<While>()) || !contains({loop}, &isWaitingProduct) || contains({loop}, &signals))
    return false;
  std::vector<const Gemm*> products;
  std::unordered_set<Buffer> written, touched;
  walk({loop}, [&](const Stmt& stmt) {
    if (isWaitingProduct(stmt)) products.push_back(stmt.as<Gemm>());
    for (const Access& access : ownAccesses(stmt)) {
      if (access.writes) written.insert(storageOf(access.buffer));
      if (!isWaitingProduct(stmt)) touched.insert(storageOf(access.buffer));
    }
  });
  return std::ranges::all_of(products, [&](const Gemm* gemm) {
    return !touched.contains(gemm->c.buffer) && !written.contains(gemm->a.buffer) &&
           !written.contains(gemm->b.buffer) &&
           std::ranges::all_of(products, [&](const Gemm* other) { return needNoWait(*gemm, *other); });
  });
}

class Awaiter {
 public:
  Awaiter(const PassContext& ctx, const Kernel& kernel) : ctx_(ctx), kernel_(kernel) {}

  Kernel run(bool late) {
    SourceLoc loc = kernel_.loc;
    Block body = rewriteAt(kernel_.body, Site::of(ctx_, kernel_),
                           [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
                             Block block;
                             if (isWaitingProduct(stmt)) {
                               block = {leftRunning(stmt)};
                             } else if (late && site.isAligned(kWarp) && mayWaitAfter(stmt)) {
                               block = rewrite({stmt}, [&](const Stmt& inner) { return withoutWait(inner, site); });
                               // A product starts with a barrier, but the loop may issue none; and all must have seen
                               // the last phase.
                               block.emplace_back(Sync{}, stmt.loc());
                             } else {
                               return std::nullopt;
                             }
                             append(block, wait(site, stmt.loc()));
                             return block;
                           });
    Block inits;
    kernel_.body = {};
    for (const auto& [range, signal] : signals_) {
      inits.push_back(call(isa::barrierInit(), {signal.barrier, makeInt(1, DType::U32)}, loc));
      append(kernel_.body, signal.parity.declare(makeInt(0, DType::U32)));
    }
    append(kernel_.body, initialiseOnce(kernel_, inits, loc));
    kernel_.body.emplace_back(Sync{}, loc);
    append(kernel_.body, body);
    return kernel_;
  }

 private:
  struct Signal {
    Expr barrier;
    Variable parity;
  };

  /// A ring's slot is released by lane 0 of each warp; with multicast, by lanes 0 and 1, each in one block.
  std::optional<Block> withoutWait(const Stmt& stmt, const Site& site) const {
    if (isWaitingProduct(stmt)) return Block{leftRunning(stmt)};
    bool inBoth = isOnRing(stmt, isa::arriveRemote());
    if (!inBoth && !isOnRing(stmt, isa::arrive())) return std::nullopt;
    SourceLoc loc = stmt.loc();
    Stmt commit = call(inBoth ? isa::tensorCommitInBoth() : isa::tensorCommit(false), {stmt.as<Call>()->args[0]}, loc);
    Block others = guarded(lessEqual(site.firstThread + kWarp, kernel_.thread), {stmt}, loc);
    return Block{{If{equal(kernel_.thread, site.firstThread), {commit}, others}, loc}};
  }

  Block wait(const Site& site, SourceLoc loc) {
    std::pair range(site.firstThread, site.threads);
    if (!signals_.contains(range)) {
      Buffer barrier = makeBuffer("products_done", DType::U64, Scope::Shared, {1}, loc, Purpose::ProductsDone);
      kernel_.tiles.push_back({.buffer = barrier, .alignBytes = 8});
      signals_.emplace(range, Signal{addressOf(barrier, {makeInt(0)}), {"products_phase", DType::U32, loc}});
    }
    const auto& [barrier, parity] = signals_.at(range);
    Block block =
        guarded(equal(kernel_.thread, site.firstThread), {call(isa::tensorCommit(false), {barrier}, loc)}, loc);
    append(block, {call(isa::waitParity(), {barrier, parity.get()}, loc), parity.set(parity.get() ^ 1)});
    return block;
  }

  const PassContext& ctx_;
  Kernel kernel_;
  /// One for each range of threads that waits.
  std::map<std::pair<int, int>, Signal> signals_;
};

}  // namespace

Kernel awaitEachTensorProduct(const PassContext& ctx, const Kernel& kernel) {
  return contains(kernel.body, &isWaitingProduct) ? Awaiter(ctx, kernel).run(false) : kernel;
}

Kernel awaitTensorProducts(const PassContext& ctx, const Kernel& kernel) {
  return contains(kernel.body, &isWaitingProduct) ? Awaiter(ctx, kernel).run(ctx.choice("late-waits") != 0) : kernel;
}

}  // namespace tlc
