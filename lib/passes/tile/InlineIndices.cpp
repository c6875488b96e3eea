// Substitutes small integer bindings that read no memory, so that later passes see how each index depends on loops and
// threads, and simplifies:  row = by * 64;  A[row + i]  =>  A[by * 64 + i]
#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/ir/Building.h"

namespace tlc {
namespace {

constexpr int kLargestInlined = 48;

bool isSmallIndex(const Expr& value) {
  int nodes = 0;
  return !contains(
      value, [&](const Expr& node) { return ++nodes > kLargestInlined || node.buffer() || isFloat(node.type()); });
}

bool guardsCollective(const Block& body, const Expr& var) {
  return contains(body, [&](const Stmt& stmt) {
    return stmt.as<If>() && uses(stmt.as<If>()->condition, var) && holdsCollective({stmt});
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
    if (value.is(Op::And) && !isSmallIndex(value) && guardsCollective(kernel.body, let->var)) {
      // Only the part on data stays bound, so that a branch on the whole shows its range of threads.
      Expr onThread = makeBool(true), rest = makeBool(true), guard = makeVar(let->var.name(), DType::Bool);
      separateByThread(value, kernel.thread, onThread, rest);
      if (isTrue(onThread) || uses(rest, kernel.thread)) return std::nullopt;
      values.emplace(let->var, both(onThread, guard));
      return Block{{Let{guard, rest}, stmt.loc()}};
    }
    if (!isSmallIndex(value)) return std::nullopt;
    values.emplace(let->var, value);
    return Block{};
  });
  Kernel result = kernel;
  result.body = simplify(substitute(body, values), ctx.factsFor(kernel));
  return result;
}

}  // namespace tlc
