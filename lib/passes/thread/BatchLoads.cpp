// Where a thread's loads from global memory are guarded, or narrower than a full vector, issues several before their
// first use, so that enough bytes are in flight:
//
//     for v in range(8): if p(v): Y[j(v)] += X[j(v)]
//  => for v: x[v] = select(p(v), X[j(v)], 0), and y likewise; for v: if p(v): Y[j(v)] = y[v] + x[v]

#include <algorithm>

#include "Lanes.h"
#include "Nest.h"
#include "Queries.h"
#include "ThreadPasses.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

using namespace thread_ir;

/// The most loads of one place in a batch, and the most bytes of registers for all of them.
constexpr int64_t kMostLoads = 16, kMostBytes = 128;

class Batcher {
 public:
  Batcher(const PassContext& context, const Kernel& kernel) : context_(context), kernel_(kernel) {}

  Block visit(const Block& block, Facts facts, bool inStep) const {
    Block result;
    for (const Stmt& stmt : block) {
      Nest nest = inStep ? Nest::of(stmt) : Nest{};
      std::optional<Block> batched = nest.loops.empty() ? std::nullopt : batch(nest, facts, stmt.loc());
      auto inside = [&](const Block& inner) {
        return visit(inner, facts.inside(stmt, inner), inStep || stmt.as<Step>());
      };
      append(result, batched ? *batched : Block{mapBlocks(stmt, inside)});
      facts.pass(stmt);
    }
    return result;
  }

 private:
  /// The iterations of a Step's independent loop, and of the loops around it, touch no place that another writes.
  bool mayGoFirst(const Site& site, const Lanes& lanes) const {
    auto depends = [&](const Expr& expr) { return lanes.dependsOnBody(expr); };
    if (depends(addressOf(site.place.buffer(), site.place.args())) || std::ranges::any_of(site.guards, depends))
      return false;
    return std::ranges::none_of(lanes.accesses, [&](const auto& entry) {
      const auto& [position, access] = entry;
      return access.writes && mayOverlap(context_.program, access.buffer, site.place.buffer()) &&
             (position < site.position || lanes.loop.kind != LoopKind::Independent);
    });
  }

  bool isCandidate(const Site& site, const Lanes& lanes) const {
    if (site.writer || site.place.buffer()->scope != Scope::Global || !mayGoFirst(site, lanes)) return false;
    // Iterations that share an element must go on sharing its register.
    const Expr& index = site.place.arg(0);
    return !lanes.facts.proves(equal(lanes.at(index, makeInt(0)), lanes.at(index, makeInt(1))));
  }

  /// How many iterations should load together; 0 if the C++ compiler is left to it. That does not move a load across a
  /// branch, and one full vector ahead of a store is enough.
  int64_t batchSize(const Nest& nest, const Lanes& lanes) const {
    bool stores = std::ranges::any_of(lanes.accesses, [](const auto& entry) {
      return entry.second.writes && entry.second.buffer->scope != Scope::Local;
    });
    bool guarded = false;
    int64_t widest = 0, bits = 0, fewestLanes = lanes.extent;
    mapSites(nest.body(), [&](const Site& site) {
      if (!isCandidate(site, lanes)) return Expr();
      Run run = lanes.widestRun(site.place, context_.target.maxVectorBytes).value_or(Run{});
      guarded = guarded || !site.guards.empty();
      widest = std::max(widest, bytesOf(site.place.type(), run.elements()));
      bits += bitsOf(site.place.type());
      fewestLanes = std::min(fewestLanes, run.lanes);
      return Expr();
    });
    if (bits == 0 || !(guarded || (stores && widest < context_.target.maxVectorBytes))) return 0;
    int64_t size = std::min({nest.iterations(), kMostLoads * fewestLanes, kMostBytes * 8 / bits});
    return size > fewestLanes ? size : 0;
  }

  /// Whether the body does more than load registers, and nothing that loads must not pass.
  static bool isWorkOnLoads(const Block& body) {
    bool loads = false, works = false;
    bool obstructs = contains(body, [&](const Stmt& stmt) {
      forEachExpr(stmt, [&](const Expr& expr) {
        loads =
            loads || contains(expr, [](const Expr& e) { return e.is(Op::Load) && e.buffer()->scope == Scope::Global; });
      });
      const auto* store = stmt.as<Store>();
      if (!store) return !stmt.as<Let>() && !stmt.as<Alloc>() && !stmt.as<If>();
      const Expr& value = store->value.is(Op::Select) ? store->value.arg(1) : store->value;
      works = works || store->place.buffer()->scope != Scope::Local || !value.is(Op::Load);
      return store->async;
    });
    return loads && works && !obstructs;
  }

  std::optional<Block> batch(const Nest& nest, Facts facts, SourceLoc loc) const {
    if (!isWorkOnLoads(nest.body())) return std::nullopt;
    Facts inside = facts;
    for (const For* loop : nest.loops) inside.bindIndex(loop->var, loop->extent);
    Lanes lanes(context_, kernel_, *nest.loops.back(), inside);
    const For& first = *nest.loops.front();
    int64_t extent = *asInt(first.extent), rounds = batchSize(nest, lanes) / (nest.iterations() / extent);
    while (rounds > 1 && extent % rounds != 0) --rounds;
    if (rounds <= 1) return std::nullopt;
    For part{makeVar(first.var.name(), first.var.type()), makeInt(rounds, first.var.type()), {}, first.kind};
    Nest group = nest;
    group.loops.front() = &part;

    Block ahead, allocs;
    std::vector<std::pair<Expr, Expr>> batched;
    Block rest = mapSites(nest.body(), [&](const Site& site) {
      if (!isCandidate(site, lanes)) return Expr();
      const Buffer& buffer = site.place.buffer();
      Expr needed = makeBool(true);
      for (const Expr& guard : site.guards) needed = both(needed, guard);
      Expr value = select(needed, site.place, site.fill ? site.fill : makeConst(buffer->type, 0));
      if (auto old = std::ranges::find(batched, value, &std::pair<Expr, Expr>::first); old != batched.end())
        return old->second;
      Buffer registers = makeBuffer(buffer->name + "_batch", buffer->type, Scope::Local, {group.iterations()}, loc);
      Expr place = batched.emplace_back(value, addressOf(registers, {group.counter()})).second;
      allocs.emplace_back(Alloc{registers}, loc);
      append(ahead, group.around({{Store{place, value}, loc}}, loc));
      return place;
    });

    append(allocs, ahead);
    append(allocs, group.around(std::move(rest), loc));
    if (rounds == extent) return substitute(allocs, {{first.var, part.var}});
    For outer{makeVar("batch", first.var.type()), makeInt(extent / rounds, first.var.type()), {}, LoopKind::Unrolled};
    outer.body = substitute(allocs, {{first.var, outer.var * rounds + part.var}});
    return simplify({{std::move(outer), loc}}, std::move(facts));
  }

  const PassContext& context_;
  const Kernel& kernel_;
};

}  // namespace

Kernel batchLoads(const PassContext& context, const Kernel& kernel) {
  Kernel result = kernel;
  result.body = Batcher(context, kernel).visit(kernel.body, context.factsFor(kernel), false);
  return result;
}

}  // namespace tlc
