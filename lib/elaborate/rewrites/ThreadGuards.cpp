// A tile operation is shared among a range of threads, which later stages read off the conditions around it. They take
// anything else there for data that is the same in all threads. So this follows the thread index through bindings and
// local variables, and brings what it finds into the open:
//
//     role = 0; if tx >= 128: role = 1; if role == 1: copy(...)   =>   ...; if tx >= 128: copy(...)
//     if tx >= 64: return; copy(...)                              =>   if tx >= 64: return else: copy(...)
//     copy(A[tx, :], S[tx, :])                                    =>   for j: S[tx, j] = A[tx, j]
//
// Where the thread index steers a tile operation in some other way, only running it can tell whether the threads agree,
// and that gets a warning.

#include "Rewrites.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "tlc/analysis/Arithmetic.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Building.h"
#include "tlc/ir/Issuing.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Portable.h"
#include "tlc/target/Target.h"

namespace tlc::python {
namespace {

/// The most nodes in a value, and elements of a local buffer, that are followed.
constexpr int kLargestValue = 256;
constexpr size_t kMostElements = 16;
/// The most jumps that may each nest the rest of their block one level deeper.
constexpr int kMostAbsorbed = 32;

bool holdsSharedWork(const Block& block) { return contains(block, &sharesWork); }

/// For each kind of jump, whether it would skip shared work beyond the current block.
struct Beyond {
  bool breaks = false, continues = false, returns = false;
};

/// Whether a jump in the block that leaves it is of a kind that `beyond` names.
bool skips(const Block& block, const Beyond& beyond) {
  return std::ranges::any_of(block, [&](const Stmt& stmt) {
    if (const auto* jump = stmt.as<Jump>())
      return jump->kind == JumpKind::Break      ? beyond.breaks
             : jump->kind == JumpKind::Continue ? beyond.continues
                                                : beyond.returns;
    bool found = false;
    Beyond inner = stmt.as<For>() || stmt.as<While>() ? Beyond{.returns = beyond.returns} : beyond;
    forEachBlock(stmt, [&](const Block& body) { found = found || skips(body, inner); });
    return found;
  });
}

class Exposer {
 public:
  Exposer(const Kernel& kernel, Facts facts, Diagnostics& diagnostics)
      : thread_(kernel.thread), ranges_(std::move(facts)), diagnostics_(diagnostics) {}

  Block run(const Block& block, const Facts& facts, const Beyond& beyond) {
    size_t work = block.size();
    while (work > 0 && !holdsSharedWork({block[work - 1]})) --work;
    Block result;
    for (size_t i = 0; i < block.size(); ++i) {
      const Stmt& stmt = block[i];
      Beyond after = i + 1 < work ? Beyond{true, true, true} : beyond;
      if (const auto* branch = stmt.as<If>()) {
        If node = *branch;
        // The threads that stay are a range, and the rest of the block is theirs.
        auto leaves = [](const Block& side) { return !side.empty() && side.back().as<Jump>(); };
        bool absorbs = i + 1 < work && leaves(node.then) != leaves(node.otherwise) && absorbed_ < kMostAbsorbed &&
                       !skips({stmt}, beyond) && isOfThreadAlone(facts.simplify(valueOf(node.condition)));
        if (absorbs) append(leaves(node.then) ? node.otherwise : node.then, {block.begin() + i + 1, block.end()});
        absorbed_ += absorbs ? 1 : 0;
        result.push_back(choose(std::move(node), stmt.loc(), facts, absorbs ? beyond : after));
        absorbed_ -= absorbs ? 1 : 0;
        if (absorbs) break;
      } else if (stmt.as<For>() || stmt.as<While>()) {
        result.push_back(repeat(stmt, facts, after));
      } else if (const auto* range = stmt.as<Threads>()) {
        if (skips({stmt}, after)) warn(stmt.loc(), "only these threads may jump past a tile operation");
        Threads node = *range;
        Block others;
        fork(both(lessEqual(node.first, thread_), less(thread_, node.first + node.count)), node.body, others, facts,
             after);
        result.emplace_back(std::move(node), stmt.loc());
      } else if (const auto* loop = stmt.as<Parallel>()) {
        append(result, share(stmt, *loop, facts));
        forget({stmt}, facts, false);
      } else {
        append(result, isTileOperation(stmt) ? operate(stmt, facts) : Block{stmt});
        step(stmt, facts);
      }
    }
    return result;
  }

 private:
  /// What is known of a local buffer.
  struct Contents {
    /// Loads with constant indices, and their values.
    std::vector<std::pair<Expr, Expr>> known;
    /// Whether the other elements may have been computed from the thread index.
    bool restNamesThread = false;
  };
  using Locals = std::unordered_map<Buffer, Contents>;

  /// A stand-in for a value that is not followed.
  Expr opaque(DType type, bool ofThread) {
    Expr var = makeVar("", type);
    (ofThread ? ofThread_ : data_).insert(var);
    return var;
  }
  /// The same, but it varies with the thread wherever one of `inputs` still does.
  Expr dependingOn(const std::vector<Expr>& inputs, DType type) {
    Expr value = opaque(type, false);
    for (const Expr& input : inputs)
      if (namesThread(input)) value = select(equal(input, opaque(input.type(), false)), opaque(type, false), value);
    return value;
  }
  bool namesThread(const Expr& value) const {
    return contains(value, [&](const Expr& node) { return node == thread_ || ofThread_.contains(node); });
  }
  bool namesThread(const Contents& contents) const {
    return contents.restNamesThread ||
           std::ranges::any_of(contents.known, [&](const auto& entry) { return namesThread(entry.second); });
  }
  bool isOfThreadAlone(const Expr& value) const {
    return uses(value, thread_) &&
           !contains(value, [&](const Expr& node) { return node.is(Op::Var) && node != thread_; });
  }
  /// Whether it can stand in the program.
  bool isTransparent(const Expr& value) const {
    return !contains(value, [&](const Expr& node) { return ofThread_.contains(node) || data_.contains(node); });
  }

  Expr elementOf(const Contents& contents, const Expr& element) {
    auto found = std::ranges::find(contents.known, element, &std::pair<Expr, Expr>::first);
    if (found != contents.known.end()) return found->second;
    return opaque(element.type(), isFollowed(element) ? contents.restNamesThread : namesThread(contents));
  }
  static bool isFollowed(const Expr& access) {
    return !access.buffer()->base && !isFloat(access.buffer()->type) &&
           std::ranges::all_of(access.args(),
                               [](const Expr& index) { return index.is(Op::Const) && index.type() == DType::I32; });
  }

  Expr bounded(const Expr& value) {
    int nodes = 0;
    return contains(value, [&](const Expr&) { return ++nodes > kLargestValue; })
               ? opaque(value.type(), namesThread(value))
               : value;
  }

  /// In terms of the thread, block and loop indices, the parameters, and stand-ins.
  Expr valueOf(const Expr& expr) {
    if (auto found = values_.find(expr); expr.is(Op::Var) && found != values_.end()) return found->second;
    if (expr.is(Op::Load) && expr.buffer()->scope == Scope::Local)
      return elementOf(locals_[storageOf(expr.buffer())], expr);
    std::vector<Expr> args;
    for (const Expr& arg : expr.args()) args.push_back(valueOf(arg));
    if (expr.buffer()) return dependingOn(args, expr.type());
    Expr value = args == expr.args() ? expr : withArgs(expr, args);
    // Whether it wraps or is widened depends on where it stands, and on what its operands were computed from.
    return value.type() == DType::I32 && ranges_.mayWrap(value) ? dependingOn(args, DType::I32) : value;
  }

  /// The statements may change the locals that they write in any way.
  void forget(const Block& block, const Facts& facts, bool byThread) {
    for (const Access& access : accessesOf(block)) {
      if (!access.writes || access.buffer->scope != Scope::Local) continue;
      Contents& contents = locals_[storageOf(access.buffer)];
      for (auto& [element, value] : contents.known) value = facts.simplify(value);
      contents = {{}, namesThread(contents) || (byThread && !isFloat(access.buffer->type))};
      if (contents.restNamesThread) discovered_.insert(storageOf(access.buffer));
    }
  }

  Expr resultOf(const Stmt& stmt, DType type, const Facts& facts) {
    if (const auto* atomic = stmt.as<Atomic>()) {
      bool polls = atomic->op == AtomicOp::Load || isInt(atomic->value, 0);
      return polls ? valueOf(load(atomic->place)) : dependingOn({thread_}, type);
    }
    // Sources pass the index of a warp through a shuffle, to tell the assembler that its lanes agree.
    if (isCallOf(stmt, isa::shuffle(isa::Shuffle::Index, type))) {
      Expr value = valueOf(stmt.as<Call>()->args[0]);
      if (isOfThreadAlone(value) && facts.proves(equal(value, substitute(value, {{thread_, thread_ / kWarp * kWarp}}))))
        return value;
    }
    return opaque(type, false);
  }

  void step(const Stmt& stmt, const Facts& facts) {
    const auto* write = stmt.as<Store>();
    if (write && write->place.buffer()->scope == Scope::Local) {
      Expr element = load(write->place), value = bounded(valueOf(write->value));
      Contents& contents = locals_[storageOf(element.buffer())];
      if (!isFollowed(element) || contents.known.size() >= kMostElements)
        return forget({stmt}, facts, namesThread(value));
      std::erase_if(contents.known, [&](const auto& entry) { return entry.first == element; });
      contents.known.emplace_back(element, value);
    } else if (const auto* let = stmt.as<Let>()) {
      values_[let->var] = bounded(valueOf(let->value));
      if (let->value.is(Op::Address)) forget({stmt}, facts, false);
    } else {
      for (const Expr& var : boundBy(stmt)) values_[var] = resultOf(stmt, var.type(), facts);
      forget({stmt}, facts, false);
    }
  }

  void warn(SourceLoc loc, std::string_view what) {
    if (std::ranges::count(warned_, loc) > 0) return;
    warned_.push_back(loc);
    diagnostics_.warn(loc, "divergent-tile-operation",
                      fmt::format("{}; the result is wrong unless all the threads that share it agree, which --verify "
                                  "checks",
                                  what));
  }

  /// Replaces the parts of a conjunction that are known functions of the thread index. Sets `murky` if the thread index
  /// has a say that later stages would not see, where the condition holds or, if `bothWays`, where it fails.
  Expr expose(const Expr& condition, const Facts& facts, bool bothWays, bool& murky) {
    if (condition.is(Op::And)) {
      Expr left = expose(condition.arg(0), facts, bothWays, murky);
      Facts inner = facts;
      inner.assume(valueOf(left));
      return both(left, expose(condition.arg(1), inner, bothWays, murky));
    }
    Expr plain = valueOf(condition), value = facts.simplify(plain);
    if (!namesThread(value)) return condition;
    std::vector<Expr> parts{value};
    Expr range = makeBool(true);
    bool isPlain = true;
    while (!parts.empty()) {
      Expr part = parts.back();
      parts.pop_back();
      if (part.is(Op::And)) {
        parts.insert(parts.end(), part.args().begin(), part.args().end());
      } else if (isOfThreadAlone(part)) {
        range = both(range, part);
      } else {
        isPlain = isPlain && !namesThread(part);
      }
    }
    if (isPlain && isTransparent(value)) return plain == condition ? condition : value;
    // Later stages take a binding apart themselves, and refuse what plainly names the thread index but no range.
    if (isPlain ? bothWays && !condition.is(Op::Var) : plain != condition) murky = true;
    return isPlain ? both(range, condition) : condition;
  }

  Stmt choose(If branch, SourceLoc loc, const Facts& facts, const Beyond& after) {
    Stmt whole(branch, loc);
    Expr test = bounded(valueOf(branch.condition));
    bool murky = false;
    auto isGrouped = [](const Stmt& s) { return sharesWork(s) || s.as<Sync>() || s.as<Call>(); };
    if (contains({whole}, isGrouped))
      branch.condition = expose(branch.condition, facts, holdsSharedWork(branch.otherwise), murky);
    if (murky && holdsSharedWork({whole}))
      warn(loc, "this condition on a tile operation depends on the thread index, but names no fixed range of threads");
    if (skips({whole}, after) && namesThread(facts.simplify(test)))
      warn(loc, "the thread index decides here whether to jump past a tile operation");
    fork(test, branch.then, branch.otherwise, facts, after);
    return {std::move(branch), loc};
  }

  /// Rewrites both sides, and joins what they leave in the locals.
  void fork(const Expr& test, Block& then, Block& otherwise, const Facts& facts, const Beyond& after) {
    auto enter = [&](const Block& body, const Expr& holds) {
      Facts inner = facts;
      inner.assume(holds);
      return run(body, inner, after);
    };
    Locals other;
    for (const Block* side : {&then, &otherwise})
      for (const Access& access : accessesOf(*side))
        if (Buffer storage = storageOf(access.buffer); access.writes && storage->scope == Scope::Local)
          other[storage] = locals_[storage];
    then = enter(then, test);
    for (auto& [buffer, contents] : other) std::swap(contents, locals_[buffer]);
    otherwise = enter(otherwise, negate(test));
    for (const auto& [buffer, taken] : other) {
      Contents& untaken = locals_[buffer];
      Contents merged{{}, taken.restNamesThread || untaken.restNamesThread};
      for (const Contents* side : {&taken, &std::as_const(untaken)}) {
        for (const auto& [element, ignored] : side->known) {
          if (std::ranges::count(merged.known, element, &std::pair<Expr, Expr>::first) > 0) continue;
          Expr a = elementOf(taken, element), b = elementOf(untaken, element);
          merged.known.emplace_back(element, a == b ? a : bounded(select(test, a, b)));
        }
      }
      untaken = std::move(merged);
    }
  }

  Stmt repeat(const Stmt& stmt, const Facts& facts, const Beyond& after) {
    const auto* counted = stmt.as<For>();
    Expr extent = counted ? valueOf(counted->extent) : Expr();
    if (counted) ranges_.bindIndex(counted->var, extent);
    bool works = holdsSharedWork({stmt});
    forget({stmt}, facts, false);
    // What one iteration leaves in the locals may steer the next.
    for (int round = 0;; ++round) {
      size_t known = discovered_.size();
      Expr guard = facts.simplify(counted ? extent : valueOf(stmt.as<While>()->condition));
      bool varies = namesThread(guard);
      if (varies && (works || skips({stmt}, after)))
        warn(stmt.loc(), "the thread index decides how often this loop, with its tile operations, runs");
      Facts inner = facts;
      if (counted) inner.bindIndex(counted->var, guard);
      Stmt result =
          mapBlocks(stmt, [&](const Block& body) { return run(body, inner, {works, false, works || after.returns}); });
      forget({stmt}, facts, varies);
      if (discovered_.size() == known || !works || round == 2) return result;
    }
  }

  /// One thread issues such an operation for all. Where its operands are known to name the thread, they say so, and are
  /// refused once it is known that several threads reach it.
  Stmt issueOnce(const Stmt& stmt, const Facts& facts) {
    auto spell = [&](const Expr& operand) {
      Expr value = facts.simplify(valueOf(operand));
      if (!namesThread(value)) return operand;
      if (isTransparent(value)) return value;
      warn(stmt.loc(), "an operand of this tile operation depends on the thread index");
      return operand;
    };
    return mapExprs(stmt, [&](const Expr& operand) {
      if (!operand.is(Op::Address)) return spell(operand);
      std::vector<Expr> indices = operand.args();
      std::ranges::transform(indices, indices.begin(), spell);
      return withArgs(operand, std::move(indices));
    });
  }

  Block operate(const Stmt& stmt, const Facts& facts) {
    if (isIssuedOnce(stmt)) return {issueOnce(stmt, facts)};
    bool differs = false, murky = false, inMemory = true;
    forEachRegion(stmt, [&](const Region& region) {
      inMemory = inMemory && isMemory(region.buffer);
      for (const Expr& origin : region.origin) {
        Expr value = facts.simplify(valueOf(origin));
        differs = differs || uses(value, thread_);
        murky = murky || namesThread(value);
      }
    });
    const auto* copy = stmt.as<Copy>();
    const auto* fill = stmt.as<Fill>();
    if (fill && !murky && product(fill->destination.extent) > 1 && namesThread(facts.simplify(valueOf(fill->value))))
      warn(stmt.loc(), "the value of this fill depends on the thread index");
    if (!murky) return {stmt};
    bool separate = fill || (copy && storageOf(copy->source.buffer) != storageOf(copy->destination.buffer));
    if (differs && inMemory && separate) return inEachThread(stmt);
    warn(stmt.loc(), "the place of this tile operation depends on the thread index");
    return {stmt};
  }

  /// Atomics on tiles, and copies of run-time extent, are loops already; their statements stand where the loop does.
  Block share(const Stmt& stmt, const Parallel& loop, const Facts& facts) {
    bool differs = false, fromLocal = false;
    walk(loop.body, [&](const Stmt& inner) {
      if (inner.loc() != stmt.loc()) return;
      for (const Access& access : ownAccesses(inner)) {
        fromLocal = fromLocal || (inner.as<Atomic>() && access.buffer->scope == Scope::Local);
        for (const Expr& index : access.writes ? access.origin : std::vector<Expr>{})
          differs = differs || namesThread(facts.simplify(valueOf(index)));
      }
    });
    if (differs && fromLocal) return asSerialLoops(loop, stmt.loc());
    if (differs) warn(stmt.loc(), "the place of this tile operation depends on the thread index");
    return {stmt};
  }

  /// A Copy or a Fill that each thread does for itself, at its own origins.
  static Block inEachThread(const Stmt& stmt) {
    Block block;
    Stmt settled = mapRegions(stmt, [&](Region region) {
      for (Expr& origin : region.origin) {
        Expr var = makeVar("origin", origin.type() == DType::I32 ? DType::I32 : DType::I64);
        block.emplace_back(Let{var, cast(var.type(), origin)}, stmt.loc());
        origin = var;
      }
      return region;
    });
    if (const auto* fill = settled.as<Fill>()) {
      Expr value = makeVar("value", fill->value.type());
      block.emplace_back(Let{value, fill->value}, stmt.loc());
      settled = Stmt(Fill{fill->destination, value}, stmt.loc());
    }
    append(block, asSerialLoops(*asParallel(settled)->as<Parallel>(), stmt.loc()));
    return block;
  }

  Expr thread_;
  /// What holds of each index wherever it is visible.
  Facts ranges_;
  Diagnostics& diagnostics_;
  ExprMap values_;
  Locals locals_;
  /// The stand-ins, by whether they were computed from the thread index.
  std::unordered_set<Expr> ofThread_, data_;
  std::vector<SourceLoc> warned_;
  int absorbed_ = 0;
  /// The locals that have turned out to depend on the thread index beyond what is followed.
  std::unordered_set<Buffer> discovered_;
};

}  // namespace

Block asSerialLoops(const Parallel& loop, SourceLoc loc) {
  Block block = loop.body;
  int64_t copies = 1;
  for (size_t axis = loop.vars.size(); axis-- > 0;) {
    copies = std::min<int64_t>(copies * std::min<int64_t>(asInt(loop.extents[axis]).value_or(257), 257), 257);
    LoopKind kind = copies > 256                   ? LoopKind::Serial
                    : axis + 1 == loop.vars.size() ? LoopKind::Vectorized
                                                   : LoopKind::Unrolled;
    block = {Stmt(For{loop.vars[axis], loop.extents[axis], block, kind}, loc)};
  }
  return block;
}

void exposeThreadGuards(const Program& program, Kernel& kernel, Diagnostics& diagnostics) {
  auto drawsTicket = [](const Stmt& stmt) { return stmt.as<Atomic>() && stmt.as<Atomic>()->result; };
  if (uses(kernel.body, kernel.thread) || contains(kernel.body, drawsTicket))
    kernel.body = Exposer(kernel, Facts(program, kernel), diagnostics).run(kernel.body, Facts(program, kernel), {});
}

}  // namespace tlc::python
