// Reduces the many forms of tile operations to a few. Afterwards:
//   - a Reduce reads a whole fragment and writes a fragment of its own, of the same shape but for an extent of 1;
//   - there is no Scan, no reducer update and no view of a fragment;
//   - the two sides of a Copy do not overlap, and no operation writes what its origins read;
//   - a fragment that registers cannot hold is a shared tile.
#include <algorithm>
#include <cmath>

#include "common/Dependence.h"
#include "common/Product.h"
#include "common/Site.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Atomics.h"
#include "tlc/ir/Building.h"
#include "tlc/ir/Ops.h"

namespace tlc {
namespace {

bool isFragment(const Buffer& buffer) { return buffer && buffer->scope == Scope::Fragment; }

class Normaliser {
 public:
  Normaliser(const PassContext& ctx, Kernel& kernel) : ctx_(ctx), kernel_(kernel) {}

  void run() {
    apply([&](const Stmt& stmt) { return stmt.as<Parallel>() ? gatherUpdates(stmt) : std::nullopt; });
    moveToSharedMemory();
    apply([&](const Stmt& stmt) { return evaluateFirst(stmt); });
    hasRanges_ = containsA<Threads>(kernel_.body);
    // A product that waits may add to sums that a running one has not finished, and may do so through a copy.
    apply([running = usedWhileRunning(kernel_.body)](const Stmt& stmt) -> std::optional<Block> {
      const auto* gemm = stmt.as<Gemm>();
      if (!gemm || gemm->async || !running.contains(storageOf(gemm->c.buffer))) return std::nullopt;
      return Block{waitForAllProducts(stmt.loc()), stmt};
    });
    apply([&](const Stmt& stmt) -> std::optional<Block> {
      if (const auto* reduce = stmt.as<Reduce>()) return normalise(*reduce, stmt.loc());
      if (const auto* scan = stmt.as<Scan>()) return expandInSlabs(*scan, stmt.loc());
      if (const auto* copy = stmt.as<Copy>()) return separate(*copy, stmt.loc());
      if (const auto* gemm = stmt.as<Gemm>()) return detachViews(*gemm, stmt.loc());
      return std::nullopt;
    });
    apply([&](const Stmt& stmt) -> std::optional<Block> {
      bool view = false;
      forEachRegion(stmt,
                    [&](const Region& region) { view = view || (isFragment(region.buffer) && region.buffer->base); });
      return view ? std::optional(Block{*asParallel(stmt)}) : std::nullopt;
    });
    apply([&](const Stmt& stmt) { return Block{resolveViews(stmt)}; });
  }

 private:
  void apply(FunctionRef<std::optional<Block>(const Stmt&)> rewriter) {
    kernel_.body = rewrite(kernel_.body, rewriter);
  }

  Buffer fragment(const std::string& name, DType type, const Shape& shape, SourceLoc loc) {
    return addTile(kernel_, name, type, Scope::Fragment, shape, loc);
  }

  /// Each iteration's updates of `r[i]` go to its own element of a fragment, which is reduced after the loop.
  std::optional<Block> gatherUpdates(const Stmt& stmt) {
    Parallel loop = *stmt.as<Parallel>();
    Shape shape;
    for (const Expr& extent : loop.extents) shape.push_back(asInt(extent).value_or(0));
    if (product(shape) <= 0) return std::nullopt;
    SourceLoc loc = stmt.loc();
    std::vector<Expr> inner;
    walk(loop.body, [&](const Stmt& s) { std::ranges::copy(boundBy(s), std::back_inserter(inner)); });
    Block before, after;
    loop.body = rewrite(loop.body, [&](const Stmt& s) -> std::optional<Block> {
      const auto* update = s.as<Atomic>();
      if (!update || !isFragment(update->place.buffer()) || update->result || !reductionOf(update->op))
        return std::nullopt;
      Op op = *reductionOf(update->op);
      const Buffer& reducer = update->place.buffer();
      Shape kept(shape.size(), 1);
      for (const Expr& index : update->place.args()) {
        auto usedBy = [&](const Expr& var) { return uses(index, var); };
        auto var = std::ranges::find(loop.vars, index);
        if (var != loop.vars.end()) {
          kept[var - loop.vars.begin()] = shape[var - loop.vars.begin()];
        } else if (readsMemory(index) || usedBy(kernel_.thread) || std::ranges::any_of(loop.vars, usedBy) ||
                   std::ranges::any_of(inner, usedBy)) {
          return std::nullopt;
        }
      }
      Buffer terms = fragment(reducer->name + "_terms", reducer->type, shape, loc), total = terms;
      before.push_back(store(terms, loop.vars, identityOf(op, reducer->type), loc));
      Shape left = shape;
      for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
        if (left[axis] == kept[axis]) continue;
        left[axis] = 1;
        Buffer next = fragment(reducer->name + "_total", reducer->type, left, loc);
        after.emplace_back(Reduce{wholeOf(total), wholeOf(next), axis, op}, loc);
        total = next;
      }
      after.push_back(parallelOver(kept, loc, [&](const Indices& at) {
        ExprMap vars;
        for (size_t axis = 0; axis < at.size(); ++axis) vars.emplace(loop.vars[axis], at[axis]);
        Expr place = substitute(update->place, vars);
        return clippedStore(reducer, place.args(), combine(op, load(place), load(total, at)), loc);
      }));
      return Block{store(terms, loop.vars, combine(op, load(terms, loop.vars), update->value), s.loc())};
    });
    if (before.empty()) return std::nullopt;
    loop.body.insert(loop.body.begin(), before.begin(), before.end());
    after.insert(after.begin(), {std::move(loop), loc});
    return after;
  }

  void moveToSharedMemory() {
    std::vector<std::pair<Buffer, std::string>> moved;
    auto note = [&](const Buffer& buffer, const char* reason) {
      auto same = [&](const auto& entry) { return entry.first == storageOf(buffer); };
      if (isFragment(buffer) && std::ranges::none_of(moved, same)) moved.emplace_back(storageOf(buffer), reason);
    };
    walk(kernel_.body, [&](const Stmt& stmt) {
      for (const Access& access : ownAccesses(stmt)) {
        if (bitsOf(access.buffer->type) != bitsOf(storageOf(access.buffer)->type))
          note(access.buffer, "it is viewed with another element size");
        if (access.atomic) note(access.buffer, "it is updated at a computed index");
        if (stmt.as<Call>() && access.writes) note(access.buffer, "its address is taken");
      }
      if (stmt.as<If>() && !holdsCollective({stmt}) && mayJumpOut({stmt})) {
        for (const Access& access : accessesOf(stmt))
          if (access.writes && !insideParallel(stmt)) note(access.buffer, "it is written on the way to a jump");
      }
    });
    if (containsA<Jump>(kernel_.body)) {
      Dependence divergence(kernel_.body, [&](const Expr& node) { return node == kernel_.thread; }, true);
      forEachStraggling(kernel_.body, divergence, [&](const Stmt& stmt) {
        for (const Access& access : accessesOf(stmt)) note(access.buffer, "it is used after some threads have jumped");
      });
    }
    for (const auto& [buffer, reason] : moved) {
      BufferNode node = *buffer;
      node.scope = Scope::Shared;
      Buffer shared = makeBuffer(std::move(node));
      *kernel_.findTile(buffer) = {shared};
      kernel_.body = redirect(kernel_.body, buffer, shared);
      ctx_.diagnostics.remark(buffer->loc, "fragment-in-shared-memory",
                              fmt::format("'{}' is kept in shared memory, because {}", buffer->name, reason));
    }
  }

  /// Visits the statements that some threads may skip by a jump, so that no conversion can stand beside them. A jump
  /// past a tile operation is taken by all threads or none.
  static void forEachStraggling(const Block& block, const Dependence& divergence,
                                FunctionRef<void(const Stmt&)> visit) {
    auto diverges = [&](const Stmt& stmt) { return stmt.as<Jump>() && divergence.controls(stmt); };
    std::optional<size_t> firstSkipped;
    for (size_t i = 0; i < block.size(); ++i) {
      const Stmt& stmt = block[i];
      if (holdsCollective({stmt})) {
        firstSkipped.reset();
        if (!stmt.as<Parallel>())
          forEachBlock(stmt, [&](const Block& inner) { forEachStraggling(inner, divergence, visit); });
      }
      if (!firstSkipped && mayJumpOut({stmt}) && contains({stmt}, diverges)) firstSkipped = i + 1;
    }
    for (size_t i = firstSkipped.value_or(block.size()); i < block.size(); ++i) visit(block[i]);
  }

  bool insideParallel(const Stmt& wanted) const {
    return contains(kernel_.body, [&](const Stmt& stmt) {
      return stmt.as<Parallel>() && contains(stmt.as<Parallel>()->body,
                                             [&](const Stmt& inner) { return inner.identity() == wanted.identity(); });
    });
  }

  Block normalise(Reduce reduce, SourceLoc loc) {
    Block block;
    Region out = reduce.destination;
    const Buffer& source = reduce.source.buffer;
    // Under thread ranges the source may be held by other threads than those that reduce it.
    if (!isFragment(source) || source->base || !isWhole(reduce.source) || hasRanges_) {
      Region held = wholeOf(fragment(source->name + "_held", source->type, reduce.source.extent, loc));
      block.push_back(copyOf(reduce.source, held, loc));
      reduce.source = held;
    }
    Shape shape = reduce.source.extent;
    shape[reduce.axis] = 1;
    Region result = wholeOf(fragment(out.buffer->name + "_new", out.buffer->type, shape, loc));
    block.emplace_back(Reduce{reduce.source, result, reduce.axis, reduce.op, reduce.absolute}, loc);
    block.push_back(parallelOver(squeezed(shape), loc, [&](const Indices& at) {
      Indices element = elementOf(out, at);
      Expr value = load(result.buffer, elementOf(result, at));
      return clippedStore(out.buffer, element,
                          reduce.clear ? value : combine(reduce.op, load(out.buffer, element), value), loc);
    }));
    return block;
  }

  /// Where shared memory is short, a few lines are scanned at a time.
  Block expandInSlabs(const Scan& scan, SourceLoc loc) {
    constexpr int64_t kSlabBytes = 4096;
    const Region &from = scan.source, &to = scan.destination;
    Shape shape = from.extent;
    int64_t wanted = ceilDiv(bytesOf(to.buffer->type, product(shape)), kSlabBytes);
    shape[scan.axis] = 1;
    size_t axis = std::ranges::max_element(shape) - shape.begin();
    bool inPlace = from.buffer == to.buffer && from.origin == to.origin && from.extent == to.extent;
    if (ctx_.frugality < Frugality::ConvertInRounds || wanted == 1 || shape[axis] == 1 || from.extent != to.extent ||
        (!inPlace && mayOverlap(ctx_.program, from.buffer, to.buffer)))
      return expand(scan, loc);
    Block block;
    for (int64_t start = 0, height = ceilDiv(shape[axis], wanted); start < shape[axis]; start += height) {
      Scan slab = scan;
      for (Region* region : {&slab.source, &slab.destination}) {
        region->origin[axis] = asIndex(region->origin[axis]) + start;
        region->extent[axis] = std::min(height, shape[axis] - start);
      }
      append(block, expand(slab, loc));
    }
    return block;
  }

  /// Threads scan chunks of each line in shared memory; then each element takes in the chunks before its own.
  Block expand(const Scan& scan, SourceLoc loc) {
    const Shape& shape = scan.source.extent;
    int64_t length = shape[scan.axis], lines = product(shape) / length;
    int64_t chunks = std::clamp<int64_t>(kernel_.threads / lines, 1, static_cast<int64_t>(std::sqrt(length)));
    int64_t chunk = ceilDiv(length, chunks) | 1;  // An odd pitch spreads the threads over the banks.
    chunks = ceilDiv(length, chunk);
    DType type = scan.destination.buffer->type;
    Buffer work = addTile(kernel_, "scan", type, Scope::Shared, {lines, chunks * chunk}, loc);
    Buffer carried = addTile(kernel_, "scan_carry", type, Scope::Shared, {lines, chunks}, loc);
    Region box{work, Indices(shape.size(), makeInt(0)), shape};
    auto inWork = [&](const Indices& at) -> Indices {
      Indices element = elementOf(box, at);
      Expr line = makeInt(0);
      const Expr& position = element[scan.axis];
      for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis)
        if (axis != scan.axis) line = line * shape[axis] + element[axis];
      return {line, scan.reverse ? length - 1 - position : position};
    };
    auto running = [&](int64_t count, FunctionRef<Block(const Expr&, const Variable&)> step) {
      Variable total("total", type, loc);
      Block body = total.declare(identityOf(scan.op, type));
      body.push_back(loopOver("n", count, LoopKind::Serial, loc, [&](const Expr& n) { return step(n, total); }));
      return body;
    };
    Block block{parallelOver(squeezed(shape), loc, [&](const Indices& at) {
      return Block{store(work, inWork(at), clippedLoad(scan.source.buffer, elementOf(scan.source, at)), loc)};
    })};
    block.push_back(parallelOver({lines, chunks}, loc, [&](const Indices& at) {
      return running(chunk, [&](const Expr& n, const Variable& total) {
        Indices place{at[0], at[1] * chunk + n};
        Block step{total.set(combine(scan.op, total.get(), load(work, place))), store(work, place, total.get(), loc)};
        return guarded(less(place[1], length), step, loc);
      });
    }));
    if (chunks > 1) {
      block.push_back(parallelOver({lines}, loc, [&](const Indices& at) {
        return running(chunks - 1, [&](const Expr& n, const Variable& total) {
          return Block{total.set(combine(scan.op, total.get(), load(work, {at[0], n * chunk + (chunk - 1)}))),
                       store(carried, {at[0], n + 1}, total.get(), loc)};
        });
      }));
    }
    block.push_back(parallelOver(squeezed(shape), loc, [&](const Indices& at) {
      Indices place = inWork(at);
      Expr value = load(work, place);
      if (chunks > 1)
        value =
            select(less(place[1], chunk), value, combine(scan.op, load(carried, {place[0], place[1] / chunk}), value));
      return clippedStore(scan.destination.buffer, elementOf(scan.destination, at), value, loc);
    }));
    return block;
  }

  std::optional<Block> separate(const Copy& copy, SourceLoc loc) {
    const Buffer& source = copy.source.buffer;
    if (copy.engine != CopyEngine::Threads || !mayOverlap(ctx_.program, source, copy.destination.buffer))
      return std::nullopt;
    Region held = wholeOf(fragment(source->name + "_held", source->type, squeezed(copy.source.extent), loc));
    return Block{copyOf(copy.source, held, loc), copyOf(held, copy.destination, loc)};
  }

  /// A tile operation reads its scalar operands once, before it writes anything.
  Block evaluateFirst(const Stmt& stmt) const {
    Block block;
    auto bound = [&](const char* name, const Expr& value) {
      block.emplace_back(Let{makeVar(name, value.type()), value}, stmt.loc());
      return block.back().as<Let>()->var;
    };
    auto isOverwritten = [&](const Expr& node) {
      return node.is(Op::Load) && std::ranges::any_of(ownAccesses(stmt), [&](const Access& access) {
               return access.writes && mayOverlap(ctx_.program, access.buffer, node.buffer());
             });
    };
    auto isTileLoad = [](const Expr& node) { return node.is(Op::Load) && node.buffer()->scope != Scope::Local; };
    Stmt settled = mapRegions(stmt, [&](Region region) {
      for (Expr& origin : region.origin)
        if (contains(origin, isOverwritten)) origin = bound("origin", origin);
      return region;
    });
    if (const auto* fill = settled.as<Fill>(); fill && readsMemory(fill->value)) {
      settled = {Fill{fill->destination, bound("value", fill->value)}, stmt.loc()};
    } else if (settled.as<Gemm>() && contains(settled.as<Gemm>()->clear, isTileLoad)) {
      Gemm gemm = *settled.as<Gemm>();
      gemm.clear = bound("clear", gemm.clear);
      settled = {std::move(gemm), stmt.loc()};
    }
    block.push_back(settled);
    return block;
  }

  /// Also takes a product's operands out of its accumulator, and its accumulator out of a slice or another scope.
  std::optional<Block> detachViews(Gemm gemm, SourceLoc loc) {
    if (gemm.inTensorMemory()) return std::nullopt;
    Block before, after;
    Buffer accumulator = storageOf(gemm.c.buffer);
    std::vector<Region*> regions{&gemm.a, &gemm.b, &gemm.c};
    for (Region& side : gemm.sides) regions.push_back(&side);
    for (Region* region : regions) {
      const Buffer& buffer = region->buffer;
      bool isC = region == &gemm.c;
      bool plain =
          isC ? isFragment(buffer) && isWhole(*region) && region->extent.size() == 2 : storageOf(buffer) != accumulator;
      if (plain && !(isFragment(buffer) && buffer->base)) continue;
      append(before, completeAtOnce(gemm, loc, ctx_.diagnostics));
      Shape shape(region->extent.end() - 2, region->extent.end());
      Region held = wholeOf(fragment(buffer->name + "_held", buffer->type, shape, loc));
      append(before, guarded(isC ? negate(gemm.clear) : makeBool(true), {copyOf(*region, held, loc)}, loc));
      if (isC) after.push_back(copyOf(held, *region, loc));
      *region = held;
    }
    before.emplace_back(std::move(gemm), loc);
    append(before, after);
    return before;
  }

  static Expr inBase(const Expr& access) {
    const Buffer& view = access.buffer();
    Expr flat = makeInt(0);
    for (size_t axis = 0; axis < access.args().size(); ++axis)
      flat = flat * view->shape[axis] + asIndex(access.arg(axis));
    Indices indices(view->base->shape.size());
    for (size_t axis = indices.size(); axis-- > 0; flat = flat / view->base->shape[axis])
      indices[axis] = axis == 0 ? flat : flat % view->base->shape[axis];
    return addressOf(view->base, indices);
  }

  static Stmt resolveViews(const Stmt& stmt) {
    Stmt result = mapExprs(stmt, [](const Expr& expr) {
      return rewrite(expr, [](const Expr& node) {
        if (!isFragment(node.buffer()) || !node.buffer()->base) return node;
        return node.is(Op::Load) ? bitcast(node.type(), load(inBase(node))) : inBase(node);
      });
    });
    const auto* write = result.as<Store>();
    if (!write || write->value.type() == write->place.buffer()->type) return result;
    return {Store{write->place, bitcast(write->place.buffer()->type, write->value)}, stmt.loc()};
  }

  const PassContext& ctx_;
  Kernel& kernel_;
  bool hasRanges_ = false;
};

}  // namespace

Kernel normaliseTiles(const PassContext& ctx, const Kernel& kernel) {
  Kernel result = kernel;
  Normaliser(ctx, result).run();
  result.body = simplify(result.body, ctx.factsFor(result));
  return result;
}

}  // namespace tlc
