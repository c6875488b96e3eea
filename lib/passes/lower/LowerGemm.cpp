// Products, as nests of matrix instructions over registers and descriptors.
#include <algorithm>
#include <numeric>

#include "common/Product.h"
#include "lower/Lowering.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

Block nestOf(const Product& sizes, SourceLoc loc,
             FunctionRef<Stmt(const Expr& m, const Expr& n, const Expr& k)> issue) {
  return {loopOver("k_step", sizes.kSteps, LoopKind::Unrolled, loc, [&](const Expr& k) {
    return Block{loopOver("m_step", sizes.mSteps, LoopKind::Unrolled, loc, [&](const Expr& m) {
      return Block{loopOver("n_step", sizes.nSteps, LoopKind::Unrolled, loc,
                            [&](const Expr& n) { return Block{issue(m, n, k)}; })};
    })};
  })};
}

Expr registersAt(const Buffer& array, const Layout& ofInstruction, const Expr& step) {
  return addressOf(array, {step * ofInstruction.size(Hardware::Register)});
}

}  // namespace

Stmt Lowering::lowerGemm(const Gemm& gemm, const Site& site, SourceLoc loc) {
  require(gemm.instruction != nullptr, "a product has no instruction");
  std::string label = fmt::format("{} += {} x {}", gemm.c.buffer->name, gemm.a.buffer->name, gemm.b.buffer->name);
  if (gemm.instruction->issuer == Issuer::Warpgroup) return {Step{label, lowerWarpgroupGemm(gemm, site, loc)}, loc};
  Product sizes(gemm);
  Block body = nestOf(sizes, loc, [&](const Expr& m, const Expr& n, const Expr& k) {
    std::vector<Expr> args{registersAt(registersOf(gemm.c.buffer), sizes.shape->c, m * sizes.nSteps + n),
                           registersAt(registersOf(gemm.a.buffer), *sizes.shape->a, m * sizes.kSteps + k),
                           registersAt(registersOf(gemm.b.buffer), *sizes.shape->b, n * sizes.kSteps + k)};
    for (size_t side = 0; side < gemm.sides.size(); ++side)
      args.push_back(registersAt(registersOf(gemm.sides[side].buffer), sizes.shape->sides[side], side == 0 ? m : n));
    return call(*gemm.instruction, args, loc);
  });
  Expr holds = Placement(layoutOf(gemm.c.buffer), source_.thread, site.facts).isHolder();
  return {Step{label, guarded(site.facts.simplify(holds), body, loc)}, loc};
}

/// The address and the constant bits. See the PTX ISA, "Strides" under "Shared Memory Matrix Layout".
std::vector<Expr> Lowering::descriptor(const Region& region, const Indices& element, bool kMajor, const Facts& facts) {
  const Buffer& tile = region.buffer;
  int span = kernel_.findTile(tile)->layout->swizzle.spanBytes;
  int64_t panel = *asInt(tile->shape[tile->shape.size() - 2]) * span, eightRows = int64_t{8} * span;
  uint64_t bits =
      !kMajor && span == 16 ? isa::descriptorBits(eightRows, panel, span) : isa::descriptorBits(panel, eightRows, span);
  return {placeOf(tile, lower(element, facts), facts, false), makeConst(DType::U64, bits)};
}

Stmt Lowering::pin(const Buffer& fragment, SourceLoc loc) {
  const Buffer& array = registersOf(fragment);
  int64_t words = bytesOf(array->type, staticShape(array)[0]) / 4, atOnce = std::gcd(words, 4);
  const Instruction& row =
      isa::pinRegisters(array->type == DType::F32 ? DType::F32 : DType::U32, static_cast<int>(atOnce));
  return loopOver("r", words / atOnce, LoopKind::Unrolled, loc, [&](const Expr& r) {
    return Block{call(row, {addressOf(array, {r * (atOnce * 32 / bitsOf(array->type))})}, loc)};
  });
}

Block Lowering::lowerWarpgroupGemm(const Gemm& gemm, const Site& site, SourceLoc loc) {
  Product sizes(gemm);
  const MatrixShape& shape = *sizes.shape;
  Expr group = (source_.thread - site.firstThread) / 128;
  Block block{pin(gemm.c.buffer, loc)};
  if (shape.a) block.push_back(pin(gemm.a.buffer, loc));
  if (shape.sparse) block.push_back(pin(gemm.sides[0].buffer, loc));
  block.push_back(call(isa::wgmmaFence(), {}, loc));
  append(block, nestOf(sizes, loc, [&](const Expr& m, const Expr& n, const Expr& k) {
           Facts facts = site.facts;
           facts.bindIndex(k, makeInt(sizes.kSteps));
           facts.bindIndex(m, makeInt(sizes.mSteps));
           facts.bindIndex(n, makeInt(sizes.nSteps));
           Expr row = (group % gemm.rowGroups * sizes.mSteps + m) * shape.m;
           Expr column = (group / gemm.rowGroups * sizes.nSteps + n) * shape.n;
           std::vector<Expr> args{registersAt(registersOf(gemm.c.buffer), shape.c, m * sizes.nSteps + n)};
           std::vector<Expr> a =
               shape.a ? std::vector{registersAt(registersOf(gemm.a.buffer), *shape.a, m * sizes.kSteps + k)}
                       : descriptor(gemm.a, sizes.elementOfA(row, k * (shape.sparse ? shape.k / 2 : shape.k)),
                                    !gemm.transposeA, facts);
           std::vector<Expr> b = descriptor(gemm.b, sizes.elementOfB(k * shape.k, column), gemm.transposeB, facts);
           args.insert(args.end(), a.begin(), a.end());
           args.insert(args.end(), b.begin(), b.end());
           args.push_back(either(less(0, k), negate(lower(gemm.clear, facts))));
           if (shape.sparse)
             args.push_back(registersAt(registersOf(gemm.sides[0].buffer), shape.sides[0], m * sizes.kSteps + k));
           return call(*gemm.instruction, args, loc);
         }));
  block.push_back(call(isa::wgmmaCommit(), {}, loc));
  inFlight_.push_back(gemm.c.buffer);
  if (!gemm.async) append(block, lowerWait(waitForAllProducts(loc)));
  return block;
}

/// A fence, commit or wait where the threads are not whole warpgroups, and so start no product. The hardware refuses
/// all three in a block's last, short warpgroup. Waiting for everything keeps the later waits right with one group
/// fewer.
Block Lowering::lowerInPartOfWarpgroup(const Stmt& stmt) {
  if (isCallOf(stmt, isa::wgmmaFence())) return {};
  SourceLoc loc = stmt.loc();
  Stmt wait = isCallOf(stmt, isa::wgmmaWait()) ? stmt : waitForAllProducts(loc);
  return guarded(less(source_.thread, source_.threads / kWarpgroup * kWarpgroup), {wait}, loc);
}

/// The wait names no registers, so the accumulators that it completes are pinned after it.
Block Lowering::lowerWait(const Stmt& wait) {
  Block block{wait};
  for (size_t pending = *asInt(wait.as<Call>()->args[0]); inFlight_.size() > pending; inFlight_.pop_front())
    if (std::ranges::count(inFlight_, inFlight_.front()) == 1) block.push_back(pin(inFlight_.front(), wait.loc()));
  return block;
}

}  // namespace tlc
