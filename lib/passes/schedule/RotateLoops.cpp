// Lets the arithmetic between two warpgroup products run under the second product of the iteration before. With E2 the
// statements that touch G2's accumulator or write its operand, and E1 the rest:
//
//     for j: G1(j); E(j); G2(j)   =>   G1(0); E(0)
//                                      for j from 1: issue G1(j); issue G2(j-1); wait 1; E1(j); wait 0; E2(j)
//                                      G2(last)
//
// G2 takes A from registers, and B from a tile that a producer fills for it alone.
#include <algorithm>

#include "common/Product.h"
#include "common/Slice.h"
#include "schedule/Budget.h"
#include "schedule/Fills.h"
#include "schedule/ProducedTiles.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

struct Parts {
  Block head;    // Up to the end of G1.
  Block middle;  // E, in the source's order.
  Block early, late;
  Block tail;  // G2, its fill, and the bindings that they need.
};

class Rotator {
 public:
  Rotator(const PassContext& ctx, const Kernel& kernel)
      : ctx_(ctx), kernel_(kernel), produced_(findProducedTiles(ctx, kernel)) {}

  std::optional<Block> rotate(const Stmt& stmt) const {
    const auto* loop = stmt.as<For>();
    std::optional<Parts> parts =
        loop && loop->stages > 0 && !mayJumpOut(loop->body) ? divide(loop->body) : std::nullopt;
    if (!parts) return std::nullopt;
    SourceLoc loc = stmt.loc();
    Block block;
    Expr steps = loop->extent;
    if (readsMemory(steps)) {
      steps = makeVar("steps", steps.type());
      block.emplace_back(Let{steps, loop->extent}, loc);
    }
    auto at = [&](const Block& part, const Expr& index) { return substitute(freshCopy(part), {{loop->var, index}}); };
    auto issued = [](const Block& part) {
      return rewrite(part, [](const Stmt& inner) -> std::optional<Block> {
        if (!isWarpgroupProduct(inner)) return std::nullopt;
        Gemm gemm = *inner.as<Gemm>();
        gemm.async = true;
        return Block{{gemm, inner.loc()}};
      });
    };
    Block first = parts->head;
    append(first, parts->middle);
    Block all = at(first, makeInt(0, steps.type()));

    Expr before = makeVar(loop->var.name(), loop->var.type());
    Block body = issued(parts->head);
    append(body, at(issued(parts->tail), before));
    body.push_back(call(isa::wgmmaWait(), {makeInt(1)}, loc));
    append(body, withWait(*parts, steps, loc));
    append(body, parts->late);
    all.emplace_back(For{before, steps - 1, at(body, before + 1), loop->kind, loop->stages}, loc);
    append(all, at(parts->tail, steps - 1));
    append(block, guarded(less(0, steps), all, loc));
    return block;
  }

 private:
  /// Left alone, ptxas lifts the second wait to near the start of E1. So the wait stands behind a fence, part of the
  /// way through E1's last large loop, whose other part then mixes with E2.
  Block withWait(const Parts& parts, const Expr& steps, SourceLoc loc) const {
    const Block& early = parts.early;
    auto isLarge = [](const Stmt& stmt) {
      const auto* loop = stmt.as<Parallel>();
      auto isSlow = [](const Expr& node) { return node.op() >= Op::Div && node.op() < Op::ExactAdd; };
      const auto* write =
          loop && !loop->pinned && !loop->layout && !loop->body.empty() ? loop->body.back().as<Store>() : nullptr;
      return write && loop->vars.size() == 2 && asInt(loop->extents[1]).value_or(1) % 32 == 0 &&
             contains(write->value, isSlow);
    };
    Stmt wait = waitForAllProducts(loc), fence = call(isa::scheduleFence(), {}, loc);
    // It pays where G2 is long and the groups run free; with three groups, or uneven loops, they take turns instead.
    bool pays = kernel_.threads == 256 && steps.is(Op::Const) &&
                registersOf(kernel_, parts.tail.back().as<Gemm>()->c.buffer) >= 64;
    int64_t quarters = std::clamp<int64_t>(ctx_.choice("overlap").value_or(pays), 0, 4);
    auto large = std::find_if(early.rbegin(), early.rend(), isLarge);
    Block result = early;
    if (quarters == 0 || large == early.rend()) {
      result.push_back(wait);
      return result;
    }
    Parallel first = *large->as<Parallel>(), second = *freshCopy({*large}).front().as<Parallel>();
    int64_t columns = *asInt(first.extents[1]), cut = columns / 4 * quarters;
    first.extents[1] = makeInt(cut);
    second.extents[1] = makeInt(columns - cut);
    second.body = substitute(second.body, {{second.vars[1], second.vars[1] + cut}});
    auto at = result.erase(result.begin() + (large.base() - early.begin() - 1));
    at = result.insert(at, {{first, large->loc()}, fence, wait});
    if (cut < columns) result.insert(at + 3, {second, large->loc()});
    return result;
  }

  bool isProduced(const Buffer& tile) const { return std::ranges::count(produced_, tile, &ProducedTile::tile) > 0; }

  std::optional<Parts> divide(const Block& body) const {
    auto firstProduct = std::ranges::find_if(body, isWarpgroupProduct);
    if (body.empty() || !isWarpgroupProduct(body.back()) || firstProduct == body.end() - 1) return std::nullopt;
    const Gemm& second = *body.back().as<Gemm>();
    if (second.a.buffer->scope != Scope::Fragment || !isFalse(second.clear) || !isProduced(second.b.buffer))
      return std::nullopt;
    auto headEnd = std::find_if_not(firstProduct, body.end() - 1, isWarpgroupProduct);
    auto inTail = [&](const Stmt& stmt) {
      return stmt.identity() == body.back().identity() || filledTile(ctx_, stmt) == second.b.buffer;
    };
    Parts parts;
    for (auto stmt = body.begin(); stmt != body.end(); ++stmt)
      if (!inTail(*stmt)) (stmt < headEnd ? parts.head : parts.middle).push_back(*stmt);
    parts.tail = sliceOf(body, inTail);
    auto isOddProduct = [](const Stmt& stmt) {
      return stmt.as<Gemm>() && (stmt.as<Gemm>()->async || stmt.as<Gemm>()->a.buffer->scope != Scope::Shared);
    };
    auto orders = [](const Stmt& stmt) { return stmt.as<Gemm>() || stmt.as<Call>() || stmt.as<Atomic>(); };
    auto isPlain = [&](const Stmt& stmt) { return inTail(stmt) || stmt.as<Let>(); };
    if (second.async || contains(parts.head, isOddProduct) || contains(Block(body.begin(), firstProduct), orders) ||
        contains(parts.middle, orders) || !std::ranges::all_of(parts.tail, isPlain) ||
        std::ranges::count_if(parts.tail, inTail) != 2 || touches(parts.middle, second.b.buffer) ||
        conflict(ctx_, parts.tail, withoutBindings(parts.head, parts.tail)))
      return std::nullopt;

    // The cast that feeds G2 waits too, or two copies of its result would be live at once.
    Block feeders;
    for (const Stmt& stmt : parts.middle)
      if (writes({stmt}, second.a.buffer)) feeders.push_back(stmt);
    for (const Stmt& stmt : parts.middle) {
      bool feeds = stmt.as<Copy>() && reads(feeders, stmt.as<Copy>()->destination.buffer);
      bool late =
          touches({stmt}, second.c.buffer) || writes({stmt}, second.a.buffer) || conflict(ctx_, parts.late, {stmt});
      (late || (feeds && !mustPrecedeLater(stmt, parts.middle, second)) ? parts.late : parts.early).push_back(stmt);
    }
    return parts.early.empty() ? std::nullopt : std::optional(parts);
  }

  /// The tail has its own copies of the bindings that it shares with the head.
  static Block withoutBindings(const Block& head, const Block& tail) {
    ExprMap constants;
    for (const Stmt& stmt : tail)
      if (const auto* let = stmt.as<Let>()) constants.emplace(let->var, makeVar("copy", let->var.type()));
    return substitute(head, constants);
  }

  /// Whether delaying the statement would drag others after it that could otherwise run early.
  bool mustPrecedeLater(const Stmt& stmt, const Block& middle, const Gemm& second) const {
    auto own = std::ranges::find(middle, stmt.identity(), &Stmt::identity);
    return std::any_of(own + 1, middle.end(), [&](const Stmt& later) {
      return !touches({later}, second.c.buffer) && !writes({later}, second.a.buffer) && conflict(ctx_, {stmt}, {later});
    });
  }

  const PassContext& ctx_;
  const Kernel& kernel_;
  std::vector<ProducedTile> produced_;
};

}  // namespace

Kernel rotateLoops(const PassContext& ctx, const Kernel& kernel) {
  if (!ctx.target.has(Feature::WarpgroupMma) || !containsA<Gemm>(kernel.body)) return kernel;
  // Both accumulators and the operand are live at once.
  int needed = registersNeeded(kernel);
  Budget budget = planBudget(ctx, kernel, ctx.target.sharedBytes, false);
  bool fits = budget.consumerRegisters == 0 ? needed <= 240 : needed <= budget.consumerRegisters + 4;
  if (ctx.choice("rotate").value_or(fits) == 0) return kernel;
  Rotator rotator(ctx, kernel);
  Kernel result = kernel;
  result.body =
      simplify(rewrite(kernel.body, [&](const Stmt& stmt) { return rotator.rotate(stmt); }), ctx.factsFor(kernel));
  return result;
}

}  // namespace tlc
