#include "tlc/ir/Traverse.h"

#include <algorithm>

namespace tlc {
namespace {

/// Calls `f` on each field of type Part, counting the expressions in lists and regions as fields.
template <class Part, class Node, class F>
void forEachField(Node& node, const F& f) {
  std::remove_const_t<Node>::fields(node, [&](const char* /*name*/, auto& field) {
    using Field = std::remove_cvref_t<decltype(field)>;
    constexpr bool kWantsExprs = std::is_same_v<Part, Expr>;
    if constexpr (kWantsExprs && std::is_same_v<Field, Expr>) {
      if (field) f(field);
    } else if constexpr (std::is_same_v<Field, Part>) {
      f(field);
    } else if constexpr (kWantsExprs && std::is_same_v<Field, std::vector<Expr>>) {
      for (auto& expr : field) f(expr);
    } else if constexpr (kWantsExprs && std::is_same_v<Field, Region>) {
      for (auto& expr : field.origin) f(expr);
    } else if constexpr (std::is_same_v<Field, std::vector<Region>>) {
      for (auto& region : field) {
        if constexpr (std::is_same_v<Part, Region>) f(region);
        if constexpr (kWantsExprs) std::ranges::for_each(region.origin, f);
      }
    }
  });
}

template <class Part>
void visitParts(const Stmt& stmt, FunctionRef<void(const Part&)> visit) {
  dispatch(stmt.kind(), [&]<class T>(std::type_identity<T>) { forEachField<Part>(*stmt.as<T>(), visit); });
}

bool identical(const Expr& a, const Expr& b) { return a.node() == b.node(); }
bool identical(const Region& a, const Region& b) {
  return a.buffer == b.buffer && a.extent == b.extent && a.origin == b.origin;
}
bool identical(const Block& a, const Block& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Stmt& x, const Stmt& y) { return x.identity() == y.identity(); });
}

template <class Part>
Stmt mapParts(const Stmt& stmt, FunctionRef<Part(const Part&)> map) {
  std::vector<Part> parts;
  bool changed = false;
  visitParts<Part>(stmt, [&](const Part& part) {
    parts.push_back(map(part));
    changed = changed || !identical(parts.back(), part);
  });
  Stmt result = stmt;
  if (!changed) return result;
  dispatch(stmt.kind(), [&]<class T>(std::type_identity<T>) {
    T node = *stmt.as<T>();
    size_t next = 0;
    forEachField<Part>(node, [&](Part& part) { part = std::move(parts[next++]); });
    result = Stmt(std::move(node), stmt.loc());
  });
  return result;
}

/// Replaces variables and buffers. A buffer whose pointer, shape or base changes becomes a new buffer.
class Substitution {
 public:
  Substitution(const ExprMap& values, std::unordered_map<Buffer, Buffer> buffers)
      : values_(values), buffers_(std::move(buffers)) {}

  Block apply(const Block& block) {
    return rewrite(block, [&](const Stmt& stmt) -> std::optional<Block> {
      if (const auto* alloc = stmt.as<Alloc>()) return Block{{Alloc{apply(alloc->buffer)}, stmt.loc()}};
      Stmt mapped = mapRegions(stmt, [&](const Region& r) { return Region{apply(r.buffer), r.origin, r.extent}; });
      return Block{mapExprs(mapped, [&](const Expr& expr) { return apply(expr); })};
    });
  }

 private:
  Expr apply(const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) {
      if (node.is(Op::Var)) return values_.contains(node) ? values_.at(node) : node;
      Buffer buffer = node.buffer() ? apply(node.buffer()) : nullptr;
      if (buffer == node.buffer()) return node;
      return node.is(Op::Load) ? load(buffer, node.args()) : addressOf(buffer, node.args());
    });
  }

  Buffer apply(const Buffer& buffer) {
    if (auto found = buffers_.find(buffer); found != buffers_.end()) return found->second;
    if (!buffer->pointer && !buffer->base) return buffer;
    BufferNode node = *buffer;
    if (node.pointer) node.pointer = apply(node.pointer);
    if (node.base) node.base = apply(node.base);
    for (Expr& extent : node.shape) extent = apply(extent);
    for (Expr& stride : node.strides) stride = apply(stride);
    bool same = node.pointer == buffer->pointer && node.base == buffer->base && node.shape == buffer->shape &&
                node.strides == buffer->strides;
    if (same) return buffers_[buffer] = buffer;
    return buffers_[buffer] = makeBuffer(std::move(node));
  }

  const ExprMap& values_;
  std::unordered_map<Buffer, Buffer> buffers_;
};

/// Only a buffer made from a pointer can depend on what a kernel binds.
bool bufferUses(const Buffer& buffer, const Expr& var) {
  if (!buffer || !storageOf(buffer)->pointer) return false;
  auto usesVar = [&](const Expr& expr) { return uses(expr, var); };
  return usesVar(storageOf(buffer)->pointer) || std::ranges::any_of(buffer->shape, usesVar) ||
         std::ranges::any_of(buffer->strides, usesVar);
}

}  // namespace

void walk(const Expr& expr, FunctionRef<void(const Expr&)> visit) {
  visit(expr);
  for (const Expr& arg : expr.args()) walk(arg, visit);
}

bool contains(const Expr& expr, FunctionRef<bool(const Expr&)> matches) {
  if (matches(expr)) return true;
  for (const Expr& arg : expr.args())
    if (contains(arg, matches)) return true;
  return false;
}

bool readsMemory(const Expr& expr) {
  return expr.namesBuffer() && (expr.is(Op::Load) || std::ranges::any_of(expr.args(), readsMemory));
}

bool uses(const Expr& expr, const Expr& var) {
  return contains(expr, [&](const Expr& node) { return node.node() == var.node() || bufferUses(node.buffer(), var); });
}

Expr rewrite(const Expr& expr, ExprRewriter rewriter) {
  std::vector<Expr> args;
  for (size_t i = 0; i < expr.args().size(); ++i) {
    Expr arg = rewrite(expr.arg(i), rewriter);
    if (identical(arg, expr.arg(i))) continue;
    if (args.empty()) args = expr.args();
    args[i] = std::move(arg);
  }
  if (args.empty()) return rewriter(expr);
  return rewriter(withArgs(expr, std::move(args)));
}

Expr substitute(const Expr& expr, const ExprMap& values) {
  if (values.empty()) return expr;
  if (expr.is(Op::Var)) {
    auto found = values.find(expr);
    return found == values.end() ? expr : found->second;
  }
  std::vector<Expr> args;
  for (size_t i = 0; i < expr.args().size(); ++i) {
    Expr arg = substitute(expr.arg(i), values);
    if (identical(arg, expr.arg(i))) continue;
    if (args.empty()) args = expr.args();
    args[i] = std::move(arg);
  }
  return args.empty() ? expr : withArgs(expr, std::move(args));
}

void forEachExpr(const Stmt& stmt, FunctionRef<void(const Expr&)> visit) { visitParts<Expr>(stmt, visit); }
void forEachRegion(const Stmt& stmt, FunctionRef<void(const Region&)> visit) { visitParts<Region>(stmt, visit); }
void forEachBlock(const Stmt& stmt, FunctionRef<void(const Block&)> visit) { visitParts<Block>(stmt, visit); }
Stmt mapExprs(const Stmt& stmt, ExprRewriter map) { return mapParts<Expr>(stmt, map); }
Stmt mapRegions(const Stmt& stmt, FunctionRef<Region(const Region&)> map) { return mapParts<Region>(stmt, map); }
Stmt mapBlocks(const Stmt& stmt, FunctionRef<Block(const Block&)> map) { return mapParts<Block>(stmt, map); }

std::vector<Expr> boundBy(const Stmt& stmt) {
  if (const auto* let = stmt.as<Let>()) return {let->var};
  if (const auto* loop = stmt.as<For>()) return {loop->var};
  if (const auto* loop = stmt.as<Parallel>()) return loop->vars;
  if (const auto* call = stmt.as<Call>(); call && call->result) return {call->result};
  if (const auto* atomic = stmt.as<Atomic>(); atomic && atomic->result) return {atomic->result};
  return {};
}

void walk(const Block& block, FunctionRef<void(const Stmt&)> visit) {
  for (const Stmt& stmt : block) {
    visit(stmt);
    forEachBlock(stmt, [&](const Block& inner) { walk(inner, visit); });
  }
}

bool contains(const Block& block, FunctionRef<bool(const Stmt&)> matches) {
  for (const Stmt& stmt : block) {
    bool found = matches(stmt);
    forEachBlock(stmt, [&](const Block& inner) { found = found || contains(inner, matches); });
    if (found) return true;
  }
  return false;
}

void walkExprs(const Block& block, FunctionRef<void(const Expr&)> visit) {
  walk(block, [&](const Stmt& stmt) { forEachExpr(stmt, [&](const Expr& expr) { walk(expr, visit); }); });
}

bool uses(const Block& block, const Expr& var) {
  return contains(block, [&](const Stmt& stmt) {
    bool found = false;
    forEachExpr(stmt, [&](const Expr& expr) { found = found || uses(expr, var); });
    forEachRegion(stmt, [&](const Region& region) { found = found || bufferUses(region.buffer, var); });
    return found;
  });
}

Block rewrite(const Block& block, FunctionRef<std::optional<Block>(const Stmt&)> rewriter) {
  Block result;
  result.reserve(block.size());
  for (const Stmt& original : block) {
    Stmt stmt = mapBlocks(original, [&](const Block& inner) { return rewrite(inner, rewriter); });
    if (std::optional<Block> replacement = rewriter(stmt)) {
      append(result, *replacement);
    } else {
      result.push_back(std::move(stmt));
    }
  }
  return result;
}

Block rewriteExprs(const Block& block, ExprRewriter rewriter) {
  return rewrite(block, [&](const Stmt& stmt) -> std::optional<Block> {
    return Block{mapExprs(stmt, [&](const Expr& expr) { return rewrite(expr, rewriter); })};
  });
}

Block substitute(const Block& block, const ExprMap& values) { return Substitution(values, {}).apply(block); }

Block freshCopy(const Block& block) {
  ExprMap values;
  std::unordered_map<Buffer, Buffer> buffers;
  walk(block, [&](const Stmt& stmt) {
    for (const Expr& var : boundBy(stmt)) values.emplace(var, makeVar(var.name(), var.type()));
    if (const auto* alloc = stmt.as<Alloc>()) buffers.emplace(alloc->buffer, makeBuffer(*alloc->buffer));
  });
  return Substitution(values, std::move(buffers)).apply(block);
}

}  // namespace tlc
