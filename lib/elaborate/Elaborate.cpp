// Finds the entry, gives it the values of -D, and calls it until a program appears.

#include "tlc/elaborate/Elaborate.h"

#include <algorithm>

#include "Builder.h"
#include "Closure.h"
#include "Module.h"

namespace tlc {
namespace python {
namespace {

bool isIdentifier(std::string_view text) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         text.find_first_not_of(kLetters) == std::string_view::npos;
}

/// The names in the function's `T.const("...")` calls.
std::vector<std::string> constantsOf(const Node& definition) {
  std::vector<std::string> names;
  walk(definition, [&](const Node& node) {
    if (node.is(Syntax::Call) && node[0].text == "const" && node.children.size() > 1 && node[1].is(Syntax::String))
      for (std::string& name : splitWords(node[1].text, ", \t\n"))
        if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    return true;
  });
  return names;
}

bool isJit(const Node& definition) {
  return std::ranges::any_of(definition[0].children, [](const Node* each) {
    return (each->is(Syntax::Call) ? (*each)[0] : *each).text == "jit";
  });
}

class Session {
 public:
  Session(const ElaborateOptions& options, SourceSet& sources) : in(options, sources), main(in.loadFile(options.path)) {
    in.loc = {main.root->loc.file, 1, 1};
    base_ = {.module = &main, .names = in.make<Environment>(nullptr)};
    enter_.emplace(in, base_);
    for (const auto& [name, text] : options.bindings) texts_[name] = text;
    in.binding = [this](const std::string& name) { return valueOf(name); };
  }

  /// The top-level functions that are programs or make them.
  std::vector<const Node*> entries() {
    std::vector<const Node*> found;
    for (const Node* definition : main.definitions(in)) {
      bool makesProgram = false;
      walk(*definition, [&](const Node& node) {
        if (node.is(Syntax::Def))
          makesProgram |=
              std::ranges::any_of(node[0].children, [&](const Node* each) { return isEntryDecorator(*each); });
        return !makesProgram;
      });
      std::erase_if(found, [&](const Node* old) { return old->text == definition->text; });
      if (makesProgram) found.push_back(definition);
    }
    return found;
  }

  /// Chooses the entry, and lets -D stand in for the globals that are not its parameters.
  Value chooseEntry() {
    name = in.options.entry;
    std::vector<std::string> names;
    if (name.empty() || (isIdentifier(name) && !main.mayBind(name)))
      for (const Node* entry : entries()) names.push_back(entry->text);
    if (name.empty() && names.size() != 1)
      in.error("entry", names.empty()
                            ? "this file has no kernel: no function with @tilelang.jit or @T.prim_func"
                            : fmt::format("this file has several entries, {}; choose one with -e", quoteAll(names)));
    if (name.empty()) name = names[0];
    for (const Node* definition : main.definitions(in, name)) learn(*definition);
    for (const auto& [bound, text] : texts_)
      if (main.mayBind(bound) && !known_.contains(bound)) {
        used_.insert(bound);
        main.overrides[bound] = [this, bound = bound] { return *valueOf(bound); };
      }
    if (!isIdentifier(name)) {
      Value entry = in.evaluateText(name, main);
      name = name.substr(0, name.find_first_of("(["));
      name = name.substr(name.rfind('.') + 1);
      return entry;
    }
    if (auto entry = main.global(in, name)) return *entry;
    in.error("entry", fmt::format("this file has no entry '{}'{}", name,
                                  !suggest(name, names).empty() || names.empty() ? suggest(name, names)
                                                                                 : "; it has " + quoteAll(names)));
  }

  Program compile() {
    try {
      Value value = chooseEntry();
      while (!value.as<PrimFunc>()) value = advance(value);
      PrimFunc& made = *value.as<PrimFunc>();
      if (made.error) throw Error(*made.error);
      for (const Diagnostic& each : made.diagnostics.all()) in.diagnostics.add(each);
      refuseUnknown(false);
      made.program.name = name;
      return std::move(made.program);
    } catch (const Error& error) {
      // A misspelt name is the likelier cause.
      if (error.diagnostic().kind == "unbound") refuseUnknown(true);
      Diagnostic diagnostic = error.diagnostic();
      if (diagnostic.message.find("None") != std::string::npos && !nones_.empty())
        diagnostic.notes.push_back({in.loc, fmt::format("by default {} None; -D gives other values",
                                                        quoteAll(nones_) + (nones_.size() == 1 ? " is" : " are"))});
      throw Error(std::move(diagnostic));
    }
  }

  EntryInfo describe(const Node& definition) {
    EntryInfo info{definition.text, definition.loc};
    auto shown = [&](const std::string& parameter, const std::optional<Value>& otherwise) {
      return texts_.contains(parameter) ? texts_.at(parameter) : otherwise ? repr(in, *otherwise) : "";
    };
    // Undecorated, so that listing elaborates nothing.
    Function& function = *in.makeFunction(definition);
    std::set<std::string> runTime = runTimeParameters(in, function);
    for (size_t i = 0; i < function.defaults.size(); ++i) {
      const std::string& parameter = function.parameters()[i].text;
      if (parameter[0] != '*' && parameter != "/")
        info.parameters.push_back({parameter, shown(parameter, function.defaults[i]), runTime.contains(parameter)});
    }
    // A curried factory takes the parameters of the jit function that it returns as well.
    for (const Node* inner : definition[2].children) {
      if (!inner->is(Syntax::Def) || !isJit(*inner)) continue;
      for (const Node* parameter : (*inner)[1].children) {
        const Node* otherwise = parameter->optional(1);
        bool annotated = parameter->optional(0) && !(*parameter)[0].is(Syntax::Name);
        if (isIdentifier(parameter->text) && !annotated)
          info.parameters.push_back(
              {parameter->text, shown(parameter->text, !otherwise ? std::nullopt
                                                                  : std::optional(otherwise->children.empty() &&
                                                                                          !otherwise->is(Syntax::Name)
                                                                                      ? in.evaluate(*otherwise)
                                                                                      : in.ellipsis()))});
      }
    }
    for (const std::string& constant : constantsOf(definition))
      if (std::ranges::count(info.parameters, constant, &EntryInfo::Parameter::name) == 0)
        info.parameters.push_back({constant, shown(constant, std::nullopt)});
    return info;
  }

  Interpreter in;
  Module& main;
  std::string name;

 private:
  bool isEntryDecorator(const Node& decorator) {
    const Node& callee = decorator.is(Syntax::Call) ? decorator[0] : decorator;
    Restore loc(in.loc, in.loc);
    try {
      Value value = in.evaluate(callee);
      auto* builtin = value.as<Builtin>();
      return builtin ? builtin->name == "prim_func" || builtin->name.ends_with("jit") : typeName(value) == "decorator";
    } catch (const Error&) {
      // It is imported inside a function.
      return callee.text == "prim_func";
    }
  }

  /// Notes the names that the function, and the factories in it, can take.
  void learn(const Node& definition) {
    in.loc = definition.loc;
    walk(definition, [&](const Node& node) {
      if (node.is(Syntax::Def) && (&node == &definition || isJit(node)))
        for (const Node* parameter : node[1].children) known_.insert(parameter->text);
      return true;
    });
    in.constants = constantsOf(definition);
    known_.insert(in.constants.begin(), in.constants.end());
  }

  std::optional<Value> valueOf(const std::string& bound) {
    if (values_.contains(bound)) return used_.insert(bound), values_.at(bound);
    if (!texts_.contains(bound)) return std::nullopt;
    used_.insert(bound);
    auto entry = texts_.extract(bound);
    const std::string& text = entry.mapped();
    Restore builder(in.builder, static_cast<Builder*>(nullptr));
    std::optional<Value> value;
    if (text == "dynamic") value = dynamicSize(in, bound, DType::I32);
    if (!value && isIdentifier(text) && text != "True" && text != "False" && text != "None") {
      value = main.global(in, text);
      if (!value) value = parseType(text) ? in.type(*parseType(text)) : in.string(text);
    }
    try {
      if (!value) value = in.evaluateText(text, main);
    } catch (const Error& error) {
      in.error("binding", fmt::format("in -D {}={}: {}", bound, text, error.what()));
    }
    texts_.insert(std::move(entry));
    return values_[bound] = *value;
  }

  void refuseUnknown(bool onlyMisspelt) {
    std::vector<std::string> candidates(known_.begin(), known_.end());
    for (std::string& global : main.attributeNames()) candidates.push_back(std::move(global));
    for (const auto& [bound, text] : texts_) {
      if (used_.contains(bound) || known_.contains(bound) || (onlyMisspelt && suggest(bound, candidates).empty()))
        continue;
      in.error("unknown-binding", fmt::format("-D {} names no parameter or T.const of '{}', and no global{}", bound,
                                              name, suggest(bound, candidates)));
    }
  }

  /// Calls a factory, or an eager function, with the values that it asks for.
  Value advance(const Value& callee) {
    in.step(kMaxSteps / 1000);
    auto* method = callee.as<Method>();
    auto* function = (method ? method->function : callee).as<Function>();
    if (!function && callee.as<Instance>()) return in.call(callee, Values{});
    if (!function) {
      if (auto* missing = callee.as<Unavailable>()) missing->refuse(in);
      in.error("entry", fmt::format("'{}' gives {}, not a T.prim_func", name,
                                    callee.isNone() ? "None" : "a " + typeName(callee)));
    }
    if (!function->module->isLibrary && function->node->is(Syntax::Def)) learn(*function->node);
    bool eager = !method && isEager(in, *function);
    std::set<std::string> runTime = eager ? runTimeParameters(in, *function) : std::set<std::string>();
    Arguments args;
    std::vector<std::string> missing;
    bool collects = false;
    for (size_t i = method ? 1 : 0; i < function->defaults.size(); ++i) {
      const std::string& parameter = function->parameters()[i].text;
      collects |= parameter.starts_with("**");
      if (parameter[0] == '*' || parameter == "/") continue;
      if (auto value = valueOf(parameter)) {
        if (runTime.contains(parameter) && !value->isNone())
          in.error("binding", fmt::format("'{}' is passed to the kernel at run time, so -D cannot set it", parameter));
        args.keywords.emplace_back(parameter, *value);
      } else if (!function->defaults[i] && !runTime.contains(parameter)) {
        missing.push_back(parameter);
      } else if (!runTime.contains(parameter) && function->defaults[i]->isNone()) {
        nones_.push_back(parameter);
      }
    }
    for (const auto& entry : std::map(texts_))
      if (collects && !used_.contains(entry.first)) args.keywords.emplace_back(entry.first, *valueOf(entry.first));
    for (const std::string& constant : in.constants)
      if (!missing.empty() && !valueOf(constant) && std::ranges::count(missing, constant) == 0)
        missing.push_back(constant);
    if (!missing.empty()) failUnbound(in, missing);
    return eager ? callEager(in, *function, args) : in.call(callee, std::move(args));
  }

  Frame base_;
  std::optional<Interpreter::Enter> enter_;
  std::map<std::string, std::string> texts_;
  std::map<std::string, Value> values_;
  std::set<std::string> used_, known_;
  /// The parameters left at a default of None, which often means that a tuner was to choose them.
  std::vector<std::string> nones_;
};

}  // namespace
}  // namespace python

Program elaborate(const ElaborateOptions& options, SourceSet& sources, Diagnostics& diagnostics) {
  python::Session session(options, sources);
  Program program = options.closure.empty() ? session.compile() : python::compileClosure(session.in, options.closure);
  python::finishProgram(program, options.target);
  for (const Diagnostic& each : session.in.diagnostics.all()) diagnostics.add(each);
  return program;
}

std::vector<EntryInfo> listEntries(const ElaborateOptions& options, SourceSet& sources) {
  python::Session session(options, sources);
  std::vector<EntryInfo> entries;
  for (const Node* definition : session.entries())
    if (options.entry.empty() || options.entry == definition->text) entries.push_back(session.describe(*definition));
  return entries;
}

std::vector<std::vector<Binding>> autotuneConfigs(const ElaborateOptions& options, SourceSet& sources) {
  using namespace python;
  Session session(options, sources);
  Interpreter& in = session.in;
  auto* function = session.chooseEntry().as<Function>();
  if (!function || !function->jit.autotune) return {};
  Arguments args = function->jit.autotune();
  if (args.keywords.empty() && args.positional.empty()) return {};
  Value configs = args.keywords.empty() ? args.positional[0] : args.keywords[0].second;
  if (auto* maker = configs.as<Function>()) {
    // A function of the entry's own arguments.
    Arguments given;
    for (const Node* parameter : maker->parameters().children)
      if (auto value = in.binding(parameter->text)) given.keywords.emplace_back(parameter->text, *value);
    configs = in.call(configs, std::move(given));
  }
  std::vector<std::vector<Binding>> result;
  for (const Value& config : itemsOf(in, configs)) {
    std::vector<Binding>& bindings = result.emplace_back();
    for (const Value& key : itemsOf(in, config))
      bindings.emplace_back(str(in, key), repr(in, unwrapped(getItem(in, config, key))));
  }
  return result;
}

std::string closureValue(const ElaborateOptions& options, SourceSet& sources) {
  python::Session session(options, sources);
  return python::showClosure(session.in, options.closure);
}

std::string dumpSyntaxTree(const SourceFile& file) { return toString(*parseModule(file).root); }

}  // namespace tlc
