#pragma once

#include <algorithm>
#include <bit>
#include <optional>

#include "tlc/ir/Instruction.h"

/// The `tcgen05` instructions. An address in tensor memory is a U32: its row times 65536, plus its column of words. A
/// kernel's instructions are all `paired`, and then act on both blocks of a cluster of two, or none is.
namespace tlc::isa {

constexpr int kTensorRows = 128, kTensorColumns = 512;
/// A matrix of this many rows has 16 of them at the start of each quarter of the rows of tensor memory.
constexpr int kHalfRows = 64;
/// The columns at whose multiples a product's operands start.
constexpr int kTensorAlignment = 4;
/// What a block must allocate to have that many columns.
constexpr int64_t allocatedColumns(int64_t columns) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max<int64_t>(columns, 32)));
}
/// Set in the matrix descriptors of these instructions, which are otherwise those of `wgmma`.
constexpr uint64_t kTensorDescriptorBit = uint64_t{1} << 46;

/// (shared word for the address, immediate columns), by one warp; the block gives up its right to allocate again.
const Instruction& tensorAllocate(bool paired);
/// (U32 address, immediate columns)
const Instruction& tensorFree(bool paired);
/// (): orders these instructions with a barrier. It stands after that, or else before it.
const Instruction& tensorFence(bool afterBarrier);
/// (regs, U32 address): each lane moves a power of two of words, up to 128, from or to its own row, and waits. Warp w
/// reaches only the rows from 32 * (w % 4) on.
const Instruction& tensorMove(int words, bool stores);
/// (U32 address, shared, immediate bits): copies 32 rows of 4 words to each quarter of the rows, asynchronously.
const Instruction& tensorCopyScales(bool paired);
/// (barrier): arrives, in each block if paired, once this thread's products and copies are done.
const Instruction& tensorCommit(bool paired);
/// (barrier): the same for one block's products, but it arrives in both blocks of a cluster of two.
const Instruction& tensorCommitInBoth();

struct TensorProductForm {
  int n = 0;
  DType aType = DType::F16, bType = DType::F16;
  /// The operand's contiguous axis is M or N rather than K.
  bool transposeA = false, transposeB = false;
  bool aInTensorMemory = false, scaled = false, paired = false;
  /// In each block: `kTensorRows`, or `kHalfRows` if it is neither scaled nor paired.
  int rows = kTensorRows;
};
/// The type of the sums, if there is a product of these types.
std::optional<DType> tensorSumType(DType aType, DType bType);
/// (U32 c, shared a, immediate aBits, shared b, immediate bBits, U32 descriptor, Bool accumulate), for 32 bytes
/// of K. A in tensor memory is one U32. If scaled, the U32 addresses of both scales follow.
const Instruction& tensorProduct(const TensorProductForm& form);
/// The instruction descriptor. If scaled, the bytes that hold the scales are added at these bits.
uint32_t tensorProductBits(const TensorProductForm& form);
constexpr int kScaleByteOfA = 29, kScaleByteOfB = 4;

/// As `bulkLoad`, but it counts on the barrier of the even block of a pair.
const Instruction& pairedBulkLoad(int rank);

/// Makes these rows, so that they can be found by name.
void internTensorMemoryRows();

}  // namespace tlc::isa
