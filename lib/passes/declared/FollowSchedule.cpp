// Builds the kernel that a declared schedule describes, and leaves no schedule and no mark. Where it cannot prove that
// this keeps the result, it fails, and the kernel is compiled again with the choice `schedule=0`.
//
//     for k:                     threads 0..32:
//       copy(A[k], a)      =>      for k: wait empty[s]; bulk copy(A[k], a[s]); arrive on full[s]
//       gemm(a, ...)             threads 32..64:
//                                  for k: wait full[s]; issue gemm(a[s], ...); commit to empty[s]
//
// What comes out is what an author would write by hand, and later passes take its barriers for the source's own.
#include <algorithm>
#include <unordered_set>

#include "common/Bulk.h"
#include "common/Names.h"
#include "declared/WriteRole.h"
#include "schedule/Budget.h"
#include "schedule/Fills.h"
#include "schedule/SchedulePasses.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/analysis/Marks.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/layout/Algebra.h"

namespace tlc::declared {
namespace {

/// A turn or a stage may end the branch that a role has bound a variable in.
void checkBindings(const Block& block, const std::unordered_set<const void*>& bound,
                   std::unordered_set<const void*> visible) {
  for (const Stmt& stmt : block) {
    addNamesOf(stmt, visible);
    forEachName({mapBlocks(stmt, [](const Block&) { return Block{}; })}, [&](const void* name) {
      if (bound.contains(name) && !visible.contains(name))
        refuse(stmt.loc(),
               "this uses a variable that its role sets later, in another stage, or in a branch with a turn between "
               "the two");
    });
    forEachBlock(stmt, [&](const Block& inner) { checkBindings(inner, bound, visible); });
  }
}

class Specialiser {
 public:
  Specialiser(const PassContext& ctx, const Kernel& source, const Division& division)
      : ctx_(ctx),
        source_(source),
        division_(division),
        schedule_(division.schedule),
        kernel_(source),
        loc_(schedule_.loc) {}

  Kernel run() {
    kernel_.threads = schedule_.warps * kWarp;
    kernel_.threadsAreFree = false;
    // The hint was given for fewer threads, and would leave these too few registers.
    kernel_.minResidentBlocks = std::min(kernel_.minResidentBlocks, 1);
    for (const Pipeline& pipeline : division_.pipelines) rings_.push_back(addRingOf(pipeline));
    std::unordered_set<const void*> bound;
    walk(source_.body, [&](const Stmt& stmt) { addNamesOf(stmt, bound); });
    Block roles;
    for (size_t index = 0; index < schedule_.roles.size(); ++index) {
      const DeclaredRole& role = schedule_.roles[index];
      Block body = writeRole(source_, division_, rings_, index);
      checkBindings(body, bound, {});
      warnOfNumbering(index);
      roles.emplace_back(Threads{role.firstWarp * kWarp, (role.endWarp - role.firstWarp) * kWarp, freshCopy(body)},
                         loc_);
    }
    kernel_.body = setUp();
    append(kernel_.body, withRegisters(startLoads(roles)));
    return kernel_;
  }

 private:
  Ring addRingOf(const Pipeline& pipeline) {
    Ring ring;
    if (!pipeline.producer) return ring;
    ring.barriers = addRingBarriers(kernel_, pipeline.name, pipeline.depth, loc_, Purpose::Source);
    for (const Buffer& tile : pipeline.depth > 1 ? pipeline.tiles : std::vector<Buffer>{}) {
      ring.tiles.push_back(addRing(kernel_, tile, pipeline.depth));
      std::erase_if(kernel_.tiles, [&](const Tile& old) { return old.buffer == tile; });
    }
    ring.crossesProxies = contains(source_.body, [&](const Stmt& stmt) {
      const auto* copy = stmt.as<Copy>();
      bool crosses =
          stmt.as<Gemm>() ||
          (copy && (copy->source.buffer->scope == Scope::Global || copy->destination.buffer->scope == Scope::Global));
      return crosses && pipeline.isTouchedBy({stmt});
    });
    return ring;
  }

  /// One lane of each of a role's warps arrives.
  Block setUp() const {
    auto warpsOf = [&](size_t role) { return schedule_.roles[role].endWarp - schedule_.roles[role].firstWarp; };
    Block inits;
    for (size_t index = 0; index < rings_.size(); ++index)
      if (const Pipeline& pipeline = division_.pipelines[index]; pipeline.producer)
        inits.push_back(
            rings_[index].barriers.initialise(warpsOf(*pipeline.producer), warpsOf(*pipeline.consumer), loc_));
    Block block = initialiseOnce(kernel_, inits, loc_);
    block.emplace_back(Sync{}, loc_);
    return block;
  }

  /// The tile has no layout yet, so TMA must suit each that it may get.
  std::string obstacleToTma(const Copy& copy, const Facts& facts) const {
    if (ctx_.choice("tma") == 0) return "it is switched off";
    const Region& to = copy.destination;
    Indices last;
    for (int64_t length : squeezed(to.extent)) last.push_back(makeInt(length - 1));
    if (!facts.proves(both(inBounds(to.buffer, to.origin), inBounds(to.buffer, elementOf(to, last)))))
      return "it may reach past its tile";
    std::vector<Layout> layouts{sharedLayoutOf(kernel_, to.buffer)};
    for (int64_t span : {16, 32, 64, 128})
      if (auto layout = swizzledLayout(to.buffer, span); layout && !kernel_.findTile(to.buffer)->layout)
        layouts.push_back(*layout);
    for (const Layout& layout : layouts)
      if (std::string why = planBulk(ctx_, kernel_, facts, copy.source, to, layout, false).obstacle; !why.empty())
        return why;
    return "";
  }

  /// Each load counts on its slot's barrier, as a bulk copy or as the threads' asynchronous ones.
  Block startLoads(const Block& roles) const {
    std::unordered_set<Buffer> gathered;
    Block block =
        rewriteAt(roles, Site::of(ctx_, kernel_), [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
          if (!stmt.as<Copy>() || !stmt.as<Copy>()->barrier) return std::nullopt;
          Copy copy = *stmt.as<Copy>();
          SourceLoc loc = stmt.loc();
          if (std::string why = obstacleToTma(copy, site.facts); !why.empty()) {
            ctx_.diagnostics.remark(loc, "no-tma", "this copy does not use TMA: " + why);
            gathered.insert(copy.barrier.buffer());
            return Block{asAsyncFill(stmt), call(isa::asyncArrive(false), {copy.barrier}, loc)};
          }
          Expr bytes = makeInt(bytesOf(copy.source.buffer->type, product(copy.destination.extent)));
          Block load = guarded(equal(kernel_.thread, site.firstThread),
                               {call(isa::expectBytes(), {copy.barrier, bytes}, loc)}, loc);
          copy.engine = CopyEngine::Bulk;
          copy.fillsRing = true;
          load.emplace_back(copy, loc);
          return load;
        });
    // What threads have copied needs a fence before a product reads it, and they do not wait to make one themselves.
    return rewrite(block, [&](const Stmt& stmt) -> std::optional<Block> {
      if (!isCallOf(stmt, isa::waitParity()) || !gathered.contains(stmt.as<Call>()->args[0].buffer()))
        return std::nullopt;
      return Block{stmt, call(isa::proxyFence(true), {}, stmt.loc())};
    });
  }

  /// The assembler follows a change of registers only along the branch that makes it, so each warpgroup's roles go
  /// there.
  Block withRegisters(const Block& roles) const {
    std::vector<int> groups = moveRegisters(ctx_, division_);
    if (groups.empty()) return roles;
    Block block;
    int atLaunch = launchRegisters(kernel_.threads, 1);
    for (int first = 0, end = 0; first < kernel_.threads; first = end) {
      int registers = groups[first / kWarpgroup];
      while (end < kernel_.threads && groups[end / kWarpgroup] == registers) end += kWarpgroup;
      Threads range{first, end - first, {call(isa::setMaxRegisters(registers > atLaunch), {makeInt(registers)}, loc_)}};
      std::ranges::copy_if(roles, std::back_inserter(range.body), [&](const Stmt& role) {
        return first <= role.as<Threads>()->first && role.as<Threads>()->first < end;
      });
      if (const auto* role = range.body.back().as<Threads>(); role && role->count == range.count) {
        Block body = role->body;
        range.body.pop_back();
        append(range.body, body);
      }
      block.emplace_back(std::move(range), loc_);
    }
    return block;
  }

  void warnOfNumbering(size_t role) const {
    int first = schedule_.roles[role].firstWarp * kWarp;
    Facts facts = ctx_.factsFor(source_);
    for (const Operation& operation : division_.loops[0].operations) {
      walk(division_.partOf(operation, role), [&](const Stmt& stmt) {
        forEachExpr(stmt, [&](const Expr& expr) {
          if (first > 0 && uses(expr, source_.thread) &&
              facts.simplify(expr) != facts.simplify(substitute(expr, {{source_.thread, source_.thread + first}})))
            ctx_.diagnostics.warn(
                stmt.loc(), "schedule",
                fmt::format(
                    "the thread index counts from 0 here, as it does with no schedule; TileLang would count from {}",
                    first));
        });
      });
    }
  }

  const PassContext& ctx_;
  const Kernel& source_;
  const Division& division_;
  const Schedule& schedule_;
  Kernel kernel_;
  SourceLoc loc_;
  std::vector<Ring> rings_;
};

Kernel specialise(const PassContext& ctx, const Kernel& kernel) {
  const Schedule& schedule = kernel.schedules[0];
  if (hasOwnOrdering(ctx, kernel) || leavesProductsRunning(kernel.body) || contains(kernel.body, &mayWaitForBlocks))
    refuse(schedule.loc, "the kernel has barriers, waits, asynchronous operations or a return of its own");
  // Nothing is simplified that would hold only for the source's thread count.
  Kernel plain = kernel;
  plain.threads = ctx.target.maxThreads;
  plain.body = inlineIndices(ctx, plain).body;
  plain.threads = kernel.threads;
  Division division = divide(ctx, plain);
  checkMeaning(ctx, plain, division);
  checkProgress(division);
  return Specialiser(ctx, plain, division).run();
}

}  // namespace
}  // namespace tlc::declared

namespace tlc {

Kernel followSchedule(const PassContext& ctx, const Kernel& kernel) {
  if (kernel.schedules.empty()) return kernel;
  bool follows = ctx.choice("schedule") != 0 && ctx.target.has(Feature::BulkCopy);
  Kernel result = follows ? declared::specialise(ctx, kernel) : kernel;
  result.body = withoutMarks(result.body);
  result.schedules.clear();
  for (Tile& tile : result.tiles) tile.pipeline.clear();
  return result;
}

}  // namespace tlc
