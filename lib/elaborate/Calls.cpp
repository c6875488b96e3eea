// Functions, decorators, builtins' signatures and attributes.

#include <algorithm>

#include "Builder.h"
#include "Module.h"

namespace tlc::python {
namespace {

[[noreturn]] void unknownKeyword(Interpreter& in, std::string_view callee, const std::string& keyword,
                                 const std::vector<std::string>& names) {
  in.raise("TypeError", fmt::format("'{}' has no parameter '{}'{}", callee, keyword, in.suggest(keyword, names)));
}

void bindParameters(Interpreter& in, const Function& function, Arguments& args, Environment& names) {
  const auto& parameters = function.parameters().children;
  auto bind = [&](const std::string& name, const Value& value) {
    if (!names.variables.try_emplace(name, Variable{value, function.node->loc}).second)
      in.raise("TypeError", fmt::format("'{}' is given '{}' twice", function.name(), name));
  };
  size_t next = 0;
  bool positional = true;
  Dict* extra = nullptr;
  for (const Node* parameter : parameters) {
    const std::string& name = parameter->text;
    if (name.starts_with("**")) {
      bind(name.substr(2), extra = in.make<Dict>());
    } else if (name[0] == '*') {
      positional = false;
      if (name == "*") continue;
      bind(name.substr(1), in.tuple(Values(args.positional.begin() + next, args.positional.end())));
      next = args.positional.size();
    } else if (name != "/" && positional && next < args.positional.size()) {
      bind(name, args.positional[next++]);
    }
  }
  if (next < args.positional.size())
    in.raise("TypeError", fmt::format("'{}' takes at most {} positional arguments, but is given {}", function.name(),
                                      next, args.positional.size()));
  for (const auto& [keyword, value] : args.keywords) {
    std::vector<std::string> known;
    known.reserve(parameters.size());
    for (const Node* parameter : parameters) known.push_back(parameter->text);
    if (std::ranges::count(known, keyword) > 0)
      bind(keyword, value);
    else if (extra)
      extra->setItem(in, in.string(keyword), value);
    else
      unknownKeyword(in, function.name(), keyword, known);
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& name = parameters[i]->text;
    if (name[0] == '*' || name == "/" || names.variables.contains(name)) continue;
    if (function.defaults[i])
      bind(name, *function.defaults[i]);
    else
      missing.push_back(name);
  }
  if (!missing.empty())
    in.raise("TypeError", fmt::format("'{}' needs a value for {}", function.name(), quoteAll(missing)));
  in.allocate(parameters.size() * 2 * sizeof(Variable));
}

bool isReferenceAnnotation(const Node* annotation) {
  return annotation && (annotation->text == "Ref" || annotation->text.ends_with(".Ref") || annotation->text == "Var");
}

void passMacroArguments(Interpreter& in, const Function& function, Frame& frame) {
  for (const Node* parameter : function.parameters().children) {
    auto entry = frame.names->variables.find(parameter->text);
    if (entry == frame.names->variables.end()) continue;
    Value& value = entry->second.value;
    bool byReference = isReferenceAnnotation(parameter->optional(0)) && placeOf(value);
    if (byReference) frame.references.insert(parameter->text);
    value = byReference ? reference(in, value) : snapshot(in, value, parameter->text);
    entry->second.block = in.builder->currentBlock();
  }
}

bool hasYield(const Node& body) {
  bool found = false;
  walk(body, [&](const Node& node) {
    found |= node.is(Syntax::Yield);
    return !node.is(Syntax::Def) && !node.is(Syntax::Lambda);
  });
  return found;
}

/// Decorators that only a Python process has use for.
bool passesThrough(const Value& decorator) {
  auto* missing = decorator.as<Unavailable>();
  if (!missing) return decorator.as<Inert>() != nullptr;
  return missing->path.starts_with("pytest.") || missing->path.find(".testing.") != std::string::npos;
}

/// The arguments of `jit` that matter. The others may call host code.
Arguments jitArguments(Interpreter& in, const Node& call) {
  std::vector<const Node*> kept;
  for (size_t i = 1; i < call.children.size(); ++i) {
    const Node& each = call[i];
    if (!each.is(Syntax::Keyword) || each.text == "out_idx" || each.text == "pass_configs" ||
        each.text == "compile_flags")
      kept.push_back(&each);
  }
  return in.evaluateArguments(kept);
}

}  // namespace

Function* Interpreter::makeFunction(const Node& node) {
  auto* function = make<Function>();
  function->node = &node;
  function->module = frame->module;
  function->closure = frame->transparent && frame->names == frame->locals ? frame->names->parent : frame->names;
  if (frame->defining) function->owner = frame->defining;
  // A default that is host code is an error only where it is used.
  for (const Node* parameter : function->parameters().children) {
    std::optional<Value>& value = function->defaults.emplace_back();
    try {
      if (parameter->optional(1)) value = evaluate((*parameter)[1]);
    } catch (const Error& mistake) {
      if (mistake.diagnostic().kind != "unavailable") throw;
      value = make<Unavailable>(parameter->text, mistake.what());
    }
  }
  return function;
}

Value Interpreter::decorate(const Node& decorators, Value value) {
  SourceLoc definition = loc;
  auto* function = value.as<Function>();
  if (function) definition = function->node->loc;
  for (size_t i = decorators.children.size(); i-- > 0;) {
    const Node& node = decorators[i];
    bool called = node.is(Syntax::Call);
    Value decorator = evaluate(called ? node[0] : node);
    if (passesThrough(decorator)) continue;
    if (decorator.as<Unavailable>()) return decorator;
    auto* builtin = decorator.as<Builtin>();
    if (builtin && builtin->name == "autotune") {
      if (auto* tuned = value.as<Function>(); tuned && called) {
        tuned->jit.autotune = [this, &node, module = frame->module, names = frame->names] {
          Frame scope{.module = module, .names = names};
          Enter enter(*this, scope);
          std::vector<const Node*> kept;
          for (size_t at = 1; at < node.children.size(); ++at)
            if (!node[at].is(Syntax::Keyword) || node[at].text == "configs") kept.push_back(&node[at]);
          return evaluateArguments(kept);
        };
      }
      continue;
    }
    if (called) {
      Arguments args = builtin && builtin->name == "jit" ? jitArguments(*this, node)
                                                         : evaluateArguments(std::span(node.children).subspan(1));
      decorator = call(decorator, std::move(args));
    }
    if (definition && !definition.file->path.empty()) loc = definition;
    value = call(decorator, Values{value});
  }
  return value;
}

std::optional<Value> Function::attribute(Interpreter& in, const std::string& name) {
  if (auto found = attributes.find(name); found != attributes.end()) return found->second;
  if (name == "__name__" || name == "__qualname__") return in.string(this->name());
  if (kind == Kind::Jit && (name == "compile" || name == "get_tir" || name == "func")) return this;
  return std::nullopt;
}

Value Function::call(Interpreter& in, Arguments& args) {
  if (kind == Kind::Jit && isEager(in, *this)) return callEager(in, *this, args);
  Frame frame{.module = module, .names = in.make<Environment>(closure), .function = this};
  bindParameters(in, *this, args, *frame.names);
  if (kind == Kind::Macro && in.builder) {
    frame.staged = true;
    passMacroArguments(in, *this, frame);
  }
  Value result = in.run(*this, frame);
  if (auto* made = result.as<PrimFunc>(); made && kind == Kind::Jit) {
    made = in.make<PrimFunc>(*made);
    if (!made->error) applyJitOptions(in, jit, made->program);
    return made;
  }
  return result;
}

Value Interpreter::run(Function& function, Frame& frame) {
  Enter enter(*this, frame);
  if (function.node->is(Syntax::Lambda)) return evaluate(function.body());
  if (!function.isGenerator) function.isGenerator = hasYield(function.body());
  if (*function.isGenerator && !frame.staged) frame.yielded = make<Sequence>(Sequence::Kind::Iterator, Values{});
  execute(function.body());
  return frame.yielded ? frame.yielded : frame.result;
}

Value Builtin::call(Interpreter& in, Arguments& args) {
  Bound bound{.name = name};
  std::vector<std::string> names;
  std::vector<bool> optional;
  std::optional<size_t> star;
  bool collectsKeywords = false;
  for (std::string& word : splitWords(native.signature)) {
    if (word == "*") star = names.size();
    collectsKeywords |= word == "**";
    if (word[0] == '*') continue;
    optional.push_back(word.back() == '?');
    names.push_back(word.substr(0, word.find('?')));
  }
  std::string shown = ofLanguage ? "T." + name : name;
  size_t taken = std::min(args.positional.size(), star.value_or(names.size()));
  if (!star && taken < args.positional.size())
    in.raise("TypeError",
             fmt::format("'{}' takes at most {} arguments, but is given {}", shown, taken, args.positional.size()));
  bound.values.assign(args.positional.begin(), args.positional.begin() + taken);
  bound.rest.positional.assign(args.positional.begin() + taken, args.positional.end());
  bound.given.assign(taken, true);
  bound.values.resize(names.size());
  bound.given.resize(names.size());
  for (auto& [keyword, value] : args.keywords) {
    size_t index = std::ranges::find(names, keyword) - names.begin();
    if (index < names.size()) {
      if (bound.given[index]) in.raise("TypeError", fmt::format("'{}' is given '{}' twice", shown, keyword));
      bound.values[index] = value;
      bound.given[index] = true;
    } else if (collectsKeywords) {
      bound.rest.keywords.emplace_back(keyword, value);
    } else if (!ofLanguage || (keyword != "annotations" && keyword != "span")) {
      unknownKeyword(in, shown, keyword, names);
    }
  }
  for (size_t i = 0; i < names.size(); ++i)
    if (!bound.given[i] && !optional[i])
      in.raise("TypeError", fmt::format("'{}' needs a value for '{}'", shown, names[i]));
  return native.run(in, bound);
}

std::optional<Value> Builtin::attribute(Interpreter& in, const std::string& name) {
  if (name == "__name__") return in.string(this->name);
  return std::nullopt;
}

/// `T.Tensor[shape, dtype]` is a call; `list[int]` is an annotation.
Value Builtin::item(Interpreter& in, const Value& index) {
  if (!ofLanguage) return this;
  auto* tuple = index.as<Sequence>();
  bool spread = tuple && !tuple->isList() && !tuple->items.empty() && !tuple->items.back().isInt() &&
                !isRunTime(tuple->items.back());
  return in.call(this, spread ? tuple->items : Values{index});
}

Value Method::call(Interpreter& in, Arguments& args) {
  args.positional.insert(args.positional.begin(), self);
  return in.call(function, std::move(args));
}

Value Interpreter::call(const Value& callee, Arguments args) {
  if (!callee.object()) expected("something to call", callee);
  Depth depth(*this);
  auto* function = callee.as<Function>();
  bool ofLanguage = function ? function->module->isLibrary : callee.as<Builtin>() && callee.as<Builtin>()->ofLanguage;
  return ofLanguage ? callAnnotated(*this, *callee.object(), args) : callee.object()->call(*this, args);
}

std::optional<Value> Interpreter::findAttribute(const Value& object, const std::string& name) {
  if (object.object())
    if (auto value = object.object()->attribute(*this, name)) return value;
  return findMethod(*this, unwrapped(object), name);
}

Value Interpreter::attribute(const Value& object, const std::string& name) {
  if (auto value = findAttribute(object, name)) return *value;
  auto* module = object.as<Module>();
  raise("AttributeError", fmt::format("{} has no attribute '{}'{}",
                                      module ? fmt::format("module '{}'", module->name) : "this " + typeName(object),
                                      name, object.object() ? suggest(name, object.object()->attributeNames()) : ""));
}

void Interpreter::setAttribute(const Value& object, const std::string& name, const Value& value) {
  allocate(2 * sizeof(Value) + name.size());
  if (auto* instance = object.as<Instance>()) {
    if (!setProperty(*this, *instance, name, value)) instance->fields[name] = value;
  } else if (auto* type = object.as<Class>()) {
    type->members->setItem(*this, string(name), value);
  } else if (auto* function = object.as<Function>()) {
    function->attributes[name] = value;
  } else if (auto* module = object.as<Module>()) {
    module->setGlobal(name, value);
  } else if (!object.as<Inert>() && !object.as<Unavailable>()) {
    expected("an object whose attributes can be set", object);
  }
}

}  // namespace tlc::python
