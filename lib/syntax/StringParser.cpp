#include <charconv>

#include "Parser.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {

/// What remains of one string token, between its quotes.
struct Parser::Literal {
  std::string_view rest;
  SourceLoc loc;
  bool raw = false, formatted = false, bytes = false;

  std::string_view take(size_t count) {
    std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(taken.size());
    for (char c : taken) {
      loc.line += c == '\n';
      loc.column = c == '\n' ? 1 : loc.column + 1;
    }
    return taken;
  }

  bool accept(std::string_view text) { return rest.starts_with(text) && !take(text.size()).empty(); }

  void appendCharacter(uint32_t code, std::string& out) const {
    if (code < 0x80 || bytes) {
      out += static_cast<char>(code);
      return;
    }
    int trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    out += static_cast<char>(0xFF80 >> trailing | code >> 6 * trailing);
    while (trailing-- > 0) out += static_cast<char>(0x80 | (code >> 6 * trailing & 0x3F));
  }

  /// Reads what follows a backslash. Unknown escapes, and named characters, stay as they are written.
  void escape(std::string& out) {
    constexpr std::string_view kLetters = "\\'\"abfnrtv", kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (accept("\n")) return;
    char c = rest.empty() ? ' ' : rest[0];
    uint32_t code = 0;
    if (size_t which = kLetters.find(c); which != std::string_view::npos) {
      take(1);
      out += kMeanings[which];
    } else if (c >= '0' && c <= '7') {
      std::string_view digits = rest.substr(0, 3);
      take(std::from_chars(digits.begin(), digits.end(), code, 8).ptr - digits.begin());
      appendCharacter(code, out);
    } else if (c == 'x' || (!bytes && (c == 'u' || c == 'U'))) {
      size_t length = c == 'x' ? 2 : c == 'u' ? 4 : 8;
      std::string_view digits = take(length + 1).substr(1);
      if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr - digits.begin() != length || code > 0x10FFFF)
        fail(loc, "syntax",
             fmt::format("the escape '\\{}' needs a character code of {} hexadecimal digits", c, length));
      appendCharacter(code, out);
    } else {
      out += '\\';
      if (rest.starts_with("N{")) out += take(rest.find('}') + 1);
    }
  }
};

const Node* Parser::strings() {
  SourceLoc start = here();
  Nodes parts;
  bool formatted = false, bytes = false;
  while (at(TokenKind::String)) {
    const Token& token = take();
    Literal literal{token.text, token.loc};
    std::string_view prefix = literal.take(token.text.find_first_of("'\""));
    literal.raw = prefix.find_first_of("rR") != std::string_view::npos;
    literal.formatted = prefix.find_first_of("fFtT") != std::string_view::npos;
    literal.bytes = prefix.find_first_of("bB") != std::string_view::npos;
    size_t quotes = literal.rest.size() >= 6 && literal.rest[1] == literal.rest[0] ? 3 : 1;
    literal.take(quotes);
    literal.rest.remove_suffix(quotes);
    literalParts(literal, parts, false);
    formatted |= literal.formatted;
    bytes |= literal.bytes;
  }
  if (formatted) return make(Syntax::FormatString, start, std::move(parts));
  std::string text;
  for (const Node* part : parts) text += part->text;
  return make(bytes ? Syntax::Bytes : Syntax::String, start, {}, text);
}

/// Reads text and fields, to the end of the literal or, `inFormat`, of the enclosing field.
void Parser::literalParts(Literal& literal, Nodes& into, bool inFormat) {
  std::string text;
  SourceLoc loc = literal.loc;
  auto flush = [&] {
    if (!text.empty()) into.push_back(make(Syntax::String, loc, {}, text));
    text.clear();
  };
  while (true) {
    text += literal.take(literal.rest.find_first_of(literal.formatted ? "\\{}" : "\\"));
    if (literal.rest.empty() || (inFormat && literal.rest[0] == '}')) break;
    if (literal.accept("\\")) {
      if (literal.raw)
        text += '\\';
      else
        literal.escape(text);
    } else if (!inFormat && (literal.rest.starts_with("{{") || literal.rest.starts_with("}}"))) {
      text += literal.take(2)[0];
    } else if (literal.accept("{")) {
      flush();
      field(literal, into);
      loc = literal.loc;
    } else {
      fail(literal.loc, "syntax", "a single '}' in an f-string must be written '}}'");
    }
  }
  flush();
}

void Parser::field(Literal& literal, Nodes& into) {
  Nesting nesting(*this);
  SourceLoc loc = literal.loc;
  std::string_view source = literal.take(fieldExpressionLength(literal.rest, loc));
  const Node* value = Parser(tree_, tokenize(source, loc, true), depth_).wholeExpression();
  bool echoed = literal.accept("=");
  if (echoed) {
    std::string_view blanks = literal.take(literal.rest.find_first_not_of(' '));
    into.push_back(make(Syntax::String, loc, {}, fmt::format("{}={}", source, blanks)));
  }
  std::string_view conversion = literal.accept("!") ? literal.take(1) : "";
  const Node* format = nullptr;
  if (literal.accept(":")) {
    Nodes parts;
    literalParts(literal, parts, true);
    format = make(Syntax::FormatString, loc, std::move(parts));
  }
  if (!literal.accept("}")) fail(literal.loc, "syntax", "expected '}' to close the f-string's field");
  into.push_back(make(Syntax::Field, loc, {value, format}, echoed && !format && conversion.empty() ? "r" : conversion));
}

}  // namespace tlc
