#pragma once

#include <optional>
#include <unordered_set>
#include <vector>

#include "../PassContext.h"
#include "tlc/analysis/Effects.h"
#include "tlc/support/FunctionRef.h"

// The iterations of a short loop, seen as the lanes of a vector.
namespace tlc::thread_ir {

/// Each aligned group of `lanes` iterations covers one aligned vector, and `repeat` of them share an element.
struct Run {
  int64_t lanes = 1, repeat = 1;

  int64_t elements() const { return lanes / repeat; }
};

/// An access in a loop's body, outside the loops within it.
struct Site {
  /// A Load or an Address.
  Expr place;
  /// The Store or Atomic whose place it is; null for a load.
  const Stmt* writer = nullptr;
  /// The conditions under which it happens, in the order in which they are evaluated.
  std::vector<Expr> guards;
  /// Of `select(condition, load, constant)`: the constant.
  Expr fill;
  /// Of its statement, in the order in which `walk` visits them.
  int position = 0;
};

/// Visits the accesses to shared and global memory. A load, with its `fill`, becomes what `replace` gives, and a writer
/// stores its value there instead. Null keeps the access.
Block mapSites(const Block& body, FunctionRef<Expr(const Site&)> replace);

/// The one Store that a block of Lets and a Store amounts to.
std::optional<Stmt> asOneStore(const Block& block);
void appendConjuncts(std::vector<Expr>& conjuncts, const Expr& condition);

/// A For of constant extent, and what its iterations have in common.
class Lanes {
 public:
  /// `outside` holds before the loop.
  Lanes(const PassContext& context, const Kernel& kernel, const For& loop, const Facts& outside);

  /// Whether the value may differ between iterations, or be unknown before the loop.
  bool varies(const Expr& expr) const { return dependsOnBody(expr) || uses(expr); }
  bool dependsOnBody(const Expr& expr) const;
  /// The widest vectors, of at most `maxBytes`, that the iterations' accesses to a place make up.
  std::optional<Run> widestRun(const Expr& place, int64_t maxBytes) const;
  /// The index of iteration 0, if that of iteration v is v more and it is a multiple of `alignment`; else null.
  Expr startOf(const Expr& index, int64_t alignment) const;
  /// Whether a comparison holds in all iterations if it holds in the first and the last.
  bool isConvex(const Expr& condition) const;
  /// The expression in one iteration.
  Expr at(const Expr& expr, const Expr& iteration) const;

  const For& loop;
  const int64_t extent;
  Facts facts;
  /// Those of the body, each with the position of its statement.
  std::vector<std::pair<int, Access>> accesses;

 private:
  bool uses(const Expr& expr) const;
  int64_t alignmentOf(const Buffer& buffer) const;

  const Program& program_;
  const Kernel& kernel_;
  std::unordered_set<const ExprNode*> bound_;
};

}  // namespace tlc::thread_ir
