#pragma once

#include "PassContext.h"

// The cost model for registers and occupancy.
namespace tlc {

/// The registers that one thread needs for a fragment whose layout is known.
int registersOf(const Kernel& kernel, const Buffer& fragment);

/// The registers that each thread of that many resident blocks starts with. ptxas refuses an instruction whose operands
/// do not fit in these, even after registers have moved.
int launchRegisters(int threads, int blocks);
int registersToIssue(const Instruction& product);

/// About the most registers that a thread needs at once.
int registersNeeded(const Kernel& kernel);

/// How a block with a producer shares a multiprocessor.
struct Budget {
  int producerThreads = 32;
  int residentBlocks = 1;
  /// Set where registers move from the producer to the consumers; otherwise 0.
  int producerRegisters = 0;
  int consumerRegisters = 0;
};

/// As many resident blocks as shared memory and registers allow. A producer that `gathers` needs a whole warpgroup.
Budget planBudget(const PassContext& ctx, const Kernel& consumer, int64_t sharedBytes, bool gathers);

}  // namespace tlc
