#pragma once

#include <string>

#include <vector>

#include "tlc/ir/Program.h"

namespace tlc {

struct CpuOptions {
  /// One of LLVM's names for a processor of this machine's architecture, or "native". Empty means the portable level.
  std::string processor;
  /// Whether to go on from LLVM IR to an object.
  bool assembles = true;
};

/// What the launcher must know to run one kernel.
struct CpuKernel {
  /// The tiles of one block.
  int64_t scratchBytes = 0;
  /// A rough count of one block's scalar operations, to tell whether another thread would pay for its start.
  int64_t blockCost = 0;
  /// Its blocks may wait for one another, so they need threads whatever the number of cores.
  bool blocksWait = false;
};

struct CpuImage {
  std::string llvmIr;
  /// Position-independent, and it needs only the C library.
  std::string object;
  std::vector<CpuKernel> kernels;
  /// The extensions that the code may use, as `__builtin_cpu_supports` names them.
  std::vector<std::string> extensions;
};

/// Compiles Tile IR. Each kernel becomes a hidden function, named by `kernelSymbol`, that runs one block:
///
///     int kernel(void** arguments, void* scratch, struct tlc_cpu_grid* grid, int x, int y, int z);
///
/// `arguments` points at each parameter and workspace pointer, typed as `printDeviceSource` says. The scratch is
/// aligned to 64 bytes. The grid's first member is `int (*barrier)(struct tlc_cpu_grid*)`. A result other than 0, of
/// the barrier or the kernel, stops the launch. Throws an Error for what needs a GPU, such as a thread index.
CpuImage compileForCpu(const Program& program, const CpuOptions& options);

}  // namespace tlc
