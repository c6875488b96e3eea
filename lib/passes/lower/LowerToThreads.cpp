// Turns Tile IR with layouts into Thread IR: each fragment becomes a local array, each tile operation one or more
// Steps, and each access a flat one with its bounds check spelt out. It places no barrier between statements.
#include <algorithm>

#include "common/Product.h"
#include "lower/LowerPasses.h"
#include "lower/Lowering.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

constexpr int64_t kLongestUnrolled = 128;

bool indexesRegisters(const For& loop) {
  return std::ranges::any_of(accessesOf(loop.body), [&](const Access& access) {
    return access.buffer->scope == Scope::Local && uses(access.origin[0], loop.var) &&
           product(staticShape(access.buffer)) <= kMostInRegisters;
  });
}

/// Steps that only read memory cannot conflict, so one barrier before the loop serves them all.
bool onlyReadsMemory(const Block& body) {
  auto isStep = [](const Stmt& stmt) { return stmt.as<Step>() != nullptr; };
  auto writesMemory = [](const Access& access) { return access.writes && access.buffer->scope != Scope::Local; };
  auto orders = [](const Stmt& stmt) {
    return stmt.as<Sync>() || (stmt.as<Call>() && stmt.as<Call>()->instruction->synchronises);
  };
  return !body.empty() && std::ranges::all_of(body, isStep) && std::ranges::none_of(accessesOf(body), writesMemory) &&
         !contains(body, orders);
}

}  // namespace

Kernel Lowering::run() {
  Site top = Site::of(ctx_, source_);
  planTensorMemory();
  Block body = lower(source_.body, top);
  kernel_.body = simplify(withTensorMemory(declareRegisters(std::move(body))), top.facts);
  std::erase_if(kernel_.tiles, [](const Tile& tile) { return tile.buffer->scope == Scope::Fragment; });
  return std::move(kernel_);
}

/// An array that one top-level range of threads alone uses is declared there.
Block Lowering::declareRegisters(Block body) {
  // The position of each array's only user, if that is a range of threads.
  std::unordered_map<Buffer, std::optional<size_t>> users;
  for (size_t i = 0; i < body.size() && !registers_.empty(); ++i) {
    for (const Access& access : accessesOf(body[i])) {
      std::optional<size_t>& user = users.try_emplace(access.buffer, i).first->second;
      if (user != i || !body[i].as<Threads>()) user.reset();
    }
  }
  Block top;
  std::vector<Block> inner(body.size());
  for (const Tile& tile : source_.tiles) {
    if (!registers_.contains(tile.buffer)) continue;
    const Buffer& array = registers_.at(tile.buffer);
    (users[array] ? inner[*users[array]] : top).emplace_back(Alloc{array}, array->loc);
  }
  for (size_t i = 0; i < body.size(); ++i) {
    top.push_back(inner[i].empty() ? body[i] : mapBlocks(body[i], [&](const Block& block) {
      append(inner[i], block);
      return inner[i];
    }));
  }
  return top;
}

Block Lowering::lower(const Block& block, Site site) {
  Block result;
  bool pendingBefore = storesPending_;
  for (const Stmt& stmt : block) {
    append(result, lower(stmt, site));
    site.facts.pass(stmt);
  }
  if (storesPending_ && !pendingBefore && site.loops == 0) {
    SourceLoc loc = block.back().loc();
    append(result, guarded(equal(source_.thread % 32, 0), {call(isa::bulkWait(true), {makeInt(0)}, loc)}, loc));
    storesPending_ = false;
  }
  return result;
}

Block Lowering::lower(const Stmt& stmt, const Site& site) {
  SourceLoc loc = stmt.loc();
  if (const auto* loop = stmt.as<Parallel>()) return {lowerParallel(*loop, site, loc)};
  if (const auto* reduce = stmt.as<Reduce>()) return lowerReduce(*reduce, site, loc);
  if (const auto* gemm = stmt.as<Gemm>())
    return gemm->inTensorMemory() ? lowerTensorGemm(*gemm, site, loc) : Block{lowerGemm(*gemm, site, loc)};
  if (isTensorCopy(stmt)) return lowerTensorCopy(*stmt.as<Copy>(), site, loc);
  if (const auto* copy = stmt.as<Copy>()) return {lowerBulkCopy(*copy, site, loc)};
  if (const auto* atomic = stmt.as<Atomic>()) return lowerAtomic(*atomic, site, loc);
  bool tracksProducts =
      isCallOf(stmt, isa::wgmmaWait()) || isCallOf(stmt, isa::wgmmaCommit()) || isCallOf(stmt, isa::wgmmaFence());
  if (tracksProducts && !site.isAligned(kWarpgroup)) return lowerInPartOfWarpgroup(stmt);
  if (isCallOf(stmt, isa::wgmmaWait())) return lowerWait(stmt);
  require(!stmt.as<Fill>() && !stmt.as<Scan>(), "a tile operation was not expanded");
  Stmt own = mapExprs(stmt, [&](const Expr& expr) { return lower(expr, site.facts); });
  if (const auto* write = stmt.as<Store>())
    return guarded(guardOf(write->place.buffer(), lower(write->place.args(), site.facts), site.facts), {own}, loc);
  return {lowerLoop(own, site)};
}

/// Lowers the blocks of a statement whose own expressions are lowered already.
Stmt Lowering::lowerLoop(const Stmt& stmt, const Site& site) {
  Stmt lowered = mapBlocks(stmt, [&](const Block& body) {
    std::deque<Buffer> before = inFlight_;
    Block block = lower(body, site.inside(stmt, body));
    // The block may not run, so a later wait may be the one that completes the products from before it.
    std::erase_if(before, [&](const Buffer& sums) { return std::ranges::count(inFlight_, sums) > 0; });
    inFlight_.insert(inFlight_.begin(), before.begin(), before.end());
    return block;
  });
  if (!lowered.as<For>()) return lowered;
  For loop = *lowered.as<For>();
  loop.stages = 0;
  // An array stays in registers only if every index into it is constant.
  if (loop.kind == LoopKind::Serial && asInt(loop.extent).value_or(kLongestUnrolled + 1) <= kLongestUnrolled &&
      indexesRegisters(loop))
    loop.kind = LoopKind::Unrolled;
  Stmt result(loop, stmt.loc());
  return onlyReadsMemory(loop.body) && !readsMemory(loop.extent) ? Stmt(Step{"", {result}}, stmt.loc()) : result;
}

Block Lowering::lowerAtomic(const Atomic& atomic, const Site& site, SourceLoc loc) {
  const Buffer& buffer = atomic.place.buffer();
  Expr guard = guardOf(buffer, lower(atomic.place.args(), site.facts), site.facts);
  Atomic flat = *mapExprs(Stmt(atomic, loc), [&](const Expr& expr) { return lower(expr, site.facts); }).as<Atomic>();
  if (!atomic.result || isTrue(guard)) return guarded(guard, {{flat, loc}}, loc);
  Variable old("old", buffer->type, loc);
  flat.result = makeVar(atomic.result.name(), buffer->type);
  Block block = old.declare(safeValueOf(buffer));
  append(block, guarded(guard, {{flat, loc}, old.set(flat.result)}, loc));
  block.emplace_back(Let{atomic.result, old.get()}, loc);
  return block;
}

Kernel lowerToThreads(const PassContext& ctx, const Kernel& kernel) {
  Kernel awaited = awaitEachTensorProduct(ctx, kernel);
  return Lowering(ctx, awaited).run();
}

}  // namespace tlc
