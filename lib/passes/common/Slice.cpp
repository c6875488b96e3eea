#include "common/Slice.h"

#include <unordered_set>

#include "common/Names.h"
#include "tlc/analysis/Effects.h"

namespace tlc {
namespace {

class Slicer {
 public:
  explicit Slicer(FunctionRef<bool(const Stmt&)> wanted) : wanted_(wanted) {}

  /// Each round keeps what the last one turned out to need.
  Block run(const Block& body) {
    for (size_t known = 0;; known = needed_.size()) {
      Block slice = cut(body, false);
      forEachName(slice, [&](const void* name) { needed_.insert(name); });
      if (needed_.size() == known) return slice;
    }
  }

 private:
  bool isNeeded(const Stmt& stmt, bool withJumps) const {
    if (const auto* let = stmt.as<Let>()) return needed_.contains(let->var.node());
    if (const auto* alloc = stmt.as<Alloc>()) return needed_.contains(alloc->buffer.get());
    if (const auto* write = stmt.as<Store>()) return needed_.contains(storageOf(write->place.buffer()).get());
    return withJumps && stmt.as<Jump>();
  }

  /// The jumps of a loop are kept if anything else in it is.
  Block cut(const Block& block, bool withJumps) const {
    Block result;
    for (const Stmt& stmt : block) {
      if (wanted_(stmt) || isNeeded(stmt, withJumps)) {
        result.push_back(stmt);
        continue;
      }
      if (stmt.as<Parallel>()) continue;
      bool isLoop = stmt.as<For>() || stmt.as<While>(), holds = false;
      Stmt rest = mapBlocks(stmt, [&](const Block& body) {
        Block inner = cut(body, withJumps && !isLoop);
        holds = holds || !inner.empty();
        return isLoop && !inner.empty() && mayJumpOut(body) ? cut(body, true) : inner;
      });
      if (holds) result.push_back(rest);
    }
    return result;
  }

  FunctionRef<bool(const Stmt&)> wanted_;
  std::unordered_set<const void*> needed_;
};

}  // namespace

Block sliceOf(const Block& body, FunctionRef<bool(const Stmt&)> wanted) { return Slicer(wanted).run(body); }

}  // namespace tlc
