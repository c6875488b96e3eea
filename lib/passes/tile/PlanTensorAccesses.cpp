// Afterwards, threads reach tensor memory only by copying a whole fragment of the same type, in which thread t of each
// warpgroup holds a run of row t:
//
//     copy(sums, out)   =>   copy(sums, sums_rows); copy(sums_rows, out)
//
// Any other access, apart from products and their scales, is an error.
#include <numeric>

#include "common/Product.h"
#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/isa/TensorMemory.h"

namespace tlc {
namespace {

using isa::kTensorRows;

bool isTensor(const Buffer& buffer) { return buffer->scope == Scope::Tensor; }

void checkSlice(const Region& region, const Facts& facts, SourceLoc loc) {
  size_t rows = region.extent.size() - 2;
  int bits = bitsOf(region.buffer->type);
  if (product(region.extent) != region.extent[rows] * region.extent.back() || region.extent[rows] % kTensorRows != 0 ||
      facts.divisor(region.origin[rows]) % kTensorRows != 0 || region.extent.back() * bits % 32 != 0 ||
      facts.divisor(region.origin.back()) * bits % 32 != 0) {
    fail(loc, "tensor-memory",
         fmt::format("a slice of '{}' must be a matrix of whole groups of 128 rows, and of whole 32-bit columns",
                     region.buffer->name));
  }
}

Region rowsFor(Kernel& kernel, const Region& region, const Site& site, SourceLoc loc) {
  if (!site.isAligned(kTensorRows)) {
    fail(loc, "tensor-memory",
         fmt::format("'{}' is read and written by whole groups of 128 threads, but threads {} to {} reach this",
                     region.buffer->name, site.firstThread, site.firstThread + site.threads - 1));
  }
  Shape shape(region.extent.end() - 2, region.extent.end());
  int64_t groups = std::gcd<int64_t>(site.threads / kTensorRows, bytesOf(region.buffer->type, shape[1]) / 4);
  Buffer held = addTile(kernel, region.buffer->name + "_rows", region.buffer->type, Scope::Fragment, shape, loc);
  kernel.findTile(held)->layout = canonical({{{Hardware::Register, shape[1] / groups, 1, 1},
                                              {Hardware::Register, shape[0] / kTensorRows, 0, kTensorRows},
                                              {Hardware::Thread, kTensorRows, 0, 1},
                                              {Hardware::Thread, groups, 1, shape[1] / groups}},
                                             site.firstThread});
  return wholeOf(held);
}

std::optional<Block> plan(Kernel& kernel, const Stmt& stmt, const Site& site) {
  SourceLoc loc = stmt.loc();
  const auto* copy = stmt.as<Copy>();
  const auto* fill = stmt.as<Fill>();
  bool touches = false;
  for (const Access& access : ownAccesses(stmt)) {
    if (!isTensor(access.buffer)) continue;
    touches = true;
    if (access.buffer->base || access.extent.empty() || !(copy || fill || stmt.as<Gemm>())) {
      fail(loc, "tensor-memory",
           fmt::format("'{}' is in tensor memory, which only T.copy, T.fill and products reach, and not through a view",
                       access.buffer->name));
    }
    checkSlice({access.buffer, access.origin, access.extent}, site.facts, loc);
  }
  if (!touches || stmt.as<Gemm>()) return std::nullopt;
  if (copy && copy->engine == CopyEngine::Scales) {
    Tile& tile = *kernel.findTile(copy->source.buffer);
    tile.layout = rowMajor(staticShape(tile.buffer));
    tile.alignBytes = std::max<int64_t>(tile.alignBytes, 128);
    return std::nullopt;
  }
  Block block;
  Region from = copy ? copy->source : Region{}, to = copy ? copy->destination : fill->destination;
  if (copy && isTensor(from.buffer)) {
    from = rowsFor(kernel, from, site, loc);
    block.push_back(copyOf(copy->source, from, loc));
  }
  Region held = isTensor(to.buffer) ? rowsFor(kernel, to, site, loc) : to;
  block.push_back(copy ? copyOf(from, held, loc) : Stmt(Fill{held, fill->value}, loc));
  if (isTensor(to.buffer)) block.push_back(copyOf(held, to, loc));
  return block;
}

}  // namespace

Kernel planTensorAccesses(const PassContext& ctx, const Kernel& kernel) {
  if (std::ranges::none_of(kernel.tiles, isTensor, &Tile::buffer)) return kernel;
  Kernel result = kernel;
  result.body = rewriteAt(kernel.body, Site::of(ctx, kernel),
                          [&](const Stmt& stmt, const Site& site) { return plan(result, stmt, site); });
  return result;
}

}  // namespace tlc
