#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "Lexer.h"
#include "tlc/syntax/Tree.h"

namespace tlc {

/// Recursive descent over Python's grammar. The methods follow its rules' names.
class Parser {
 public:
  Parser(SyntaxTree& tree, std::vector<Token> tokens, int depth = 0)
      : tree_(tree), tokens_(std::move(tokens)), depth_(depth) {}

  const Node* module();
  /// All of the tokens, as one expression.
  const Node* wholeExpression();

 private:
  using Nodes = std::vector<const Node*>;

  /// Bounds the parser's own recursion.
  class Nesting {
   public:
    explicit Nesting(Parser& parser);
    ~Nesting() { --parser_.depth_; }

   private:
    Parser& parser_;
  };

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  SourceLoc here() const { return peek().loc; }
  bool at(TokenKind kind) const { return peek().kind == kind; }
  bool at(std::string_view text) const { return peek().text == text; }
  const Token& take() { return at(TokenKind::End) ? peek() : tokens_[at_++]; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  [[noreturn]] void expected(std::string_view what) const;
  const Node* make(Syntax kind, SourceLoc loc, Nodes children = {}, std::string_view text = {});

  const Node* name();
  bool startsExpression() const;
  const Node* commaList(const Node* (Parser::*item)());
  const Node* expressions() { return commaList(&Parser::starred); }
  const Node* targets();
  const Node* target();
  void checkTarget(const Node& node) const;
  const Node* yieldOrExpressions();
  const Node* starred();
  const Node* named();
  const Node* expression();
  const Node* logical(bool disjunction);
  const Node* inversion();
  const Node* comparison();
  const Node* binary(int precedence);
  const Node* factor();
  const Node* primary();
  const Node* atom();
  const Node* number();
  const Node* display(std::string_view closer);
  const Node* comprehension(std::string_view kind, SourceLoc loc, const Node* element);
  const Node* slice();
  void arguments(Nodes& into);
  const Node* parameters(bool annotated);

  struct Literal;
  const Node* strings();
  void literalParts(Literal& literal, Nodes& into, bool inFormat);
  void field(Literal& literal, Nodes& into);

  void statement(Nodes& into);
  void simpleStatements(Nodes& into);
  const Node* simpleStatement();
  const Node* assignment();
  const Node* importStatement();
  std::string dottedName();
  const Node* block();
  const Node* elseBlock() { return accept("else") ? block() : nullptr; }
  const Node* compound();
  const Node* ifStatement();
  const Node* withStatement(std::string_view text);
  const Node* tryStatement();
  const Node* definition();
  void skipTypeParameters();
  size_t closerOf(size_t ahead) const;
  bool startsMatch() const;
  const Node* matchStatement();
  const Node* pattern();
  const Node* closedPattern();

  SyntaxTree& tree_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_;
};

}  // namespace tlc
