// Rounds two floats to adjacent 16-bit registers at once:
//
//     for v in range(8): h[v] = float16(f[v])   =>   for p in range(4): pack.f16(&h[2 * p], f[2 * p], f[2 * p + 1])

#include "PackPairs.h"

#include <algorithm>

#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"

namespace tlc::thread_ir {
namespace {

bool isHalf(DType type) { return type == DType::F16 || type == DType::BF16; }

/// Whether the statement is the loop's only use of an array, and rounds floats into an even run of it.
bool roundsIntoPairs(const Stmt& stmt, const Lanes& lanes) {
  const auto* store = stmt.as<Store>();
  if (!store || store->place.buffer()->scope != Scope::Local || !isHalf(store->value.type()) ||
      !store->value.is(Op::Cast) || store->value.arg(0).type() != DType::F32)
    return false;
  auto isUse = [&](const auto& entry) { return storageOf(entry.second.buffer) == storageOf(store->place.buffer()); };
  return std::ranges::count_if(lanes.accesses, isUse) == 1 && lanes.startOf(store->place.arg(0), 2);
}

Stmt pack(const Lanes& lanes, const Expr& place, const Expr& wide, SourceLoc loc) {
  Expr pair = makeVar("pair");
  Call call{&isa::packPair(place.buffer()->type),
            {lanes.at(place, pair * 2), lanes.at(wide, pair * 2), lanes.at(wide, pair * 2 + 1)}};
  return {For{pair, makeInt(lanes.extent / 2), {{std::move(call), loc}}, LoopKind::Unrolled}, loc};
}

}  // namespace

Block packPairs(const Target& target, const Lanes& lanes, SourceLoc loc) {
  For loop = lanes.loop;
  Block before, after;
  if (target.has(Feature::PackedConvert) && lanes.extent % 2 == 0 && loop.kind != LoopKind::Serial) {
    for (Stmt& stmt : loop.body) {
      if (!roundsIntoPairs(stmt, lanes)) continue;
      const auto& [place, value, async] = *stmt.as<Store>();
      if (loop.body.size() == 1 && !lanes.dependsOnBody(value)) return {pack(lanes, place, value.arg(0), stmt.loc())};
      Buffer wide = makeBuffer(place.buffer()->name + "_wide", DType::F32, Scope::Local, {lanes.extent}, loc);
      before.emplace_back(Alloc{wide}, loc);
      after.push_back(pack(lanes, place, load(wide, {loop.var}), stmt.loc()));
      stmt = Stmt(Store{addressOf(wide, {loop.var}), value.arg(0)}, stmt.loc());
    }
  }
  before.emplace_back(std::move(loop), loc);
  append(before, after);
  return before;
}

}  // namespace tlc::thread_ir
