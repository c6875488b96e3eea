// `for i, j in T.Parallel(m, n): sums[i] += x[i, j]` reads like a reduction, and keeps one term of each row or a few.

#include "Rewrites.h"

#include <unordered_set>

#include "tlc/ir/Traverse.h"

namespace tlc::python {

void warnOfLostUpdates(const Kernel& kernel, Diagnostics& diagnostics) {
  walk(kernel.body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<Parallel>();
    if (!loop || loop->pinned || kernel.threads == 1) return;
    std::unordered_set<Expr> bound;
    // A condition may pick one iteration, so only the statements that all of them run are looked at.
    for (const Stmt& inner : loop->body) {
      const auto* store = inner.as<Store>();
      for (size_t axis = 0; axis < loop->vars.size(); ++axis) {
        const Expr& var = loop->vars[axis];
        auto follows = [&](const Expr& expr) {
          return contains(expr, [&](const Expr& node) {
            return node == var || bound.contains(node) || (node.buffer() && node.buffer()->scope == Scope::Local);
          });
        };
        if (!store || store->place.buffer()->scope == Scope::Local || storageOf(store->place.buffer())->pointer ||
            asInt(loop->extents[axis]).value_or(2) < 2 || follows(store->place) || !follows(store->value) ||
            !contains(store->value, [&](const Expr& node) { return node == load(store->place); }))
          continue;
        diagnostics.warn(inner.loc(), "lost-update",
                         fmt::format("iterations with different '{}' update the same element of '{}' in no order, and "
                                     "updates will be lost; use a reduction, T.alloc_reducer or an atomic",
                                     var.name(), store->place.buffer()->name));
        break;
      }
      for (const Expr& var : boundBy(inner)) bound.insert(var);
    }
  });
}

}  // namespace tlc::python
