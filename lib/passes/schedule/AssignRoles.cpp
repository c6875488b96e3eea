// Moves the fills of pipelined loops, and the scalar code that they need, to an added producer:
//
//     for k: copy(A[k], a); gemm(a, ...)   =>   producer: for k: wait empty[slot]; copy(A[k], a[slot]) onto full[slot]
//                                               consumer: for k: wait full[slot]; gemm(a[slot], ...); arrive on
//                                               empty[slot]
//
// Both sides count the windows of each ring in program order, through every loop and branch, so they agree on slots and
// phases with no further talk. Tiles whose windows open and close together share a ring.
#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "common/Bulk.h"
#include "common/Dependence.h"
#include "common/Product.h"
#include "common/Reaches.h"
#include "common/RingBarriers.h"
#include "common/Slice.h"
#include "schedule/Budget.h"
#include "schedule/Fills.h"
#include "schedule/ProducedTiles.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"

namespace tlc {
namespace {

/// Loads in flight hide latency by their bytes, so a ring of small slots gets more of them.
constexpr int64_t kRingBytesWanted = 32 * 1024;
constexpr int64_t kSmallSlotBytes = 2 * 1024;

struct Member {
  ProducedTile source;
  Buffer ring;
  /// Each block of the cluster loads half of it for both.
  bool multicast = false;
};

struct Ring {
  std::vector<Member> members;
  /// The statements at which its windows are first used and closed.
  std::vector<std::pair<const void*, const void*>> signature;
  int slots = 1;
  bool bulk = true, multicast = false;
  RingBarriers barriers;
  std::optional<Variable> count;
};

class RoleBuilder {
 public:
  RoleBuilder(const PassContext& ctx, const Kernel& source)
      : ctx_(ctx), source_(source), kernel_(source), loc_(source.loc) {}

  Kernel run(const std::vector<ProducedTile>& tiles) {
    for (const ProducedTile& tile : tiles) join(tile);
    absorbSmallRings(source_.body);
    chooseSlots();
    chooseMulticast();
    for (Ring& ring : rings_) {
      const std::string& name = ring.members[0].source.tile->name;
      for (Member& member : ring.members) member.ring = addRing(kernel_, member.source.tile, ring.slots);
      ring.barriers = addRingBarriers(kernel_, name, ring.slots, loc_, Purpose::Scratch);
      ring.count.emplace(name + "_count", DType::U32, loc_);
    }
    for (const ProducedTile& tile : tiles)
      std::erase_if(kernel_.tiles, [&](const Tile& old) { return old.buffer == tile.tile; });

    int consumers = source_.threads;
    bool gathers = !std::ranges::all_of(rings_, &Ring::bulk);
    Budget budget = planBudget(ctx_, source_, sharedBytes(kernel_) + stagingBytes(), gathers);
    kernel_.threads = consumers + budget.producerThreads;
    kernel_.threadsAreFree = false;
    kernel_.minResidentBlocks = budget.residentBlocks;
    kernel_.earlyStart = ctx_.target.has(Feature::EarlyStart) && ctx_.choice("early-start") != 0;

    Block producer = freshCopy(producerBody(gathers)), consumer = counters();
    append(consumer, consume(source_.body));
    if (!gathers) producer = {{Threads{consumers, 1, producer}, loc_}};
    if (budget.producerRegisters > 0) {
      producer.insert(producer.begin(), call(isa::setMaxRegisters(false), {makeInt(budget.producerRegisters)}, loc_));
      consumer.insert(consumer.begin(), call(isa::setMaxRegisters(true), {makeInt(budget.consumerRegisters)}, loc_));
    }
    kernel_.body = setUp(budget.producerThreads);
    kernel_.body.emplace_back(Threads{consumers, budget.producerThreads, producer, Role::Producer}, loc_);
    kernel_.body.emplace_back(Threads{0, consumers, consumer, Role::Consumer}, loc_);
    kernel_.body = simplify(kernel_.body, ctx_.factsFor(kernel_));
    return kernel_;
  }

 private:
  static bool fills(const ProducedTile& tile, const Stmt& stmt) {
    return std::ranges::any_of(tile.fills, [&](const Stmt& fill) { return fill.identity() == stmt.identity(); });
  }

  static bool hasLoop(const Member& member) {
    return std::ranges::any_of(member.source.fills, [](const Stmt& fill) { return fill.as<Parallel>() != nullptr; });
  }

  static Window window(const Block& block, size_t fill, const ProducedTile& tile) {
    return windowOf(block, fill, tile.tile, [&](const Stmt& stmt) { return fills(tile, stmt); });
  }

  int64_t sharedBytes(const Kernel& kernel) const {
    int64_t bytes = 0;
    for (const Tile& tile : kernel.tiles)
      if (tile.buffer->scope == Scope::Shared && reaches_.isUsed(tile.buffer)) bytes += storageBytes(tile);
    return bytes;
  }

  /// What the rings and a staged store add to the tiles that the source's body still names.
  int64_t stagingBytes() const {
    int64_t bytes = source_.launchedBlocks ? source_.threads / kWarp * 4096 : 0;
    for (const Ring& ring : rings_) bytes += slotBytes(ring) * ring.slots;
    return bytes;
  }

  int64_t slotBytes(const Ring& ring) const {
    int64_t bytes = 0;
    for (const Member& member : ring.members) bytes += storageBytes(*source_.findTile(member.source.tile));
    return bytes;
  }

  void sign(const Block& block, const ProducedTile& tile, Ring& ring) const {
    for (size_t i = 0; i < block.size(); ++i) {
      if (fills(tile, block[i])) {
        Window own = window(block, i, tile);
        ring.signature.emplace_back(block[own.firstUse].identity(), block[own.last].identity());
      } else {
        forEachBlock(block[i], [&](const Block& body) { sign(body, tile, ring); });
      }
    }
  }

  void join(const ProducedTile& tile) {
    Ring ring{.members = {{tile}}, .bulk = tile.bulk};
    sign(reaches_.blockOf(tile.tile), tile, ring);
    for (const Stmt& fill : tile.fills) fills_.insert(fill.identity());
    for (Ring& other : rings_) {
      if (other.signature != ring.signature || other.bulk != ring.bulk) continue;
      other.members.push_back({tile});
      return;
    }
    rings_.push_back(std::move(ring));
  }

  /// A row of scales or statistics is not worth barriers of its own, so it joins a ring whose window holds its own.
  /// Nothing is filled twice in such a block, so the producer reaches all members with no help from the consumer.
  void absorbSmallRings(const Block& block) {
    std::vector<std::pair<Buffer, Window>> windows;
    bool simple = true;
    for (size_t i = 0; i < block.size(); ++i) {
      auto [ring, member] = find(block[i]);
      forEachBlock(block[i], [&](const Block& body) { absorbSmallRings(body); });
      simple =
          simple && (ring ? member->source.fills.size() == 1
                          : !contains({block[i]}, [&](const Stmt& inner) { return find(inner).first != nullptr; }));
      if (ring && ring->bulk && member == ring->members.data())
        windows.emplace_back(member->source.tile, window(block, i, member->source));
    }
    auto ringOf = [&](const Buffer& tile) {
      return std::ranges::find(rings_, tile, [](const Ring& ring) { return ring.members[0].source.tile; });
    };
    for (const auto& [tile, own] : windows) {
      auto small = ringOf(tile);
      if (!simple || slotBytes(*small) > kSmallSlotBytes) continue;
      for (const auto& [other, outer] : windows | std::views::reverse) {
        auto host = ringOf(other);
        if (host == rings_.end() || slotBytes(*host) <= kSmallSlotBytes || outer.firstUse > own.firstUse ||
            outer.last < own.last)
          continue;
        std::ranges::copy(small->members, std::back_inserter(host->members));
        rings_.erase(small);
        break;
      }
    }
  }

  void chooseSlots() {
    bool generous = ctx_.frugality == Frugality::None && !ctx_.choice("stages");
    int64_t stageBytes = 0;
    for (const Ring& ring : rings_) stageBytes += ring.members[0].source.stages > 0 ? slotBytes(ring) : 0;
    for (Ring& ring : rings_) {
      int stages = ring.members[0].source.stages;
      if (generous && stages > 0)
        stages = std::max<int>(stages, std::clamp<int64_t>(kRingBytesWanted / stageBytes, 2, 8));
      // A second slot lets a persistent block load for its next tile while it works on this one.
      ring.slots = stages > 0 ? slotsFor(ctx_, stages) : generous && source_.launchedBlocks ? 2 : 1;
    }
  }

  /// orderBlocks binds the block's rank in its cluster first; all else that the two blocks compute is the same.
  void chooseMulticast() {
    if (source_.cluster != Shape{2} || !ctx_.target.has(Feature::Multicast)) return;
    for (const Stmt& stmt : source_.body)
      if (const auto* let = stmt.as<Let>(); let && let->value == source_.blocks[0] % 2) rank_ = let->var;
    if (!rank_) return;
    Dependence onRank(source_.body, [&](const Expr& node) { return node == rank_; }, true);
    for (Ring& ring : rings_) {
      for (Member& member : ring.members) {
        Shape shape = staticShape(member.source.tile);
        member.multicast = ring.bulk && !hasLoop(member) && member.source.stages > 0 && shape.size() == 2 &&
                           shape[0] % 16 == 0 && source_.findTile(member.source.tile)->layout &&
                           std::ranges::none_of(member.source.fills,
                                                [&](const Stmt& f) { return onRank.affects(f) || onRank.controls(f); });
        ring.multicast = ring.multicast || member.multicast;
      }
    }
  }

  Block counters() const {
    Block block;
    for (const Ring& ring : rings_) append(block, ring.count->declare(makeInt(0)));
    return block;
  }

  Block setUp(int producerThreads) const {
    Block inits;
    for (const Ring& ring : rings_) {
      int releases = source_.threads / kWarp * (ring.multicast ? 2 : 1);
      inits.push_back(ring.barriers.initialise(ring.bulk ? 1 : producerThreads, releases, loc_));
    }
    Block block = initialiseOnce(kernel_, inits, loc_);
    block.push_back(std::ranges::any_of(rings_, &Ring::multicast) ? call(isa::clusterSync(), {}, loc_)
                                                                  : Stmt(Sync{}, loc_));
    // Nothing above touches global memory, which the launch before this one may still be using.
    if (kernel_.earlyStart) block.push_back(call(isa::dependencyWait(), {}, loc_));
    return block;
  }

  static Turn takeTurn(const Ring& ring, Block& block, SourceLoc loc) {
    const std::string& name = ring.members[0].source.tile->name;
    Turn turn{makeVar(name + "_slot"), makeVar(name + "_phase", DType::U32)};
    Turn next = ring.barriers.turnAfter(ring.count->get());
    block.emplace_back(Let{turn.slot, next.slot}, loc);
    block.emplace_back(Let{turn.phase, next.phase}, loc);
    block.push_back(ring.count->set(ring.count->get() + 1));
    return turn;
  }

  static Turn takeEmptySlot(const Ring& ring, Block& block, SourceLoc loc) {
    Turn turn = takeTurn(ring, block, loc);
    block.push_back(ring.barriers.waitUntilEmpty(turn, loc));
    return turn;
  }

  std::pair<const Ring*, const Member*> find(const Stmt& stmt) const {
    if (!fills_.contains(stmt.identity())) return {};
    for (const Ring& ring : rings_)
      for (const Member& member : ring.members)
        if (fills(member.source, stmt)) return {&ring, &member};
    return {};
  }

  bool isAssumedByFill(const Stmt& stmt) const {
    if (!stmt.as<Call>()) return false;
    for (const Ring& ring : rings_)
      for (const Member& member : ring.members)
        if (std::ranges::count(member.source.assumptions, stmt.identity(), &Stmt::identity) > 0) return true;
    return false;
  }

  Block producerBody(bool gathers) const {
    Block block = counters();
    append(block,
           produce(sliceOf(source_.body, [&](const Stmt& stmt) { return find(stmt).first || isAssumedByFill(stmt); })));
    for (const Ring& ring : rings_) {
      if (!ring.multicast) continue;
      // A block must not exit while its peer can still arrive on its barriers.
      block.push_back(loopOver("last", ring.slots, LoopKind::Serial, loc_, [&](const Expr&) {
        Block drain;
        takeEmptySlot(ring, drain, loc_);
        return drain;
      }));
    }
    if (gathers) append(block, {call(isa::asyncCommit(), {}, loc_), call(isa::asyncWait(), {makeInt(0)}, loc_)});
    return block;
  }

  Block produce(const Block& block) const {
    Block result;
    std::map<const Ring*, std::pair<Turn, size_t>> open;
    for (const Stmt& stmt : block) {
      auto [ring, member] = find(stmt);
      if (!ring) {
        result.push_back(mapBlocks(stmt, [&](const Block& body) { return produce(body); }));
        continue;
      }
      SourceLoc loc = stmt.loc();
      auto& [turn, filled] = open[ring];
      if (filled == 0) turn = takeEmptySlot(*ring, result, loc);
      Expr full = addressOf(ring->barriers.full, {turn.slot});
      auto byLeader = [&](const Stmt& act) {
        append(result, guarded(equal(kernel_.thread, source_.threads), {act}, loc));
      };
      // A gather of patches announces its own bytes, so a ring that has one arrives last.
      bool arrivesLast = ring->bulk && std::ranges::any_of(ring->members, &hasLoop);
      if (ring->bulk && !arrivesLast && filled == 0)
        byLeader(call(isa::arriveExpectingBytes(), {full, makeInt(slotBytes(*ring))}, loc));
      if (arrivesLast && stmt.as<Copy>())
        byLeader(call(isa::expectBytes(), {full, makeInt(storageBytes(*source_.findTile(member->source.tile)))}, loc));
      Stmt fill =
          redirect({ring->bulk ? stmt : asAsyncFill(stmt)}, member->source.tile, member->ring, {turn.slot}).front();
      result.push_back(ring->bulk ? asBulkFill(fill, full, member->multicast) : fill);
      filled = (filled + 1) % ring->members.size();
      if (filled == 0 && arrivesLast) byLeader(call(isa::arrive(), {full}, loc));
      // Stores that could not be made asynchronous are covered by the plain arrival.
      if (filled == 0 && !ring->bulk)
        append(result, {call(isa::asyncArrive(false), {full}, loc), call(isa::arrive(), {full}, loc)});
    }
    return result;
  }

  Stmt asBulkFill(const Stmt& fill, const Expr& barrier, bool multicast) const {
    if (const auto* gather = fill.as<Parallel>()) {
      Parallel loop = *gather;
      loop.barrier = barrier;
      loop.fillsRing = true;
      return {std::move(loop), fill.loc()};
    }
    Copy copy = *fill.as<Copy>();
    copy.engine = CopyEngine::Bulk;
    copy.barrier = barrier;
    copy.fillsRing = true;
    if (multicast) {
      copy.multicast = makeInt(3, DType::U16);
      for (Region* region : {&copy.source, &copy.destination}) {
        size_t axis =
            std::ranges::find_if(region->extent, [](int64_t extent) { return extent > 1; }) - region->extent.begin();
        region->extent[axis] /= 2;
        // Not rank_, which the producer binds only if an address of the source needs it.
        region->origin[axis] = asIndex(region->origin[axis]) + source_.blocks[0] % 2 * region->extent[axis];
      }
    }
    return {std::move(copy), fill.loc()};
  }

  static bool isReadByThreads(const Ring& ring, const Block& block) {
    return contains(block, [&](const Stmt& stmt) {
      return !usesDescriptors(stmt) && std::ranges::any_of(ownAccesses(stmt), [&](const Access& access) {
        return std::ranges::count(ring.members, access.buffer, &Member::ring) > 0;
      });
    });
  }

  Block release(const Ring& ring, const Turn& turn, bool byThreads, SourceLoc loc) const {
    Block block;
    if (byThreads) block.push_back(call(isa::syncWarp(), {makeInt(-1)}, loc));
    Expr lane = kernel_.thread % kWarp, empty = addressOf(ring.barriers.empty, {turn.slot});
    append(block, ring.multicast ? guarded(less(lane, 2), {call(isa::arriveRemote(), {empty, lane}, loc)}, loc)
                                 : guarded(equal(lane, 0), {call(isa::arrive(), {empty}, loc)}, loc));
    return block;
  }

  Block consume(const Block& block) const {
    std::vector<Block> before(block.size()), own(block.size()), after(block.size());
    for (size_t i = 0; i < block.size(); ++i)
      if (!find(block[i]).first) own[i] = {mapBlocks(block[i], [&](const Block& body) { return consume(body); })};
    for (size_t i = 0; i < block.size(); ++i) {
      auto [ring, member] = find(block[i]);
      if (!ring || member != ring->members.data()) continue;
      SourceLoc loc = block[i].loc();
      Window span = window(block, i, member->source);
      Block& opening = before[span.firstUse];
      Turn turn = takeTurn(*ring, opening, loc);
      opening.push_back(ring->barriers.waitUntilFull(turn, loc));
      Block uses;
      std::optional<size_t> lastByThreads;
      for (size_t j = span.firstUse; j <= span.last; ++j) {
        for (const Member& each : ring->members) own[j] = redirect(own[j], each.source.tile, each.ring, {turn.slot});
        append(uses, own[j]);
        if (isReadByThreads(*ring, own[j])) lastByThreads = j;
      }
      if (!ring->bulk && contains(uses, &usesDescriptors)) opening.push_back(call(isa::proxyFence(true), {}, loc));
      // An arrival can overtake the loads before it, and the refill would then land under them.
      if (lastByThreads && ring->bulk) after[*lastByThreads].push_back(call(isa::proxyFence(true), {}, loc));
      append(after[span.last], release(*ring, turn, lastByThreads.has_value(), loc));
    }
    Block result;
    for (size_t i = 0; i < block.size(); ++i)
      for (const Block* part : {&before[i], &own[i], &after[i]}) append(result, *part);
    return result;
  }

  const PassContext& ctx_;
  const Kernel& source_;
  Kernel kernel_;
  SourceLoc loc_;
  Reaches reaches_{source_.body};
  std::vector<Ring> rings_;
  /// Those of all the rings.
  std::unordered_set<const void*> fills_;
  Expr rank_;
};

}  // namespace

Kernel assignRoles(const PassContext& ctx, const Kernel& kernel) {
  std::vector<ProducedTile> tiles = findProducedTiles(ctx, kernel);
  return tiles.empty() ? kernel : RoleBuilder(ctx, kernel).run(tiles);
}

}  // namespace tlc
