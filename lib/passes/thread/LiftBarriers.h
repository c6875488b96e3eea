#pragma once

#include <unordered_set>

#include "Uniformity.h"
#include "tlc/target/Target.h"

namespace tlc::thread_ir {

/// Rewrites the control flow around barriers so that all threads of a barrier's range reach it. `added` holds the
/// identities of the barriers that the source did not write.
Block liftBarriers(const Block& body, const Kernel& kernel, const Target& target, Uniformity uniformity,
                   const std::unordered_set<const void*>& added);

/// Whether the source needs all threads in the block, because it holds a tile operation or a barrier of its own.
bool needsAllThreads(const Block& block, const std::unordered_set<const void*>& added = {});

}  // namespace tlc::thread_ir
