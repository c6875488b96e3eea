#include "tlc/report/NarrowAccesses.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "tlc/analysis/Arithmetic.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Text.h"
#include "tlc/ir/Traverse.h"

namespace tlc::report {
namespace {

constexpr int64_t kWidestBytes = 16;

using Position = std::tuple<const SourceFile*, int, int>;
Position positionOf(const Stmt& stmt) { return {stmt.loc().file, stmt.loc().line, stmt.loc().column}; }

class Review {
 public:
  Review(const Kernel& lowered, Diagnostics& diagnostics) : diagnostics_(diagnostics) {
    walk(lowered.body, [&](const Stmt& stmt) { measure(stmt); });
  }

  void review(const Block& block, Facts facts) {
    for (const Stmt& stmt : block) {
      if (stmt.as<Copy>()) forEachRegion(stmt, [&](const Region& region) { reviewWidth(stmt, region, facts); });
      forEachBlock(stmt, [&](const Block& body) { review(body, facts.inside(stmt, body)); });
      facts.pass(stmt);
    }
  }

 private:
  void measure(const Stmt& stmt) {
    for (const Access& access : ownAccesses(stmt)) {
      if (access.buffer->scope != Scope::Global) continue;
      int64_t bytes = stmt.as<Move>()   ? stmt.as<Move>()->bytes
                      : stmt.as<Call>() ? kWidestBytes
                                        : bytesOf(access.buffer->type, 1);
      int64_t& widest = widestBytes_[positionOf(stmt)];
      widest = std::max(widest, bytes);
    }
  }

  void reviewWidth(const Stmt& stmt, const Region& region, const Facts& facts) {
    const Buffer& tensor = region.buffer;
    auto widest = widestBytes_.find(positionOf(stmt));
    if (tensor->scope != Scope::Global || widest == widestBytes_.end() || widest->second >= kWidestBytes) return;
    int64_t elements = kWidestBytes * 8 / bitsOf(tensor->type);
    if (region.extent.empty() || region.extent.back() < elements) return;
    std::vector<Expr> strides = stridesOf(tensor);
    // A size that is left to run time gets a kernel for its multiples too, so only constants are blamed.
    auto isRagged = [&](const Expr& stride) { return asInt(stride).value_or(0) % elements != 0; };
    std::string cause;
    if (!isInt(strides.back(), 1))
      cause = "its last axis is not contiguous; give that a stride of 1";
    else if (std::any_of(strides.begin(), strides.end() - 1, isRagged))
      cause = fmt::format("its rows are not a multiple of {} elements apart; pad them", elements);
    else if (facts.divisor(region.origin.back()) % elements != 0)
      cause = fmt::format("the start, {}, is not known to be a multiple of {}; make it one, or say so with T.assume",
                          toString(region.origin.back()), elements);
    if (cause.empty()) return;
    diagnostics_.remark(stmt.loc(), "narrow-access",
                        fmt::format("this copy reaches '{}' {} bytes at a time, not {}: {}", tensor->name,
                                    widest->second, kWidestBytes, cause));
  }

  Diagnostics& diagnostics_;
  /// Of the accesses to global memory.
  std::map<Position, int64_t> widestBytes_;
};

}  // namespace

void remarkOnNarrowAccesses(std::span<const Stage> stages, Diagnostics& diagnostics) {
  if (stages.empty() || stages.back().program.level != Level::Thread) return;
  const Program& source = stages.front().program;
  for (size_t i = 0; i < source.kernels.size(); ++i)
    Review(stages.back().program.kernels[i], diagnostics).review(source.kernels[i].body, {source, source.kernels[i]});
}

}  // namespace tlc::report
