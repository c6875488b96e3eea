#pragma once

#include <vector>

#include "tlc/ir/Stmt.h"

namespace tlc::thread_ir {

/// Unrolled loops of constant extents, each the whole body of the one before.
struct Nest {
  /// Empty unless the statement is such a loop. It points into the statement.
  static Nest of(const Stmt& stmt);

  const Block& body() const { return loops.back()->body; }
  int64_t iterations() const;
  /// The number of the current iteration, the last loop being fastest.
  Expr counter() const;
  /// The same loops around another body.
  Block around(Block body, SourceLoc loc) const;

  std::vector<const For*> loops;
};

}  // namespace tlc::thread_ir
