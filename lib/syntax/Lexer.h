#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tlc/support/Source.h"

namespace tlc {

enum class TokenKind : uint8_t { Name, Keyword, Number, String, Operator, Newline, Indent, Dedent, End };

struct Token {
  TokenKind kind = TokenKind::End;
  /// As written: a string keeps its prefix and quotes.
  std::string_view text;
  SourceLoc loc;
};

/// Splits text that starts at `start`. With `bracketed` it is an expression, and line ends mean nothing.
std::vector<Token> tokenize(std::string_view text, SourceLoc start, bool bracketed);

/// The length of the expression that opens an f-string's field: up to a `}`, `:`, `!` or `=` of its own.
size_t fieldExpressionLength(std::string_view text, SourceLoc start);

}  // namespace tlc
