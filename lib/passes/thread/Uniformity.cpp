#include "Uniformity.h"

#include <algorithm>

#include "Queries.h"
#include "tlc/ir/Traverse.h"

namespace tlc::thread_ir {

Expr guardOf(const Stmt& stmt) {
  if (const auto* branch = stmt.as<If>()) return branch->condition;
  if (const auto* loop = stmt.as<While>()) return loop->condition;
  return stmt.as<For>() ? stmt.as<For>()->extent : Expr();
}

Uniformity::Uniformity(const Kernel& kernel) {
  markDivergent(kernel.thread.node());
  for (size_t before = 0; before != varying_.size();) {
    before = varying_.size();
    visit(kernel.body, false);
  }
}

bool Uniformity::varies(const Expr& expr) const {
  return contains(expr, [&](const Expr& node) {
    if (!node.buffer()) return node.is(Op::Var) && varying_.contains(node.node());
    const BufferNode& storage = node.buffer()->base ? *node.buffer()->base : *node.buffer();
    return storage.pointer ? varies(storage.pointer) : varying_.contains(&storage);
  });
}

bool Uniformity::namesThread(const Expr& expr) const {
  if (expr.is(Op::Var)) return onThread_.contains(expr.node());
  if (expr.buffer()) return onThread_.contains(expr.buffer().get());
  return std::ranges::any_of(expr.args(), [&](const Expr& arg) { return namesThread(arg); });
}

void Uniformity::bind(const Expr& var, const Expr& value) {
  if (!varies(value)) return;
  varying_.insert(var.node());
  if (namesThread(value)) onThread_.insert(var.node());
}

bool Uniformity::visit(const Block& block, bool divergent) {
  bool someJumped = false;
  for (const Stmt& stmt : block) {
    // Threads that do not reach a binding never read it, but they may read a buffer that they did not write.
    auto write = [&](const Expr& place, bool valueVaries) {
      if (place.buffer()->scope == Scope::Local && (valueVaries || divergent || someJumped || varies(place)))
        varying_.insert(storageOf(place.buffer()).get());
    };
    if (const auto* let = stmt.as<Let>()) {
      bind(let->var, let->value);
    } else if (const auto* store = stmt.as<Store>()) {
      write(store->place, store->place.buffer()->scope == Scope::Local && varies(store->value));
    } else if (const auto* move = stmt.as<Move>()) {
      write(move->destination, varies(move->source));
    } else if (const auto* atomic = stmt.as<Atomic>()) {
      write(atomic->place, true);
      if (atomic->result) varying_.insert(atomic->result.node());
    } else if (const auto* call = stmt.as<Call>()) {
      for (const Expr& arg : call->args)
        if (arg.is(Op::Address)) write(arg, true);
      if (!call->result || isBarrier(stmt)) continue;
      if (call->instruction->perThread || std::ranges::any_of(call->args, [&](const Expr& arg) { return varies(arg); }))
        varying_.insert(call->result.node());
      if (call->instruction->perThread && call->args.empty()) onThread_.insert(call->result.node());
    } else if (stmt.as<Jump>()) {
      someJumped = someJumped || divergent;
    } else {
      Expr guard = guardOf(stmt);
      const auto* threads = stmt.as<Threads>();
      bool splits = divergent || someJumped || (guard && varies(guard)) || (threads && threads->role == Role::None);
      forEachBlock(stmt, [&](const Block& inner) {
        if (!visit(inner, splits)) return;
        // Threads that left a loop miss the start of its later iterations too.
        if (!splits && guard && !stmt.as<If>()) visit(inner, true);
        someJumped = someJumped || mayJumpOut({stmt});
      });
    }
  }
  return someJumped;
}

}  // namespace tlc::thread_ir
