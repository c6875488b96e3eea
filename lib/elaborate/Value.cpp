#include "Value.h"

#include <algorithm>
#include <charconv>

#include "Builder.h"
#include "Module.h"

namespace tlc::python {

Value Object::call(Interpreter& in, Arguments& /*args*/) { in.expected("something to call", this); }
Value Object::item(Interpreter& in, const Value& /*index*/) { in.expected("something to index", this); }
void Object::setItem(Interpreter& in, const Value& /*index*/, const Value& /*value*/) {
  in.expected("a buffer, list or dict to assign to", this);
}

std::optional<VectorType> parseType(std::string_view name) {
  if (name.starts_with("torch.")) name.remove_prefix(6);
  if (auto scalar = parseDType(name)) return VectorType{*scalar};
  size_t mark = name.rfind('x');
  int lanes = 0;
  if (mark == std::string_view::npos || std::from_chars(name.begin() + mark + 1, name.end(), lanes).ptr != name.end())
    return std::nullopt;
  auto element = parseDType(name.substr(0, mark));
  if (!element || lanes < 1 || lanes > 64) return std::nullopt;
  return VectorType{*element, lanes};
}

std::optional<Value> String::attribute(Interpreter& in, const std::string& name) {
  auto type = parseType(text);
  if (!type) return std::nullopt;
  if (name == "bits") return bitsOf(type->element);
  if (name == "lanes") return type->lanes;
  if (name == "bytes" || name == "itemsize") return bytesOf(type->element, type->lanes);
  if (name == "is_floating_point") return isFloat(type->element);
  if (name == "dtype") return this;
  if (name == "as_torch" || name == "with_lanes" || name.starts_with("is_float"))
    if (auto method = in.library("tilelang.language")->global(in, "_dtype_" + name))
      return in.make<Method>(this, *method);
  return std::nullopt;
}

Value String::call(Interpreter& in, Arguments& args) {
  auto type = parseType(text);
  if (!type) return Object::call(in, args);
  if (args.positional.empty())
    return dynamicSize(in, in.nameHint.empty() ? fmt::format("size{}", in.sizes.size()) : in.nameHint, type->element);
  if (args.positional.size() == 1) return castValue(in, args.positional[0], *type);
  if (args.positional.size() != type->lanes) in.raise("TypeError", fmt::format("a cast to {} takes one value", text));
  Exprs lanes;
  for (const Value& lane : args.positional) lanes.push_back(toExpr(in, lane, type->element));
  return fromLanes(in, lanes);
}

std::string IntRange::repr() const {
  return step == 1 ? fmt::format("range({}, {})", start, stop) : fmt::format("range({}, {}, {})", start, stop, step);
}

Int IntRange::size() const {
  Int span = step > 0 ? Int{stop} - start : Int{start} - stop, stride = step > 0 ? Int{step} : -Int{step};
  return span <= 0 ? 0 : (span + stride - 1) / stride;
}

std::optional<Value> IntRange::attribute(Interpreter& /*in*/, const std::string& name) {
  if (name != "start" && name != "stop" && name != "step") return std::nullopt;
  return name == "start" ? start : name == "stop" ? stop : step;
}

std::optional<Value> Slice::attribute(Interpreter& /*in*/, const std::string& name) {
  if (name != "start" && name != "stop" && name != "step") return std::nullopt;
  return name == "start" ? start : name == "stop" ? stop : step;
}

Variable* Environment::find(const std::string& name) {
  for (Environment* each = this; each; each = each->parent)
    if (auto found = each->variables.find(name); found != each->variables.end()) return &found->second;
  return nullptr;
}

std::optional<Value> Unavailable::attribute(Interpreter& in, const std::string& name) {
  if (library) {
    if (name == "language" || name == "tir" || name == "tirx") return in.library("tilelang.language");
    if (auto value = library->attribute(in, name)) return value;
  }
  auto* inner = in.make<Unavailable>(path + "." + name, reason);
  inner->library = library;
  return inner;
}

void Unavailable::refuse(Interpreter& in) const {
  in.error("unavailable", fmt::format("'{}' cannot be used while compiling: {}", path, reason));
}

Value unwrapped(const Value& value) {
  auto* instance = value.as<Instance>();
  return instance && instance->payload ? *instance->payload : value;
}

std::string typeName(const Value& value) {
  switch (value.tag()) {
    case Value::Tag::None: return "NoneType";
    case Value::Tag::Bool: return "bool";
    case Value::Tag::Int: return "int";
    case Value::Tag::Float: return "float";
    default: return value.object()->typeName();
  }
}

}  // namespace tlc::python
