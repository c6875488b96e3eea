// T.sync_threads() under a range of threads covers that range. But where a program turns TileLang's own barriers off,
// TileLang leaves it as the hardware's barrier 0, and warp-specialised kernels meet there from their separate branches:
//
//     if tx < 128: setup; sync; produce              if tx < 128: setup; bar.sync(0, 384); produce
//     else:        sync; consume             =>      else:        bar.sync(0, 384); consume
//
// Both readings hold if every thread reaches its n-th such barrier once, and waits for nothing else before it: the
// barrier then only orders more.
//
// Such kernels also write a result to a shared tile and copy it out with no barrier between. TileLang makes that copy a
// bulk store, which starts late enough; here the threads make it at once, so they get the barrier.

#include "Rewrites.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"

namespace tlc::python {
namespace {

bool mayWaitOrLeave(const Stmt& stmt) {
  if (const auto* call = stmt.as<Call>())
    return call->instruction->synchronises && !isCallOf(stmt, isa::setMaxRegisters(false)) &&
           !isCallOf(stmt, isa::setMaxRegisters(true)) && !isCallOf(stmt, isa::proxyFence(true));
  const auto* atomic = stmt.as<Atomic>();
  const auto* jump = stmt.as<Jump>();
  return stmt.as<Sync>() || (atomic && atomic->result) || (jump && jump->kind == JumpKind::Return);
}

/// The barriers under guards on the thread index that one thread comes to.
struct Path {
  /// Those before anything else that may wait, in order; and the rest.
  std::vector<const void*> early, late;
  bool waited = false;
  /// It gives up registers after one of them, and another group may be waiting for those before its own.
  bool releasesLate = false;
};

class Follower {
 public:
  explicit Follower(const Kernel& kernel) : kernel_(kernel) {}

  Path pathOf(int thread) {
    Path path;
    for (const Stmt& stmt : kernel_.body) {
      // Once all threads have met, none is still waiting for something earlier.
      if (stmt.as<Sync>() || isCallOf(stmt, isa::clusterSync()))
        path.waited = !path.early.empty() || !path.late.empty();
      else
        follow(stmt, thread, path);
    }
    return path;
  }

 private:
  struct Summary {
    bool waits = false, releases = false;
  };

  void follow(const Stmt& stmt, int thread, Path& path) {
    const auto* branch = stmt.as<If>();
    if (const auto* range = stmt.as<Threads>()) {
      if (range->first > thread || thread >= range->first + range->count) return;
      for (const Stmt& inner : range->body) follow(inner, thread, path);
    } else if (auto holds =
                   branch ? asInt(substitute(branch->condition, {{kernel_.thread, makeInt(thread)}})) : std::nullopt) {
      for (const Stmt& inner : *holds ? branch->then : branch->otherwise) follow(inner, thread, path);
    } else if (stmt.as<Sync>()) {
      (path.waited ? path.late : path.early).push_back(stmt.identity());
    } else {
      auto [entry, added] = summaries_.try_emplace(stmt.identity());
      if (added)
        entry->second = {
            contains(Block{stmt}, [](const Stmt& each) { return mayWaitOrLeave(each); }),
            contains(Block{stmt}, [](const Stmt& each) { return isCallOf(each, isa::setMaxRegisters(false)); })};
      path.waited |= entry->second.waits;
      path.releasesLate |= entry->second.releases && !path.early.empty();
    }
  }

  const Kernel& kernel_;
  std::unordered_map<const void*, Summary> summaries_;
};

std::unordered_set<const void*> joinable(const Kernel& kernel) {
  bool usesZero = contains(kernel.body, [](const Stmt& stmt) {
    return (isCallOf(stmt, isa::barrierSync()) || isCallOf(stmt, isa::barrierArrive())) &&
           asInt(stmt.as<Call>()->args[0]).value_or(1) == 0;
  });
  if (usesZero || kernel.threads % kWarp != 0) return {};
  std::vector<Path> paths;
  Follower follower(kernel);
  for (int thread = 0; thread < kernel.threads; ++thread) {
    const Path& path = paths.emplace_back(follower.pathOf(thread));
    if (path.early.empty() || path.releasesLate || path.early != paths[thread - thread % kWarp].early) return {};
  }
  // A statement must have one place in the order of all who reach it.
  std::unordered_map<const void*, size_t> places;
  size_t count = paths[0].early.size();
  for (const Path& path : paths) {
    count = std::min(count, path.early.size());
    for (size_t i = 0; i < path.early.size(); ++i)
      if (size_t first = places.try_emplace(path.early[i], i).first->second; first != i)
        count = std::min({count, first, i});
  }
  for (const Path& path : paths)
    for (const void* barrier : path.late)
      if (places.contains(barrier)) count = std::min(count, places.at(barrier));
  std::unordered_set<const void*> chosen;
  for (const Path& path : paths) chosen.insert(path.early.begin(), path.early.begin() + count);
  return chosen;
}

Block joinBarriers(const Kernel& kernel) {
  std::unordered_set<const void*> chosen = joinable(kernel);
  return rewrite(kernel.body, [&](const Stmt& stmt) -> std::optional<Block> {
    if (!stmt.as<Sync>() || !chosen.contains(stmt.identity())) return std::nullopt;
    return Block{Stmt(Call{&isa::barrierSync(), {makeInt(0), makeInt(kernel.threads)}}, stmt.loc())};
  });
}

bool maySplitWarp(const Kernel& kernel, const Expr& condition) {
  if (!uses(condition, kernel.thread)) return false;
  auto at = [&](int thread) { return substitute(condition, {{kernel.thread, makeInt(thread)}}); };
  for (int thread = 0; thread < kernel.threads; ++thread)
    if (at(thread) != at(thread - thread % kWarp)) return true;
  return false;
}

/// All the threads that make a copy have made the tile operations before it in its block, so they can meet there.
Block orderStagedResults(const Kernel& kernel, const Block& block) {
  Block result;
  std::unordered_set<Buffer> written;
  for (const Stmt& stmt : block) {
    const auto* copy = stmt.as<Copy>();
    bool needs = copy && copy->engine == CopyEngine::Threads && copy->destination.buffer->scope == Scope::Global &&
                 written.contains(storageOf(copy->source.buffer));
    if (needs) result.emplace_back(Sync{}, stmt.loc());
    if (needs || stmt.as<Sync>() || isCallOf(stmt, isa::barrierSync()) || isCallOf(stmt, isa::waitParity()))
      written.clear();
    if (sharesWork(stmt)) {
      for (const Access& access : accessesOf(Block{stmt}))
        if (access.writes && access.buffer->scope == Scope::Shared) written.insert(storageOf(access.buffer));
      result.push_back(stmt);
    } else if (stmt.as<If>() && maySplitWarp(kernel, stmt.as<If>()->condition)) {
      result.push_back(stmt);
    } else {
      result.push_back(mapBlocks(stmt, [&](const Block& inner) { return orderStagedResults(kernel, inner); }));
    }
  }
  return result;
}

}  // namespace

void completeOwnBarriers(Program& program, const Target& target) {
  if (!program.manualBarriers) return;
  for (Kernel& kernel : program.kernels) {
    if (target.has(Feature::NamedBarriers)) kernel.body = joinBarriers(kernel);
    kernel.body = orderStagedResults(kernel, kernel.body);
  }
}

}  // namespace tlc::python
