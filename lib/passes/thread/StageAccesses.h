#pragma once

#include "Lanes.h"

namespace tlc::thread_ir {

/// The widest vectors that the target has an instruction for at this site.
std::optional<Run> widestRunAt(const Site& site, const Lanes& lanes, const Target& target);

/// The loop, with its vector loads before it and its vector stores after it. `finish` is given the loop that is left.
Block stageAccesses(const PassContext& context, const Lanes& lanes, SourceLoc loc,
                    FunctionRef<Block(const For&)> finish);

/// The asynchronous copy of `bytes` from `value`, if that is a global load, perhaps guarded by a select of zero.
std::optional<Stmt> asAsyncCopy(const Target& target, const Expr& place, const Expr& value, int64_t bytes,
                                SourceLoc loc);

}  // namespace tlc::thread_ir
