#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "tlc/isa/Machine.h"
#include "tlc/support/FunctionRef.h"

/// What the files of rows share.
namespace tlc::isa {

/// The one row of that name. If it is new, `build` makes it, and need not name it.
const Instruction& intern(const std::string& name, FunctionRef<Instruction()> build);

/// Makes every row of a family, so that it can be found by name.
void internMatrixRows();
std::vector<const Instruction*> amdMatrixInstructions(int generation);

using Effect = Operand::Effect;

inline Operand value(std::string name, DType type) {
  return {std::move(name), Operand::Kind::Value, Effect::Reads, type};
}
inline Operand immediate(std::string name, DType type = DType::I32) {
  return {std::move(name), Operand::Kind::Immediate, Effect::Reads, type};
}
inline Operand registers(std::string name, Effect effect, int count, DType type = DType::U32) {
  return {std::move(name), Operand::Kind::Registers, effect, type, count};
}
/// The registers that hold a matrix operand.
inline Operand fragment(std::string name, Effect effect, DType type, const Layout& layout) {
  DType word = type == DType::F32 || type == DType::F64 ? type : DType::U32;
  return registers(std::move(name), effect,
                   static_cast<int>(layout.size(Hardware::Register)) * bitsOf(type) / bitsOf(word), word);
}
inline Operand shared(std::string name, Effect effect) { return {std::move(name), Operand::Kind::Shared, effect}; }
inline Operand global(std::string name, Effect effect) {
  return {std::move(name), Operand::Kind::Global, effect, DType::U64};
}
inline Operand barrier(Effect effect = Effect::Updates) { return {"barrier", Operand::Kind::Barrier, effect}; }
inline Operand tensorMap(Effect effect) { return {"map", Operand::Kind::TensorMap, effect, DType::U64}; }

/// The meaning of an instruction that each lane runs by itself.
template <class F>
auto eachLane(F meaning) {
  return [meaning](Machine& m) {
    for (int lane : m.lanes()) meaning(m, lane);
  };
}

inline void noEffect(Machine& /*m*/) {}

/// Where TMA and wgmma keep a byte of shared memory.
inline int64_t swizzled(int64_t address, int spanBytes) { return address ^ (address >> 3 & (spanBytes - 16)); }

/// A HIP statement that binds `self` to the lane's index in its wave.
constexpr std::string_view kHipLane = "int self = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));\n";

/// HIP statements that return the `value` of another lane of the wave.
std::string hipPermute(std::string_view lane);

/// PTX's name for a type: "f16", "s8", "e4m3".
std::string_view ptxName(DType type);

}  // namespace tlc::isa
