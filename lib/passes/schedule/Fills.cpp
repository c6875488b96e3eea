#include "schedule/Fills.h"

#include <algorithm>

#include "tlc/analysis/Effects.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"

namespace tlc {
namespace {

bool isPlainLoad(const Expr& value) {
  if (value.is(Op::Select)) return isPlainLoad(value.arg(1)) && value.arg(2).is(Op::Const);
  return value.is(Op::Load) && value.buffer()->scope == Scope::Global;
}

}  // namespace

bool hasOwnOrdering(const PassContext& ctx, const Kernel& kernel) {
  return ctx.program.manualBarriers || contains(kernel.body, [](const Stmt& stmt) {
           if (const auto* call = stmt.as<Call>()) {
             const Instruction& row = *call->instruction;
             bool harmless = &row == &isa::syncWarp() || &row == &isa::wgmmaWait() || row.result;
             return (row.synchronises && !harmless) || isa::movesRegisters(stmt) || &row == &isa::asyncCommit();
           }
           if (const auto* jump = stmt.as<Jump>()) return jump->kind == JumpKind::Return;
           return stmt.as<Copy>() && stmt.as<Copy>()->engine != CopyEngine::Threads;
         });
}

std::string obstacleToFill(const PassContext& ctx, const Buffer& tensor, const Region& tile) {
  if (!ctx.isReadOnly(tensor))
    return fmt::format("the kernel may write '{}'; write to another tensor, which does not overlap it", tensor->name);
  if (tensor->type != tile.buffer->type)
    return fmt::format("it converts; copy to a tile of {}, and convert from that", nameOf(tensor->type));
  if (tile.buffer->base || !isWhole(tile))
    return fmt::format("it fills a part or a view of '{}'; give it a tile of its own", tile.buffer->name);
  return "";
}

bool loadsSharedTile(const Stmt& stmt) {
  const auto* copy = stmt.as<Copy>();
  return copy && copy->engine == CopyEngine::Threads && copy->source.buffer->scope == Scope::Global &&
         isShared(copy->destination);
}

Buffer filledTile(const PassContext& ctx, const Stmt& stmt) {
  if (loadsSharedTile(stmt)) {
    const Copy& copy = *stmt.as<Copy>();
    return obstacleToFill(ctx, copy.source.buffer, copy.destination).empty() ? copy.destination.buffer : nullptr;
  }
  const auto* loop = stmt.as<Parallel>();
  if (!loop || loop->pinned || loop->body.empty()) return nullptr;
  const auto* write = loop->body.back().as<Store>();
  auto isLet = [](const Stmt& inner) { return inner.as<Let>() != nullptr; };
  if (!write || write->async || !std::all_of(loop->body.begin(), loop->body.end() - 1, isLet) ||
      !isPlainLoad(write->value))
    return nullptr;
  const Buffer& tile = write->place.buffer();
  if (tile->scope != Scope::Shared || write->place.args() != loop->vars || loop->extents != tile->shape) return nullptr;
  Expr value = write->value;
  while (value.is(Op::Select)) value = value.arg(1);
  return obstacleToFill(ctx, value.buffer(), wholeOf(tile)).empty() ? tile : nullptr;
}

bool overwrites(const Stmt& stmt, const Buffer& tile) {
  auto isAll = [&](const Region& region) { return region.buffer == tile && isWhole(region); };
  bool covers = false;
  if (const auto* copy = stmt.as<Copy>()) covers = copy->engine == CopyEngine::Threads && isAll(copy->destination);
  if (const auto* fill = stmt.as<Fill>()) covers = isAll(fill->destination);
  if (const auto* loop = stmt.as<Parallel>(); loop && loop->extents == tile->shape) {
    covers = std::ranges::any_of(loop->body, [&](const Stmt& inner) {
      const auto* write = inner.as<Store>();
      return write && !write->async && write->place == addressOf(tile, loop->vars);
    });
  }
  return covers && !reads({stmt}, tile);
}

bool isWindowed(const Block& body, const Buffer& tile, FunctionRef<bool(const Stmt&)> opens) {
  bool open = false;
  for (const Stmt& stmt : body) {
    std::vector<Access> accesses = accessesOf(stmt);
    auto isUse = [&](const Access& access) { return storageOf(access.buffer) == tile; };
    if (std::ranges::any_of(accesses, [&](const Access& access) { return isUse(access) && access.buffer->base; }))
      return false;
    if (opens(stmt)) {
      open = true;
    } else if (contains({stmt}, opens)) {
      bool inner = std::ranges::none_of(ownAccesses(stmt), isUse);
      forEachBlock(stmt, [&](const Block& block) { inner = inner && isWindowed(block, tile, opens); });
      if (!inner) return false;
      open = false;
    } else {
      open = open && !mayJumpOut({stmt});
      if (!open && std::ranges::any_of(accesses, isUse)) return false;
    }
  }
  return true;
}

Window windowOf(const Block& block, size_t fill, const Buffer& tile, FunctionRef<bool(const Stmt&)> opens) {
  Window window{fill, fill};
  for (size_t i = fill + 1; i < block.size() && !contains({block[i]}, opens); ++i) {
    if (!touches({block[i]}, tile)) continue;
    if (window.firstUse == fill) window.firstUse = i;
    window.last = i;
  }
  // Groups complete in order, so a wait that leaves no more pending than have been issued since covers a product.
  std::optional<int64_t> since;
  for (size_t i = window.firstUse; i <= window.last || since; ++i) {
    require(i < block.size(), "a product outlives the block of its operand's fill");
    const Stmt& stmt = block[i];
    if (stmt.as<Gemm>() && stmt.as<Gemm>()->async) {
      if (i <= window.last && touches({stmt}, tile)) {
        since = 0;
      } else if (since) {
        ++*since;
      }
    }
    if (since && isCallOf(stmt, isa::wgmmaWait()) && *asInt(stmt.as<Call>()->args[0]) <= *since) {
      since.reset();
      window.last = std::max(window.last, i);
    }
  }
  return window;
}

bool leavesProductsRunning(const Block& block) {
  bool pending = false, nested = false;
  for (const Stmt& stmt : block) {
    const auto* gemm = stmt.as<Gemm>();
    pending = pending || (gemm && (gemm->async || (gemm->inTensorMemory() && !gemm->waits)));
    pending = pending && !(isCallOf(stmt, isa::wgmmaWait()) && isInt(stmt.as<Call>()->args[0], 0));
    forEachBlock(stmt, [&](const Block& inner) { nested = nested || leavesProductsRunning(inner); });
  }
  return pending || nested;
}

bool hasPipelinedLoop(const Block& block) {
  return contains(block, [](const Stmt& stmt) { return stmt.as<For>() && stmt.as<For>()->stages > 0; });
}

int slotsFor(const PassContext& ctx, int stages) {
  stages = static_cast<int>(std::clamp<int64_t>(ctx.choice("stages").value_or(stages), 1, kMostSlots));
  if (ctx.frugality >= Frugality::OneStage) return 1;
  if (ctx.frugality >= Frugality::TwoStages) return std::min(stages, 2);
  return ctx.frugality >= Frugality::OneStageLess && stages > 2 ? stages - 1 : stages;
}

Buffer addRing(Kernel& kernel, const Buffer& tile, int slots) {
  Tile ring = *kernel.findTile(tile);
  Shape shape = staticShape(tile);
  shape.insert(shape.begin(), slots);
  ring.buffer = makeBuffer(tile->name, tile->type, tile->scope, shape, tile->loc, tile->purpose);
  ring.transient = false;
  if (ring.layout) {
    for (Digit& digit : ring.layout->digits) ++digit.axis;
    ring.layout->digits.push_back({Hardware::Offset, slots, 0, 1});
  }
  kernel.tiles.push_back(ring);
  return ring.buffer;
}

Stmt asAsyncFill(const Stmt& fill) {
  Parallel loop = *asParallel(fill).value_or(fill).as<Parallel>();
  loop.fillsRing = true;
  loop.body = rewrite(loop.body, [](const Stmt& stmt) -> std::optional<Block> {
    const auto* write = stmt.as<Store>();
    return write ? std::optional(Block{{Store{write->place, write->value, true}, stmt.loc()}}) : std::nullopt;
  });
  return {std::move(loop), fill.loc()};
}

bool conflict(const PassContext& ctx, const Block& first, const Block& second) {
  std::vector<Access> others = accessesOf(second);
  for (const Access& a : accessesOf(first))
    for (const Access& b : others)
      if ((a.writes || b.writes) && mayOverlap(ctx.program, a.buffer, b.buffer)) return true;
  return std::ranges::any_of(first, [&](const Stmt& stmt) {
    return (stmt.as<Let>() && uses(second, stmt.as<Let>()->var)) ||
           (stmt.as<Alloc>() && touches(second, stmt.as<Alloc>()->buffer));
  });
}

}  // namespace tlc
