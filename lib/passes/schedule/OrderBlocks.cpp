// Decides which block of the source runs when, and where. Where it changes anything the grid becomes one-dimensional,
// and the body starts by working out the source's block indices.
//
//   - Blocks that share inputs run together: along one axis, or in bands where two axes each share one.
//   - Two neighbours in a band form a cluster, so that they can load their common input once.
//   - Where a loop's length follows a block index, long blocks go first, or are paired with short ones.
//   - A kernel with a producer and products is persistent, so that its loads run on into the next block's.
//   - Otherwise blocks follow the contiguous axis of the stores; and no axis is left longer than the hardware allows.
#include <algorithm>
#include <numeric>

#include "common/Dependence.h"
#include "schedule/Fills.h"
#include "schedule/ProducedTiles.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Clusters.h"
#include "tlc/isa/Portable.h"

namespace tlc {
namespace {

constexpr int64_t kLongestOuterAxis = 65535;
constexpr int64_t kBandHeight = 8;
constexpr int64_t kMulticastBytes = 20 * 1024;

struct Order {
  /// The source's axes, fastest first.
  std::vector<size_t> axes;
  /// If above 0, the first axis is walked in bands of this height, across the second.
  int64_t band = 0;
  bool clustered = false, persistent = false;
  /// Blocks get longer, or shorter, along the first axis.
  bool growing = false, shrinking = false;

  bool isSloped() const { return growing || shrinking; }
};

class Planner {
 public:
  Planner(const PassContext& ctx, const Kernel& kernel) : ctx_(ctx), kernel_(kernel), facts_(ctx.factsFor(kernel)) {
    order_.axes.resize(kernel.blocks.size());
    std::iota(order_.axes.begin(), order_.axes.end(), 0);
    // Only pipelined loops and their fills are held against the axes.
    for (const Expr& block : hasPipelinedLoop(kernel.body) ? kernel.blocks : std::vector<Expr>{})
      onAxis_.emplace_back(kernel.body, [&](const Expr& node) { return node == block; }, false);
  }

  Order run() {
    if (kernel_.cooperative || contains(kernel_.body, &mayWaitForBlocks)) return order_;
    ExprMap values;
    walk(kernel_.body, [&](const Stmt& stmt) {
      if (const auto* let = stmt.as<Let>(); let && isInteger(let->var.type()))
        values[let->var] = substitute(let->value, values);
      if (const auto* branch = stmt.as<If>(); branch && holdsCollective({stmt}))
        irregular_ = irregular_ || readsMemory(substitute(branch->condition, values));
      if (const auto* loop = stmt.as<For>(); loop && loop->stages > 0)
        noteLoop(*loop, substitute(loop->extent, values));
    });
    order_.growing = slope_ > 0;
    order_.shrinking = slope_ < 0;
    std::vector<ProducedTile> produced = findProducedTiles(ctx_, kernel_);
    if (fills_.empty()) {
      followStores();
    } else if (order_.isSloped()) {
      putFirst(*uneven_);
    } else {
      shareInputs(produced);
    }
    Expr total = makeInt(1, DType::I64);
    for (const Expr& extent : kernel_.grid) total = total * extent;
    bool even = (!uneven_ || order_.isSloped()) && !irregular_;
    // Without products a block has little to set up, and the hardware's own scheduler balances blocks better.
    bool multiplies = containsA<Gemm>(kernel_.body);
    bool wanted = even && multiplies && facts_.range(total).max > ctx_.target.processors;
    order_.persistent = !produced.empty() && ctx_.frugality < Frugality::NoPersistence &&
                        ctx_.choice("persistent").value_or(wanted) != 0;
    return order_;
  }

 private:
  bool isLong(size_t axis) const { return !isInt(kernel_.grid[axis], 1); }

  void putFirst(size_t axis) {
    std::erase(order_.axes, axis);
    order_.axes.insert(order_.axes.begin(), axis);
  }

  void noteLoop(const For& loop, const Expr& steps) {
    walk(loop.body, [&](const Stmt& stmt) {
      if (filledTile(ctx_, stmt)) fills_.push_back(stmt);
    });
    auto isBlockOrSize = [&](const Expr& var) {
      return std::ranges::count(kernel_.blocks, var) > 0 ||
             std::ranges::count(ctx_.program.params, var, &Param::var) > 0;
    };
    for (size_t axis = 0; axis < onAxis_.size(); ++axis) {
      if (!isLong(axis) || !onAxis_[axis].affects(loop.extent)) continue;
      bool plain = !contains(
          steps, [&](const Expr& node) { return node.buffer() || (node.is(Op::Var) && !isBlockOrSize(node)); });
      irregular_ = irregular_ || !plain || (uneven_ && *uneven_ != axis);
      uneven_ = axis;
      // Only speed depends on this guess, so two samples are evidence enough.
      auto at = [&](int64_t index) {
        return facts_.range(substitute(steps, {{kernel_.blocks[axis], makeInt(index)}})).max;
      };
      if (plain) slope_ += at(std::min<int64_t>(facts_.range(kernel_.grid[axis]).max - 1, 64)) - at(0);
    }
  }

  /// The bytes of the fills that are the same all along an axis.
  int64_t sharedAlong(size_t axis, std::optional<size_t> butNotAlong = std::nullopt) const {
    int64_t bytes = 0;
    for (const Stmt& fill : fills_) {
      auto varies = [&](size_t a) {
        return contains({fill}, [&](const Stmt& stmt) { return onAxis_[a].affects(stmt); });
      };
      if (isLong(axis) && !varies(axis) && (!butNotAlong || varies(*butNotAlong)))
        bytes += storageBytes(*kernel_.findTile(filledTile(ctx_, fill)));
    }
    return bytes;
  }

  void shareInputs(const std::vector<ProducedTile>& produced) {
    size_t first = *std::ranges::max_element(order_.axes, {}, [&](size_t axis) { return sharedAlong(axis); });
    size_t second = *std::ranges::max_element(order_.axes, {}, [&](size_t axis) { return sharedAlong(axis, first); });
    if (sharedAlong(first) == 0) return;
    if (sharedAlong(second, first) > 0) {
      putFirst(second);
      order_.band = std::max<int64_t>(1, ctx_.choice("band").value_or(kBandHeight));
      bool inStep = std::ranges::none_of(fills_, [&](const Stmt& fill) { return onAxis_[first].controls(fill); });
      bool possible = ctx_.target.has(Feature::Multicast) && !produced.empty() &&
                      std::ranges::all_of(produced, &ProducedTile::bulk) && inStep &&
                      facts_.divisor(kernel_.grid[first]) % 2 == 0;
      order_.clustered =
          possible && ctx_.choice("cluster").value_or(sharedAlong(first) >= kMulticastBytes ? 2 : 1) == 2;
    }
    putFirst(first);
  }

  void followStores() {
    if (kernel_.blocks.size() == 1) return;
    for (const Access& access : accessesOf(kernel_.body)) {
      if (!access.writes || access.buffer->scope != Scope::Global || access.origin.size() < 2) continue;
      for (size_t axis = 0; axis < kernel_.blocks.size(); ++axis)
        if (isLong(axis) && uses(access.origin.back(), kernel_.blocks[axis])) return putFirst(axis);
    }
  }

  const PassContext& ctx_;
  const Kernel& kernel_;
  Facts facts_;
  std::vector<Dependence> onAxis_;
  std::vector<Stmt> fills_;
  Order order_;
  /// The axis that a pipelined loop's length follows, and whether data decides how long a block runs.
  std::optional<size_t> uneven_;
  bool irregular_ = false;
  int64_t slope_ = 0;
};

/// Binds the source's block indices from a position in the order.
Block bindBlocks(const Kernel& kernel, const Order& order, const std::vector<Expr>& extents, Expr position,
                 const Expr& rank) {
  SourceLoc loc = kernel.loc;
  Block block;
  auto named = [&](const char* name, const Expr& value) {
    block.emplace_back(Let{makeVar(name), value}, loc);
    return block.back().as<Let>()->var;
  };
  position = named("position", position);
  std::vector<Expr> indices;
  if (order.band > 0) {
    Expr plane = extents[0] * extents[1], within = extents.size() > 2 ? position % plane : position;
    Expr top = named("band_top", within / (extents[1] * order.band) * order.band);
    Expr height = named("band_height", maximum(minimum(extents[0] - top, order.band), 1));
    Expr inBand = named("in_band", within % (extents[1] * order.band));
    indices = {top + inBand % height, inBand / height};
    position = position / plane;
  }
  for (size_t i = indices.size(); i < extents.size(); position = position / extents[i++])
    indices.push_back(i + 1 == extents.size() ? position : position % extents[i]);
  Expr& first = indices[0];
  if (order.persistent && order.isSloped()) first = select(equal(first % 2, 0), first / 2, extents[0] - 1 - first / 2);
  if (order.growing) first = extents[0] - 1 - first;
  std::vector<Expr> coordinates(3, makeInt(0));
  for (size_t i = 0; i < indices.size(); ++i) {
    // The clamp and the assumption change nothing, but tell the analysis what the grid used to.
    Expr index = maximum(minimum(indices[i], extents[i] - 1), 0);
    block.emplace_back(Let{kernel.blocks[order.axes[i]], i == 0 && order.clustered ? index * 2 + rank : index}, loc);
    coordinates[order.axes[i]] = kernel.blocks[order.axes[i]];
    const Expr& extent = kernel.grid[order.axes[i]];
    if (!extent.is(Op::Const))
      block.push_back(call(isa::assumption(), {less(kernel.blocks[order.axes[i]], extent)}, loc));
  }
  block.push_back(call(isa::beginBlock(), coordinates, loc));
  return block;
}

}  // namespace

Kernel orderBlocks(const PassContext& ctx, const Kernel& kernel) {
  // A block that takes over another's work is told that one's index in the launch.
  auto steals = [](const Stmt& stmt) {
    return isCallOf(stmt, isa::tryCancel(false)) || isCallOf(stmt, isa::tryCancel(true));
  };
  if (!kernel.cluster.empty() || (ctx.target.has(Feature::LaunchControl) && contains(kernel.body, steals)))
    return kernel;
  Order order = Planner(ctx, kernel).run();
  Facts facts = ctx.factsFor(kernel);
  bool tooLong = std::any_of(kernel.grid.begin() + 1, kernel.grid.end(),
                             [&](const Expr& e) { return facts.range(e).max > kLongestOuterAxis; });
  if (std::ranges::is_sorted(order.axes) && order.band == 0 && !order.persistent && !order.growing && !tooLong)
    return kernel;

  SourceLoc loc = kernel.loc;
  int64_t together = order.clustered ? 2 : 1;
  std::vector<Expr> extents;
  Expr total = makeInt(1, DType::I64);
  for (size_t axis : order.axes) {
    Expr extent = maximum(kernel.grid[axis], 0) / (extents.empty() ? together : 1);
    total = total * extent;
    // A kernel that runs has no empty axis.
    extents.push_back(facts.simplify(maximum(cast(DType::I32, extent), 1)));
  }
  Kernel result = kernel;
  result.blocks = {makeVar("block")};
  result.grid = {facts.simplify(total * together)};
  result.body = {};
  Expr cluster = result.blocks[0] / together, rank = makeVar("rank");
  if (order.clustered) {
    result.cluster = {together};
    result.body.emplace_back(Let{rank, result.blocks[0] % together}, loc);
  }
  auto blockAt = [&](const Expr& position) {
    Block block = bindBlocks(kernel, order, extents, position, rank);
    append(block, kernel.body);
    return block;
  };
  if (!order.persistent) {
    append(result.body, blockAt(cluster));
    return result;
  }
  // A long block and a short one make a run, and clusters take runs by turns.
  result.launchedBlocks = makeVar("launched");
  int64_t run = order.isSloped() ? 2 : 1;
  Expr positions = facts.simplify(cast(DType::I32, total)), clusters = result.launchedBlocks / together;
  Expr left = positions - cluster * run, stride = clusters * run;
  Expr rounds = left / stride * run + minimum(left % stride, run);
  result.body.push_back(loopOver("round", rounds, LoopKind::Serial, loc, [&](const Expr& round) {
    return blockAt(minimum(maximum((round / run * clusters + cluster) * run + round % run, 0), positions - 1));
  }));
  return result;
}

}  // namespace tlc
