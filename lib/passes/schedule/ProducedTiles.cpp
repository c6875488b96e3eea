#include "schedule/ProducedTiles.h"

#include <algorithm>

#include "common/Bulk.h"
#include "common/Dependence.h"
#include "common/Patches.h"
#include "common/Reaches.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Portable.h"

namespace tlc {
namespace {

class ProducerSearch {
 public:
  ProducerSearch(const PassContext& ctx, const Kernel& kernel)
      : ctx_(ctx),
        kernel_(kernel),
        consumerData_(kernel.body, [&](const Expr& node) { return isConsumerData(node); }, true) {}

  std::vector<ProducedTile> run() {
    survey(kernel_.body, Site::of(ctx_, kernel_), 0);
    if (std::ranges::none_of(tiles_, [](const ProducedTile& produced) { return produced.stages > 0; })) return {};
    Reaches reaches(kernel_.body);
    std::erase_if(tiles_, [&](const ProducedTile& produced) {
      std::unordered_set<const void*> fills;
      for (const Stmt& fill : produced.fills) fills.insert(fill.identity());
      auto opens = [&](const Stmt& stmt) { return fills.contains(stmt.identity()); };
      bool wanted = produced.stages > 0 || (produced.bulk && ctx_.frugality < Frugality::NoStaging);
      return !wanted || !isWindowed(reaches.statementsOf(produced.tile), produced.tile, opens);
    });
    bool multiplies = containsA<Gemm>(kernel_.body);
    auto pays = [&](const ProducedTile& produced) { return produced.stages > 0 && (produced.bulk || multiplies); };
    return std::ranges::any_of(tiles_, pays) ? tiles_ : std::vector<ProducedTile>{};
  }

 private:
  bool isConsumerData(const Expr& node) const {
    if (!node.is(Op::Load) || node.buffer()->scope == Scope::Local) return node == kernel_.thread;
    return !ctx_.isReadOnly(node.buffer());
  }

  void survey(const Block& block, Site site, int stages) {
    size_t outer = assumptions_.size();
    for (const Stmt& stmt : block) {
      if (Buffer tile = filledTile(ctx_, stmt)) {
        note(stmt, tile, site, stages);
      } else if (!stmt.as<Parallel>()) {
        int inner = stmt.as<For>() && stmt.as<For>()->stages > 0 ? stmt.as<For>()->stages : stages;
        forEachBlock(stmt, [&](const Block& body) { survey(body, site.inside(stmt, body), inner); });
      }
      if (isCallOf(stmt, isa::assumption())) {
        if (consumerData_.affects(stmt) || consumerData_.controls(stmt)) continue;
        assumptions_.push_back(stmt);
      }
      site.facts.pass(stmt);
    }
    assumptions_.erase(assumptions_.begin() + outer, assumptions_.end());
  }

  void note(const Stmt& fill, const Buffer& tile, const Site& site, int stages) {
    if (consumerData_.controls(fill) ||
        contains({fill}, [&](const Stmt& stmt) { return consumerData_.affects(stmt); })) {
      if (stages > 0)
        ctx_.diagnostics.remark(
            fill.loc(), "no-producer",
            "a producer cannot make this copy: its address or condition needs values that the kernel computes");
      return;
    }
    auto found = std::ranges::find(tiles_, tile, &ProducedTile::tile);
    ProducedTile& produced = found == tiles_.end() ? tiles_.emplace_back(ProducedTile{tile}) : *found;
    produced.fills.push_back(fill);
    append(produced.assumptions, assumptions_);
    produced.stages = std::max(produced.stages, stages);
    const auto* copy = fill.as<Copy>();
    Layout layout = sharedLayoutOf(kernel_, tile);
    std::string obstacle =
        copy ? planBulk(ctx_, kernel_, site.facts, copy->source, copy->destination, layout, false).obstacle
             : planPatches(ctx_, kernel_, site.facts, *fill.as<Parallel>(), layout).bulk.obstacle;
    if (obstacle.empty() && storageBytes(*kernel_.findTile(tile)) % 128 != 0)
      obstacle = "the tile is not a multiple of 128 bytes";
    if (obstacle.empty() && ctx_.choice("tma") == 0) obstacle = "it is switched off";
    produced.bulk = produced.bulk && obstacle.empty();
    if (!obstacle.empty() && stages > 0)
      ctx_.diagnostics.remark(fill.loc(), "no-tma", "this copy does not use TMA: " + obstacle);
  }

  const PassContext& ctx_;
  const Kernel& kernel_;
  Dependence consumerData_;
  std::vector<ProducedTile> tiles_;
  Block assumptions_;
};

}  // namespace

std::vector<ProducedTile> findProducedTiles(const PassContext& ctx, const Kernel& kernel) {
  if (!ctx.target.has(Feature::BulkCopy) || ctx.frugality >= Frugality::NoRings || ctx.choice("producer") == 0 ||
      !hasPipelinedLoop(kernel.body) || hasOwnOrdering(ctx, kernel))
    return {};
  if (kernel.threads % 32 != 0 || kernel.threads + 128 > ctx.target.maxThreads) {
    if (contains(kernel.body, [](const Stmt& stmt) {
          return stmt.as<For>() && stmt.as<For>()->stages > 1 && contains({stmt}, &loadsSharedTile);
        }))
      ctx.diagnostics.remark(
          kernel.loc, "no-producer",
          fmt::format(
              "this kernel has no producer, and so no TMA loads; ask for a multiple of 32 threads, and at most {}",
              ctx.target.maxThreads - 128));
    return {};
  }
  return leavesProductsRunning(kernel.body) ? std::vector<ProducedTile>{} : ProducerSearch(ctx, kernel).run();
}

}  // namespace tlc
