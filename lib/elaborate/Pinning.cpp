// A parallel loop is pinned when its body depends on the thread that runs it: it reads the thread index or a value that
// differs between threads, writes a local from outside, or shuffles. Values are followed without regard to order.

#include <unordered_set>

#include "Builder.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Instruction.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

class Dependence {
 public:
  explicit Dependence(const Kernel& kernel) : varying_{kernel.thread.node()} {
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

 private:
  bool readsVarying(const Stmt& stmt) const {
    bool found = false;
    forEachExpr(stmt, [&](const Expr& expr) {
      found |= contains(expr, [&](const Expr& part) {
        return varying_.contains(part.buffer() ? static_cast<const void*>(storageOf(part.buffer()).get())
                                               : part.node());
      });
    });
    return found;
  }

  /// `divergent`: the threads that are here may not all run this block, or not equally often.
  void follow(const Block& block, bool divergent) {
    for (const Stmt& stmt : block) {
      const auto* loop = stmt.as<Parallel>();
      if (loop && !pins(*loop)) continue;
      bool varies = loop || readsVarying(stmt) || isPerThread(stmt);
      if (const auto* atomic = stmt.as<Atomic>()) varies |= atomic->op != AtomicOp::Load;
      if (varies)
        for (const Expr& var : boundBy(stmt)) varying_.insert(var.node());
      for (const Access& access : varies || divergent ? ownAccesses(stmt) : std::vector<Access>())
        if (access.writes && access.buffer->scope == Scope::Local) varying_.insert(storageOf(access.buffer).get());
      forEachBlock(stmt, [&](const Block& inner) {
        // A guard around collective work chooses a group, within which the threads agree.
        bool collective = !loop && contains(inner, [](const Stmt& each) { return each.kind() >= StmtKind::Parallel; });
        bool leaves = (stmt.as<For>() || stmt.as<While>()) && contains(inner, [&](const Stmt& each) {
                        return each.as<If>() && readsVarying(each) && mayJumpOut({each});
                      });
        follow(inner, divergent || ((varies || leaves) && !collective));
      });
    }
  }

  /// Variables and local buffers.
  std::unordered_set<const void*> varying_;
};

bool countsThreads(const Block& block) {
  bool counts = false;
  for (const Stmt& stmt : block) {
    const auto* loop = stmt.as<Parallel>();
    counts |= loop ? loop->pinned : stmt.as<Atomic>() || stmt.as<Call>() || stmt.as<Threads>();
    if (!loop) forEachBlock(stmt, [&](const Block& inner) { counts |= countsThreads(inner); });
  }
  return counts;
}

}  // namespace

bool pinLoops(Kernel& kernel) {
  Dependence dependence(kernel);
  kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) -> std::optional<Block> {
    const auto* loop = stmt.as<Parallel>();
    if (!loop || !dependence.pins(*loop)) return std::nullopt;
    Parallel pinned = *loop;
    pinned.pinned = true;
    return Block{Stmt(std::move(pinned), stmt.loc())};
  });
  return countsThreads(kernel.body) || uses(kernel.body, kernel.thread);
}

}  // namespace tlc::python
