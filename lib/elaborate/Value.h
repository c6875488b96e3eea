#pragma once

#include <bit>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tlc/support/DType.h"
#include "tlc/support/Diagnostic.h"
#include "tlc/syntax/Tree.h"

/// The values of compile-time Python.
namespace tlc::python {

class Interpreter;
struct Arguments;
struct Module;
struct Object;

/// Compile-time integers. Leaving this range is an error, never a wrap.
using Int = __int128;

/// A handle: the interpreter owns every object, until the compilation ends. The default is None.
class Value {
 public:
  enum class Tag : uint8_t { None, Bool, Int, Float, Object };

  Value() = default;
  Value(bool value) : tag_(Tag::Bool), integer_(value) {}
  Value(Int value) : tag_(Tag::Int), integer_(value) {}
  Value(int64_t value) : Value(Int{value}) {}
  Value(int value) : Value(Int{value}) {}
  Value(size_t value) : Value(Int{value}) {}
  Value(double value) : tag_(Tag::Float), real_(value) {}
  Value(Object* object) : tag_(Tag::Object), object_(object) {}
  Value(const char*) = delete;

  Tag tag() const { return tag_; }
  bool isNone() const { return tag_ == Tag::None; }
  bool isBool() const { return tag_ == Tag::Bool; }
  /// As in Python, a bool is an int.
  bool isInt() const { return tag_ == Tag::Int || tag_ == Tag::Bool; }
  bool isFloat() const { return tag_ == Tag::Float; }
  bool isNumber() const { return isInt() || isFloat(); }
  Int integer() const { return integer_; }
  double real() const { return isFloat() ? real_ : static_cast<double>(integer_); }
  Object* object() const { return object_; }
  /// Null unless the value is a T.
  template <class T>
  T* as() const {
    return object_ ? dynamic_cast<T*>(object_) : nullptr;
  }
  /// Python's `is`. Every value is itself, a NaN too.
  bool is(const Value& other) const {
    return tag_ == other.tag_ && object_ == other.object_ && integer_ == other.integer_ &&
           std::bit_cast<uint64_t>(real_) == std::bit_cast<uint64_t>(other.real_);
  }

 private:
  Tag tag_ = Tag::None;
  Object* object_ = nullptr;
  double real_ = 0;
  Int integer_ = 0;
};

using Values = std::vector<Value>;

struct Arguments {
  Values positional;
  std::vector<std::pair<std::string, Value>> keywords;
};

struct Object {
  virtual ~Object() = default;
  virtual std::string typeName() const = 0;
  virtual std::string repr() const { return "<" + typeName() + ">"; }
  virtual std::optional<Value> attribute(Interpreter& /*in*/, const std::string& /*name*/) { return std::nullopt; }
  /// Candidates for a misspelt attribute.
  virtual std::vector<std::string> attributeNames() const { return {}; }
  /// The defaults raise a TypeError.
  virtual Value call(Interpreter& in, Arguments& args);
  virtual Value item(Interpreter& in, const Value& index);
  virtual void setItem(Interpreter& in, const Value& index, const Value& value);
};

/// A scalar type, or a short vector of them.
struct VectorType {
  DType element = DType::F32;
  int lanes = 1;
  bool operator==(const VectorType&) const = default;
};

/// Reads "float16", "half" or "float16x2".
std::optional<VectorType> parseType(std::string_view name);

/// A dtype is a string, and any string that names one has its methods.
struct String : Object {
  explicit String(std::string text, bool isType = false) : text(std::move(text)), isType(isType) {}
  std::string typeName() const override { return isType ? "dtype" : "str"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value call(Interpreter& in, Arguments& args) override;
  Value item(Interpreter& in, const Value& index) override;

  std::string text;
  bool isType;
};

struct Sequence : Object {
  enum class Kind : uint8_t { Tuple, List, Iterator };
  Sequence(Kind kind, Values items) : kind(kind), items(std::move(items)) {}
  std::string typeName() const override { return kind == Kind::Tuple ? "tuple" : isList() ? "list" : "iterator"; }
  bool isList() const { return kind == Kind::List; }
  Value item(Interpreter& in, const Value& index) override;
  void setItem(Interpreter& in, const Value& index, const Value& value) override;

  Kind kind;
  /// An iterator is computed in full when it is made, and holds what is left.
  Values items;
};

/// A dict, or a set with no values. Both keep the order of insertion.
struct Dict : Object {
  explicit Dict(bool isSet = false) : isSet(isSet) {}
  std::string typeName() const override { return isSet ? "set" : "dict"; }
  Value item(Interpreter& in, const Value& index) override;
  void setItem(Interpreter& in, const Value& index, const Value& value) override;
  std::optional<size_t> find(Interpreter& in, const Value& key) const;
  void erase(Interpreter& in, size_t position);

  bool isSet;
  Values keys, values;
  /// One for each key.
  std::vector<size_t> hashes;
  /// An open-addressed table, at most half full, of one more than each key's position; 0 is an empty slot.
  std::vector<uint32_t> slots;
};

struct IntRange : Object {
  IntRange(int64_t start, int64_t stop, int64_t step) : start(start), stop(stop), step(step) {}
  std::string typeName() const override { return "range"; }
  std::string repr() const override;
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value item(Interpreter& in, const Value& index) override;
  Int size() const;

  int64_t start, stop, step;
};

struct Slice : Object {
  Slice(Value start, Value stop, Value step) : start(start), stop(stop), step(step) {}
  std::string typeName() const override { return "slice"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;

  Value start, stop, step;
};

/// A name's value, with where staged code bound it.
struct Variable {
  Value value;
  SourceLoc loc;
  /// The run-time block that was open; see Builder::isOpen.
  int block = 0;
  /// It is a compile-time value that replaced another from outside that block.
  bool overwrote = false;
};

/// The names of one call, class body or top-level statement.
struct Environment : Object {
  explicit Environment(Environment* parent) : parent(parent) {}
  std::string typeName() const override { return "environment"; }
  Variable* find(const std::string& name);

  Environment* parent;
  std::map<std::string, Variable> variables;
};

/// What `@tilelang.jit` and the decorators beside it say of a function.
struct JitOptions {
  Value results, passConfigs, compileFlags;
  /// Evaluates the arguments of `@autotune`.
  std::function<Arguments()> autotune;
};

struct Function : Object {
  enum class Kind : uint8_t { Plain, Macro, Jit, Static, ClassMethod };
  std::string typeName() const override { return "function"; }
  std::string repr() const override { return "<function " + name() + ">"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value call(Interpreter& in, Arguments& args) override;
  std::string name() const { return node->is(Syntax::Def) ? node->text : "<lambda>"; }
  const Node& parameters() const { return (*node)[node->is(Syntax::Def) ? 1 : 0]; }
  const Node& body() const { return (*node)[node->is(Syntax::Def) ? 2 : 1]; }

  const Node* node = nullptr;
  Module* module = nullptr;
  Environment* closure = nullptr;
  /// The class whose body defines it, for `super()`.
  Value owner;
  /// One for each parameter.
  std::vector<std::optional<Value>> defaults;
  Kind kind = Kind::Plain;
  JitOptions jit;
  /// Whether its body has a `yield`, once that has been looked for.
  std::optional<bool> isGenerator;
  std::map<std::string, Value> attributes;
};

/// A builtin's arguments, in the order of its signature. Those left out are None.
struct Bound {
  const Value& operator[](size_t index) const { return values[index]; }
  std::string_view name;
  Values values;
  std::vector<bool> given;
  /// What `*` and `**` collect.
  Arguments rest;
};

/// One row of a table of builtins.
struct Native {
  /// Its names, between blanks.
  std::string_view names;
  /// Parameters between blanks. `name?` may be left out; `*` collects further positional arguments, after which
  /// parameters are keywords; `**` collects further keywords.
  std::string_view signature;
  Value (*run)(Interpreter& in, const Bound& args);
};

struct Builtin : Object {
  Builtin(std::string name, const Native& native, bool ofLanguage)
      : name(std::move(name)), native(native), ofLanguage(ofLanguage) {}
  std::string typeName() const override { return "builtin"; }
  std::string repr() const override { return "<built-in " + name + ">"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value call(Interpreter& in, Arguments& args) override;
  Value item(Interpreter& in, const Value& index) override;

  std::string name;
  const Native& native;
  /// It is one of `T`, and so takes `annotations=`.
  bool ofLanguage;
};

struct Method : Object {
  Method(Value self, Value function) : self(self), function(function) {}
  std::string typeName() const override { return "method"; }
  Value call(Interpreter& in, Arguments& args) override;

  Value self, function;
};

struct Class : Object {
  std::string typeName() const override { return "type"; }
  std::string repr() const override { return "<class '" + name + "'>"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  std::vector<std::string> attributeNames() const override;
  Value call(Interpreter& in, Arguments& args) override;
  Value item(Interpreter& in, const Value& index) override;
  /// Searches `order`, from the class that follows `after`.
  std::optional<Value> inherited(const std::string& name, const Class* after = nullptr) const;

  std::string name;
  /// Itself and its ancestors, in the order of look-up.
  std::vector<Class*> order;
  /// The builtin types among the bases, such as `int`.
  Values builtinBases;
  /// In the order of definition.
  Dict* members = nullptr;
};

struct Instance : Object {
  explicit Instance(Class* type) : type(type) {}
  std::string typeName() const override { return type->name; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  std::vector<std::string> attributeNames() const override;
  Value call(Interpreter& in, Arguments& args) override;
  Value item(Interpreter& in, const Value& index) override;
  void setItem(Interpreter& in, const Value& index, const Value& value) override;

  Class* type;
  std::map<std::string, Value> fields;
  /// What it acts as, where it extends a builtin type: an IntEnum's number, a NamedTuple's tuple.
  std::optional<Value> payload;
};

/// Absorbs every use: the names of `typing`, loggers, and hints that the compiler has no need of.
struct Inert : Object {
  explicit Inert(std::string name) : name(std::move(name)) {}
  std::string typeName() const override { return name; }
  std::string repr() const override { return name == "Ellipsis" ? "..." : name; }
  std::optional<Value> attribute(Interpreter& /*in*/, const std::string& /*name*/) override { return this; }
  Value call(Interpreter& /*in*/, Arguments& /*args*/) override { return this; }
  Value item(Interpreter& /*in*/, const Value& /*index*/) override { return this; }

  std::string name;
};

/// Something that exists only in a real Python process, such as `torch.randn`. It may be named and passed around; any
/// other use is an error.
struct Unavailable : Object {
  Unavailable(std::string path, std::string reason) : path(std::move(path)), reason(std::move(reason)) {}
  std::string typeName() const override { return path; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value call(Interpreter& in, Arguments& /*args*/) override { refuse(in); }
  Value item(Interpreter& /*in*/, const Value& /*index*/) override { return this; }
  [[noreturn]] void refuse(Interpreter& in) const;

  std::string path, reason;
  /// If set, a module whose names are found under this one, at any depth.
  Module* library = nullptr;
};

/// Stands in a variable for a value that is computed when it is first read.
struct Deferred : Object {
  explicit Deferred(std::function<Value()> compute) : compute(std::move(compute)) {}
  std::string typeName() const override { return "deferred value"; }

  std::function<Value()> compute;
};

/// An exception that the source may catch.
class Raised : public Error {
 public:
  Raised(Diagnostic diagnostic, std::string type, Value exception)
      : Error(std::move(diagnostic)), type(std::move(type)), exception(exception) {}

  std::string type;
  /// None until a handler asks for it, unless the source raised it.
  Value exception;
};

/// The builtin value that an instance acts as, or else the value itself.
Value unwrapped(const Value& value);
std::string typeName(const Value& value);

}  // namespace tlc::python
