// Tensor memory, and the `tcgen05` products into it.

#include "Builder.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/TensorMemory.h"

namespace tlc::python {
namespace {

using In = Interpreter&;
using Args = const Bound&;
using isa::kTensorRows;

constexpr int64_t kScaleWords = 128;

Builder& needing(In in, Args a, bool paired = false) {
  std::string what = fmt::format("T.{}", a.name);
  requireFeature(in, Feature::TensorMemory, what);
  Builder& builder = collectiveOf(in, what);
  if (paired && product(builder.launch->kernel.cluster) != 2)
    in.error("cluster", fmt::format("{} for two blocks needs clusters of two", what));
  if (paired && builder.launch->kernel.cluster[0] != 2)
    in.diagnostics.warn(in.loc, "cluster", "the hardware may only pair blocks along the grid's first axis");
  return builder;
}

Tensor* addTile(Builder& builder, In in, const std::string& name, DType type, Scope scope, const Shape& shape) {
  Buffer buffer = makeBuffer(name, type, scope, shape, in.loc);
  builder.launch->kernel.tiles.push_back({buffer});
  builder.declare(buffer.get());
  return in.make<Tensor>(buffer);
}

Value allocate(In in, Args a) {
  Builder& builder = needing(in, a);
  VectorType type = toType(in, a[1]);
  Shape shape;
  double bits = bitsOf(type.element);
  for (const Expr& extent : toShape(in, a[0], "a tile's extent")) {
    shape.push_back(toInt(in, fromExpr(in, extent), "a tile's extent"));
    bits *= static_cast<double>(shape.back());
  }
  if (bits < 1 || bits > 32.0 * kTensorRows * isa::kTensorColumns)
    in.error("tensor-memory", "a tile of tensor memory has from 1 to 512 columns of 128 32-bit words");
  bool isHalf = shape.size() == 2 && shape[0] == isa::kHalfRows;
  if (shape.size() < 2 || (shape[shape.size() - 2] % kTensorRows != 0 && !isHalf) || type.lanes != 1 ||
      bitsOf(type.element) < 8 || bitsOf(type.element) > 32 || shape.back() * bitsOf(type.element) % 32 != 0)
    in.error("unsupported",
             "a tile of tensor memory needs a multiple of 128 rows, or one matrix of 64, of whole 32-bit words, and a "
             "dtype of 8 to 32 bits");
  if (builder.launch->kernel.threads % 32 != 0) in.error("threads", "tensor memory needs whole warps");
  return addTile(builder, in, in.nameHint.empty() ? "tile" : in.nameHint, type.element, Scope::Tensor, shape);
}

/// A loop of one iteration runs on the first of the threads that reach it, which also issues the products.
void commit(Builder& builder, const Expr& barrier, bool paired) {
  Expr place = builder.freeze(barrier, "");
  builder.loopOver({makeInt(1)}, std::nullopt, [&](const Exprs&) { builder.call(isa::tensorCommit(paired), {place}); });
}

void issue(In in, const Gemm& gemm, const Value& barrier) {
  auto refuseUnless = [&](bool holds, std::string_view need) {
    if (!holds) in.error("unsupported", fmt::format("a product into tensor memory needs {}", need));
  };
  auto typeOf = [](const Region& region) {
    return region.buffer->type == DType::F32 ? DType::TF32 : region.buffer->type;
  };
  Scope left = gemm.a.buffer->scope;
  if (!gemm.inTensorMemory() || gemm.b.buffer->scope != Scope::Shared ||
      (left != Scope::Shared && (left != Scope::Tensor || gemm.transposeA)))
    in.error("gemm-scope",
             "this product multiplies a shared tile, or an untransposed one from T.alloc_tmem, by a shared tile, into "
             "one from T.alloc_tmem");
  int64_t m = gemm.c.extent[gemm.c.extent.size() - 2], n = gemm.c.extent.back(), step = gemm.paired ? 32 : 16;
  int64_t k = product(gemm.a.extent) / m, bits = bitsOf(typeOf(gemm.a));
  refuseUnless(isa::tensorSumType(typeOf(gemm.a), typeOf(gemm.b)) == gemm.c.buffer->type,
               "floats of 8 to 32 bits that add up in float32, or 8-bit integers that add up in int32");
  if (gemm.c.buffer->type == DType::I32)
    requireFeature(in, Feature::IntegerTensorMemory, "an integer product into tensor memory");
  refuseUnless(gemm.sides.empty() ? m % kTensorRows == 0 || (m == isa::kHalfRows && !gemm.paired) : m == kTensorRows,
               "a multiple of 128 rows, or in one block 64; with scales just 128");
  refuseUnless(n <= 256 && n % step == 0, fmt::format("a multiple of {} columns, up to 256", step));
  refuseUnless(k * bits % 256 == 0, fmt::format("K to be a multiple of {}", 256 / bits));
  refuseUnless(bits < 32 || (!gemm.transposeA && gemm.transposeB), "K to be the last axis of 32-bit operands");
  Builder& builder = collectiveOf(in, "a product");
  builder.emit(gemm);
  if (!barrier.isNone()) commit(builder, barrierOf(in, barrier), gemm.paired);
}

Value asyncGemm(In in, Args a) {
  needing(in, a, truth(in, a[8]));
  issue(in, makeGemm(in, a.values, Sides::None, truth(in, a[8])), a[7]);
  return {};
}

Value scaledGemm(In in, Args a) {
  Builder& builder = needing(in, a, truth(in, a[13]));
  Gemm gemm = makeGemm(in, {a[0], a[1], a[2], a[5], a[6], Value(), a[7]}, Sides::TensorScales, truth(in, a[13]));
  gemm.scaleStart = builder.freeze(toIndex(in, a[10], "'k_start'"), "k_start");
  for (size_t side = 0; side < 2; ++side) {
    const Region& scales = gemm.sides.emplace_back(matrixOf(in, a[3 + side], "the scales"));
    int64_t depth = gemm.scaleDepths.emplace_back(toInt(in, a[11 + side], "a granularity"));
    DType type = (side == 0 ? gemm.a : gemm.b).buffer->type;
    if (!isFloat(type) || bitsOf(type) != 8 || depth <= 0 || depth % 32 != 0 ||
        builder.facts.divisor(gemm.scaleStart) % 32 != 0)
      in.error(
          "unsupported",
          "T.tcgen05_gemm_blockscaled takes 8-bit floats, and granularities and a 'k_start' that are multiples of 32");
    int64_t words = ceilDiv(side == 0 ? kTensorRows : gemm.c.extent.back(), 32);
    if (scales.buffer->scope != Scope::Tensor || bitsOf(scales.buffer->type) != 32 || scales.extent.back() < words ||
        product(scales.extent) < kTensorRows * scales.extent.back())
      in.error("gemm-shape",
               fmt::format("'{}' must be 128 rows of {} 32-bit words in tensor memory", scales.buffer->name, words));
  }
  issue(in, gemm, a[9]);
  return {};
}

/// The region's runs of 128 words.
std::vector<Region> scaleRuns(In in, const Value& value) {
  Region all = toRegion(in, toBox(in, value, "the scales"), "the scales");
  int64_t words = all.extent.back();
  if (all.buffer->scope != Scope::Shared || all.buffer->base || bitsOf(all.buffer->type) != 32 ||
      product(all.extent) != words || words % kScaleWords != 0 || *asInt(all.buffer->shape.back()) % 4 != 0 ||
      in.builder->facts.divisor(all.origin.back()) % 4 != 0)
    in.error(
        "shape",
        fmt::format("the scales in '{}' must be an aligned row of a shared tile, with a multiple of 128 32-bit words",
                    all.buffer->name));
  std::vector<Region> runs(words / kScaleWords, all);
  for (size_t i = 0; i < runs.size(); ++i) {
    runs[i].origin.back() = all.origin.back() + static_cast<int64_t>(i) * kScaleWords;
    runs[i].extent.back() = kScaleWords;
  }
  return runs;
}

Value copyScales(In in, Args a) {
  Builder& builder = needing(in, a, truth(in, a[3]));
  std::vector<Region> runs = scaleRuns(in, a[0]);
  Region to = matrixOf(in, a[1], "the destination");
  int64_t first = a[2].isNone() ? 0 : toInt(in, a[2], "'tmem_col_offset'"), end = first + 4 * std::ssize(runs);
  if (to.buffer->scope != Scope::Tensor || bitsOf(to.buffer->type) != 32 ||
      product(to.extent) != kTensorRows * to.extent.back() || first < 0 || first % 4 != 0 || end > to.extent.back())
    in.error("shape", fmt::format("'{}' must be 128 rows of 32-bit words in tensor memory, with columns {} to {}",
                                  to.buffer->name, first, end - 1));
  to.extent.back() = 4;
  to.origin.back() = to.origin.back() + first;
  for (const Region& run : runs) {
    builder.emit(Copy{.source = run, .destination = to, .engine = CopyEngine::Scales, .paired = truth(in, a[3])});
    to.origin.back() = to.origin.back() + 4;
  }
  return {};
}

/// Turns each run from 4 rows of 32 words into 32 rows of 4.
Value transposeScales(In in, Args a) {
  Builder& builder = needing(in, a);
  for (const Region& run : scaleRuns(in, a[0])) {
    Buffer held = addTile(builder, in, run.buffer->name + "_held", run.buffer->type, Scope::Fragment, {32, 4})->buffer;
    auto word = [&](const Expr& index) {
      Exprs indices = run.origin;
      indices.back() = indices.back() + index;
      return addressOf(run.buffer, indices);
    };
    builder.loopOver(held->shape, std::nullopt, [&](const Exprs& at) {
      builder.emit(Store{addressOf(held, at), load(word(at[1] * 32 + at[0]))});
    });
    builder.loopOver(held->shape, std::nullopt,
                     [&](const Exprs& at) { builder.emit(Store{word(at[0] * 4 + at[1]), load(held, at)}); });
  }
  return {};
}

/// The tile lives as long as the kernel whatever the source says, which changes no result.
Value deallocate(In in, Args a) {
  needing(in, a);
  if (!a[0].as<Tensor>() || a[0].as<Tensor>()->buffer->scope != Scope::Tensor)
    in.expected("a tile from T.alloc_tmem", a[0]);
  return {};
}

constexpr Native kBuiltins[] = {
    {"alloc_tmem", "shape dtype", allocate},
    {"tcgen05_gemm", "A B C transpose_A? transpose_B? policy? clear_accum? * mbar use_2cta?", asyncGemm},
    {"tcgen05_mma_arrive", "mbar arrive_2cta?",
     [](In in, Args a) {
       return commit(needing(in, a, truth(in, a[1])), barrierOf(in, a[0]), truth(in, a[1])), Value();
     }},
    {"tcgen05_gemm_blockscaled",
     "A B C SFA_tmem SFB_tmem transpose_A? transpose_B? clear_accum? wg_wait? mbar? * k_start sf_a_granularity_k "
     "sf_b_granularity_k use_2cta?",
     scaledGemm},
    {"tcgen05_cp_warpx4", "smem_src tmem_dst tmem_col_offset? * use_2cta?", copyScales},
    {"tcgen05_sf_warp_transpose", "smem_src", transposeScales},
    {"tcgen05_before_thread_sync tcgen05_after_thread_sync", "",
     [](In in, Args a) {
       return needing(in, a).call(isa::tensorFence(a.name == "tcgen05_after_thread_sync"), {}), Value();
     }},
    {"deallocate_tmem", "tmem", deallocate},
};

}  // namespace

void emitWaitingGemm(Interpreter& in, Gemm product, const Value& barrier) {
  product.waits = true;
  issue(in, product, barrier);
}

std::span<const Native> tensorMemoryBuiltins() { return kBuiltins; }

}  // namespace tlc::python
