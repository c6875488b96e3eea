// Substitutes small integer bindings that read no memory, so that later passes see how each index depends on loops and
// threads, and simplifies:  row = by * 64;  A[row + i]  =>  A[by * 64 + i]
#include "common/Building.h"
#include "tile/TilePasses.h"

namespace tlc {
namespace {

constexpr int kLargestInlined = 48;

bool isSmallIndex(const Expr& value) {
  int nodes = 0;
  return !contains(value, [&](const Expr& node) {
    return ++nodes > kLargestInlined || node.buffer() || isFloat(node.type());
  });
}

}  // namespace

Kernel inlineIndices(const PassContext& ctx, const Kernel& kernel) {
  // A variable that is bound in several places may have several values.
  std::unordered_map<Expr, int> bindings;
  walk(kernel.body, [&](const Stmt& stmt) {
    for (const Expr& var : boundBy(stmt)) ++bindings[var];
  });
  ExprMap values;
  Block body = rewrite(kernel.body, [&](const Stmt& stmt) -> std::optional<Block> {
    const auto* let = stmt.as<Let>();
    if (!let || bindings[let->var] > 1) return std::nullopt;
    Expr value = substitute(let->value, values);
    if (!isSmallIndex(value)) return std::nullopt;
    values.emplace(let->var, value);
    return Block{};
  });
  Kernel result = kernel;
  result.body = simplify(substitute(body, values), ctx.factsFor(kernel));
  return result;
}

}  // namespace tlc
