// The source's own layouts: T.Fragment on registers, and T.Layout on global tensors.

#include <algorithm>

#include "Builder.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

ExprMap bindVars(const IndexMap& map, std::span<const Expr> indices) {
  ExprMap values;
  for (size_t axis = 0; axis < map.vars.size(); ++axis) values[map.vars[axis]] = indices[axis];
  return values;
}

/// Substitutes indices that may be wider than the variables.
Expr applyMap(Interpreter& in, const Expr& expr, const ExprMap& values) {
  if (expr.is(Op::Var)) return values.contains(expr) ? values.at(expr) : expr;
  Exprs args;
  for (const Expr& arg : expr.args()) args.push_back(applyMap(in, arg, values));
  if (expr.is(Op::Select)) {
    DType type = promote(in, args[1].type(), args[2].type());
    return select(args[0], cast(type, args[1]), cast(type, args[2]));
  }
  return expr.op() > Op::Not ? applyPromoted(in, expr.op(), args) : withArgs(expr, args);
}

/// The greatest value of a physical index.
Expr greatest(Interpreter& in, const Expr& index, const IndexMap& map, const Facts& facts) {
  auto isIndex = [&](const Expr& part) { return std::ranges::count(map.vars, part) > 0; };
  if (!contains(index, isIndex)) return index;
  if (Range range = facts.range(index); range.max < 1 << 20 && !index.is(Op::Var)) return makeInt(range.max);
  if (index.is(Op::Var)) return map.shape[std::ranges::find(map.vars, index) - map.vars.begin()] - 1;
  auto of = [&](size_t side) { return greatest(in, index.arg(side), map, facts); };
  if (index.is(Op::Add)) return of(0) + of(1);
  if (index.is(Op::Mul)) return of(0) * of(1);
  if (index.is(Op::FloorDiv) && !contains(index.arg(1), isIndex)) return of(0) / index.arg(1);
  if (index.is(Op::FloorMod) && !contains(index.arg(1), isIndex)) return index.arg(1) - 1;
  if (index.is(Op::Sub) && !contains(index.arg(0), isIndex)) return index.arg(0);
  in.error("layout", fmt::format("cannot tell how large the layout's index '{}' grows", describe(index)));
}

/// A tensor whose accesses are redirected to a view of it.
struct Redirect {
  Buffer tensor, view;
  IndexMap* map = nullptr;
  Exprs physical;
};

Expr redirect(Interpreter& in, const Redirect& to, const Exprs& indices) {
  if (!to.map) return addressOf(to.view, indices);
  size_t leading = indices.size() - to.map->vars.size();
  ExprMap values = bindVars(*to.map, std::span(indices).subspan(leading));
  Expr offset = makeInt(0, to.view->shape[0].type());
  for (size_t axis = 0; axis < leading; ++axis) offset = offset * to.tensor->shape[axis] + indices[axis];
  for (size_t axis = 0; axis < to.physical.size(); ++axis)
    offset = offset * to.physical[axis] + applyMap(in, to.map->results[axis], values);
  // The logical bounds decide, so an index outside them goes outside the view.
  return addressOf(to.view, {select(isInside(Facts(), to.tensor, indices), offset, makeInt(-1, offset.type()))});
}

Box boxOf(const Region& region) {
  Box box{region.buffer, region.origin};
  for (int64_t extent : region.extent) box.extent.push_back(makeInt(extent));
  return box;
}

std::vector<Redirect> redirectsOf(Interpreter& in, const Launch& launch) {
  std::vector<Redirect> all;
  for (const auto& [tensor, map] : launch.globalLayouts) {
    Facts facts;
    for (size_t axis = 0; axis < map->vars.size(); ++axis)
      facts.bindRange(map->vars[axis], {0, asInt(map->shape[axis]).value_or(INT32_MAX) - 1});
    Redirect& to = all.emplace_back(Redirect{tensor, tensor, map});
    Expr total = makeInt(1, DType::I64), needed = total;
    for (const Expr& index : map->results)
      to.physical.push_back(Facts().simplify(greatest(in, index, *map, facts) + 1));
    for (const Expr& extent : to.physical) needed = needed * extent;
    for (size_t axis = 0; axis < tensor->shape.size(); ++axis) {
      total = total * tensor->shape[axis];
      if (axis + map->vars.size() < tensor->shape.size()) needed = needed * tensor->shape[axis];
    }
    if (asInt(needed - total).value_or(0) > 0)
      in.error("layout", fmt::format("the layout of '{}' spreads over {} elements, but the tensor has {}", tensor->name,
                                     describe(needed), describe(total)));
    to.view = makeBuffer({.name = tensor->name + "_flat",
                          .type = tensor->type,
                          .shape = {asInt(total) ? makeInt(*asInt(total)) : total},
                          .base = storageOf(tensor),
                          .loc = tensor->loc});
  }
  for (const auto& [tensor, value] : launch.safeValues) {
    auto to = std::ranges::find(all, tensor, &Redirect::tensor);
    if (to == all.end()) to = all.insert(to, {tensor, tensor});
    BufferNode node = *to->view;
    node.base = storageOf(tensor);
    node.pointer = {};
    node.safeValue = value;
    to->view = makeBuffer(std::move(node));
  }
  return all;
}

}  // namespace

Value makeIndexMap(Interpreter& in, const Value& shape, const Value& function, bool isFragment, int64_t replicas) {
  auto* map = in.make<IndexMap>();
  map->isFragment = isFragment;
  map->shape = toShape(in, shape, "a layout's extent");
  map->replicas = replicas;
  if (replicas < 1 || replicas > 1024) in.raise("ValueError", "'replicate' must lie between 1 and 1024");
  Values args;
  for (size_t axis = 0; axis < map->shape.size(); ++axis)
    args.push_back(fromExpr(in, map->vars.emplace_back(makeVar(fmt::format("i{}", axis)))));
  if (replicas > 1) args.push_back(fromExpr(in, map->replica = makeVar("replica")));
  Restore builder(in.builder, static_cast<Builder*>(nullptr));
  Value result = in.call(function, args);
  for (const Value& item : result.as<Sequence>() ? itemsOf(in, result) : Values{result})
    if (!isFragment || map->results.empty()) map->results.push_back(toIndex(in, item, "a layout's index"));
  if (map->results.empty()) in.expected("indices from the layout's function", result);
  return map;
}

std::optional<Layout> fitLayout(Interpreter& in, const IndexMap& map, const Exprs& shape) {
  if (map.shape.size() != shape.size())
    in.error("layout",
             fmt::format("the T.Fragment has shape {}, but is used for {}", describe(map.shape), describe(shape)));
  if (in.options.target.platform == Platform::Cpu) return std::nullopt;
  Shape extents;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    auto wanted = asInt(shape[axis]), given = asInt(map.shape[axis]);
    if (!wanted || !given || *wanted > *given || *given < 1 || *given > 1 << 16) return std::nullopt;
    extents.push_back(*given);
    if (product(extents) * map.replicas > 1 << 18) return std::nullopt;
  }
  bool named = true;  // Each element has a constant thread, which is not negative.
  int64_t threads = 0;
  auto layout = fitFragment(extents, map.replicas, [&](const Shape& element, int64_t replica) {
    ExprMap values;
    for (size_t axis = 0; axis < element.size(); ++axis) values[map.vars[axis]] = makeInt(element[axis]);
    if (map.replica) values[map.replica] = makeInt(replica);
    auto thread = asInt(substitute(map.results[0], values));
    named = named && thread >= 0;
    int64_t number = std::clamp<int64_t>(thread.value_or(0), 0, INT32_MAX);
    threads = std::max(threads, number + 1);
    return number;
  });

  Launch& launch = *in.builder->launch;
  launch.countsThreads = true;

  if (threads > launch.kernel.threads)
    in.error("layout",
             fmt::format("the T.Fragment uses {} threads, but the kernel has {}", threads, launch.kernel.threads));
  // Padding may take a fitted layout past the last thread.
  if (!layout || !named || layout->firstThread + layout->size(Hardware::Thread) > launch.kernel.threads)
    return std::nullopt;
  return layout;
}

bool copyByLayout(Interpreter& in, const Box& source, const Box& destination, const Value& layout, bool async) {
  if (layout.isNone()) return false;
  auto* given = layout.as<IndexMap>();
  if (!given || !given->isFragment) in.expected("a T.Fragment for 'loop_layout'", layout);
  // The copy's loop has no axes of extent 1.
  IndexMap map = *given;
  for (size_t axis = map.shape.size(); axis-- > 0;) {
    if (!isInt(map.shape[axis], 1) || map.shape.size() == 1) continue;
    map.results[0] = substitute(map.results[0], {{map.vars[axis], makeInt(0)}});
    map.shape.erase(map.shape.begin() + axis);
    map.vars.erase(map.vars.begin() + axis);
  }
  Builder& builder = *in.builder;
  Block block = builder.capture([&] {
    forEachPair(in, source, destination,
                [&](const Expr& value, const Expr& place) { builder.emit(Store{place, value, async}); });
  });
  if (!block.back().as<Parallel>()) return false;
  Parallel loop = *block.back().as<Parallel>();
  loop.layout = fitLayout(in, map, loop.extents);
  if (!loop.layout) {
    if (in.options.target.platform != Platform::Cpu)
      in.diagnostics.warn(in.loc, "layout",
                          "this copy's 'loop_layout' is ignored: its thread is not a sum of digits of the indices");
    return false;
  }
  block.back() = Stmt(std::move(loop), in.loc);
  builder.splice(block);
  return true;
}

Block applyAnnotations(Interpreter& in, const Block& body) {
  Builder& builder = *in.builder;
  std::vector<Redirect> all = redirectsOf(in, *builder.launch);
  if (all.empty()) return body;
  auto find = [&](const Buffer& buffer) {
    auto found = std::ranges::find(all, buffer, &Redirect::tensor);
    return found == all.end() ? nullptr : &*found;
  };
  Restore loc(in.loc, in.loc);
  Restore checks(builder.checksScope, false);
  Block expanded = rewrite(body, [&](const Stmt& stmt) -> std::optional<Block> {
    bool permuted = false;
    forEachRegion(stmt, [&](const Region& region) { permuted |= find(region.buffer) && find(region.buffer)->map; });
    if (!permuted)
      return Block{mapRegions(stmt, [&](Region region) {
        if (const Redirect* to = find(region.buffer)) region.buffer = to->view;
        return region;
      })};
    in.loc = stmt.loc();
    const auto* copy = stmt.as<Copy>();
    const auto* fill = stmt.as<Fill>();
    if (!fill && (!copy || copy->engine != CopyEngine::Threads))
      in.error("layout",
               "a tensor that has a T.Layout can be indexed, copied with T.copy and filled, but not used here");
    Box destination = boxOf(copy ? copy->destination : fill->destination);
    return builder.capture([&] {
      forEachPair(in, copy ? boxOf(copy->source) : destination, destination, [&](const Expr& value, const Expr& place) {
        builder.emit(Store{place, copy ? value : fill->value});
      });
    });
  });
  return rewriteExprs(expanded, [&](const Expr& expr) {
    const Redirect* to = expr.buffer() ? find(expr.buffer()) : nullptr;
    if (!to) return expr;
    Expr place = redirect(in, *to, expr.args());
    return expr.is(Op::Load) ? load(place) : place;
  });
}

}  // namespace tlc::python
