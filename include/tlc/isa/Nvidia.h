#pragma once

#include "tlc/ir/Instruction.h"
#include "tlc/ir/Stmt.h"

/// NVIDIA's instructions. Each comment lists the operands; `regs`, `shared`, `global` and `barrier` are Addresses.
namespace tlc::isa {

/// (regs destination, shared row) and (shared row, regs source), for 1, 2 or 4 matrices of 8x8 16-bit elements.
const Instruction& loadMatrix(int matrices, bool transposed);
const Instruction& storeMatrix(int matrices, bool transposed);
/// (regs destination, F32 low, F32 high): rounds both to F16 or BF16, into one register.
const Instruction& packPair(DType type);

/// (shared, global, Bool valid): copies 4, 8 or 16 bytes; where not valid it reads nothing and writes zeros.
const Instruction& asyncCopy(int bytes);
const Instruction& asyncCommit();
/// (immediate groups left pending)
const Instruction& asyncWait();
/// (barrier): arrives once this thread's earlier copies have landed. If `counted` (`.noinc`), that is one of the
/// arrivals that the barrier expects; otherwise it only holds the phase open until then.
const Instruction& asyncArrive(bool counted);

/// (barrier, U32 count)
const Instruction& barrierInit();
/// (): makes initialised barriers visible to the cluster and the asynchronous proxy.
const Instruction& barrierInitFence();
/// (barrier)
const Instruction& arrive();
/// (barrier, U32 rank): arrives on the same barrier in that block of the cluster.
const Instruction& arriveRemote();
/// (barrier, U32 bytes)
const Instruction& expectBytes();
const Instruction& arriveExpectingBytes();
/// (barrier, U32 parity): returns once the phase of that parity is complete.
const Instruction& waitParity();

/// (shared, map, barrier, I32 coordinates innermost first, and U16 mask if multicast)
/// The `ownBlock` form needs PTX 8.6. Where there is no multicast, ptxas turns the other into a call.
const Instruction& bulkLoad(int rank, bool multicast, bool ownBlock = false);
/// (shared, map, barrier, I32 coordinates innermost first, and a U16 offset for each but the first and the last)
const Instruction& im2colLoad(int rank, bool ownBlock);
/// An im2col map's corners lie in [-reach, reach), and a load's offsets in [0, 2 * reach).
constexpr int64_t im2colReach(int rank) { return rank == 3 ? 32768 : rank == 4 ? 128 : 16; }
constexpr int64_t kLongestIm2colStep = 8;
/// (map, shared, I32 coordinates innermost first). With `add`, it adds atomically, in the map's type.
const Instruction& bulkStore(int rank, bool add);
/// The operands of a load or a store of rank 2, but with a column and four rows. The map's box is one row.
const Instruction& bulkRows(bool stores);
const Instruction& bulkCommit();
/// (immediate groups left pending). With `readOnly` it waits only until the sources have been read.
const Instruction& bulkWait(bool readOnly);
/// (map)
const Instruction& prefetchMap();
/// (): orders this thread's ordinary accesses with the asynchronous proxy's: in shared memory, or in all.
const Instruction& proxyFence(bool sharedOnly);

/// The parts of a matrix descriptor (PTX ISA, "Matrix Descriptor Format") that do not depend on the address.
uint64_t descriptorBits(int64_t leadingBytes, int64_t strideBytes, int swizzleBytes);

struct WgmmaForm {
  int n = 0;
  DType aType = DType::F16, bType = DType::F16, cType = DType::F32;
  bool aInRegisters = false;
  /// The operand's contiguous axis is M or N rather than K.
  bool transposeA = false, transposeB = false;
};
/// (regs c, shared a, immediate aBits, shared b, immediate bBits, Bool accumulate); with A in registers,
/// (regs c, regs a, shared b, immediate bBits, Bool accumulate). A descriptor is its bits plus its address.
/// Null if there is no such instruction. TF32 stands for 32-bit float operands.
const Instruction* wgmma(const WgmmaForm& form);
/// (): does nothing, but ptxas schedules no instruction across it.
const Instruction& scheduleFence();
const Instruction& wgmmaFence();
const Instruction& wgmmaCommit();
/// (immediate groups left pending)
const Instruction& wgmmaWait();
/// (regs): emits no code, but keeps the C++ compiler from moving uses of `count` U32 or F32 registers across it.
const Instruction& pinRegisters(DType type, int count);

/// (immediate registers)
const Instruction& setMaxRegisters(bool increase);
/// Whether the statement is either of those.
bool movesRegisters(const Stmt& stmt);
/// () gives a Bool that is true in one lane of the warp, always the same.
const Instruction& elect();
/// () gives the I32 rank of this block in its cluster.
const Instruction& clusterRank();
/// (): a barrier over all threads of the cluster.
const Instruction& clusterSync();
/// (): waits for the launch before this one, and lets the next one start.
const Instruction& dependencyWait();
const Instruction& dependencyRelease();

/// (global, regs low, regs high): moves 32 bytes that are aligned to 16; in one access, where they turn out to be
/// aligned to 32.
const Instruction& wideMove(bool stores);

/// (global, regs): adds `count` adjacent F16, BF16 or F32 elements atomically, each by itself. 16-bit pairs exist from
/// sm_80 on; the others, up to 16 bytes, need Feature::VectorAtomics.
const Instruction& atomicAddVector(DType type, int count);

}  // namespace tlc::isa
