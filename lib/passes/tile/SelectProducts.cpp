// Gives each Gemm an instruction and a division among warps, or turns it into plain multiply-adds. Afterwards every
// register operand is a whole fragment with the instruction's layout; only warpgroup products read shared memory.
//
//     gemm(a, b, c)   =>   for k: parallel: a_regs = a[:, k]; parallel: b_regs = b[k, :]; gemm(a_regs, b_regs, c)
//
// Those loops cast, transpose, slice and pad the operands, so the products themselves need none of that.
#include <algorithm>
#include <numeric>
#include <tuple>

#include "common/Product.h"
#include "common/Site.h"
#include "schedule/Budget.h"
#include "schedule/Fills.h"
#include "tile/Interleaving.h"
#include "tile/TilePasses.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/SideProducts.h"
#include "tlc/isa/Table.h"

namespace tlc {
namespace {

class Selector {
 public:
  Selector(const PassContext& ctx, Kernel& kernel)
      : ctx_(ctx), kernel_(kernel), interleaving_(ctx.target, kernel), viewed_(viewedTiles(kernel)) {}

  void run() {
    Site top = Site::of(ctx_, kernel_);
    // Products that share an accumulator must agree on its layout, so they all use warpgroups or none does.
    walkAt(kernel_.body, top, [&](const Stmt& stmt, const Site& site) {
      const auto* gemm = stmt.as<Gemm>();
      if (gemm) accumulators_.insert(gemm->c.buffer);
      if (gemm && !isShared(gemm->a) && gemm->policy != WarpPolicy::FullCol) heightsByRow_.insert(Product(*gemm).m);
      if (!gemm || !ctx_.target.has(Feature::WarpgroupMma)) return;
      Gemm trial = *gemm;
      std::string obstacle = planWarpgroups(trial, site);
      if (obstacle.empty()) return;
      withoutWarpgroups_.insert(gemm->c.buffer);
      ctx_.diagnostics.remark(stmt.loc(), "no-wgmma", "this product does not use wgmma: " + obstacle);
    });
    kernel_.body = rewriteAt(kernel_.body, top, [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
      if (!stmt.as<Gemm>() || stmt.as<Gemm>()->inTensorMemory()) return std::nullopt;
      return select(*stmt.as<Gemm>(), site, stmt.loc());
    });
  }

 private:
  Block select(Gemm gemm, const Site& site, SourceLoc loc) {
    bool warpgroups = ctx_.target.has(Feature::WarpgroupMma) && !withoutWarpgroups_.contains(gemm.c.buffer);
    if (warpgroups) {
      planWarpgroups(gemm, site);
    } else {
      planWarps(gemm, site);
    }
    if (!gemm.instruction && !gemm.sides.empty())
      fail(loc, "gemm-threads", "a sparse or block-scaled product needs whole warps");
    Region result = gemm.c;
    Block block;
    std::optional<ProductLayouts> layouts;
    if (gemm.instruction && !warpgroups) layouts = interleaving_.layoutsOf(gemm, site.firstThread);
    bool detached = claimAccumulator(gemm, layouts, site, loc);
    if (!warpgroups || detached) block = completeAtOnce(gemm, loc, ctx_.diagnostics);
    if (detached) append(block, guarded(negate(gemm.clear), {copyOf(result, gemm.c, loc)}, loc));
    if (!warpgroups) {
      append(block, guarded(gemm.clear, {{Fill{gemm.c, makeConst(gemm.c.buffer->type, 0)}, loc}}, loc));
      gemm.clear = makeBool(false);
    }
    append(block, warpgroups         ? byWarpgroups(gemm, site, loc)
                  : gemm.instruction ? byWarps(gemm, *layouts, loc)
                                     : byThreads(gemm, loc));
    if (detached) block.push_back(copyOf(gemm.c, result, loc));
    return block;
  }

  /// Sets the accumulator's layout. If its type or an earlier layout does not suit, makes another and returns true.
  bool claimAccumulator(Gemm& gemm, const std::optional<ProductLayouts>& layouts, const Site& site, SourceLoc loc) {
    Buffer c = gemm.c.buffer;
    DType type = gemm.instruction ? gemm.instruction->matrix->cType : widened(c->type);
    std::optional<Layout> layout;
    if (gemm.instruction) layout = layouts ? layouts->c : Product(gemm).layoutOfC(site.firstThread);
    bool detached = type != c->type || (layout && claimed_.contains(c) && kernel_.findTile(c)->layout != layout);
    if (detached) gemm.c = wholeOf(addTile(kernel_, c->name + "_sum", type, Scope::Fragment, gemm.c.extent, loc));
    if (layout) {
      kernel_.findTile(gemm.c.buffer)->layout = layout;
      claimed_.insert(gemm.c.buffer);
    }
    return detached;
  }

  /// Gives a whole fragment an operand's layout, unless it has another or is an accumulator. That saves a copy, which
  /// would double the registers of an operand that lives on.
  bool claimOperand(const Region& region, const Layout& layout) {
    std::optional<Layout>& own = kernel_.findTile(region.buffer)->layout;
    if (!isWhole(region) || region.extent.size() != 2 || accumulators_.contains(region.buffer) ||
        (own && own != layout))
      return false;
    own = layout;
    return true;
  }

  static DType widened(DType type) {
    if (type == DType::F64 || (isInteger(type) && bitsOf(type) >= 32)) return type;
    return isFloat(type) ? DType::F32 : DType::I32;
  }

  /// Whether an instruction that takes `to` may multiply values of `from`.
  bool serves(DType from, DType to) const {
    if (to == DType::TF32 && (from == DType::F32 || from == DType::TF32)) return ctx_.options.allowTf32;
    if (from == to || (from == DType::TF32 && to == DType::F32)) return true;
    if (isInteger(from)) return bitsOf(from) == 4 && to == DType::I8;
    if (!isFloat(from) || from == DType::F8E8M0) return false;
    return bitsOf(from) <= 8 ? to == DType::F16 : bitsOf(from) == 16 && (to == DType::TF32 || to == DType::F32);
  }

  std::vector<const Instruction*> candidatesFor(const Gemm& gemm) const {
    if (gemm.sides.empty()) return isa::matrixInstructions(ctx_.target);
    if (!gemm.isSparse()) {
      const Instruction* row = isa::scaledProduct(gemm.a.buffer->type, gemm.b.buffer->type, gemm.scaleDepths[0]);
      return row ? std::vector{row} : std::vector<const Instruction*>{};
    }
    for (DType c : {gemm.c.buffer->type, widened(gemm.c.buffer->type)})
      if (const Instruction* row = isa::sparseProduct(ctx_.target, gemm.a.buffer->type, gemm.b.buffer->type, c))
        return {row};
    return {};
  }

  void planWarps(Gemm& gemm, const Site& site) const {
    int lanes = ctx_.target.lanes, warps = site.firstThread % lanes == 0 ? site.threads / lanes : 0;
    Product sizes(gemm);
    DType a = gemm.a.buffer->type, b = gemm.b.buffer->type, c = gemm.c.buffer->type;
    std::optional<std::tuple<int, bool, bool>> best;
    for (const Instruction* row : candidatesFor(gemm)) {
      const MatrixShape& shape = *row->matrix;
      if (warps == 0 || !serves(a, shape.aType) || !serves(b, shape.bType)) continue;
      if (shape.cType != c && shape.cType != widened(c)) continue;
      std::tuple cost{bitsOf(shape.aType), sizes.k % shape.k != 0, shape.cType != c};
      if (!best || cost < *best) {
        best = cost;
        gemm.instruction = row;
      }
    }
    if (!gemm.instruction) return;
    const MatrixShape& shape = *gemm.instruction->matrix;
    // A register operand is best left in the warps that made it, and products of its height are likely to meet it.
    WarpPolicy policy =
        gemm.policy == WarpPolicy::Square && heightsByRow_.contains(sizes.m) ? WarpPolicy::FullRow : gemm.policy;
    std::optional<std::tuple<int64_t, int64_t, int64_t>> least;
    for (int rows = 1; rows <= warps; ++rows) {
      for (int columns = 1; rows * columns <= warps; ++columns) {
        int64_t height = ceilDiv(sizes.m, shape.m * rows) * shape.m,
                width = ceilDiv(sizes.n, shape.n * columns) * shape.n;
        int64_t taste = policy == WarpPolicy::FullRow ? height : policy == WarpPolicy::FullCol ? width : height + width;
        std::tuple cost{height * width, int64_t{rows} * columns, taste};
        if (least && cost >= *least) continue;
        least = cost;
        gemm.rowGroups = rows;
        gemm.columnGroups = columns;
      }
    }
  }

  /// Fills in the choice, or says what prevents it.
  std::string planWarpgroups(Gemm& gemm, const Site& site) const {
    Product sizes(gemm);
    if (gemm.isSparse() && (!isShared(gemm.a) || !isShared(gemm.b)))
      return "a sparse product's operand is in registers";
    // One instruction's 64 bytes of K must lie in one panel.
    auto splitsPanel = [&](const Expr& count) {
      return site.facts.divisor(count) * bitsOf(gemm.b.buffer->type) % 512 != 0;
    };
    if (gemm.isSparse() && gemm.transposeB &&
        (splitsPanel(gemm.b.origin.back()) || splitsPanel(gemm.b.buffer->shape.back())))
      return fmt::format("the rows of '{}' are not aligned to 64 bytes", gemm.b.buffer->name);
    if (!site.isAligned(kWarpgroup)) return "the threads are not a multiple of 128";
    if (sizes.m % 64 != 0) return "the rows are not a multiple of 64";
    if (ctx_.choice("wgmma") == 0) return "it is switched off";
    int groups = site.threads / kWarpgroup;
    gemm.rowGroups = static_cast<int>(std::gcd<int64_t>(groups, sizes.m / 64));
    gemm.columnGroups = groups / gemm.rowGroups;
    if (sizes.n % (8 * gemm.columnGroups) != 0)
      return fmt::format("the columns are not a multiple of {}", 8 * gemm.columnGroups);
    isa::WgmmaForm form{.aType = operandType(gemm.a), .bType = operandType(gemm.b), .cType = gemm.c.buffer->type};
    if (form.aType == DType::TF32 && !ctx_.options.allowTf32) return "TF32 is forbidden";
    form.aInRegisters = !isShared(gemm.a) && !gemm.transposeA;
    // Other operands in registers are stored to shared memory: as they are if they can be, else with K last.
    bool sixteen = bitsOf(form.bType) == 16;
    form.transposeA = gemm.transposeA && (isShared(gemm.a) || sixteen);
    form.transposeB = !gemm.transposeB && (isShared(gemm.b) || sixteen);
    for (auto [region, kMajor] : {std::pair{&gemm.a, !gemm.transposeA}, std::pair{&gemm.b, gemm.transposeB}}) {
      if (!isShared(*region)) continue;
      if (std::string why = descriptorObstacle(*region, kMajor, site.facts, viewed_); !why.empty()) return why;
      if (!kMajor && !sixteen)
        return fmt::format("K must be the last axis of '{}' for this type", region->buffer->name);
    }
    int64_t width = sizes.n / gemm.columnGroups;

    for (form.n = static_cast<int>(std::min<int64_t>(width, 256)); form.n >= 8; form.n -= 8) {
      if (width % form.n != 0) continue;
      for (DType accumulator : {gemm.c.buffer->type, widened(gemm.c.buffer->type)}) {
        form.cType = accumulator;
        gemm.instruction = gemm.isSparse() ? isa::sparseWarpgroupProduct(form) : isa::wgmma(form);
        if (!gemm.instruction || registersToIssue(*gemm.instruction) > registers_) continue;
        int depth = gemm.instruction->matrix->k;
        return sizes.k % depth == 0 ? "" : fmt::format("K is not a multiple of {}", depth);
      }
    }
    return "there is no instruction for these types";
  }

  /// A fragment of the instruction's operand type, and the loop that fills it.
  Region operand(const Region& source, DType type, const Shape& shape, const Layout& layout, Block& block,
                 SourceLoc loc, FunctionRef<Expr(const Indices&)> valueAt) {
    DType held = type == DType::TF32 && bitsOf(source.buffer->type) == 32 ? source.buffer->type : type;
    Buffer registers = addTile(kernel_, source.buffer->name + "_regs", held, Scope::Fragment, shape, loc);
    kernel_.findTile(registers)->layout = layout;
    block.push_back(
        parallelOver(shape, loc, [&](const Indices& at) { return Block{store(registers, at, valueAt(at), loc)}; }));
    return wholeOf(registers);
  }

  /// Stores an operand to shared memory, turning it over if `turn`.
  Region staged(const Region& source, bool turn, Block& block, SourceLoc loc) {
    Shape shape(source.extent.end() - 2, source.extent.end());
    Buffer tile = addTile(kernel_, source.buffer->name, source.buffer->type, Scope::Shared,
                          turn ? Shape{shape[1], shape[0]} : shape, loc);
    block.push_back(parallelOver(shape, loc, [&](const Indices& at) {
      return Block{store(tile, turn ? Indices{at[1], at[0]} : at, load(source.buffer, elementOf(source, at)), loc)};
    }));
    return wholeOf(tile);
  }

  Block byWarpgroups(const Gemm& gemm, const Site& site, SourceLoc loc) {
    Product sizes(gemm);
    Gemm issued = gemm;
    Block block;
    bool sixteen = bitsOf(gemm.b.buffer->type) == 16;
    if (sizes.shape->a && claimOperand(gemm.a, sizes.layoutOfA(site.firstThread, sizes.kSteps))) {
      issued.a = gemm.a;
    } else if (sizes.shape->a) {
      issued.a =
          operand(gemm.a, sizes.shape->aType, {sizes.m, sizes.k}, sizes.layoutOfA(site.firstThread, sizes.kSteps),
                  block, loc, [&](const Indices& at) { return load(gemm.a.buffer, sizes.elementOfA(at[0], at[1])); });
    } else if (!isShared(gemm.a)) {
      issued.a = staged(gemm.a, !sixteen, block, loc);
      issued.transposeA = sixteen;
    }
    if (!isShared(gemm.b)) {
      issued.b = staged(gemm.b, !sixteen && !gemm.transposeB, block, loc);
      issued.transposeB = gemm.transposeB || !sixteen;
    }
    if (gemm.isSparse()) {
      issued.sides[0] = operand(gemm.sides[0], DType::U16, {sizes.m, sizes.k / 16},
                                sizes.layoutOfSide(site.firstThread, 0, sizes.kSteps), block, loc,
                                [&](const Indices& at) { return sizes.unitOfSide(0, at[0], at[1]); });
      issued.form = Sides::Metadata;
    }
    Block result = block.empty() ? Block{} : completeAtOnce(issued, loc, ctx_.diagnostics);
    append(result, block);
    result.emplace_back(std::move(issued), loc);
    return result;
  }

  Block byWarps(const Gemm& gemm, const ProductLayouts& layouts, SourceLoc loc) {
    Product sizes(gemm);
    const MatrixShape& shape = *sizes.shape;
    int64_t chunk = shape.k * layouts.depthSteps;
    return {loopOver("k_step", sizes.kSteps / layouts.depthSteps, LoopKind::Unrolled, loc, [&](const Expr& step) {
      // Garbage in the padding of K would reach every result, so both operands hold zeros there.
      auto padded = [&](const Expr& depth, const Expr& value) {
        return sizes.k % shape.k == 0 ? value : tlc::select(less(depth, sizes.k), value, makeConst(value.type(), 0));
      };
      Block block;
      Gemm issued = gemm;
      issued.transposeA = issued.transposeB = false;
      int64_t kept = shape.sparse ? chunk / 2 : chunk;
      issued.a = operand(gemm.a, shape.aType, {sizes.m, kept}, layouts.a, block, loc, [&](const Indices& at) {
        Expr depth = step * kept + at[1];
        return padded(depth, load(gemm.a.buffer, sizes.elementOfA(at[0], depth)));
      });
      issued.b = operand(gemm.b, shape.bType, {chunk, sizes.n}, layouts.b, block, loc, [&](const Indices& at) {
        Expr depth = step * chunk + at[0];
        return padded(depth, load(gemm.b.buffer, sizes.elementOfB(depth, at[1])));
      });
      for (size_t side = 0; side < gemm.sides.size(); ++side) {
        int64_t units = shape.sides[side].capacity(1);
        issued.sides[side] =
            operand(gemm.sides[side], shape.sparse ? DType::U16 : DType::U32, {side == 0 ? sizes.m : sizes.n, units},
                    sizes.layoutOfSide(layouts.c.firstThread, side, 1), block, loc,
                    [&](const Indices& at) { return sizes.unitOfSide(side, at[0], step * units + at[1]); });
        issued.form = shape.sparse ? Sides::Metadata : Sides::Scales;
        issued.scaleStart = shape.sparse ? Expr() : makeInt(0);
      }
      block.emplace_back(std::move(issued), loc);
      return block;
    })};
  }

  Block byThreads(const Gemm& gemm, SourceLoc loc) const {
    ctx_.diagnostics.remark(loc, "no-matrix-instruction",
                            "this product uses plain multiply-adds: no matrix instruction suits its types and threads");
    Product sizes(gemm);
    const Buffer& c = gemm.c.buffer;
    return {loopOver("k", sizes.k, LoopKind::Serial, loc, [&](const Expr& depth) {
      return Block{parallelOver({sizes.m, sizes.n}, loc, [&](const Indices& at) {
        Expr a = cast(c->type, load(gemm.a.buffer, sizes.elementOfA(at[0], depth)));
        Expr b = cast(c->type, load(gemm.b.buffer, sizes.elementOfB(depth, at[1])));
        return Block{store(c, at, load(c, at) + a * b, loc)};
      })};
    })};
  }

  const PassContext& ctx_;
  Kernel& kernel_;
  Interleaving interleaving_;
  std::unordered_set<Buffer> viewed_, withoutWarpgroups_, accumulators_, claimed_;
  /// Of each thread at the launch, with room for a producer if the kernel may get one.
  int registers_ = hasOwnOrdering(ctx_, kernel_)
                       ? launchRegisters(kernel_.threads, std::max(kernel_.minResidentBlocks, 1))
                       : launchRegisters(kernel_.threads + kWarpgroup, 1);
  std::unordered_set<int64_t> heightsByRow_;
};

}  // namespace

Kernel selectProducts(const PassContext& ctx, const Kernel& kernel) {
  Kernel result = kernel;
  Selector(ctx, result).run();
  return result;
}

}  // namespace tlc
