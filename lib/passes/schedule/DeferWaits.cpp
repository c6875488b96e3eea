// Where a loop ends in a warpgroup product and the release of its slots, leaves that product running into the next
// iteration:
//
//     for k: ...; gemm; release(slot)   =>   for k: ...; issue gemm; wait 1; if k > 0: release(previous)
//                                            wait 0; release(previous)
//
// Nothing else in the loop may touch the accumulator or write the operands, and each ring needs a second slot.
#include <algorithm>

#include "common/Product.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

bool isRelease(const Stmt& stmt) {
  const auto* branch = stmt.as<If>();
  if (!branch || branch->then.size() != 1 || !branch->otherwise.empty()) return false;
  const Stmt& arrival = branch->then[0];
  return (isCallOf(arrival, isa::arrive()) || isCallOf(arrival, isa::arriveRemote())) &&
         staticShape(arrival.as<Call>()->args[0].buffer())[0] > 1;
}

std::optional<Block> defer(const Stmt& stmt) {
  const auto* loop = stmt.as<For>();
  if (!loop || mayJumpOut(loop->body) || readsMemory(loop->extent)) return std::nullopt;
  auto last = std::find_if_not(loop->body.rbegin(), loop->body.rend(), isRelease);
  if (last == loop->body.rbegin() || last == loop->body.rend() || !isWarpgroupProduct(*last)) return std::nullopt;
  Block head(loop->body.begin(), last.base() - 1), releases(last.base(), loop->body.end());
  Gemm gemm = *last->as<Gemm>();
  if (gemm.async || gemm.a.buffer->scope != Scope::Shared || touches(head, gemm.c.buffer) ||
      writes(head, gemm.a.buffer) || writes(head, gemm.b.buffer) ||
      contains(head, [](const Stmt& s) { return s.as<Gemm>() || isRelease(s); }))
    return std::nullopt;

  SourceLoc loc = last->loc();
  Block block, remember;
  for (const Stmt& inner : head) {
    const auto* let = inner.as<Let>();
    if (!let || !uses(releases, let->var)) continue;
    Variable previous("previous_" + let->var.name(), let->var.type(), loc);
    append(block, previous.declare(makeInt(0)));
    remember.push_back(previous.set(let->var));
    releases = substitute(releases, {{let->var, previous.get()}});
  }
  gemm.async = true;
  For late = *loop;
  late.body = head;
  append(late.body, {{gemm, loc}, call(isa::wgmmaWait(), {makeInt(1)}, loc)});
  append(late.body, guarded(less(0, loop->var), releases, loc));
  append(late.body, remember);
  append(block, {{late, stmt.loc()}, waitForAllProducts(loc)});
  append(block, guarded(less(0, loop->extent), releases, loc));
  return block;
}

}  // namespace

Kernel deferWaits(const PassContext& ctx, const Kernel& kernel) {
  Kernel result = kernel;
  for (Stmt& stmt : result.body) {
    if (stmt.as<Threads>() && stmt.as<Threads>()->role == Role::Consumer && ctx.choice("late-waits") != 0)
      stmt = mapBlocks(stmt, [](const Block& body) { return rewrite(body, &defer); });
  }
  return result;
}

}  // namespace tlc
