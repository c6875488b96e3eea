#include <doctest/doctest.h>

#include "tlc/support/Diagnostic.h"
#include "tlc/syntax/Tree.h"

namespace tlc {
namespace {

/// The tree in brackets, by the nodes' texts.
std::string bracketed(const Node* node) {
  if (!node) return "_";
  std::string text = node->text;
  for (const Node* child : node->children) text += (text.empty() ? "" : " ") + bracketed(child);
  return node->children.empty() ? text : "(" + text + ")";
}

std::string parsed(const std::string& text) {
  SourceFile file{"test.py", text};
  try {
    SyntaxTree tree = parseModule(file);
    return bracketed(tree.root->children.empty() ? nullptr : tree.root->children[0]);
  } catch (const Error& error) {
    return fmt::format("{}:{}: {}", error.diagnostic().loc.line, error.diagnostic().loc.column, error.what());
  }
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

TEST_CASE("operators bind as in Python") {
  CHECK(parsed("a | b ^ c & d << e + f * -g ** -h") == "((| a (^ b (& c (<< d (+ e (* f (- (** g (- h))))))))))");
  CHECK(parsed("a - b - c") == "((- (- a b) c))");
  CHECK(parsed("not a < b is not c or d and e not in f") == "((or (not (a (< b) (is not c))) (and d (e (not in f)))))");
  CHECK(parsed("a if b else c if d else e") == "((b a (d c e)))");
  CHECK(parsed("x[1:, ::2, y]") == "((x ((1 _ _) (_ _ 2) y)))");
}

TEST_CASE("lines join, and soft keywords stay names") {
  CHECK(parsed("# only a comment") == "_");
  CHECK(parsed("x = (1 +  # why\n  2) \\\n + 0x_1f") == "((+ (+ 1 2) 0x1f) x)");
  CHECK(parsed("match = type(case)") == "((type case) match)");
  CHECK(parsed("match (x):\n\tcase 1: pass") == "(x (1 _ ()))");
  CHECK(parsed("type Pair[T] = T") == "(Pair T)");
  CHECK(parsed("with (a, b) as c: pass") == "(() ((a b) c))");
}

TEST_CASE("f-strings nest") {
  CHECK(parsed(R"(f"a{b["k"]!r:>{w}}{c = }}}")") == "((a (r (b k) (> (w _))) c =  (r c _) }))");
  CHECK(parsed(R"(f'{f'{x != 1}'}')") == "((((((x (!= 1)) _)) _)))");
}

TEST_CASE("mistakes are located") {
  CHECK(parsed("x = f(1,\ny = 2\n") == "1:6: this '(' is never closed");
  CHECK(parsed("x = [1)") == "1:7: this ')' does not match '['");
  CHECK(parsed("if x:\n    a\n  b\n") == "3:3: this indentation matches no enclosing block");
  CHECK(parsed("if x\n  a") == "1:5: expected ':', found the end of the line");
  CHECK(parsed("def f():\nx") == "2:1: expected an indented block, found 'x'");
  CHECK(parsed("x = 'a\n'") == "1:5: this string is never closed");
  CHECK(parsed("f(a) = 1") == "1:1: cannot assign to this expression");
  CHECK(parsed("x = f'{a +}'") == "1:11: expected an expression, found the end of the input");
  CHECK(parsed("x = 012").starts_with("1:5: a decimal integer"));
  CHECK(parsed("x = $").starts_with("1:5: unexpected character"));
}

TEST_CASE("depth and size have limits") {
  for (const std::string& text : {repeated("(", 50000) + repeated(")", 50000), repeated("-", 50000) + "1",
                                  repeated("a+", 5000) + "a", repeated("lambda: ", 5000) + "1", repeated("f'{", 5000),
                                  "if a: b\n" + repeated("elif a: b\n", 1000), std::string(kMaxSourceBytes + 1, ' ')})
    CHECK(parsed(text).find("limit of") != std::string::npos);
}

}  // namespace
}  // namespace tlc
