// What a declared schedule says of loads holds whether or not it is followed. Its turns wait for asynchronous copies
// that the source never waits for, so those are plain copies. And its depths are the stages of the loops that load.

#include <algorithm>

#include "Rewrites.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"

namespace tlc::python {
namespace {

int depthOfLoad(const Kernel& kernel, const Stmt& stmt) {
  const auto* copy = stmt.as<Copy>();
  if (!copy || copy->source.buffer->scope != Scope::Global || !isShared(copy->destination)) return 0;
  const std::vector<DeclaredPipeline>& pipelines = kernel.schedules[0].pipelines;
  auto found = std::ranges::find(pipelines, kernel.findTile(storageOf(copy->destination.buffer))->pipeline,
                                 &DeclaredPipeline::name);
  return found == pipelines.end() ? 0 : found->depth;
}

std::optional<Block> asPlainCopy(const Stmt& stmt) {
  if (isCallOf(stmt, isa::asyncCommit())) return Block{};
  if (const auto* write = stmt.as<Store>(); write && write->async)
    return Block{{Store{write->place, write->value}, stmt.loc()}};
  const auto* copy = stmt.as<Copy>();
  if (!copy || copy->engine != CopyEngine::Async) return std::nullopt;
  return Block{{Copy{copy->source, copy->destination}, stmt.loc()}};
}

}  // namespace

void settleDeclaredLoads(Kernel& kernel) {
  if (kernel.schedules.empty()) return;
  auto waits = [](const Stmt& stmt) {
    return isCallOf(stmt, isa::asyncWait()) || isCallOf(stmt, isa::asyncArrive(true));
  };
  if (!contains(kernel.body, waits)) kernel.body = rewrite(kernel.body, &asPlainCopy);
  kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) -> std::optional<Block> {
    if (!stmt.as<For>() || stmt.as<For>()->kind != LoopKind::Serial) return std::nullopt;
    For loop = *stmt.as<For>();
    int stages = 0;
    for (const Stmt& inner : loop.body) stages = std::max(stages, depthOfLoad(kernel, inner));
    if (stages > 0) loop.stages = stages;
    return Block{{loop, stmt.loc()}};
  });
}

}  // namespace tlc::python
