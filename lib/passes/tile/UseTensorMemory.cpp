// Moves the accumulators of pipelined loops to tensor memory, where `tcgen05` adds to them. A fragment stays there for
// each run of statements in which nothing but its products touches it:
//
//     fill(c, 0); for k: gemm(a, b, c); use(c)   =>   for k: gemm(a, b, sums, clear=k == 0); copy(sums, c); use(c)
//
// An operand in registers goes to tensor memory if it is an untransposed A, and otherwise to shared memory. A fragment
// moves only if all its products can: `obstacleOf` is the condition. The others keep their warp-wide instructions.
#include <algorithm>

#include "common/Product.h"
#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/TensorMemory.h"

namespace tlc {
namespace {

using isa::kTensorRows;

constexpr int64_t kColumnStep = 16, kWidest = 256;

bool takesTensorMemory(const Gemm& gemm) { return !isShared(gemm.a) && !gemm.transposeA; }
Shape matrixOf(const Region& region) { return {region.extent.end() - 2, region.extent.end()}; }

bool addsTo(const Stmt& stmt, const Buffer& fragment) {
  return stmt.as<Gemm>() && stmt.as<Gemm>()->c.buffer == fragment;
}

/// Whether the statement holds products into the fragment, and does nothing else with it.
bool onlyAddsTo(const Stmt& stmt, const Buffer& fragment) {
  bool adds = false, other = mayJumpOut({stmt});
  walk({stmt}, [&](const Stmt& inner) {
    adds = adds || addsTo(inner, fragment);
    other =
        other || (!addsTo(inner, fragment) && std::ranges::count(ownAccesses(inner), fragment, &Access::buffer) > 0);
  });
  return adds && !other;
}

/// The statement, if its first product is sure to run and ignores the old sums. If those are zero it is made to.
std::optional<Stmt> ignoringOldSums(const Stmt& stmt, const Buffer& fragment, bool areZero, const Facts& facts,
                                    Indices loops = {}) {
  if (stmt.as<Gemm>()) {
    Gemm gemm = *stmt.as<Gemm>();
    Expr first = makeBool(true), clears = gemm.clear;
    for (const Expr& var : loops) {
      first = both(first, equal(var, 0));
      clears = substitute(clears, {{var, makeInt(0, var.type())}});
    }
    if (facts.proves(clears)) return stmt;
    gemm.clear = either(first, gemm.clear);
    return areZero ? std::optional(Stmt(gemm, stmt.loc())) : std::nullopt;
  }
  if (!stmt.as<For>() || mayJumpOut(stmt.as<For>()->body) || facts.range(stmt.as<For>()->extent).min < 1)
    return std::nullopt;
  For loop = *stmt.as<For>();
  loops.push_back(loop.var);
  Stmt& first = *std::ranges::find_if(loop.body, [&](const Stmt& inner) { return touches({inner}, fragment); });
  std::optional<Stmt> changed =
      ignoringOldSums(first, fragment, areZero, facts.inside(stmt, stmt.as<For>()->body), loops);
  if (!changed) return std::nullopt;
  first = *changed;
  return Stmt(loop, stmt.loc());
}

class Mover {
 public:
  Mover(const PassContext& ctx, const Kernel& kernel) : ctx_(ctx), kernel_(kernel), viewed_(viewedTiles(kernel)) {}

  Kernel run() {
    Site top = Site::of(ctx_, kernel_);
    survey(kernel_.body, top, nullptr);
    std::erase_if(accumulators_,
                  [&](const Accumulator& each) { return !each.pipelined && ctx_.choice("tcgen05") != 1; });
    std::string common = accumulators_.empty() ? "" : kernelObstacle();
    int64_t columns = tensorColumnsOf(kernel_);
    bool moved = false;
    for (Accumulator& each : accumulators_) {
      if (!common.empty()) each.obstacle = common;
      if (each.obstacle.empty() && columns + each.columns > isa::kTensorColumns)
        each.obstacle = fmt::format("it needs {} columns of tensor memory, and {} are left", each.columns,
                                    isa::kTensorColumns - columns);
      if (!each.obstacle.empty()) {
        ctx_.diagnostics.remark(each.loc, "no-tcgen05", "this product does not use tcgen05: " + each.obstacle);
        continue;
      }
      columns += each.columns;
      move(each.fragment, top);
      moved = true;
    }
    return moved ? planTensorAccesses(ctx_, kernel_) : kernel_;
  }

 private:
  struct Accumulator {
    Buffer fragment;
    /// Of its first product, or of the first that has an obstacle.
    SourceLoc loc;
    std::string obstacle;
    /// With those of its operands.
    int64_t columns = 0;
    bool pipelined = false;
  };

  /// `loop` is the innermost pipelined one around the block.
  void survey(const Block& block, Site site, const Stmt* loop) {
    for (const Stmt& stmt : block) {
      if (const auto* gemm = stmt.as<Gemm>(); gemm && !gemm->inTensorMemory()) {
        const Buffer& c = gemm->c.buffer;
        auto found = std::ranges::find(accumulators_, c, &Accumulator::fragment);
        Accumulator& each =
            found != accumulators_.end()
                ? *found
                : accumulators_.emplace_back(Accumulator{c, stmt.loc(), "", tensorColumnsOf(c->type, gemm->c.extent)});
        each.pipelined = each.pipelined || loop != nullptr;
        if (takesTensorMemory(*gemm)) each.columns += tensorColumnsOf(gemm->a.buffer->type, gemm->a.extent);
        if (std::string why = obstacleOf(*gemm, site, loop); each.obstacle.empty() && !why.empty())
          each.obstacle = why, each.loc = stmt.loc();
      }
      const Stmt* inner = stmt.as<For>() && stmt.as<For>()->stages > 0 ? &stmt : loop;
      forEachBlock(stmt, [&](const Block& body) { survey(body, site.inside(stmt, body), inner); });
      site.facts.pass(stmt);
    }
  }

  std::string kernelObstacle() const {
    if (ctx_.choice("tcgen05") == 0) return "it is switched off";
    if (ctx_.frugality >= Frugality::NoRings) return "shared memory is short";
    if (kernel_.threads % kTensorRows != 0) return "the threads are not a multiple of 128";
    if (kernel_.cooperative || contains(kernel_.body, &mayWaitForBlocks))
      return "blocks may wait for one another, and tensor memory would let fewer be resident";
    if (contains(kernel_.body, [](const Stmt& s) { return s.as<Jump>() && s.as<Jump>()->kind == JumpKind::Return; }))
      return "the kernel may return early, and all its threads must free tensor memory";
    if (contains(kernel_.body, [](const Stmt& s) { return s.as<Gemm>() && s.as<Gemm>()->paired; }))
      return "the kernel's own products are for two blocks";
    return "";
  }

  std::string obstacleOf(const Gemm& gemm, const Site& site, const Stmt* loop) const {
    Product sizes(gemm);
    DType a = operandType(gemm.a), b = operandType(gemm.b), c = gemm.c.buffer->type;
    if (!gemm.sides.empty()) return "it is sparse";
    if (site.threads != kernel_.threads) return "only some of the block's threads reach it";
    if (sizes.m % kTensorRows != 0 && sizes.m != isa::kHalfRows) return "the rows are neither 64 nor a multiple of 128";
    if (sizes.m == isa::kHalfRows && ctx_.choice("tcgen05") != 1 && loop &&
        (takesTensorMemory(gemm) || !onlyAddsTo(*loop, gemm.c.buffer)))
      return "with 64 rows, half of the threads would idle while the loop works on its fragments";
    if (sizes.n % kColumnStep != 0) return fmt::format("the columns are not a multiple of {}", kColumnStep);
    if (isa::tensorSumType(a, b) != c || (c == DType::I32 && !ctx_.target.has(Feature::IntegerTensorMemory)))
      return "there is no instruction for these types";
    if (a == DType::TF32 && !ctx_.options.allowTf32) return "TF32 is forbidden";
    if (sizes.k * bitsOf(a) % 256 != 0) return fmt::format("K is not a multiple of {}", 256 / bitsOf(a));
    for (auto [region, kMajor] : {std::pair{&gemm.a, !gemm.transposeA}, std::pair{&gemm.b, gemm.transposeB}}) {
      if (!kMajor && a == DType::TF32)
        return fmt::format("K must be the last axis of '{}' for this type", region->buffer->name);
      // The checks above make a whole tile of this shape suit.
      std::string why = isShared(*region) ? descriptorObstacle(*region, kMajor, site.facts, viewed_) : "";
      if (!why.empty()) return why;
    }
    return "";
  }

  void move(const Buffer& fragment, const Site& top) {
    Shape shape = staticShape(fragment);
    Buffer sums = addTile(kernel_, fragment->name + "_sums", fragment->type, Scope::Tensor, shape, fragment->loc);
    std::optional<Layout>& layout = kernel_.findTile(fragment)->layout;
    if (!layout) layout = tensorRowsLayout(fragment->type, shape, top.firstThread, top.threads);
    kernel_.body = rewrite(bracket(kernel_.body, fragment, sums, top), [&](const Stmt& stmt) {
      return addsTo(stmt, fragment) ? std::optional(issue(*stmt.as<Gemm>(), sums, stmt.loc())) : std::nullopt;
    });
  }

  /// Copies the fragment to `sums` before each run of its products, and back after it.
  static Block bracket(const Block& block, const Buffer& fragment, const Buffer& sums, Site site) {
    Block result;
    // The position after the open run's last product.
    std::optional<size_t> end;
    auto close = [&] {
      if (end) result.insert(result.begin() + *end, copyOf(wholeOf(sums), wholeOf(fragment), result[*end - 1].loc()));
      end.reset();
    };
    auto interrupts = [&](const Stmt& stmt) { return touches({stmt}, fragment) || mayJumpOut({stmt}); };
    for (const Stmt& stmt : block) {
      if (!onlyAddsTo(stmt, fragment)) {
        if (interrupts(stmt)) close();
        result.push_back(
            mapBlocks(stmt, [&](const Block& body) { return bracket(body, fragment, sums, site.inside(stmt, body)); }));
      } else {
        std::optional<Stmt> whole = end ? std::optional(stmt) : std::nullopt;
        if (!end) {
          auto earlier = std::find_if(result.rbegin(), result.rend(), interrupts);
          bool areZero = earlier != result.rend() && zeroes(*earlier, fragment);
          whole = ignoringOldSums(stmt, fragment, areZero, site.facts);
          if (whole && areZero) result.erase(earlier.base() - 1);
          if (!whole) result.push_back(copyOf(wholeOf(fragment), wholeOf(sums), stmt.loc()));
        }
        result.push_back(whole.value_or(stmt));
        end = result.size();
      }
      site.facts.pass(stmt);
    }
    close();
    return result;
  }

  Block issue(Gemm gemm, const Buffer& sums, SourceLoc loc) {
    Block block;
    auto stage = [&](Region& operand, Scope scope) {
      const Buffer& source = operand.buffer;
      Region staged = wholeOf(addTile(kernel_, source->name + "_operand", source->type, scope, matrixOf(operand), loc));
      block.push_back(copyOf(std::exchange(operand, staged), staged, loc));
    };
    if (!isShared(gemm.a)) stage(gemm.a, takesTensorMemory(gemm) ? Scope::Tensor : Scope::Shared);
    if (!isShared(gemm.b)) stage(gemm.b, Scope::Shared);
    int64_t n = gemm.c.extent.back(), width = std::min(n, kWidest);
    while (n % width != 0) width -= kColumnStep;
    gemm.c = wholeOf(sums);
    gemm.waits = true;
    size_t axis = gemm.b.extent.size() - (gemm.transposeB ? 2 : 1);
    gemm.c.extent.back() = gemm.b.extent[axis] = width;
    for (int64_t column = 0; column < n; column += width) {
      block.emplace_back(gemm, loc);
      gemm.c.origin.back() = gemm.c.origin.back() + width;
      gemm.b.origin[axis] = asIndex(gemm.b.origin[axis]) + width;
    }
    return block;
  }

  const PassContext& ctx_;
  Kernel kernel_;
  std::unordered_set<Buffer> viewed_;
  std::vector<Accumulator> accumulators_;
};

}  // namespace

Kernel useTensorMemory(const PassContext& ctx, const Kernel& kernel) {
  return ctx.target.has(Feature::TensorMemory) ? Mover(ctx, kernel).run() : kernel;
}

}  // namespace tlc
