// Where a block's barrier cannot also take a vote, a flag after the packed tiles does:
//
//     any = sync.any(p)   =>   flag = 0; sync; if p: flag = 1; sync; any = flag != 0; sync

#include "Queries.h"
#include "ThreadPasses.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Portable.h"

namespace tlc {

Kernel voteThroughMemory(const PassContext& context, const Kernel& kernel) {
  auto votes = [](const Stmt& stmt) { return isCallOf(stmt, isa::syncAny()); };
  if (context.target.has(Feature::NamedBarriers) || !contains(kernel.body, votes)) return kernel;
  Kernel result = kernel;
  Buffer flag = makeBuffer("tlc_vote", DType::I32, Scope::Shared, {1}, kernel.loc, Purpose::Scratch);
  result.tiles.push_back({.buffer = flag, .offsetBytes = roundUp(kernel.sharedBytes, 16)});
  result.sharedBytes = *result.tiles.back().offsetBytes + storageBytes(result.tiles.back());
  Expr place = addressOf(flag, {makeInt(0)});
  result.body = rewrite(kernel.body, [&](const Stmt& stmt) -> std::optional<Block> {
    if (!votes(stmt)) return std::nullopt;
    const Call& vote = *stmt.as<Call>();
    SourceLoc loc = stmt.loc();
    Stmt sync(Sync{}, loc), clear(Store{place, makeInt(0)}, loc), raise(Store{place, makeInt(1)}, loc);
    // The vote may read what its barrier would then let others overwrite.
    Expr own = makeVar("vote", DType::Bool);
    Block block{{Let{own, vote.args[0]}, loc}, clear, sync, {If{own, {raise}}, loc}, sync};
    if (vote.result) block.emplace_back(Let{vote.result, notEqual(load(place), 0)}, loc);
    block.push_back(sync);
    return block;
  });
  return result;
}

}  // namespace tlc
