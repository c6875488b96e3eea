// Says what went wrong in the author's terms: buffers, elements, threads and source lines.

#include "Cluster.h"
#include "Wording.h"
#include "tlc/ir/Instruction.h"

namespace tlc::exec {
namespace {

std::string describeWait(const Cluster& cluster, const Site* site) {
  for (const auto& [key, barrier] : cluster.barriers) {
    for (ThreadId id : barrier.sleepers) {
      if (cluster.blocks[id.rank].threads[id.thread].sleepsAt != site) continue;
      return fmt::format("for phase {} of the mbarrier {}, which lacks {} of {} arrivals and {} bytes", barrier.phase,
                         describeElement(cluster, barrier.place), barrier.missingArrivals, barrier.arrivals,
                         barrier.missingBytes);
    }
  }
  for (const auto& [key, meeting] : cluster.meetings) {
    for (ThreadId id : meeting.sleepers) {
      if (cluster.blocks[id.rank].threads[id.thread].sleepsAt != site) continue;
      auto [kind, rank, number, count] = key;
      if (kind == Meeting::Kind::Numbered)
        return fmt::format("at barrier {}, which only {} of {} warps reach", number, meeting.arrived, meeting.expected);
      if (kind == Meeting::Kind::Threads)
        return fmt::format("at a barrier that only {} of {} threads reach", meeting.arrived, count);
      return "at a barrier that other threads never reach";
    }
  }
  return "for lanes of its warp that never reach this instruction";
}

}  // namespace

std::string describeBlock(const Launch& launch, const Shape& block) {
  Shape shown(block.begin(), block.begin() + std::max<int64_t>(std::ssize(launch.kernel.blocks), 1));
  return shown.size() == 1 ? "block " + listOf(shown) : "block (" + listOf(shown) + ")";
}

std::string describeActor(Cluster& cluster, int thread) {
  std::string block = describeBlock(cluster.launch, cluster.block->index);
  const Site& site = *cluster.site;
  if (site.run != kNoRegister && !cluster.deferred)
    return fmt::format("iteration {} of {}", cluster.block->values(site.iteration)[thread], block);
  bool wholeTile = site.stmt && site.stmt->kind() >= StmtKind::Copy && site.stmt->kind() <= StmtKind::Scan;
  return wholeTile ? block : fmt::format("thread {} of {}", thread, block);
}

std::string describeElement(const Cluster& cluster, const Place& place) {
  const BufferPlace& named = cluster.code.buffers[place.buffer];
  if (named.scope == Scope::Global) {
    const Memory::Tensor& tensor = cluster.launch.memory.tensors()[place.space];
    return fmt::format("{}[{}]", tensor.name,
                       listOf(indexAt(place.address * 8 / bitsOf(tensor.type), tensor.shape, tensor.strides)));
  }
  Buffer buffer = storageOf(named.buffer);
  Shape shape = staticShape(buffer);
  int64_t byte = (named.scope == Scope::Local ? place.address % cluster.code.localBytes : place.address) - named.offset;
  const Tile* tile = cluster.launch.program.level == Level::Thread ? cluster.launch.kernel.findTile(buffer) : nullptr;
  Layout layout = tile && tile->layout ? *tile->layout : rowMajor(shape);
  byte ^= byte >> layout.swizzle.shift & (layout.swizzle.spanBytes - 16);
  return fmt::format(
      "{}[{}]", buffer->name,
      listOf(layout.elementAt(static_cast<int>(shape.size()), layout.firstThread, byte * 8 / bitsOf(buffer->type))));
}

void report(Cluster& cluster, int thread, const std::string& kind, const std::string& message,
            std::vector<Note> notes) {
  fail(cluster.site->loc, kind, fmt::format("{} (in {})", message, describeActor(cluster, thread)), std::move(notes));
}

void reportTaint(Cluster& cluster, int thread, Taint taint, const std::string& reached) {
  std::string name = cluster.launch.memory.nameOf(taint);
  std::vector<Note> notes;
  auto origin = std::ranges::find(cluster.code.buffers, taint, &BufferPlace::taint);
  if (origin != cluster.code.buffers.end() && origin->buffer->loc)
    notes.push_back({origin->buffer->loc, name + " is allocated here"});
  report(cluster, thread, "uninitialised",
         fmt::format("a value that depends on uninitialised contents of {} {}", name, reached), std::move(notes));
}

void reportDeadlock(Cluster& cluster) {
  struct Waiter {
    const Site* site;
    BlockState* block;
    int thread;
  };
  std::vector<Waiter> waiters;
  for (BlockState& block : cluster.blocks) {
    for (const Group& group : block.groups) {
      for (const Strand& strand : group.strands) {
        int thread = strand.threads.front();
        const Site* site = block.threads[thread].sleepsAt;
        if (!site) site = &cluster.code.sites[cluster.code.operations[strand.next].site];
        if (std::ranges::count(waiters, site, &Waiter::site) == 0) waiters.push_back({site, &block, thread});
      }
    }
  }
  std::ranges::sort(waiters, {}, &Waiter::site);
  std::vector<Note> notes;
  for (const Waiter& other : std::span(waiters).subspan(1))
    notes.push_back(
        {other.site->loc, fmt::format("thread {} waits here {}", other.thread, describeWait(cluster, other.site))});
  cluster.site = waiters[0].site, cluster.block = waiters[0].block;
  report(cluster, waiters[0].thread, "deadlock", "deadlock: a thread waits here " + describeWait(cluster, cluster.site),
         std::move(notes));
}

}  // namespace tlc::exec
