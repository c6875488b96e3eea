// Rewrites the ways in which sources load a tile into those that the pipelining passes can move:
//   - `if c: t[i] = a else: t[i] = b` becomes one store of a select;
//   - copies of adjacent parts become one;
//   - an index or a mask that was copied from read-only memory is read from there again, where it steers a copy;
//   - a loop that copies a box becomes a Copy, which TMA can make;
//   - a loop of fills and products that asks for no stages gets one.
#include <algorithm>

#include "common/Bulk.h"
#include "common/Placement.h"
#include "schedule/Fills.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"

namespace tlc {
namespace {

const Store* onlyStore(const Block& block) { return block.size() == 1 ? block[0].as<Store>() : nullptr; }

std::optional<Block> joinBranches(const Stmt& stmt) {
  const auto* branch = stmt.as<If>();
  const Store* taken = branch ? onlyStore(branch->then) : nullptr;
  const Store* other = branch ? onlyStore(branch->otherwise) : nullptr;
  if (!taken || !other || taken->place != other->place || taken->async || other->async) return std::nullopt;
  return Block{{Store{taken->place, select(branch->condition, taken->value, other->value)}, stmt.loc()}};
}

/// The copy that does both, where the second continues the first along one axis.
std::optional<Copy> joined(const Copy& first, const Copy& second, const Facts& facts) {
  Copy both = first;
  std::optional<int64_t> commonAxis;
  for (auto [whole, rest] :
       {std::pair{&both.source, &second.source}, std::pair{&both.destination, &second.destination}}) {
    std::vector<size_t> differing;
    for (size_t axis = 0; whole->buffer == rest->buffer && axis < whole->extent.size(); ++axis)
      if (whole->origin[axis] != rest->origin[axis] || whole->extent[axis] != rest->extent[axis])
        differing.push_back(axis);
    if (differing.size() != 1) return std::nullopt;
    size_t axis = differing[0];
    int64_t paired =
        std::count_if(whole->extent.begin(), whole->extent.begin() + axis, [](int64_t e) { return e > 1; });
    if (whole->extent[axis] == 1 || rest->extent[axis] == 1 || commonAxis.value_or(paired) != paired ||
        !facts.proves(equal(asIndex(whole->origin[axis]) + whole->extent[axis], asIndex(rest->origin[axis]))))
      return std::nullopt;
    commonAxis = paired;
    whole->extent[axis] += rest->extent[axis];
  }
  return both;
}

Block joinCopies(const Block& block, const Facts& facts) {
  auto loadsTile = [](const Stmt& stmt) {
    const auto* copy = stmt.as<Copy>();
    return copy && copy->engine == CopyEngine::Threads && copy->source.buffer->scope == Scope::Global &&
           copy->destination.buffer->scope == Scope::Shared && std::ranges::none_of(copy->source.origin, readsMemory);
  };
  Block result;
  for (const Stmt& stmt : block) {
    std::optional<Copy> both;
    if (!result.empty() && loadsTile(result.back()) && loadsTile(stmt))
      both = joined(*result.back().as<Copy>(), *stmt.as<Copy>(), facts);
    if (both) result.pop_back();
    result.push_back(both ? Stmt(*both, stmt.loc())
                          : mapBlocks(stmt, [&](const Block& body) { return joinCopies(body, facts); }));
  }
  return result;
}

class Forwarder {
 public:
  explicit Forwarder(const PassContext& ctx) : ctx_(ctx) {}

  Block run(Block block) const {
    for (size_t i = 0; i < block.size(); ++i) {
      block[i] = mapBlocks(block[i], [&](const Block& body) { return run(body); });
      Stmt definition = asParallel(block[i]).value_or(block[i]);
      if (!isPureDefinition(definition)) continue;
      Buffer tile = onlyStore(definition.as<Parallel>()->body)->place.buffer();
      // Past one of the source's own barriers, another group of threads may have written a shared tile.
      auto changes = [&](const Stmt& stmt) {
        return writes({stmt}, tile) || (tile->scope == Scope::Shared && contains({stmt}, &isSourceBarrier));
      };
      for (size_t j = i + 1; j < block.size() && !changes(block[j]); ++j)
        block[j] = forward(block[j], *definition.as<Parallel>());
    }
    return block;
  }

 private:
  /// It sets each element of a tile of indices or flags from read-only memory alone.
  bool isPureDefinition(const Stmt& stmt) const {
    const auto* loop = stmt.as<Parallel>();
    const Store* write = loop && !loop->pinned ? onlyStore(loop->body) : nullptr;
    if (!write || isFloat(write->value.type()) || write->place.buffer()->scope == Scope::Global ||
        write->place.buffer()->base || write->place.args() != loop->vars ||
        write->place.buffer()->shape != loop->extents)
      return false;
    return !contains(write->value, [&](const Expr& node) { return node.buffer() && !ctx_.isReadOnly(node.buffer()); });
  }

  static Stmt forward(const Stmt& stmt, const Parallel& definition) {
    const Store& write = *onlyStore(definition.body);
    auto inlined = [&](const Expr& node) {
      return node.is(Op::Load) && node.buffer() == write.place.buffer()
                 ? substitute(write.value, zipped(definition.vars, node.args()))
                 : node;
    };
    if (const auto* loop = stmt.as<Parallel>()) {
      const auto* last = loop->body.empty() ? nullptr : loop->body.back().as<Store>();
      auto isGlobal = [](const Expr& node) { return node.is(Op::Load) && node.buffer()->scope == Scope::Global; };
      bool gathers = last && last->place.buffer()->scope == Scope::Shared && contains(last->value, isGlobal);
      return gathers ? rewriteExprs({stmt}, inlined).front() : stmt;
    }
    Stmt own = mapExprs(stmt, [&](const Expr& expr) { return rewrite(expr, inlined); });
    if (!holdsCollective({stmt})) return stmt.as<Let>() ? own : stmt;
    return mapBlocks(own, [&](Block body) {
      for (Stmt& inner : body) inner = forward(inner, definition);
      return body;
    });
  }

  const PassContext& ctx_;
};

}  // namespace

Kernel exposeFills(const PassContext& ctx, const Kernel& kernel) {
  auto multiplies = [](const Stmt& stmt) { return stmt.as<Gemm>() != nullptr; };
  auto isPipelined = [](const Stmt& stmt) { return stmt.as<For>() && stmt.as<For>()->stages > 0; };
  if (!contains(kernel.body, multiplies) && !contains(kernel.body, isPipelined)) return kernel;
  Kernel result = kernel;
  result.body = Forwarder(ctx).run(rewrite(joinCopies(kernel.body, ctx.factsFor(kernel)), &joinBranches));
  result.body =
      rewriteAt(result.body, Site::of(ctx, kernel), [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
        const auto* loop = stmt.as<Parallel>();
        const Store* write = loop ? onlyStore(loop->body) : nullptr;
        Buffer tile = write && write->value.is(Op::Load) ? filledTile(ctx, stmt) : nullptr;
        std::optional<Region> source = tile ? boxOf(*loop, write->value, site.facts) : std::nullopt;
        return source ? std::optional(Block{copyOf(*source, wholeOf(tile), stmt.loc())}) : std::nullopt;
      });
  result.body = rewrite(result.body, [&](const Stmt& stmt) -> std::optional<Block> {
    const auto* loop = stmt.as<For>();
    auto fills = [&](const Stmt& inner) { return filledTile(ctx, inner) != nullptr; };
    if (!loop || loop->kind != LoopKind::Serial || ctx.frugality > Frugality::None || contains({stmt}, isPipelined) ||
        !contains(loop->body, multiplies) || !contains(loop->body, fills))
      return std::nullopt;
    return Block{{For{loop->var, loop->extent, loop->body, loop->kind, 1}, stmt.loc()}};
  });
  return result;
}

}  // namespace tlc
