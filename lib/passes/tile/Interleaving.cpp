#include "tile/Interleaving.h"

#include <algorithm>
#include <numeric>

#include "tlc/analysis/Effects.h"
#include "tlc/layout/Algebra.h"

namespace tlc {
namespace {

constexpr int64_t kLongestRun = 16;

bool inRegisters(const Region& region) { return region.buffer->scope == Scope::Fragment; }
int64_t vectorOf(const Region& region) { return std::min<int64_t>(128 / bitsOf(region.buffer->type), kLongestRun); }

/// Each `ways` instructions, which cover `size` indices of the axis each, take turns.
Layout takingTurns(const Layout& layout, int axis, int64_t size, int64_t ways) {
  if (ways == 1) return layout;
  IndexMap map{{1 - axis, 1, 0, 1 - axis, 1},
               {axis, 1, size, axis, ways},
               {axis, size, ways, axis, 1},
               {axis, size * ways, 0, axis, size * ways}};
  return *pushForward(layout, map, {layout.capacity(0), layout.capacity(1)});
}

/// Renumbers K: a lane's first `run` registers are adjacent, then come the other lanes, then its other registers.
Layout inRuns(const Layout& operand, int axis, int64_t run) {
  Layout layout = *splitAt(operand, Hardware::Register, run);
  int64_t stride = 1;
  auto renumber = [&](Digit& digit) {
    if (digit.axis == axis && !digit.replicates()) digit.stride = std::exchange(stride, stride * digit.extent);
  };
  auto rest = layout.digits.begin();
  while (stride < run) renumber(*rest++);
  for (Hardware hardware : {Hardware::Thread, Hardware::Register})
    for (auto digit = rest; digit != layout.digits.end(); ++digit)
      if (digit->hardware == hardware) renumber(*digit);
  return canonical(layout);
}

}  // namespace

Interleaving::Interleaving(const Target& target, const Kernel& kernel) : wanted_(!target.has(Feature::LoadMatrix)) {
  if (!wanted_) return;
  walk(kernel.body, [&](const Stmt& stmt) {
    if (!stmt.as<Parallel>() && !stmt.as<Copy>()) return;
    std::vector<Buffer> met;
    for (const Access& access : accessesOf(stmt)) {
      if (access.buffer->scope != Scope::Fragment) continue;
      for (const Buffer& other : met)
        if (other->shape == access.buffer->shape && rootOf(other) != rootOf(access.buffer))
          parents_[rootOf(other)] = rootOf(access.buffer);
      if (std::ranges::count(met, access.buffer) == 0) met.push_back(access.buffer);
    }
  });
  walk(kernel.body, [&](const Stmt& stmt) {
    if (const auto* gemm = stmt.as<Gemm>()) note(*gemm);
  });
}

Buffer Interleaving::rootOf(Buffer fragment) const {
  while (parents_.contains(fragment)) fragment = parents_.at(fragment);
  return fragment;
}

Interleaving::Family Interleaving::familyOf(const Buffer& fragment) const {
  auto found = families_.find(rootOf(fragment));
  return found == families_.end() ? Family{} : found->second;
}

/// A register operand keeps the plain layout, in which its maker and its user agree.
void Interleaving::note(const Gemm& gemm) {
  Family& sum = families_[rootOf(gemm.c.buffer)];
  sum.accumulates = true;
  if (inRegisters(gemm.a)) sum.rows = 1;
  if (inRegisters(gemm.b)) sum.columns = 1;
  if (sum.rows == 0 && gemm.transposeA) sum.rows = vectorOf(gemm.a);
  if (sum.columns == 0 && !gemm.transposeB) sum.columns = vectorOf(gemm.b);
  for (const Region* operand : {&gemm.a, &gemm.b}) {
    if (!inRegisters(*operand)) continue;
    Family& family = families_[rootOf(operand->buffer)];
    family.rows = family.columns = 1;
  }
}

ProductLayouts Interleaving::layoutsOf(const Gemm& gemm, int firstThread) const {
  Product sizes(gemm);
  const MatrixShape& shape = *sizes.shape;
  if (!wanted_) return {sizes.layoutOfA(firstThread, 1), sizes.layoutOfB(firstThread, 1), sizes.layoutOfC(firstThread)};

  int64_t held = shape.a->size(Hardware::Register);
  int64_t run = std::max({held, gemm.transposeA ? 1 : vectorOf(gemm.a), gemm.transposeB ? vectorOf(gemm.b) : 1});
  // One product's columns are the next one's K, and stay in their lanes.
  auto isResult = [&](const Region& operand) { return inRegisters(operand) && familyOf(operand.buffer).accumulates; };
  if ((!gemm.transposeA && isResult(gemm.a)) || (gemm.transposeB && isResult(gemm.b)))
    run = shape.c.digits[0].stride == 1 ? shape.c.digits[0].extent : 1;
  int64_t steps = std::gcd(sizes.kSteps, std::max<int64_t>(run / held, 1));
  run = std::min(run, held * steps);

  // Padding would fall inside the vectors.
  Family family = familyOf(gemm.c.buffer);
  int64_t rows =
      sizes.m % (shape.m * sizes.mSteps) == 0 ? std::gcd(std::max<int64_t>(family.rows, 1), sizes.mSteps) : 1;
  int64_t columns =
      sizes.n % (shape.n * sizes.nSteps) == 0 ? std::gcd(std::max<int64_t>(family.columns, 1), sizes.nSteps) : 1;
  return {takingTurns(inRuns(sizes.layoutOfA(firstThread, steps), 1, run), 0, shape.m, rows),
          takingTurns(inRuns(sizes.layoutOfB(firstThread, steps), 0, run), 1, shape.n, columns),
          takingTurns(takingTurns(sizes.layoutOfC(firstThread), 0, shape.m, rows), 1, shape.n, columns), steps};
}

}  // namespace tlc
