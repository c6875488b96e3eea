// Writes each copy to another block's shared memory as instructions. With a barrier, and bytes that lie alike and
// together on both sides, that is one bulk copy. Otherwise threads store the elements, and one of them then arrives.
#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/ir/Building.h"
#include "tlc/isa/Clusters.h"
#include "tlc/isa/Nvidia.h"

namespace tlc {
namespace {

std::optional<Layout> layoutOf(const Kernel& kernel, const Buffer& tile) {
  return tile->base ? std::nullopt : kernel.findTile(tile)->layout;
}

/// Whether the region is inside its tile, and is one run of whole, aligned 16 bytes there.
bool isOneRun(const Kernel& kernel, const Region& region, const Facts& facts) {
  Shape shape = staticShape(region.buffer);
  Indices last;
  Expr start = makeInt(0);
  // A swizzled tile keeps only whole matrices together.
  size_t firstWhole = layoutOf(kernel, region.buffer) ? shape.size() - 2 : shape.size();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= firstWhole && region.extent[axis] != shape[axis]) return false;
    if (region.extent[axis] > 1) firstWhole = std::min(firstWhole, axis + 1);
    start = start * shape[axis] + asIndex(region.origin[axis]);
    last.push_back(asIndex(region.origin[axis]) + (region.extent[axis] - 1));
  }
  int64_t chunk = 128 / bitsOf(region.buffer->type);
  return facts.divisor(start) % chunk == 0 && product(region.extent) % chunk == 0 &&
         facts.proves(both(inBounds(region.buffer, region.origin), inBounds(region.buffer, last)));
}

bool suitsBulkCopy(const Kernel& kernel, const Copy& copy, const Facts& facts) {
  const Region &from = copy.source, &to = copy.destination;
  std::optional<Layout> first = layoutOf(kernel, from.buffer), second = layoutOf(kernel, to.buffer);
  bool alike =
      first && second ? first->swizzle == second->swizzle && from.extent.back() == to.extent.back() : !first && !second;
  return copy.barrier && from.buffer->type == to.buffer->type && alike && isOneRun(kernel, from, facts) &&
         isOneRun(kernel, to, facts);
}

Block expand(const PassContext& ctx, const Kernel& kernel, const Copy& copy, const Site& site, SourceLoc loc) {
  const Region &from = copy.source, &to = copy.destination;
  DType type = to.buffer->type, bits = unsignedOf(bitsOf(type));
  Expr rank = cast(DType::U32, copy.peer), first = equal(kernel.thread, site.firstThread);
  if (suitsBulkCopy(kernel, copy, site.facts)) {
    Expr bytes = makeInt(bytesOf(type, product(to.extent)), DType::U32);
    return guarded(
        first,
        {call(isa::peerCopy(),
              {addressOf(to.buffer, to.origin), addressOf(from.buffer, from.origin), copy.barrier, rank, bytes}, loc)},
        loc);
  }
  Block block{parallelOver(squeezed(to.extent), loc, [&](const Indices& at) {
    Indices element = elementOf(to, at);
    Expr value = cast(type, clippedLoad(from.buffer, elementOf(from, at)));
    value = type == DType::Bool ? cast(bits, value) : bitcast(bits, value);
    return guarded(inBounds(to.buffer, element),
                   {call(isa::peerStore(bitsOf(bits) / 8), {addressOf(to.buffer, element), rank, value}, loc)}, loc);
  })};
  // The other block may hand the tile to a product or a bulk store.
  block.push_back(call(isa::proxyFence(false), {}, loc));
  if (!copy.barrier) return block;
  ctx.diagnostics.remark(
      loc, "no-tma",
      "threads make this copy: a bulk one needs both sides to be one run of aligned 16 bytes, of one "
      "type and layout");
  if (site.threads > 1) block.emplace_back(Sync{}, loc);
  append(
      block,
      guarded(first, {call(isa::clusterFence(), {}, loc), call(isa::arriveRemote(), {copy.barrier, rank}, loc)}, loc));
  return block;
}

}  // namespace

Block expandPeerCopies(const PassContext& ctx, const Kernel& kernel) {
  if (kernel.cluster.empty()) return kernel.body;
  return rewriteAt(kernel.body, Site::of(ctx, kernel), [&](const Stmt& stmt, const Site& site) {
    const auto* copy = stmt.as<Copy>();
    return copy && copy->peer ? std::optional(expand(ctx, kernel, *copy, site, stmt.loc())) : std::nullopt;
  });
}

}  // namespace tlc
