#include "common/Names.h"

#include <functional>

namespace tlc {

void addNamesOf(const Stmt& stmt, std::unordered_set<const void*>& names) {
  for (const Expr& var : boundBy(stmt)) names.insert(var.node());
  if (stmt.as<Alloc>()) names.insert(stmt.as<Alloc>()->buffer.get());
}

void forEachName(const Block& block, FunctionRef<void(const void*)> visit) {
  std::function<void(const Buffer&)> mention;
  auto inspect = [&](const Expr& node) {
    if (node.is(Op::Var)) visit(node.node());
    if (node.buffer()) mention(node.buffer());
  };
  mention = [&](const Buffer& buffer) {
    if (buffer->scope == Scope::Local) visit(storageOf(buffer).get());
    if (!storageOf(buffer)->pointer) return;
    walk(storageOf(buffer)->pointer, inspect);
    for (const auto* list : {&buffer->shape, &buffer->strides})
      for (const Expr& size : *list) walk(size, inspect);
  };
  walkExprs(block, inspect);
  walk(block, [&](const Stmt& stmt) { forEachRegion(stmt, [&](const Region& region) { mention(region.buffer); }); });
}

}  // namespace tlc
