// Python's operators on compile-time values.

#include <algorithm>
#include <array>
#include <cmath>

#include "Builder.h"

namespace tlc::python {
namespace {

[[noreturn]] void overflow(Interpreter& in) {
  in.error("limit", "this compile-time integer passes the limit of 128 bits");
}

Int multiply(Interpreter& in, Int a, Int b) {
  // The checked builtin needs a helper that only one of the two compilers' run-time libraries has.
  using Unsigned = unsigned __int128;
  Unsigned x = a < 0 ? -static_cast<Unsigned>(a) : a, y = b < 0 ? -static_cast<Unsigned>(b) : b;
  if (x != 0 && y > (~Unsigned{0} >> 1) / x) overflow(in);
  return a * b;
}

Value integerBinary(Interpreter& in, std::string_view op, Int a, Int b) {
  Int result = 0;
  if (op == "+" || op == "-") {
    if (op == "+" ? __builtin_add_overflow(a, b, &result) : __builtin_sub_overflow(a, b, &result)) overflow(in);
    return result;
  }
  if (op == "*") return multiply(in, a, b);
  if (op == "//" || op == "%") {
    if (b == 0) in.raise("ZeroDivisionError", "division by zero");
    if (b == -1) return op == "%" ? Int{0} : multiply(in, a, b);
    bool adjust = a % b != 0 && (a < 0) != (b < 0);
    return op == "//" ? a / b - adjust : a % b + (adjust ? b : 0);
  }
  if (op == "<<" || op == ">>") {
    if (b < 0) in.raise("ValueError", "negative shift count");
    if (op == ">>") return a >> static_cast<int>(std::min<Int>(b, 127));
    if (a != 0 && b > 126) overflow(in);
    return a == 0 ? a : multiply(in, a, Int{1} << static_cast<int>(b));
  }
  if (op != "**") return op == "&" ? a & b : op == "|" ? a | b : a ^ b;
  for (result = 1; b > 0; b >>= 1) {
    if (b & 1) result = multiply(in, result, a);
    if (b > 1) a = multiply(in, a, a);
  }
  return result;
}

std::optional<Value> realBinary(Interpreter& in, std::string_view op, double a, double b) {
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "**") {
    if (a == 0 && b < 0) in.raise("ZeroDivisionError", "zero cannot be raised to a negative power");
    if (a < 0 && b != std::floor(b)) in.raise("ValueError", "a negative number has no real fractional power");
    return std::pow(a, b);
  }
  if (op != "/" && op != "//" && op != "%") return std::nullopt;
  if (b == 0) in.raise("ZeroDivisionError", "division by zero");
  if (op == "/") return a / b;
  double rest = std::fmod(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
  return op == "%" ? rest : std::round((a - rest) / b);
}

std::optional<Value> repeat(Interpreter& in, const Value& pattern, Int count) {
  auto* text = pattern.as<String>();
  auto* sequence = pattern.as<Sequence>();
  if (!text && !sequence) return std::nullopt;
  size_t length = text ? text->text.size() : sequence->items.size();
  count = length == 0 ? 0 : std::clamp<Int>(count, 0, kMaxMemoryBytes);
  in.allocate(count * length * (text ? 1 : sizeof(Value)));
  std::string characters;
  Values items;
  for (Int i = 0; i < count; ++i) {
    if (text)
      characters += text->text;
    else
      items.insert(items.end(), sequence->items.begin(), sequence->items.end());
  }
  if (text) return in.make<String>(std::move(characters));
  return in.make<Sequence>(sequence->kind, std::move(items));
}

Value combineDicts(Interpreter& in, std::string_view op, const Dict& a, const Dict& b) {
  auto* result = in.make<Dict>(a.isSet);
  for (size_t i = 0; i < a.keys.size(); ++i)
    if (op == "|" || b.find(in, a.keys[i]).has_value() == (op == "&")) result->setItem(in, a.keys[i], a.values[i]);
  for (size_t i = 0; i < b.keys.size(); ++i)
    if (op == "|" || (op == "^" && !a.find(in, b.keys[i]))) result->setItem(in, b.keys[i], b.values[i]);
  return result;
}

std::string specialName(std::string_view op) {
  // clang-format off
  constexpr std::array<std::pair<std::string_view, std::string_view>, 17> kNames{{
      {"+", "add"}, {"-", "sub"}, {"*", "mul"}, {"/", "truediv"}, {"//", "floordiv"}, {"%", "mod"}, {"**", "pow"},
      {"<<", "lshift"}, {">>", "rshift"}, {"&", "and"}, {"|", "or"}, {"^", "xor"}, {"@", "matmul"}, {"<", "lt"},
      {"<=", "le"}, {">", "gt"}, {">=", "ge"}}};
  // clang-format on
  for (auto [spelling, name] : kNames)
    if (spelling == op) return std::string(name);
  return "";
}

[[noreturn]] void mismatch(Interpreter& in, std::string_view op, const Value& left, const Value& right) {
  for (const Value& operand : {left, right})
    if (auto* missing = operand.as<Unavailable>()) missing->refuse(in);
  in.raise("TypeError", fmt::format("'{}' does not apply to {} and {}", op, typeName(left), typeName(right)));
}

bool contains(Interpreter& in, const Value& container, const Value& item) {
  if (auto result = in.callSpecial(container, "__contains__", {item})) return truth(in, *result);
  if (isRunTime(item)) in.raise("TypeError", "'in' needs a compile-time value; compare a run-time one with '=='");
  if (auto* dict = container.as<Dict>()) return dict->find(in, item).has_value();
  if (container.as<String>()) return in.call(in.attribute(container, "find"), Values{item}).integer() >= 0;
  bool found = false;
  iterate(in, container, [&](const Value& each) { return !(found = equal(in, each, item)); });
  return found;
}

template <class T>
bool ordered(std::string_view op, const T& a, const T& b) {
  return op == "<" ? a < b : op == "<=" ? a <= b : op == ">" ? a > b : a >= b;
}

}  // namespace

Int parseInteger(Interpreter& in, std::string_view digits, int base) {
  std::string_view rest = digits;
  bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  int prefix = rest.size() > 2 && rest[0] == '0' ? rest[1] | 32 : 0;
  if (int named = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 0; named && (!base || base == named)) {
    base = named;
    rest.remove_prefix(2);
  }
  if (base == 0) base = 10;
  Int result = 0;
  bool valid = !rest.empty();
  for (char c : rest) {
    int digit = c >= '0' && c <= '9' ? c - '0' : (c | 32) >= 'a' ? (c | 32) - 'a' + 10 : base;
    if (c == '_') continue;
    valid = valid && digit < base;
    if (valid && __builtin_add_overflow(multiply(in, result, base), digit, &result)) overflow(in);
  }
  if (!valid) in.raise("ValueError", fmt::format("'{}' is not an integer", digits));
  return negative ? -result : result;
}

bool truth(Interpreter& in, const Value& value) {
  if (!value.object()) return value.real() != 0;
  if (auto* text = value.as<String>()) return !text->text.empty();
  if (auto* sequence = value.as<Sequence>()) return !sequence->items.empty();
  if (auto* dict = value.as<Dict>()) return !dict->keys.empty();
  if (auto* range = value.as<IntRange>()) return range->size() > 0;
  if (auto* missing = value.as<Unavailable>()) missing->refuse(in);
  if (isRunTime(value)) {
    Expr condition = toCondition(in, value);
    if (condition.is(Op::Const)) return isTrue(condition);
    in.error("run-time-value",
             "this needs a compile-time condition, but its value is known only at run time; use "
             "T.if_then_else, or branch in a kernel or a T.macro");
  }
  Interpreter::Depth depth(in);
  for (const char* name : {"__bool__", "__len__"})
    if (auto result = in.callSpecial(value, name)) return truth(in, *result);
  Value inner = unwrapped(value);
  return inner.is(value) || truth(in, inner);
}

bool equal(Interpreter& in, const Value& a, const Value& b) {
  if (a.isNumber() && b.isNumber()) return a.isInt() && b.isInt() ? a.integer() == b.integer() : a.real() == b.real();
  if (a.is(b)) return true;
  Interpreter::Depth depth(in);
  if (auto *x = a.as<String>(), *y = b.as<String>(); x && y) {
    in.step(x->text.size() / 256);
    return x->isType || y->isType ? parseType(x->text) == parseType(y->text) : x->text == y->text;
  }
  if (auto *x = a.as<Sequence>(), *y = b.as<Sequence>(); x && y) {
    for (size_t i = 0; i < std::min(x->items.size(), y->items.size()); ++i)
      if (!equal(in, Value(x->items[i]), Value(y->items[i]))) return false;
    return x->kind == y->kind && x->items.size() == y->items.size();
  }
  if (auto *x = a.as<Dict>(), *y = b.as<Dict>(); x && y) {
    for (size_t i = 0; i < x->keys.size(); ++i) {
      Value value = x->values[i];
      auto position = y->find(in, Value(x->keys[i]));
      if (!position || !equal(in, value, Value(y->values[*position]))) return false;
    }
    return x->keys.size() == y->keys.size();
  }
  if (auto *x = a.as<Scalar>(), *y = b.as<Scalar>(); x && y) return x->lanes == y->lanes;
  if (auto *x = a.as<Tensor>(), *y = b.as<Tensor>(); x && y) return x->buffer == y->buffer;
  for (auto [x, y] : {std::pair(a, b), std::pair(b, a)}) {
    if (auto* missing = x.as<Unavailable>(); missing && !y.as<String>() && !y.isNone()) missing->refuse(in);
    if (auto result = in.callSpecial(x, "__eq__", {y}); result && !result->as<Inert>()) return truth(in, *result);
    if (!unwrapped(x).is(x)) return equal(in, unwrapped(x), y);
  }
  return false;
}

/// It only finds a key's bucket: nothing is ever ordered by it.
size_t hashOf(Interpreter& in, const Value& key) {
  Value value = unwrapped(key);
  if (!value.object()) return std::hash<double>()(value.real());
  if (auto* text = value.as<String>()) {
    in.step(text->text.size() / 256);
    auto type = parseType(text->text);
    return std::hash<std::string_view>()(type ? nameOf(type->element) : text->text);
  }
  if (auto* sequence = value.as<Sequence>(); sequence && !sequence->isList()) {
    Interpreter::Depth depth(in);
    size_t hash = 1;
    for (const Value& item : sequence->items) hash = hash * 31 + hashOf(in, item);
    return hash;
  }
  if (value.as<Sequence>()) in.expected("a key that cannot change", value);
  return 0;
}

Value unary(Interpreter& in, std::string_view op, const Value& operand) {
  if (isRunTime(operand) || operand.as<SliceOf>()) return runTimeUnary(in, op, operand);
  if (op == "not") return !truth(in, operand);
  if (auto result = in.callSpecial(operand, op == "-" ? "__neg__" : op == "+" ? "__pos__" : "__invert__"))
    return *result;
  Value value = unwrapped(operand);
  if (value.isInt()) return op == "~" ? ~value.integer() : multiply(in, value.integer(), op == "-" ? -1 : 1);
  if (!value.isFloat() || op == "~") in.expected(fmt::format("a number after '{}'", op), operand);
  return op == "-" ? -value.real() : value.real();
}

Value binary(Interpreter& in, std::string_view op, const Value& left, const Value& right) {
  if (left.isNumber() && right.isNumber()) {
    if (left.isInt() && right.isInt() && op != "/" && op != "@" && (op != "**" || right.integer() >= 0)) {
      Value result = integerBinary(in, op, left.integer(), right.integer());
      bool logical = left.isBool() && right.isBool() && (op == "&" || op == "|" || op == "^");
      return logical ? Value(result.integer() != 0) : result;
    }
    if (auto result = realBinary(in, op, left.real(), right.real())) return *result;
    mismatch(in, op, left, right);
  }
  if (left.as<Instance>() || right.as<Instance>()) {
    if (auto result = in.callSpecial(left, "__" + specialName(op) + "__", {right})) return *result;
    if (auto result = in.callSpecial(right, "__r" + specialName(op) + "__", {left})) return *result;
    if (unwrapped(left).is(left) && unwrapped(right).is(right)) mismatch(in, op, left, right);
    return binary(in, op, unwrapped(left), unwrapped(right));
  }
  auto* text = left.as<String>();
  if (text && op == "%") return in.string(formatPercent(in, text->text, right));
  if (isRunTime(left) || isRunTime(right) || left.as<SliceOf>() || right.as<SliceOf>())
    return runTimeBinary(in, op, left, right);
  if (text && op == "+" && right.as<String>()) return in.string(text->text + right.as<String>()->text);
  if (auto *a = left.as<Sequence>(), *b = right.as<Sequence>(); a && b && op == "+") {
    Values items = a->items;
    items.insert(items.end(), b->items.begin(), b->items.end());
    return in.sequence(a->kind, std::move(items));
  }
  if (op == "*" && (left.isInt() || right.isInt()))
    if (auto result = left.isInt() ? repeat(in, right, left.integer()) : repeat(in, left, right.integer()))
      return *result;
  if (auto *a = left.as<Dict>(), *b = right.as<Dict>(); a && b && (op == "|" || op == "&" || op == "-" || op == "^"))
    return combineDicts(in, op, Dict(*a), Dict(*b));
  // A union of types serves `isinstance` as a tuple does.
  if (op == "|" && !left.isNumber() && !right.isNumber()) return in.tuple({left, right});
  mismatch(in, op, left, right);
}

Value compare(Interpreter& in, std::string_view op, const Value& left, const Value& right) {
  if (op == "is" || op == "is not") {
    bool texts = left.as<String>() && right.as<String>();
    return (texts ? equal(in, left, right) : left.is(right)) == (op == "is");
  }
  if (op == "in" || op == "not in") return contains(in, right, left) == (op == "in");
  auto isOperand = [](const Value& value) { return unwrapped(value).isNumber() || isRunTime(value); };
  if ((isRunTime(left) || isRunTime(right)) && isOperand(left) && isOperand(right))
    return runTimeBinary(in, op, left, right);
  if (op == "==" || op == "!=") return equal(in, left, right) == (op == "==");
  if (left.isInt() && right.isInt()) return ordered(op, left.integer(), right.integer());
  if (left.isNumber() && right.isNumber()) return ordered(op, left.real(), right.real());
  if (auto *a = left.as<String>(), *b = right.as<String>(); a && b) return ordered(op, a->text, b->text);
  Interpreter::Depth depth(in);
  if (auto *a = left.as<Sequence>(), *b = right.as<Sequence>(); a && b) {
    Values x = a->items, y = b->items;
    for (size_t i = 0; i < std::min(x.size(), y.size()); ++i)
      if (!equal(in, x[i], y[i])) return compare(in, op, x[i], y[i]);
    return ordered(op, x.size(), y.size());
  }
  if (auto result = in.callSpecial(left, "__" + specialName(op) + "__", {right})) return *result;
  if (unwrapped(left).is(left) && unwrapped(right).is(right)) mismatch(in, op, left, right);
  return compare(in, op, unwrapped(left), unwrapped(right));
}

}  // namespace tlc::python
