#pragma once

#include <unordered_map>
#include <vector>

#include "PassContext.h"
#include "common/Product.h"

namespace tlc {

/// The register layouts of a product by warps, as in `Product`. A and B hold `depthSteps` instructions' worth of K.
struct ProductLayouts {
  Layout a, b, c;
  int64_t depthSteps = 1;
};

/// Where a target has no instruction that loads matrices, lanes read operands with plain vector loads. An instruction
/// does not care which row, column or K a slot stands for, so long as its operands agree. So neighbouring instructions
/// take turns along an operand's contiguous axis, until a lane's share of them is one vector:
///
///     lane 0 holds k = 0..3 and 16..19   =>   k = 0..7          (K is contiguous)
///     lane 0 holds n = 0, 16, 32, 48     =>   n = 0, 1, 2, 3    (N is contiguous; the accumulator follows)
class Interleaving {
 public:
  Interleaving(const Target& target, const Kernel& kernel);

  /// For a Gemm of the kernel, once it has its instruction.
  ProductLayouts layoutsOf(const Gemm& gemm, int firstThread) const;

 private:
  /// Fragments that meet element by element, and so should keep one layout.
  struct Family {
    /// How many adjacent rows and columns a lane would like; 1 if they must stay as they are.
    int64_t rows = 0, columns = 0;
    bool accumulates = false;
  };

  Buffer rootOf(Buffer fragment) const;
  Family familyOf(const Buffer& fragment) const;
  void note(const Gemm& gemm);

  bool wanted_;
  std::unordered_map<Buffer, Buffer> parents_;
  std::unordered_map<Buffer, Family> families_;
};

}  // namespace tlc
