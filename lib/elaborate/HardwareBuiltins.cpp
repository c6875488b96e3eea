// Explicit operations of NVIDIA's hardware: asynchronous and bulk copies, mbarriers, warp groups and clusters.

#include <algorithm>
#include <bit>

#include "Builder.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"

namespace tlc::python {
namespace {

using In = Interpreter&;
using Args = const Bound&;

Builder& needing(In in, Args a, Feature feature) {
  std::string what = fmt::format("T.{}", a.name);
  requireFeature(in, feature, what);
  return kernelOf(in, what);
}

template <Feature kFeature, const Instruction& (*kRow)()>
Value plain(In in, Args a) {
  Expr result = needing(in, a, kFeature).call(kRow(), {});
  return result ? fromExpr(in, result) : Value();
}

Expr immediate(In in, const Value& value, int64_t most) {
  int64_t number = value.isNone() ? 0 : toInt(in, value, "this operand");
  if (number < 0 || number > most)
    in.raise("ValueError", fmt::format("expected a number from 0 to {}, found {}", most, number));
  return makeInt(number);
}

Value allocateBarriers(In in, Args a) {
  Builder& builder = needing(in, a, Feature::MBarrier);
  Values counts = a[0].as<Sequence>() ? itemsOf(in, a[0]) : Values{a[0]};
  Value barriers =
      in.call(in.libraryValue("tilelang.language", "alloc_shared"), Values{counts.size(), in.type({DType::U64})});
  for (size_t i = 0; i < counts.size(); ++i) {
    Expr place = addressOf(barriers.as<Tensor>()->buffer, {makeInt(i)});
    Expr count = cast(DType::U32, immediate(in, counts[i], (1 << 20) - 1));
    builder.launch->barrierSetup.emplace_back(Call{&isa::barrierInit(), {place, count}}, in.loc);
  }
  if (a.name == "alloc_cluster_barrier") builder.launch->clusterBarriers.push_back(barriers.as<Tensor>()->buffer);
  return barriers;
}

template <const Instruction& (*kRow)()>
Value onBarrier(In in, Args a) {
  needing(in, a, Feature::MBarrier).call(kRow(), {barrierOf(in, a[0]), toExpr(in, a[1], DType::U32)});
  return {};
}

Value arrive(In in, Args a) {
  if (a[1].isNone()) return needing(in, a, Feature::MBarrier).call(isa::arrive(), {barrierOf(in, a[0])}), Value();
  needing(in, a, Feature::Clusters);
  return onBarrier<isa::arriveRemote>(in, a);
}

Copy copyOf(In in, Args a, CopyEngine engine) {
  std::string what = fmt::format("T.{}", a.name);
  collectiveOf(in, what);
  auto [source, destination] = pairUp(in, a[0], a[1], what);
  Scope from = source.buffer->scope, to = destination.buffer->scope;
  bool loads = from == Scope::Global && to == Scope::Shared, stores = from == Scope::Shared && to == Scope::Global;
  if (!loads && !(stores && engine == CopyEngine::Bulk))
    in.error("copy-scope", fmt::format("{} copies from global to shared memory{}", what,
                                       engine == CopyEngine::Bulk ? ", or back" : ""));
  if (source.buffer->type != destination.buffer->type)
    in.error("copy-type", fmt::format("{} cannot convert {} to {}", what, nameOf(source.buffer->type),
                                      nameOf(destination.buffer->type)));
  return {toRegion(in, source, what), toRegion(in, destination, what), engine};
}

Value asyncCopy(In in, Args a) {
  Builder& builder = needing(in, a, Feature::AsyncCopy);
  Copy copy = copyOf(in, a, CopyEngine::Async);
  auto [source, destination] = pairUp(in, a[0], a[1], "T.async_copy");
  if (!copyByLayout(in, source, destination, a[3], true)) builder.emit(copy);
  builder.call(isa::asyncCommit(), {});
  return {};
}

Value asyncCopyElements(In in, Args a) {
  Builder& builder = needing(in, a, Feature::AsyncCopy);
  Expr to = toPlace(in, a[0], "the destination"), from = toPlace(in, a[1], "the source");
  int64_t count = *asInt(immediate(in, a[2], 32)), bytes = bytesOf(to.buffer()->type, count);
  // In a T.vectorized loop each turn names one element, and the turns together make up the instruction's width.
  bool single = count == 1 && bytes < 4 && to.buffer()->type == from.buffer()->type;
  if (to.buffer()->scope != Scope::Shared || from.buffer()->scope != Scope::Global ||
      (bytes != 4 && bytes != 8 && bytes != 16 && !single))
    in.error("copy-scope", "T.ptx_cp_async copies one element, or 4, 8 or 16 bytes, from global to shared memory");
  if (single) {
    Expr wanted = a[3].isNone() ? makeBool(true) : toCondition(in, a[3]);
    return builder.emit(Store{to, select(wanted, load(from), makeNumber(0, to.buffer()->type)), true}), Value();
  }
  from = builder.freeze(from, "");
  Expr valid =
      both(a[3].isNone() ? makeBool(true) : toCondition(in, a[3]), isInside(builder.facts, from.buffer(), from.args()));
  builder.call(isa::asyncCopy(bytes), {to, from, valid});
  return {};
}

Value bulkCopy(In in, Args a) {
  Builder& builder = needing(in, a, Feature::BulkCopy);
  Copy copy = copyOf(in, a, CopyEngine::Bulk);
  auto byThread = [&](const Expr& index) { return uses(index, builder.launch->kernel.thread); };
  if (!a[4].isNone() &&
      (std::ranges::any_of(copy.source.origin, byThread) || std::ranges::any_of(copy.destination.origin, byThread)))
    in.error("unsupported",
             "T.tma_copy makes one copy for all the threads that reach it, whatever 'leader_scope_threads' is");
  if (copy.source.buffer->scope == Scope::Shared) {
    builder.emit(copy);
    builder.call(isa::bulkCommit(), {});
    return {};
  }
  if (a[2].isNone()) in.raise("TypeError", "a T.tma_copy into shared memory needs 'barrier='");
  copy.barrier = builder.freeze(barrierOf(in, a[2]), "");
  Expr bytes = makeInt(bytesOf(copy.source.buffer->type, product(copy.destination.extent)), DType::U32);
  // A loop of one iteration runs on the first of the threads that reach it.
  builder.loopOver({makeInt(1)}, std::nullopt,
                   [&](const Exprs&) { builder.call(isa::expectBytes(), {copy.barrier, bytes}); });
  if (a[3].isNone()) return builder.emit(copy), Value();
  // The mask's first block loads for all that are in it; any other block loads for itself.
  int64_t mask = *asInt(immediate(in, a[3], 0xFFFF)), blocks = product(builder.launch->kernel.cluster);
  if (mask == 0 || mask >> blocks != 0)
    in.error("cluster", fmt::format("'cluster_mask' must name some of the cluster's {} blocks", blocks));
  Expr rank = builder.call(isa::clusterRank(), {});
  if (mask + 1 != 1 << blocks)
    builder.emitIf(tlc::equal(apply(Op::Shr, {makeInt(mask), rank}) % 2, 0), [&] { builder.emit(copy); });
  copy.multicast = makeInt(mask, DType::U16);
  builder.emitIf(tlc::equal(rank, std::countr_zero<uint64_t>(mask)), [&] { builder.emit(copy); });
  return {};
}

/// Unlike T.tma_copy, it neither announces its bytes nor commits its group.
Value copyRows(In in, Args a) {
  needing(in, a, Feature::RowCopies);
  std::string what = fmt::format("T.{}", a.name);
  Builder& builder = collectiveOf(in, what);
  bool stores = a.name == "tma_scatter4";
  Region tile = toRegion(in, toBox(in, a[stores ? 0 : 1], what), what);
  const Value& whole = a[stores ? 1 : 0];
  Buffer tensor = toBox(in, whole, what).buffer;
  if (!whole.as<Tensor>() || tensor->scope != Scope::Global || tile.buffer->scope != Scope::Shared)
    in.error("copy-scope", fmt::format("{} copies between a whole global tensor and shared memory", what));
  if (tensor->type != tile.buffer->type)
    in.error("copy-type",
             fmt::format("{} cannot convert between {} and {}", what, nameOf(tensor->type), nameOf(tile.buffer->type)));
  Values rows = itemsOf(in, a[3]);
  size_t rank = tile.extent.size();
  if (tensor->shape.size() != 2 || rank < 2 || tile.extent[rank - 2] != 4 ||
      product(tile.extent) != 4 * tile.extent.back() || rows.size() != 4)
    in.error("shape", fmt::format("{} takes a tensor of two axes, four rows of a tile, and four row indices", what));
  Region global{tensor, {makeInt(0), builder.freeze(toIndex(in, a[2], "'col'"), "column")}, {4, tile.extent.back()}};
  Copy copy{stores ? tile : global, stores ? global : tile, CopyEngine::Bulk};
  for (const Value& row : rows) copy.rows.push_back(builder.freeze(toIndex(in, row, "a row"), "row"));
  if (!stores) copy.barrier = builder.freeze(barrierOf(in, a[4]), "");
  builder.emit(copy);
  return {};
}

Value warpGroups(In in, Args a) {
  Shape groups;
  for (const Value& each : a.rest.positional) groups.push_back(*asInt(immediate(in, each, 7)));
  std::ranges::sort(groups);
  return in.make<Construct>(Construct::Kind::Branch,
                            [&in, groups](const std::vector<std::string>&, Construct::Body body) {
                              Builder& builder = collectiveOf(in, "T.ws");
                              Expr thread = threadIndex(in), inside = makeBool(false);
                              if (groups.empty() || (groups.back() + 1) * kWarpgroup > builder.launch->kernel.threads)
                                in.error("threads", fmt::format("T.ws names groups of {} threads, of the kernel's {}",
                                                                kWarpgroup, builder.launch->kernel.threads));
                              int first = groups[0] * kWarpgroup, count = groups.size() * kWarpgroup;
                              if (first + count == (groups.back() + 1) * kWarpgroup)
                                return builder.emit(Threads{first, count, builder.capture([&] { body({}); })});
                              for (int64_t group : groups)
                                inside = either(inside, tlc::equal(thread / kWarpgroup, group));
                              builder.emitIf(inside, [&] { body({}); });
                            });
}

Value setRegisters(In in, Args a) {
  Expr count = immediate(in, a[0], 256);
  if (*asInt(count) < 24 || *asInt(count) % 8 != 0)
    in.raise("ValueError", "a register count is a multiple of 8, from 24 to 256");
  // It changes no result, so a target without it does without.
  if (in.options.target.has(Feature::MoveRegisters))
    kernelOf(in, "T.set_max_nreg").call(isa::setMaxRegisters(truth(in, a[1])), {count});
  return {};
}

Value asyncGemm(In in, Args a) {
  needing(in, a, Feature::WarpgroupMma);
  Gemm gemm = makeGemm(in, a);
  Scope left = gemm.a.buffer->scope;
  if ((left != Scope::Shared && left != Scope::Fragment) || gemm.b.buffer->scope != Scope::Shared ||
      gemm.c.buffer->scope != Scope::Fragment)
    in.error("gemm-scope", "T.wgmma_gemm multiplies a shared tile or fragment by a shared tile, into a fragment");
  gemm.async = true;
  collectiveOf(in, "T.wgmma_gemm").emit(gemm);
  return {};
}

Value waitForLaunch(In in, Args a) {
  // Without early starts, the launch before has finished already.
  if (!in.options.target.has(Feature::EarlyStart)) return {};
  bool waits = a.name == "pdl_sync";
  Builder& builder = needing(in, a, Feature::EarlyStart);
  builder.launch->kernel.earlyStart |= waits;
  builder.call(waits ? isa::dependencyWait() : isa::dependencyRelease(), {});
  return {};
}

Value unsupported(In in, Args a) { in.error("unsupported", fmt::format("T.{} is not supported by tlc", a.name)); }

constexpr Native kBuiltins[] = {
    {"async_copy", "src dst coalesced_width? loop_layout?", asyncCopy},
    {"ptx_cp_async", "dst_access_ptr src_access_ptr num_elems predicate?", asyncCopyElements},
    {"ptx_commit_group", "", plain<Feature::AsyncCopy, isa::asyncCommit>},
    {"ptx_wait_group", "num",
     [](In in, Args a) {
       return needing(in, a, Feature::AsyncCopy).call(isa::asyncWait(), {immediate(in, a[0], 255)}), Value();
     }},
    {"alloc_barrier alloc_cluster_barrier", "arrive_count", allocateBarriers},
    {"mbarrier_wait_parity barrier_wait", "mbarrier parity", onBarrier<isa::waitParity>},
    {"mbarrier_arrive barrier_arrive ptx_arrive_cluster_barrier", "mbarrier cta_id?", arrive},
    {"mbarrier_expect_tx", "mbarrier tx", onBarrier<isa::expectBytes>},
    {"mbarrier_arrive_expect_tx", "mbarrier tx", onBarrier<isa::arriveExpectingBytes>},
    {"cp_async_barrier_noinc", "barrier",
     [](In in, Args a) {
       return needing(in, a, Feature::MBarrier).call(isa::asyncArrive(true), {barrierOf(in, a[0])}), Value();
     }},
    {"tma_copy", "src dst barrier? cluster_mask? leader_scope_threads? eviction_policy?", bulkCopy},
    {"tma_gather4", "src dst col rows * barrier swizzle? eviction_policy?", copyRows},
    {"tma_scatter4", "src dst col rows * swizzle? eviction_policy?", copyRows},
    {"tma_store_arrive", "", plain<Feature::BulkCopy, isa::bulkCommit>},
    {"tma_store_wait", "count? read?",
     [](In in, Args a) {
       needing(in, a, Feature::BulkCopy)
           .call(isa::bulkWait(!a.given[1] || truth(in, a[1])), {immediate(in, a[0], 255)});
       return Value();
     }},
    {"fence_proxy_async", "",
     [](In in, Args a) { return needing(in, a, Feature::BulkCopy).call(isa::proxyFence(true), {}), Value(); }},
    {"ws WarpSpecialize", "*", warpGroups},
    {"set_max_nreg", "reg_count is_inc", setRegisters},
    {"wgmma_gemm", "A B C transpose_A? transpose_B? policy? clear_accum?", asyncGemm},
    {"wait_wgmma warpgroup_wait", "id",
     [](In in, Args a) {
       return needing(in, a, Feature::WarpgroupMma).call(isa::wgmmaWait(), {immediate(in, a[0], 7)}), Value();
     }},
    {"warpgroup_arrive", "", plain<Feature::WarpgroupMma, isa::wgmmaFence>},
    {"warpgroup_commit_batch", "", plain<Feature::WarpgroupMma, isa::wgmmaCommit>},
    {"block_rank_in_cluster", "", plain<Feature::Clusters, isa::clusterRank>},
    {"cluster_sync", "", plain<Feature::Clusters, isa::clusterSync>},
    {"pdl_sync pdl_trigger", "", waitForLaunch},
    {"CUDASourceCodeKernel tma_load create_tma_descriptor alloc_descriptor ptx_mma ptx_ldmatrix", "* **", unsupported},
};

}  // namespace

Expr barrierOf(Interpreter& in, const Value& value) {
  Expr place = placeOf(value);
  if (!place || place.buffer()->type != DType::U64 || place.buffer()->scope != Scope::Shared)
    in.expected("a barrier from T.alloc_barrier", value);
  return place;
}

std::span<const Native> hardwareBuiltins() { return kBuiltins; }

}  // namespace tlc::python
