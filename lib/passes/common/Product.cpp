#include "common/Product.h"

#include <utility>

#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/TensorMemory.h"

namespace tlc {
namespace {

int64_t rowsOf(const Region& region) { return region.extent[region.extent.size() - 2]; }

Indices elementAt(const Region& region, const Expr& row, const Expr& column) {
  Indices indices = region.origin;
  indices[indices.size() - 2] = asIndex(indices[indices.size() - 2]) + row;
  indices.back() = asIndex(indices.back()) + column;
  return indices;
}

Layout extended(Layout layout, int firstThread, const std::vector<Digit>& digits) {
  layout.firstThread = firstThread;
  layout.digits.insert(layout.digits.end(), digits.begin(), digits.end());
  return canonical(layout);
}

}  // namespace

Product::Product(const Gemm& gemm)
    : gemm(gemm),
      m(rowsOf(gemm.c)),
      n(gemm.c.extent.back()),
      k(gemm.transposeB ? gemm.b.extent.back() : rowsOf(gemm.b)) {
  if (!gemm.instruction) return;
  shape = &*gemm.instruction->matrix;
  mSteps = ceilDiv(m, shape->m * gemm.rowGroups);
  nSteps = ceilDiv(n, shape->n * gemm.columnGroups);
  kSteps = ceilDiv(k, shape->k);
}

Layout Product::layoutOfC(int firstThread) const {
  return extended(shape->c, firstThread,
                  {{Hardware::Register, nSteps, 1, shape->n},
                   {Hardware::Register, mSteps, 0, shape->m},
                   {Hardware::Thread, gemm.rowGroups, 0, shape->m * mSteps},
                   {Hardware::Thread, gemm.columnGroups, 1, shape->n * nSteps}});
}

Layout Product::layoutOfA(int firstThread, int64_t kSteps) const {
  return extended(*shape->a, firstThread,
                  {{Hardware::Register, kSteps, 1, shape->k},
                   {Hardware::Register, mSteps, 0, shape->m},
                   {Hardware::Thread, gemm.rowGroups, 0, shape->m * mSteps},
                   {Hardware::Thread, gemm.columnGroups, 0, 0}});
}

Layout Product::layoutOfB(int firstThread, int64_t kSteps) const {
  return extended(*shape->b, firstThread,
                  {{Hardware::Register, kSteps, 0, shape->k},
                   {Hardware::Register, nSteps, 1, shape->n},
                   {Hardware::Thread, gemm.rowGroups, 0, 0},
                   {Hardware::Thread, gemm.columnGroups, 1, shape->n * nSteps}});
}

Layout Product::layoutOfSide(int firstThread, size_t side, int64_t kSteps) const {
  bool ofA = side == 0;
  int64_t size = ofA ? shape->m : shape->n, steps = ofA ? mSteps : nSteps;
  return extended(shape->sides[side], firstThread,
                  {{Hardware::Register, kSteps, 1, shape->sides[side].capacity(1)},
                   {Hardware::Register, steps, 0, size},
                   {Hardware::Thread, gemm.rowGroups, 0, ofA ? size * steps : 0},
                   {Hardware::Thread, gemm.columnGroups, 0, ofA ? 0 : size * steps}});
}

Expr Product::unitOfSide(size_t side, const Expr& row, const Expr& unit) const {
  const Region& region = gemm.sides[side];
  auto at = [&](const Expr& first, const Expr& second) {
    return load(region.buffer, elementAt(region, first, second));
  };
  if (!gemm.isSparse()) {
    // The instruction's first scale goes to the lowest byte.
    Expr scale = (gemm.scaleStart + unit * shape->k) / gemm.scaleDepths[side];
    int64_t rows = rowsOf(region), width = region.extent.back();
    Expr flat = scale / 4 * rows + row % 32 * (rows / 32) + row / 32;
    Expr word = gemm.form == Sides::Scales ? at(row, scale / 4) : at(flat / width, flat % width);
    return apply(Op::Shr, {cast(DType::U32, word), cast(DType::U32, scale % 4 * 8)});
  }
  auto element = [&](const Expr& index) { return gemm.form == Sides::Metadata ? at(row, index) : at(index, row); };
  int bits = bitsOf(region.buffer->type);
  if (bits == 16) return cast(DType::U16, element(unit));
  if (bits == 8) {
    auto byte = [&](int i) { return cast(DType::U16, cast(DType::U8, element(unit * 2 + i))); };
    return byte(0) + byte(1) * 256;
  }
  Expr word = element(unit / (bits / 16));
  return cast(DType::U16, apply(Op::Shr, {word, cast(word.type(), unit % (bits / 16) * 16)}));
}

Indices Product::elementOfA(const Expr& row, const Expr& depth) const {
  return gemm.transposeA ? elementAt(gemm.a, depth, row) : elementAt(gemm.a, row, depth);
}

Indices Product::elementOfB(const Expr& depth, const Expr& column) const {
  return gemm.transposeB ? elementAt(gemm.b, column, depth) : elementAt(gemm.b, depth, column);
}

Block completeAtOnce(Gemm& gemm, SourceLoc loc, Diagnostics& diagnostics) {
  if (!std::exchange(gemm.async, false)) return {};
  diagnostics.remark(loc, "product-waits",
                     "this product completes at once; to leave it running, use whole fragments that each keep one "
                     "layout, and shapes and types that wgmma takes");
  return {waitForAllProducts(loc)};
}

std::unordered_set<Buffer> usedWhileRunning(const Block& block) {
  std::unordered_set<Buffer> used;
  walk(block, [&](const Stmt& stmt) {
    if (const auto* gemm = stmt.as<Gemm>(); gemm && gemm->async)
      used.insert({storageOf(gemm->a.buffer), storageOf(gemm->c.buffer)});
  });
  return used;
}

Stmt waitForAllProducts(SourceLoc loc) { return call(isa::wgmmaWait(), {makeInt(0)}, loc); }

bool needNoWait(const Gemm& first, const Gemm& second) {
  if (first.c.buffer != second.c.buffer) return true;
  auto column = asInt(first.c.origin.back()), other = asInt(second.c.origin.back());
  if (!column || !other || !std::ranges::all_of(first.c.origin, [](const Expr& e) { return e.is(Op::Const); }))
    return false;
  return *column + first.c.extent.back() <= *other || *other + second.c.extent.back() <= *column ||
         (first.c.origin == second.c.origin && first.c.extent == second.c.extent &&
          bitsOf(first.a.buffer->type) == bitsOf(second.a.buffer->type));
}

bool zeroes(const Stmt& stmt, const Buffer& fragment) {
  Stmt expanded = asParallel(stmt).value_or(stmt);
  const auto* loop = expanded.as<Parallel>();
  const auto* write = loop && loop->body.size() == 1 ? loop->body[0].as<Store>() : nullptr;
  return write && loop->extents == fragment->shape && write->place == addressOf(fragment, loop->vars) &&
         write->value == makeConst(fragment->type, 0);
}

int64_t tensorColumnsOf(DType type, const Shape& shape) {
  int64_t groups = ceilDiv(product(shape) / shape.back(), isa::kTensorRows);
  return roundUp(bytesOf(type, groups * shape.back()) / 4, isa::kTensorAlignment);
}

int64_t tensorColumnsOf(const Kernel& kernel) {
  int64_t columns = 0;
  for (const Tile& tile : kernel.tiles)
    if (tile.buffer->scope == Scope::Tensor) columns += tensorColumnsOf(tile.buffer->type, staticShape(tile.buffer));
  return columns;
}

}  // namespace tlc
