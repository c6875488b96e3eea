#pragma once

#include <unordered_set>

#include "tlc/ir/Traverse.h"

namespace tlc {

/// Follows a property forward through a kernel: a variable or local buffer has it if it is computed from, or written
/// under the control of, something that has it.
class Dependence {
 public:
  /// `isSource` picks the expression nodes that have the property by themselves. Results of instructions and atomics,
  /// and local buffers that these or tile operations write, have it if `opaqueIsSource`.
  Dependence(const Block& body, FunctionRef<bool(const Expr&)> isSource, bool opaqueIsSource);

  bool affects(const Expr& expr) const;
  /// Whether it affects one of the statement's own expressions.
  bool affects(const Stmt& stmt) const;
  /// Whether it decides if, or how often, the statement runs.
  bool controls(const Stmt& stmt) const { return controlled_.contains(stmt.identity()); }

 private:
  /// Returns whether a jump that it controls may leave the block.
  bool follow(const Block& block, bool controlled);

  bool opaqueIsSource_;
  std::unordered_set<Expr> sources_;
  std::unordered_set<Buffer> locals_;
  std::unordered_set<const void*> controlled_;
};

}  // namespace tlc
