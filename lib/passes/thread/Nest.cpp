#include "Nest.h"

namespace tlc::thread_ir {

Nest Nest::of(const Stmt& stmt) {
  // No unrolled loop is this long, and a few such extents multiply safely.
  constexpr int64_t kLongest = 1 << 20;
  Nest nest;
  for (const For* loop = stmt.as<For>(); loop; loop = loop->body.size() == 1 ? loop->body[0].as<For>() : nullptr) {
    int64_t extent = asInt(loop->extent).value_or(0);
    if (loop->kind == LoopKind::Serial || extent < 1 || extent > kLongest || nest.iterations() > kLongest) break;
    nest.loops.push_back(loop);
  }
  return nest;
}

int64_t Nest::iterations() const {
  int64_t count = 1;
  for (const For* loop : loops) count *= *asInt(loop->extent);
  return count;
}

Expr Nest::counter() const {
  Expr counter = makeInt(0);
  for (const For* loop : loops) counter = counter * *asInt(loop->extent) + cast(DType::I32, loop->var);
  return counter;
}

Block Nest::around(Block body, SourceLoc loc) const {
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop)
    body = {{For{(*loop)->var, (*loop)->extent, std::move(body), (*loop)->kind}, loc}};
  return body;
}

}  // namespace tlc::thread_ir
