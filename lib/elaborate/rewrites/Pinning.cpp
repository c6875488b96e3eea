// A parallel loop is pinned when its body depends on the thread that runs it: it reads the thread index or a value that
// differs between threads, writes a local from outside, or shuffles.
// So is one whose iterations accumulate into a fragment that the source has laid out: those that share an element run
// on its owner, one after another.

#include <algorithm>

#include "Rewrites.h"
#include "VaryingValues.h"
#include "tlc/analysis/Marks.h"

namespace tlc::python {
namespace {

bool countsThreads(const Block& block) {
  bool counts = false;
  for (const Stmt& stmt : block) {
    const auto* loop = stmt.as<Parallel>();
    counts |= loop ? loop->pinned : stmt.as<Atomic>() || (stmt.as<Call>() && !isMark(stmt)) || stmt.as<Threads>();
    if (!loop) forEachBlock(stmt, [&](const Block& inner) { counts |= countsThreads(inner); });
  }
  return counts;
}

/// The layout that gives each iteration to the owner of the element at `place`, where several must share an element.
std::optional<Layout> layoutOfOwners(const Kernel& kernel, const Parallel& loop, const Expr& place) {
  constexpr int64_t kMostIterations = 1 << 18;
  const Tile* tile = place.buffer()->scope == Scope::Fragment ? kernel.findTile(place.buffer()) : nullptr;
  if (!tile || !tile->layout || tile->layout->isReplicated()) return std::nullopt;
  Shape extents, shape = staticShape(tile->buffer);
  for (const Expr& extent : loop.extents) {
    extents.push_back(std::min(asInt(extent).value_or(0), kMostIterations + 1));
    if (product(extents) > kMostIterations) return std::nullopt;
  }
  if (product(extents) <= product(shape)) return std::nullopt;
  bool known = true;
  auto layout = fitFragment(extents, 1, [&](const Shape& iteration, int64_t /*replica*/) -> int64_t {
    ExprMap values;
    for (size_t axis = 0; axis < iteration.size(); ++axis) values[loop.vars[axis]] = makeInt(iteration[axis]);
    Shape element;
    for (size_t axis = 0; known && axis < shape.size(); ++axis) {
      element.push_back(asInt(substitute(place.arg(axis), values)).value_or(-1));
      known = element.back() >= 0 && element.back() < shape[axis];
    }
    return known ? tile->layout->firstThread + tile->layout->placeOf(Hardware::Thread, element) : 0;
  });
  if (!known || !layout || layout->firstThread + layout->size(Hardware::Thread) > kernel.threads) return std::nullopt;
  return layout;
}

std::optional<Block> pinToOwners(const Kernel& kernel, const Stmt& stmt) {
  const auto* loop = stmt.as<Parallel>();
  if (!loop || loop->layout) return std::nullopt;
  Parallel pinned = *loop;
  walk(loop->body, [&](const Stmt& each) {
    const auto* store = each.as<Store>();
    if (store && !pinned.layout && contains(store->value, [&](const Expr& part) { return part == load(store->place); }))
      pinned.layout = layoutOfOwners(kernel, *loop, store->place);
  });
  if (!pinned.layout) return std::nullopt;
  pinned.pinned = true;
  return Block{Stmt(std::move(pinned), stmt.loc())};
}

}  // namespace

bool pinLoops(Kernel& kernel) {
  if (std::ranges::any_of(kernel.tiles, [](const Tile& tile) { return tile.layout.has_value(); }))
    kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) { return pinToOwners(kernel, stmt); });
  VaryingValues varying(kernel);
  kernel.body = rewrite(kernel.body, [&](const Stmt& stmt) -> std::optional<Block> {
    const auto* loop = stmt.as<Parallel>();
    if (!loop || !varying.pins(*loop)) return std::nullopt;
    Parallel pinned = *loop;
    pinned.pinned = true;
    return Block{Stmt(std::move(pinned), stmt.loc())};
  });
  return countsThreads(kernel.body) || uses(kernel.body, kernel.thread);
}

}  // namespace tlc::python
