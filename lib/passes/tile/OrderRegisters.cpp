// A `parallel` loop that follows a fragment's layout walks its registers in the fragment's order. This makes it walk
// along memory instead, so that its innermost loop is a vector:
//
//     parallel k, n {register 8:0*1 register 4:1*1 ...}: b[k, n] = tile[k, n]   =>   {register 4:1*1 register 8:0*1
//     ...}
//
// Every iteration stays on its thread. Matrix loads and stores need the fragment's own order, so targets that have
// them are left alone.
#include <algorithm>

#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Building.h"

namespace tlc {
namespace {

/// The loop's axis along which its largest access to memory is contiguous.
std::optional<int> contiguousAxis(const Parallel& loop, const Facts& facts) {
  std::optional<int> best;
  int64_t mostAxes = 0;
  for (const Access& access : accessesOf(loop.body)) {
    if ((access.buffer->scope != Scope::Global && access.buffer->scope != Scope::Shared) || access.origin.empty())
      continue;
    int64_t axes = std::ranges::count_if(loop.vars, [&](const Expr& var) {
      return std::ranges::any_of(access.origin, [&](const Expr& index) { return uses(index, var); });
    });
    LinearForm last = facts.linear(asIndex(access.origin.back()));
    for (int axis = 0; axis < std::ssize(loop.vars) && axes > mostAxes; ++axis) {
      if (last.coefficientOf(loop.vars[axis]) != 1) continue;
      best = axis;
      mostAxes = axes;
    }
  }
  return best;
}

}  // namespace

Kernel orderRegisters(const PassContext& ctx, const Kernel& kernel) {
  if (ctx.target.has(Feature::LoadMatrix)) return kernel;
  Kernel result = kernel;
  result.body =
      rewriteAt(kernel.body, Site::of(ctx, kernel), [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
        if (!stmt.as<Parallel>()) return std::nullopt;
        Parallel loop = *stmt.as<Parallel>();
        std::optional<int> axis = loop.layout && !loop.pinned
                                      ? contiguousAxis(loop, site.facts.inside(stmt, stmt.as<Parallel>()->body))
                                      : std::nullopt;
        if (!axis) return Block{stmt};
        Layout layout = canonical(*loop.layout);
        auto threads = std::ranges::find(layout.digits, Hardware::Thread, &Digit::hardware);
        std::ranges::stable_sort(layout.digits.begin(), threads, {}, [&](const Digit& digit) {
          return digit.axis == *axis && !digit.replicates() ? digit.stride : INT64_MAX;
        });
        loop.layout = canonical(layout);
        return Block{{std::move(loop), stmt.loc()}};
      });
  return result;
}

}  // namespace tlc
