// Asynchronous operations. Each runs only when a thread could not go on without it, and is checked against what its
// thread knew on starting it: so any access that might overlap it shows as a race.

#include "Cluster.h"

namespace tlc::exec {
namespace {

using Queue = Machine::Queue;

/// The thread whose queue it is.
int ownerOf(int thread, Queue queue) { return queue == Queue::Products ? thread / 32 * 32 : thread; }

AsyncQueue& queueOf(ThreadState& state, Queue queue) { return state.queues[static_cast<size_t>(queue)]; }

int agentOf(Cluster& cluster, ThreadState& state, size_t stream) {
  int& agent = state.view.own[stream].agent;
  return agent >= 0 ? agent : agent = cluster.agents++;
}

Deferred defer(Cluster& cluster, int thread, Machine::Work work) {
  Deferred deferred{std::move(work), cluster.site, cluster.block->rank, thread, cluster.block->threads[thread].view,
                    cluster.issue};
  deferred.view.own[Viewpoint::Self].knowledge.seen = cluster.core.now++;
  return deferred;
}

/// Runs the queue's operations until `count` are done.
void complete(Cluster& cluster, ThreadState& state, Queue kind, int64_t count) {
  AsyncQueue& queue = queueOf(state, kind);
  if (count <= queue.done) return;
  int agent = agentOf(cluster, state, static_cast<size_t>(kind));
  int globalAgent = kind == Queue::BulkStores ? agentOf(cluster, state, Viewpoint::BulkWrites) : agent;
  auto end = queue.waiting.begin() + (count - queue.done);
  for (auto deferred = queue.waiting.begin(); deferred != end; ++deferred)
    runDeferred(cluster, *deferred, agent, globalAgent);
  queue.waiting.erase(queue.waiting.begin(), end);
  queue.done = count, queue.lastDone = cluster.core.now++;
}

void keepPromise(Cluster& cluster, MemoryBarrier& barrier, const MemoryBarrier::Promise& promise) {
  if (promise.operations >= 0) {
    ThreadState& state = cluster.stateOf({promise.transfer.rank, ownerOf(promise.transfer.thread, promise.queue)});
    complete(cluster, state, promise.queue, promise.operations);
    if (cluster.clocks) {
      // The arrival comes after the thread's own earlier accesses too.
      barrier.rendezvous.take(promise.transfer.view, cluster.core.now);
      barrier.rendezvous.clock.learn(agentOf(cluster, state, static_cast<size_t>(promise.queue)),
                                     {queueOf(state, promise.queue).lastDone});
    }
    --barrier.missingArrivals;
  } else {
    if (barrier.agent < 0) barrier.agent = cluster.agents++;
    runDeferred(cluster, promise.transfer, barrier.agent, barrier.agent);
    if (cluster.clocks) barrier.rendezvous.clock.learn(barrier.agent, {cluster.core.now++});
    barrier.missingBytes -= promise.bytes;
  }
  settle(cluster, barrier);
}

/// Keeps promises in order, until the phase ends.
void keepPromises(Cluster& cluster, MemoryBarrier& barrier) {
  auto next = barrier.promises.begin();
  for (int64_t phase = barrier.phase; next != barrier.promises.end() && barrier.phase == phase; ++next)
    keepPromise(cluster, barrier, *next);
  barrier.promises.erase(barrier.promises.begin(), next);
}

}  // namespace

void enqueue(Cluster& cluster, int thread, Machine::Queue queue, Machine::Work work) {
  Deferred deferred = defer(cluster, thread, std::move(work));
  const auto* call = cluster.site->stmt->as<Call>();
  for (size_t i = 0; call && cluster.clocks && i < call->instruction->operands.size(); ++i) {
    const Operand& operand = call->instruction->operands[i];
    if (operand.kind != Operand::Kind::Registers) continue;
    int64_t start = placeOf(cluster, cluster.site->references[i], thread).address % cluster.code.localBytes;
    deferred.loans.push_back(
        {start, start + bytesOf(operand.type, operand.count), operand.effect != Operand::Effect::Reads});
  }
  queueOf(cluster.block->threads[ownerOf(thread, queue)], queue).waiting.push_back(std::move(deferred));
}

void requireNotLent(Cluster& cluster, int thread, const Place& place, int64_t bytes, bool writes) {
  if (!cluster.clocks || cluster.code.buffers[place.buffer].scope != Scope::Local) return;
  int64_t start = place.address - thread * cluster.code.localBytes;
  for (const Deferred& product :
       queueOf(cluster.block->threads[ownerOf(thread, Queue::Products)], Queue::Products).waiting) {
    for (const Deferred::Loan& loan : product.loans) {
      if (start >= loan.end || start + bytes <= loan.start || !(writes || loan.writes)) continue;
      report(cluster, thread, "race",
             fmt::format(
                 "data race on the registers of '{}': they are {} here, before a product that uses them is waited for",
                 cluster.code.buffers[place.buffer].buffer->name, writes ? "written" : "read"),
             {{product.site->loc, "the product starts here"}});
    }
  }
}

void commit(Cluster& cluster, int thread, Machine::Queue kind) {
  AsyncQueue& queue = queueOf(cluster.block->threads[ownerOf(thread, kind)], kind);
  queue.groupEnds.push_back(queue.started());
}

void waitForGroups(Cluster& cluster, int thread, Machine::Queue kind, int64_t pending, bool readsOnly) {
  ThreadState& owner = cluster.block->threads[ownerOf(thread, kind)];
  AsyncQueue& queue = queueOf(owner, kind);
  if (int64_t finished = std::ssize(queue.groupEnds) - pending; finished > 0) {
    complete(cluster, owner, kind, queue.groupEnds[finished - 1]);
    queue.groupEnds.erase(queue.groupEnds.begin(), queue.groupEnds.begin() + finished);
  }
  auto learn = [&](size_t stream) {
    Viewpoint::Own& own = cluster.block->threads[thread].view.own[stream];
    own.agent = owner.view.own[stream].agent, own.knowledge.seen = queue.lastDone;
  };
  learn(static_cast<size_t>(kind));
  if (kind == Queue::BulkStores && !readsOnly) learn(Viewpoint::BulkWrites);
}

void transfer(Cluster& cluster, int thread, MemoryBarrier& barrier, int64_t bytes, Machine::Work work) {
  barrier.promises.push_back({defer(cluster, thread, std::move(work)), bytes});
}

void arriveAfter(Cluster& cluster, int thread, Machine::Queue queue, MemoryBarrier& barrier, bool counted) {
  if (!counted) ++barrier.missingArrivals;
  barrier.promises.push_back({defer(cluster, thread, nullptr), 0,
                              queueOf(cluster.block->threads[ownerOf(thread, queue)], queue).started(), queue});
}

void fenceProxy(Cluster& cluster, Lanes lanes) {
  if (!cluster.clocks) return;
  SharedClock before, after;
  for (int thread : lanes.threads) {
    Viewpoint& view = cluster.block->threads[thread].view;
    if (view.clock != before) {
      auto fenced = std::make_shared<Clock>(*view.clock);
      for (Knowledge& knowledge : fenced->agents) knowledge.fenced = knowledge.seen;
      before = view.clock, after = fenced;
    }
    view.clock = after;
    for (Viewpoint::Own& own : view.own) own.knowledge.fenced = std::min(own.knowledge.seen, cluster.core.now);
  }
  ++cluster.core.now;
}

bool keepPromises(Cluster& cluster) {
  std::vector<MemoryBarrier*> awaited;
  for (auto& [key, barrier] : cluster.barriers)
    if (!barrier.sleepers.empty() && !barrier.promises.empty()) awaited.push_back(&barrier);
  if (!awaited.empty()) keepPromises(cluster, *awaited[cluster.random.below(std::ssize(awaited))]);
  return !awaited.empty();
}

void endBlock(Cluster& cluster) {
  if (!cluster.clocks) return;
  for (ThreadState& state : cluster.block->threads) {
    for (const Deferred& store : queueOf(state, Queue::BulkStores).waiting) {
      cluster.site = store.site;
      report(cluster, store.thread, "race",
             "data race on shared memory: the block may end while this bulk store still reads it, for nothing waits");
    }
  }
}

void drain(Cluster& cluster) {
  for (auto& [key, barrier] : cluster.barriers)
    while (!barrier.promises.empty()) keepPromises(cluster, barrier);
  for (BlockState& block : cluster.blocks)
    for (ThreadState& state : block.threads)
      for (Queue kind : {Queue::Copies, Queue::Products, Queue::BulkStores})
        complete(cluster, state, kind, queueOf(state, kind).started());
}

}  // namespace tlc::exec
