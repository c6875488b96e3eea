// A plain T.copy falls back to the threads where a run-time size does not suit TMA. The source's own bulk copy has
// nothing to fall back on, so those sizes become requirements of the launcher.

#include "Rewrites.h"

#include <algorithm>

#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

/// Whether the kernel has no blocks when the size is zero, so that no map is built.
bool emptiesGrid(const Kernel& kernel, const Expr& size) {
  return size.is(Op::Var) && std::ranges::any_of(kernel.grid, [&](const Expr& extent) {
           return isInt(substitute(extent, {{size, makeInt(0, size.type())}}), 0);
         });
}

std::vector<Expr> needsOf(const Kernel& kernel, const Buffer& tensor) {
  std::vector<Expr> needs;
  for (const Expr& extent : tensor->shape) {
    if (!emptiesGrid(kernel, extent)) needs.push_back(less(0, extent));
    if (extent.type() == DType::I64) needs.push_back(lessEqual(extent, maxSize(DType::I32)));
  }
  int64_t unit = 128 / bitsOf(tensor->type);
  if (tensor->strides.empty() && tensor->shape.size() > 1) needs.push_back(equal(tensor->shape.back() % unit, 0));
  for (const Expr& stride : tensor->strides)
    needs.push_back(&stride == &tensor->strides.back() ? equal(stride, 1) : equal(stride % unit, 0));
  return needs;
}

}  // namespace

void requireTensorMaps(Program& program) {
  for (const Kernel& kernel : program.kernels) {
    auto require = [&](const Region& region) {
      const Buffer& tensor = region.buffer;
      if (tensor->scope != Scope::Global || tensor->base || tensor->pointer) return;
      for (const Expr& need : needsOf(kernel, tensor)) {
        Expr guarded = kernel.condition ? either(negate(kernel.condition), need) : need;
        // A constant that does not suit is an error of the lowering, which says why.
        if (!need.is(Op::Const) && std::ranges::count(program.requirements, guarded) == 0)
          program.requirements.push_back(guarded);
      }
    };
    walk(kernel.body, [&](const Stmt& stmt) {
      if (const auto* copy = stmt.as<Copy>(); copy && copy->engine == CopyEngine::Bulk) forEachRegion(stmt, require);
    });
  }
}

}  // namespace tlc::python
