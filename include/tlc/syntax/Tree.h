#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "tlc/support/FunctionRef.h"
#include "tlc/support/Source.h"

namespace tlc {

/// The kinds of node. Each comment gives the node's text in quotes, and its children; `?` marks one that may be null.
enum class Syntax : uint8_t {
  Name,           // "id"
  Integer,        // "digits", with the base's prefix and without underscores
  Float,          // "digits"
  Imaginary,      // "digits"
  String,         // "value"
  Bytes,          // "value"
  Constant,       // "None", "True", "False" or "..."
  FormatString,   // (String or Field)...
  Field,          // "conversion" value, format?
  Tuple,          // items...
  List,           // items...
  Set,            // items...
  Dict,           // (Pair or DoubleStarred)...
  Pair,           // key, value
  Starred,        // value
  DoubleStarred,  // value
  Keyword,        // "name" value
  Attribute,      // "name" object
  Subscript,      // object, index
  Slice,          // start?, stop?, step?
  Call,           // callee, arguments...
  Unary,          // "operator" operand
  Binary,         // "operator" left, right
  Logical,        // "and" or "or" left, right
  Compare,        // first, Comparison...
  Comparison,     // "operator" right
  Conditional,    // condition, then, else
  Lambda,         // Parameters, body
  Walrus,         // Name, value
  Comprehension,  // "list", "set", "dict" or "generator" element, Clause...
  Clause,         // target, iterable, conditions...
  Await,          // value
  Yield,          // "" or "from" value?
  Parameters,     // Parameter...
  Parameter,      // "name" annotation?, default?; the name may start with * or **, or be a bare * or /
  Block,          // statements...
  Expression,     // value
  Assign,         // value, targets...
  Update,         // "operator" target, value
  Annotate,       // target, annotation, value?
  Return,         // value?
  Delete,         // target
  Pass,
  Break,
  Continue,
  Raise,       // exception?, cause?
  Assert,      // condition, message?
  Import,      // Alias...
  ImportFrom,  // "module, with its leading dots" Alias...
  Alias,       // "name" Name?
  Global,      // Name...
  Nonlocal,    // Name...
  If,          // condition, Block, Block?
  While,       // condition, Block, Block?
  For,         // "" or "async" target, iterable, Block, Block?
  With,        // "" or "async" Block, Item...
  Item,        // context, target?
  Try,         // Block, else?, finally?, Handler...
  Handler,     // "name" type?, Block
  Def,         // "name" List of decorators, Parameters, Block, result annotation?
  Class,       // "name" List of decorators, List of bases, Block
  Async,       // Def
  Match,       // subject, Case...
  Case,        // pattern, guard?, Block. A pattern is an expression in which a Name captures.
  Capture,     // pattern, Name
  TypeAlias,   // Name, value
};

struct Node {
  Syntax kind = Syntax::Pass;
  SourceLoc loc;
  std::string text;
  std::vector<const Node*> children;
  /// The longest path to a leaf. The parser bounds it, so that recursion over a tree is safe.
  int height = 1;

  bool is(Syntax other) const { return kind == other; }
  const Node& operator[](size_t index) const { return *children[index]; }
  /// A child that may be absent.
  const Node* optional(size_t index) const { return children[index]; }
};

/// Owns the nodes of one parse.
struct SyntaxTree {
  std::deque<Node> nodes;
  const Node* root = nullptr;
};

inline constexpr size_t kMaxSourceBytes = size_t{4} << 20;
inline constexpr int kMaxNesting = 100;
inline constexpr int kMaxTreeHeight = 1000;

/// These throw an Error at the first mistake. The root is a Block, or the expression.
SyntaxTree parseModule(const SourceFile& file);
SyntaxTree parseExpression(const SourceFile& file);

/// Visits a node, and its children if `visit` gives true.
void walk(const Node& node, FunctionRef<bool(const Node&)> visit);

/// One node a line, children indented.
std::string toString(const Node& node);

}  // namespace tlc
