#pragma once

#include <optional>
#include <unordered_map>

#include "tlc/ir/Stmt.h"
#include "tlc/support/FunctionRef.h"

namespace tlc {

using ExprMap = std::unordered_map<Expr, Expr>;
using ExprRewriter = FunctionRef<Expr(const Expr&)>;

/// Visits an expression and then its operands. A buffer's own shape, strides and pointer are not operands.
void walk(const Expr& expr, FunctionRef<void(const Expr&)> visit);
bool contains(const Expr& expr, FunctionRef<bool(const Expr&)> matches);
bool uses(const Expr& expr, const Expr& var);
bool readsMemory(const Expr& expr);
/// Rewrites operands first. It shares whatever it leaves alone.
Expr rewrite(const Expr& expr, ExprRewriter rewriter);
/// Replaces variables.
Expr substitute(const Expr& expr, const ExprMap& values);

/// The statement's own expressions, with the origins of its regions and the variables that it binds, but not those of
/// the statements inside it. Null ones are skipped.
void forEachExpr(const Stmt& stmt, FunctionRef<void(const Expr&)> visit);
void forEachRegion(const Stmt& stmt, FunctionRef<void(const Region&)> visit);
void forEachBlock(const Stmt& stmt, FunctionRef<void(const Block&)> visit);
Stmt mapExprs(const Stmt& stmt, ExprRewriter map);
Stmt mapRegions(const Stmt& stmt, FunctionRef<Region(const Region&)> map);
Stmt mapBlocks(const Stmt& stmt, FunctionRef<Block(const Block&)> map);
/// The variables that the statement binds, for its own body or for the rest of its block.
std::vector<Expr> boundBy(const Stmt& stmt);

/// Visits each statement, and then those inside it.
void walk(const Block& block, FunctionRef<void(const Stmt&)> visit);
bool contains(const Block& block, FunctionRef<bool(const Stmt&)> matches);
/// Whether a statement of that struct stands at any depth.
template <class T>
bool containsA(const Block& block) {
  return contains(block, [](const Stmt& stmt) { return stmt.as<T>() != nullptr; });
}
/// Visits every expression node, at any depth.
void walkExprs(const Block& block, FunctionRef<void(const Expr&)> visit);
bool uses(const Block& block, const Expr& var);

/// Replaces statements, inner ones first, by what `rewriter` gives; nullopt keeps one.
Block rewrite(const Block& block, FunctionRef<std::optional<Block>(const Stmt&)> rewriter);
/// Rewrites every expression node, at any depth, operands first.
Block rewriteExprs(const Block& block, ExprRewriter rewriter);
/// Replaces variables, where they are bound as well as where they are used, and in the buffers that depend on them.
Block substitute(const Block& block, const ExprMap& values);
/// A copy with new identities for all that the block binds and allocates.
Block freshCopy(const Block& block);

inline void append(Block& block, const Block& more) { block.insert(block.end(), more.begin(), more.end()); }

}  // namespace tlc
