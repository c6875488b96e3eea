#pragma once

#include <vector>

#include "tlc/analysis/Arithmetic.h"
#include "tlc/ir/Building.h"

namespace tlc {

/// An array of more elements than this lives in memory whatever is done, so its loops are not worth unrolling.
constexpr int64_t kMostInRegisters = 512;

/// A layout's digits as one thread sees them: a variable for each register digit, and a piece of the thread index for
/// each thread digit.
struct Placement {
  /// `facts` gains the ranges of the variables, and narrows the thread index to the layout's threads.
  Placement(Layout layout, const Expr& thread, Facts facts);

  /// The element that the digits' values name.
  Indices element(size_t rank) const;
  /// True in one replica of each element.
  Expr isFirstReplica() const;
  /// True in the layout's threads.
  Expr isHolder() const;
  /// Where in `layout.digits` the digits of one hardware axis are.
  std::vector<size_t> positions(Hardware hardware) const;
  /// The number that some digits make, the first being least significant.
  Expr number(const std::vector<size_t>& positions) const;
  /// Loops over some register digits, the first being innermost.
  Block nest(const std::vector<size_t>& positions, Block body, SourceLoc loc,
             LoopKind innermost = LoopKind::Unrolled) const;

  Layout layout;
  Expr thread;
  Facts facts;
  std::vector<Expr> values;
};

/// Which register or offset holds an element, before any swizzle.
Expr indexIn(const Layout& layout, Hardware hardware, const Indices& element);

/// Maps each variable to the expression at the same position.
ExprMap zipped(const std::vector<Expr>& vars, const std::vector<Expr>& values);

}  // namespace tlc
