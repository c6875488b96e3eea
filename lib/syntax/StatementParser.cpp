#include "Parser.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {

const Node* Parser::module() {
  SourceLoc loc = here();
  Nodes body;
  while (!at(TokenKind::End)) statement(body);
  return make(Syntax::Block, loc, std::move(body));
}

void Parser::statement(Nodes& into) {
  if (at(TokenKind::Indent)) fail(here(), "syntax", "unexpected indentation");
  if (const Node* node = compound())
    into.push_back(node);
  else
    simpleStatements(into);
}

void Parser::simpleStatements(Nodes& into) {
  do into.push_back(simpleStatement());
  while (accept(";") && !at(TokenKind::Newline));
  if (!at(TokenKind::Newline)) expected("the end of the statement");
  take();
}

const Node* Parser::block() {
  Nesting nesting(*this);
  expect(":");
  Nodes body;
  if (at(TokenKind::Newline)) {
    take();
    if (!at(TokenKind::Indent)) expected("an indented block");
    take();
    while (!at(TokenKind::Dedent)) statement(body);
    take();
  } else {
    simpleStatements(body);
  }
  SourceLoc loc = body[0]->loc;
  return make(Syntax::Block, loc, std::move(body));
}

const Node* Parser::simpleStatement() {
  SourceLoc loc = here();
  if (at("type") && peek(1).kind == TokenKind::Name) {
    take();
    const Node* alias = name();
    skipTypeParameters();
    expect("=");
    return make(Syntax::TypeAlias, loc, {alias, expression()});
  }
  if (!at(TokenKind::Keyword)) return assignment();
  if (accept("pass")) return make(Syntax::Pass, loc);
  if (accept("break")) return make(Syntax::Break, loc);
  if (accept("continue")) return make(Syntax::Continue, loc);
  if (accept("return")) return make(Syntax::Return, loc, {startsExpression() ? expressions() : nullptr});
  if (accept("del")) return make(Syntax::Delete, loc, {targets()});
  if (accept("raise"))
    return make(Syntax::Raise, loc,
                {startsExpression() ? expression() : nullptr, accept("from") ? expression() : nullptr});
  if (accept("assert")) return make(Syntax::Assert, loc, {expression(), accept(",") ? expression() : nullptr});
  if (at("import") || at("from")) return importStatement();
  if (!at("global") && !at("nonlocal")) return assignment();
  Syntax kind = take().text == "global" ? Syntax::Global : Syntax::Nonlocal;
  Nodes names{name()};
  while (accept(",")) names.push_back(name());
  return make(kind, loc, std::move(names));
}

const Node* Parser::assignment() {
  SourceLoc loc = here();
  const Node* value = yieldOrExpressions();
  std::string_view next = peek().text;
  if (!at(TokenKind::Operator) || (next != ":" && !next.ends_with('='))) return make(Syntax::Expression, loc, {value});
  if (next != "=") {
    checkTarget(*value);
    if (value->is(Syntax::Tuple) || value->is(Syntax::List) || value->is(Syntax::Starred) || next == ":=")
      expected("'='");
    take();
    if (next == ":")
      return make(Syntax::Annotate, loc, {value, expression(), accept("=") ? yieldOrExpressions() : nullptr});
    return make(Syntax::Update, loc, {value, yieldOrExpressions()}, next.substr(0, next.size() - 1));
  }
  Nodes parts{nullptr};
  while (accept("=")) {
    checkTarget(*value);
    parts.push_back(value);
    value = yieldOrExpressions();
  }
  parts[0] = value;
  return make(Syntax::Assign, loc, std::move(parts));
}

std::string Parser::dottedName() {
  std::string text = name()->text;
  while (accept(".")) text += "." + name()->text;
  return text;
}

const Node* Parser::importStatement() {
  SourceLoc loc = here();
  bool from = accept("from");
  std::string module;
  if (from) {
    while (at(".") || at("...")) module += take().text;
    if (module.empty() || !at("import")) module += dottedName();
  }
  expect("import");
  bool bracketed = from && accept("(");
  Nodes aliases;
  do {
    SourceLoc aliasLoc = here();
    std::string text = !from ? dottedName() : accept("*") ? "*" : name()->text;
    aliases.push_back(make(Syntax::Alias, aliasLoc, {accept("as") ? name() : nullptr}, text));
  } while (accept(",") && !(bracketed && at(")")));
  if (bracketed) expect(")");
  return make(from ? Syntax::ImportFrom : Syntax::Import, loc, std::move(aliases), module);
}

/// Null if no compound statement starts here.
const Node* Parser::compound() {
  SourceLoc loc = here();
  if (at(TokenKind::Name)) return startsMatch() ? matchStatement() : nullptr;
  if (at("@") || at("def") || at("class") || (at("async") && peek(1).text == "def")) return definition();
  if (at("if")) return ifStatement();
  if (at("try")) return tryStatement();
  if (accept("while")) return make(Syntax::While, loc, {named(), block(), elseBlock()});
  std::string_view text = accept("async") ? "async" : "";
  if (at("with")) return withStatement(text);
  if (!accept("for")) {
    if (!text.empty()) expected("'def', 'for' or 'with'");
    return nullptr;
  }
  const Node* variables = targets();
  expect("in");
  return make(Syntax::For, loc, {variables, expressions(), block(), elseBlock()}, text);
}

/// An `elif` is an If alone in an else block. The chain is built from its end, so that its length costs no stack.
const Node* Parser::ifStatement() {
  std::vector<std::pair<SourceLoc, Nodes>> arms;
  do {
    SourceLoc loc = take().loc;
    arms.emplace_back(loc, Nodes{named(), block()});
  } while (at("elif"));
  const Node* rest = elseBlock();
  for (size_t i = arms.size(); i-- > 0;) {
    auto& [loc, parts] = arms[i];
    rest = make(Syntax::If, loc, {parts[0], parts[1], rest});
    if (i > 0) rest = make(Syntax::Block, loc, {rest});
  }
  return rest;
}

/// How far ahead the bracket is that closes the one `ahead`.
size_t Parser::closerOf(size_t ahead) const {
  for (int depth = 0;; ++ahead) {
    std::string_view text = peek(ahead).text;
    depth += (text == "(" || text == "[" || text == "{") - (text == ")" || text == "]" || text == "}");
    if (depth == 0) return ahead;
  }
}

const Node* Parser::withStatement(std::string_view text) {
  SourceLoc loc = take().loc;
  bool bracketed = at("(") && peek(closerOf(0) + 1).text == ":" && accept("(");
  Nodes parts{nullptr};
  do {
    const Node* context = named();
    parts.push_back(make(Syntax::Item, context->loc, {context, accept("as") ? target() : nullptr}));
  } while (accept(",") && !(bracketed && at(")")));
  if (bracketed) expect(")");
  parts[0] = block();
  return make(Syntax::With, loc, std::move(parts), text);
}

const Node* Parser::tryStatement() {
  SourceLoc loc = take().loc;
  Nodes parts{block(), nullptr, nullptr};
  while (at("except")) {
    SourceLoc handlerLoc = take().loc;
    accept("*");
    const Node* type = at(":") ? nullptr : expressions();
    std::string variable = accept("as") ? name()->text : "";
    parts.push_back(make(Syntax::Handler, handlerLoc, {type, block()}, variable));
  }
  parts[1] = elseBlock();
  parts[2] = accept("finally") ? block() : nullptr;
  if (parts.size() == 3 && !parts[2]) expected("'except' or 'finally'");
  return make(Syntax::Try, loc, std::move(parts));
}

void Parser::skipTypeParameters() {
  if (at("[")) at_ += closerOf(0) + 1;
}

const Node* Parser::definition() {
  SourceLoc start = here();
  Nodes decorators;
  while (accept("@")) {
    decorators.push_back(named());
    if (!at(TokenKind::Newline)) expected("the end of the decorator");
    take();
  }
  const Node* list = make(Syntax::List, start, std::move(decorators));
  SourceLoc loc = here();
  if (accept("class")) {
    std::string text = name()->text;
    skipTypeParameters();
    Nodes bases;
    if (accept("(")) arguments(bases);
    return make(Syntax::Class, loc, {list, make(Syntax::List, loc, std::move(bases)), block()}, text);
  }
  bool async = accept("async");
  expect("def");
  std::string text = name()->text;
  skipTypeParameters();
  expect("(");
  const Node* signature = parameters(true);
  expect(")");
  const Node* result = accept("->") ? expression() : nullptr;
  const Node* def = make(Syntax::Def, loc, {list, signature, block(), result}, text);
  return async ? make(Syntax::Async, loc, {def}) : def;
}

/// `match` is a keyword only where its line ends in a colon.
bool Parser::startsMatch() const {
  if (!at("match")) return false;
  size_t ahead = 1;
  while (peek(ahead).kind != TokenKind::Newline && peek(ahead).kind != TokenKind::End) ++ahead;
  return peek(ahead - 1).text == ":";
}

const Node* Parser::matchStatement() {
  SourceLoc loc = take().loc;
  Nodes parts{expressions()};
  expect(":");
  take();
  if (!at(TokenKind::Indent)) expected("an indented 'case'");
  take();
  while (!at(TokenKind::Dedent)) {
    SourceLoc caseLoc = here();
    expect("case");
    parts.push_back(
        make(Syntax::Case, caseLoc, {commaList(&Parser::pattern), accept("if") ? named() : nullptr, block()}));
  }
  take();
  return make(Syntax::Match, loc, std::move(parts));
}

const Node* Parser::pattern() {
  Nesting nesting(*this);
  SourceLoc loc = here();
  if (accept("*")) return make(Syntax::Starred, loc, {name()});
  const Node* result = closedPattern();
  while (accept("|")) result = make(Syntax::Binary, loc, {result, closedPattern()}, "|");
  return accept("as") ? make(Syntax::Capture, loc, {result, name()}) : result;
}

const Node* Parser::closedPattern() {
  SourceLoc loc = here();
  Nodes items;
  bool comma = false;
  auto list = [&](std::string_view closer, auto item) {
    while (!at(closer)) {
      items.push_back(item());
      if (!accept(",")) break;
      comma = true;
    }
    expect(closer);
  };
  if (at("(") || at("[")) {
    bool round = take().text == "(";
    list(round ? ")" : "]", [&] { return pattern(); });
    return round && items.size() == 1 && !comma ? items[0] : make(Syntax::List, loc, items);
  }
  if (accept("{")) {
    list("}", [&] {
      if (accept("**")) return make(Syntax::DoubleStarred, loc, {name()});
      const Node* key = binary(2);
      expect(":");
      return make(Syntax::Pair, key->loc, {key, pattern()});
    });
    return make(Syntax::Dict, loc, items);
  }
  if (!at(TokenKind::Name)) return binary(2);
  const Node* value = name();
  while (accept(".")) value = make(Syntax::Attribute, loc, {value}, name()->text);
  if (!accept("(")) return value;
  items.push_back(value);
  list(")", [&] {
    if (peek(1).text != "=") return pattern();
    const Node* keyword = name();
    take();
    return make(Syntax::Keyword, keyword->loc, {pattern()}, keyword->text);
  });
  return make(Syntax::Call, loc, items);
}

SyntaxTree parseModule(const SourceFile& file) {
  SyntaxTree tree;
  tree.root = Parser(tree, tokenize(file.text, {&file, 1, 1}, false)).module();
  return tree;
}

}  // namespace tlc
