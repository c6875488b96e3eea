// `setmaxnreg.inc` waits until other warpgroups have given up as many registers, out of those that the block was
// launched with. So a hint of resident blocks is lowered until a kernel that moves its own starts with enough, and
// there is a warning where it never can.
#include <algorithm>

#include "common/Site.h"
#include "schedule/Budget.h"
#include "tile/TilePasses.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {

Kernel fitRegisters(const PassContext& ctx, const Kernel& kernel) {
  if (!contains(kernel.body, &isa::movesRegisters)) return kernel;
  std::vector<std::vector<int64_t>> counts(ceilDiv(kernel.threads, kWarpgroup));
  SourceLoc last;
  walkAt(kernel.body, Site::of(ctx, kernel), [&](const Stmt& stmt, const Site& site) {
    if (!isa::movesRegisters(stmt)) return;
    for (int thread = site.firstThread; thread < site.firstThread + site.threads; thread += kWarpgroup)
      counts[thread / kWarpgroup].push_back(*asInt(stmt.as<Call>()->args[0]));
    if (isCallOf(stmt, isa::setMaxRegisters(true))) last = stmt.loc();
  });
  auto total = [&](int atLaunch, bool atMost) {
    int64_t sum = 0;
    for (const std::vector<int64_t>& group : counts)
      sum += group.empty() ? atLaunch : atMost ? std::ranges::max(group) : std::ranges::min(group);
    return sum;
  };
  Kernel result = kernel;
  int& blocks = result.minResidentBlocks;
  auto atLaunch = [&] { return launchRegisters(kernel.threads, std::max(blocks, 1)); };
  while (blocks > 1 && total(atLaunch(), true) > atLaunch() * std::ssize(counts)) --blocks;
  if (int64_t least = total(atLaunch(), false); last && least > roundUp(atLaunch(), 8) * std::ssize(counts))
    ctx.diagnostics.warn(
        last, "registers",
        fmt::format("this may wait for ever: {} warpgroups start with {} registers each, and then hold {} in all",
                    counts.size(), atLaunch(), least));
  return result;
}

}  // namespace tlc
