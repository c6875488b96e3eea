// Where two blocks multiply as a pair, the even one waits for the operands of both. So a bulk load on a cluster barrier
// counts on that block's copy of it, and that block announces twice the bytes.

#include <algorithm>

#include "Rewrites.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"

namespace tlc::python {
namespace {

Block pairLoadsIn(const std::vector<Buffer>& clusterBarriers, const Block& body) {
  Block result;
  for (const Stmt& stmt : body) {
    const auto* copy = stmt.as<Copy>();
    if (!copy || !copy->barrier || copy->peer || std::ranges::count(clusterBarriers, copy->barrier.buffer()) == 0) {
      result.push_back(mapBlocks(stmt, [&](const Block& inner) { return pairLoadsIn(clusterBarriers, inner); }));
      continue;
    }
    const auto* announcement = result.empty() ? nullptr : result.back().as<Parallel>();
    if (copy->multicast || !announcement || !copy->rows.empty())
      fail(stmt.loc(), "unsupported",
           "where blocks multiply in pairs, a load on a cluster barrier is a T.tma_copy with no 'cluster_mask'");
    // The even block announces the bytes of both.
    Expr rank = makeVar("rank"),
         bytes = makeInt(2 * bytesOf(copy->source.buffer->type, product(copy->destination.extent)), DType::U32);
    Parallel once = *announcement;
    once.body = {{Call{&isa::expectBytes(), {copy->barrier, bytes}}, stmt.loc()}};
    result.back() = {Call{&isa::clusterRank(), {}, rank}, stmt.loc()};
    result.emplace_back(If{tlc::equal(rank, 0), {{once, stmt.loc()}}}, stmt.loc());
    Copy paired = *copy;
    paired.paired = true;
    result.emplace_back(paired, stmt.loc());
  }
  return result;
}

}  // namespace

void pairLoads(Kernel& kernel, const std::vector<Buffer>& clusterBarriers) {
  if (contains(kernel.body, [](const Stmt& stmt) { return stmt.as<Gemm>() && stmt.as<Gemm>()->paired; }))
    kernel.body = pairLoadsIn(clusterBarriers, kernel.body);
}

}  // namespace tlc::python
