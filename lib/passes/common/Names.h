#pragma once

#include <unordered_set>

#include "tlc/ir/Traverse.h"

// A name is the identity of what belongs to one thread: a variable, or a local buffer.
namespace tlc {

/// Adds the variables that the statement binds, or the local buffer that it allocates.
void addNamesOf(const Stmt& stmt, std::unordered_set<const void*>& names);

/// Visits those that the block mentions, also in the address and sizes of a tensor that is made from a pointer.
void forEachName(const Block& block, FunctionRef<void(const void*)> visit);

}  // namespace tlc
