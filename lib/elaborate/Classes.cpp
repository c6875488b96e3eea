// Classes and their instances. Dataclasses, enums and exceptions are built on these, in the library.

#include <algorithm>

#include "Builder.h"

namespace tlc::python {
namespace {

struct Property : Object {
  explicit Property(Value getter) : getter(getter) {}
  std::string typeName() const override { return "property"; }
  std::optional<Value> attribute(Interpreter& /*in*/, const std::string& name) override {
    return name == "setter" ? std::optional<Value>(this) : std::nullopt;
  }
  /// As `@name.setter`.
  Value call(Interpreter& in, Arguments& args) override {
    if (args.positional.size() != 1) return Object::call(in, args);
    setter = args.positional[0];
    return this;
  }

  Value getter, setter;
};

/// What a class's member is when it is read from `self`, an instance or the class.
Value bindMember(Interpreter& in, const Value& member, const Value& self) {
  auto* instance = self.as<Instance>();
  if (auto* property = member.as<Property>(); property && instance) return in.call(property->getter, Values{self});
  auto* function = member.as<Function>();
  if (!function || function->kind == Function::Kind::Static) return member;
  if (function->kind == Function::Kind::ClassMethod) return in.make<Method>(instance ? instance->type : self, member);
  return instance ? in.make<Method>(self, member) : member;
}

struct Super : Object {
  Super(Class* owner, Value self) : owner(owner), self(self) {}
  std::string typeName() const override { return "super"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override {
    auto* instance = self.as<Instance>();
    if (auto member = (instance ? instance->type : self.as<Class>())->inherited(name, owner))
      return bindMember(in, *member, self);
    if (name.starts_with("__init") || name == "__post_init__") return in.make<Inert>("NoneType");
    return std::nullopt;
  }

  Class* owner;
  Value self;
};

}  // namespace

std::optional<Value> Class::inherited(const std::string& name, const Class* after) const {
  for (const Class* each : order) {
    for (size_t i = 0; !after && i < each->members->keys.size(); ++i)
      if (auto* key = each->members->keys[i].as<String>(); key && key->text == name) return each->members->values[i];
    if (each == after) after = nullptr;
  }
  return std::nullopt;
}

std::optional<Value> Class::attribute(Interpreter& in, const std::string& name) {
  if (name == "__name__" || name == "__qualname__") return in.string(this->name);
  if (name == "__dict__") return members;
  if (name == "__mro__") return in.tuple(Values(order.begin(), order.end()));
  if (name == "__builtin_bases__") return in.tuple(builtinBases);
  if (auto member = inherited(name)) return bindMember(in, *member, this);
  return std::nullopt;
}

std::vector<std::string> Class::attributeNames() const {
  std::vector<std::string> names;
  for (const Class* each : order)
    for (const Value& key : each->members->keys)
      if (auto* text = key.as<String>()) names.push_back(text->text);
  return names;
}

Value Class::call(Interpreter& in, Arguments& args) {
  if (auto hook = attribute(in, "__class_call__")) return in.call(*hook, std::move(args));
  auto* instance = in.make<Instance>(this);
  if (auto initialiser = inherited("__init__"))
    in.call(bindMember(in, *initialiser, instance), std::move(args));
  else if (!args.positional.empty() || !args.keywords.empty())
    in.raise("TypeError", fmt::format("'{}' takes no arguments", name));
  return instance;
}

Value Class::item(Interpreter& in, const Value& index) {
  return in.callSpecial(this, "__class_getitem__", {index}).value_or(this);
}

std::optional<Value> Instance::attribute(Interpreter& in, const std::string& name) {
  if (auto found = fields.find(name); found != fields.end()) return found->second;
  if (auto member = type->inherited(name)) return bindMember(in, *member, this);
  if (name == "__class__") return type;
  if (name != "__dict__") return in.callSpecial(this, "__getattr__", {in.string(name)});
  auto* dict = in.make<Dict>();
  for (const auto& [key, value] : fields) dict->setItem(in, in.string(key), value);
  return dict;
}

std::vector<std::string> Instance::attributeNames() const {
  std::vector<std::string> names = type->attributeNames();
  for (const auto& entry : fields) names.push_back(entry.first);
  return names;
}

Value Instance::call(Interpreter& in, Arguments& args) {
  if (auto method = type->inherited("__call__")) return in.call(bindMember(in, *method, this), std::move(args));
  return Object::call(in, args);
}

Value Instance::item(Interpreter& in, const Value& index) {
  if (auto result = in.callSpecial(this, "__getitem__", {index})) return *result;
  return payload ? getItem(in, *payload, index) : Object::item(in, index);
}

void Instance::setItem(Interpreter& in, const Value& index, const Value& value) {
  if (!in.callSpecial(this, "__setitem__", {index, value})) Object::setItem(in, index, value);
}

std::optional<Value> Interpreter::callSpecial(const Value& object, const std::string& name, Values args) {
  auto* instance = object.as<Instance>();
  Class* type = instance ? instance->type : name.starts_with("__class_") ? object.as<Class>() : nullptr;
  auto member = type ? type->inherited(name) : std::nullopt;
  if (!member) return std::nullopt;
  args.insert(args.begin(), object);
  return call(*member, std::move(args));
}

Value defineClass(Interpreter& in, const Node& node) {
  auto* type = in.make<Class>();
  type->name = node.text;
  type->members = in.make<Dict>();
  type->order = {type};
  Arguments bases = in.evaluateArguments(node[1].children);
  for (const Value& base : bases.positional) {
    if (base.as<Unavailable>()) return base;
    if (base.as<Builtin>()) type->builtinBases.push_back(base);
    if (auto* parent = base.as<Class>()) {
      // An ancestor of several bases comes after all of them.
      for (Class* ancestor : parent->order) {
        std::erase(type->order, ancestor);
        type->order.push_back(ancestor);
      }
      type->builtinBases.insert(type->builtinBases.end(), parent->builtinBases.begin(), parent->builtinBases.end());
    }
  }
  {
    Environment* outer = in.frame->transparent ? in.frame->names->parent : in.frame->names;
    Frame body{.module = in.frame->module, .names = in.make<Environment>(outer), .transparent = true, .defining = type};
    Interpreter::Enter enter(in, body);
    in.define("__annotations__", in.make<Dict>());
    in.execute(node[2]);
  }
  if (auto hook = type->inherited("__init_subclass__", type)) in.call(*hook, Values{type});
  return type;
}

bool isInstance(Interpreter& in, const Value& value, const Value& type) {
  Interpreter::Depth depth(in);
  if (auto* choices = type.as<Sequence>())
    return std::ranges::any_of(Values(choices->items), [&](const Value& each) { return isInstance(in, value, each); });
  if (type.isNone()) return value.isNone();
  if (auto* wanted = type.as<Class>()) {
    if (auto result = in.callSpecial(wanted, "__class_instancecheck__", {value})) return truth(in, *result);
    auto* instance = value.as<Instance>();
    return instance && std::ranges::count(instance->type->order, wanted) > 0;
  }
  if (type.as<Unavailable>()) return false;
  if (!type.as<Builtin>() && !type.as<Inert>()) in.expected("a type", type);
  std::string name = type.as<Builtin>() ? type.as<Builtin>()->name : typeName(type), own = typeName(unwrapped(value));
  if (name == "int") return unwrapped(value).isInt();
  if (name == "str") return own == "str" || own == "dtype";
  if (name == "DataType") return own == "dtype";
  if (name == "frozenset") return own == "set";
  if (name == "Buffer" || name == "Tensor") return own == "buffer";
  if (name == "Sequence" || name == "Iterable") return own == "list" || own == "tuple";
  if (name == "Callable") return own == "function" || own == "builtin" || own == "method";
  return name == "object" || name == own;
}

Value makeSuper(Interpreter& in) {
  Function* function = in.frame->function;
  if (!function || function->owner.isNone() || function->parameters().children.empty())
    in.raise("RuntimeError", "super() belongs in a method");
  Value self = in.lookUp(function->parameters()[0].text);
  if (!self.as<Instance>() && !self.as<Class>()) in.expected("an instance for super()", self);
  return in.make<Super>(function->owner.as<Class>(), self);
}

Value makeProperty(Interpreter& in, const Value& getter) { return in.make<Property>(getter); }

bool setProperty(Interpreter& in, Instance& instance, const std::string& name, const Value& value) {
  auto* property = instance.type->inherited(name).value_or(Value()).as<Property>();
  if (!property) return false;
  if (property->setter.isNone()) in.raise("AttributeError", fmt::format("the property '{}' has no setter", name));
  in.call(property->setter, Values{&instance, value});
  return true;
}

}  // namespace tlc::python
