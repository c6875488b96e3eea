#pragma once

#include "tlc/ir/Program.h"
#include "tlc/support/Diagnostic.h"
#include "tlc/target/Target.h"

// The rewrites that give finished statements the meaning that the language promises. Unlike passes they cannot be left
// out, and the reference runs what they leave. Finish.cpp has their order.
namespace tlc::python {

/// Where blocks multiply in pairs, makes bulk loads count on the even block's copy of a cluster barrier.
void pairLoads(Kernel& kernel, const std::vector<Buffer>& clusterBarriers);
/// Gives the loads of a kernel with a declared schedule its waits and its depths.
void settleDeclaredLoads(Kernel& kernel);
/// Spells out how the guards and origins of tile operations depend on the thread index, where variables hide it.
void exposeThreadGuards(const Program& program, Kernel& kernel, Diagnostics& diagnostics);
/// Gives each thread the whole of such a loop, where the threads have destinations of their own or are no range.
void settleLocalAtomics(Kernel& kernel, const std::vector<SourceLoc>& loops, Diagnostics& diagnostics);
/// Gives acquire and release order to the relaxed atomics on a flag that a thread spins on.
void orderSpins(const Program& program, Kernel& kernel);
/// Makes a reducer's updates of the stores by which a parallel loop accumulates along an axis into a plain fragment.
void reduceAccumulations(Kernel& kernel);
/// Marks the parallel loops that depend on their thread, and says whether anything depends on the number of threads.
bool pinLoops(Kernel& kernel);
/// Warns where all the iterations along an axis of a parallel loop update one element, which is a race.
void warnOfLostUpdates(const Kernel& kernel, Diagnostics& diagnostics);

/// Computes in int64 the arithmetic on indices and sizes that may pass int32.
void widenIndices(Program& program);
/// In a program that places its own barriers, supplies the order that TileLang's code gives it all the same.
void completeOwnBarriers(Program& program, const Target& target);
/// Makes the launcher check the sizes that the source's own bulk copies need.
void requireTensorMaps(Program& program);

/// The loop as each thread would run it for itself.
Block asSerialLoops(const Parallel& loop, SourceLoc loc);

}  // namespace tlc::python
