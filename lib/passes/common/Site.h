#pragma once

#include <optional>

#include "PassContext.h"
#include "tlc/ir/Traverse.h"

namespace tlc {

/// Where a statement stands: what is known there, and which threads reach it.
struct Site {
  Facts facts;
  int firstThread = 0, threads = 0;
  /// How many For and While loops are around it.
  int loops = 0;

  static Site of(const PassContext& ctx, const Kernel& kernel) { return {ctx.factsFor(kernel), 0, kernel.threads}; }
  Site inside(const Stmt& stmt, const Block& block) const;
  bool covers(const Layout& fragment) const;
  /// Whether the threads are whole groups of `size`.
  bool isAligned(int size) const { return firstThread % size == 0 && threads % size == 0; }
};

/// Replaces statements, outer ones first. It goes inside those for which `rewriter` gives nullopt.
Block rewriteAt(const Block& block, Site site, FunctionRef<std::optional<Block>(const Stmt&, const Site&)> rewriter);
void walkAt(const Block& block, Site site, FunctionRef<void(const Stmt&, const Site&)> visit);

/// Whether all the threads that reach the statement do it together: a tile operation or a barrier.
bool isCollective(const Stmt& stmt);
bool holdsCollective(const Block& block);
/// Whether the statement acts on one of the source's own mbarriers or named barriers.
bool isSourceBarrier(const Stmt& stmt);

/// An atomic that orders or only loads, or a loop that may spin on what one returns.
bool mayWaitForBlocks(const Stmt& stmt);

/// Whether the kernel means the same with any number of threads.
bool mayChangeThreads(const Kernel& kernel);

}  // namespace tlc
