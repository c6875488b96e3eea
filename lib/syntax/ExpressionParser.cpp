#include <algorithm>

#include "Parser.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

/// 0 for what is no binary operator below `**`.
int precedenceOf(const Token& token) {
  if (token.kind != TokenKind::Operator) return 0;
  std::string_view text = token.text;
  if (text.size() > 1) return text == "<<" || text == ">>" ? 4 : text == "//" ? 6 : 0;
  switch (text[0]) {
    case '|': return 1;
    case '^': return 2;
    case '&': return 3;
    case '+':
    case '-': return 5;
    case '*':
    case '/':
    case '%':
    case '@': return 6;
    default: return 0;
  }
}

}  // namespace

Parser::Nesting::Nesting(Parser& parser) : parser_(parser) {
  if (++parser.depth_ > kMaxNesting)
    fail(parser.here(), "limit", fmt::format("the source nests deeper than the limit of {} levels", kMaxNesting));
}

bool Parser::accept(std::string_view text) {
  if (!at(text)) return false;
  ++at_;
  return true;
}

void Parser::expect(std::string_view text) {
  if (!accept(text)) expected(fmt::format("'{}'", text));
}

void Parser::expected(std::string_view what) const {
  std::string found = at(TokenKind::Newline)  ? "the end of the line"
                      : at(TokenKind::Indent) ? "more indentation"
                      : at(TokenKind::Dedent) ? "the end of the block"
                      : at(TokenKind::End)    ? "the end of the input"
                      : at(TokenKind::String) ? "a string"
                                              : fmt::format("'{}'", peek().text);
  fail(here(), "syntax", fmt::format("expected {}, found {}", what, found));
}

const Node* Parser::make(Syntax kind, SourceLoc loc, Nodes children, std::string_view text) {
  int height = 0;
  for (const Node* child : children)
    if (child && child->height > height) height = child->height;
  if (height >= kMaxTreeHeight)
    fail(loc, "limit", fmt::format("this chain of operations is longer than the limit of {}", kMaxTreeHeight));
  return &tree_.nodes.emplace_back(Node{kind, loc, std::string(text), std::move(children), height + 1});
}

const Node* Parser::wholeExpression() {
  const Node* result = yieldOrExpressions();
  if (!at(TokenKind::End)) expected("the end of the expression");
  return result;
}

const Node* Parser::name() {
  if (!at(TokenKind::Name)) expected("a name");
  const Token& token = take();
  return make(Syntax::Name, token.loc, {}, token.text);
}

bool Parser::startsExpression() const {
  if (at(TokenKind::Keyword))
    return at("None") || at("True") || at("False") || at("not") || at("lambda") || at("await");
  if (at(TokenKind::Operator))
    return at("(") || at("[") || at("{") || at("-") || at("+") || at("~") || at("*") || at("...") || at(":");
  return at(TokenKind::Name) || at(TokenKind::Number) || at(TokenKind::String);
}

/// One item, or a tuple if there is a comma.
const Node* Parser::commaList(const Node* (Parser::*item)()) {
  SourceLoc loc = here();
  const Node* first = (this->*item)();
  if (!at(",")) return first;
  Nodes items{first};
  while (accept(",") && startsExpression() && (!at(":") || item == &Parser::slice)) items.push_back((this->*item)());
  return make(Syntax::Tuple, loc, std::move(items));
}

const Node* Parser::targets() { return commaList(&Parser::target); }

const Node* Parser::target() {
  SourceLoc loc = here();
  const Node* result = accept("*") ? make(Syntax::Starred, loc, {primary()}) : primary();
  checkTarget(*result);
  return result;
}

void Parser::checkTarget(const Node& node) const {
  if (node.is(Syntax::Tuple) || node.is(Syntax::List) || node.is(Syntax::Starred)) {
    for (const Node* item : node.children) checkTarget(*item);
  } else if (!node.is(Syntax::Name) && !node.is(Syntax::Attribute) && !node.is(Syntax::Subscript)) {
    fail(node.loc, "syntax", "cannot assign to this expression");
  }
}

const Node* Parser::yieldOrExpressions() {
  SourceLoc loc = here();
  if (!accept("yield")) return expressions();
  if (accept("from")) return make(Syntax::Yield, loc, {expression()}, "from");
  return make(Syntax::Yield, loc, {startsExpression() ? expressions() : nullptr});
}

const Node* Parser::starred() {
  SourceLoc loc = here();
  return accept("*") ? make(Syntax::Starred, loc, {expression()}) : named();
}

const Node* Parser::named() {
  if (peek(1).text != ":=") return expression();
  const Node* variable = name();
  take();
  return make(Syntax::Walrus, variable->loc, {variable, expression()});
}

const Node* Parser::expression() {
  Nesting nesting(*this);
  SourceLoc loc = here();
  if (accept("lambda")) {
    const Node* list = parameters(false);
    expect(":");
    return make(Syntax::Lambda, loc, {list, expression()});
  }
  const Node* value = logical(true);
  if (!accept("if")) return value;
  const Node* condition = logical(true);
  expect("else");
  return make(Syntax::Conditional, loc, {condition, value, expression()});
}

const Node* Parser::logical(bool disjunction) {
  std::string_view word = disjunction ? "or" : "and";
  const Node* left = disjunction ? logical(false) : inversion();
  while (accept(word))
    left = make(Syntax::Logical, left->loc, {left, disjunction ? logical(false) : inversion()}, word);
  return left;
}

const Node* Parser::inversion() {
  SourceLoc loc = here();
  if (!accept("not")) return comparison();
  Nesting nesting(*this);
  return make(Syntax::Unary, loc, {inversion()}, "not");
}

const Node* Parser::comparison() {
  const Node* first = binary(1);
  Nodes parts;
  while (at("<") || at(">") || at("==") || at("!=") || at("<=") || at(">=") || at("in") || at("is") || at("not")) {
    const Token& token = take();
    std::string_view text = token.text;
    if (text == "not") expect("in"), text = "not in";
    if (text == "is" && accept("not")) text = "is not";
    parts.push_back(make(Syntax::Comparison, token.loc, {binary(1)}, text));
  }
  if (parts.empty()) return first;
  parts.insert(parts.begin(), first);
  return make(Syntax::Compare, first->loc, std::move(parts));
}

const Node* Parser::binary(int precedence) {
  const Node* left = factor();
  while (precedenceOf(peek()) >= precedence) {
    const Token& token = take();
    left = make(Syntax::Binary, token.loc, {left, binary(precedenceOf(token) + 1)}, token.text);
  }
  return left;
}

const Node* Parser::factor() {
  SourceLoc loc = here();
  if (at("-") || at("+") || at("~")) {
    Nesting nesting(*this);
    std::string_view text = take().text;
    return make(Syntax::Unary, loc, {factor()}, text);
  }
  const Node* base = accept("await") ? make(Syntax::Await, loc, {primary()}) : primary();
  if (!at("**")) return base;
  Nesting nesting(*this);
  loc = take().loc;
  return make(Syntax::Binary, loc, {base, factor()}, "**");
}

const Node* Parser::primary() {
  SourceLoc loc = here();
  const Node* value = atom();
  while (true) {
    if (accept(".")) {
      if (!at(TokenKind::Name)) expected("a name");
      value = make(Syntax::Attribute, loc, {value}, take().text);
    } else if (accept("(")) {
      Nodes parts{value};
      arguments(parts);
      value = make(Syntax::Call, loc, std::move(parts));
    } else if (accept("[")) {
      const Node* index = commaList(&Parser::slice);
      if (index->is(Syntax::Starred)) index = make(Syntax::Tuple, index->loc, {index});
      expect("]");
      value = make(Syntax::Subscript, loc, {value, index});
    } else {
      return value;
    }
  }
}

const Node* Parser::slice() {
  SourceLoc loc = here();
  const Node* start = at(":") ? nullptr : starred();
  if (!accept(":")) return start;
  auto bound = [&] { return at(":") || at(",") || at("]") ? nullptr : expression(); };
  const Node* stop = bound();
  return make(Syntax::Slice, loc, {start, stop, accept(":") ? bound() : nullptr});
}

void Parser::arguments(Nodes& into) {
  bool keywords = false;
  while (!at(")")) {
    SourceLoc loc = here();
    if (accept("**")) {
      into.push_back(make(Syntax::DoubleStarred, loc, {expression()}));
    } else if (at(TokenKind::Name) && peek(1).text == "=") {
      std::string_view keyword = take().text;
      take();
      into.push_back(make(Syntax::Keyword, loc, {expression()}, keyword));
      keywords = true;
    } else {
      if (keywords && !at("*")) fail(loc, "syntax", "a positional argument cannot follow a keyword argument");
      const Node* value = starred();
      into.push_back(at("for") || at("async") ? comprehension("generator", loc, value) : value);
    }
    if (!accept(",")) break;
  }
  if (!accept(")")) expected("',' or ')'");
}

const Node* Parser::parameters(bool annotated) {
  SourceLoc start = here();
  Nodes list;
  while (!at(annotated ? ")" : ":")) {
    SourceLoc loc = here();
    std::string text(at("*") || at("**") || at("/") ? take().text : "");
    if (text.empty() || text == "**" || (text == "*" && at(TokenKind::Name))) text += name()->text;
    const Node* annotation = annotated && accept(":") ? starred() : nullptr;
    if (std::any_of(list.begin(), list.end(), [&](const Node* other) { return other->text == text; }))
      fail(loc, "syntax", fmt::format("there are two parameters named '{}'", text));
    list.push_back(make(Syntax::Parameter, loc, {annotation, accept("=") ? expression() : nullptr}, text));
    if (!accept(",")) break;
  }
  return make(Syntax::Parameters, start, std::move(list));
}

const Node* Parser::atom() {
  SourceLoc loc = here();
  if (at(TokenKind::Name)) return name();
  if (at(TokenKind::Number)) return number();
  if (at(TokenKind::String)) return strings();
  if (at("None") || at("True") || at("False") || at("...")) return make(Syntax::Constant, loc, {}, take().text);
  if (at("(")) return display(")");
  if (at("[")) return display("]");
  if (at("{")) return display("}");
  expected("an expression");
}

const Node* Parser::number() {
  const Token& token = take();
  std::string digits(token.text);
  std::erase(digits, '_');
  bool based = digits.find_first_of("xXoObB") == 1;
  Syntax kind = based                                              ? Syntax::Integer
                : (digits.back() | 32) == 'j'                      ? Syntax::Imaginary
                : digits.find_first_of(".eE") != std::string::npos ? Syntax::Float
                                                                   : Syntax::Integer;
  if (kind == Syntax::Integer && !based && digits[0] == '0' && digits.find_first_not_of('0') != std::string::npos)
    fail(token.loc, "syntax", "a decimal integer cannot start with 0; write 0o for octal");
  return make(kind, token.loc, {}, digits);
}

const Node* Parser::display(std::string_view closer) {
  SourceLoc loc = take().loc;
  bool round = closer == ")", curly = closer == "}", comma = false;
  Nodes items;
  auto isEntry = [](const Node* item) { return item->is(Syntax::Pair) || item->is(Syntax::DoubleStarred); };
  while (!at(closer)) {
    SourceLoc itemLoc = here();
    const Node* item = nullptr;
    if (round && at("yield")) {
      Nesting nesting(*this);
      item = yieldOrExpressions();
    } else if (curly && accept("**")) {
      item = make(Syntax::DoubleStarred, itemLoc, {expression()});
    } else {
      item = starred();
      if (curly && accept(":")) item = make(Syntax::Pair, itemLoc, {item, expression()});
    }
    if (items.empty() && (at("for") || at("async"))) {
      item = comprehension(round ? "generator" : !curly ? "list" : item->is(Syntax::Pair) ? "dict" : "set", loc, item);
      expect(closer);
      return item;
    }
    if (!items.empty() && isEntry(item) != isEntry(items[0]))
      fail(itemLoc, "syntax", "a display cannot mix 'key: value' entries with plain items");
    items.push_back(item);
    if (!accept(",")) break;
    comma = true;
  }
  if (!accept(closer)) expected(fmt::format("',' or '{}'", closer));
  if (round && items.size() == 1 && !comma) return items[0];
  Syntax kind = round                                ? Syntax::Tuple
                : !curly                             ? Syntax::List
                : items.empty() || isEntry(items[0]) ? Syntax::Dict
                                                     : Syntax::Set;
  return make(kind, loc, std::move(items));
}

const Node* Parser::comprehension(std::string_view kind, SourceLoc loc, const Node* element) {
  Nesting nesting(*this);
  Nodes parts{element};
  while (at("for") || at("async")) {
    SourceLoc clauseLoc = here();
    accept("async");
    expect("for");
    Nodes clause{targets()};
    expect("in");
    clause.push_back(logical(true));
    while (accept("if")) clause.push_back(logical(true));
    parts.push_back(make(Syntax::Clause, clauseLoc, std::move(clause)));
  }
  return make(Syntax::Comprehension, loc, std::move(parts), kind);
}

SyntaxTree parseExpression(const SourceFile& file) {
  SyntaxTree tree;
  tree.root = Parser(tree, tokenize(file.text, {&file, 1, 1}, true)).wholeExpression();
  return tree;
}

}  // namespace tlc
