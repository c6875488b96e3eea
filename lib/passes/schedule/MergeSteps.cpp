// A pipeline whose steps load little spends its time on barriers. Where each step's copies continue the last one's,
// several steps share a slot:
//
//     for k: copy(A[:, k * 64], a); use(a)   =>   for k: copy(A[:, k * 256], a); for u in 0..4: use(a[:, u * 64 ...])
//
// If the grid leaves one block to a multiprocessor, nothing depends on the thread count and the steps only add to
// accumulators, further warps take a share of those steps, and the sums meet after the loop in a fixed order.
#include <algorithm>
#include <bit>

#include "schedule/Fills.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"

namespace tlc {
namespace {

constexpr int64_t kSmallStepBytes = 8 * 1024, kSlotBytes = 32 * 1024;
constexpr int64_t kMostMerged = 8, kLeastSlotsFilled = 4;
constexpr int kMergedStages = 4;

/// A fill, and the axes of its tensor and tile along which it advances by its own length.
struct Advance {
  Stmt fill;
  size_t tensorAxis, tileAxis;
};

class Merger {
 public:
  Merger(const PassContext& ctx, const Kernel& source)
      : ctx_(ctx), source_(source), kernel_(source), facts_(ctx.factsFor(source)) {}

  Kernel run() {
    Block body;
    for (const Stmt& stmt : source_.body) {
      std::optional<Block> merged = stmt.as<For>() && stmt.as<For>()->stages > 0 ? merge(stmt) : std::nullopt;
      append(body, merged.value_or(Block{stmt}));
      facts_.pass(stmt);
    }
    kernel_.body = std::move(body);
    return kernel_;
  }

 private:
  std::optional<Advance> advanceOf(const Stmt& stmt, const For& loop) const {
    Buffer tile = stmt.as<Copy>() ? filledTile(ctx_, stmt) : nullptr;
    if (!tile) return std::nullopt;
    const Region& from = stmt.as<Copy>()->source;
    auto moves = [&](const Expr& origin) { return uses(origin, loop.var); };
    size_t axis = std::ranges::find_if(from.origin, moves) - from.origin.begin();
    if (std::ranges::count_if(from.origin, moves) != 1 || from.extent[axis] == 1 ||
        squeezed(from.extent) != staticShape(tile) ||
        moves(facts_.simplify(asIndex(from.origin[axis]) - loop.var * from.extent[axis])))
      return std::nullopt;
    // The tile is this loop's alone, and each step reads only what it has just loaded.
    auto isThis = [&](const Stmt& other) { return other.identity() == stmt.identity(); };
    auto needsOther = [&](const Stmt& other) {
      return std::ranges::any_of(boundBy(other), [&](const Expr& var) { return uses({stmt}, var); });
    };
    if (!isWindowed(source_.body, tile, isThis) || std::ranges::any_of(loop.body, needsOther) ||
        std::ranges::any_of(from.origin, readsMemory))
      return std::nullopt;
    return Advance{stmt, axis,
                   static_cast<size_t>(std::count_if(from.extent.begin(), from.extent.begin() + axis,
                                                     [](int64_t e) { return e > 1; }))};
  }

  /// Moves the accesses to a tile along one axis of a longer one.
  static Block shifted(const Block& block, const Buffer& tile, const Buffer& longer, size_t axis, const Expr& by) {
    auto moved = [&](Indices indices) {
      indices[axis] = asIndex(indices[axis]) + by;
      return indices;
    };
    Block regions = rewrite(block, [&](const Stmt& stmt) {
      return Block{mapRegions(
          stmt, [&](const Region& r) { return r.buffer == tile ? Region{longer, moved(r.origin), r.extent} : r; })};
    });
    return rewriteExprs(
        regions, [&](const Expr& node) { return node.buffer() == tile ? load(longer, moved(node.args())) : node; });
  }

  std::optional<Block> merge(const Stmt& stmt) {
    const For& loop = *stmt.as<For>();
    SourceLoc loc = stmt.loc();
    int64_t steps = asInt(loop.extent).value_or(0), bytes = 0;
    std::vector<Advance> advances;
    Block work;
    for (const Stmt& inner : loop.body) {
      if (std::optional<Advance> advance = advanceOf(inner, loop)) {
        advances.push_back(*advance);
        bytes += storageBytes(*source_.findTile(inner.as<Copy>()->destination.buffer));
      } else {
        work.push_back(inner);
      }
    }
    auto isOdd = [&](const Stmt& inner) {
      return filledTile(ctx_, inner) || inner.as<Jump>() || inner.as<Call>() ||
             std::ranges::any_of(advances, [&](const Advance& a) {
               // A copy out of the tile is clipped to it, and would not be in the longer one.
               const Buffer& tile = a.fill.as<Copy>()->destination.buffer;
               return writes({inner}, tile) || (inner.as<Copy>() && inner.as<Copy>()->source.buffer == tile &&
                                                !isWhole(inner.as<Copy>()->source));
             });
    };
    if (advances.empty() || steps == 0 || contains(work, isOdd)) return std::nullopt;
    int64_t wanted =
        bytes > kSmallStepBytes ? 1 : std::min({kMostMerged, kSlotBytes / bytes, steps / kLeastSlotsFilled});
    // Larger slots cost residency, which only a grid of one block to a multiprocessor can spare.
    int64_t merged = std::bit_floor(static_cast<uint64_t>(
        std::max<int64_t>(1, ctx_.choice("merge").value_or(isSparseGrid() ? wanted : std::min<int64_t>(wanted, 2)))));
    while (steps % merged != 0) merged /= 2;
    if (merged == 1) return std::nullopt;

    Expr slot = makeVar(loop.var.name()), step = makeVar("step");
    Block body;
    for (const Advance& advance : advances) {
      Copy copy = *substitute({advance.fill}, {{loop.var, slot * merged}}).front().as<Copy>();
      Buffer tile = copy.destination.buffer;
      Shape shape = staticShape(tile);
      int64_t length = shape[advance.tileAxis];
      copy.source.extent[advance.tensorAxis] = shape[advance.tileAxis] = length * merged;
      Buffer longer = kernel_.findTile(tile)->buffer =
          makeBuffer(tile->name, tile->type, Scope::Shared, shape, tile->loc, tile->purpose);
      body.push_back(copyOf(copy.source, wholeOf(longer), advance.fill.loc()));
      work = shifted(work, tile, longer, advance.tileAxis, step * length);
    }
    work = substitute(work, {{loop.var, slot * merged + step}});
    Block before, after;
    int64_t groups = std::min(merged, groupsFor(loop));
    for (int64_t group = 0; group < groups; ++group) {
      Block share{loopOver("step", merged / groups, LoopKind::Unrolled, loc, [&](const Expr& own) {
        return substitute(freshCopy(work), {{step, own + group * (merged / groups)}});
      })};
      if (group > 0) share = withOwnFragments(share, before, after, loc);
      append(body, groups == 1
                       ? share
                       : Block{{Threads{static_cast<int>(group) * source_.threads, source_.threads, share}, loc}});
    }
    kernel_.threads *= static_cast<int>(groups);
    before.emplace_back(
        For{slot, makeInt(steps / merged), body, loop.kind, std::max(loop.stages, isSparseGrid() ? kMergedStages : 2)},
        loc);
    append(before, after);
    return before;
  }

  bool isSparseGrid() const {
    Expr blocks = makeInt(1, DType::I64);
    for (const Expr& extent : source_.grid) blocks = blocks * extent;
    return facts_.range(blocks).max <= ctx_.target.processors;
  }

  static bool onlyAccumulates(const Block& body, const Buffer& fragment) {
    return !contains(body, [&](const Stmt& stmt) {
      const auto* gemm = stmt.as<Gemm>();
      if (gemm && gemm->c.buffer == fragment && isFalse(gemm->clear) && gemm->a.buffer != fragment &&
          gemm->b.buffer != fragment)
        return false;
      return std::ranges::any_of(ownAccesses(stmt),
                                 [&](const Access& access) { return storageOf(access.buffer) == fragment; });
    });
  }

  int64_t groupsFor(const For& loop) const {
    bool unpacks = std::ranges::any_of(loop.body, [](const Stmt& stmt) { return stmt.as<Parallel>() != nullptr; });
    int64_t groups = std::bit_floor(static_cast<uint64_t>(
        std::clamp<int64_t>(ctx_.choice("split-k").value_or(unpacks && isSparseGrid() ? 2 : 1), 1, 4)));
    auto isLoop = [](const Stmt& stmt) { return stmt.as<For>() && stmt.as<For>()->stages > 0; };
    if (!mayChangeThreads(source_) || source_.threads % 32 != 0 || source_.threads * groups > 512 ||
        std::ranges::count_if(source_.body, isLoop) > 1 || !ctx_.target.has(Feature::NamedBarriers))
      return 1;
    for (const Stmt& stmt : loop.body) {
      if (filledTile(ctx_, stmt)) continue;
      for (const Access& access : accessesOf(stmt)) {
        if (!access.writes) continue;
        const Buffer& written = access.buffer;
        auto opens = [&](const Stmt& inner) { return overwrites(inner, written); };
        bool isPrivate = isWindowed(source_.body, written, opens) && isWindowed(loop.body, written, opens);
        if (written->scope != Scope::Fragment ||
            !(isPrivate || (bitsOf(written->type) >= 32 && onlyAccumulates(loop.body, written))))
          return 1;
      }
    }
    return groups;
  }

  Block withOwnFragments(Block share, Block& before, Block& after, SourceLoc loc) {
    for (const Tile& tile : source_.tiles) {
      const Buffer& fragment = tile.buffer;
      if (fragment->scope != Scope::Fragment || !writes(share, fragment)) continue;
      Buffer own = addTile(kernel_, fragment->name + "_more", fragment->type, Scope::Fragment, staticShape(fragment),
                           fragment->loc);
      if (onlyAccumulates(share, fragment)) {
        before.emplace_back(Fill{wholeOf(own), makeConst(own->type, 0)}, loc);
        after.push_back(parallelOver(staticShape(own), loc, [&](const Indices& at) {
          return Block{store(fragment, at, load(fragment, at) + load(own, at), loc)};
        }));
      }
      share = redirect(share, fragment, own);
    }
    return share;
  }

  const PassContext& ctx_;
  const Kernel& source_;
  Kernel kernel_;
  Facts facts_;
};

}  // namespace

Kernel mergeSteps(const PassContext& ctx, const Kernel& kernel) {
  if (ctx.frugality > Frugality::None || !ctx.target.has(Feature::AsyncCopy)) return kernel;
  return Merger(ctx, kernel).run();
}

}  // namespace tlc
