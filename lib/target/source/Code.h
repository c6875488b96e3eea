#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tlc::source {

/// C's, loosest first.
enum class Precedence : uint8_t { Conditional, Or, And, Compare, Bitwise, Add, Multiply, Unary, Primary };

/// A C++ expression.
struct Code {
  std::string text;
  Precedence precedence = Precedence::Primary;
  /// The encoding, if it is a constant of a narrow float type.
  std::optional<uint64_t> bits;

  /// The text, fit to stand where an operand of that precedence is wanted.
  std::string at(Precedence wanted) const { return precedence < wanted ? "(" + text + ")" : text; }
};

inline std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ") {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i ? separator : "").append(parts[i]);
  return text;
}

inline Code call(std::string_view function, const std::vector<Code>& args) {
  std::string text = std::string(function) + "(";
  for (size_t i = 0; i < args.size(); ++i) text.append(i ? ", " : "").append(args[i].text);
  return {text + ")"};
}

inline Code prefix(std::string_view symbol, const Code& operand) {
  bool wouldMerge = symbol == "-" && operand.text.starts_with('-');
  return {std::string(symbol) + operand.at(wouldMerge ? Precedence::Primary : Precedence::Unary), Precedence::Unary};
}

inline Code castTo(std::string_view type, const Code& operand) { return prefix(fmt::format("({})", type), operand); }

/// Besides the parentheses that C needs, it keeps those that compilers ask for: around the operands of shifts and
/// bitwise operators, and around `&&` inside `||`.
inline Code infix(const Code& left, std::string_view symbol, const Code& right, Precedence precedence) {
  using enum Precedence;
  Precedence tighter = precedence == Bitwise   ? Multiply
                       : precedence == Compare ? Add
                       : precedence == Or      ? Compare
                                               : static_cast<Precedence>(static_cast<int>(precedence) + 1);
  bool chains = left.precedence == precedence && precedence != Bitwise && precedence != Compare;
  return {fmt::format("{} {} {}", chains ? left.text : left.at(tighter), symbol, right.at(tighter)), precedence};
}

}  // namespace tlc::source
