// In TileLang an iteration runs on the thread that owns the element of a fragment that it writes, so those that share
// an element run one after another, and programs accumulate that way:
//
//     for i, j in T.Parallel(m, n): row[i] += X[i, j]
//
// Such stores become the updates of a reducer, which suit any layout.

#include "Rewrites.h"

#include <algorithm>

#include "tlc/ir/Atomics.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

/// `place = op(place, x)` on a fragment, as an update by x.
std::optional<Atomic> updateOf(const Stmt& stmt) {
  const auto* store = stmt.as<Store>();
  if (!store || store->place.buffer()->scope != Scope::Fragment) return std::nullopt;
  const Expr& value = store->value;
  if (value.is(Op::Sub) && value.arg(0) == load(store->place))
    return Atomic{AtomicOp::Add, store->place, apply(Op::Neg, {value.arg(1)})};
  for (AtomicOp op : {AtomicOp::Add, AtomicOp::Min, AtomicOp::Max, AtomicOp::And, AtomicOp::Or, AtomicOp::Xor})
    for (size_t side = 0; side < 2 && reductionOf(op) == value.op(); ++side)
      if (value.arg(side) == load(store->place)) return Atomic{op, store->place, value.arg(1 - side)};
  return std::nullopt;
}

/// Whether iterations that differ along some axis name the same place, and no `==` picks one of them.
bool isShared(const Parallel& loop, const Expr& place) {
  std::vector<Expr> opaque, picked;
  walk(loop.body, [&](const Stmt& stmt) {
    if (!stmt.as<For>()) std::ranges::copy(boundBy(stmt), std::back_inserter(opaque));
    if (const auto* branch = stmt.as<If>())
      walk(branch->condition, [&](const Expr& part) { part.is(Op::Eq) ? picked.push_back(part) : void(); });
  });
  if (readsMemory(place) || std::ranges::any_of(opaque, [&](const Expr& var) { return uses(place, var); }))
    return false;
  for (size_t axis = 0; axis < loop.vars.size(); ++axis) {
    auto usesAxis = [&](const Expr& expr) { return uses(expr, loop.vars[axis]); };
    if (!isInt(loop.extents[axis], 1) && !usesAxis(place) && std::ranges::none_of(picked, usesAxis)) return true;
  }
  return false;
}

/// Whether the loop does nothing with the fragment but update it by that operation.
bool onlyUpdates(const Parallel& loop, const Buffer& fragment, AtomicOp op) {
  auto touches = [&](const Expr& expr) {
    return contains(expr,
                    [&](const Expr& part) { return part.buffer() && storageOf(part.buffer()) == storageOf(fragment); });
  };
  return !contains(loop.body, [&](const Stmt& stmt) {
    if (auto update = updateOf(stmt); update && update->place.buffer() == fragment)
      return update->op != op || touches(update->value);
    bool found = false;
    forEachExpr(stmt, [&](const Expr& expr) { found |= touches(expr); });
    return found;
  });
}

std::optional<Block> asReduction(const Kernel& kernel, const Stmt& stmt) {
  const auto* loop = stmt.as<Parallel>();
  if (!loop || loop->layout) return std::nullopt;
  std::vector<Buffer> reduced;
  walk(loop->body, [&](const Stmt& each) {
    auto update = updateOf(each);
    if (!update) return;
    const Buffer& fragment = update->place.buffer();
    // A loop over a fragment that the source lays out is pinned to its owners instead.
    const std::optional<Layout>& layout = kernel.findTile(storageOf(fragment))->layout;
    if ((!layout || layout->isReplicated()) && !uses(update->place, kernel.thread) && isShared(*loop, update->place) &&
        onlyUpdates(*loop, fragment, update->op))
      reduced.push_back(fragment);
  });
  if (reduced.empty()) return std::nullopt;
  return rewrite(Block{stmt}, [&](const Stmt& each) -> std::optional<Block> {
    auto update = updateOf(each);
    if (!update || std::ranges::count(reduced, update->place.buffer()) == 0) return std::nullopt;
    return Block{Stmt(*update, each.loc())};
  });
}

}  // namespace

void reduceAccumulations(Kernel& kernel) {
  kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) { return asReduction(kernel, stmt); });
}

}  // namespace tlc::python
