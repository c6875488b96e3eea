// Compiles a function that a running Python program describes: where it is defined, and what its free variables hold.
// docs/python.md gives the format.

#include "Closure.h"

#include <llvm/Support/JSON.h>

#include <algorithm>
#include <cstdlib>

#include "Builder.h"
#include "Module.h"

namespace tlc::python {
namespace {

using Json = llvm::json::Value;
using Members = std::map<std::string, const Json*>;

class Decoder {
 public:
  Decoder(Interpreter& in, const SourceFile& file) : in_(in), loc_{&file, 1, 1} {
    llvm::Expected<Json> parsed = llvm::json::parse(file.text);
    if (!parsed) fail(loc_, "closure", "this is not JSON: " + llvm::toString(parsed.takeError()));
    root_ = std::move(*parsed);
  }

  const Json& root() const { return root_; }

  const Json* find(const Json& object, const char* key) const {
    check(object.getAsObject() != nullptr, "an object");
    return object.getAsObject()->get(key);
  }

  /// In the order of their names; none if the key is absent.
  Members membersOf(const Json& object, const char* key) const {
    Members members;
    if (const Json* inner = find(object, key)) {
      check(inner->getAsObject() != nullptr, fmt::format("an object for '{}'", key));
      for (const auto& member : *inner->getAsObject()) members[member.first.str()] = &member.second;
    }
    return members;
  }

  Value optional(const Json& object, const char* key) { return find(object, key) ? decode(at(object, key)) : Value(); }

  Arguments keywords(const Json& object, const char* key) {
    Arguments args;
    for (const auto& [name, value] : membersOf(object, key)) args.keywords.emplace_back(name, decode(*value, name));
    return args;
  }

  const Json& at(const Json& object, const char* key) const {
    check(find(object, key) != nullptr, fmt::format("the key '{}'", key));
    return *find(object, key);
  }

  Value decode(const Json& json, const std::string& name = "a value") {
    Interpreter::Depth depth(in_);
    switch (json.kind()) {
      case Json::Null: return {};
      case Json::Boolean: return *json.getAsBoolean();
      case Json::Number: return json.getAsInteger() ? Value(*json.getAsInteger()) : Value(*json.getAsNumber());
      case Json::String: return in_.string(json.getAsString()->str());
      case Json::Array: return in_.list(items(json));
      case Json::Object: break;
    }
    auto has = [&](const char* key) { return find(json, key) != nullptr; };
    if (has("ref")) return referred(toInt(in_, optional(json, "ref"), "'ref'"), name);
    if (has("function")) return function(json);
    if (has("refused")) return in_.make<Unavailable>(name, text(json, "refused"));
    if (has("float")) return std::strtod(text(json, "float").c_str(), nullptr);
    if (has("dynamic")) return dynamicSize(in_, text(json, "dynamic"), toType(in_, optional(json, "dtype")).element);
    if (has("dtype"))
      return parseType(text(json, "dtype")) ? in_.type(*parseType(text(json, "dtype"))) : optional(json, "dtype");
    if (has("tuple")) return in_.tuple(items(at(json, "tuple")));
    for (const char* type : {"int", "set", "dict"})
      if (has(type)) return in_.call(builtin(type), Values{optional(json, type)});
    for (const char* type : {"range", "slice"})
      if (has(type)) return in_.call(builtin(type), items(at(json, type)));
    if (has("getattr")) return in_.attribute(optional(json, "getattr"), text(json, "name"));
    if (has("object")) return instance(json);
    if (has("import")) {
      Value value = importModule(in_, *in_.frame->module, text(json, "import"));
      for (const std::string& part : splitWords(has("attr") ? text(json, "attr") : "", "."))
        value = text(json, "import") == "builtins" && value.as<Module>() ? builtin(part) : in_.attribute(value, part);
      return has("assigned") ? overlay(value, json) : value;
    }
    check(has("call") || has("binary"), "a key that says what the value is");
    Arguments args = keywords(json, "kwargs");
    if (has("args")) args.positional = items(at(json, "args"));
    if (has("call")) return in_.call(optional(json, "call"), std::move(args));
    check(args.positional.size() == 2, "two operands");
    return binary(in_, text(json, "binary"), args.positional[0], args.positional[1]);
  }

 private:
  void check(bool holds, const std::string& expected) const {
    if (!holds) fail(loc_, "closure", "this file lacks " + expected);
  }

  std::string text(const Json& object, const char* key) const {
    check(at(object, key).getAsString().has_value(), fmt::format("text for '{}'", key));
    return at(object, key).getAsString()->str();
  }

  Values items(const Json& array) {
    check(array.getAsArray() != nullptr, "a list");
    Values values;
    for (const Json& item : *array.getAsArray()) values.push_back(decode(item));
    return values;
  }

  Value builtin(const std::string& name) {
    auto native = in_.builtin(pythonBuiltins(), name, false);
    return native ? *native : in_.libraryValue("builtins", name);
  }

  Value referred(int64_t index, const std::string& name) {
    const llvm::json::Array* objects = at(root_, "objects").getAsArray();
    check(objects && index >= 0 && index < objects->size(), fmt::format("the object {}", index));
    if (!made_.contains(index)) {
      Value value = decode((*objects)[index], name);
      made_.emplace(index, value);
    }
    return made_.at(index);
  }

  /// A module with the attributes that Python has assigned to it. The module itself stays as it is, since the new
  /// functions call the ones that they replace.
  Value overlay(const Value& module, const Json& json) {
    struct Overlay : Object {
      std::string typeName() const override { return "module"; }
      std::optional<Value> attribute(Interpreter& in, const std::string& name) override {
        auto found = assigned.find(name);
        return found == assigned.end() ? in.attribute(module, name) : found->second();
      }
      Value module;
      std::map<std::string, std::function<Value()>> assigned;
    };
    auto* made = in_.make<Overlay>();
    made->module = module;
    for (const auto& member : membersOf(json, "assigned"))
      made->assigned[member.first] = [this, member] { return decode(*member.second, member.first); };
    return made;
  }

  Value instance(const Json& json) {
    auto* type = optional(json, "class").as<Class>();
    if (!type) return in_.call(in_.libraryValue("types", "SimpleNamespace"), keywords(json, "object"));
    auto* made = in_.make<Instance>(type);
    for (const auto& [name, value] : keywords(json, "object").keywords) made->fields[name] = value;
    return made;
  }

  /// The line is that of the first decorator, if there is one, so the `def` is the first of its name from there on.
  const Node& definition(const Module& module, const Json& json) {
    std::string name = text(json, "function");
    int64_t line = toInt(in_, optional(json, "line"), "'line'");
    Value column = optional(json, "column");
    const Node* found = nullptr;
    if (module.root) {
      walk(*module.root, [&](const Node& node) {
        bool isLambda = node.is(Syntax::Lambda) && name == "<lambda>" && node.loc.line == line &&
                        (column.isNone() || column.integer() == node.loc.column);
        bool isDef = node.is(Syntax::Def) && node.text == name && node.loc.line >= line;
        if ((isLambda || isDef) && (!found || node.loc.line < found->loc.line)) found = &node;
        return true;
      });
    }
    if (!found) fail(loc_, "closure", fmt::format("{} defines no '{}' at line {}", text(json, "file"), name, line));
    return *found;
  }

  /// A free variable is decoded when it is first read: it may be the function itself, or of no use to the kernel.
  Value function(const Json& json) {
    auto* made = in_.make<Function>();
    made->module = &in_.loadFile(text(json, "file"));
    made->node = &definition(*made->module, json);
    made->closure = in_.make<Environment>(nullptr);
    for (const auto& member : membersOf(json, "free")) {
      auto compute = [this, member] {
        Restore outside(in_.builder, static_cast<Builder*>(nullptr));
        return decode(*member.second, member.first);
      };
      made->closure->variables[member.first] = {in_.make<Deferred>(compute), made->node->loc};
    }
    Members defaults = membersOf(json, "defaults");
    for (const Node* parameter : made->parameters().children) {
      auto given = defaults.find(parameter->text);
      made->defaults.push_back(given == defaults.end() ? std::nullopt
                                                       : std::optional(decode(*given->second, given->first)));
    }
    std::string role = find(json, "as") ? text(json, "as") : "plain";
    check(role == "plain" || (made->node->is(Syntax::Def) && (role == "prim_func" || role == "macro" || role == "jit")),
          "a known role for 'as'");
    if (role == "prim_func") return definePrimFunc(in_, *made);
    made->kind = role == "macro" ? Function::Kind::Macro : role == "jit" ? Function::Kind::Jit : Function::Kind::Plain;
    return made;
  }

  Interpreter& in_;
  SourceLoc loc_;
  Json root_ = nullptr;
  std::map<int64_t, Value> made_;
};

/// Calls an eager function. A T.const with no value starts as a symbol; when an annotation shows that it is an extent
/// or a stride of one of the caller's tensors, it takes that value, and the call starts again.
Value callWithShapes(Interpreter& in, Decoder& decoder, Function& function, Arguments args) {
  struct Learnt {};
  std::map<std::string, Value> symbols;
  Members shapes = decoder.membersOf(decoder.root(), "shapes");
  auto standIn = [&](const std::string& name) {
    return symbols[name] = dynamicSize(in, "T.const " + name, DType::I32);
  };
  auto match = [&](const std::string& tensor, const TensorType& type) {
    if (!shapes.contains(tensor)) return;
    VectorType element = toType(in, type.type);
    // The caller counts bytes, and the last axis of a 4-bit tensor has two elements in each.
    int packed = bitsOf(element.element) * element.lanes == 4 ? 2 : 1;
    size_t known = args.keywords.size();
    for (bool isShape : {true, false}) {
      const Values& written = isShape ? type.shape : type.strides;
      Values actual = itemsOf(in, decoder.decode(decoder.at(*shapes.at(tensor), isShape ? "shape" : "strides")));
      if (isShape && actual.size() != written.size())
        in.error("parameter",
                 fmt::format("'{}' has {} axes, but the tensor passed has {}", tensor, written.size(), actual.size()));
      for (size_t axis = 0; axis < std::min(written.size(), actual.size()); ++axis) {
        auto symbol = std::ranges::find_if(symbols, [&](const auto& each) {
          return isRunTime(written[axis]) && toExpr(in, written[axis]) == toExpr(in, each.second);
        });
        if (symbol == symbols.end()) continue;
        int64_t value = toInt(in, actual[axis], "a size") * ((axis + 1 == written.size()) == isShape ? packed : 1);
        args.keywords.emplace_back(symbol->first, value);
        symbols.erase(symbol);
      }
    }
    if (args.keywords.size() > known) throw Learnt();
  };
  Restore unbound(in.standInForConstant, decltype(in.standInForConstant)(standIn));
  Restore annotated(in.observeAnnotation, decltype(in.observeAnnotation)(match));
  while (true) {
    symbols.clear();
    try {
      Value made = callEager(in, function, args);
      if (symbols.empty()) return made;
      // An error may have come before the annotations. If not, a second call says which names are unbound.
      const std::optional<Diagnostic>& error = made.as<PrimFunc>()->error;
      if (error && error->kind == "parameter") return made;
      in.standInForConstant = nullptr;
    } catch (const Learnt&) {
      continue;
    }
  }
}

}  // namespace

std::string showClosure(Interpreter& in, const std::string& path) {
  Decoder decoder(in, in.sources.load(path));
  return repr(in, decoder.decode(decoder.at(decoder.root(), "entry")));
}

Program compileClosure(Interpreter& in, const std::string& path) {
  Decoder decoder(in, in.sources.load(path));
  const Json& root = decoder.root();
  Value entry = decoder.decode(decoder.at(root, "entry"));
  if (auto* function = entry.as<Function>()) {
    in.loc = function->node->loc;
    Arguments args = decoder.keywords(root, "args");
    entry = isEager(in, *function) ? callWithShapes(in, decoder, *function, args) : in.call(function, args);
  }
  auto* made = entry.as<PrimFunc>();
  if (!made) in.expected("a T.prim_func for the entry", entry);
  if (made->error) throw Error(*made->error);
  for (const Diagnostic& each : made->diagnostics.all()) in.diagnostics.add(each);
  in.loc = made->program.loc;
  JitOptions options{decoder.optional(root, "out_idx"), decoder.optional(root, "pass_configs"),
                     decoder.optional(root, "compile_flags")};
  applyJitOptions(in, options, made->program);
  return std::move(made->program);
}

}  // namespace tlc::python
