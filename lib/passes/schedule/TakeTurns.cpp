// Makes the warpgroups of a rotated loop issue their products by turns, so that one group's arithmetic runs under the
// others' products. Group g waits at barrier 1 + g before it issues, and then arrives at the next group's.
#include <algorithm>

#include "schedule/Budget.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Building.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"

namespace tlc {
namespace {

bool isIssue(const Stmt& stmt) { return stmt.as<Gemm>() && stmt.as<Gemm>()->async; }

class Turns {
 public:
  Turns(const Kernel& kernel, int groups) : group_(kernel.thread / kWarpgroup), groups_(groups), loc_(kernel.loc) {}

  Block run(const Block& body) const {
    bool changed = false;
    Block loops = rewrite(body, [&](const Stmt& stmt) -> std::optional<Block> {
      std::optional<For> loop = stmt.as<For>() ? inTurn(*stmt.as<For>()) : std::nullopt;
      changed = changed || loop;
      return loop ? std::optional(Block{{*loop, stmt.loc()}}) : std::nullopt;
    });
    if (!changed) return body;
    // The last group hands the first its opening turn, and the first takes the turn that is left over.
    Block result = guarded(equal(group_, groups_ - 1), {pass()}, loc_);
    append(result, loops);
    append(result, guarded(equal(group_, 0), {take()}, loc_));
    return result;
  }

 private:
  Stmt take() const { return call(isa::barrierSync(), {group_ + 1, makeInt(2 * kWarpgroup)}, loc_); }
  Stmt pass() const { return call(isa::barrierArrive(), {(group_ + 1) % groups_ + 1, makeInt(2 * kWarpgroup)}, loc_); }

  /// A turn holds nothing but products and ring waits, so no group waits for another inside one.
  std::optional<For> inTurn(For loop) const {
    Block& body = loop.body;
    auto first = std::ranges::find_if(body, isIssue);
    auto end = std::find_if(first, body.end(), [](const Stmt& stmt) {
      bool counts = stmt.as<Let>() || (stmt.as<Store>() && stmt.as<Store>()->place.buffer()->scope == Scope::Local);
      return !counts && !isIssue(stmt) && !isCallOf(stmt, isa::waitParity());
    });
    auto fromRegisters = [](const Stmt& stmt) {
      return isIssue(stmt) && stmt.as<Gemm>()->a.buffer->scope == Scope::Fragment;
    };
    // A write to shared memory could put a barrier over all groups inside a turn.
    bool writesShared = std::ranges::any_of(accessesOf(body), [](const Access& access) {
      return access.writes && !access.atomic && access.buffer->scope == Scope::Shared;
    });
    if (std::count_if(first, end, isIssue) < 2 || std::none_of(first, end, fromRegisters) || writesShared)
      return std::nullopt;
    size_t start = first - body.begin();
    body.insert(end, pass());
    body.insert(body.begin() + start, take());
    return loop;
  }

  Expr group_;
  int groups_;
  SourceLoc loc_;
};

}  // namespace

Kernel takeTurns(const PassContext& ctx, const Kernel& kernel) {
  Kernel result = kernel;
  for (Stmt& stmt : result.body) {
    const auto* role = stmt.as<Threads>();
    if (!role || role->role != Role::Consumer || role->count % kWarpgroup != 0 || role->count == kWarpgroup) continue;
    int groups = role->count / kWarpgroup;
    bool ranged = containsA<Threads>(role->body);
    bool fenced = contains(role->body, [](const Stmt& inner) { return isCallOf(inner, isa::scheduleFence()); });
    bool longProducts = contains(role->body, [&](const Stmt& inner) {
      return isIssue(inner) && inner.as<Gemm>()->a.buffer->scope == Scope::Fragment &&
             registersOf(kernel, inner.as<Gemm>()->c.buffer) >= 64;
    });
    if (!ranged && ctx.choice("turns").value_or(groups > 2 || (!fenced && longProducts)) != 0)
      stmt = mapBlocks(stmt, [&](const Block& body) { return Turns(kernel, groups).run(body); });
  }
  return result;
}

}  // namespace tlc
