// The order of the rewrites, and the reasons for it.

#include <algorithm>

#include "Builder.h"
#include "Rewrites.h"
#include "tlc/analysis/Marks.h"
#include "tlc/isa/Nvidia.h"

namespace tlc::python {
namespace {

/// Puts around the body what the launch has gathered for the top and the end of the kernel.
void enclose(Launch& launch, SourceLoc loc) {
  Kernel& kernel = launch.kernel;
  Stmt meet = kernel.cluster.empty() ? Stmt(Sync{}, loc) : Stmt(Call{&isa::clusterSync()}, loc);
  Block body = launch.prologue;
  if (!launch.barrierSetup.empty()) {
    launch.barrierSetup.emplace_back(Call{&isa::barrierInitFence()}, loc);
    body.emplace_back(If{tlc::equal(kernel.thread, 0), launch.barrierSetup}, loc);
  }
  if (launch.reachesPeers || !launch.barrierSetup.empty()) body.push_back(meet);
  append(body, kernel.body);
  if (launch.reachesPeers) body.push_back(meet);
  kernel.body = std::move(body);
}

/// Roles need mbarriers, and the names of operations serve a schedule alone.
void dropUnusedSchedule(Kernel& kernel, const Target& target, Diagnostics& diagnostics) {
  if (!kernel.schedules.empty() && !target.has(Feature::BulkCopy)) {
    diagnostics.remark(
        kernel.schedules[0].loc, "schedule",
        fmt::format("on {} only the depths of this schedule's loading pipelines are followed", target.name));
    kernel.schedules.clear();
  }
  if (kernel.schedules.empty() && contains(kernel.body, &isMark)) kernel.body = withoutMarks(kernel.body);
}

void checkUnfittedLoops(const Launch& launch, Diagnostics& diagnostics) {
  walk(launch.kernel.body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<Parallel>();
    if (!loop || std::ranges::count(launch.unfittedLoops, stmt.loc()) == 0) return;
    if (loop->pinned)
      fail(stmt.loc(), "layout",
           "this loop depends on its thread, and its 'loop_layout' is not one that tlc can follow: "
           "the thread must be a sum of digits of the indices");
    diagnostics.remark(stmt.loc(), "layout",
                       "'loop_layout' is ignored: its thread is not a sum of digits of the indices");
  });
}

}  // namespace

void finishLaunch(Interpreter& in, const Block& body) {
  Launch& launch = *in.builder->launch;
  Kernel& kernel = launch.kernel;
  Program& program = in.builder->program;
  kernel.body = applyAnnotations(in, body);
  settleDeclaredLoads(kernel);
  dropUnusedSchedule(kernel, in.options.target, in.diagnostics);
  pairLoads(kernel, launch.clusterBarriers);
  enclose(launch, in.loc);
  // First, since those that follow read the threads of a statement off the conditions around it.
  exposeThreadGuards(program, kernel, in.diagnostics);
  settleLocalAtomics(kernel, launch.localAtomics, in.diagnostics);
  orderSpins(program, kernel);
  // An update that neither of these two takes in hand is lost.
  reduceAccumulations(kernel);
  bool counts = pinLoops(kernel);
  warnOfLostUpdates(kernel, in.diagnostics);
  checkUnfittedLoops(launch, in.diagnostics);
  kernel.threadsAreFree = !launch.threadsGiven && !launch.countsThreads && !counts;
  in.work(50);
  program.kernels.push_back(std::move(kernel));
}

void finishProgram(Program& program, const Target& target) {
  widenIndices(program);
  completeOwnBarriers(program, target);
  requireTensorMaps(program);
}

}  // namespace tlc::python
