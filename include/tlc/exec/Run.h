#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tlc/exec/Arguments.h"
#include "tlc/target/Target.h"

namespace tlc {

struct RunOptions {
  /// It gives the size of a warp, and the blocks of a persistent launch.
  Target target;
  /// For the order in which warps run.
  uint64_t seed = 0;
  /// Host threads; 0 means one for each core.
  int jobs = 0;
  /// Takes each line that a kernel prints. By default they go to standard output.
  std::function<void(const std::string& line)> print;
};

/// Runs a program of any stage, and leaves its results in the arguments' bytes: Tile IR is the reference, and Thread IR
/// the simulator. Throws a located Error for an access out of bounds or misaligned, a deadlock or a failed assertion.
void run(const Program& program, const Arguments& arguments, const RunOptions& options);

/// How the warps of the simulator used memory at one source line.
struct LineTraffic {
  SourceLoc loc;
  /// Passes through the banks of shared memory: those taken, and those that the same bytes need with no conflict.
  int64_t sharedPasses = 0, idealSharedPasses = 0;
  /// Sectors of 32 bytes of global memory: those touched, and those that the same bytes need when adjacent.
  int64_t globalSectors = 0, idealGlobalSectors = 0;
};

/// Runs the first cluster of each launch of Thread IR, on a copy of the arguments. The lines come in order.
std::vector<LineTraffic> measureTraffic(const Program& program, const Arguments& arguments, const RunOptions& options);

}  // namespace tlc
