#include "common/Product.h"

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
      k(gemm.transposeA ? rowsOf(gemm.a) : gemm.a.extent.back()) {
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

Indices Product::elementOfA(const Expr& row, const Expr& depth) const {
  return gemm.transposeA ? elementAt(gemm.a, depth, row) : elementAt(gemm.a, row, depth);
}

Indices Product::elementOfB(const Expr& depth, const Expr& column) const {
  return gemm.transposeB ? elementAt(gemm.b, column, depth) : elementAt(gemm.b, depth, column);
}

}  // namespace tlc
