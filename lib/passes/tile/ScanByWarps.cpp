// Where a scan has a few short lines, a warp takes each one: every lane scans its own run of elements, and shuffles
// bring it the total of the runs before. That needs no barrier of its own. Other scans are left to normalise-tiles.
#include <algorithm>
#include <utility>

#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Building.h"
#include "tlc/ir/Ops.h"
#include "tlc/isa/Portable.h"

namespace tlc {
namespace {

constexpr int64_t kShortestLine = 16, kLongestRun = 16, kMostLinesPerWarp = 8;

/// One lane's part. Both regions are in shared memory, and their lines lie along the last axis of the squeezed shape.
Block scanLine(const Scan& scan, const Region& in, const Region& out, const Indices& at, SourceLoc loc) {
  DType type = scan.destination.buffer->type;
  const Expr& lane = at.back();
  int64_t length = scan.source.extent[scan.axis], run = ceilDiv(length, kWarp);
  Buffer values = makeBuffer("values", type, Scope::Local, {run}, loc);
  Variable total("total", type, loc);
  auto eachElement = [&](FunctionRef<Block(const Expr&, const Indices&)> body) {
    return loopOver("n", run, LoopKind::Vectorized, loc, [&](const Expr& n) {
      Expr position = lane * run + n;
      Indices element = at;
      element.back() = scan.reverse ? length - 1 - position : position;
      return guarded(less(position, length), body(n, element), loc);
    });
  };
  Block block = total.declare(identityOf(scan.op, type));
  block.emplace_back(Alloc{values}, loc);
  block.push_back(eachElement([&](const Expr& n, const Indices& element) {
    Expr value = cast(type, clippedLoad(in.buffer, elementOf(in, element)));
    return Block{total.set(combine(scan.op, total.get(), value)), store(values, {n}, total.get(), loc)};
  }));
  auto fromBelow = [&](int64_t distance) {
    Expr below = makeVar("below", type);
    Indices args{total.get(), makeInt(distance), makeInt(kWarp), makeInt(-1, DType::U32)};
    block.emplace_back(Call{&isa::shuffle(isa::Shuffle::Up, type), args, below}, loc);
    return below;
  };
  for (int64_t distance = 1; distance < kWarp; distance *= 2) {
    Expr sum = combine(scan.op, fromBelow(distance), total.get());
    block.push_back(total.set(select(less(lane, distance), total.get(), sum)));
  }
  Expr before = fromBelow(1);
  block.push_back(eachElement([&](const Expr& n, const Indices& element) {
    Expr value = select(equal(lane, 0), load(values, {n}), combine(scan.op, before, load(values, {n})));
    return clippedStore(out.buffer, elementOf(out, element), value, loc);
  }));
  return block;
}

bool suits(const Scan& scan, const Site& site) {
  const Shape& shape = scan.source.extent;
  int64_t length = shape[scan.axis];
  auto isSettled = [](const Region& region) { return std::ranges::none_of(region.origin, readsMemory); };
  return site.isAligned(kWarp) && length >= kShortestLine && length <= kLongestRun * kWarp &&
         product(Shape(shape.begin() + scan.axis, shape.end())) == length &&
         product(shape) / length <= kMostLinesPerWarp * site.threads / kWarp &&
         bitsOf(scan.destination.buffer->type) >= 16 && isSettled(scan.source) && isSettled(scan.destination);
}

}  // namespace

Kernel scanByWarps(const PassContext& ctx, const Kernel& kernel) {
  Kernel result = kernel;
  Block body =
      rewriteAt(kernel.body, Site::of(ctx, kernel), [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
        const auto* scan = stmt.as<Scan>();
        if (!scan || !suits(*scan, site)) return std::nullopt;
        SourceLoc loc = stmt.loc();
        Region in = scan->source, out = scan->destination;
        Shape shape = squeezed(in.extent);
        bool inPlace = in.buffer == out.buffer && in.origin == out.origin && in.extent == out.extent;
        bool stagesIn =
            in.buffer->scope != Scope::Shared || (!inPlace && mayOverlap(ctx.program, in.buffer, out.buffer));
        bool stagesOut = out.buffer->scope != Scope::Shared;
        if ((stagesIn || stagesOut) && ctx.frugality >= Frugality::ConvertInRounds) return std::nullopt;
        Block block;
        if (stagesIn || stagesOut) {
          Region work = wholeOf(addTile(result, "scan", out.buffer->type, Scope::Shared, shape, loc));
          if (stagesIn) block.push_back(copyOf(std::exchange(in, work), work, loc));
          if (stagesOut) out = work;
        }
        shape.back() = kWarp;
        Parallel loop = *parallelOver(shape, loc, [&](const Indices& at) {
                           return scanLine(*scan, in, out, at, loc);
                         }).as<Parallel>();
        loop.pinned = true;
        block.emplace_back(std::move(loop), loc);
        if (stagesOut) block.push_back(copyOf(out, scan->destination, loc));
        return block;
      });
  result.body = std::move(body);
  return result;
}

}  // namespace tlc
