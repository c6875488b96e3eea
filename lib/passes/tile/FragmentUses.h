#pragma once

#include <vector>

#include "common/Site.h"
#include "tlc/ir/Building.h"
#include "tlc/layout/Algebra.h"

namespace tlc {

/// One access to a fragment in the body of a `parallel` loop.
struct FragmentUse {
  Buffer fragment;
  Indices indices;
  bool writes = false;
  Facts facts;
};

/// A `parallel` loop, as layout inference sees it.
struct LoopUses {
  LoopUses(const Program& program, const Stmt& stmt, const Site& site);

  const Parallel& loop() const { return *stmt.as<Parallel>(); }
  /// Nullopt where an index is no sum of digits of the loop's variables.
  std::optional<IndexMap> indexMap(const FragmentUse& use) const;
  /// Whether, under `layout`, each iteration runs on threads that hold the element, in a register that does not depend
  /// on the thread; and for a write, on all of them.
  bool fits(const FragmentUse& use, const Layout& layout, const Layout& fragment, const Expr& thread) const;

  /// Whether an index depends on data that the body loads.
  bool followsData(const Expr& index) const;

  Stmt stmt;
  Site site;
  /// Empty if an extent is not constant.
  Shape shape;
  std::vector<FragmentUse> uses;
  /// Several threads may run one iteration: it uses no atomic's result, and reads no memory that it writes.
  bool repeatable = true;

 private:
  void collect(const Block& block, Facts facts);
  /// What the body binds, other than loop indices.
  std::vector<Expr> values_;
};

}  // namespace tlc
