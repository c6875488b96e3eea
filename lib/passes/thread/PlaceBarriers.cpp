// Makes statements take effect in order, in shared and in global memory:
//
//     S[tx] = A[tx]; B[tx] = S[tx ^ 1]   =>   S[tx] = A[tx]; sync; B[tx] = S[tx ^ 1]
//
// It walks the kernel with the set of accesses that no barrier has followed, and puts one before the first statement
// that conflicts with any of them. A loop is walked until that set is stable. A barrier goes outside a loop, a branch
// on the thread or a range of threads where that will do; the others are then lifted out of divergent control flow.

#include <algorithm>
#include <utility>

#include "Hazards.h"
#include "LiftBarriers.h"
#include "PlaceFences.h"
#include "ThreadPasses.h"
#include "common/Site.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Portable.h"

namespace tlc {
namespace {

using namespace thread_ir;

/// A statement, with its accesses and the decision about it.
struct Node {
  Stmt stmt;
  ThreadRange threads;
  int depth = 0;
  /// Its own accesses, or all of a Step's; and those at any depth.
  std::vector<const Touch*> own, all;
  /// The waits in it, each with how many of `own` come before it.
  std::vector<std::pair<Wait, size_t>> waits;
  std::vector<std::vector<Node>> blocks;
  bool diverges = false, runsAtLeastOnce = false;
  /// It is a Step with a barrier of its own ahead of its accesses.
  bool opensWithSync = false;
  bool syncBefore = false;
};

struct State {
  std::vector<Pending> pending;
  /// Asynchronous accesses, which become pending at each wait that may complete them.
  std::vector<Pending> inFlight;

  /// Each access is compared with all that are pending, so past this many a list forgets where the later ones fall.
  /// Those that are alike then count as one, and the next conflict brings a barrier.
  static constexpr size_t kMostExact = 128;

  static bool add(std::vector<Pending>& list, Pending entry) {
    if (std::ranges::find(list, entry) != list.end()) return false;
    if (list.size() >= kMostExact && entry.touch->anywhere) {
      entry = {.touch = entry.touch->anywhere, .orderedWith = entry.orderedWith};
      if (std::ranges::find(list, entry) != list.end()) return false;
    }
    list.push_back(std::move(entry));
    return true;
  }
  /// Returns whether it grew.
  bool merge(const State& other) {
    bool grew = false;
    auto join = [&](std::vector<Pending>& list, const std::vector<Pending>& more) {
      // Both mostly start with what was pending before they parted.
      for (auto next = std::ranges::mismatch(list, more).in2; next != more.end(); ++next) grew |= add(list, *next);
    };
    join(pending, other.pending);
    join(inFlight, other.inFlight);
    return grew;
  }
  /// Control has come out to a block of this depth, or gone round the loop that stands there.
  State leaving(int depth, const Expr& advanced = {}) const {
    auto leave = [&](const std::vector<Pending>& list) {
      std::vector<Pending> result, changed;
      for (Pending entry : list) {
        bool changes =
            entry.stableDepth > depth || (entry.stableDepth == depth && entry.advanced && entry.advanced != advanced);
        if (changes) entry.advanced = entry.stableDepth > depth ? advanced : Expr();
        entry.stableDepth = std::min(entry.stableDepth, depth);
        (changes ? changed : result).push_back(std::move(entry));
      }
      for (const Pending& entry : changed) add(result, entry);
      return result;
    };
    return {leave(pending), leave(inFlight)};
  }
};

class Placer {
 public:
  Placer(const PassContext& context, const Kernel& kernel)
      : context_(context), kernel_(kernel), uniformity_(kernel), hazards_(context, kernel, uniformity_) {}

  Block run() {
    std::vector<Node> nodes = plan(kernel_.body, {context_.factsFor(kernel_), {0, kernel_.threads}});
    State state;
    flow(nodes, state);
    return liftBarriers(emit(nodes), kernel_, context_.target, uniformity_, added_);
  }

 private:
  /// Where the Breaks and Continues of the innermost loop lead.
  struct Exits {
    State broken, continued;
  };

  void gather(Node& node, const Stmt& stmt, const Hazards::Position& position) {
    for (const Touch* touch : hazards_.touchesOf(stmt, position)) node.own.push_back(touch);
    if (std::optional<Wait> wait = asWait(stmt)) node.waits.emplace_back(*wait, node.own.size());
    if (!node.stmt.as<Step>()) return;
    forEachBlock(stmt, [&](const Block& block) {
      Hazards::Position inner = hazards_.inside(position, stmt, block);
      for (const Stmt& part : block) {
        if (part.as<Sync>() && node.own.empty() && stmt.identity() == node.stmt.identity()) node.opensWithSync = true;
        gather(node, part, inner);
        hazards_.pass(inner, part);
      }
    });
  }

  std::vector<Node> plan(const Block& block, Hazards::Position position) {
    std::vector<Node> nodes;
    for (const Stmt& stmt : block) plan(nodes, stmt, position);
    return nodes;
  }

  void plan(std::vector<Node>& nodes, const Stmt& stmt, Hazards::Position& position) {
    Node node{stmt, position.threads, position.depth};
    gather(node, stmt, position);
    if (Block simpler = separateLoads(node); !simpler.empty()) {
      for (const Stmt& part : simpler) plan(nodes, part, position);
      return;
    }
    node.all = node.own;
    if (!stmt.as<Step>()) {
      forEachBlock(stmt, [&](const Block& block) {
        for (const Node& inner : node.blocks.emplace_back(plan(block, hazards_.inside(position, stmt, block))))
          node.all.insert(node.all.end(), inner.all.begin(), inner.all.end());
      });
    }
    if (Expr guard = guardOf(stmt)) {
      node.diverges = uniformity_.diverges(guard, needsAllThreads({stmt}));
      node.runsAtLeastOnce = stmt.as<For>() ? position.facts.range(guard).min > 0 : isTrue(guard);
    }
    hazards_.pass(position, stmt);
    nodes.push_back(std::move(node));
  }

  /// Makes room for a barrier between a statement's loads and what follows them. Empty if it needs none.
  Block separateLoads(const Node& node) {
    SourceLoc loc = node.stmt.loc();
    if (const auto* loop = node.stmt.as<While>(); loop && !node.own.empty()) {
      Block body{{If{negate(loop->condition), {{Jump{JumpKind::Break}, loc}}}, loc}};
      append(body, loop->body);
      return {{While{makeBool(true), std::move(body)}, loc}};
    }
    bool counts = node.stmt.as<For>() && !node.own.empty();
    if (!counts && !node.stmt.as<Store>() && !node.stmt.as<Atomic>()) return {};
    auto racesWithStore = [&](const Touch* touch) {
      return touch != node.own.back() && hazards_.conflict({touch, node.depth}, *node.own.back());
    };
    if (!counts && std::ranges::none_of(node.own, racesWithStore)) return {};
    Block result;
    auto bind = [&](const Expr& value) {
      if (!readsMemory(value)) return value;
      Expr var = makeVar("loaded", value.type());
      uniformity_.bind(var, value);
      result.emplace_back(Let{var, value}, loc);
      return var;
    };
    Stmt rest =
        mapExprs(node.stmt, [&](const Expr& e) { return e.is(Op::Address) ? withArgs(e, {bind(e.arg(0))}) : bind(e); });
    if (!result.empty()) result.push_back(rest);
    return result;
  }

  bool conflict(const std::vector<Pending>& pending, const std::vector<const Touch*>& touches) const {
    return std::ranges::any_of(pending, [&](const Pending& entry) {
      return std::ranges::any_of(touches, [&](const Touch* touch) { return hazards_.conflict(entry, *touch); });
    });
  }

  void synchronise(State& state, const ThreadRange& threads) const {
    if (threads.count == kernel_.threads) state.pending.clear();
    for (Pending& entry : state.pending)
      if (threads.includes(entry.touch->threads) && !entry.orderedWith.includes(threads)) entry.orderedWith = threads;
  }

  /// In a trial, only notes that a barrier would be needed.
  void requireBarrier(Node& node, State& state) {
    (trial_ ? *trial_ : node.syncBefore) = true;
    synchronise(state, node.threads);
  }

  static bool isPartial(const Node& node) { return node.stmt.as<Threads>() || node.diverges; }

  /// Whether the barrier for the part of the threads that runs `nodes[index]` must, or had better, come before it.
  bool needsBarrierAhead(const std::vector<Node>& nodes, size_t index, const State& state) const {
    const auto* first = nodes[index].stmt.as<Threads>();
    // Groups that wait for one another would deadlock on a barrier between them.
    bool together = hazards_.groupsRunFree() || (first && first->role == Role::Producer);
    for (size_t i = index; i < nodes.size() && (i == index || together); ++i) {
      const Node& node = nodes[i];
      if (!isPartial(node) && !(node.all.empty() && (node.stmt.as<Let>() || node.stmt.as<Alloc>()))) break;
      const auto* threads = node.stmt.as<Threads>();
      bool meetsAlone = threads && hasOwnBarrier(ThreadRange::of(*threads), kernel_, context_.target);
      std::vector<Pending> outer = state.pending;
      if (meetsAlone)
        std::erase_if(outer, [&](const Pending& p) { return ThreadRange::of(*threads).includes(p.touch->threads); });
      if (conflict(outer, node.all)) return true;
    }
    return false;
  }

  void flow(std::vector<Node>& nodes, State& state) {
    // What a producer does is ordered by its rings, and is set aside while the consumer runs.
    State produced;
    for (size_t i = 0; i < nodes.size(); ++i) {
      Node& node = nodes[i];
      if (node.syncBefore || node.opensWithSync) synchronise(state, node.threads);
      if (isPartial(node) ? needsBarrierAhead(nodes, i, state) : conflict(state.pending, node.own))
        requireBarrier(node, state);
      record(node, state);
      const auto* threads = node.stmt.as<Threads>();
      if (threads && threads->role == Role::Producer) {
        flow(node.blocks[0], produced);
        produced = produced.leaving(node.depth);
      } else if (threads) {
        flowInRange(node, ThreadRange::of(*threads), state);
        state.merge(std::exchange(produced, {}));
      } else if (node.stmt.as<If>()) {
        flowInBranches(node, state);
      } else if (!node.blocks.empty()) {
        flowInLoop(node, state);
      } else if (const auto* jump = node.stmt.as<Jump>(); jump && jump->kind != JumpKind::Return) {
        (jump->kind == JumpKind::Break ? exits_->broken : exits_->continued).merge(state);
      }
    }
  }

  void record(const Node& node, State& state) const {
    const Stmt& stmt = node.stmt;
    if (isBarrier(stmt)) return synchronise(state, node.threads);
    if (const auto* call = stmt.as<Call>(); call && call->instruction->issuer == Issuer::Block)
      return synchronise(state, node.threads);
    // The source's blocks are unordered.
    if (isCallOf(stmt, beginBlock_))
      std::erase_if(state.pending, [](const Pending& p) { return p.touch->access.buffer->scope == Scope::Global; });

    size_t next = 0;
    auto issueUpTo = [&](size_t end) {
      for (; next < end; ++next) {
        const Touch& touch = *node.own[next];
        if (!touch.signalsEnd) State::add(touch.queue ? state.inFlight : state.pending, {&touch, node.depth});
      }
    };
    for (const auto& [wait, position] : node.waits) {
      issueUpTo(position);
      auto completes = [&, queue = wait.queue](const Pending& entry) { return entry.touch->queue == queue; };
      for (const Pending& entry : state.inFlight)
        if (completes(entry)) State::add(state.pending, entry);
      if (wait.drains) std::erase_if(state.inFlight, completes);
    }
    issueUpTo(node.own.size());
  }

  /// The accesses of other threads have been dealt with ahead of the range.
  void flowInRange(Node& node, const ThreadRange& range, State& state) {
    State inner;
    auto enter = [&](std::vector<Pending>& from, std::vector<Pending>& to, bool overlapIsEnough) {
      std::erase_if(from, [&](const Pending& entry) {
        const ThreadRange& threads = entry.touch->threads;
        if (range.includes(threads) || (overlapIsEnough && threads.includes(range))) to.push_back(entry);
        return range.includes(threads);
      });
    };
    enter(state.pending, inner.pending, false);
    enter(state.inFlight, inner.inFlight, true);
    flow(node.blocks[0], inner);
    state.merge(inner.leaving(node.depth));
  }

  void flowInBranches(Node& node, State& state) {
    State taken = state;
    flow(node.blocks[0], taken);
    // Where threads disagree, both sides run, in order; but sides with the source's own barriers order themselves.
    bool ordersItself = node.diverges && hazards_.groupsRunFree() && contains({node.stmt}, &isSourceBarrier);
    if (node.diverges && !ordersItself) state.merge(taken.leaving(node.depth));
    flow(node.blocks[1], state);
    state = state.leaving(node.depth);
    state.merge(taken.leaving(node.depth));
  }

  /// Walks the body from `start`, and then from what each round leaves, until nothing new comes round.
  State iterate(Node& node, State start) {
    Expr index = node.stmt.as<For>() ? node.stmt.as<For>()->var : Expr();
    Exits exits;
    Exits* outer = std::exchange(exits_, &exits);
    State state;
    do {
      exits = {};
      state = start;
      flow(node.blocks[0], state);
      state.merge(exits.continued);
    } while (start.merge(state.leaving(node.depth, index)));
    exits_ = outer;
    state.merge(exits.broken);
    return state.leaving(node.depth);
  }

  void flowInLoop(Node& node, State& state) {
    if (!trial_ && !node.syncBefore && conflict(state.pending, node.all)) {
      // The loop's own barriers may serve for what comes before it. If not, one ahead of it is cheapest.
      iterate(node, {.inFlight = state.inFlight});
      bool needsMore = false;
      trial_ = &needsMore;
      iterate(node, state);
      trial_ = nullptr;
      if (needsMore) requireBarrier(node, state);
    }
    State after = iterate(node, state);
    if (!node.runsAtLeastOnce) after.merge(state);
    state = std::move(after);
  }

  Block emit(const std::vector<Node>& nodes) {
    Block result;
    for (const Node& node : nodes) {
      if (node.syncBefore) added_.insert(result.emplace_back(Sync{}, node.stmt.loc()).identity());
      size_t next = 0;
      result.push_back(node.blocks.empty() ? node.stmt : mapBlocks(node.stmt, [&](const Block&) {
        return emit(node.blocks[next++]);
      }));
    }
    return result;
  }

  const PassContext& context_;
  const Kernel& kernel_;
  const Instruction& beginBlock_ = isa::beginBlock();
  Uniformity uniformity_;
  Hazards hazards_;
  Exits* exits_ = nullptr;
  bool* trial_ = nullptr;
  std::unordered_set<const void*> added_;
};

}  // namespace

Kernel placeBarriers(const PassContext& context, const Kernel& kernel) {
  Kernel result = kernel;
  result.body = placeFences(context.program, kernel);
  result.body = Placer(context, result).run();
  return result;
}

}  // namespace tlc
