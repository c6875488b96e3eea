// Lets straight-line code run under warpgroup products. A product that reads only shared memory moves up beside the
// one before it, one that nothing waits for moves down behind the next whose result is needed, and each wait sinks to
// the first statement that needs the result:
//
//     gemm(s); exp(s); gemm(p); use(s, p)   =>   issue s; issue p; wait 1; exp(s); wait 0; use(s, p)
//     gemm(sum); gemm(d); store(d)          =>   issue d; issue sum; wait 1; store(d); wait 0
//
// ptxas serialises every product of a kernel if ordinary code sets a later product's accumulator while one is in
// flight, or sets an operand and the next wait leaves anything pending. So such code waits for all of them.
#include <algorithm>
#include <unordered_map>

#include "common/Product.h"
#include "schedule/Fills.h"
#include "schedule/ProducedTiles.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

/// How many statements a product may move past, and how many products may be in flight.
constexpr size_t kFarthest = 16;

bool isStraight(const Stmt& stmt) {
  bool simple = stmt.as<Parallel>() || stmt.as<Copy>() || stmt.as<Fill>() || stmt.as<Reduce>() || stmt.as<Let>() ||
                isWarpgroupProduct(stmt);
  return simple && !containsA<Call>({stmt});
}

bool takesRegisters(const Stmt& product) { return product.as<Gemm>()->a.buffer->scope == Scope::Fragment; }

/// Which registers of the products after it a statement of ordinary code sets.
enum class Sets : uint8_t { None, Operand, Accumulator };

std::vector<Sets> registersSet(const Block& block) {
  std::vector<Sets> sets(block.size());
  std::unordered_map<Buffer, Sets> taken;
  for (size_t i = block.size(); i-- > 0;) {
    if (const auto* gemm = block[i].as<Gemm>()) {
      if (takesRegisters(block[i])) taken.try_emplace(storageOf(gemm->a.buffer), Sets::Operand);
      taken[storageOf(gemm->c.buffer)] = Sets::Accumulator;
      continue;
    }
    for (const Access& access : accessesOf(block[i]))
      if (auto found = taken.find(storageOf(access.buffer)); access.writes && found != taken.end())
        sets[i] = std::max(sets[i], found->second);
  }
  return sets;
}

class Sinker {
 public:
  Sinker(const PassContext& ctx, const Kernel& kernel) : ctx_(ctx), produced_(findProducedTiles(ctx, kernel)) {}

  Block run(Block block) const {
    for (Stmt& stmt : block) stmt = mapBlocks(stmt, [&](const Block& body) { return run(body); });
    bool scheduled =
        std::ranges::any_of(block, [](const Stmt& stmt) { return stmt.as<Gemm>() && stmt.as<Gemm>()->async; });
    if (scheduled || std::ranges::count_if(block, isWarpgroupProduct) < 2) return block;
    for (size_t i = 0; i < block.size(); ++i)
      if (isWarpgroupProduct(block[i])) hoist(block, i);
    coverLastWait(block);
    return sink(block);
  }

 private:
  bool isProducedFill(const Stmt& stmt) const {
    Buffer tile = filledTile(ctx_, stmt);
    return tile && std::ranges::count(produced_, tile, &ProducedTile::tile) > 0;
  }

  bool needs(const Stmt& stmt, const Stmt& product) const {
    const Gemm *next = stmt.as<Gemm>(), &last = *product.as<Gemm>();
    // The hardware orders products of one shape that add to one accumulator.
    bool ordered = isWarpgroupProduct(stmt) && next->c.buffer == last.c.buffer &&
                   next->instruction->matrix->n == last.instruction->matrix->n &&
                   next->instruction->matrix->k == last.instruction->matrix->k;
    return !ordered && conflict(ctx_, {product}, {stmt});
  }

  /// The product takes the fills of its operands along. It joins a lone product only, since each one that is early
  /// holds its accumulator for longer.
  void hoist(Block& block, size_t at) const {
    Block moving{block[at]}, passed;
    if (takesRegisters(block[at])) return;
    for (size_t i = at, least = at - std::min(at, kFarthest); i-- > least;) {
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

  /// Where the statement after the block's last product needs its result, the products before it whose results are not
  /// needed here move between the two.
  void coverLastWait(Block& block) const {
    auto user = std::find_if(block.rbegin(), block.rend(), isWarpgroupProduct).base();
    if (user == block.end() || !isStraight(*user) || !needs(*user, user[-1])) return;
    auto end = user;
    for (auto stmt = user - 1; stmt != block.begin() && static_cast<size_t>(user - stmt) <= kFarthest;) {
      if (!isStraight(*--stmt)) return;
      if (!isWarpgroupProduct(*stmt)) continue;
      if (touches(Block(stmt + 1, block.end()), stmt->as<Gemm>()->c.buffer) ||
          conflict(ctx_, {*stmt}, Block(stmt + 1, user + 1)))
        return;
      std::rotate(stmt, stmt + 1, end--);
    }
  }

  Block sink(const Block& block) const {
    Block result, pending;
    // Since all were last complete: an operand has been set under a product; a wait has left some pending.
    bool mixed = false, partial = false;
    auto complete = [&](size_t count) {
      if (count == 0) return;
      if (mixed) count = pending.size();
      result.push_back(
          call(isa::wgmmaWait(), {makeInt(static_cast<int64_t>(pending.size() - count))}, pending[count - 1].loc()));
      pending.erase(pending.begin(), pending.begin() + count);
      mixed = false;
      partial = !pending.empty();
    };
    std::vector<Sets> sets = registersSet(block);
    for (size_t i = 0; i < block.size(); ++i) {
      const Stmt& stmt = block[i];
      size_t count = pending.size();
      while (count > 0 && !needs(stmt, pending[count - 1])) --count;
      bool maySet = count == 0 && !partial && std::ranges::all_of(pending, takesRegisters);
      bool drains = !isStraight(stmt) || sets[i] == Sets::Accumulator || (sets[i] == Sets::Operand && !maySet) ||
                    pending.size() == kFarthest;
      complete(drains ? pending.size() : count);
      mixed = mixed || (sets[i] == Sets::Operand && !pending.empty());
      if (!isWarpgroupProduct(stmt)) {
        result.push_back(stmt);
        continue;
      }
      Gemm gemm = *stmt.as<Gemm>();
      gemm.async = true;
      pending.push_back(result.emplace_back(std::move(gemm), stmt.loc()));
    }
    complete(pending.size());
    return result;
  }

  const PassContext& ctx_;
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
