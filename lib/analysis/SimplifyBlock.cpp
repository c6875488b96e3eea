// Simplifies statements in two sweeps: forward with facts, and backward to drop what nothing uses.

#include <algorithm>
#include <unordered_set>

#include "tlc/analysis/Arithmetic.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

void simplifyInto(Block& result, const Block& block, Facts& facts);

/// Whether a Break or Continue acts on the loop with this body.
bool jumpsInLoop(const Block& body) {
  return std::ranges::any_of(body, [](const Stmt& stmt) {
    if (const auto* jump = stmt.as<Jump>()) return jump->kind != JumpKind::Return;
    bool found = false;
    if (!stmt.as<For>() && !stmt.as<While>())
      forEachBlock(stmt, [&](const Block& inner) { found = found || jumpsInLoop(inner); });
    return found;
  });
}

/// What the block binds becomes visible to later statements, which may bind the same again; so it is renamed.
void inlineInto(Block& result, const Block& block, Facts facts) {
  Block simple;
  simplifyInto(simple, block, facts);
  bool binds = std::ranges::any_of(simple, [](const Stmt& stmt) {
    return stmt.as<Alloc>() || (!stmt.as<For>() && !stmt.as<Parallel>() && !boundBy(stmt).empty());
  });
  append(result, binds ? freshCopy(simple) : simple);
}

void simplifyInto(Block& result, const Block& block, Facts& facts) {
  for (const Stmt& original : block) {
    if (!result.empty() && result.back().as<Jump>()) return;
    std::vector<Expr> bound = boundBy(original);
    Stmt stmt = mapExprs(original, [&](const Expr& expr) {
      return std::ranges::find(bound, expr) != bound.end() ? expr : facts.simplify(expr);
    });
    if (const auto* branch = stmt.as<If>(); branch && branch->condition.is(Op::Const)) {
      inlineInto(result, isTrue(branch->condition) ? branch->then : branch->otherwise, facts);
      continue;
    }
    if (const auto* loop = stmt.as<For>()) {
      if (facts.range(loop->extent).max <= 0) continue;
      if (isInt(loop->extent, 1) && !jumpsInLoop(loop->body)) {
        // The binding stays only if a buffer's pointer needs it.
        Block body{{Let{loop->var, makeInt(0, loop->var.type())}, stmt.loc()}};
        append(body, loop->body);
        inlineInto(result, body, facts);
        continue;
      }
    }
    if (const auto* loop = stmt.as<While>(); loop && isFalse(loop->condition)) continue;
    result.push_back(mapBlocks(stmt, [&](const Block& inner) {
      Block simple;
      Facts innerFacts = facts.inside(stmt, inner);
      simplifyInto(simple, inner, innerFacts);
      return simple;
    }));
    facts.pass(result.back());
  }
}

class Sweeper {
 public:
  Block sweep(const Block& block) {
    Block result;
    result.reserve(block.size());
    for (auto next = block.rbegin(); next != block.rend(); ++next) {
      Stmt stmt = mapBlocks(*next, [&](const Block& inner) { return sweep(inner); });
      if (isNeedless(stmt)) continue;
      if (const auto* branch = stmt.as<If>(); branch && branch->then.empty())
        stmt = Stmt(If{Facts().simplify(negate(branch->condition)), branch->otherwise}, stmt.loc());
      forEachExpr(stmt, [&](const Expr& expr) { mark(expr); });
      forEachRegion(stmt, [&](const Region& region) { mark(region.buffer); });
      result.push_back(std::move(stmt));
    }
    std::ranges::reverse(result);
    return result;
  }

 private:
  bool isNeedless(const Stmt& stmt) const {
    if (const auto* let = stmt.as<Let>()) return !used_.contains(let->var.node());
    if (const auto* alloc = stmt.as<Alloc>()) return !used_.contains(alloc->buffer.get());
    if (const auto* threads = stmt.as<Threads>()) return threads->body.empty() && threads->role == Role::None;
    bool empty = stmt.as<If>() || stmt.as<For>() || stmt.as<Parallel>() || stmt.as<Step>();
    forEachBlock(stmt, [&](const Block& inner) { empty = empty && inner.empty(); });
    return empty;
  }

  void mark(const Expr& expr) {
    if (!expr) return;
    if (expr.is(Op::Var)) used_.insert(expr.node());
    if (expr.buffer()) mark(expr.buffer());
    for (const Expr& arg : expr.args()) mark(arg);
  }

  void mark(const Buffer& buffer) {
    if (!used_.insert(buffer.get()).second) return;
    if (buffer->base) mark(buffer->base);
    mark(buffer->pointer);
    mark(buffer->safeValue);
    for (const Expr& extent : buffer->shape) mark(extent);
    for (const Expr& stride : buffer->strides) mark(stride);
  }

  /// Variables and buffers.
  std::unordered_set<const void*> used_;
};

}  // namespace

Block simplify(const Block& block, Facts facts) {
  Block result;
  simplifyInto(result, block, facts);
  return Sweeper().sweep(result);
}

}  // namespace tlc
