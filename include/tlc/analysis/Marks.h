#pragma once

#include "tlc/ir/Traverse.h"
#include "tlc/isa/Portable.h"

// The statements that name operations for a declared schedule.
namespace tlc {

inline bool isMark(const Stmt& stmt) { return isCallOf(stmt, isa::operationMark()); }

inline Block withoutMarks(const Block& block) {
  return rewrite(block, [](const Stmt& stmt) { return isMark(stmt) ? std::optional(Block{}) : std::nullopt; });
}

}  // namespace tlc
