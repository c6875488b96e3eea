// Lets straight-line code run under warpgroup products. A product that reads only shared memory moves up beside the
// one before it, and each wait sinks to the first statement that needs the result:
//
//     gemm(s); exp(s); gemm(p); use(s, p)   =>   issue s; issue p; wait 1; exp(s); wait 0; use(s, p)
//
// ptxas serialises every product of a kernel if ordinary code sets a later product's registers while one is in flight,
// so such code waits for all of them.
#include <algorithm>

#include "common/Product.h"
#include "schedule/Fills.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

bool isStraight(const Stmt& stmt) {
  bool simple = stmt.as<Parallel>() || stmt.as<Copy>() || stmt.as<Fill>() || stmt.as<Reduce>() || stmt.as<Let>() ||
                isWarpgroupProduct(stmt);
  return simple && !contains({stmt}, [](const Stmt& inner) { return inner.as<Call>() != nullptr; });
}

class Sinker {
 public:
  Sinker(const PassContext& ctx, const Kernel& kernel)
      : ctx_(ctx), kernel_(kernel), produced_(findProducedTiles(ctx, kernel)) {}

  Block run(Block block) const {
    for (Stmt& stmt : block) stmt = mapBlocks(stmt, [&](const Block& body) { return run(body); });
    bool scheduled =
        std::ranges::any_of(block, [](const Stmt& stmt) { return stmt.as<Gemm>() && stmt.as<Gemm>()->async; });
    if (scheduled || std::ranges::count_if(block, isWarpgroupProduct) < 2) return block;
    for (size_t i = 0; i < block.size(); ++i)
      if (isWarpgroupProduct(block[i])) hoist(block, i);
    return sink(block);
  }

 private:
  bool isProducedFill(const Stmt& stmt) const {
    Buffer tile = filledTile(ctx_, kernel_, stmt);
    return tile && std::ranges::count(produced_, tile, &ProducedTile::tile) > 0;
  }

  /// The product takes the fills of its operands along. It joins a lone product only, since each one that is early
  /// holds its accumulator for longer.
  void hoist(Block& block, size_t at) const {
    Block moving{block[at]}, passed;
    if (block[at].as<Gemm>()->a.buffer->scope != Scope::Shared) return;
    for (size_t i = at; i-- > 0;) {
      if (!isStraight(block[i])) return;
      if (isWarpgroupProduct(block[i])) {
        if (i > 0 && isWarpgroupProduct(block[i - 1])) return;
        append(moving, passed);
        std::ranges::copy(moving, block.begin() + i + 1);
        return;
      }
      bool needed = conflict(ctx_, {block[i]}, moving);
      if (needed && (!isProducedFill(block[i]) || conflict(ctx_, {block[i]}, passed))) return;
      (needed ? moving : passed).insert(needed ? moving.begin() : passed.begin(), block[i]);
    }
  }

  static bool setsRegistersOf(const Stmt& stmt, const Stmt& later) {
    const auto* gemm = later.as<Gemm>();
    return gemm && !stmt.as<Gemm>() &&
           (writes({stmt}, gemm->c.buffer) ||
            (gemm->a.buffer->scope == Scope::Fragment && writes({stmt}, gemm->a.buffer)));
  }

  Block sink(const Block& block) const {
    Block result, pending;
    auto complete = [&](size_t count) {
      if (count == 0) return;
      result.push_back(
          call(isa::wgmmaWait(), {makeInt(static_cast<int64_t>(pending.size() - count))}, pending[count - 1].loc()));
      pending.erase(pending.begin(), pending.begin() + count);
    };
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
      bool drains = !isStraight(*stmt) || std::any_of(stmt + 1, block.end(),
                                                      [&](const Stmt& later) { return setsRegistersOf(*stmt, later); });
      size_t count = pending.size();
      // Products that add to one accumulator are ordered by the hardware.
      auto needs = [&](const Stmt& product) {
        return !isWarpgroupProduct(*stmt) && conflict(ctx_, {product}, {*stmt});
      };
      while (!drains && count > 0 && !needs(pending[count - 1])) --count;
      complete(count);
      if (!isWarpgroupProduct(*stmt)) {
        result.push_back(*stmt);
        continue;
      }
      Gemm gemm = *stmt->as<Gemm>();
      gemm.async = true;
      pending.push_back(result.emplace_back(std::move(gemm), stmt->loc()));
    }
    complete(pending.size());
    return result;
  }

  const PassContext& ctx_;
  const Kernel& kernel_;
  std::vector<ProducedTile> produced_;
};

}  // namespace

Kernel sinkWaits(const PassContext& ctx, const Kernel& kernel) {
  int products = 0;
  walk(kernel.body, [&](const Stmt& stmt) { products += isWarpgroupProduct(stmt) ? 1 : 0; });
  // The source's own waits count groups, so none may be added.
  bool ownRoles = contains(kernel.body, [](const Stmt& stmt) { return isCallOf(stmt, isa::waitParity()); });
  if (products < 2 || ownRoles || ctx.program.manualBarriers || ctx.choice("late-waits") == 0) return kernel;
  Kernel result = kernel;
  result.body = Sinker(ctx, kernel).run(kernel.body);
  return result;
}

}  // namespace tlc
