#include "Module.h"

#include <algorithm>
#include <numeric>

#include "Builder.h"

namespace tlc::python {
namespace {

bool isRootedAt(const Node& node, const std::string& name) {
  if (node.is(Syntax::Subscript) || node.is(Syntax::Attribute)) return isRootedAt(node[0], name);
  return node.is(Syntax::Name) && node.text == name;
}

/// Whether running the statement may change the object that `name` holds, by its own syntax.
bool changes(const Node& statement, const std::string& name) {
  bool found = false;
  walk(statement, [&](const Node& node) {
    auto isPart = [&](const Node* target) { return !target->is(Syntax::Name) && isRootedAt(*target, name); };
    if (node.is(Syntax::Assign)) found |= std::any_of(node.children.begin() + 1, node.children.end(), isPart);
    if (node.is(Syntax::Update) || node.is(Syntax::Delete)) found |= isPart(&node[0]);
    if (node.is(Syntax::Expression) && node[0].is(Syntax::Call)) found |= isPart(&node[0][0]);
    return &node == &statement || !node.is(Syntax::Def) || statement.is(Syntax::Block);
  });
  return found;
}

std::vector<std::span<const Native>> tablesOf(const std::string& module) {
  if (module == "math") return {mathBuiltins()};
  if (module == "tilelang") return {packageBuiltins()};
  if (module != "tilelang.language") return {};
  return {controlBuiltins(),      memoryBuiltins(),    tileBuiltins(),     scalarBuiltins(),
          threadBuiltins(),       decoratorBuiltins(), hardwareBuiltins(), productBuiltins(),
          tensorMemoryBuiltins(), scheduleBuiltins(),  clusterBuiltins()};
}

}  // namespace

Module::Module(std::string name, std::string folder, const Outline* outline, bool isLibrary)
    : name(std::move(name)), folder(std::move(folder)), isLibrary(isLibrary) {
  static const Outline kEmpty;
  adopt(outline ? *outline : kEmpty);
}

void Module::adopt(const Outline& outline) {
  outline_ = &outline;
  root = outline.tree.root;
  runs_.resize(outline.units.size());
}

bool Module::isReached(Interpreter& in, size_t unit) {
  auto guard = outline_->units[unit].guard;
  if (!guard) return true;
  Interpreter::Depth depth(in);
  if (!isReached(in, *guard)) return false;
  run(in, *guard);
  return runs_[*guard].holds == outline_->units[unit].arm;
}

void Module::run(Interpreter& in, size_t index) {
  Run& unit = runs_[index];
  const Node& node = *outline_->units[index].node;
  if (unit.state != Run::State::Waiting) return;
  unit.names = in.make<Environment>(nullptr);
  Frame frame{.module = this, .names = unit.names, .transparent = true};
  Interpreter::Enter enter(in, frame);
  Restore builder(in.builder, static_cast<Builder*>(nullptr));
  Restore running(running_, std::optional(index));
  {
    Restore state(unit.state, Run::State::Running);
    if (node.is(Syntax::If))
      unit.holds = truth(in, in.evaluate(node[0]));
    else
      in.execute(node);
  }
  unit.state = Run::State::Done;
}

std::optional<Value> Module::fromStar(Interpreter& in, size_t unit, const std::string& name) {
  if (name[0] == '_' || runs_[unit].state == Run::State::Running) return std::nullopt;
  Restore state(runs_[unit].state, Run::State::Running);
  std::optional<Value> result;
  walk(*outline_->units[unit].node, [&](const Node& node) {
    if (!node.is(Syntax::ImportFrom) || node[0].text != "*" || result) return true;
    Value source = importModule(in, *this, node.text);
    auto* missing = source.as<Unavailable>();
    if (Module* module = missing ? missing->library : source.as<Module>()) result = module->exported(in, name);
    return false;
  });
  return result;
}

/// Runs the statements that fill a container or set up an object, directly or through a function of this module that
/// they call or are decorated with.
void Module::runMutations(Interpreter& in, const std::string& name, size_t from, size_t to) {
  auto calleeChanges = [&](const Node& use) {
    const Node& callee = use.is(Syntax::Call) ? use[0] : use;
    auto found = callee.is(Syntax::Name) ? outline_->binders.find(callee.text) : outline_->binders.end();
    const Node* definition = found == outline_->binders.end() ? nullptr : outline_->units[found->second.back()].node;
    return definition && definition->is(Syntax::Def) && changes((*definition)[2], name);
  };
  for (size_t& next = mutated_[name]; (next = std::max(next, from)) < to;) {
    size_t index = next++;
    const Node& node = *outline_->units[index].node;
    bool decorated = node.is(Syntax::Def) || node.is(Syntax::Class);
    bool mutates =
        decorated
            ? std::ranges::any_of(node[0].children, [&](const Node* use) { return calleeChanges(*use); })
            : !node.is(Syntax::If) && (changes(node, name) || (node.is(Syntax::Expression) && calleeChanges(node[0])));
    if (mutates && isReached(in, index)) run(in, index);
  }
}

std::optional<Value> Module::global(Interpreter& in, const std::string& name) {
  if (isLibrary && !root) {
    // A process parses the library once, however many variants it compiles.
    static Outlines library;
    adopt(library.of("", librarySource(this->name)));
  }
  if (auto found = overrides.find(name); found != overrides.end()) {
    // While its value is computed, the name means what the statements say.
    auto compute = std::move(overrides.extract(found).mapped());
    Value value = compute();
    setGlobal(name, value);
    return value;
  }
  if (running_)
    if (Variable* variable = runs_[*running_].names->find(name)) return variable->value;
  size_t end = running_.value_or(outline_->units.size());
  std::vector<size_t> candidates = outline_->stars;
  if (auto found = outline_->binders.find(name); found != outline_->binders.end())
    candidates.insert(candidates.end(), found->second.begin(), found->second.end());
  std::ranges::sort(candidates, std::greater());
  for (size_t index : candidates) {
    if (index >= end || !isReached(in, index)) continue;
    if (std::ranges::count(outline_->stars, index) > 0) {
      if (auto value = fromStar(in, index, name)) return value;
      if (outline_->units[index].node->is(Syntax::ImportFrom)) continue;
    }
    run(in, index);
    Variable* variable = runs_[index].names->find(name);
    if (!variable) continue;
    if (auto* deferred = variable->value.as<Deferred>()) variable->value = deferred->compute();
    Value value = variable->value;
    auto* list = value.as<Sequence>();
    if (!isLibrary && ((list && list->isList()) || value.as<Dict>() || value.as<Instance>() || value.as<Class>()))
      runMutations(in, name, index + 1, end);
    return value;
  }
  if (name == "__name__") return in.string(this->name);
  if (name == "__file__" && root) return in.string(root->loc.file->path);
  return std::nullopt;
}

void Module::setGlobal(const std::string& name, const Value& value) {
  overrides[name] = [value] { return value; };
}

std::optional<Value> Module::attribute(Interpreter& in, const std::string& name) {
  if (auto value = exported(in, name)) return value;
  if (auto fallback = isLibrary ? global(in, "__getattr__") : std::nullopt)
    return in.call(*fallback, Values{in.string(name)});
  Value inner = isPackage ? importModule(in, *this, "." + name) : Value();
  return inner.as<Module>() ? std::optional(inner) : std::nullopt;
}

std::optional<Value> Module::exported(Interpreter& in, const std::string& name) {
  if (!isLibrary) return global(in, name);
  bool isLanguage = this->name == "tilelang.language";
  for (std::span<const Native> table : tablesOf(this->name))
    if (auto value = in.builtin(table, name, isLanguage)) return value;
  if (auto type = parseType(name); type && (isLanguage || this->name == "torch" || this->name == "numpy"))
    return in.type(*type);
  if (this->name == "builtins")
    if (auto value = in.builtin(pythonBuiltins(), name, false)) return value;
  Restore position(running_, std::optional<size_t>());
  if (auto value = global(in, name); value || !isLanguage) return value;
  if (std::ranges::count(splitWords(toText(in, *global(in, "_UNSUPPORTED"), "names"), " \n"), name) == 0)
    return std::nullopt;
  return in.make<Unavailable>("T." + name, "tlc does not support it");
}

std::vector<std::string> Module::attributeNames() const {
  std::vector<std::string> names;
  names.reserve(outline_->binders.size());
  for (const auto& entry : outline_->binders) names.push_back(entry.first);
  for (std::span<const Native> table : tablesOf(name))
    for (const Native& row : table)
      for (std::string& word : splitWords(row.names)) names.push_back(std::move(word));
  if (name == "tilelang.language")
    for (DType type : allDTypes()) names.emplace_back(nameOf(type));
  std::erase_if(names, [&](const std::string& each) { return isLibrary && each[0] == '_'; });
  return names;
}

std::vector<const Node*> Module::definitions(Interpreter& in, const std::string& name) {
  std::vector<size_t> all(name.empty() ? runs_.size() : 0);
  std::iota(all.begin(), all.end(), 0);
  std::vector<const Node*> nodes;
  for (size_t i : mayBind(name) ? outline_->binders.at(name) : all) {
    try {
      const Node* node = outline_->units[i].node;
      if (node->is(Syntax::Def) && (name.empty() || node->text == name) && isReached(in, i)) nodes.push_back(node);
    } catch (const Error& error) {
      if (error.diagnostic().kind != "unavailable") throw;
    }
  }
  return nodes;
}

}  // namespace tlc::python
