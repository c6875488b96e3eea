// Runs the fills of a pipelined loop ahead, in the loop's own threads. With asynchronous copies a tile becomes a ring:
//
//     for k: copy(A[k], a); use(a)   =>   for s in 0..S-1: copy(A[s], a[s]); commit
//                                         for k: wait S-2; sync; copy(A[k+S-1], a[(k+S-1) % S]); commit; use(a[k % S])
//
// Without them, the next iteration's data waits in registers:
//
//     next = A[0];  for k: a = next; next = A[k+1]; use(a)
//
// A fill qualifies if its address and conditions need nothing that the loop writes.
#include <algorithm>

#include "common/Dependence.h"
#include "common/Product.h"
#include "common/Reaches.h"
#include "common/Slice.h"
#include "schedule/Fills.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

/// What a thread may hold for the next iteration.
constexpr int64_t kStagedBytes = 256;

/// Why none of the loop's fills can run ahead in its own threads, or "".
std::string obstacleToRings(const For& loop) {
  if (mayJumpOut(loop.body)) return "the loop has a break, continue or return; use its extent or an if instead";
  // Groups of asynchronous copies are counted per thread, so only one loop of a nest can have them: the innermost.
  if (hasPipelinedLoop(loop.body))
    return "a pipelined loop is inside its loop; move it there, or drop the inner num_stages";
  auto orders = [](const Stmt& inner) {
    const auto* call = inner.as<Call>();
    return (call && call->instruction->synchronises && !call->result && !isCallOf(inner, isa::wgmmaWait())) ||
           isCallOf(inner, isa::asyncCommit());
  };
  if (contains(loop.body, orders) || leavesProductsRunning(loop.body))
    return "the loop has barriers or asynchronous operations of its own; write its ring by hand too";
  return "";
}

class Pipeliner {
 public:
  Pipeliner(const PassContext& ctx, const Kernel& source) : ctx_(ctx), source_(source), kernel_(source) {}

  /// Remarks on the loads that still wait where they stand. `loop` is the innermost pipelined one around the block.
  void explain(const Block& block, const For* loop = nullptr) const {
    for (const Stmt& stmt : block) {
      if (loop && loadsSharedTile(stmt) && !moved_.contains(stmt.identity()))
        ctx_.diagnostics.remark(stmt.loc(), "not-pipelined",
                                "this copy does not run ahead: " + obstacleTo(stmt, *loop));
      const For* inner = stmt.as<For>() && stmt.as<For>()->stages > 1 ? stmt.as<For>() : loop;
      if (!isProducer(stmt)) forEachBlock(stmt, [&](const Block& body) { explain(body, inner); });
    }
  }

  Kernel run() {
    kernel_.body = rewriteAt(
        source_.body, Site::of(ctx_, source_), [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
          const auto* loop = stmt.as<For>();
          if (!loop || loop->stages < 1 || !obstacleToRings(*loop).empty()) return std::nullopt;
          findFills(stmt);
          if (fills_.empty()) return std::nullopt;
          SourceLoc loc = stmt.loc();
          For counted = *loop;
          counted.extent = readsMemory(loop->extent) ? makeVar("steps", loop->extent.type()) : loop->extent;
          std::optional<Block> block =
              ctx_.target.has(Feature::AsyncCopy) ? withRing(counted, site, loc) : throughRegisters(counted, site, loc);
          for (const auto& [fill, tile] : block ? fills_ : decltype(fills_){}) moved_.insert(fill.identity());
          if (block && counted.extent != loop->extent)
            block->insert(block->begin(), {Let{counted.extent, loop->extent}, loc});
          return block;
        });
    kernel_.body = simplify(kernel_.body, ctx_.factsFor(kernel_));
    return kernel_;
  }

 private:
  std::string obstacleTo(const Stmt& load, const For& loop) const {
    const Copy& copy = *load.as<Copy>();
    const std::string& tile = copy.destination.buffer->name;
    if (std::string why = obstacleToFill(ctx_, copy.source.buffer, copy.destination); !why.empty()) return why;
    if (!isWindowed(loop.body, copy.destination.buffer,
                    [&](const Stmt& each) { return each.identity() == load.identity(); }) &&
        !mayJumpOut(loop.body))
      return fmt::format("the loop uses '{}' before it, or outside its block; copy first, to a tile of its own", tile);
    if (std::string why = std::ranges::any_of(source_.body, &isProducer) ? "" : obstacleToRings(loop); !why.empty())
      return why;
    return fmt::format(
        "it needs room for another '{0}', no use of '{0}' outside the loop, and an address and a condition that the "
        "loop's other statements do not compute",
        tile);
  }

  Buffer tileOf(const Stmt& stmt) const {
    auto found = std::ranges::find(fills_, stmt.identity(), [](const auto& fill) { return fill.first.identity(); });
    return found == fills_.end() ? nullptr : found->second;
  }

  /// Fills under Ifs qualify, but not those in inner loops, nor two of one tile.
  void collect(const Block& block, const Dependence& onLoop) {
    for (const Stmt& stmt : block) {
      if (stmt.as<If>()) forEachBlock(stmt, [&](const Block& body) { collect(body, onLoop); });
      Buffer tile = filledTile(ctx_, stmt);
      if (tile && !onLoop.controls(stmt) && !contains({stmt}, [&](const Stmt& inner) { return onLoop.affects(inner); }))
        fills_.emplace_back(stmt, tile);
    }
  }

  void findFills(const Stmt& stmt) {
    const Block& body = stmt.as<For>()->body;
    std::vector<Access> accesses = accessesOf(body);
    auto changes = [&](const Expr& node) {
      if (!node.is(Op::Load)) return false;
      if (node.buffer()->scope == Scope::Global) return !ctx_.isReadOnly(node.buffer());
      return std::ranges::any_of(
          accesses, [&](const Access& a) { return a.writes && storageOf(a.buffer) == storageOf(node.buffer()); });
    };
    fills_.clear();
    collect(body, Dependence(body, changes, true));
    std::erase_if(fills_, [&](const auto& fill) {
      auto isThis = [&](const Stmt& inner) { return inner.identity() == fill.first.identity(); };
      auto isAny = [&](const Stmt& inner) { return filledTile(ctx_, inner) == fill.second; };
      int count = 0;
      walk(body, [&](const Stmt& inner) { count += isAny(inner) ? 1 : 0; });
      auto [everywhere, isNew] = windowed_.try_emplace(fill.second);
      if (isNew) everywhere->second = isWindowed(reaches_.statementsOf(fill.second), fill.second, isAny);
      return count > 1 || !isWindowed(body, fill.second, isThis) || !everywhere->second;
    });
  }

  /// The fills of iteration `at`, if there is one, each as `make` gives it.
  Block ahead(const For& loop, const Expr& at, SourceLoc loc,
              FunctionRef<Block(const Stmt&, const Buffer&)> make) const {
    Block slice = sliceOf(loop.body, [&](const Stmt& stmt) { return tileOf(stmt) != nullptr; });
    slice = rewrite(
        slice, [&](const Stmt& stmt) { return tileOf(stmt) ? std::optional(make(stmt, tileOf(stmt))) : std::nullopt; });
    return guarded(less(at, loop.extent), substitute(freshCopy(slice), {{loop.var, cast(loop.var.type(), at)}}), loc);
  }

  std::optional<Block> withRing(const For& loop, const Site& site, SourceLoc loc) {
    int slots = slotsFor(ctx_, ctx_.frugality == Frugality::None ? std::max(loop.stages, 2) : loop.stages);
    if (slots < 2) return std::nullopt;
    std::unordered_map<Buffer, Buffer> rings;
    for (const auto& [fill, tile] : fills_) rings[tile] = addRing(kernel_, tile, slots);
    auto fillsOf = [&](const Expr& at) {
      Expr slot = makeVar("slot");
      Block block = ahead(loop, at, loc, [&](const Stmt& fill, const Buffer& tile) {
        return redirect({asAsyncFill(fill)}, tile, rings[tile], {slot});
      });
      block = substitute(block, {{slot, cast(DType::I32, at % slots)}});
      block.push_back(call(isa::asyncCommit(), {}, loc));
      return block;
    };
    Block block;
    // The readers of an earlier run of this loop must be done with the slots.
    if (site.loops > 0) block.emplace_back(Sync{}, loc);
    block.push_back(loopOver("first", slots - 1, LoopKind::Unrolled, loc, fillsOf));

    Block body{call(isa::asyncWait(), {makeInt(slots - 2)}, loc)};
    if (contains(loop.body, &usesDescriptors)) body.push_back(call(isa::proxyFence(true), {}, loc));
    body.emplace_back(Sync{}, loc);
    append(body, fillsOf(loop.var + (slots - 1)));
    Block rest =
        rewrite(loop.body, [&](const Stmt& stmt) { return tileOf(stmt) ? std::optional(Block{}) : std::nullopt; });
    for (const auto& [fill, tile] : fills_)
      rest = redirect(rest, tile, rings[tile], {cast(DType::I32, loop.var % slots)});
    append(body, rest);
    block.emplace_back(For{loop.var, loop.extent, body, loop.kind}, loc);
    return block;
  }

  std::optional<Block> throughRegisters(const For& loop, const Site& site, SourceLoc loc) {
    int64_t bytes = 0;
    for (const auto& [fill, tile] : fills_) bytes += storageBytes(*source_.findTile(tile));
    if (bytes > kStagedBytes * site.threads) return std::nullopt;
    std::unordered_map<Buffer, Buffer> next;
    for (const auto& [fill, tile] : fills_)
      next[tile] = addTile(kernel_, tile->name + "_next", tile->type, Scope::Fragment, staticShape(tile), tile->loc);
    auto loadsOf = [&](const Expr& at, const Stmt* within = nullptr) {
      return ahead(loop, at, loc, [&](const Stmt& fill, const Buffer& tile) {
        bool wanted = !within || contains({*within}, [&](const Stmt& inner) { return tileOf(inner) == tile; });
        return wanted ? redirect({fill}, tile, next[tile]) : Block{};
      });
    };
    auto storeOf = [&](const Stmt& fill, const Buffer& tile) {
      return Block{copyOf(wholeOf(next[tile]), wholeOf(tile), fill.loc())};
    };
    // Storing all tiles at the top takes the fewest barriers; storing each where it was filled lets them share bytes.
    bool inPlace = ctx_.frugality >= Frugality::OneStage;
    Block body;
    if (!inPlace) {
      body = ahead(loop, loop.var, loc, storeOf);
      append(body, loadsOf(loop.var + 1));
    }
    for (const Stmt& stmt : loop.body) {
      bool fills = false;
      append(body, rewrite({stmt}, [&](const Stmt& inner) -> std::optional<Block> {
               if (!tileOf(inner)) return std::nullopt;
               fills = true;
               return inPlace ? storeOf(inner, tileOf(inner)) : Block{};
             }));
      if (inPlace && fills) append(body, loadsOf(loop.var + 1, &stmt));
    }
    Block block = loadsOf(makeInt(0));
    block.emplace_back(For{loop.var, loop.extent, body, loop.kind}, loc);
    return block;
  }

  const PassContext& ctx_;
  const Kernel& source_;
  Kernel kernel_;
  Reaches reaches_{source_.body};
  /// Those of the loop at hand, and their tiles.
  std::vector<std::pair<Stmt, Buffer>> fills_;
  std::unordered_set<const void*> moved_;
  /// Whether the whole kernel uses a tile only in the windows of its fills.
  std::unordered_map<Buffer, bool> windowed_;
};

}  // namespace

Kernel pipelineLoops(const PassContext& ctx, const Kernel& kernel) {
  if (!hasPipelinedLoop(kernel.body)) return kernel;
  Pipeliner pipeliner(ctx, kernel);
  Kernel result = contains(kernel.body, &isProducer) || ctx.frugality >= Frugality::NoRings ? kernel : pipeliner.run();
  pipeliner.explain(kernel.body);
  return result;
}

}  // namespace tlc
