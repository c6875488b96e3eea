#include "declared/WriteRole.h"

#include <algorithm>
#include <span>

#include "common/Product.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"
#include "tlc/isa/TensorMemory.h"

namespace tlc::declared {
namespace {

class RoleWriter {
 public:
  RoleWriter(const Kernel& kernel, const Division& division, const std::vector<Ring>& rings, size_t role)
      : kernel_(kernel), division_(division), rings_(rings), role_(role), loc_(division.schedule.loc) {
    for (const Pipeline& pipeline : division.pipelines)
      sides_.push_back({{pipeline.name + "_turns", DType::U32, loc_}});
    survey();
  }

  Block write() const {
    Block block;
    for (const Side& side : sides_) append(block, side.turns.declare(makeInt(0)));
    append(block, writeLoop(division_.loops[0]));
    // The block must outlive the consumer's last products, so the producer takes back every slot.
    for (size_t index = 0; index < sides_.size(); ++index) {
      const Pipeline& pipeline = division_.pipelines[index];
      if (pipeline.producer != role_ || !isMultiplied(pipeline)) continue;
      const Variable& turns = sides_[index].turns;
      block.push_back(loopOver("last", pipeline.depth, LoopKind::Serial, loc_, [&](const Expr&) {
        return Block{open({Action::Acquire, index}), turns.set(turns.get() + 1)};
      }));
    }
    return block;
  }

 private:
  struct Side {
    Variable turns;
    bool used = false;
    /// Only products into tensor memory use its slots, and these close the turn when they finish.
    bool byProducts = true;
    /// Threads may reach its shared tiles themselves.
    bool byThreads = false;
  };

  bool isMultiplied(const Pipeline& pipeline) const {
    return contains(kernel_.body,
                    [&](const Stmt& stmt) { return isWaitingProduct(stmt) && pipeline.isTouchedBy({stmt}); });
  }

  void survey() {
    std::vector<std::pair<Stmt, const Operation*>> all;
    for (const DividedLoop& loop : division_.loops)
      for (const Operation& operation : loop.operations)
        if (operation.roles & only(role_))
          walk(operation.body, [&](const Stmt& stmt) { all.emplace_back(stmt, &operation); });
    auto mayRunOn = [&](const Stmt& stmt, const Operation& operation) {
      return isWaitingProduct(stmt) && !operation.namesThreads && std::ranges::all_of(all, [&](const auto& other) {
               const Gemm &gemm = *stmt.as<Gemm>(), *next = other.first.template as<Gemm>();
               return !next ||
                      (needNoWait(gemm, *next) && gemm.a.buffer != next->c.buffer && gemm.c.buffer != next->a.buffer);
             });
    };
    std::vector<bool> mayRun;
    mayRun.reserve(all.size());
    for (const auto& [stmt, operation] : all) mayRun.push_back(mayRunOn(stmt, *operation));
    // A product that is waited for makes all its operands' pipelines wait, and so the other products of those.
    for (bool changed = true; std::exchange(changed, false);) {
      for (size_t at = 0; at < all.size(); ++at) {
        const auto& [stmt, operation] = all[at];
        bool runsOn = mayRun[at] && runsFree(stmt);
        bool loads = operation->loadsAhead && stmt.identity() == operation->body.back().identity();
        for (const Access& access : ownAccesses(stmt)) {
          std::optional<size_t> index = division_.pipelineOf(access.buffer);
          if (!index) continue;
          Side& side = sides_[*index];
          side.used = true;
          bool isOperand = !access.extent.empty();
          side.byThreads = side.byThreads ||
                           (access.buffer->scope == Scope::Shared && !(isOperand && (loads || usesDescriptors(stmt))));
          if (!(runsOn && isOperand) && std::exchange(side.byProducts, false)) changed = true;
        }
      }
    }
  }

  bool runsFree(const Stmt& product) const {
    return std::ranges::all_of(ownAccesses(product), [&](const Access& access) {
      std::optional<size_t> index = division_.pipelineOf(access.buffer);
      return index ? sides_[*index].byProducts : access.extent.empty();
    });
  }

  Turn turnAt(size_t pipeline) const { return rings_[pipeline].barriers.turnAfter(sides_[pipeline].turns.get()); }

  Stmt open(const Entry& entry) const {
    const RingBarriers& barriers = rings_[entry.index].barriers;
    return produces(entry.action) ? barriers.waitUntilEmpty(turnAt(entry.index), loc_)
                                  : barriers.waitUntilFull(turnAt(entry.index), loc_);
  }

  /// The first lane of each warp arrives.
  Block close(const Entry& entry) const {
    const Ring& ring = rings_[entry.index];
    const Side& side = sides_[entry.index];
    Expr barrier =
        addressOf(produces(entry.action) ? ring.barriers.full : ring.barriers.empty, {turnAt(entry.index).slot});
    Block block;
    if (side.byThreads && ring.crossesProxies) block.push_back(call(isa::proxyFence(true), {}, loc_));
    block.push_back(call(isa::syncWarp(), {makeInt(-1)}, loc_));
    Block arrival = guarded(equal(kernel_.thread % kWarp, 0), {call(isa::arrive(), {barrier}, loc_)}, loc_);
    if (side.used && side.byProducts)
      arrival = {
          {If{equal(kernel_.thread, firstThread()), {call(isa::tensorCommit(false), {barrier}, loc_)}, arrival}, loc_}};
    append(block, arrival);
    block.push_back(side.turns.set(side.turns.get() + 1));
    return block;
  }

  int firstThread() const { return division_.schedule.roles[role_].firstWarp * kWarp; }
  /// The source counts threads from the role's first.
  Expr renumbered(const Expr& expr) const {
    return substitute(expr, {{kernel_.thread, kernel_.thread - firstThread()}});
  }

  Block run(const Operation& operation) const {
    if (operation.loop) return writeLoop(division_.loops[*operation.loop]);
    Block block, body = substitute(operation.body, {{kernel_.thread, renumbered(kernel_.thread)}});
    body = rewrite(body, [&](const Stmt& stmt) -> std::optional<Block> {
      if (!isWaitingProduct(stmt) || !runsFree(stmt)) return std::nullopt;
      return Block{leftRunning(stmt)};
    });
    for (size_t index = 0; index < rings_.size(); ++index) {
      const Pipeline& pipeline = division_.pipelines[index];
      if (!pipeline.isTouchedBy(body)) continue;
      Expr slot = makeVar(pipeline.name + "_slot");
      block.emplace_back(Let{slot, turnAt(index).slot}, operation.loc);
      if (operation.loadsAhead && pipeline.holds(body.back().as<Copy>()->destination.buffer)) {
        Copy copy = *body.back().as<Copy>();
        copy.barrier = addressOf(rings_[index].barriers.full, {slot});
        body.back() = {copy, body.back().loc()};
      }
      for (size_t i = 0; i < rings_[index].tiles.size(); ++i)
        body = redirect(body, pipeline.tiles[i], rings_[index].tiles[i], {slot});
    }
    append(block, body);
    return block;
  }

  /// Neighbours under one guard share a branch. Turns are taken whatever the guards say.
  Block writeEntries(const DividedLoop& loop, std::span<const Entry> entries, size_t depth) const {
    auto guardOf = [&](const Entry& entry) {
      return entry.action == Action::Run && depth < loop.operations[entry.index].guards.size()
                 ? loop.operations[entry.index].guards[depth]
                 : Expr();
    };
    Block block;
    for (auto at = entries.begin(); at != entries.end();) {
      if (Expr guard = guardOf(*at)) {
        auto end = std::find_if(at, entries.end(), [&](const Entry& entry) { return guardOf(entry) != guard; });
        block.emplace_back(If{renumbered(guard), writeEntries(loop, {at, end}, depth + 1)},
                           loop.operations[at->index].loc);
        at = end;
      } else {
        append(block, at->action == Action::Run ? run(loop.operations[at->index])
                      : opens(at->action)       ? Block{open(*at)}
                                                : close(*at));
        ++at;
      }
    }
    return block;
  }

  /// Step `i` of a loop with stages runs each entry's iteration `i - lag`, if there is one.
  Block writeLoop(const DividedLoop& loop) const {
    const std::vector<Entry>& list = loop.lists[role_];
    if (!loop.head) return writeEntries(loop, list, 0);
    SourceLoc loc = loop.head->loc();
    const auto* counted = loop.head->as<For>();
    int lag = greatestLag(list);
    if (lag == 0 && counted)
      return {{For{counted->var, counted->extent, writeEntries(loop, list, 0), counted->kind}, loc}};
    if (lag == 0) return {{While{loop.head->as<While>()->condition, writeEntries(loop, list, 0)}, loc}};
    DType type = counted ? counted->extent.type() : DType::I64;
    Expr step = makeVar("step", type), length = makeVar("length", type);
    Block body;
    for (auto at = list.begin(); at != list.end();) {
      auto end = std::find_if(at, list.end(), [&](const Entry& entry) { return entry.lag != at->lag; });
      Block part = writeEntries(loop, {at, end}, 0);
      if (counted) part = substitute(part, {{counted->var, cast(counted->var.type(), step - at->lag)}});
      append(body, guarded(both(lessEqual(at->lag, step), less(step - at->lag, length)), part, loc));
      at = end;
    }
    if (counted) return {{Let{length, counted->extent}, loc}, {For{step, length + lag, body}, loc}};
    // The iterations that have begun are all that there are, once the condition has failed.
    Variable steps("steps", type, loc), begun("begun", type, loc);
    Block block = steps.declare(makeInt(0)), top{{Let{step, steps.get()}, loc}, steps.set(step + 1)};
    append(block, begun.declare(makeInt(0)));
    append(top, guarded(both(equal(begun.get(), step), loop.head->as<While>()->condition), {begun.set(step + 1)}, loc));
    top.emplace_back(Let{length, begun.get()}, loc);
    append(top, body);
    block.emplace_back(While{lessEqual(steps.get(), begun.get() + (lag - 1)), top}, loc);
    return block;
  }

  const Kernel& kernel_;
  const Division& division_;
  const std::vector<Ring>& rings_;
  size_t role_;
  SourceLoc loc_;
  /// For each pipeline.
  std::vector<Side> sides_;
};

}  // namespace

Block writeRole(const Kernel& kernel, const Division& division, const std::vector<Ring>& rings, size_t role) {
  return RoleWriter(kernel, division, rings, role).write();
}

}  // namespace tlc::declared
