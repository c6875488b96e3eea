// Turns branches on the thread index that hold tile operations or barriers into ranges of threads:
//
//     if tx < 128 and go: copy(...)   =>   threads 0..128: if go: copy(...)
//
// So do whole warps that use the source's own barriers, since a barrier over the block between them and another group
// would deadlock. Afterwards no collective statement stands under a condition that names the thread index.
#include <algorithm>

#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/ir/Building.h"
#include "tlc/ir/Issuing.h"

namespace tlc {
namespace {

class RangeFinder {
 public:
  explicit RangeFinder(const Kernel& kernel) : thread_(kernel.thread), blockSize_(kernel.threads) {}

  Block run(const Block& block, const Site& start) const {
    return rewriteAt(block, start, [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
      if (stmt.as<Sync>() && site.threads != blockSize_ && !site.isAligned(kWarp)) refuse(stmt, {stmt});
      if (isIssuedOnce(stmt)) requireOneForAll(stmt, site);
      const auto* branch = stmt.as<If>();
      if (!branch || (!needsRange({stmt}) && !contains({stmt}, &isSourceBarrier))) return std::nullopt;
      Expr condition = site.facts.simplify(branch->condition);
      if (condition.is(Op::Const) && uses(branch->condition, thread_))
        return run(isTrue(condition) ? branch->then : branch->otherwise, site);
      if (!uses(condition, thread_)) return std::nullopt;
      return split(stmt, *branch, condition, site);
    });
  }

 private:
  static bool needsRange(const Block& block) {
    return contains(block, [](const Stmt& stmt) {
      return isCollective(stmt) || (stmt.as<Call>() && stmt.as<Call>()->instruction->issuer == Issuer::Warpgroup);
    });
  }

  static bool holdsTileOperation(const Block& block) {
    return contains(block, [](const Stmt& stmt) { return isCollective(stmt) && !stmt.as<Sync>(); });
  }

  void requireOneForAll(const Stmt& stmt, const Site& site) const {
    forEachExpr(stmt, [&](const Expr& operand) {
      if (readsMemory(operand) || !uses(site.facts.simplify(operand), thread_)) return;
      fail(stmt.loc(), "divergent-tile-operation",
           "this operation is issued once for all the threads that reach it, but its operands differ between them; "
           "loop over the places instead, or give each a range of threads of its own");
    });
  }

  [[noreturn]] static void refuse(const Stmt& guard, const Block& body) {
    const Stmt* collective = &guard;
    walk(body, [&](const Stmt& stmt) { collective = collective == &guard && isCollective(stmt) ? &stmt : collective; });
    if (collective->as<Sync>())
      fail(collective->loc(), "divergent-barrier", "this barrier is under a condition that splits a warp");
    fail(collective->loc(), "divergent-tile-operation",
         "a tile operation needs a fixed, contiguous range of threads, and the condition around it does not give one",
         {{guard.loc(), "the condition is here"}});
  }

  std::optional<Block> split(const Stmt& stmt, const If& branch, const Expr& condition, const Site& site) const {
    Expr onThread = makeBool(true), rest = makeBool(true);
    separateByThread(condition, thread_, onThread, rest);
    // What is left is a guard on data, which is taken to be the same in all threads unless it plainly is not.
    if (uses(rest, thread_) && !readsMemory(rest) && holdsTileOperation({stmt})) refuse(stmt, {stmt});
    if (isTrue(onThread)) return std::nullopt;

    std::vector<std::pair<Threads, bool>> runs;
    for (int thread = site.firstThread; thread < site.firstThread + site.threads; ++thread) {
      bool taken = isTrue(substitute(onThread, {{thread_, makeInt(thread)}}));
      if (runs.empty() || runs.back().second != taken) runs.emplace_back(Threads{thread, 0}, taken);
      ++runs.back().first.count;
    }
    auto isGroup = [&](bool side, const Block& body) {
      auto own = std::ranges::find(runs, side, &std::pair<Threads, bool>::second);
      return std::ranges::count(runs, side, &std::pair<Threads, bool>::second) == 1 && own->first.first % kWarp == 0 &&
             own->first.count % kWarp == 0 && contains(body, &isSourceBarrier);
    };
    if (!needsRange({stmt}) && !isGroup(true, branch.then) && !isGroup(false, branch.otherwise)) return std::nullopt;
    // Where the guard on data fails, all the threads take the other side together, and it runs once.
    if (!isTrue(rest) && !uses(rest, thread_) && holdsCollective(branch.otherwise)) {
      Stmt byThread(If{onThread, branch.then, freshCopy(branch.otherwise)}, stmt.loc());
      return Block{{If{rest, run({byThread}, site), run(branch.otherwise, site)}, stmt.loc()}};
    }
    if (!isTrue(rest) && holdsTileOperation(branch.otherwise)) refuse(stmt, branch.otherwise);
    Block result;
    Block taken = isTrue(rest) ? branch.then : Block{{If{rest, branch.then, branch.otherwise}, stmt.loc()}};
    for (bool side : {true, false}) {
      const Block& body = side ? taken : branch.otherwise;
      if (!needsRange(body) && !isGroup(side, body)) {
        if (!body.empty()) append(result, guarded(side ? onThread : negate(onThread), body, stmt.loc()));
        continue;
      }
      // The last arms of a chain of branches get several ranges, but may narrow them to one for each operation.
      std::vector<SourceLoc> elsewhere;
      for (const auto& [range, isTaken] : runs) {
        if (isTaken != side) continue;
        Block part = run({{Threads{range.first, range.count, body}, stmt.loc()}}, site);
        std::vector<SourceLoc> here;
        walk(part, [&](const Stmt& inner) {
          if (!isCollective(inner) || inner.as<Threads>()) return;
          if (std::ranges::count(elsewhere, inner.loc()) > 0) refuse(stmt, {inner});
          here.push_back(inner.loc());
        });
        elsewhere.insert(elsewhere.end(), here.begin(), here.end());
        append(result, part);
      }
    }
    return result;
  }

  Expr thread_;
  int blockSize_;
};

}  // namespace

Kernel findThreadRanges(const PassContext& ctx, const Kernel& kernel) {
  Kernel result = kernel;
  result.body = RangeFinder(kernel).run(kernel.body, Site::of(ctx, kernel));
  return result;
}

}  // namespace tlc
