#include "common/Dependence.h"

#include "tlc/analysis/Effects.h"

namespace tlc {

Dependence::Dependence(const Block& body, FunctionRef<bool(const Expr&)> isSource, bool opaqueIsSource)
    : opaqueIsSource_(opaqueIsSource) {
  walkExprs(body, [&](const Expr& node) {
    if (isSource(node)) sources_.insert(node);
  });
  auto known = [&] { return sources_.size() + locals_.size() + controlled_.size(); };
  for (size_t before = 0; before != known() + 1;) {
    before = known() + 1;
    follow(body, false);
  }
}

bool Dependence::affects(const Expr& expr) const {
  return contains(expr, [&](const Expr& node) {
    if (sources_.contains(node)) return true;
    if (!node.buffer()) return false;
    Buffer storage = storageOf(node.buffer());
    return locals_.contains(storage) || (storage->pointer && affects(storage->pointer));
  });
}

bool Dependence::affects(const Stmt& stmt) const {
  bool found = false;
  forEachExpr(stmt, [&](const Expr& expr) { found = found || affects(expr); });
  forEachRegion(stmt, [&](const Region& region) { found = found || affects(addressOf(region.buffer, {})); });
  return found;
}

bool Dependence::follow(const Block& block, bool controlled) {
  bool leaves = false;
  for (const Stmt& stmt : block) {
    controlled = controlled || leaves;
    if (controlled) controlled_.insert(stmt.identity());
    bool opaque = opaqueIsSource_ && (stmt.as<Call>() || stmt.as<Atomic>());
    bool affected = opaque || affects(stmt);
    if (affected)
      for (const Expr& var : boundBy(stmt)) sources_.insert(var);
    if (affected || controlled) {
      for (const Access& access : ownAccesses(stmt))
        if (access.writes && access.buffer->scope == Scope::Local) locals_.insert(storageOf(access.buffer));
    }
    leaves = leaves || (controlled && stmt.as<Jump>());
    bool inner = controlled || affected || (opaqueIsSource_ && (stmt.as<Parallel>() || stmt.as<Threads>()));
    forEachBlock(stmt, [&](const Block& body) {
      if (!follow(body, inner)) return;
      // A jump also decides whether the statements before it run again.
      if (!inner && (stmt.as<For>() || stmt.as<While>())) follow(body, true);
      leaves = leaves || mayJumpOut({stmt});
    });
  }
  return leaves;
}

}  // namespace tlc
