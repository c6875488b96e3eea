// Where a thread's loads from global memory are narrower than a full vector, issues several before its first store, so
// that enough bytes are in flight:
//
//     for v in range(8): if p(v): Y[j(v)] += X[j(v)]
//  => for v: x[v] = select(p(v), X[j(v)], 0), and y likewise; for v: if p(v): Y[j(v)] = y[v] + x[v]

#include <algorithm>
#include <numeric>

#include "Lanes.h"
#include "Nest.h"
#include "Queries.h"
#include "ThreadPasses.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

using namespace thread_ir;

/// Iterations whose loads go together, and the most registers that they may take.
constexpr int64_t kBatch = 16, kMostElements = 64;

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

  std::optional<Block> batch(const Nest& nest, Facts facts, SourceLoc loc) const {
    const For& first = *nest.loops.front();
    int64_t extent = *asInt(first.extent), inner = nest.iterations() / extent;
    int64_t rounds = nest.iterations() <= kBatch ? extent : inner > kBatch ? 1 : std::gcd(extent, kBatch / inner);
    bool loads = false, stores = false;
    auto isPlain = [&](const Stmt& stmt) {
      for (const Access& access : ownAccesses(stmt)) {
        loads = loads || (access.buffer->scope == Scope::Global && !access.writes);
        stores = stores || (access.buffer->scope != Scope::Local && access.writes);
      }
      return stmt.as<Let>() || stmt.as<Alloc>() || stmt.as<If>() || (stmt.as<Store>() && !stmt.as<Store>()->async);
    };
    if (rounds == 1 || contains(nest.body(), [&](const Stmt& stmt) { return !isPlain(stmt); }) || !loads || !stores)
      return std::nullopt;

    Facts inside = facts;
    for (const For* loop : nest.loops) inside.bindIndex(loop->var, loop->extent);
    Lanes lanes(context_, kernel_, *nest.loops.back(), inside);
    For part{makeVar(first.var.name(), first.var.type()), makeInt(rounds, first.var.type()), {}, first.kind};
    Nest group = nest;
    group.loops.front() = &part;

    Block ahead, allocs;
    std::vector<std::pair<Expr, Expr>> batched;
    int64_t widest = 0;
    Block rest = mapSites(nest.body(), [&](const Site& site) {
      const Buffer& buffer = site.place.buffer();
      auto moves = [&](const For* loop) { return uses(site.place, loop->var); };
      if (site.writer || buffer->scope != Scope::Global || !moves(&lanes.loop) || !mayGoFirst(site, lanes))
        return Expr();
      Run run = lanes.widestRun(site.place, context_.target.maxVectorBytes).value_or(Run{});
      widest =
          std::max(widest, run.lanes == group.iterations() ? kMostElements : bytesOf(buffer->type, run.elements()));
      Expr needed = makeBool(true);
      for (const Expr& guard : site.guards) needed = both(needed, guard);
      Expr value = select(needed, site.place, site.fill ? site.fill : makeConst(buffer->type, 0));
      if (auto old = std::ranges::find(batched, value, &std::pair<Expr, Expr>::first); old != batched.end())
        return old->second;
      if (std::ssize(batched) * group.iterations() >= kMostElements) return Expr();
      Buffer registers = makeBuffer(buffer->name + "_batch", buffer->type, Scope::Local, {group.iterations()}, loc);
      Expr place = batched.emplace_back(value, addressOf(registers, {group.counter()})).second;
      allocs.emplace_back(Alloc{registers}, loc);
      append(ahead, group.around({{Store{place, value}, loc}}, loc));
      return place;
    });
    if (batched.empty() || widest >= context_.target.maxVectorBytes) return std::nullopt;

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
