// The roles compute what the statements do in order if:
//
//   - each role has the threads that its operations need, and keeps the order of those that conflict;
//   - all that is written, apart from the tiles of pipelines, belongs to one role;
//   - a pipeline's two sides take the same turns, and in the source each producer's turn comes before the consumer's,
//     and that before the producer's next;
//   - where a pipeline has several slots, each round overwrites a tile before it reads it.
#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include "common/Dependence.h"
#include "common/Product.h"
#include "declared/Division.h"
#include "schedule/Fills.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Portable.h"
#include "tlc/isa/TensorMemory.h"

namespace tlc::declared {
namespace {

/// Whether the block, however it runs, sets all of the tile before it reads any.
bool startsAfresh(const Block& block, const Buffer& tile, const Facts& facts) {
  auto first = std::ranges::find_if(block, [&](const Stmt& stmt) { return touches({stmt}, tile); });
  if (first == block.end() || mayJumpOut({block.begin(), first + 1})) return false;
  if (const auto* gemm = first->as<Gemm>())
    return gemm->c.buffer == tile && gemm->a.buffer != tile && isWhole(gemm->c) && facts.proves(gemm->clear);
  if (const auto* loop = first->as<For>())
    return facts.proves(less(0, loop->extent)) &&
           startsAfresh(substitute(loop->body, {{loop->var, makeInt(0, loop->var.type())}}), tile, facts);
  return overwrites(*first, tile);
}

/// One side's way through an iteration.
struct Turns {
  /// For each turn, nullopt; and for each inner loop that takes turns of its own, its position.
  std::vector<std::optional<size_t>> order;
  /// For each operation that is in a turn, which.
  std::map<size_t, size_t> turnOf;
};

class Checker {
 public:
  Checker(const PassContext& ctx, const Kernel& kernel, Division& division)
      : ctx_(ctx),
        kernel_(kernel),
        division_(division),
        roles_(division.schedule.roles),
        onThread_(kernel.body, [&](const Expr& node) { return node == kernel.thread; }, true) {}

  void run() {
    checkOwners();
    for (DividedLoop& loop : division_.loops) {
      for (Operation& operation : loop.operations) checkThreads(operation);
      for (size_t role = 0; role < roles_.size(); ++role) checkOrder(loop, role);
    }
    for (size_t index = 0; index < division_.pipelines.size(); ++index) {
      Pipeline& pipeline = division_.pipelines[index];
      if (pipeline.producer.has_value() != pipeline.consumer.has_value())
        refuse(division_.schedule.loc,
               fmt::format("no role {} the pipeline '{}'", pipeline.producer ? "consumes" : "produces", pipeline.name));
      if (pipeline.producer) checkTurns(division_.loops[0], index);
    }
    fitDepths();
  }

 private:
  const std::string& nameOfFirst(Roles roles) const { return roles_[std::countr_zero(roles)].name; }

  void checkOwners() const {
    struct Use {
      Buffer storage;
      Roles roles = 0;
      bool written = false;
    };
    std::vector<Use> uses;
    for (const DividedLoop& loop : division_.loops) {
      for (const Operation& operation : loop.operations) {
        for (const Access& access : operation.roles ? accessesOf(operation.guardedBody()) : std::vector<Access>{}) {
          Buffer storage = storageOf(access.buffer);
          bool passed = division_.pipelineOf(storage).has_value();
          if (storage->scope == Scope::Local || (passed && !operation.loop)) continue;
          if (passed)
            refuse(operation.loc,
                   fmt::format("the length of this loop depends on '{}', which a pipeline passes", storage->name));
          auto own = std::ranges::find(uses, storage, &Use::storage);
          Use& use = own == uses.end() ? uses.emplace_back(Use{storage}) : *own;
          use.roles |= operation.roles;
          use.written = use.written || access.writes || storage->scope != Scope::Global;
          for (const Use& other : uses) {
            Roles both = use.roles | other.roles;
            if ((use.written || other.written) && !std::has_single_bit(both) &&
                mayOverlap(ctx_.program, storage, other.storage))
              refuse(access.loc,
                     fmt::format("the roles '{}' and '{}' both use '{}', and no pipeline passes it between them",
                                 nameOfFirst(both), nameOfFirst(both & (both - 1)), storage->name));
          }
        }
      }
    }
  }

  void checkThreads(Operation& operation) const {
    Block body = rewrite(operation.guardedBody(), [](const Stmt& stmt) {
      return isCallOf(stmt, isa::assumption()) ? std::optional(Block{}) : std::nullopt;
    });
    bool steered = std::ranges::any_of(operation.guards, [&](const Expr& guard) { return onThread_.affects(guard); }) ||
                   contains(body, [&](const Stmt& stmt) { return onThread_.affects(stmt); });
    if (steered && operation.roles && (operation.loop || mayJumpOut(body)))
      refuse(operation.loc, "threads may differ on how often a divided loop runs");
    operation.namesThreads = steered || !mayChangeThreads({.thread = kernel_.thread, .body = body});
    bool numbersThreads = contains(body, [](const Stmt& stmt) {
      return stmt.as<Threads>() || (stmt.as<Parallel>() && stmt.as<Parallel>()->layout);
    });
    for (const Access& access : accessesOf(body))
      numbersThreads = numbersThreads ||
                       (access.buffer->scope == Scope::Fragment && kernel_.findTile(storageOf(access.buffer))->layout);
    bool readsRows = contains(body, [](const Stmt& stmt) {
      return isTensorCopy(stmt) || (stmt.as<Fill>() && stmt.as<Fill>()->destination.buffer->scope == Scope::Tensor);
    });
    for (size_t index = 0; index < roles_.size(); ++index) {
      const DeclaredRole& role = roles_[index];
      if ((operation.roles & only(index)) == 0) continue;
      if ((operation.namesThreads || numbersThreads) && (role.endWarp - role.firstWarp) * kWarp != kernel_.threads)
        refuse(operation.loc, fmt::format("this depends on there being {} threads, which the role '{}' does not have",
                                          kernel_.threads, role.name));
      if (numbersThreads && role.firstWarp != 0)
        refuse(operation.loc,
               fmt::format("this has a layout or a T.ws, so its role, '{}', must start at warp 0", role.name));
      if (readsRows && (role.firstWarp | role.endWarp) * kWarp % isa::kTensorRows != 0)
        refuse(
            operation.loc,
            fmt::format("this reaches tensor memory, so its role, '{}', must be whole groups of 4 warps", role.name));
    }
  }

  void checkOrder(const DividedLoop& loop, size_t role) const {
    const std::vector<Entry>& list = loop.lists[role];
    auto partAt = [&](size_t position) { return division_.partOf(loop.operations[list[position].index], role); };
    for (size_t a = 0; a < list.size(); ++a) {
      if (list[a].action != Action::Run) continue;
      if (list[a].lag > 0 && loop.head->as<While>() && conflict(ctx_, {*loop.head}, partAt(a)))
        refuse(loop.operations[list[a].index].loc,
               "this runs in a later stage, and the condition of its loop needs it");
      for (size_t b = 0; b < list.size(); ++b) {
        if (list[b].action != Action::Run || list[a].index >= list[b].index) continue;
        // In the source `b` stands between `a` and the next iteration's `a`.
        std::pair first(list[a].lag, a), second(list[b].lag, b), third(list[a].lag + 1, a);
        if ((first < second && second < third) || !conflict(ctx_, partAt(a), partAt(b))) continue;
        const Operation& earlier = loop.operations[list[a].index];
        refuse(loop.operations[list[b].index].loc,
               fmt::format("the role '{}' changes the order of this and line {}, and one writes what the other uses",
                           roles_[role].name, earlier.loc.line));
      }
    }
  }

  Turns turnsOf(const DividedLoop& loop, size_t index, size_t role) const {
    const Pipeline& pipeline = division_.pipelines[index];
    auto check = [&](bool holds, std::string_view what) {
      if (!holds)
        refuse(division_.locOf(loop),
               fmt::format("in the role '{}', the turns at '{}' {}", roles_[role].name, pipeline.name, what));
    };
    Turns turns;
    bool open = false;
    std::optional<int> lag;
    for (const Entry& entry : loop.lists[role]) {
      if (entry.action == Action::Run) {
        const Operation& operation = loop.operations[entry.index];
        if (division_.takesTurns(operation, index)) {
          check(!open, "are nested");
          turns.order.push_back(operation.loop);
        } else if (!open || !pipeline.isTouchedBy(division_.partOf(operation, role))) {
          continue;
        }
        turns.turnOf[entry.index] = turns.order.size() - 1;
      } else if (entry.index == index) {
        check(open != opens(entry.action), "do not open and close in pairs");
        open = !open;
        if (open) turns.order.emplace_back();
      } else {
        continue;
      }
      check(!lag || lag == entry.lag, "are not all of one stage");
      lag = entry.lag;
    }
    check(!open, "do not open and close in pairs");
    return turns;
  }

  void checkTurns(DividedLoop& loop, size_t index) {
    Pipeline& pipeline = division_.pipelines[index];
    Turns sides[] = {turnsOf(loop, index, *pipeline.producer), turnsOf(loop, index, *pipeline.consumer)};
    if (sides[0].order != sides[1].order)
      refuse(division_.locOf(loop),
             fmt::format("the roles '{}' and '{}' take different turns at '{}'", roles_[*pipeline.producer].name,
                         roles_[*pipeline.consumer].name, pipeline.name));
    std::vector<std::vector<std::pair<Operation*, size_t>>> rounds(sides[0].order.size());
    std::pair<size_t, bool> latest;
    for (size_t position = 0; position < loop.operations.size(); ++position) {
      Operation& operation = loop.operations[position];
      auto reach = [&](size_t turn, bool consumes) {
        if (latest > std::pair(turn, consumes))
          refuse(operation.loc,
                 fmt::format("the turns at '{}' would run this ahead of a statement that stands before it",
                             pipeline.name));
        latest = {turn, consumes};
      };
      if (division_.takesTurns(operation, index)) {
        checkTurns(division_.loops[*operation.loop], index);
        reach(sides[0].turnOf.at(position), false);
        continue;
      }
      bool used = false;
      for (size_t role = 0; role < roles_.size(); ++role) {
        if (!pipeline.isTouchedBy(division_.partOf(operation, role))) continue;
        bool consumes = role == pipeline.consumer;
        auto turn = sides[consumes].turnOf.find(position);
        if (used || (!consumes && role != pipeline.producer) || turn == sides[consumes].turnOf.end())
          refuse(operation.loc, fmt::format("the role '{}' uses a tile of '{}' here, outside a turn of its own",
                                            roles_[role].name, pipeline.name));
        used = true;
        reach(turn->second, consumes);
        rounds[turn->second].emplace_back(&operation, role);
      }
    }
    for (const auto& round : rounds)
      for (const Buffer& tile : pipeline.tiles) reviewRound(pipeline, tile, round);
  }

  /// `round` is what both sides do with one slot, in order.
  void reviewRound(Pipeline& pipeline, const Buffer& tile, std::vector<std::pair<Operation*, size_t>> round) const {
    std::erase_if(round, [&](const auto& use) { return !touches(division_.partOf(*use.first, use.second), tile); });
    if (round.empty()) return;
    Operation& first = *round[0].first;
    const Copy* copy = first.loop ? nullptr : first.body.back().as<Copy>();
    if (copy && copy->destination.buffer == tile && tile->scope == Scope::Shared &&
        ctx_.isReadOnly(copy->source.buffer) && copy->source.buffer->type == tile->type && !first.namesThreads &&
        round[0].second == pipeline.producer && (round.size() == 1 || round[1].second == pipeline.consumer))
      first.loadsAhead = !reads(first.body, tile) && !touches({first.body.begin(), first.body.end() - 1}, tile);
    Operation unguarded = first;
    unguarded.guards = {};
    bool alwaysFirst = std::ranges::all_of(round, [&](const auto& use) {
      return std::ranges::mismatch(first.guards, use.first->guards).in1 == first.guards.end();
    });
    if (!alwaysFirst || first.namesThreads ||
        !startsAfresh(division_.partOf(unguarded, round[0].second), tile, ctx_.factsFor(kernel_)))
      flatten(pipeline, first.loc,
              fmt::format("this is not sure to overwrite all of '{}', so an earlier round's values may be needed",
                          tile->name));
  }

  void flatten(Pipeline& pipeline, SourceLoc loc, const std::string& why) const {
    if (std::exchange(pipeline.depth, 1) > 1)
      ctx_.diagnostics.warn(loc, "schedule", fmt::format("the pipeline '{}' gets one slot: {}", pipeline.name, why));
  }

  void fitDepths() const {
    int64_t spare = isa::kTensorColumns - tensorColumnsOf(kernel_);
    std::vector<Access> accesses = accessesOf(kernel_.body);
    for (Pipeline& pipeline : division_.pipelines) {
      if (std::ranges::count(pipeline.tiles, Scope::Shared, &BufferNode::scope) > 0 && pipeline.depth > 1)
        pipeline.depth = slotsFor(ctx_, pipeline.depth);
      int64_t columns = 0;
      for (const Buffer& tile : pipeline.tiles) {
        Shape shape = staticShape(tile);
        if (std::ranges::any_of(accesses, [&](const Access& access) { return access.buffer->base == tile; }))
          flatten(pipeline, tile->loc, fmt::format("'{}' is also used through a view", tile->name));

        if (tile->scope != Scope::Tensor) continue;
        columns += tensorColumnsOf(tile->type, shape);
        if (product(shape) < isa::kTensorRows * shape.back() ||
            bytesOf(tile->type, shape.back()) % (4 * isa::kTensorAlignment) != 0)
          flatten(pipeline, tile->loc,
                  fmt::format("'{}' has 64 rows, or rows that are no multiple of 16 bytes", tile->name));
      }
      if (columns * (pipeline.depth - 1) > spare) {
        pipeline.depth = static_cast<int>(1 + std::max<int64_t>(spare, 0) / std::max<int64_t>(columns, 1));
        ctx_.diagnostics.warn(
            division_.schedule.loc, "schedule",
            fmt::format("tensor memory leaves the pipeline '{}' a depth of {}", pipeline.name, pipeline.depth));
      }
      spare -= columns * (pipeline.depth - 1);
    }
  }

  const PassContext& ctx_;
  const Kernel& kernel_;
  Division& division_;
  const std::vector<DeclaredRole>& roles_;
  Dependence onThread_;
};

}  // namespace

void checkMeaning(const PassContext& ctx, const Kernel& kernel, Division& division) {
  Checker(ctx, kernel, division).run();
}

}  // namespace tlc::declared
