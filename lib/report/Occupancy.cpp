#include "Occupancy.h"

#include <algorithm>

namespace tlc::report {
namespace {

/// A multiprocessor is `partitions` schedulers, each with its own warps and registers.
struct Capacity {
  int64_t partitions, warps, blocks;
  /// For one lane of one partition, and the unit that a warp takes them in.
  int64_t registers, registerUnit;
  int64_t sharedUnit;
};

Capacity capacityOf(const Target& target) {
  if (target.platform == Platform::Hip) {
    if (target.lanes == 64) return {4, 32, 32, 512, 8, 512};
    return {2, 32, 32, 1536, 24, 512};
  }
  // The CUDA programming guide's "Technical Specifications per Compute Capability".
  switch (target.generation) {
    case 75: return {4, 32, 16, 512, 8, 256};
    case 86:
    case 87: return {4, 48, 16, 512, 8, 128};
    case 89:
    case 110:
    case 120:
    case 121: return {4, 48, 24, 512, 8, 128};
    default: return {4, 64, 32, 512, 8, 128};
  }
}

}  // namespace

Occupancy occupancyOf(const Target& target, int threads, int64_t registers, int64_t sharedBytes) {
  Capacity capacity = capacityOf(target);
  int64_t warps = ceilDiv(threads, target.lanes);
  int64_t taken = roundUp(sharedBytes, capacity.sharedUnit) + target.sharedBytesPerProcessor - target.sharedBytes;
  Occupancy result{.limits = {{"threads", capacity.warps / warps}, {"block slots", capacity.blocks}},
                   .maxWarps = capacity.warps};
  if (registers > 0) {
    int64_t perPartition = capacity.registers / roundUp(registers, capacity.registerUnit);
    result.limits.push_back({"registers", perPartition * capacity.partitions / warps});
  }
  if (taken > 0) result.limits.push_back({"shared memory", target.sharedBytesPerProcessor / taken});
  result.blocks = std::ranges::min(result.limits, {}, &Occupancy::Limit::blocks).blocks;
  result.warps = result.blocks * warps;
  return result;
}

}  // namespace tlc::report
