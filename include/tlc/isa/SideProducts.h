#pragma once

#include "tlc/isa/Nvidia.h"
#include "tlc/target/Target.h"

/// NVIDIA's warp-wide products with side operands: (regs c, regs a, regs b, regs for each of `MatrixShape::sides`).
namespace tlc::isa {

/// With 2:4 metadata. Null if the target has none for these types.
const Instruction* sparseProduct(const Target& target, DType aType, DType bType, DType cType);
/// The operands of `wgmma` with A in shared memory, and then the metadata's registers. Null if there is none.
const Instruction* sparseWarpgroupProduct(const WgmmaForm& form);
/// Of E2M1 operands, with an unsigned E4M3 scale for each 16 of K, into F32.
const Instruction& scaledProduct();
/// Makes these rows, so that they can be found by name.
void internSideProducts();

}  // namespace tlc::isa
