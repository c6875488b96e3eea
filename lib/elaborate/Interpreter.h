#pragma once

#include <deque>
#include <memory>
#include <set>
#include <span>

#include "Outline.h"
#include "Value.h"
#include "tlc/elaborate/Elaborate.h"
#include "tlc/support/FunctionRef.h"

namespace tlc::python {

class Builder;
struct TensorType;

inline constexpr int64_t kMaxSteps = 5'000'000;
inline constexpr int64_t kMaxMemoryBytes = int64_t{256} << 20;
inline constexpr int kMaxCallDepth = 200;
/// Of calls, statements and expressions together. It bounds the evaluator's own stack.
inline constexpr int kMaxEvaluationDepth = 1500;

/// How a statement ended. After `Jumped`, a run-time `break` or `continue`, the rest of the run-time block is dead.
enum class Flow : uint8_t { Next, Break, Continue, Return, Jumped };

/// One running call, class body or top-level statement.
struct Frame {
  Module* module = nullptr;
  Environment* names = nullptr;
  Function* function = nullptr;
  /// It is a prim_func, macro or eager function, and so emits code.
  bool staged = false;
  /// Functions defined here do not see its names as locals: it is a class body or at the top level.
  bool transparent = false;
  /// The class being defined.
  Class* defining = nullptr;
  /// Comprehensions may nest environments in this one.
  Environment* locals = nullptr;
  std::set<std::string> globals, nonlocals;
  /// The parameters of a macro that were passed by reference.
  std::set<std::string> references;
  Value result;
  SourceLoc returnLoc;
  /// Set in a generator: what it has yielded.
  Sequence* yielded = nullptr;
  /// Run-time branches and loops that this frame has open, in all and outside its innermost loop.
  int runTimeDepth = 0, depthAtLoop = 0;
  enum class Loop : uint8_t { None, CompileTime, RunTime } loop = Loop::None;
  /// Inside `try`, a missing module raises ImportError.
  int tries = 0;
  /// The exception whose handler is running.
  Raised* handling = nullptr;
  /// Where its caller stands.
  SourceLoc callLoc;
};

/// Sets a variable until the end of the scope.
template <class T>
class Restore {
 public:
  Restore(T& place, T value) : place_(place), old_(std::exchange(place, std::move(value))) {}
  Restore(const Restore&) = delete;
  ~Restore() { place_ = std::move(old_); }

 private:
  T& place_;
  T old_;
};

/// Evaluates compile-time Python. It can read source files and environment variables, and nothing else.
class Interpreter {
 public:
  Interpreter(const ElaborateOptions& options, SourceSet& sources);
  Interpreter(const Interpreter&) = delete;

  const ElaborateOptions& options;
  SourceSet& sources;
  /// Where the user's source stands. The library's own code never moves it.
  SourceLoc loc;
  Frame* frame = nullptr;
  /// The program being built, if any.
  Builder* builder = nullptr;
  /// The name that the value being computed is about to get.
  std::string nameHint;
  Diagnostics diagnostics;
  /// The value that `-D` gives a name, if any.
  std::function<std::optional<Value>(const std::string&)> binding;
  /// The T.const names that the entry spells out, to report all the unbound ones at once.
  std::vector<std::string> constants;
  /// Set where the caller's tensors give the T.const names: a symbol for an unbound one, and each parameter's type.
  std::function<Value(const std::string&)> standInForConstant;
  std::function<void(const std::string&, const TensorType&)> observeAnnotation;
  /// Run-time sizes by name, in order of creation.
  std::vector<std::pair<std::string, Value>> sizes;
  /// What factories have asserted of those sizes.
  std::vector<Expr> requirements;

  // Interpreter.cpp: objects, limits and errors.
  template <class T, class... Args>
  T* make(Args&&... args) {
    allocate(sizeof(T) + 32);
    auto object = std::make_unique<T>(std::forward<Args>(args)...);
    T* result = object.get();
    objects_.push_back(std::move(object));
    return result;
  }
  Value string(std::string text);
  Value type(VectorType type);
  Value tuple(Values items) { return sequence(Sequence::Kind::Tuple, std::move(items)); }
  Value list(Values items) { return sequence(Sequence::Kind::List, std::move(items)); }
  Value sequence(Sequence::Kind kind, Values items);
  Value ellipsis();
  /// These count against the limits.
  void allocate(Int bytes);
  void step(Int count = 1);
  /// Work beside the evaluation itself, such as unwinding or searching, in steps' worth. It has a budget of its own.
  void work(Int count);
  class Depth {
   public:
    explicit Depth(Interpreter& in);
    ~Depth() { --in_.depth_; }

   private:
    Interpreter& in_;
  };
  /// Runs with another frame on top.
  class Enter {
   public:
    Enter(Interpreter& in, Frame& frame);
    ~Enter();

   private:
    Interpreter& in_;
  };
  void moveTo(const Node& node);
  /// Throws an Error at `loc`, with notes on the calls that led there.
  [[noreturn]] void error(std::string kind, std::string message, std::vector<Note> notes = {}) const;
  /// Throws the builtin Python exception of that name.
  [[noreturn]] void raise(const std::string& type, std::string message);
  [[noreturn]] void raise(const Value& exception);
  /// A hint for an exception's message. Its cost counts, since a loop may catch the exception.
  std::string suggest(std::string_view name, const std::vector<std::string>& candidates);
  /// A TypeError: `what` was expected. An unavailable value is refused as such.
  [[noreturn]] void expected(std::string_view what, const Value& found);

  // Expressions.cpp
  Value evaluate(const Node& node);
  /// Evaluates source text in a module's scope. Errors are reported at `loc`.
  Value evaluateText(const std::string& text, Module& module, Environment* names = nullptr);
  Arguments evaluateArguments(std::span<const Node* const> nodes);
  Value lookUp(const std::string& name);

  // Statements.cpp
  Flow execute(const Node& node);
  /// Binds a name as plain Python does.
  void define(const std::string& name, const Value& value);
  void assign(const Node& target, const Value& value);
  /// To one name, attribute or item, as plain Python does.
  void assignPlain(const Node& target, const Value& value);

  // Calls.cpp
  /// The function of a Def or Lambda in the current frame, undecorated.
  Function* makeFunction(const Node& node);
  /// Applies a List of decorators.
  Value decorate(const Node& decorators, Value value);
  Value call(const Value& callee, Arguments args);
  Value call(const Value& callee, Values positional) { return call(callee, Arguments{std::move(positional)}); }
  /// Calls an instance's special method, if it has it.
  std::optional<Value> callSpecial(const Value& object, const std::string& name, Values args = {});
  /// Runs a function whose parameters are already in `frame.names`.
  Value run(Function& function, Frame& frame);
  std::optional<Value> findAttribute(const Value& object, const std::string& name);
  Value attribute(const Value& object, const std::string& name);
  void setAttribute(const Value& object, const std::string& name, const Value& value);

  // Imports.cpp
  Module& loadFile(const std::string& path);
  /// One of the modules that the compiler carries; null if there is no such.
  Module* library(const std::string& name);
  Value libraryValue(const std::string& module, const std::string& name);
  /// The one object for a row of a table.
  std::optional<Value> builtin(std::span<const Native> table, const std::string& name, bool ofLanguage);

 private:
  std::vector<Note> callNotes() const;
  [[noreturn]] void unwind(Raised raised);

  std::vector<std::unique_ptr<Object>> objects_;
  std::vector<Frame*> frames_;
  std::map<std::string, Module*> modules_;
  std::map<std::pair<const Native*, std::string>, Value> builtins_;
  /// Text that is in no file of the user's. Its path is empty.
  std::deque<SourceFile> texts_;
  std::deque<SyntaxTree> trees_;
  std::deque<Outline> outlines_;
  Value ellipsis_;
  int64_t steps_ = 0, work_ = 0, bytes_ = 0;
  int depth_ = 0;
};

// Statements.cpp
/// Takes a value apart as a tuple of targets asks.
void unpack(Interpreter& in, const Node& target, const Value& value, FunctionRef<void(const Node&, const Value&)> bind);

// Operators.cpp
bool truth(Interpreter& in, const Value& value);
bool equal(Interpreter& in, const Value& a, const Value& b);
size_t hashOf(Interpreter& in, const Value& value);
Value unary(Interpreter& in, std::string_view op, const Value& operand);
Value binary(Interpreter& in, std::string_view op, const Value& left, const Value& right);
Value compare(Interpreter& in, std::string_view op, const Value& left, const Value& right);
Int parseInteger(Interpreter& in, std::string_view digits, int base);

// Containers.cpp
/// Visits the items of an iterable until `visit` gives false.
void iterate(Interpreter& in, const Value& iterable, FunctionRef<bool(const Value&)> visit);
Values itemsOf(Interpreter& in, const Value& iterable);
Value getItem(Interpreter& in, const Value& object, const Value& index);
void setItem(Interpreter& in, const Value& object, const Value& index, const Value& value);
void deleteItem(Interpreter& in, const Value& object, const Value& index);
/// These raise a TypeError that names `what` if the value is of another type.
int64_t toInt(Interpreter& in, const Value& value, std::string_view what);
double toReal(Interpreter& in, const Value& value);
const std::string& toText(Interpreter& in, const Value& value, std::string_view what);

// Format.cpp
std::string repr(Interpreter& in, const Value& value);
std::string str(Interpreter& in, const Value& value);
std::string formatValue(Interpreter& in, const Value& value, std::string_view conversion, const std::string& format);
/// `text.format(...)` and `text % values`.
std::string formatBraces(Interpreter& in, const std::string& text, const Arguments& args);
std::string formatPercent(Interpreter& in, const std::string& text, const Value& values);
/// "'a', 'b' and 'c'".
std::string quoteAll(const std::vector<std::string>& names);

// Classes.cpp
Value defineClass(Interpreter& in, const Node& node);
bool isInstance(Interpreter& in, const Value& value, const Value& type);
Value makeSuper(Interpreter& in);
Value makeProperty(Interpreter& in, const Value& getter);
/// Calls the setter, if the name is a property.
bool setProperty(Interpreter& in, Instance& instance, const std::string& name, const Value& value);

// Patterns.cpp
bool matches(Interpreter& in, const Node& pattern, const Value& subject);

// PythonBuiltins.cpp and Methods.cpp
std::span<const Native> pythonBuiltins();
std::span<const Native> mathBuiltins();
/// A method of a number, string, list, dict or set, bound to it.
std::optional<Value> findMethod(Interpreter& in, const Value& object, const std::string& name);

/// Splits at any of `separators`, and drops empty words.
std::vector<std::string> splitWords(std::string_view text, std::string_view separators = " ");

}  // namespace tlc::python
