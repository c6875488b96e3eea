// NVIDIA's mbarriers, fences, waits and the instructions that place a thread in its launch.

#include "Rows.h"
#include "tlc/isa/Nvidia.h"

namespace tlc::isa {
namespace {

using Queue = Machine::Queue;
using Meaning = std::function<void(Machine&)>;

const Instruction& synchronising(const std::string& name, std::vector<Operand> operands, const std::string& ptx,
                                 const Meaning& meaning, Issuer issuer = Issuer::Thread) {
  return intern(name, [&]() -> Instruction {
    return {.operands = std::move(operands), .issuer = issuer, .synchronises = true, .ptx = ptx, .execute = meaning};
  });
}

Meaning commitEach(Queue queue) {
  return eachLane([queue](Machine& m, int lane) { m.commit(queue, lane); });
}

Meaning waitFor(Queue queue, bool readsOnly = false) {
  return [=](Machine& m) { m.wait(queue, m.control(0, m.lanes().first()), readsOnly); };
}

}  // namespace

const Instruction& asyncCommit() {
  return synchronising("cp.async.commit", {}, "cp.async.commit_group;", commitEach(Queue::Copies));
}

const Instruction& asyncWait() {
  return synchronising("cp.async.wait", {immediate("pending")}, "cp.async.wait_group ${pending};",
                       waitFor(Queue::Copies));
}

const Instruction& asyncArrive(bool counted) {
  std::string suffix = counted ? ".noinc" : "";
  return synchronising("cp.async.arrive" + suffix, {barrier()},
                       "cp.async.mbarrier.arrive" + suffix + ".shared.b64 [${barrier}];",
                       eachLane([counted](Machine& m, int lane) {
                         m.arriveAfter(Machine::Queue::Copies, lane, m.place(0, lane), counted);
                       }));
}

const Instruction& barrierInit() {
  return synchronising("mbarrier.init", {barrier(Effect::Writes), value("count", DType::U32)},
                       "mbarrier.init.shared.b64 [${barrier}], ${count};", eachLane([](Machine& m, int lane) {
                         m.initBarrier(lane, m.place(0, lane), m.control(1, lane));
                       }));
}

const Instruction& barrierInitFence() {
  return synchronising("fence.mbarrier_init", {}, "fence.mbarrier_init.release.cluster;", noEffect);
}

const Instruction& arrive() {
  return synchronising("mbarrier.arrive", {barrier()},
                       "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [${barrier}]; }",
                       eachLane([](Machine& m, int lane) { m.arrive(lane, m.place(0, lane)); }));
}

const Instruction& arriveRemote() {
  return synchronising("mbarrier.arrive.remote", {barrier(), value("rank", DType::U32)},
                       "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, ${barrier}, ${rank}; "
                       "mbarrier.arrive.shared::cluster.b64 _, [remote]; }",
                       eachLane([](Machine& m, int lane) {
                         m.arrive(lane, m.place(0, lane).inBlock(static_cast<int>(m.control(1, lane))));
                       }));
}

const Instruction& expectBytes() {
  return synchronising(
      "mbarrier.expect", {barrier(), value("bytes", DType::U32)},
      "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [${barrier}], ${bytes};",
      eachLane([](Machine& m, int lane) { m.expectBytes(lane, m.place(0, lane), m.control(1, lane)); }));
}

const Instruction& arriveExpectingBytes() {
  return synchronising("mbarrier.arrive.expect", {barrier(), value("bytes", DType::U32)},
                       "mbarrier.arrive.expect_tx.shared::cta.b64 _, [${barrier}], ${bytes};",
                       eachLane([](Machine& m, int lane) {
                         m.expectBytes(lane, m.place(0, lane), m.control(1, lane));
                         m.arrive(lane, m.place(0, lane));
                       }));
}

const Instruction& waitParity() {
  return intern("mbarrier.wait", []() -> Instruction {
    // Only from sm_90 on can the hardware suspend the thread.
    auto spin = [](std::string_view test) {
      return fmt::format(R"(asm volatile("{{ .reg .pred done; AGAIN: mbarrier.{}.parity.shared.b64 done, [%0], %1; )"
                         R"(@!done bra AGAIN; }}" :: "r"(barrier), "r"(parity) : "memory");)",
                         test);
    };
    return {.operands = {barrier(), value("parity", DType::U32)},
            .synchronises = true,
            .cuda = "#if __CUDA_ARCH__ >= 900\n" + spin("try_wait") + "\n#else\n" + spin("test_wait") + "\n#endif",
            .execute = eachLane([](Machine& m, int lane) {
              m.waitForPhase(lane, m.place(0, lane), static_cast<int>(m.control(1, lane) & 1));
            })};
  });
}

const Instruction& bulkCommit() {
  return synchronising("bulk.commit", {}, "cp.async.bulk.commit_group;", commitEach(Queue::BulkStores));
}

const Instruction& bulkWait(bool readOnly) {
  std::string suffix = readOnly ? ".read" : "";
  return synchronising("bulk.wait" + suffix, {immediate("pending")},
                       "cp.async.bulk.wait_group" + suffix + " ${pending};", waitFor(Queue::BulkStores, readOnly));
}

const Instruction& proxyFence(bool sharedOnly) {
  return synchronising(sharedOnly ? "fence.proxy.shared" : "fence.proxy", {},
                       sharedOnly ? "fence.proxy.async.shared::cta;" : "fence.proxy.async;",
                       [](Machine& m) { m.proxyFence(); });
}

const Instruction& scheduleFence() {
  // Blocks are one-dimensional, so the loop never runs; but ptxas cannot tell, and ends its basic block there.
  return intern("schedule.fence", []() -> Instruction {
    return {
        .cuda =
            R"(asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @!p bra DONE; AGAIN: nanosleep.u32 0; @p bra AGAIN; DONE: }"
             :: "r"(threadIdx.y) : "memory");)",
        .execute = noEffect};
  });
}

const Instruction& wgmmaFence() {
  return synchronising("wgmma.fence", {}, "wgmma.fence.sync.aligned;", noEffect, Issuer::Warpgroup);
}

const Instruction& wgmmaCommit() {
  return synchronising(
      "wgmma.commit", {}, "wgmma.commit_group.sync.aligned;",
      [](Machine& m) { m.commit(Queue::Products, m.lanes().first()); }, Issuer::Warpgroup);
}

const Instruction& wgmmaWait() {
  return synchronising("wgmma.wait", {immediate("pending")}, "wgmma.wait_group.sync.aligned ${pending};",
                       waitFor(Queue::Products), Issuer::Warpgroup);
}

const Instruction& pinRegisters(DType type, int count) {
  return intern(fmt::format("pin.{}.x{}", ptxName(type), count), [&]() -> Instruction {
    return {.operands = {registers("pinned", Effect::Updates, count, type)}, .execute = noEffect};
  });
}

const Instruction& setMaxRegisters(bool increase) {
  std::string name = increase ? "setmaxnreg.inc" : "setmaxnreg.dec";
  auto meaning = [](Machine& m) {
    int lane = m.lanes().first();
    if (int64_t count = m.control(0, lane); count < 24 || count > 256 || count % 8 != 0)
      m.fault(lane, "illegal-instruction", fmt::format("a thread cannot have {} registers", count));
  };
  return synchronising(name, {immediate("count")}, name + ".sync.aligned.u32 ${count};", meaning, Issuer::Warpgroup);
}

bool movesRegisters(const Stmt& stmt) {
  return stmt.as<Call>() && (isCallOf(stmt, setMaxRegisters(true)) || isCallOf(stmt, setMaxRegisters(false)));
}

const Instruction& elect() {
  return intern("elect", []() -> Instruction {
    return {.result = DType::Bool,
            .issuer = Issuer::Warp,
            .perThread = true,
            .ptx = "{ .reg .pred chosen; elect.sync _|chosen, -1; selp.u32 ${result}, 1, 0, chosen; }",
            .execute = eachLane([](Machine& m, int lane) { m.give(lane, {lane == m.lanes().first()}); })};
  });
}

const Instruction& clusterRank() {
  return intern("cluster.rank", []() -> Instruction {
    return {.result = DType::I32,
            .ptx = "mov.u32 ${result}, %cluster_ctarank;",
            .execute = eachLane([](Machine& m, int lane) { m.give(lane, {static_cast<Bits>(m.clusterRank())}); })};
  });
}

const Instruction& clusterSync() {
  return synchronising(
      "cluster.sync", {}, "barrier.cluster.arrive; barrier.cluster.wait;",
      [](Machine& m) { m.meet(Machine::Party::Cluster); }, Issuer::Block);
}

const Instruction& dependencyWait() { return synchronising("griddep.wait", {}, "griddepcontrol.wait;", noEffect); }

const Instruction& dependencyRelease() {
  return synchronising("griddep.release", {}, "griddepcontrol.launch_dependents;", noEffect);
}

}  // namespace tlc::isa
