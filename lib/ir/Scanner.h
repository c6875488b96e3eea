#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "Spelling.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {

/// Reads IR text a token at a time. Between calls it rests on a token or at the end of a line.
class Scanner {
 public:
  struct Position {
    size_t offset = 0, lineStart = 0;
    int line = 1;
  };

  explicit Scanner(const SourceFile& file) : file_(file) { findLine(); }

  Position position() const { return at_; }
  void rewind(Position position) { at_ = position; }
  SourceLoc loc() const { return {&file_, at_.line, column() + 1}; }
  int column() const { return static_cast<int>(at_.offset - at_.lineStart); }
  std::string_view rest() const { return std::string_view(file_.text).substr(at_.offset); }
  char peek() const { return rest().empty() ? '\n' : rest()[0]; }
  bool atEnd() const { return rest().empty(); }

  [[noreturn]] void error(const std::string& message) const { fail(loc(), "ir-syntax", message); }

  /// Whether a symbol, or a whole word with no suffix, comes next.
  bool sees(std::string_view token) const {
    if (!rest().starts_with(token)) return false;
    return !spelling::isWordCharacter(token[0]) || rest().size() == token.size() ||
           !spelling::isInstructionCharacter(rest()[token.size()]);
  }
  bool accept(std::string_view token) {
    if (!sees(token)) return false;
    skip(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) error(fmt::format("expected '{}'", token));
  }

  /// The longest run of characters that `belongs` accepts.
  std::string_view run(bool (*belongs)(char), std::string_view what) {
    std::string_view text = rest().substr(0, std::ranges::find_if_not(rest(), belongs) - rest().begin());
    if (text.empty()) error(fmt::format("expected {}", what));
    skip(text.size());
    return text;
  }

  template <class Number>
  Number integer() {
    Number number = 0;
    auto [end, status] = std::from_chars(rest().data(), rest().data() + rest().size(), number);
    if (status != std::errc()) error("expected an integer in range");
    skip(end - rest().data());
    return number;
  }

  std::string string() {
    if (peek() != '"') error("expected a string");
    std::string text;
    for (++at_.offset; peek() != '"'; ++at_.offset) {
      if (peek() == '\n') error("the string has no end");
      text += peek() == '\\' ? escape() : peek();
    }
    skip(1);
    return text;
  }

  void endLine() {
    if (peek() != '\n') error("expected the end of the line");
    findLine();
  }

  void skip(size_t count) {
    at_.offset += count;
    while (peek() == ' ') ++at_.offset;
    if (peek() == '#')
      while (peek() != '\n') ++at_.offset;
  }

 private:
  /// Leaves the scanner on the escape's last character.
  char escape() {
    ++at_.offset;
    if (peek() == 'n') return '\n';
    if (peek() == '"' || peek() == '\\') return peek();
    unsigned char byte = 0;
    const char* digits = rest().data() + 1;
    if (peek() != 'x' || rest().size() < 3 || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2)
      error("unknown escape");
    at_.offset += 2;
    return static_cast<char>(byte);
  }

  void findLine() {
    for (skip(0); !atEnd() && peek() == '\n'; skip(0)) at_ = {at_.offset + 1, at_.offset + 1, at_.line + 1};
  }

  const SourceFile& file_;
  Position at_;
};

}  // namespace tlc
