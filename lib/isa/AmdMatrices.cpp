// AMD's matrix instructions, all of 16 x 16 results. The layouts are those of AMD's Matrix Instruction Calculator.
//
// Each row gives its `a` to the hardware as B and its `b` as A, and so gets the transpose of the hardware's D: a lane
// holds adjacent columns of one row. Results are then stored in vectors, rows are reduced mostly within a lane, and
// one product's result is already laid out as the next one's A.

#include "Product.h"
#include "Rows.h"

namespace tlc::isa {
namespace {

using enum DType;
using enum Hardware;

constexpr int kSide = 16;

enum class Unit : uint8_t { Mfma, Wmma11, Wmma12 };

struct Family {
  Unit unit;
  int firstGeneration, lastGeneration, k;
  /// Either operand may have either of two types.
  DType type, otherType, cType;
  /// After `__builtin_amdgcn_`. Each "{}" stands for an operand's 8-bit float format.
  std::string_view builtin;
  /// The element of the vectors that the builtin takes.
  std::string_view element;
};

using enum Unit;
constexpr Family kFamilies[] = {
    {Mfma, 0x950, 0x950, 32, F16, F16, F32, "mfma_f32_16x16x32_f16", "_Float16"},
    {Mfma, 0x950, 0x950, 32, BF16, BF16, F32, "mfma_f32_16x16x32_bf16", "__bf16"},
    {Mfma, 0x90A, 0x950, 16, F16, F16, F32, "mfma_f32_16x16x16f16", "_Float16"},
    {Mfma, 0x90A, 0x950, 16, BF16, BF16, F32, "mfma_f32_16x16x16bf16_1k", "short"},
    {Mfma, 0x90A, 0x950, 4, F32, F32, F32, "mfma_f32_16x16x4f32", "float"},
    {Mfma, 0x90A, 0x950, 4, F64, F64, F64, "mfma_f64_16x16x4f64", "double"},
    {Mfma, 0x90A, 0x90A, 16, I8, I8, I32, "mfma_i32_16x16x16i8", "int"},
    {Mfma, 0x942, 0x950, 32, I8, I8, I32, "mfma_i32_16x16x32_i8", "long"},
    {Mfma, 0x942, 0x942, 32, F8E4M3Fnuz, F8E5M2Fnuz, F32, "mfma_f32_16x16x32_{}_{}", "long"},
    {Mfma, 0x950, 0x950, 32, F8E4M3, F8E5M2, F32, "mfma_f32_16x16x32_{}_{}", "long"},
    {Wmma11, 0x1100, 0x11FF, 16, F16, F16, F32, "wmma_f32_16x16x16_f16_w32", "_Float16"},
    {Wmma11, 0x1100, 0x11FF, 16, BF16, BF16, F32, "wmma_f32_16x16x16_bf16_w32", "short"},
    {Wmma11, 0x1100, 0x11FF, 16, I8, U8, I32, "wmma_i32_16x16x16_iu8_w32", "int"},
    {Wmma12, 0x1200, 0x1201, 16, F16, F16, F32, "wmma_f32_16x16x16_f16_w32_gfx12", "_Float16"},
    {Wmma12, 0x1200, 0x1201, 16, BF16, BF16, F32, "wmma_f32_16x16x16_bf16_w32_gfx12", "short"},
    {Wmma12, 0x1200, 0x1201, 16, I8, U8, I32, "wmma_i32_16x16x16_iu8_w32_gfx12", "int"},
    {Wmma12, 0x1200, 0x1201, 16, F8E4M3, F8E5M2, F32, "wmma_f32_16x16x16_{}_{}_w32_gfx12", "int"},
};

/// The first 16 lanes run along one axis. Along `axis`, a lane holds runs of adjacent elements, and the other groups
/// of 16 lanes hold the runs between.
Layout interleaved(int axis, int64_t extent, int64_t run, int64_t groups) {
  return canonical({{{Register, run, axis, 1},
                     {Register, extent / (run * groups), axis, run * groups},
                     {Thread, kSide, 1 - axis, 1},
                     {Thread, groups, axis, run}}});
}

Layout operandLayout(const Family& family, int kAxis) {
  if (family.unit == Mfma) return interleaved(kAxis, family.k, family.k / 4, 4);
  if (family.unit == Wmma12) return interleaved(kAxis, family.k, 64 / bitsOf(family.type), 2);
  Layout layout = interleaved(kAxis, family.k, family.k, 1);
  layout.digits.push_back({Thread, 2, 0, 0});
  return layout;
}

Layout resultLayout(const Family& family) {
  if (family.unit == Mfma) return interleaved(1, kSide, family.cType == F64 ? 1 : 4, 4);
  return interleaved(1, kSide, family.unit == Wmma11 ? 1 : 8, 2);
}

int64_t bytesPerLane(DType type, const Layout& layout) { return bytesOf(type, layout.size(Register)); }

std::string hipBody(const Family& family, const MatrixShape& shape) {
  auto vectorOf = [](std::string_view name, std::string_view element, int64_t bytes) {
    int64_t size = element == "long" || element == "double" ? 8 : element == "int" || element == "float" ? 4 : 2;
    return fmt::format("typedef {} {}{};\n", element, name,
                       bytes == size ? "" : fmt::format(" __attribute__((ext_vector_type({})))", bytes / size));
  };
  auto format = [](DType type) { return type == F8E4M3 || type == F8E4M3Fnuz ? "fp8" : "bf8"; };
  std::string args = family.unit == Mfma ? "y, x, sum, 0, 0, 0"
                     : shape.cType == I32
                         ? fmt::format("{}, y, {}, x, sum, false", isSigned(shape.bType), isSigned(shape.aType))
                         : "y, x, sum";
  return vectorOf("Operand", family.element, bytesPerLane(shape.aType, *shape.a)) +
         vectorOf("Sum",
                  shape.cType == I32   ? "int"
                  : shape.cType == F32 ? "float"
                                       : "double",
                  bytesPerLane(shape.cType, shape.c)) +
         fmt::format(
             "Operand x, y;\nSum sum;\n"
             "__builtin_memcpy(&x, a, sizeof x), __builtin_memcpy(&y, b, sizeof y), __builtin_memcpy(&sum, c, sizeof "
             "sum);\n"
             "sum = __builtin_amdgcn_{}({});\n__builtin_memcpy(c, &sum, sizeof sum);",
             fmt::format(fmt::runtime(family.builtin), format(shape.bType), format(shape.aType)), args);
}

const Instruction& row(const Family& family, DType aType, DType bType) {
  std::string_view unit = family.unit == Mfma ? "mfma" : family.unit == Wmma11 ? "wmma11" : "wmma12";
  std::string name =
      fmt::format("{}.m16n16k{}.{}.{}.{}", unit, family.k, ptxName(family.cType), ptxName(aType), ptxName(bType));
  return intern(name, [&]() -> Instruction {
    MatrixShape shape{kSide,
                      kSide,
                      family.k,
                      aType,
                      bType,
                      family.cType,
                      operandLayout(family, 1),
                      operandLayout(family, 0),
                      resultLayout(family)};
    return {.operands = {fragment("c", Effect::Updates, shape.cType, shape.c),
                         fragment("a", Effect::Reads, aType, *shape.a), fragment("b", Effect::Reads, bType, *shape.b)},
            .issuer = Issuer::Warp,
            .matrix = shape,
            .hip = hipBody(family, shape),
            .execute = warpProduct(shape)};
  });
}

}  // namespace

std::vector<const Instruction*> amdMatrixInstructions(int generation) {
  std::vector<const Instruction*> rows;
  for (const Family& family : kFamilies) {
    if (generation < family.firstGeneration || generation > family.lastGeneration) continue;
    std::vector<DType> types{family.type};
    if (family.otherType != family.type) types.push_back(family.otherType);
    for (DType a : types)
      for (DType b : types) rows.push_back(&row(family, a, b));
  }
  return rows;
}

}  // namespace tlc::isa
