// Mends every access to a fragment that the fragment's layout does not suit, by a trip through shared memory:
//
//     parallel i, j: y[i, j] = x[j, i]   =>   parallel i, j: mirror[i, j] = x[i, j]     (in the layout of x)
//                                             parallel i, j: y[i, j] = mirror[j, i]
//
// A fragment that is written there is read back afterwards. A mirror that is only read is filled outside the loops that
// leave its fragment alone. Where shared memory is short, a large fragment goes through in rounds, and reads
// that no one slab holds are first taken out of their statement.
// Afterwards every access to a fragment is to the thread's own registers.
#include <algorithm>
#include <unordered_set>

#include "common/Dependence.h"
#include "common/Product.h"
#include "tile/FragmentUses.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"

namespace tlc {
namespace {

using Mirrors = std::unordered_map<Buffer, Buffer>;

/// The size of a mirror where shared memory is short: small enough for a few to fit beside the source's tiles.
int64_t slabBytes(const Target& target, const Kernel& kernel) {
  int64_t spare = target.sharedBytes;
  for (const Tile& tile : kernel.tiles) spare -= tile.buffer->scope == Scope::Shared ? storageBytes(tile) : 0;
  return std::clamp<int64_t>(spare / 4, 512, 4096);
}

void addOnce(std::vector<Buffer>& list, const Buffer& buffer) {
  if (std::ranges::count(list, buffer) == 0) list.push_back(buffer);
}

class Converter {
 public:
  Converter(const PassContext& ctx, Kernel& kernel)
      : ctx_(ctx),
        kernel_(kernel),
        slabBytes_(slabBytes(ctx.target, kernel)),
        divergence_(
            kernel.body, [&](const Expr& node) { return node == kernel.thread; }, true),
        running_(usedWhileRunning(kernel.body)) {}

  Block convert(const Block& block, Site site, const Mirrors& filled) {
    Block result;
    for (const Stmt& stmt : block) {
      append(result, convert(stmt, site, filled));
      site.facts.pass(stmt);
    }
    return result;
  }

 private:
  const Layout& layoutOf(const Buffer& fragment) const { return *kernel_.findTile(fragment)->layout; }

  /// Whether the conversion goes around the statement as a whole, rather than inside it.
  static bool isUnit(const Stmt& stmt) { return stmt.as<Parallel>() || !holdsCollective({stmt}); }

  /// The fragments that do not suit a unit, or another statement's own expressions.
  const std::vector<Buffer>& misfits(const Stmt& stmt, const Site& site) {
    auto [entry, isNew] = misfits_.try_emplace(stmt.identity(), stmt, std::vector<Buffer>{});
    std::vector<Buffer>& found = entry->second.second;
    if (!isNew) return found;
    if (const auto* node = stmt.as<Parallel>()) {
      LoopUses loop(ctx_.program, stmt, site);
      for (const FragmentUse& use : loop.uses)
        if (!node->layout || !loop.fits(use, *node->layout, layoutOf(use.fragment), kernel_.thread))
          addOnce(found, use.fragment);
    } else if (isUnit(stmt)) {
      addScalarMisfits({stmt}, site, false, found);
    } else {
      addOwnMisfits(stmt, site, false, found);
    }
    return found;
  }

  void addScalarMisfits(const Block& block, const Site& site, bool diverges, std::vector<Buffer>& found) const {
    diverges = diverges || (block.size() > 1 && containsA<Jump>(block));
    for (const Stmt& stmt : block) {
      bool differs = diverges || divergence_.affects(stmt);
      addOwnMisfits(stmt, site, differs, found);
      forEachBlock(stmt, [&](const Block& body) { addScalarMisfits(body, site, differs, found); });
    }
  }

  /// Outside `parallel`, every thread must hold the whole fragment, and all must make the same change to it.
  void addOwnMisfits(const Stmt& stmt, const Site& site, bool diverges, std::vector<Buffer>& found) const {
    for (const Access& access : ownAccesses(stmt)) {
      if (access.buffer->scope != Scope::Fragment || !access.extent.empty()) continue;
      const Layout& layout = layoutOf(access.buffer);
      int64_t holders = layout.size(Hardware::Thread);
      bool everywhere = std::ranges::all_of(digitsOf(layout, Hardware::Thread), &Digit::replicates) &&
                        layout.firstThread <= site.firstThread &&
                        layout.firstThread + holders >= site.firstThread + site.threads;
      if (!everywhere || (access.writes && (diverges || holders != site.threads))) addOnce(found, access.buffer);
    }
  }

  void addDeepMisfits(const Block& block, Site site, std::vector<Buffer>& found) {
    for (const Stmt& stmt : block) {
      for (const Buffer& fragment : misfits(stmt, site)) addOnce(found, fragment);
      if (!isUnit(stmt))
        forEachBlock(stmt, [&](const Block& body) { addDeepMisfits(body, site.inside(stmt, body), found); });
      site.facts.pass(stmt);
    }
  }

  Buffer makeMirror(const Buffer& fragment, const Shape& shape, SourceLoc loc) {
    ctx_.diagnostics.remark(
        loc, "layout-conversion",
        fmt::format("'{}' passes through shared memory here: its layout does not suit this use", fragment->name));
    Buffer mirror = addTile(kernel_, fragment->name, fragment->type, Scope::Shared, shape, fragment->loc);
    std::optional<Layout> layout = swizzledLayout(mirror);
    if (layout && layout->swizzle.spanBytes > 16) setSharedLayout(*kernel_.findTile(mirror), layout);
    return mirror;
  }

  /// A conversion touches the whole fragment before the statement starts. The statement itself may wait for a product
  /// first, or touch only a part, or nothing.
  Block waitForProducts(const Buffer& fragment, SourceLoc loc) const {
    return running_.contains(fragment) ? Block{waitForAllProducts(loc)} : Block{};
  }

  Stmt transfer(const Buffer& from, const Buffer& to, const Layout& layout, SourceLoc loc) const {
    Parallel loop = *parallelOver(staticShape(from), loc, [&](const Indices& at) {
                       return Block{store(to, at, load(from, at), loc)};
                     }).as<Parallel>();
    loop.layout = layout;
    return {std::move(loop), loc};
  }

  /// Whether the loop stores to every element before anything reads one.
  static bool overwrites(const Stmt& stmt, const Buffer& fragment) {
    const auto* loop = stmt.as<Parallel>();
    if (!loop || loop->extents != fragment->shape || reads(loop->body, fragment)) return false;
    return std::ranges::any_of(loop->body, [&](const Stmt& inner) {
      return inner.as<Store>() && inner.as<Store>()->place == addressOf(fragment, loop->vars);
    });
  }

  /// Whether the value is known before the block starts, and is harmless to compute there.
  static bool isKnownAhead(const Expr& value, const Block& block) {
    auto changes = [&](const Expr& node) {
      return node.buffer() && (node.buffer()->scope != Scope::Local || node.buffer()->shape != Indices{makeInt(1)} ||
                               writes(block, node.buffer()));
    };
    auto bindsPart = [&](const Stmt& stmt) {
      const auto* alloc = stmt.as<Alloc>();
      return std::ranges::any_of(boundBy(stmt), [&](const Expr& var) { return uses(value, var); }) ||
             (alloc && contains(value, [&](const Expr& node) { return node.buffer() == alloc->buffer; }));
    };
    return !contains(value, changes) && !contains(block, bindsPart);
  }

  /// The index along an axis that every access in the block has, if it is known ahead.
  static Expr commonIndex(const Block& block, const Buffer& fragment, size_t axis) {
    Expr index;
    for (const Access& access : accessesOf(block)) {
      if (access.buffer != fragment) continue;
      if (index && index != access.origin[axis]) return {};
      index = access.origin[axis];
    }
    return isKnownAhead(index, block) ? index : Expr();
  }

  /// What one iteration of a unit does, or one thread.
  static Block bodyOf(const Stmt& unit) { return unit.as<Parallel>() ? unit.as<Parallel>()->body : Block{unit}; }
  static Block withBody(const Stmt& unit, Block body) {
    return unit.as<Parallel>() ? Block{mapBlocks(unit, [&](const Block&) { return body; })} : std::move(body);
  }

  /// Whether the threads of per-thread code may run it at different times, if they keep to different parts of the
  /// fragment: nothing else that it does can reach another thread in the meantime.
  bool threadsMayPart(const Stmt& unit, const Buffer& fragment) const {
    if (!boundBy(unit).empty() && !unit.as<For>()) return false;
    if (mayJumpOut({unit}) || contains({unit}, [](const Stmt& s) { return s.as<Call>() || s.as<Atomic>(); }))
      return false;
    return std::ranges::all_of(accessesOf(unit), [&](const Access& access) {
      return !access.writes || access.buffer == fragment || access.buffer->scope == Scope::Local;
    });
  }

  /// Takes one read of the fragment out of a unit, into a statement before it that can go in rounds.
  std::optional<Block> readAhead(const Stmt& unit, const Buffer& fragment, const Site& site) {
    const auto* loop = unit.as<Parallel>();
    Block body = bodyOf(unit);
    if ((loop && !loop->layout) || (writes(body, fragment) && !unit.as<Store>())) return std::nullopt;
    Expr element;
    walkExprs(body, [&](const Expr& node) {
      if (element || !node.is(Op::Load) || node.buffer() != fragment) return;
      if (loop && node.args() == loop->vars && loop->layout == layoutOf(fragment)) return;
      if (std::ranges::all_of(node.args(), [&](const Expr& index) { return isKnownAhead(index, body); }))
        element = node;
    });
    if (!element) return std::nullopt;
    SourceLoc loc = unit.loc();
    Block block;
    Expr held;
    if (loop) {
      Shape shape = LoopUses(ctx_.program, unit, site).shape;
      held = addressOf(addTile(kernel_, fragment->name + "_read", fragment->type, Scope::Fragment, shape, loc),
                       loop->vars);
      kernel_.findTile(held.buffer())->layout = loop->layout;
    } else {
      Variable variable(fragment->name + "_read", fragment->type, loc);
      block = variable.declare(makeConst(fragment->type, 0));
      held = addressOf(variable.buffer, {makeInt(0)});
    }
    Stmt fetch(Store{held, clippedLoad(fragment, element.args())}, loc);
    if (!reads({fetch}, fragment)) return std::nullopt;
    std::optional<Stmt> rounds =
        inRounds(loop ? Stmt(Parallel{loop->vars, loop->extents, {fetch}, loop->layout}, loc) : fetch, fragment);
    if (!rounds) return std::nullopt;
    block.push_back(*rounds);
    append(block,
           withBody(unit, rewriteExprs(body, [&](const Expr& node) { return node == element ? load(held) : node; })));
    return block;
  }

  /// Whether each thread of a pinned loop still runs its iterations in turn, if they are sorted by this index. Those
  /// that exchange values within a warp must also stay together.
  static bool keepsOrder(const Parallel& loop, const Expr& index) {
    if (!loop.pinned) return true;
    auto exchanges = [](const Stmt& stmt) {
      return stmt.as<Call>() && stmt.as<Call>()->instruction->issuer != Issuer::Thread;
    };
    if (index != loop.vars[0] || contains(loop.body, exchanges)) return false;
    if (!loop.layout) return true;
    Shape shape;
    for (const Expr& extent : loop.extents) shape.push_back(*asInt(extent));
    return loop.layout ==
           roundRobin(shape, loop.layout->firstThread, static_cast<int>(loop.layout->size(Hardware::Thread)));
  }

  /// Mirrors one slab of the fragment at a time, and runs the iterations or threads that keep to that slab.
  std::optional<Stmt> inRounds(const Stmt& unit, const Buffer& fragment) {
    const auto* loop = unit.as<Parallel>();
    if (!loop && !threadsMayPart(unit, fragment)) return std::nullopt;
    SourceLoc loc = unit.loc();
    Shape shape = staticShape(fragment), slab = shape;
    int64_t wanted = ceilDiv(bytesOf(fragment->type, product(shape)), slabBytes_);
    std::optional<size_t> best;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Expr index = commonIndex(bodyOf(unit), fragment, axis);
      if (index && std::min(shape[axis], wanted) > (best ? shape[*best] : 1) && (!loop || keepsOrder(*loop, index)))
        best = axis;
    }
    if (!best) return std::nullopt;
    size_t axis = *best;
    int64_t height = slab[axis] = ceilDiv(shape[axis], wanted), rounds = ceilDiv(shape[axis], height);
    Buffer mirror = makeMirror(fragment, slab, loc);
    return loopOver("round", rounds, LoopKind::Serial, loc, [&](const Expr& round) {
      auto toMirror = [&](const Expr& node) {
        if (node.buffer() != fragment) return node;
        Indices at = node.args();
        at[axis] = asIndex(at[axis]) - round * height;
        return node.is(Op::Load) ? load(mirror, at) : addressOf(mirror, at);
      };
      // An iteration whose index is outside the fragment makes no access to it, but must still run once.
      auto inSlab = [&](const Expr& index, Block body) {
        return guarded(equal(minimum(maximum(asIndex(index) / height, 0), rounds - 1), round), std::move(body), loc);
      };
      auto move = [&](bool back) {
        Parallel part =
            *parallelOver(shape, loc, [&](const Indices& at) {
               Expr own = addressOf(fragment, at), mirrored = toMirror(own);
               return inSlab(at[axis], {{back ? Store{own, load(mirrored)} : Store{mirrored, load(own)}, loc}});
             }).as<Parallel>();
        part.layout = layoutOf(fragment);
        return Stmt(std::move(part), loc);
      };
      Block work = bodyOf(unit), body{move(false)};
      append(body, withBody(unit, inSlab(commonIndex(work, fragment, axis), rewriteExprs(work, toMirror))));
      if (writes(work, fragment)) body.push_back(move(true));
      return body;
    });
  }

  Block convert(const Stmt& original, const Site& site, Mirrors filled) {
    SourceLoc loc = original.loc();
    bool tight = ctx_.frugality >= Frugality::ConvertInRounds;
    bool slabs = tight && isUnit(original);
    for (const Buffer& fragment : slabs ? misfits(original, site) : std::vector<Buffer>{}) {
      if (!site.covers(layoutOf(fragment)) || filled.contains(fragment) ||
          bytesOf(fragment->type, product(staticShape(fragment))) <= slabBytes_)
        continue;
      std::optional<Stmt> rounds = inRounds(original, fragment);
      std::optional<Block> parts = rounds ? Block{*rounds} : readAhead(original, fragment, site);
      if (!parts) continue;
      Block block = waitForProducts(fragment, loc);
      append(block, convert(*parts, site, filled));
      return block;
    }
    Block before, after;
    auto mirrorOf = [&](const Buffer& fragment) {
      if (filled.contains(fragment)) return filled.at(fragment);
      Buffer mirror = makeMirror(fragment, staticShape(fragment), loc);
      append(before, waitForProducts(fragment, loc));
      if (!overwrites(original, fragment)) before.push_back(transfer(fragment, mirror, layoutOf(fragment), loc));
      return mirror;
    };
    Stmt stmt = original;
    auto replace = [&](const Buffer& fragment) {
      Buffer mirror = mirrorOf(fragment);
      if (writes({original}, fragment)) after.push_back(transfer(mirror, fragment, layoutOf(fragment), loc));
      stmt = redirect({stmt}, fragment, mirror).front();
    };
    std::vector<Buffer> own = misfits(original, site);
    if (isUnit(original)) {
      std::ranges::for_each(own, replace);
    } else {
      for (const Buffer& fragment : own) stmt = redirectElements(stmt, fragment, mirrorOf(fragment));
      std::vector<Buffer> inner;
      if (original.as<For>() || original.as<While>() || original.as<Threads>())
        forEachBlock(original, [&](const Block& body) { addDeepMisfits(body, site.inside(original, body), inner); });
      for (const Buffer& fragment : inner) {
        if (!site.covers(layoutOf(fragment)) && !filled.contains(fragment)) continue;
        bool outsiders =
            original.as<Threads>() && !site.inside(original, original.as<Threads>()->body).covers(layoutOf(fragment));
        if (outsiders) {
          replace(fragment);
        } else if (!tight && !original.as<Threads>() && !writes({original}, fragment)) {
          filled[fragment] = mirrorOf(fragment);
        }
      }
      stmt = mapBlocks(stmt, [&](const Block& body) { return convert(body, site.inside(stmt, body), filled); });
    }
    // A loop that now reads memory that it writes may no longer run replicated, which can unsettle its other fragments.
    append(before, original.as<Parallel>() && !own.empty() ? convert(stmt, site, filled) : Block{stmt});
    append(before, after);
    return before;
  }

  static Stmt redirectElements(const Stmt& stmt, const Buffer& fragment, const Buffer& mirror) {
    return mapExprs(stmt, [&](const Expr& expr) {
      return rewrite(expr,
                     [&](const Expr& node) { return node.buffer() == fragment ? load(mirror, node.args()) : node; });
    });
  }

  const PassContext& ctx_;
  Kernel& kernel_;
  int64_t slabBytes_;
  Dependence divergence_;
  std::unordered_set<Buffer> running_;
  /// Each entry keeps its statement alive, so that no other takes its identity.
  std::unordered_map<const void*, std::pair<Stmt, std::vector<Buffer>>> misfits_;
};

}  // namespace

Kernel convertLayouts(const PassContext& ctx, const Kernel& kernel) {
  if (std::ranges::none_of(kernel.tiles, [](const Tile& tile) { return tile.buffer->scope == Scope::Fragment; }))
    return kernel;
  Kernel result = kernel;
  result.body = Converter(ctx, result).convert(kernel.body, Site::of(ctx, kernel), {});
  return result;
}

}  // namespace tlc
