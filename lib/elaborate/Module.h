#pragma once

#include "Interpreter.h"
#include "Outline.h"

namespace tlc::python {

/// A source file whose top-level statements run only when something reads a name that they bind, and at most once.
/// A statement sees the names that the statements before it bind; a function called later sees them all.
struct Module : Object {
  /// `outline` is null for a package with no `__init__.py`, and for a library, which is parsed when it is first needed.
  Module(std::string name, std::string folder, const Outline* outline, bool isLibrary);
  std::string typeName() const override { return "module"; }
  std::string repr() const override { return "<module '" + name + "'>"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  std::vector<std::string> attributeNames() const override;

  std::optional<Value> global(Interpreter& in, const std::string& name);
  /// A global, or one of the builtins that a library module has beside them.
  std::optional<Value> exported(Interpreter& in, const std::string& name);
  void setGlobal(const std::string& name, const Value& value);
  /// Whether any top-level statement may bind the name, under whatever condition.
  bool mayBind(const std::string& name) const { return outline_->binders.contains(name); }
  /// The top-level definitions of functions whose conditions hold: those of that name, or all.
  std::vector<const Node*> definitions(Interpreter& in, const std::string& name = "");

  std::string name;
  /// Where its relative imports start.
  std::string folder;
  const Node* root = nullptr;
  bool isLibrary;
  bool isPackage = false;
  /// Values that win over the statements: from `-D`, or from `global` in a function.
  std::map<std::string, std::function<Value()>> overrides;

 private:
  /// How far a unit of the outline has got.
  struct Run {
    enum class State : uint8_t { Waiting, Running, Done } state = State::Waiting;
    Environment* names = nullptr;
    bool holds = false;
  };

  void adopt(const Outline& outline);
  bool isReached(Interpreter& in, size_t unit);
  void run(Interpreter& in, size_t unit);
  std::optional<Value> fromStar(Interpreter& in, size_t unit, const std::string& name);
  void runMutations(Interpreter& in, const std::string& name, size_t from, size_t to);

  const Outline* outline_ = nullptr;
  std::vector<Run> runs_;
  std::optional<size_t> running_;
  /// For each name, how far the statements that change its object have run.
  std::map<std::string, size_t> mutated_;
};

/// Runs an Import or ImportFrom in the current frame.
void executeImport(Interpreter& in, const Node& node);
/// The module of that dotted name, as seen from `from`; an Unavailable if there is none.
Value importModule(Interpreter& in, const Module& from, const std::string& name);
/// The text of a module that the compiler carries, or empty.
std::string_view librarySource(std::string_view name);

}  // namespace tlc::python
