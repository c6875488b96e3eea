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

/// PTX's name for a type: "f16", "s8", "e4m3".
std::string_view ptxName(DType type);

}  // namespace tlc::isa
