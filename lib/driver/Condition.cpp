#include "Condition.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace tlc {
namespace {

/// This bounds the parser's recursion.
constexpr size_t kLongestCondition = 2000;

bool isWordCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
Expr truthOf(const Expr& value) { return value.type() == DType::Bool ? value : notEqual(value, 0); }

class Parser {
 public:
  Parser(std::string_view text, const std::vector<Binding>& bindings, SourceLoc loc)
      : rest_(text), bindings_(bindings), loc_(loc) {}

  Expr parse() {
    Expr result = parseOr();
    if (!peek().empty()) refuse("an operator");
    return truthOf(result);
  }

 private:
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    for (std::string_view pair : {"<=", ">=", "==", "!=", "//"})
      if (rest_.starts_with(pair)) return pair;
    return rest_.substr(0, std::max<size_t>(std::ranges::find_if_not(rest_, isWordCharacter) - rest_.begin(), 1));
  }

  bool take(std::string_view token) {
    if (peek() != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void refuse(std::string_view wanted) {
    fail(loc_, "variants",
         fmt::format("the condition has {} where {} should be",
                     peek().empty() ? "its end" : fmt::format("'{}'", peek()), wanted));
  }

  Expr parseOr() {
    Expr left = parseAnd();
    while (take("or")) left = either(truthOf(left), truthOf(parseAnd()));
    return left;
  }

  Expr parseAnd() {
    Expr left = parseNot();
    while (take("and")) left = both(truthOf(left), truthOf(parseNot()));
    return left;
  }

  Expr parseNot() { return take("not") ? negate(truthOf(parseNot())) : parseComparison(); }

  Expr parseComparison() {
    Expr left = parseSum(), chain;
    for (std::string_view op = peek(); op == "<" || op == ">" || (op.size() == 2 && op[1] == '='); op = peek()) {
      take(op);
      Expr a = cast(DType::I64, left), b = cast(DType::I64, parseSum());
      left = b;
      if (op[0] == '>') std::swap(a, b);
      Expr holds = op == "=="       ? equal(a, b)
                   : op == "!="     ? notEqual(a, b)
                   : op.size() == 2 ? lessEqual(a, b)
                                    : less(a, b);
      chain = chain ? both(chain, holds) : holds;
    }
    return chain ? chain : left;
  }

  Expr parseSum() {
    Expr left = parseProduct();
    for (std::string_view op = peek(); take("+") || take("-"); op = peek())
      left = apply(op == "+" ? Op::Add : Op::Sub, {cast(DType::I64, left), cast(DType::I64, parseProduct())});
    return left;
  }

  Expr parseProduct() {
    Expr left = parseAtom();
    for (std::string_view op = peek(); take("*") || take("//") || take("%"); op = peek()) {
      Op operation = op == "*" ? Op::Mul : op == "%" ? Op::FloorMod : Op::FloorDiv;
      left = apply(operation, {cast(DType::I64, left), cast(DType::I64, parseAtom())});
    }
    return left;
  }

  Expr parseAtom() {
    if (take("-")) return apply(Op::Neg, {cast(DType::I64, parseAtom())});
    if (take("(")) {
      Expr inner = parseOr();
      if (!take(")")) refuse("')'");
      return inner;
    }
    std::string word(peek());
    auto bound = std::ranges::find(bindings_, word, &Binding::first);
    auto value = parseInteger(bound == bindings_.end() ? word : bound->second);
    if (!value && (word.empty() || !isWordCharacter(word[0]) || std::isdigit(word[0]) != 0))
      refuse("a name or an integer");
    take(word);
    return value ? makeInt(*value, DType::I64) : makeVar(word, DType::I64);
  }

  std::string_view rest_;
  const std::vector<Binding>& bindings_;
  SourceLoc loc_;
};

}  // namespace

std::optional<int64_t> parseInteger(std::string_view text) {
  if (text == "True" || text == "False") return text == "True";
  int64_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

Expr parseCondition(std::string_view text, const std::vector<Binding>& bindings, SourceLoc loc) {
  if (text.size() > kLongestCondition)
    fail(loc, "variants", fmt::format("a condition has at most {} characters", kLongestCondition));
  return Parser(text, bindings, loc).parse();
}

}  // namespace tlc
