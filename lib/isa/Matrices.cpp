// NVIDIA's matrix instructions. The layouts are those of the PTX ISA's "Matrix Fragments" sections.

#include <memory>
#include <mutex>

#include "MatrixOperands.h"
#include "Rows.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Table.h"

namespace tlc::isa {
namespace {

using enum DType;
using enum Hardware;

const Instruction& mma(int m, int k, DType aType, DType bType, DType cType) {
  std::string size = fmt::format("m{}n8k{}", m, k);
  std::string types = fmt::format("{}.{}.{}", ptxName(cType), ptxName(aType), ptxName(bType));
  return intern("mma." + size + "." + types, [&]() -> Instruction {
    MatrixShape shape{m, 8, k, aType, bType, cType, layoutOfA(aType, m, k), layoutOfB(bType, k), layoutOfC(m, 8)};
    return {.operands = {fragment("c", Effect::Updates, cType, shape.c), fragment("a", Effect::Reads, aType, *shape.a),
                         fragment("b", Effect::Reads, bType, *shape.b)},
            .issuer = Issuer::Warp,
            .matrix = shape,
            .ptx = fmt::format("mma.sync.aligned.{}.row.col.{}.{}", size, types, ptxName(cType)) +
                   " {${c}}, {${a}}, {${b}}, {${c}};",
            .execute = warpProduct(shape)};
  });
}

/// Either operand may have either of two types.
struct MmaFamily {
  int sinceGeneration, m, k;
  DType type, otherType, cType;
};

constexpr MmaFamily kMmaFamilies[] = {
    {80, 16, 16, F16, F16, F32},  {80, 16, 16, F16, F16, F16},   {75, 16, 8, F16, F16, F32},
    {75, 16, 8, F16, F16, F16},   {80, 16, 16, BF16, BF16, F32}, {80, 16, 8, BF16, BF16, F32},
    {80, 16, 8, TF32, TF32, F32}, {80, 16, 4, TF32, TF32, F32},  {90, 16, 8, F64, F64, F64},
    {90, 16, 4, F64, F64, F64},   {80, 8, 4, F64, F64, F64},     {80, 16, 32, I8, U8, I32},
    {80, 16, 16, I8, U8, I32},    {75, 8, 16, I8, U8, I32},      {80, 16, 64, I4, U4, I32},
    {80, 16, 32, I4, U4, I32},    {75, 8, 32, I4, U4, I32},      {89, 16, 32, F8E4M3, F8E5M2, F32},
};

/// Each warp computes 16 rows, from its own rows of A and all of B.
std::function<void(Machine&)> warpgroupProduct(const MatrixShape& matrix, const WgmmaForm& form) {
  // Most rows are only ever looked up by name, so their layouts are tabulated at the first run.
  struct Placements {
    std::once_flag made;
    Placement a, c;
  };
  return [matrix, form, placements = std::make_shared<Placements>()](Machine& m) {
    std::call_once(placements->made, [&] {
      placements->c = Placement(matrix.c, 32);
      if (matrix.a) placements->a = Placement(*matrix.a, 32);
    });
    if (m.lanes().mask != 0xFFFFFFFF)
      m.fault(m.lanes().first(), "divergent-warp", "a matrix instruction runs on less than a whole warp");
    int next = form.aInRegisters ? 2 : 3, firstRow = m.warp() % 4 * 16;
    WarpRegisters c = registersOf(m, 0), aHeld = form.aInRegisters ? registersOf(m, 1) : WarpRegisters{};
    Descriptor a = form.aInRegisters ? Descriptor{} : descriptorOf(m, 1, form.transposeA);
    Descriptor b = descriptorOf(m, next, form.transposeB);
    bool accumulates = m.control(next + 2, 0) != 0;
    m.enqueue(Machine::Queue::Products, 0, [=, &matrix, &placements](Machine& later) {
      withProduct(matrix, 16, [&](auto product) {
        const Placement& sums = placements->c;
        if (accumulates) product.c.gather(matrix.cType, sums, c);
        if (matrix.a) {
          product.a.gather(matrix.aType, placements->a, aHeld);
        } else {
          a.read(later, matrix.aType, firstRow, 16, product.a, matrix.k, 1);
        }
        b.read(later, matrix.bType, 0, matrix.n, product.b, 1, matrix.n);
        product.compute(matrix.aType);
        product.c.scatter(matrix.cType, sums, c);
      });
    });
  };
}

bool exists(const WgmmaForm& form) {
  auto both = [&](DType x, DType y) {
    return (form.aType == x || form.aType == y) && (form.bType == x || form.bType == y);
  };
  if (form.n < 8 || form.n > 256 || form.n % 8 != 0 || (form.transposeA && form.aInRegisters)) return false;
  if ((form.transposeA || form.transposeB) && bitsOf(form.aType) != 16) return false;
  if (both(I8, U8)) return form.cType == I32 && (form.n <= 32 || form.n % 16 == 0);
  if (both(F16, F16) || both(F8E4M3, F8E5M2)) return form.cType == F32 || form.cType == F16;
  return (both(BF16, BF16) || both(TF32, TF32)) && form.cType == F32;
}

}  // namespace

std::function<void(Machine&)> warpProduct(const MatrixShape& shape) {
  int lanes = static_cast<int>(shape.c.size(Thread));
  return [shape, lanes, a = Placement(*shape.a, lanes), b = Placement(*shape.b, lanes),
          c = Placement(shape.c, lanes)](Machine& m) {
    if (std::popcount(m.lanes().mask) != lanes)
      m.fault(m.lanes().first(), "divergent-warp", "a matrix instruction runs on less than a whole warp");
    withProduct(shape, shape.m, [&](auto product) {
      WarpRegisters sums = registersOf(m, 0);
      product.c.gather(shape.cType, c, sums);
      product.a.gather(shape.aType, a, registersOf(m, 1));
      product.b.gather(shape.bType, b, registersOf(m, 2));
      product.compute(shape.aType);
      product.c.scatter(shape.cType, c, sums);
    });
  };
}

std::vector<const Instruction*> matrixInstructions(const Target& target) {
  std::vector<const Instruction*> rows;
  if (target.platform == Platform::Hip) return amdMatrixInstructions(target.generation);
  if (target.platform != Platform::Cuda) return rows;
  for (const MmaFamily& family : kMmaFamilies) {
    if (target.generation < family.sinceGeneration) continue;
    std::vector<DType> types{family.type};
    if (family.otherType != family.type) types.push_back(family.otherType);
    for (DType a : types)
      for (DType b : types) rows.push_back(&mma(family.m, family.k, a, b, family.cType));
  }
  return rows;
}

uint64_t descriptorBits(int64_t leadingBytes, int64_t strideBytes, int swizzleBytes) {
  uint64_t mode = swizzleBytes == 128 ? 1 : swizzleBytes == 64 ? 2 : swizzleBytes == 32 ? 3 : 0;
  return static_cast<uint64_t>(leadingBytes >> 4 & 0x3FFF) << 16 |
         static_cast<uint64_t>(strideBytes >> 4 & 0x3FFF) << 32 | mode << 62;
}

const Instruction* wgmma(const WgmmaForm& form) {
  if (!exists(form)) return nullptr;
  int k = 256 / bitsOf(form.aType);
  std::string size =
      fmt::format("m64n{}k{}.{}.{}.{}", form.n, k, ptxName(form.cType), ptxName(form.aType), ptxName(form.bType));
  std::string name = fmt::format("wgmma.{}{}{}", size,
                                 form.aInRegisters ? ".rs"
                                 : form.transposeA ? ".ta"
                                                   : "",
                                 form.transposeB ? ".tb" : "");
  return &intern(name, [&] {
    MatrixShape shape{64, form.n, k, form.aType, form.bType, form.cType, {}, {}, layoutOfC(64, form.n)};
    Instruction row{.operands = {fragment("c", Effect::Updates, form.cType, shape.c)},
                    .issuer = Issuer::Warpgroup,
                    .asyncProxy = true,
                    .ptx = "{ .reg .pred keep; "};
    auto addDescriptor = [&](const std::string& operand) {
      row.operands.push_back(shared(operand, Effect::Reads));
      row.operands.push_back(immediate(operand + "Bits", U64));
    };
    if (form.aInRegisters) {
      shape.a = layoutOfA(form.aType, 64, k);
      row.operands.push_back(fragment("a", Effect::Reads, form.aType, *shape.a));
    } else {
      addDescriptor("a");
    }
    addDescriptor("b");
    row.operands.push_back(value("accumulate", Bool));
    row.ptx += "setp.ne.u32 keep, ${accumulate}, 0; wgmma.mma_async.sync.aligned." + size + " {${c}}, " +
               (form.aInRegisters ? "{${a}}" : "${aDescriptor}") + ", ${bDescriptor}, keep";
    if (isFloat(form.cType)) row.ptx += ", 1, 1";
    if (k == 16 && !form.aInRegisters) row.ptx += form.transposeA ? ", 1" : ", 0";
    if (k == 16) row.ptx += form.transposeB ? ", 1" : ", 0";
    row.ptx += "; }";
    row.matrix = shape;
    row.execute = warpgroupProduct(shape, form);
    return row;
  });
}

void internMatrixRows() {
  for (const Target& target : allTargets()) matrixInstructions(target);
  constexpr std::array kOperands{F16, BF16, TF32, F8E4M3, F8E5M2, I8, U8};
  for (DType a : kOperands)
    for (DType b : kOperands)
      for (DType c : {F32, F16, I32})
        for (int n = 8; n <= 256; n += 8)
          for (int flags = 0; flags < 8; ++flags) wgmma({n, a, b, c, (flags & 1) != 0, (flags & 2) != 0, flags >= 4});
}

}  // namespace tlc::isa
