#include "tlc/syntax/Tree.h"

#include <array>

#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

// clang-format off
constexpr std::array kNames{
    "Name", "Integer", "Float", "Imaginary", "String", "Bytes", "Constant", "FormatString", "Field", "Tuple", "List",
    "Set", "Dict", "Pair", "Starred", "DoubleStarred", "Keyword", "Attribute", "Subscript", "Slice", "Call", "Unary",
    "Binary", "Logical", "Compare", "Comparison", "Conditional", "Lambda", "Walrus", "Comprehension", "Clause", "Await",
    "Yield", "Parameters", "Parameter", "Block", "Expression", "Assign", "Update", "Annotate", "Return", "Delete",
    "Pass", "Break", "Continue", "Raise", "Assert", "Import", "ImportFrom", "Alias", "Global", "Nonlocal", "If",
    "While", "For", "With", "Item", "Try", "Handler", "Def", "Class", "Async", "Match", "Case", "Capture", "TypeAlias"};
// clang-format on
static_assert(kNames.size() == static_cast<size_t>(Syntax::TypeAlias) + 1);

void print(const Node* node, size_t depth, std::string& out) {
  out.append(2 * depth, ' ');
  if (!node) {
    out += "-\n";
    return;
  }
  out += kNames[static_cast<size_t>(node->kind)];
  if (!node->text.empty() || node->is(Syntax::String)) out += fmt::format(" {:?}", node->text);
  out += fmt::format(" {}:{}\n", node->loc.line, node->loc.column);
  for (const Node* child : node->children) print(child, depth + 1, out);
}

}  // namespace

void walk(const Node& node, FunctionRef<bool(const Node&)> visit) {
  if (!visit(node)) return;
  for (const Node* child : node.children)
    if (child) walk(*child, visit);
}

std::string toString(const Node& node) {
  std::string out;
  print(&node, 0, out);
  return out;
}

}  // namespace tlc
