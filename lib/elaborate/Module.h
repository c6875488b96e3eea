#pragma once

#include "Interpreter.h"

namespace tlc::python {

/// A source file whose top-level statements run only when something reads a name that they bind, and at most once.
/// A statement sees the names that the statements before it bind; a function called later sees them all.
struct Module : Object {
  /// `root` is null for a package with no `__init__.py`, and for a library, which is parsed when it is first needed.
  Module(std::string name, std::string folder, const Node* root, bool isLibrary);
  std::string typeName() const override { return "module"; }
  std::string repr() const override { return "<module '" + name + "'>"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  std::vector<std::string> attributeNames() const override;

  std::optional<Value> global(Interpreter& in, const std::string& name);
  /// A global, or one of the builtins that a library module has beside them.
  std::optional<Value> exported(Interpreter& in, const std::string& name);
  void setGlobal(const std::string& name, const Value& value);
  /// Whether any top-level statement may bind the name, under whatever condition.
  bool mayBind(const std::string& name) const { return binders_.contains(name); }
  /// The top-level definitions of functions whose conditions hold.
  std::vector<const Node*> definitions(Interpreter& in);

  std::string name;
  /// Where its relative imports start.
  std::string folder;
  const Node* root;
  bool isLibrary;
  bool isPackage = false;
  /// Values that win over the statements: from `-D`, or from `global` in a function.
  std::map<std::string, std::function<Value()>> overrides;

 private:
  /// A statement, or the condition of an `if`, that is under nothing but `if`.
  struct Unit {
    const Node* node = nullptr;
    /// The unit of the enclosing `if`, and the arm.
    std::optional<size_t> guard;
    bool arm = true;
    enum class State : uint8_t { Waiting, Running, Done } state = State::Waiting;
    Environment* names = nullptr;
    bool holds = false;
  };

  void addUnits(const Node& block, std::optional<size_t> guard, bool arm);
  bool isReached(Interpreter& in, size_t unit);
  void run(Interpreter& in, size_t unit);
  std::optional<Value> fromStar(Interpreter& in, size_t unit, const std::string& name);
  void runMutations(Interpreter& in, const std::string& name, size_t from, size_t to);

  std::vector<Unit> units_;
  std::map<std::string, std::vector<size_t>> binders_;
  std::vector<size_t> stars_;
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
/// Visits the names among the targets of an assignment.
void forEachTarget(const Node& target, FunctionRef<void(const std::string&)> visit);
/// Visits the names that a statement binds in its own scope.
void forEachBoundName(const Node& statement, FunctionRef<void(const std::string&)> visit);

}  // namespace tlc::python
