// Where dynamic sizes decide whether rows are aligned, or whether a tensor map can be built, makes two launches of one:
// a fast one that assumes the good case, and a general one for the rest.
#include <algorithm>

#include "common/Bulk.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/Portable.h"

namespace tlc {

std::vector<Kernel> versionKernel(const PassContext& ctx, const Kernel& kernel) {
  bool bulk = ctx.target.has(Feature::BulkCopy) && contains(kernel.body, [](const Stmt& stmt) {
                return stmt.as<Gemm>() || (stmt.as<For>() && stmt.as<For>()->stages > 0) ||
                       (stmt.as<Copy>() && stmt.as<Copy>()->engine == CopyEngine::Bulk);
              });
  Facts facts = ctx.factsFor(kernel);
  Expr good = makeBool(true);
  auto want = [&](const Expr& condition) {
    if (facts.proves(condition) || facts.proves(negate(condition))) return;
    facts.assume(condition);
    good = both(good, condition);
  };
  std::vector<Buffer> seen;
  bool explicitBulk = contains(
      kernel.body, [](const Stmt& stmt) { return stmt.as<Copy>() && stmt.as<Copy>()->engine == CopyEngine::Bulk; });
  walk(kernel.body, [&](const Stmt& stmt) {
    if (!stmt.as<Copy>() && !stmt.as<Parallel>()) return;
    for (const Access& access : accessesOf(stmt)) {
      const Buffer& tensor = access.buffer;
      if (tensor->scope != Scope::Global || storageOf(tensor)->pointer || tensor->shape.empty()) continue;
      // Only what is accessed along its last axis gains from alignment.
      bool rows = !access.extent.empty()
                      ? access.extent.back() > 1
                      : stmt.as<Parallel>() && uses(access.origin.back(), stmt.as<Parallel>()->vars.back());
      if (!rows || std::ranges::count(seen, tensor) > 0) continue;
      seen.push_back(tensor);
      int64_t vector = 128 / bitsOf(tensor->type);
      if (tensor->shape.size() > 1) want(equal(tensor->shape.back() % vector, 0));
      for (size_t axis = 0; axis < tensor->strides.size(); ++axis)
        want(axis + 1 == tensor->strides.size() ? equal(tensor->strides[axis], 1)
                                                : equal(tensor->strides[axis] % vector, 0));
      bool gathered = access.extent.empty() && std::ranges::any_of(access.origin, readsMemory);
      for (const Expr& extent : tensor->shape)
        if (bulk && !gathered && !isPositiveAtLaunch(kernel, facts, extent)) want(less(0, extent));
    }
  });
  if (isTrue(good)) return {kernel};
  Expr launched = kernel.condition ? kernel.condition : makeBool(true);
  std::vector<Kernel> versions{kernel, kernel};
  versions[0].condition = both(launched, good);
  versions[1].condition = both(launched, negate(good));
  if (explicitBulk) {
    // The source's own bulk copies have no general version, so the other case stops with a message.
    Stmt stop(Call{&isa::assertion(), {makeBool(false)}, {}, "T.tma_copy needs rows that are multiples of 16 bytes"},
              kernel.loc);
    versions[1].body = {stop};
  }
  return versions;
}

}  // namespace tlc
