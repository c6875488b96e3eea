#include "common/Placement.h"

namespace tlc {

Placement::Placement(Layout layout, const Expr& thread, Facts facts)
    : layout(std::move(layout)), thread(thread), facts(std::move(facts)) {
  const Layout& own = this->layout;
  this->facts.bindRange(thread, {own.firstThread, own.firstThread + own.size(Hardware::Thread) - 1});
  values.resize(own.digits.size());
  int64_t weight = 1;
  for (size_t position : positions(Hardware::Thread)) {
    values[position] = this->facts.simplify((thread - own.firstThread) / weight % own.digits[position].extent);
    weight *= own.digits[position].extent;
  }
  // The outermost loop's variable is bound first, which puts it first in sums.
  std::vector<size_t> registers = positions(Hardware::Register);
  for (size_t i = registers.size(); i-- > 0;) {
    values[registers[i]] = makeVar("r" + std::to_string(i));
    this->facts.bindIndex(values[registers[i]], makeInt(own.digits[registers[i]].extent));
  }
}

Indices Placement::element(size_t rank) const {
  Indices indices(rank, makeInt(0));
  for (size_t i = values.size(); i-- > 0;) {
    const Digit& digit = layout.digits[i];
    if (!digit.replicates()) indices[digit.axis] = indices[digit.axis] + values[i] * digit.stride;
  }
  return indices;
}

Expr Placement::isFirstReplica() const {
  Expr condition = makeBool(true);
  for (size_t position : positions(Hardware::Thread))
    if (layout.digits[position].replicates()) condition = both(condition, equal(values[position], 0));
  return condition;
}

Expr Placement::isHolder() const {
  return both(lessEqual(layout.firstThread, thread), less(thread, layout.firstThread + layout.size(Hardware::Thread)));
}

std::vector<size_t> Placement::positions(Hardware hardware) const {
  std::vector<size_t> result;
  for (size_t i = 0; i < layout.digits.size(); ++i)
    if (layout.digits[i].hardware == hardware) result.push_back(i);
  return result;
}

Expr Placement::number(const std::vector<size_t>& positions) const {
  Expr result = makeInt(0);
  for (size_t i = positions.size(); i-- > 0;)
    result = result * layout.digits[positions[i]].extent + values[positions[i]];
  return result;
}

Block Placement::nest(const std::vector<size_t>& positions, Block body, SourceLoc loc, LoopKind innermost) const {
  for (size_t position : positions) {
    LoopKind kind = position == positions.front() ? innermost : LoopKind::Unrolled;
    if (kind == LoopKind::Unrolled && layout.size(Hardware::Register) > kMostInRegisters &&
        layout.digits[position].extent > 4)
      kind = LoopKind::Serial;
    body = {{For{values[position], makeInt(layout.digits[position].extent), std::move(body), kind}, loc}};
  }
  return body;
}

Expr indexIn(const Layout& layout, Hardware hardware, const Indices& element) {
  Expr index = makeInt(0);
  int64_t weight = 1;
  for (const Digit& digit : layout.digits) {
    if (digit.hardware != hardware) continue;
    if (!digit.replicates()) {
      // An index is within its tile, so the top digit needs no remainder.
      Expr value = cast(DType::I32, element[digit.axis]) / digit.stride;
      bool top = digit.stride * digit.extent == layout.capacity(digit.axis);
      if (digit.extent > 1) index = index + (top ? value : value % digit.extent) * weight;
    }
    weight *= digit.extent;
  }
  return index;
}

ExprMap zipped(const std::vector<Expr>& vars, const std::vector<Expr>& values) {
  ExprMap map;
  for (size_t i = 0; i < vars.size(); ++i) map.emplace(vars[i], cast(vars[i].type(), values[i]));
  return map;
}

}  // namespace tlc
