// A product as outer products into registers. A patch of c, some rows of a few vectors each, stays in registers while
// k runs: each step loads one row of b and multiplies it by one element of a for each row of the patch. A panel of b is
// used by all the patches below one another, and so stays in the first-level cache.

#include "Lowering.h"
#include "tlc/ir/Traverse.h"

namespace tlc::cpu {
namespace {

/// With 4 vectors a row (2 where there are 16 registers), this leaves just enough registers for b and a.
constexpr int64_t kPatchRows = 6;

Expr makeIndex(const char* name) { return makeVar(name, DType::I64); }
Expr count(int64_t value) { return makeInt(value, DType::I64); }
int64_t rowsOf(const Region& matrix) { return matrix.extent[matrix.extent.size() - 2]; }
int64_t columnsOf(const Region& matrix) { return matrix.extent.back(); }

Expr placeIn(const Region& matrix, const Expr& row, const Expr& column) {
  std::vector<Expr> indices = matrix.origin;
  for (Expr& index : indices) index = cast(DType::I64, index);
  indices[indices.size() - 2] = indices[indices.size() - 2] + row;
  indices.back() = indices.back() + column;
  return addressOf(matrix.buffer, indices);
}

/// Covers [0, extent) with a loop over whole pieces, and then what is left.
Block inPieces(int64_t extent, int64_t piece, SourceLoc loc, FunctionRef<Block(const Expr&, int64_t)> body) {
  Block block;
  Expr index = makeIndex("piece");
  if (extent >= piece) block.emplace_back(For{index, count(extent / piece), body(index * piece, piece)}, loc);
  if (extent % piece != 0) append(block, body(count(extent / piece * piece), extent % piece));
  return block;
}

/// All three operands have one type, and b is not transposed.
Block multiplyPatch(const Gemm& gemm, SourceLoc loc, const Expr& top, int64_t rows, const Expr& left, int64_t columns) {
  DType type = gemm.c.buffer->type;
  Expr k = makeIndex("k"), j = makeIndex("j");
  auto assign = [&](const Expr& place, const Expr& value) {
    return Stmt(Parallel{{j}, {count(columns)}, {Stmt(Store{place, value}, loc)}}, loc);
  };
  Block before, step, after;
  for (int64_t row = 0; row < rows; ++row) {
    Expr sum = addressOf(makeBuffer("sum", type, Scope::Local, {columns}), {j});
    Expr c = placeIn(gemm.c, top + row, left + j);
    Expr a = gemm.transposeA ? placeIn(gemm.a, k, top + row) : placeIn(gemm.a, top + row, k);
    append(before, {Stmt(Alloc{sum.buffer()}, loc), assign(sum, select(gemm.clear, makeConst(type, 0), load(c)))});
    step.push_back(assign(sum, load(sum) + load(a) * load(placeIn(gemm.b, k, left + j))));
    after.push_back(assign(c, load(sum)));
  }
  before.emplace_back(For{k, count(rowsOf(gemm.b)), step}, loc);
  append(before, after);
  return before;
}

}  // namespace

Block lowerGemm(const Gemm& gemm, SourceLoc loc, Kernel& kernel, VectorUnit unit) {
  DType type = gemm.c.buffer->type;
  if (bitsOf(type) < 32 || type == DType::TF32) type = isFloat(type) ? DType::F32 : DType::I32;
  Block block;
  auto prepare = [&](const Region& matrix, bool isShared) {
    if (matrix.buffer->type == type && matrix.buffer->scope != Scope::Global && !isShared) return matrix;
    Region converted = addTile(kernel, matrix.buffer->name, type, {rowsOf(matrix), columnsOf(matrix)});
    block.emplace_back(Copy{matrix, converted}, loc);
    return converted;
  };
  Gemm plain = gemm;
  plain.a = prepare(gemm.a, storageOf(gemm.a.buffer) == storageOf(gemm.c.buffer));
  plain.b = prepare(gemm.b, storageOf(gemm.b.buffer) == storageOf(gemm.c.buffer));
  plain.c = prepare(gemm.c, false);
  if (!plain.clear) plain.clear = makeBool(false);
  if (gemm.transposeB) {
    Region turned = addTile(kernel, "transposed", type, {columnsOf(plain.b), rowsOf(plain.b)});
    Expr k = makeIndex("k"), j = makeIndex("j");
    Stmt move(Store{placeIn(turned, k, j), load(placeIn(plain.b, j, k))}, loc);
    block.emplace_back(Parallel{{k, j}, {count(rowsOf(turned)), count(columnsOf(turned))}, {move}}, loc);
    plain.b = turned;
  }
  int64_t lanes = unit.bytes * 8 / bitsOf(type), panel = lanes * unit.registers / 8;
  // A narrow product has fewer vectors in a row, and needs more rows to keep the multipliers busy.
  int64_t patchRows = columnsOf(plain.c) * 2 <= panel ? 8 : kPatchRows;
  append(block, inPieces(columnsOf(plain.c), panel, loc, [&](const Expr& left, int64_t columns) {
           return inPieces(rowsOf(plain.c), patchRows, loc, [&](const Expr& top, int64_t rows) {
             return multiplyPatch(plain, loc, top, rows, left, columns);
           });
         }));
  if (plain.c.buffer != gemm.c.buffer) block.emplace_back(Copy{plain.c, gemm.c}, loc);
  return block;
}

}  // namespace tlc::cpu
