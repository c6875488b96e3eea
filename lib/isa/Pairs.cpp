// NVIDIA's arithmetic on two 16-bit floats at once (PTX ISA, "Half Precision Floating-Point Instructions").

#include "tlc/isa/Pairs.h"

#include <algorithm>
#include <array>

#include "Rows.h"
#include "tlc/ir/Ops.h"

namespace tlc::isa {
namespace {

std::string ptxOf(Op op, DType type) {
  std::string_view name = infoOf(op).name;
  if (op == Op::Min || op == Op::Max) return fmt::format("{}.{}x2 ${{result}}, ${{a}}, ${{b}};", name, ptxName(type));
  if (type == DType::F16) return fmt::format("{}.rn.f16x2 ${{result}}, ${{a}}, ${{b}};", name);
  // Before sm_90 BF16 has only the multiply-add: these are b * 1 + a, b * -1 + a, and a * b + -0.
  std::string constant = op == Op::Add ? "0x3F803F80" : op == Op::Sub ? "0xBF80BF80" : "0x80008000";
  std::string operands = op == Op::Mul ? "${a}, ${b}, fixed" : "${b}, fixed, ${a}";
  return "{ .reg .b32 fixed; mov.b32 fixed, " + constant + "; fma.rn.bf16x2 ${result}, " + operands + "; }";
}

}  // namespace

const Instruction& pairArithmetic(Op op, DType type) {
  return intern(fmt::format("{}.{}x2", infoOf(op).name, ptxName(type)), [&]() -> Instruction {
    return {.operands = {value("a", DType::U32), value("b", DType::U32)},
            .result = DType::U32,
            .ptx = ptxOf(op, type),
            .execute = eachLane([=](Machine& m, int lane) {
              Datum a = m.value(0, lane), b = m.value(1, lane), result{0, std::max(a.taint, b.taint)};
              for (int shift : {0, 16})
                result.bits |= evaluate(op, type, std::array{a.bits >> shift & 0xFFFF, b.bits >> shift & 0xFFFF})
                               << shift;
              m.give(lane, result);
            })};
  });
}

const Instruction& maskAndSet() {
  return intern("lop3.and_or", []() -> Instruction {
    return {.operands = {value("value", DType::U32), value("kept", DType::U32), value("set", DType::U32)},
            .result = DType::U32,
            .ptx = "lop3.b32 ${result}, ${value}, ${kept}, ${set}, 0xEA;",
            .execute = eachLane([](Machine& m, int lane) {
              Datum a = m.value(0, lane), kept = m.value(1, lane), set = m.value(2, lane);
              m.give(lane, {(a.bits & kept.bits) | set.bits, std::max({a.taint, kept.taint, set.taint})});
            })};
  });
}

const Instruction& pickBytes() {
  return intern("prmt", []() -> Instruction {
    return {.operands = {value("word", DType::U32), value("selector", DType::U32)},
            .result = DType::U32,
            .ptx = "prmt.b32 ${result}, ${word}, 0, ${selector};",
            .execute = eachLane([](Machine& m, int lane) {
              Datum word = m.value(0, lane), result{0, word.taint};
              int64_t selector = m.control(1, lane);
              for (int byte = 0; byte < 4; ++byte)
                result.bits |= (word.bits >> (selector >> 4 * byte & 7) * 8 & 0xFF) << 8 * byte;
              m.give(lane, result);
            })};
  });
}

}  // namespace tlc::isa
