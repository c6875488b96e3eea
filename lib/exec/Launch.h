#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "Code.h"
#include "Shadow.h"
#include "tlc/exec/Run.h"

namespace tlc::exec {

class Traffic;

struct LaunchOptions {
  RunOptions run;
  CodeOptions code;
  /// Look for races, uninitialised values and divergence. The blocks then run on one core, so reports never vary.
  bool checks = false;
  /// With `code.perturbed`: products of 32-bit floats drop their operands' low bits.
  bool tf32 = false;
  Traffic* traffic = nullptr;
};

/// One launch of a kernel: what its clusters share. A block with no cluster is a cluster of one.
class Launch {
 public:
  Launch(const Program& program, const Kernel& kernel, const Arguments& arguments, Memory& memory,
         LaunchOptions options);

  /// Runs the clusters that `next` gives, until it gives none.
  void run(FunctionRef<std::optional<int64_t>()> next);
  void runAll();

  /// Clusters are numbered with the first axis fastest.
  int64_t clusterCount() const { return product(clusters); }
  Shape blockOf(int64_t cluster, int rank) const;
  /// -1 for a block outside the grid.
  int64_t clusterOf(const Shape& block) const;

  const Program& program;
  const Kernel& kernel;
  Memory& memory;
  const LaunchOptions options;
  /// These have three axes. A persistent kernel's grid is what was launched.
  Shape grid, clusterShape, clusters;
  Code code;
  std::vector<Space> spaces;

  /// Element operations so far. It depends on the program and its inputs alone.
  std::atomic<int64_t> work = 0;
  /// Held for atomics, printing and `next`.
  std::mutex mutex;

  // The rest is kept only with checks on.
  struct Started {
    int64_t cluster = 0;
    /// When it last wrote atomically.
    Time published = 0;
  };
  std::vector<Started> started;
  /// All accesses before this time are behind a grid barrier.
  Time gridBarrierTime = 0;
  /// The blocks that `isa::beginBlock` named.
  std::set<Shape> begunBlocks;
  /// Global memory outgrew its shadow, and races there are no longer looked for.
  bool shadowDropped = false;

 private:
  void runOnThisCore(FunctionRef<std::optional<int64_t>()> next);
  void limitShadows();

  std::vector<std::unique_ptr<Shadow>> shadows_;
  Time time_ = 1;
};

/// The kernels whose conditions hold.
std::vector<const Kernel*> launchedKernels(const Program& program, const Arguments& arguments);

}  // namespace tlc::exec
