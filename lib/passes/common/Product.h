#pragma once

#include <unordered_set>

#include "tlc/ir/Building.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {

/// The sizes of a Gemm, and how its instruction tiles them.
struct Product {
  explicit Product(const Gemm& gemm);

  /// The layouts of the register operands, for a Gemm with an instruction. Registers hold one instruction's worth after
  /// another: along K first for A and B, along N first for C. A and B are as the instruction names them, not
  /// transposed.
  Layout layoutOfC(int firstThread) const;
  Layout layoutOfA(int firstThread, int64_t kSteps) const;
  Layout layoutOfB(int firstThread, int64_t kSteps) const;

  Layout layoutOfSide(int firstThread, size_t side, int64_t kSteps) const;

  /// Indices into the operands' buffers.
  Indices elementOfA(const Expr& row, const Expr& depth) const;
  Indices elementOfB(const Expr& depth, const Expr& column) const;

  /// A unit of a side operand, as the instruction takes it.
  Expr unitOfSide(size_t side, const Expr& row, const Expr& unit) const;

  const Gemm& gemm;
  int64_t m, n, k;
  /// Null without an instruction.
  const MatrixShape* shape = nullptr;
  /// How many instructions each issuer needs along each axis.
  int64_t mSteps = 0, nSteps = 0, kSteps = 0;
};

/// Whether the product reads shared memory through descriptors, and may be left running. A sparse one is waited for at
/// once, since its metadata is in registers.
inline bool isWarpgroupProduct(const Stmt& stmt) {
  const auto* gemm = stmt.as<Gemm>();
  return gemm && gemm->instruction && gemm->instruction->issuer == Issuer::Warpgroup && gemm->sides.empty();
}

/// Whether the statement is a product that reads shared memory through the asynchronous proxy.
inline bool usesDescriptors(const Stmt& stmt) {
  const auto* gemm = stmt.as<Gemm>();
  return gemm && (gemm->inTensorMemory() || (gemm->instruction && gemm->instruction->issuer == Issuer::Warpgroup));
}

/// Whether the statement is a product into tensor memory that its threads wait for.
inline bool isWaitingProduct(const Stmt& stmt) { return stmt.as<Gemm>() && stmt.as<Gemm>()->waits; }

/// Such a product, left running.
inline Stmt leftRunning(const Stmt& product) {
  Gemm gemm = *product.as<Gemm>();
  gemm.waits = false;
  return {std::move(gemm), product.loc()};
}

/// The type as which a descriptor names an operand.
inline DType operandType(const Region& operand) {
  return operand.buffer->type == DType::F32 ? DType::TF32 : operand.buffer->type;
}

/// For a product of the source's that is left running, but must use a copy of an operand or of its sums: the copy would
/// be refilled or read back under it. This makes it complete at once, and gives what must come before the copies are
/// made: a wait for the products before it. With none pending, the source's waits need no group to count in its place.
Block completeAtOnce(Gemm& gemm, SourceLoc loc, Diagnostics& diagnostics);

/// The storage of the sums and first operands of the products in the block that are left running.
std::unordered_set<Buffer> usedWhileRunning(const Block& block);

Stmt waitForAllProducts(SourceLoc loc);

/// The hardware keeps two products in order only if they have one accumulator and one shape (PTX ISA, "Pipelined
/// tcgen05 Instructions"). Any others must not meet.
bool needNoWait(const Gemm& first, const Gemm& second);

/// Whether the statement does nothing but set all of the fragment to zero.
bool zeroes(const Stmt& stmt, const Buffer& fragment);

/// The columns of tensor memory that a tile takes, and that all of a kernel's do.
int64_t tensorColumnsOf(DType type, const Shape& shape);
int64_t tensorColumnsOf(const Kernel& kernel);

/// Whether the statement is a copy to or from tensor memory.
inline bool isTensorCopy(const Stmt& stmt) {
  const auto* copy = stmt.as<Copy>();
  return copy && (copy->source.buffer->scope == Scope::Tensor || copy->destination.buffer->scope == Scope::Tensor);
}

}  // namespace tlc
