#pragma once

#include <unordered_set>
#include <utility>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Instruction.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {

/// The variables and local buffers that may differ between threads, followed without regard to order.
class VaryingValues {
 public:
  explicit VaryingValues(const Kernel& kernel) : varying_{kernel.thread.node()} {
    for (size_t known = 0; std::exchange(known, varying_.size()) != varying_.size();) follow(kernel.body, false);
  }

  bool pins(const Parallel& loop) const {
    std::unordered_set<Buffer> own;
    bool pinned = false;
    walk(loop.body, [&](const Stmt& stmt) {
      if (const auto* alloc = stmt.as<Alloc>()) own.insert(alloc->buffer);
      pinned |= readsVarying(stmt) || isPerThread(stmt);
      for (const Access& access : ownAccesses(stmt))
        pinned |= access.writes && access.buffer->scope == Scope::Local && !own.contains(storageOf(access.buffer));
    });
    return pinned;
  }

  static bool isPerThread(const Stmt& stmt) {
    const auto* call = stmt.as<Call>();
    return call && (call->instruction->perThread || call->instruction->issuer != Issuer::Thread ||
                    call->instruction->synchronises);
  }

  bool varies(const Expr& expr) const {
    return contains(expr, [&](const Expr& part) {
      return varying_.contains(part.buffer() ? static_cast<const void*>(storageOf(part.buffer()).get()) : part.node());
    });
  }

  bool readsVarying(const Stmt& stmt) const {
    bool found = false;
    forEachExpr(stmt, [&](const Expr& expr) { found |= varies(expr); });
    return found;
  }

 private:
  /// `divergent`: the threads that are here may not all run this block, or not equally often.
  void follow(const Block& block, bool divergent) {
    for (const Stmt& stmt : block) {
      const auto* loop = stmt.as<Parallel>();
      if (loop && !pins(*loop)) continue;
      bool differs = loop || readsVarying(stmt) || isPerThread(stmt);
      if (const auto* atomic = stmt.as<Atomic>()) differs |= atomic->op != AtomicOp::Load;
      if (differs)
        for (const Expr& var : boundBy(stmt)) varying_.insert(var.node());
      for (const Access& access : differs || divergent ? ownAccesses(stmt) : std::vector<Access>())
        if (access.writes && access.buffer->scope == Scope::Local) varying_.insert(storageOf(access.buffer).get());
      forEachBlock(stmt, [&](const Block& inner) {
        // A guard around collective work chooses a group, within which the threads agree.
        bool collective = !loop && contains(inner, [](const Stmt& each) { return each.kind() >= StmtKind::Parallel; });
        bool leaves = (stmt.as<For>() || stmt.as<While>()) && contains(inner, [&](const Stmt& each) {
                        return each.as<If>() && readsVarying(each) && mayJumpOut({each});
                      });
        follow(inner, divergent || ((differs || leaves) && !collective));
      });
    }
  }

  /// Variables and local buffers.
  std::unordered_set<const void*> varying_;
};

}  // namespace tlc::python
