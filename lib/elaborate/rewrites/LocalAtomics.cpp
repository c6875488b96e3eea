// An atomic on a tile applies each element once, which takes a range of threads to share it among. Where the threads
// that reach one with a local source are no range, each applies its own elements.

#include <algorithm>
#include <numeric>

#include "Rewrites.h"
#include "VaryingValues.h"

namespace tlc::python {
namespace {

class LocalAtomics {
 public:
  LocalAtomics(const Kernel& kernel, const std::vector<SourceLoc>& loops, Diagnostics& diagnostics)
      : thread_(kernel.thread), varying_(kernel), loops_(loops), diagnostics_(diagnostics) {}

  /// `threads` are those that reach the block; none if only running it can tell.
  Block settle(const Block& block, const std::vector<int>& threads) const {
    Block result;
    for (const Stmt& stmt : block) {
      if (const auto* loop = stmt.as<Parallel>()) {
        bool alone = std::ranges::count(loops_, stmt.loc()) > 0 && isPerThread(*loop, stmt.loc(), threads);
        append(result, alone ? asSerialLoops(*loop, stmt.loc()) : Block{stmt});
      } else {
        result.push_back(mapBlocks(stmt, [&](const Block& body) { return settle(body, inside(stmt, body, threads)); }));
      }
    }
    return result;
  }

 private:
  std::vector<int> where(const Expr& condition, std::vector<int> threads) const {
    if (condition.is(Op::And)) return where(condition.arg(1), where(condition.arg(0), std::move(threads)));
    if (!varying_.varies(condition)) return threads;
    if (contains(condition, [&](const Expr& node) { return node.buffer() || (node.is(Op::Var) && node != thread_); }))
      return {};
    std::erase_if(threads, [&](int thread) { return isFalse(substitute(condition, {{thread_, makeInt(thread)}})); });
    return threads;
  }

  std::vector<int> inside(const Stmt& stmt, const Block& body, const std::vector<int>& threads) const {
    if (const auto* branch = stmt.as<If>())
      return where(&body == &branch->then ? branch->condition : negate(branch->condition), threads);
    if (const auto* range = stmt.as<Threads>())
      return where(both(lessEqual(range->first, thread_), less(thread_, range->first + range->count)), threads);
    return varying_.readsVarying(stmt) ? std::vector<int>{} : threads;
  }

  bool isPerThread(const Parallel& loop, SourceLoc loc, const std::vector<int>& threads) const {
    ExprMap first;
    for (const Expr& var : loop.vars) first.emplace(var, makeInt(0, var.type()));
    bool ownValue = contains(substitute(loop.body, first), [&](const Stmt& stmt) {
      return stmt.as<Atomic>() && varying_.varies(stmt.as<Atomic>()->value);
    });
    bool isRange = !threads.empty() && threads.back() - threads.front() + 1 == std::ssize(threads);
    if (ownValue && isRange && threads.size() > 1)
      diagnostics_.warn(loc, "local-tile-atomic",
                        "an atomic on a tile takes each element from one thread, and this source differs between "
                        "threads; to apply every thread's, write a loop over the elements");
    return !isRange || threads.size() == 1;
  }

  Expr thread_;
  VaryingValues varying_;
  const std::vector<SourceLoc>& loops_;
  Diagnostics& diagnostics_;
};

}  // namespace

void settleLocalAtomics(Kernel& kernel, const std::vector<SourceLoc>& loops, Diagnostics& diagnostics) {
  if (loops.empty()) return;
  std::vector<int> threads(kernel.threads);
  std::iota(threads.begin(), threads.end(), 0);
  kernel.body = LocalAtomics(kernel, loops, diagnostics).settle(kernel.body, threads);
}

}  // namespace tlc::python
