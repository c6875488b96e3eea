// Sizes, tensor types, allocations, views and annotations.

#include <algorithm>

#include "Builder.h"
#include "tlc/ir/Ops.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

using In = Interpreter&;
using Args = const Bound&;

std::string nameFor(In in, std::string_view otherwise) {
  return in.nameHint.empty() ? std::string(otherwise) : in.nameHint;
}

Tensor& toTensor(In in, const Value& value) {
  if (!value.as<Tensor>()) in.expected("a whole buffer", value);
  return *value.as<Tensor>();
}

Value oneOrAll(In in, Values items) { return items.size() == 1 ? items[0] : in.tuple(std::move(items)); }

Value constants(In in, Args a) {
  if (!a[0].as<String>())  // `tirx.const(value, dtype)`
    return a[1].isNone() ? fromExpr(in, toExpr(in, a[0])) : castValue(in, a[0], toType(in, a[1]));
  std::vector<std::string> names = splitWords(str(in, a[0]), ", \t\n"), missing;
  Values values;
  for (const std::string& name : names) {
    if (auto value = in.binding(name))
      values.push_back(*value);
    else if (in.standInForConstant)
      values.push_back(in.standInForConstant(name));
    else
      missing.push_back(name);
  }
  if (missing.empty()) return oneOrAll(in, std::move(values));
  for (const std::string& name : in.constants)
    if (std::ranges::count(missing, name) == 0 && !in.binding(name)) missing.push_back(name);
  failUnbound(in, missing);
}

Value dynamic(In in, Args a) {
  Values sizes;
  for (const std::string& name : splitWords(toText(in, a[0], "the names of sizes"), ", \t\n"))
    sizes.push_back(dynamicSize(in, name, a[1].isNone() ? DType::I32 : toType(in, a[1]).element));
  return oneOrAll(in, std::move(sizes));
}

TensorType* tensorType(In in, const Value& shape, const Value& dtype, const Value& strides) {
  auto* type = in.make<TensorType>();
  auto items = [&](const Value& list) { return list.isNumber() || isRunTime(list) ? Values{list} : itemsOf(in, list); };
  type->shape = items(shape);
  if (!strides.isNone()) type->strides = items(strides);
  type->type = in.type(dtype.isNone() ? VectorType() : toType(in, dtype));
  return type;
}

Value empty(In in, Args a) {
  Builder& builder = programOf(in, "T.empty");
  if (builder.launch) in.error("output", "T.empty belongs before the kernel that fills it");
  Values shape = a.rest.positional;
  Value dtype = a[0];
  if (shape.size() > 1 && shape.back().as<String>()) dtype = shape.back(), shape.pop_back();
  Value extents = a.given[1] ? a[1] : shape.size() == 1 ? shape[0] : in.tuple(shape);
  Tensor* tensor = makeGlobal(in, nameFor(in, "output"), *tensorType(in, extents, dtype, {}));
  builder.outputs.push_back(tensor->buffer);
  return tensor;
}

Tensor* allocate(In in, const Value& shape, const Value& dtype, const std::string& scope) {
  if (scope == "global") {
    Builder& builder = programOf(in, "T.alloc_global");
    Tensor* tensor = makeGlobal(in, nameFor(in, "scratch"), *tensorType(in, shape, dtype, {}));
    if (builder.launch && std::ranges::any_of(tensor->buffer->shape, [](const Expr& size) { return !asInt(size); }))
      in.error("scope", "global scratch of dynamic size is allocated before 'with T.Kernel(...)'");
    builder.program.workspace.push_back(tensor->buffer);
    return tensor;
  }
  Builder& builder = kernelOf(in, "an allocation on the chip");
  VectorType type = dtype.isNone() ? VectorType() : toType(in, dtype);
  Shape extents;
  double elements = type.lanes;
  for (const Expr& extent : toShape(in, shape, "a tile's extent")) {
    extents.push_back(toInt(in, fromExpr(in, extent), "a tile's extent"));
    elements *= static_cast<double>(extents.back());
  }
  if (elements < 1 || elements > kMaxTileElements)
    in.error("limit", fmt::format("a tile has from 1 element up to the limit of {}, but this one has {}",
                                  kMaxTileElements, elements));
  if (type.lanes > 1) extents.push_back(type.lanes);
  std::string name = nameFor(in, "tile");

  if (scope == "local" || scope == "local.var")
    return in.make<Tensor>(builder.allocateLocal(name, type.element, extents), type.lanes);
  if (scope != "shared" && scope != "shared.dyn" && scope != "local.fragment")
    in.error("unsupported", fmt::format("the memory scope '{}' is not supported", scope));
  Buffer buffer =
      makeBuffer(name, type.element, scope == "local.fragment" ? Scope::Fragment : Scope::Shared, extents, in.loc);
  in.work(20);
  builder.launch->kernel.tiles.push_back({buffer});
  builder.declare(buffer.get());
  return in.make<Tensor>(buffer, type.lanes);
}

Value allocateByName(In in, Args a) {
  std::string_view kind = a.name.substr(6);
  std::string scope(kind == "fragment" ? "local.fragment" : kind == "buffer" ? "global" : kind);
  return allocate(in, a[0], a[1], a[2].isNone() ? scope : toText(in, a[2], "a scope"));
}

Value allocateVariable(In in, Args a) {
  Tensor* variable = allocate(in, 1, a[0], "local");
  variable->isVariable = true;
  Value initial = a[1];
  for (const Value& extra : a.rest.positional)
    if (!extra.as<String>()) initial = extra;
  storeThrough(in, variable, initial.isNone() ? 0 : initial);
  return variable;
}

Value allocateReducer(In in, Args a) {
  constexpr std::pair<std::string_view, AtomicOp> kOps[] = {{"sum", AtomicOp::Add},  {"max", AtomicOp::Max},
                                                            {"min", AtomicOp::Min},  {"bitand", AtomicOp::And},
                                                            {"bitor", AtomicOp::Or}, {"bitxor", AtomicOp::Xor}};
  std::string name = a[2].isNone() ? "sum" : str(in, a[2]);
  const auto* row = std::ranges::find(kOps, name, &std::pair<std::string_view, AtomicOp>::first);
  if (row == std::end(kOps))
    in.raise("ValueError", fmt::format("a reducer's op is sum, max, min, bitand, bitor or bitxor, not '{}'", name));
  Tensor* reducer = allocate(in, a[0], a[1], "local.fragment");
  if (name[0] == 'b' && isFloat(reducer->buffer->type)) in.raise("TypeError", fmt::format("'{}' takes integers", name));
  in.builder->launch->reducers.emplace_back(reducer->buffer, row->second);
  return reducer;
}

Value initialiseReducer(In in, Args a) {
  Box box = toBox(in, a[0], "T.reducer_init");
  auto op = reducerOf(in, box.buffer);
  if (!op) in.error("reducer", fmt::format("'{}' is not from T.alloc_reducer", box.buffer->name));
  DType type = box.buffer->type;
  fillBox(*in.builder, box, a[1].isNone() ? identityOf(combinerOf(*op), type) : toExpr(in, a[1], type));
  return {};
}

Value makeTensor(In in, Args a) {
  Builder& builder = programOf(in, "T.make_tensor");
  const TensorType& type = *tensorType(in, a[1], a[2], a[3]);
  Expr address = a[0].as<Tensor>() && !isRunTime(a[0]) ? placeOf(a[0]) : toExpr(in, a[0]);
  if (isFloat(address.type()) || bitsOf(address.type()) != 64) in.expected("a T.ptr or a 64-bit global address", a[0]);
  auto isPointer = [&](const Param& param) { return param.kind == ParamKind::Pointer && param.var == address; };
  bool typed = std::ranges::count(builder.typedPointers, address, &std::pair<Expr, Buffer>::first) > 0;
  if (!builder.launch && !typed && std::ranges::any_of(builder.program.params, isPointer)) {
    Tensor* tensor = makeGlobal(in, address.name(), type);
    builder.typedPointers.emplace_back(address, tensor->buffer);
    return tensor;
  }
  if (address.is(Op::Address)) address = builder.let(address, "address");
  return makeGlobal(in, nameFor(in, "tensor"), type, builder.freeze(cast(DType::U64, address), "address"));
}

Value view(In in, Args a) {
  Tensor& source = toTensor(in, a[0]);
  const Buffer& old = source.buffer;
  VectorType type = a[2].isNone() ? VectorType{old->type, source.lanes} : toType(in, a[2]);
  BufferNode node{.name = nameFor(in, old->name + "_view"),
                  .type = type.element,
                  .scope = old->scope,
                  .base = storageOf(old),
                  .loc = in.loc};
  node.shape = toShape(in, a[1].isNone() ? in.attribute(a[0], "shape") : a[1], "a view's extent");
  if (type.lanes > 1) node.shape.push_back(makeInt(type.lanes));
  auto bits = [](const BufferNode& buffer) {
    Expr total = makeInt(bitsOf(buffer.type), DType::I64);
    for (const Expr& extent : buffer.shape) total = total * extent;
    return total;
  };
  bool isStatic = std::ranges::all_of(node.shape, [](const Expr& extent) { return asInt(extent).has_value(); });
  if (asInt(bits(node) - bits(*old)).value_or(0) != 0 || (old->scope != Scope::Global && !isStatic))
    in.error("view",
             fmt::format("a view must have the bits of its buffer, but {} of {} differs from '{}', {} of {}",
                         describe(node.shape), nameOf(node.type), old->name, describe(old->shape), nameOf(old->type)));
  if (!old->strides.empty())
    in.error("view", fmt::format("'{}' has strides of its own, so it cannot be viewed", old->name));
  for (Expr& extent : node.shape) extent = widenSizes(extent);
  return in.make<Tensor>(makeBuffer(std::move(node)), type.lanes);
}

/// A type; or with `data=other.data`, a view of that buffer.
Value tensor(In in, Args a) {
  TensorType* type = tensorType(in, a[0], a[1], a[3]);
  if (a[2].isNone()) return type;
  if (a[2].as<Tensor>() && a[3].isNone()) return view(in, {.values = {a[2], a[0], type->type}});
  return makeTensor(in, {.values = {a[2], a[0], type->type, a[3]}});
}

Dict& toDict(In in, const Value& value) {
  if (!value.as<Dict>()) in.expected("a dict keyed by buffers", value);
  return *value.as<Dict>();
}

Value annotateLayout(In in, Args a) {
  Launch& launch = *kernelOf(in, "T.annotate_layout").launch;
  Dict& layouts = toDict(in, a[0]);
  for (size_t i = 0; i < layouts.keys.size(); ++i) {
    Buffer buffer = toTensor(in, layouts.keys[i]).buffer;
    Value layout = layouts.values[i];
    if (layout.as<Function>()) layout = makeIndexMap(in, in.attribute(layouts.keys[i], "shape"), layout, false, 1);
    auto* map = layout.as<IndexMap>();
    if (buffer->scope == Scope::Global) {
      if (!map || map->isFragment || map->vars.size() > buffer->shape.size() || !buffer->strides.empty())
        in.error("layout", fmt::format("the layout of the tensor '{}' must be a T.Layout of its shape", buffer->name));
      launch.globalLayouts.emplace_back(buffer, map);
    } else if (Tile* tile = launch.kernel.findTile(buffer);
               buffer->scope == Scope::Fragment && map && map->isFragment) {
      auto fitted = fitLayout(in, *map, buffer->shape);
      if (fitted && tile && !buffer->base && !reducerOf(in, buffer))
        tile->layout = fitted;
      else
        in.diagnostics.remark(in.loc, "layout",
                              fmt::format("the layout of '{}' is ignored, and inferred instead", buffer->name));
    }
  }
  return {};
}

Value annotateSafeValue(In in, Args a) {
  Launch& launch = *kernelOf(in, "T.annotate_safe_value").launch;
  Dict& values = toDict(in, a[0]);
  for (size_t i = 0; i < values.keys.size(); ++i) {
    Buffer buffer = toTensor(in, values.keys[i]).buffer;
    Expr value = toExpr(in, values.values[i], buffer->type);
    if (readsMemory(value)) in.error("run-time-value", "a safe value cannot be read from memory");
    if (buffer->scope == Scope::Global) launch.safeValues.emplace_back(buffer, value);
  }
  return {};
}

Value annotateAliases(In in, Args a) {
  for (const Value& each : a.rest.positional)
    programOf(in, "this annotation").aliased.push_back(toTensor(in, each).buffer);
  return {};
}

Value threadState(In in, Args a) {
  Builder& builder = kernelOf(in, "a random number");
  auto [entry, added] = builder.launch->state.try_emplace(str(in, a[0]));
  if (added) {
    Buffer buffer = makeBuffer(entry->first, toType(in, a[1]).element, Scope::Local, {1}, in.loc);
    builder.declare(buffer.get());
    builder.launch->prologue.emplace_back(Alloc{buffer}, in.loc);
    builder.launch->prologue.emplace_back(Store{addressOf(buffer, {makeInt(0)}), makeNumber(0, buffer->type)}, in.loc);
    entry->second = in.make<Tensor>(buffer);
  }
  return entry->second;
}

constexpr Native kBuiltins[] = {
    {"const", "name dtype?", constants},
    {"dynamic symbolic", "name dtype?", dynamic},
    {"Tensor Buffer SharedBuffer FragmentBuffer LocalBuffer", "shape dtype? data? strides? **", tensor},
    {"StridedTensor", "shape strides dtype? **",
     [](In in, Args a) -> Value { return tensorType(in, a[0], a[2], a[1]); }},
    {"ptr handle", "* **", [](In in, Args) { return in.libraryValue("tilelang.language", "ptr"); }},
    {"dtype DataType", "value", [](In in, Args a) { return in.type(toType(in, a[0])); }},
    {"empty", "* dtype? shape?", empty},
    {"alloc_shared alloc_fragment alloc_local alloc_global alloc_buffer", "shape dtype? scope?", allocateByName},
    {"alloc_var", "dtype * init? scope?", allocateVariable},
    {"alloc_reducer", "shape dtype op? replication?", allocateReducer},
    {"reducer_init", "reducer init?", initialiseReducer},
    {"reducer_update", "target value",
     [](In in, Args a) { return updateReducer(in, toPlace(in, a[0], "T.reducer_update"), toExpr(in, a[1])), Value(); }},
    {"make_tensor make_tensor_from_addr", "ptr shape dtype? strides? storage_scope?", makeTensor},
    {"view reshape", "src shape? dtype?", view},
    {"address_of access_ptr", "base * **",
     [](In in, Args a) {
       Expr place = toPlace(in, a[0], "an address");
       Exprs indices = place.args();
       for (const auto& [keyword, value] : a.rest.keywords) {
         if (keyword != "offset") continue;
         Expr carry = toIndex(in, value, "an offset");
         for (size_t axis = indices.size(); axis-- > 0 && !isInt(carry, 0);) {
           Expr sum = indices[axis] + carry;
           indices[axis] = axis == 0 ? sum : sum % place.buffer()->shape[axis];
           carry = sum / place.buffer()->shape[axis];
         }
       }
       return fromExpr(in, addressOf(place.buffer(), indices));
     }},
    {"Layout", "shape forward_fn", [](In in, Args a) { return makeIndexMap(in, a[0], a[1], false, 1); }},
    {"Fragment", "shape forward_fn? forward_thread_fn? replicate? forward_index_fn?",
     [](In in, Args a) {
       return makeIndexMap(in, a[0], a[a[1].isNone() ? 2 : 1], true,
                           a[3].isNone() ? 1 : toInt(in, a[3], "'replicate'"));
     }},
    {"annotate_layout", "layout_map", annotateLayout},
    {"annotate_safe_value", "safe_value_map", annotateSafeValue},
    {"annotate_restrict_buffers", "*", annotateAliases},
    {"_store", "element value",
     [](In in, Args a) {
       Value target =
           toLanes(in, a[0]).size() > 1 ? reference(in, a[0]) : fromExpr(in, load(toPlace(in, a[0], "a result")));
       return storeThrough(in, target, a[1]), Value();
     }},
    {"_thread_state", "name dtype", threadState},
};

}  // namespace

void failUnbound(Interpreter& in, const std::vector<std::string>& names) {
  std::string flags;
  for (const std::string& name : names) flags += fmt::format(" -D {}=...", name);
  in.error("unbound", fmt::format("{} {} no value; add{}", quoteAll(names), names.size() == 1 ? "has" : "have", flags));
}

std::span<const Native> memoryBuiltins() { return kBuiltins; }

}  // namespace tlc::python
