#pragma once

#include <unordered_set>

#include "tlc/ir/Program.h"

namespace tlc::thread_ir {

/// Which values may differ between the threads that compute them together.
class Uniformity {
 public:
  explicit Uniformity(const Kernel& kernel);

  bool varies(const Expr& expr) const;
  /// Whether it varies through arithmetic on the thread index, rather than through data.
  bool namesThread(const Expr& expr) const;
  /// Whether threads may disagree on a guard. One on data is taken to be uniform where it is `trusted`: the source has
  /// a tile operation or a barrier under it.
  bool diverges(const Expr& guard, bool trusted) const { return trusted ? namesThread(guard) : varies(guard); }
  /// These tell of new variables and local buffers.
  void bind(const Expr& var, const Expr& value);
  void markDivergent(const void* identity) { varying_.insert(identity), onThread_.insert(identity); }

 private:
  /// Returns whether some threads may have jumped out of the block.
  bool visit(const Block& block, bool divergent);

  /// Variables and local storage.
  std::unordered_set<const void*> varying_, onThread_;
};

/// The condition of an If or a While, or the extent of a For; else null.
Expr guardOf(const Stmt& stmt);

}  // namespace tlc::thread_ir
