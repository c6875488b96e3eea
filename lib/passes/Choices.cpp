#include "tlc/passes/Pipeline.h"

namespace tlc {

const std::vector<ChoiceInfo>& allChoices() {
  static const std::vector<ChoiceInfo> kChoices{
      {"threads", "the thread count, where the source leaves it free", {128, 256, 512}},
      {"schedule", "0 leaves a kernel with a declared schedule to the compiler's own roles", {0, 1}},
      {"wgmma", "0 keeps products on warp-wide instructions", {0, 1}},
      {"tcgen05", "0 keeps accumulators out of tensor memory; 1 moves those outside pipelined loops too", {0, 1}},
      {"producer", "0 keeps copies in the kernel's own threads", {0, 1}},
      {"tma", "0 makes the producer use cp.async", {0, 1}},
      {"stages", "the slots of every ring, in place of num_stages", {2, 3, 4, 6, 8}},
      {"resident-blocks", "the most blocks with a producer that share a multiprocessor", {1, 2, 3}},
      {"persistent", "whether resident blocks loop over the grid", {0, 1}},
      {"cluster", "2 pairs blocks that multicast a common input", {1, 2}},
      {"band", "the height of the bands in which blocks are walked", {4, 8, 16}},
      {"rotate", "whether arithmetic runs under the previous iteration's product", {0, 1}},
      {"overlap", "quarters of a rotated loop's slow arithmetic that come before its second wait", {0, 1, 2, 3, 4}},
      {"turns", "whether the warpgroups of a rotated loop issue by turns", {0, 1}},
      {"split-masks", "0 keeps masks, 1 branches around them, 2 splits their loop", {1, 2}},
      {"defer-sums", "0 sums across lanes in every iteration", {0, 1}},
      {"small-loads", "0 leaves a loop's scales and offsets in global memory", {0, 1}},
      {"merge", "how many steps of a pipelined loop share a slot", {1, 2, 4, 8}},
      {"split-k", "how many groups of warps divide the merged steps", {1, 2, 4}},
      {"late-waits", "0 waits for each product before the next iteration", {0, 1}},
      {"staged-stores", "0 stores accumulators straight to global memory", {0, 1}},
      {"early-start", "0 waits for the previous launch before setting up", {0, 1}},
  };
  return kChoices;
}

}  // namespace tlc
