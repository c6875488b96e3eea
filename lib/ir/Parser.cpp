// Parses what Printer.cpp prints.

#include <cstdlib>
#include <unordered_map>

#include "Scanner.h"
#include "tlc/ir/Instruction.h"
#include "tlc/ir/Ops.h"
#include "tlc/ir/Text.h"

namespace tlc {
namespace {

using namespace spelling;

/// Bounds the height of trees: a level of nesting costs kNestingCost, and each operator of a chain 1.
constexpr int kMaxDepth = 4000, kNestingCost = 5;

struct Name {
  std::string hint;
  int suffix = 0;
  SourceLoc loc;
  std::string key() const { return fmt::format("{}.{}", hint, suffix); }
};

/// An expression, or a number that has yet to learn its type.
struct Parsed {
  Expr expr;
  std::string number;
  SourceLoc loc;
};

Expr typed(const Parsed& parsed, std::optional<DType> wanted = std::nullopt) {
  if (parsed.expr) return parsed.expr;
  const std::string& text = parsed.number;
  const char* last = text.data() + text.size();
  DType type = wanted.value_or(text.find_first_of(".en") == std::string::npos ? DType::I32 : DType::F32);
  if (isFloat(type)) {
    char* end = nullptr;
    double value = std::strtod(text.c_str(), &end);
    if (end == last) return makeNumber(value, type);
  } else {
    int64_t signedValue = 0;
    Bits bits = 0;
    auto read =
        isSigned(type) ? std::from_chars(text.data(), last, signedValue) : std::from_chars(text.data(), last, bits);
    bits |= static_cast<Bits>(signedValue);
    if (read.ec == std::errc() && read.ptr == last && wrap(type, bits) == bits) return makeConst(type, bits);
  }
  fail(parsed.loc, "ir-syntax", fmt::format("{} is no {}", text, nameOf(type)));
}

Parsed build(Op op, const std::vector<Parsed>& operands, SourceLoc loc, Rounding rounding = Rounding::Nearest) {
  std::optional<DType> type;
  for (size_t i = op == Op::Select; i < operands.size() && !type; ++i)
    if (operands[i].expr) type = operands[i].expr.type();
  std::vector<Expr> args;
  args.reserve(operands.size());
  for (const Parsed& operand : operands) args.push_back(typed(operand, type));
  if (std::string problem = operandProblem(op, args); !problem.empty()) fail(loc, "invalid-ir", problem);
  return {apply(op, std::move(args), rounding), {}, loc};
}

class Parser {
 public:
  Parser(const SourceFile& file, FunctionRef<const Instruction*(std::string_view)> findInstruction)
      : in_(file), findInstruction_(findInstruction) {}

  Program program() {
    Program result{.loc = in_.loc()};
    int indent = in_.column();
    in_.expect("program");
    finish(result, indent, false);
    if (!in_.atEnd()) in_.error("expected the end of the file");
    return result;
  }

 private:
  void deepen(int cost) {
    depth_ += cost;
    if (depth_ > kMaxDepth)
      fail(in_.loc(), "limit",
           fmt::format("this passes the limit of {} levels of nesting, or {} operators in a row",
                       kMaxDepth / kNestingCost, kMaxDepth));
  }

  /// The options of a line whose head has been read, and what is nested under it.
  template <class T>
  void finish(T& node, int indent, bool afterFields) {
    if (afterFields ? in_.accept(",") : in_.peek() != '\n' && in_.peek() != ':') options<T>(node);
    std::vector<std::pair<std::string_view, Block*>> blocks;
    bool nests = false;
    T::fields(node, [&]<class Field>(const char* name, Field& field) {
      if constexpr (std::is_same_v<Field, Block>) blocks.emplace_back(name, &field);
      nests = nests || std::is_same_v<Field, Block> || RecordList<Field>;
    });
    if (!nests) return in_.endLine();
    suite(indent, [&] { nestedLine(node, blocks.empty() ? nullptr : blocks[0].second); });
    for (size_t i = 1; i < blocks.size(); ++i)
      if (in_.column() == indent && in_.accept(blocks[i].first))
        suite(indent, [&] { blocks[i].second->push_back(statement()); });
  }

  void suite(int outer, FunctionRef<void()> parseLine) {
    in_.expect(":");
    in_.endLine();
    int indent = in_.column();
    if (in_.atEnd() || indent <= outer) in_.error("expected an indented line");
    deepen(kNestingCost);
    while (!in_.atEnd() && in_.column() > outer) {
      if (in_.column() != indent) in_.error("this line's indentation matches no other");
      if (in_.accept("pass")) {
        in_.endLine();
      } else if (in_.accept("buffer")) {
        Buffer declared;
        read(declared);
        in_.endLine();
      } else {
        parseLine();
      }
    }
    deepen(-kNestingCost);
  }

  template <class T>
  void nestedLine(T& node, Block* block) {
    bool found = false;
    int indent = in_.column();
    SourceLoc loc = in_.loc();
    T::fields(node, [&]<class Field>(const char* name, Field& field) {
      if constexpr (RecordList<Field>) {
        if (found || !in_.accept(singular(name))) return;
        found = true;
        auto& item = field.emplace_back();
        if constexpr (requires { item.loc; }) item.loc = loc;
        finish(item, indent, false);
      }
    });
    if (found) return;
    if (!block) in_.error("expected a line that can stand here, such as 'param' or 'kernel' in a program");
    block->push_back(statement());
  }

  template <class Lister, class T>
  void options(T& node) {
    do {
      Scanner::Position start = in_.position();
      SourceLoc loc = in_.loc();
      std::string key = name().hint;
      if (!in_.accept("=")) key = "buffer", in_.rewind(start);
      bool found = false;
      Lister::fields(node, [&]<class Field>(const char* name, Field& field) {
        if constexpr (!std::is_same_v<Field, Block> && !RecordList<Field>)
          if (key == name) found = true, read(field);
      });
      if (!found) fail(loc, "ir-syntax", "expected the name of one of this line's fields, and '='");
    } while (in_.accept(","));
  }

  Stmt statement() {
    SourceLoc loc = in_.loc();
    auto complete = [&, indent = in_.column()](auto node, bool afterFields = true) {
      finish(node, indent, afterFields);
      return Stmt(std::move(node), loc);
    };
    if (in_.accept("if")) return complete(If{.condition = expression()});
    if (in_.accept("while")) return complete(While{.condition = expression()});
    if (in_.accept("call")) return complete(call());
    if (auto jump = acceptWord<JumpKind>()) return complete(Jump{*jump});
    if (in_.accept("for")) {
      bool parallel = false;
      Parallel loop = loopHead(parallel);
      return parallel ? complete(loop) : complete(For{.var = loop.vars[0], .extent = loop.extents[0]});
    }
    if (auto kind = acceptWord<StmtKind>()) {
      std::optional<Stmt> result;
      dispatch(*kind, [&]<class T>(std::type_identity<T>) { result = complete(T{}, false); });
      return *result;
    }
    Name target = name();
    if (in_.sees("[")) {
      Expr place = access(target, addressOf);
      in_.expect("=");
      return complete(Store{place, typed(binary(0), place.buffer()->type)});
    }
    in_.expect(":");
    Expr var = declare(target, dtype());
    in_.expect("=");
    if (!in_.accept("call")) return complete(Let{var, typed(binary(0), var.type())});
    Call bound = call();
    bound.result = var;
    return complete(bound);
  }

  Call call() {
    Call result;
    read(result.instruction);
    in_.expect("(");
    items(")", [&] { result.args.push_back(expression()); });
    return result;
  }

  Parallel loopHead(bool& parallel) {
    std::vector<std::pair<Name, std::optional<DType>>> vars;
    items("in", [&] {
      Name var = name();
      vars.emplace_back(var, in_.accept(":") ? std::optional(dtype()) : std::nullopt);
    });
    Parallel loop;
    parallel = in_.accept("parallel");
    if (!parallel) in_.expect("range");
    in_.expect("(");
    items(")", [&] { loop.extents.push_back(expression()); });
    if (vars.size() != loop.extents.size() || (!parallel && vars.size() != 1))
      in_.error("a loop has one extent for each variable, and a range has one variable");
    for (size_t i = 0; i < vars.size(); ++i)
      loop.vars.push_back(declare(vars[i].first, vars[i].second.value_or(loop.extents[i].type())));
    return loop;
  }

  void items(std::string_view closer, FunctionRef<void()> item) {
    if (in_.accept(closer)) return;
    for (item(); in_.accept(",");) item();
    in_.expect(closer);
  }

  template <class Enum>
  std::optional<Enum> acceptWord() {
    constexpr auto kNames = namesOf(Enum{});
    for (size_t i = 0; i < kNames.size(); ++i)
      if (in_.accept(kNames[i])) return static_cast<Enum>(i);
    return std::nullopt;
  }

  Name name() {
    Name result{.loc = in_.loc()};
    if (isDigit(in_.peek())) in_.error("expected a name");
    result.hint = in_.accept("$") ? in_.string() : std::string(in_.run(isWordCharacter, "a name"));
    if (in_.accept(".")) result.suffix = in_.integer<int>();
    return result;
  }

  DType dtype() {
    Name word = name();
    if (auto type = parseDType(word.hint)) return *type;
    fail(word.loc, "ir-syntax", fmt::format("'{}' is no type", word.hint));
  }

  Expr declare(const Name& name, DType type) {
    Expr& var = vars_[name.key()];
    if (!var) var = makeVar(name.hint, type);
    if (var.type() != type)
      fail(name.loc, "invalid-ir", fmt::format("'{}' was declared as {}", name.hint, nameOf(var.type())));
    return var;
  }

  Buffer bufferCalled(const Name& name) const {
    auto found = buffers_.find(name.key());
    if (found == buffers_.end()) fail(name.loc, "invalid-ir", fmt::format("no buffer is called '{}'", name.hint));
    return found->second;
  }

  /// Accepts the colon of a declaration, but not the one that ends a line.
  bool acceptDeclaration() {
    Scanner::Position start = in_.position();
    if (in_.accept(":") && in_.peek() != '\n') return true;
    in_.rewind(start);
    return false;
  }

  void read(bool& flag) {
    flag = in_.accept("True");
    if (!flag && !in_.accept("False")) in_.error("expected True or False");
  }
  template <std::integral Number>
  void read(Number& number) {
    number = in_.integer<Number>();
  }
  void read(std::string& text) { text = in_.string(); }
  void read(DType& type) { type = dtype(); }
  void read(Expr& expr) { expr = expression(); }
  void read(Op& op) { op = opCalled(name()); }
  template <class Enum>
    requires std::is_enum_v<Enum>
  void read(Enum& choice) {
    auto word = acceptWord<Enum>();
    if (!word) in_.error(fmt::format("expected a word such as '{}'", wordFor(Enum{})));
    choice = *word;
  }
  template <class T>
  void read(std::optional<T>& maybe) {
    read(maybe.emplace());
  }
  template <class T>
  void read(std::vector<T>& list) {
    list.clear();
    in_.expect("[");
    items("]", [&] { read(list.emplace_back()); });
  }

  void read(const Instruction*& row) {
    SourceLoc loc = in_.loc();
    std::string text = in_.sees("\"") ? in_.string() : std::string(in_.run(isInstructionCharacter, "an instruction"));
    row = findInstruction_(text);
    if (!row) fail(loc, "invalid-ir", fmt::format("no instruction is called '{}'", text));
  }

  void read(Layout& layout) {
    in_.expect("{");
    while (auto hardware = acceptWord<Hardware>()) {
      Digit& digit = layout.digits.emplace_back(Digit{*hardware});
      read(digit.extent), in_.expect(":"), read(digit.axis), in_.expect("*"), read(digit.stride);
    }
    if (in_.accept("from")) read(layout.firstThread);
    if (in_.accept("swizzle")) read(layout.swizzle.spanBytes), in_.expect(">>"), read(layout.swizzle.shift);
    in_.expect("}");
  }

  void read(Buffer& buffer) {
    Name declared = name();
    if (!acceptDeclaration()) {
      buffer = bufferCalled(declared);
      return;
    }
    BufferNode node{.name = declared.hint, .loc = declared.loc};
    deepen(kNestingCost);
    read(node.scope), read(node.type), read(node.shape);
    if (in_.accept("(")) options<BufferOptions>(node), in_.expect(")");
    deepen(-kNestingCost);
    buffer = makeBuffer(std::move(node));
    if (!buffers_.emplace(declared.key(), buffer).second)
      fail(declared.loc, "invalid-ir", fmt::format("'{}' is declared twice", declared.hint));
  }

  void read(Region& region) {
    region = {bufferCalled(name())};
    if (in_.accept("[")) {
      return items("]",
                   [&] { read(region.origin.emplace_back()), in_.expect("+:"), read(region.extent.emplace_back()); });
    }
    if (!std::ranges::all_of(region.buffer->shape, [](const Expr& extent) { return asInt(extent).has_value(); }))
      in_.error("expected '[': the buffer's shape is not constant");
    region = wholeOf(region.buffer);
  }

  Expr expression() { return typed(binary(0)); }

  Parsed binary(int context) {
    int outerDepth = depth_;
    deepen(kNestingCost);
    Parsed left = unary();
    while (!in_.sees("+:")) {
      auto infix = std::ranges::find_if(kInfixes, [&](const Infix& row) { return in_.sees(row.symbol); });
      if (infix == kInfixes.end() || infix->precedence < context) break;
      SourceLoc loc = in_.loc();
      in_.expect(infix->symbol);
      deepen(1);
      Parsed right = binary(infix->precedence + 1);
      left = build(infix->op, {left, right}, loc);
    }
    depth_ = outerDepth;
    return left;
  }

  Parsed unary() {
    SourceLoc loc = in_.loc();
    if (in_.accept("not")) return build(Op::Not, {binary(kNotPrecedence)}, loc);
    if (in_.accept("~")) return build(Op::BitNot, {binary(kUnaryPrecedence)}, loc);
    if (in_.accept("-")) {
      Parsed operand = binary(kUnaryPrecedence);
      return operand.expr ? build(Op::Neg, {operand}, loc) : Parsed{{}, "-" + operand.number, loc};
    }
    if (in_.accept("&")) return {access(name(), addressOf)};
    if (in_.accept("(")) {
      Parsed inner = binary(0);
      in_.expect(")");
      return inner;
    }
    if (isDigit(in_.peek()) || in_.sees("inf") || in_.sees("nan")) return {{}, number(), loc};
    if (in_.accept("True")) return {makeBool(true)};
    if (in_.accept("False")) return {makeBool(false)};
    if (!isWordCharacter(in_.peek()) && !in_.sees("$")) in_.error("expected an expression");
    Name word = name();
    if (in_.sees("[")) return {access(word, load)};
    if (in_.accept("(")) return function(word);
    if (acceptDeclaration()) return {declare(word, dtype())};
    auto found = vars_.find(word.key());
    if (found == vars_.end()) fail(loc, "invalid-ir", fmt::format("no variable is called '{}'", word.hint));
    return {found->second};
  }

  std::string number() {
    std::string_view text = in_.rest();
    size_t length = 1;
    auto signsExponent = [&](size_t i) { return (text[i] == '-' || text[i] == '+') && text[i - 1] == 'e'; };
    while (length < text.size() && (isInstructionCharacter(text[length]) || signsExponent(length))) ++length;
    in_.skip(length);
    return std::string(text.substr(0, length));
  }

  Expr access(const Name& name, Expr (*make)(const Buffer&, std::vector<Expr>)) {
    Buffer buffer = bufferCalled(name);
    std::vector<Expr> indices;
    read(indices);
    return make(buffer, std::move(indices));
  }

  static Op opCalled(const Name& word) {
    for (const OpInfo& info : allOps())
      if (info.name == word.hint && info.op >= Op::Select) return info.op;
    fail(word.loc, "ir-syntax", fmt::format("no operation is called '{}'", word.hint));
  }

  /// After the opening parenthesis.
  Parsed function(const Name& word) {
    if (auto type = parseDType(word.hint)) {
      Expr operand = typed(binary(0), type);
      in_.expect(")");
      return {cast(*type, operand)};
    }
    if (word.hint == "bitcast") {
      DType type = dtype();
      in_.expect(",");
      Expr operand = expression();
      if (bitsOf(type) != bitsOf(operand.type())) fail(word.loc, "invalid-ir", "a bit cast cannot change the width");
      in_.expect(")");
      return {bitcast(type, operand)};
    }
    Op op = opCalled(word);
    std::vector<Parsed> operands;
    Rounding rounding = Rounding::Nearest;
    items(")", [&] {
      if (op >= Op::ExactAdd && std::ssize(operands) == infoOf(op).arity) return read(rounding);
      operands.push_back(binary(0));
    });
    return build(op, operands, word.loc, rounding);
  }

  Scanner in_;
  FunctionRef<const Instruction*(std::string_view)> findInstruction_;
  int depth_ = 0;
  std::unordered_map<std::string, Expr> vars_;
  std::unordered_map<std::string, Buffer> buffers_;
};

}  // namespace

Program parseProgram(const SourceFile& file, FunctionRef<const Instruction*(std::string_view)> findInstruction) {
  Program program = Parser(file, findInstruction).program();
  verifyProgram(program);
  return program;
}

}  // namespace tlc
