#include <array>

#include "Lowering.h"
#include "tlc/isa/Portable.h"
#include "tlc/support/Diagnostic.h"

namespace tlc::cpu {
namespace {

Expr shiftRight(const Expr& value, int bits) { return apply(Op::Shr, {value, makeInt(bits, value.type())}); }

Expr dot4(const std::vector<Expr>& args) {
  Expr sum = args[2];
  for (int shift = 0; shift < 32; shift += 8) {
    auto byteOf = [&](const Expr& word) { return cast(DType::I32, cast(DType::I8, shiftRight(word, shift))); };
    sum = sum + byteOf(args[0]) * byteOf(args[1]);
  }
  return sum;
}

/// Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011.
Block philox(const Call& call, SourceLoc loc) {
  Block block;
  auto bind = [&](const Expr& value) {
    return block.emplace_back(Let{makeVar("word", value.type()), value}, loc).as<Let>()->var;
  };
  auto low = [](const Expr& pair) { return cast(DType::U32, pair); };
  auto high = [](const Expr& pair) { return cast(DType::U32, shiftRight(pair, 32)); };
  Expr seed = bind(call.args[0]), sequence = bind(call.args[1]), counter = bind(call.args[2]),
       word = bind(call.args[3]);
  std::array state{low(counter), high(counter), low(sequence), high(sequence)};
  for (uint64_t round = 0; round < 10; ++round) {
    Expr first = bind(cast(DType::U64, state[0]) * 0xD2511F53), second = bind(cast(DType::U64, state[2]) * 0xCD9E8D57);
    Expr lowKey = low(seed) + makeConst(DType::U32, round * 0x9E3779B9);
    Expr highKey = high(seed) + makeConst(DType::U32, round * 0xBB67AE85);
    state = {bind(high(second) ^ state[1] ^ lowKey), low(second), bind(high(first) ^ state[3] ^ highKey), low(first)};
  }
  Expr result = state[3];
  for (int i = 0; i < 3; ++i) result = select(equal(word % 4, i), state[i], result);
  block.emplace_back(Let{call.result, result}, loc);
  return block;
}

}  // namespace

Block lowerCall(const Stmt& stmt) {
  const Call& call = *stmt.as<Call>();
  const Instruction* row = call.instruction;
  auto give = [&](const Expr& value) {
    return call.result ? Block{Stmt(Let{call.result, value}, stmt.loc())} : Block{};
  };
  if (row == &isa::print() || row == &isa::assertion() || row == &isa::syncGrid()) return {stmt};
  if (row == &isa::assumption() || row == &isa::syncWarp() || row == &isa::beginBlock() || row == &isa::operationMark())
    return {};
  if (row == &isa::syncAny()) return give(call.args[0]);
  if (row == &isa::dot4()) return give(dot4(call.args));
  if (row == &isa::philox()) return call.result ? philox(call, stmt.loc()) : Block{};
  if (row == &isa::external(row->result))
    fail(stmt.loc(), "not-on-cpu", fmt::format("the cpu target cannot call the C++ function '{}'", call.text));
  fail(stmt.loc(), "not-on-cpu",
       fmt::format("'{}' needs the threads or the hardware of a GPU, which the cpu target lacks", row->name));
}

}  // namespace tlc::cpu
