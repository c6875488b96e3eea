// Buffers and regions: indexing, loads and stores.

#include <algorithm>

#include "Builder.h"
#include "Module.h"
#include "tlc/ir/Atomics.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

constexpr int64_t kMostLanes = 256;

/// An extent of 0 does not excuse the others, since strides are made of them.
void checkElements(Interpreter& in, const Exprs& shape) {
  double elements = 1;
  for (const Expr& extent : shape) elements *= static_cast<double>(std::max<int64_t>(asInt(extent).value_or(1), 1));
  if (elements >= 0x1p56)
    in.error("limit", fmt::format("the shape {} reaches the limit of 2^56 elements", describe(shape)));
}

Values indexList(const Value& index) {
  auto* tuple = index.as<Sequence>();
  return tuple ? tuple->items : Values{index};
}

bool isNegative(Interpreter& in, const Expr& index) {
  if (auto constant = asInt(index)) return *constant < 0;
  auto lowers = [](const Expr& part) { return part.is(Op::Sub) || part.is(Op::Neg) || asInt(part).value_or(0) < 0; };
  return in.builder && contains(index, lowers) && in.builder->facts.range(index).max < 0;
}

/// An index that is provably negative counts from the end.
Expr wrapped(Interpreter& in, const Expr& index, const Expr& extent) {
  return isNegative(in, index) ? index + extent : index;
}

/// Narrows one axis of a box, and says whether the index was a slice.
bool narrow(Interpreter& in, Box& box, size_t axis, const Value& index) {
  Expr extent = box.extent[axis];
  auto* slice = index.as<Slice>();
  if (!slice) {
    Exprs lanes = index.as<Scalar>() ? index.as<Scalar>()->lanes : Exprs(1);
    Expr first = toIndex(in, lanes.size() > 1 ? fromExpr(in, lanes[0]) : index, "an index");
    box.origin[axis] = box.origin[axis] + wrapped(in, first, extent);
    box.extent[axis] = makeInt(lanes.size());
    return lanes.size() > 1;
  }
  if (!slice->step.isNone() && toInt(in, slice->step, "a slice's step") != 1)
    in.error("unsupported", "a slice of a buffer cannot have a step");
  Expr start = slice->start.isNone() ? makeInt(0) : toIndex(in, slice->start, "a slice's start");
  Expr stop = slice->stop.isNone() ? extent : toIndex(in, slice->stop, "a slice's end");
  // A window such as `-1:17` is a halo; `-4:` and `-4:-2` count from the end.
  if (asInt(stop).value_or(0) < 0) stop = stop + extent;
  if (asInt(start).value_or(0) < 0 && (slice->stop.isNone() || (slice->stop.isInt() && slice->stop.integer() < 0)))
    start = start + extent;
  Expr length = Facts().simplify(stop - start);
  if (asInt(length).value_or(0) < 0)
    in.raise("IndexError", fmt::format("the slice {}:{} ends before it starts", describe(start), describe(stop)));
  box.origin[axis] = box.origin[axis] + start;
  box.extent[axis] = asInt(length) ? makeInt(*asInt(length)) : length;
  return true;
}

/// Whether the index is a vector that no slice can stand for: it has gaps, or only some lanes count from the end.
bool isScattered(Interpreter& in, const Value& index) {
  auto* vector = index.as<Scalar>();
  if (!vector || vector->lanes.size() == 1) return false;
  const Exprs& lanes = vector->lanes;
  for (size_t lane = 1; lane < lanes.size(); ++lane)
    if (isFloat(lanes[0].type()) || !isInt(Facts().simplify(lanes[lane] - lanes[0]), lane)) return true;
  return isNegative(in, lanes.front()) && !isNegative(in, lanes.back());
}

/// One element for each lane of the vectors among the indices.
Value gather(Interpreter& in, const Tensor& tensor, const Box& box, const std::vector<size_t>& axes,
             const Values& indices) {
  if (tensor.lanes > 1) in.error("unsupported", "a buffer of vectors cannot be indexed by a vector");
  return lanewise(in, indices, [&](Exprs lanes) {
    Exprs at = box.origin;
    for (size_t i = 0; i < axes.size(); ++i) {
      Expr index = toIndex(in, fromExpr(in, lanes[i]), "an index");
      at[axes[i]] = at[axes[i]] + wrapped(in, index, box.extent[axes[i]]);
    }
    return load(box.buffer, at);
  });
}

/// Applies indices to those axes of a box: an element's load, or a region.
Value subscript(Interpreter& in, Tensor& tensor, Box box, const std::vector<size_t>& axes, Values indices) {
  auto dots = std::ranges::find_if(indices, [&](const Value& index) { return index.is(in.ellipsis()); });
  if (dots != indices.end() && indices.size() <= axes.size() + 1) {
    size_t count = axes.size() + 1 - indices.size();
    indices.insert(indices.erase(dots), count, in.make<Slice>(Value(), Value(), Value()));
  }
  if (indices.empty() && axes.size() == 1 && isInt(box.extent[axes[0]], 1)) indices = {0};
  if (indices.size() != axes.size())
    in.error("rank", fmt::format("'{}' has {} dimension{}, but is given {} ind{}", tensor.buffer->name, axes.size(),
                                 axes.size() == 1 ? "" : "s", indices.size(), indices.size() == 1 ? "ex" : "ices"));
  if (std::ranges::any_of(indices, [&](const Value& index) { return isScattered(in, index); }))
    return gather(in, tensor, box, axes, indices);
  std::vector<size_t> sliced;
  for (size_t i = 0; i < axes.size(); ++i)
    if (narrow(in, box, axes[i], indices[i])) sliced.push_back(axes[i]);
  if (!sliced.empty()) {
    checkElements(in, box.extent);
    auto* region = in.make<SliceOf>(&tensor, std::move(box));
    region->axes = std::move(sliced);
    return region;
  }
  for (Expr& index : box.origin)
    if (countNodes(index) > kMaxExpressionNodes) index = kernelOf(in, "this index").let(index, "index");
  Exprs lanes;
  for (const Expr& place : placesOf(in, box)) lanes.push_back(load(place));
  return fromLanes(in, std::move(lanes));
}

Box wholeBox(const Buffer& buffer) { return {buffer, Exprs(buffer->shape.size(), makeInt(0)), buffer->shape}; }

std::vector<size_t> firstAxes(size_t count) {
  std::vector<size_t> axes;
  while (axes.size() < count) axes.push_back(axes.size());
  return axes;
}

Value tupleOf(Interpreter& in, const Exprs& extents, size_t count) {
  Values items;
  for (size_t axis = 0; axis < count; ++axis)
    items.push_back(asInt(extents[axis]) ? Value(*asInt(extents[axis])) : fromExpr(in, extents[axis]));
  return in.list(std::move(items));
}

/// In a parallel loop, `r[i] = op(r[i], x)` on a reducer is an update by x. Null for any other store.
Expr reducerOperand(Interpreter& in, const Expr& place, const Expr& value) {
  auto op = reducerOf(in, place.buffer());
  if (!op || !in.builder->inParallel()) return {};
  auto bare = [](const Expr& expr) { return expr.is(Op::Cast) ? expr.arg(0) : expr; };
  Expr combined = bare(value);
  if (combined.is(Op::Sub) && *op == AtomicOp::Add && bare(combined.arg(0)) == load(place))
    return apply(Op::Neg, {combined.arg(1)});
  for (size_t side = 0; side < 2 && combined.is(combinerOf(*op)); ++side)
    if (bare(combined.arg(side)) == load(place)) return combined.arg(1 - side);
  return {};
}

}  // namespace

Exprs placesOf(Interpreter& in, const Box& box) {
  Shape extent = toRegion(in, box, "a region that is used as a value").extent;
  if (std::ranges::any_of(extent, [](int64_t each) { return each > kMostLanes; }) || product(extent) > kMostLanes ||
      product(extent) < 1)
    in.error("unsupported",
             fmt::format("a region of '{}' that is used as a value must have 1 to {} elements; use T.copy "
                         "or T.Parallel",
                         box.buffer->name, kMostLanes));
  Exprs places;
  for (int64_t element = 0; element < product(extent); ++element) {
    Exprs indices = box.origin;
    for (int64_t axis = extent.size(), rest = element; axis-- > 0; rest /= extent[axis])
      indices[axis] = indices[axis] + rest % extent[axis];
    places.push_back(addressOf(box.buffer, std::move(indices)));
  }
  return places;
}

std::optional<Value> Tensor::attribute(Interpreter& in, const std::string& name) {
  if (name == "shape") return tupleOf(in, buffer->shape, rank());
  if (name == "strides") return tupleOf(in, stridesOf(buffer), rank());
  if (name == "dtype") return in.type({buffer->type, lanes});
  if (name == "name") return in.string(buffer->name);
  if (name == "ndim") return rank();
  if (name == "data" || name == "buffer") return this;
  if (name == "elem_offset") return 0;
  if (name == "_scope") {
    if (buffer->scope == Scope::Local) return in.string(isVariable ? "local.var" : "local");
    return in.string(buffer->scope == Scope::Global   ? "global"
                     : buffer->scope == Scope::Shared ? "shared.dyn"
                                                      : "local.fragment");
  }
  if (auto method = in.library("tilelang.language")->global(in, "_buffer_" + name))
    return in.make<Method>(this, *method);
  return isVariable ? in.findAttribute(item(in, 0), name) : std::nullopt;
}

Value Tensor::item(Interpreter& in, const Value& index) {
  return subscript(in, *this, wholeBox(buffer), firstAxes(rank()), indexList(index));
}

void Tensor::setItem(Interpreter& in, const Value& index, const Value& value) {
  storeThrough(in, item(in, index), value);
}

std::optional<Value> SliceOf::attribute(Interpreter& in, const std::string& name) {
  if (name == "shape") return tupleOf(in, box.extent, tensor->rank());
  if (name == "buffer") return tensor;
  if (name == "astype") return in.make<Method>(this, in.libraryValue("tilelang.language", "cast"));
  return name == "dtype" ? tensor->attribute(in, name) : std::nullopt;
}

Value SliceOf::item(Interpreter& in, const Value& index) {
  Values indices = indexList(index);
  return subscript(in, *tensor, box, indices.size() == tensor->rank() ? firstAxes(indices.size()) : axes, indices);
}

void SliceOf::setItem(Interpreter& in, const Value& index, const Value& value) {
  storeThrough(in, item(in, index), value);
}

std::optional<Value> TensorType::attribute(Interpreter& in, const std::string& name) {
  if (name == "shape") return in.list(shape);
  return name == "dtype" ? std::optional(type) : std::nullopt;
}

Expr placeOf(const Value& value) {
  if (auto* tensor = value.as<Tensor>()) return addressOf(tensor->buffer, wholeBox(tensor->buffer).origin);
  if (auto* slice = value.as<SliceOf>()) return addressOf(slice->box.buffer, slice->box.origin);
  auto* scalar = value.as<Scalar>();
  return scalar && scalar->lanes[0].buffer() ? addressOf(scalar->lanes[0].buffer(), scalar->lanes[0].args()) : Expr();
}

Expr toPlace(Interpreter& in, const Value& value, std::string_view what) {
  if (Expr place = placeOf(value)) return place;
  in.expected(fmt::format("a buffer, a region or an element for {}", what), value);
}

Box toBox(Interpreter& in, const Value& value, std::string_view what) {
  if (auto* tensor = value.as<Tensor>()) return wholeBox(tensor->buffer);
  if (auto* slice = value.as<SliceOf>()) return slice->box;
  Expr place = toPlace(in, value, what);
  return {place.buffer(), place.args(), {}};
}

std::optional<Region> staticRegion(const Box& box) {
  Region region{box.buffer, box.origin, Shape(box.origin.size(), 1)};
  for (size_t axis = 0; axis < box.extent.size(); ++axis) {
    if (!asInt(box.extent[axis])) return std::nullopt;
    region.extent[axis] = *asInt(box.extent[axis]);
  }
  return region;
}

Region toRegion(Interpreter& in, const Box& box, std::string_view what) {
  if (auto region = staticRegion(box)) return *region;
  in.error("run-time-value", fmt::format("{} must have compile-time constant extents, but those of '{}' are {}", what,
                                         box.buffer->name, describe(box.extent)));
}

void storeThrough(Interpreter& in, const Value& reference, const Value& value) {
  Builder& builder = kernelOf(in, "a store");
  Exprs places;
  if (auto* slice = reference.as<SliceOf>()) {
    places = placesOf(in, slice->box);
  } else {
    for (const Expr& lane : toLanes(in, reference)) places.push_back(addressOf(lane.buffer(), lane.args()));
  }
  DType type = places[0].buffer()->type;
  Exprs lanes = value.isNumber() ? Exprs{toExpr(in, value, type)} : toLanes(in, value);
  if (lanes.size() != 1 && lanes.size() != places.size())
    in.raise("TypeError", fmt::format("cannot store {} values in {} elements", lanes.size(), places.size()));
  if (places.size() > 1) {
    for (Expr& lane : lanes) lane = builder.freeze(lane, "lane");
    for (Expr& place : places) place = builder.freeze(place, "");
  }
  for (size_t i = 0; i < places.size(); ++i) {
    const Expr& lane = lanes[i % lanes.size()];
    if (Expr operand = reducerOperand(in, places[i], lane))
      updateReducer(in, places[i], operand);
    else
      builder.emit(Store{places[i], cast(type, lane)});
  }
}

std::optional<AtomicOp> reducerOf(Interpreter& in, const Buffer& buffer) {
  for (const auto& [reducer, op] : kernelOf(in, "a reducer").launch->reducers)
    if (reducer == storageOf(buffer)) return op;
  return std::nullopt;
}

Op combinerOf(AtomicOp op) { return reductionOf(op).value_or(Op::Add); }

void updateReducer(Interpreter& in, const Expr& place, const Expr& value) {
  auto op = reducerOf(in, place.buffer());
  if (!op) in.error("reducer", fmt::format("'{}' is not from T.alloc_reducer", place.buffer()->name));
  Expr operand = cast(place.buffer()->type, value);
  if (in.builder->inParallel()) return in.builder->emit(Atomic{*op, place, operand});
  in.builder->emit(Store{place, cast(operand.type(), applyPromoted(in, combinerOf(*op), {load(place), operand}))});
}

Exprs toShape(Interpreter& in, const Value& shape, std::string_view what) {
  Exprs extents;
  for (const Value& item : shape.isNumber() || isRunTime(shape) ? Values{shape} : itemsOf(in, shape)) {
    Expr extent = toIndex(in, item, what);
    if (!extent.args().empty()) extent = Facts().simplify(extent);
    if (asInt(extent).value_or(0) < 0) in.raise("ValueError", fmt::format("{} cannot be {}", what, *asInt(extent)));
    extents.push_back(extent);
  }
  if (extents.empty()) extents.push_back(makeInt(1));
  checkElements(in, extents);
  return extents;
}

Tensor* makeGlobal(Interpreter& in, const std::string& name, const TensorType& type, const Expr& pointer) {
  VectorType element = toType(in, type.type);
  BufferNode node{.name = name, .type = element.element, .scope = Scope::Global, .pointer = pointer, .loc = in.loc};
  // `int` stands for a size of its own, left to run time.
  auto sizes = [&](Values items, std::string_view kind) {
    for (size_t axis = 0; axis < items.size(); ++axis)
      if (items[axis].as<Builtin>())
        items[axis] = dynamicSize(in, fmt::format("{}_{}{}", name, kind, axis), DType::I32);
    return items;
  };
  node.shape = toShape(in, in.tuple(sizes(type.shape, "size")), "a tensor's extent");
  for (const Value& stride : sizes(type.strides, "stride"))
    node.strides.push_back(toIndex(in, stride, "a stride") * element.lanes);
  if (!node.strides.empty() && node.strides.size() != node.shape.size())
    in.error("rank",
             fmt::format("'{}' has {} dimensions, but {} strides", name, node.shape.size(), node.strides.size()));
  if (element.lanes > 1) {
    node.shape.push_back(makeInt(element.lanes));
    if (!node.strides.empty()) node.strides.push_back(makeInt(1));
  }
  for (Exprs* list : {&node.shape, &node.strides})
    for (Expr& size : *list) size = pointer ? in.builder->freeze(size, "size") : widenSizes(size);
  checkElements(in, node.shape);
  Buffer buffer = makeBuffer(std::move(node));
  if (in.builder) in.builder->declare(buffer.get());
  return in.make<Tensor>(buffer, element.lanes);
}

Value dynamicSize(Interpreter& in, const std::string& name, DType type) {
  if (!isInteger(type)) in.raise("TypeError", fmt::format("the dynamic size '{}' must have an integer type", name));
  for (const auto& [known, value] : in.sizes)
    if (known == name) return value;
  return in.sizes.emplace_back(name, fromExpr(in, makeVar(name, type > DType::I32 ? DType::I64 : DType::I32))).second;
}

Expr isInside(const Facts& facts, const Buffer& buffer, const Exprs& indices) {
  Expr inside = makeBool(true);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    Range range = facts.range(indices[axis]);
    if (range.min < 0) inside = both(inside, lessEqual(0, indices[axis]));
    if (range.max >= asInt(buffer->shape[axis]).value_or(0))
      inside = both(inside, less(indices[axis], buffer->shape[axis]));
  }
  return inside;
}

}  // namespace tlc::python
