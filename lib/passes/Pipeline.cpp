// The order of the passes, and the reasons for it.
#include "Pass.h"
#include "lower/LowerPasses.h"
#include "schedule/SchedulePasses.h"
#include "thread/ThreadPasses.h"
#include "tile/TilePasses.h"

namespace tlc {
namespace {

constexpr Level kTile = Level::Tile, kThread = Level::Thread;

const std::vector<Pass>& gpuPasses() {
  static const std::vector<Pass> kPasses{
      // First: it writes what an author could have, and all that follows takes it so.
      {{"follow-schedule", "divide the kernel among the roles that the source declares"}, followSchedule},
      {{"inline-indices", "substitute index bindings, and simplify"}, inlineIndices},
      {{"choose-threads", "pick the thread count where the source leaves it free"}, chooseThreads},
      {{"find-thread-ranges", "turn branches on the thread index into ranges of threads"}, findThreadRanges},
      {{"fit-registers", "launch a kernel that moves registers with enough of them"}, fitRegisters},
      {{"plan-tensor-accesses", "reach tensor memory through fragments that hold a row in each thread"},
       planTensorAccesses},
      {{"promote-tiles", "keep small shared tiles in registers, where no element changes places"}, promoteTiles},
      {{"scan-by-warps", "give each line of a short scan to a warp"}, scanByWarps},
      {{"normalise-tiles", "reduce scans, reducers, views and slices to plain forms"}, normaliseTiles},
      // These change the shapes of shared tiles and the thread count, so they come before anything is laid out.
      {{"expose-fills", "rewrite loads of whole tiles into forms that can run ahead"}, exposeFills},
      {{"stage-small-loads", "load a loop's scales and offsets once, before it"}, stageSmallLoads},
      {{"merge-steps", "join small pipeline steps, and divide them among more warps"}, mergeSteps},
      // Instructions come next: they fix the layouts of accumulators and of shared tiles.
      {{"use-tensor-memory", "move the accumulators of pipelined loops to tensor memory"}, useTensorMemory},
      {{"select-products", "choose a matrix instruction for each product"}, selectProducts},
      {{"assign-shared-layouts", "swizzle shared tiles"}, assignSharedLayouts},
      {{"forward-staging", "bypass tiles that only stage a store"}, forwardStaging},
      {{"defer-sums", "keep running row sums in each lane until the loop ends"}, deferSums},
      // These reshape loops while a fill is still one statement, which assign-roles then finds wherever it stands.
      {{"rotate-loops", "run arithmetic under the previous iteration's product"}, rotateLoops},
      {{"split-loops", "take masks out of the iterations that need none"}, splitLoops},
      {{"speculate-loads", "read shared tiles ahead of the masks that remain"}, speculateLoads},
      {{"fold-clears", "let products clear their own accumulators"}, foldClears},
      {{"unroll-products", "give each step of an unrolled loop its own register operand"}, unrollProducts},
      {{"sink-waits", "run independent code under warpgroup products"}, sinkWaits},
      // Before the roles, so that the persistent loop is one more loop for the rings to run through.
      {{"order-blocks", "reorder blocks, form clusters, make the grid persistent"}, orderBlocks},
      {{"assign-roles", "move copies to a producer, behind rings of mbarriers"}, assignRoles},
      {{"defer-waits", "leave a product running into the next iteration"}, deferWaits},
      {{"take-turns", "make warpgroups issue their products by turns"}, takeTurns},
      {{"pipeline-loops", "run copies ahead where there is no producer"}, pipelineLoops},
      {{"await-tensor-products", "wait for products into tensor memory after their loop"}, awaitTensorProducts},
      {{"find-transient-tiles", "let the tiles of one loop share bytes, if they must"}, findTransientTiles},
      {{"expand-tiles", "write copies and fills as parallel loops"}, expandTiles},
      {{"assign-layouts", "lay out fragments and parallel loops"}, assignLayouts},
      {{"convert-layouts", "pass fragments through shared memory where layouts conflict"}, convertLayouts},
      {{"order-registers", "walk fragments along memory, where there are no matrix loads"}, orderRegisters},
      {{"avoid-bank-conflicts", "choose swizzles by counting, where there are no matrix loads"}, avoidBankConflicts},
      {{"lower-to-threads", "write each tile operation as per-thread code"}, lowerToThreads, kTile, kThread},
      {{"share-reciprocals", "divide registers by one divisor through its reciprocal"},
       shareReciprocals,
       kThread,
       kThread},
      {{"batch-loads", "issue narrow loads ahead of the first store"}, batchLoads, kThread, kThread},
      {{"widen-byte-reads", "read interleaved bytes of shared memory in whole chunks"},
       widenByteReads,
       kThread,
       kThread},
      {{"vectorize-accesses", "merge adjacent accesses"}, vectorizeAccesses, kThread, kThread},
      {{"pack-shared-memory", "let tiles with disjoint lives share bytes"}, packSharedMemory, kThread, kThread},
      // After packing: reused bytes create new hazards.
      {{"place-barriers", "order statements in shared and global memory"}, placeBarriers, kThread, kThread},
      {{"number-barriers", "give partial barriers their ids"}, numberBarriers, kThread, kThread},
      {{"vote-through-memory", "spell out barriers that vote, where there are none"},
       voteThroughMemory,
       kThread,
       kThread},
      {{"use-buffer-loads", "let buffer descriptors check the bounds of vector loads"},
       useBufferLoads,
       kThread,
       kThread},
      {{"widen-moves", "load and store 32 bytes of global memory at a time"}, widenMoves, kThread, kThread},
      {{"lower-arithmetic", "spell out division, wrapping and fast math; name indices"},
       lowerArithmetic,
       kThread,
       kThread},
  };
  return kPasses;
}

}  // namespace

std::vector<Pass> passesOf(const Target& target) {
  return target.platform == Platform::Cpu ? std::vector<Pass>{} : gpuPasses();
}

std::vector<PassInfo> passesFor(const Target& target) {
  std::vector<PassInfo> infos;
  for (const Pass& pass : passesOf(target)) infos.push_back(pass.info);
  if (!infos.empty()) infos.insert(infos.begin(), kVersionKernels);
  return infos;
}

}  // namespace tlc
