#include "tlc/exec/Run.h"

#include "Launch.h"
#include "Traffic.h"

namespace tlc {

using namespace exec;

void run(const Program& program, const Arguments& arguments, const RunOptions& options) {
  Memory memory(program, arguments, true);
  for (const Kernel* kernel : launchedKernels(program, arguments))
    Launch(program, *kernel, arguments, memory, {options, {.lockStep = program.level == Level::Tile}}).runAll();
}

std::vector<LineTraffic> measureTraffic(const Program& program, const Arguments& arguments, const RunOptions& options) {
  require(program.level == Level::Thread, "only Thread IR has traffic");
  Memory memory(program, arguments, false);
  Traffic traffic;
  LaunchOptions launchOptions{options, {.lockStep = false}, false, false, &traffic};
  launchOptions.run.print = [](const std::string&) {};
  for (const Kernel* kernel : launchedKernels(program, arguments)) {
    Launch launch(program, *kernel, arguments, memory, launchOptions);
    int64_t index = 0, count = std::min<int64_t>(launch.clusterCount(), launch.code.blocksWait ? INT64_MAX : 1);
    launch.run([&] { return index < count ? std::optional(index++) : std::nullopt; });
    traffic.endCluster(options.target);
  }
  return traffic.lines();
}

}  // namespace tlc
