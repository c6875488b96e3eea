#include "tlc/isa/Table.h"

#include <map>
#include <mutex>

#include "Rows.h"
#include "tlc/isa/Amd.h"
#include "tlc/isa/Clusters.h"
#include "tlc/isa/Lanes.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Pairs.h"
#include "tlc/isa/Portable.h"
#include "tlc/isa/SideProducts.h"
#include "tlc/isa/TensorMemory.h"
#include "tlc/support/Diagnostic.h"

namespace tlc::isa {
namespace {

struct Cache {
  std::mutex mutex;
  std::map<std::string, Instruction, std::less<>> rows;
};

Cache& cache() {
  static Cache instance;
  return instance;
}

const Instruction* findCached(std::string_view name) {
  std::lock_guard lock(cache().mutex);
  auto found = cache().rows.find(name);
  return found == cache().rows.end() ? nullptr : &found->second;
}

void internEveryRow() {
  for (auto row : {syncWarp,       syncAny,
                   syncGrid,       barrierSync,
                   barrierArrive,  dot4,
                   philox,         print,
                   assertion,      assumption,
                   beginBlock,     asyncCommit,
                   asyncWait,      barrierInit,
                   arrive,         arriveRemote,
                   expectBytes,    arriveExpectingBytes,
                   waitParity,     barrierInitFence,
                   bulkCommit,     prefetchMap,
                   wgmmaFence,     wgmmaCommit,
                   wgmmaWait,      elect,
                   clusterRank,    clusterSync,
                   dependencyWait, dependencyRelease})
    row();
  barrierAny(), maskAndSet(), pickBytes(), operationMark();
  for (bool flag : {false, true}) {
    for (auto row : {asyncArrive, bulkWait, proxyFence, setMaxRegisters, bulkRows, wideMove}) row(flag);
    for (int matrices : {1, 2, 4}) loadMatrix(matrices, flag), storeMatrix(matrices, flag);
    for (int rank = 3; rank <= 5; ++rank) im2colLoad(rank, flag);
    for (int rank = 1; rank <= 5; ++rank) bulkLoad(rank, flag), bulkLoad(rank, false, true), bulkStore(rank, flag);
  }
  for (DType type : allDTypes()) {
    for (Shuffle mode : {Shuffle::Index, Shuffle::Xor, Shuffle::Down, Shuffle::Up}) shuffle(mode, type);
    external(type);
  }
  external(std::nullopt);
  for (Vote mode : {Vote::Any, Vote::All, Vote::Ballot}) vote(mode);
  activeLanes(), matchingLanes();
  for (int bytes : {4, 8, 16}) {
    asyncCopy(bytes);
    for (DType type : {DType::F16, DType::BF16, DType::F32}) atomicAddVector(type, bytes * 8 / bitsOf(type));
  }
  for (DType type : {DType::F16, DType::BF16}) {
    packPair(type);
    for (Op op : {Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max}) pairArithmetic(op, type);
  }
  for (int count = 1; count <= 256; ++count) pinRegisters(DType::U32, count), pinRegisters(DType::F32, count);
  for (const Target& target : allTargets()) {
    for (int bytes : {4, 8, 16}) bufferLoad(target, bytes);
    for (DType type : allDTypes()) swapHalves(target, type);
  }
  scheduleFence();
  internClusterRows();
  internMatrixRows();
  internSideProducts();
  internTensorMemoryRows();
}

}  // namespace

const Instruction& intern(const std::string& name, FunctionRef<Instruction()> build) {
  if (const Instruction* row = findCached(name)) return *row;
  Instruction row = build();
  row.name = name;
  std::lock_guard lock(cache().mutex);
  return cache().rows.try_emplace(name, std::move(row)).first->second;
}

std::vector<const Instruction*> allInstructions() {
  static std::once_flag interned;
  std::call_once(interned, internEveryRow);
  std::lock_guard lock(cache().mutex);
  std::vector<const Instruction*> rows;
  for (const auto& [name, row] : cache().rows) rows.push_back(&row);
  return rows;
}

const Instruction* findInstruction(std::string_view name) {
  if (const Instruction* row = findCached(name)) return row;
  allInstructions();
  return findCached(name);
}

std::string_view ptxName(DType type) {
  switch (type) {
    case DType::I4: return "s4";
    case DType::U4: return "u4";
    case DType::I8: return "s8";
    case DType::U8: return "u8";
    case DType::I32: return "s32";
    case DType::U32: return "u32";
    case DType::F4E2M1: return "e2m1";
    case DType::F8E4M3: return "e4m3";
    case DType::F8E5M2: return "e5m2";
    case DType::F8E4M3Fnuz: return "e4m3fnuz";
    case DType::F8E5M2Fnuz: return "e5m2fnuz";
    case DType::F16: return "f16";
    case DType::BF16: return "bf16";
    case DType::TF32: return "tf32";
    case DType::F32: return "f32";
    case DType::F64: return "f64";
    default: internalError("no instruction takes this type");
  }
}

}  // namespace tlc::isa
