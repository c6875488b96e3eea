// Prints the IR. A line is a head, then `name=value` for each field that differs from its default, then its blocks.
// A variable or buffer is declared where it is first named, and names are unique in the whole text.

#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <unordered_map>
#include <utility>

#include "Spelling.h"
#include "tlc/ir/Instruction.h"
#include "tlc/ir/Ops.h"
#include "tlc/ir/Text.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

using namespace spelling;
using FieldNames = std::initializer_list<std::string_view>;

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (char c : text) {
    if (c == '"' || c == '\\') {
      result += {'\\', c};
    } else if (c == '\n') {
      result += "\\n";
    } else if (c < ' ' || c > '~') {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      result += c;
    }
  }
  return result + '"';
}

/// A constant without its type; empty where no number casts to it, as for most NaNs.
std::string numberOf(const Expr& constant) {
  DType type = constant.type();
  if (type == DType::Bool) return isTrue(constant) ? "True" : "False";
  if (isSigned(type)) return std::to_string(*asInt(constant));
  if (isUnsigned(type)) return std::to_string(constant.bits());
  double value = toDouble(type, constant.bits());
  if (fromDouble(type, std::isnan(value) ? std::nan("") : value) != constant.bits()) return "";
  if (std::isnan(value)) return "nan";
  std::string text = fmt::format("{}", static_cast<float>(value));
  if (fromDouble(type, std::strtod(text.c_str(), nullptr)) != constant.bits()) text = fmt::format("{}", value);
  return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
}

class Printer {
 public:
  explicit Printer(bool declares) : declares_(declares) {}

  std::string take() { return std::move(text_); }

  /// One line and all that is nested under it. `head` has already shown the fields in `shown`.
  template <class T>
  void record(std::string head, const T& node, FieldNames shown = {}) {
    bool nests = false;
    head += options<T>(node, shown, shown.size() ? ", " : " ", nests);
    line(nests ? head + ":" : head);
    bool firstBlock = true;
    size_t start = text_.size();
    ++depth_;
    T::fields(node, [&]<class Field>(const char* name, const Field& field) {
      if constexpr (std::is_same_v<Field, Block>) {
        if (!std::exchange(firstBlock, false) && !field.empty()) {
          if (text_.size() == start) line("pass");
          --depth_, line(std::string(name) + ":"), ++depth_;
        }
        block(field);
      } else if constexpr (RecordList<Field>) {
        for (const auto& item : field) record(std::string(singular(name)), item);
      }
    });
    if (nests && text_.size() == start) line("pass");
    --depth_;
  }

  void block(const Block& statements) {
    for (const Stmt& stmt : statements)
      dispatch(stmt.kind(), [&]<class T>(std::type_identity<T>) { statement(*stmt.as<T>()); });
  }

  std::string expression(const Expr& expr, int context = 0) {
    if (!expr) return "None";
    auto group = [&](int precedence, const std::string& text) {
      return precedence < context ? "(" + text + ")" : text;
    };
    switch (expr.op()) {
      case Op::Const: return constant(expr);
      case Op::Var: return declares_ && !names_.contains(expr.node()) ? binding(expr) : nameOf(expr);
      case Op::Load: return access(expr);
      case Op::Address: return "&" + access(expr);
      case Op::Cast: return fmt::format("{}({})", tlc::nameOf(expr.type()), expression(expr.arg(0)));
      case Op::Bitcast: return fmt::format("bitcast({}, {})", tlc::nameOf(expr.type()), expression(expr.arg(0)));
      case Op::Not: return group(kNotPrecedence, "not " + expression(expr.arg(0), kNotPrecedence));
      case Op::Neg: return "-" + expression(expr.arg(0), kUnaryPrecedence);
      case Op::BitNot: return "~" + expression(expr.arg(0), kUnaryPrecedence);
      default: break;
    }
    if (auto infix = std::ranges::find(kInfixes, expr.op(), &Infix::op); infix != kInfixes.end()) {
      std::string left = operand(expr, 0, infix->precedence + (infix->precedence == kComparePrecedence));
      std::string right = operand(expr, 1, infix->precedence + 1);
      return group(infix->precedence, fmt::format("{} {} {}", left, infix->symbol, right));
    }
    std::string text = std::string(infoOf(expr.op()).name) + "(";
    for (size_t i = 0; i < expr.args().size(); ++i) text += (i ? ", " : "") + operand(expr, i, 0);
    if (expr.rounding() != Rounding::Nearest) text += ", " + value(expr.rounding());
    return text + ")";
  }

 private:
  void line(const std::string& text) { text_.append(2 * depth_, ' ').append(text).push_back('\n'); }

  template <class Lister, class T>
  std::string options(const T& node, FieldNames shown, const char* separator, bool& nests) {
    static const T kDefaults{};
    std::string text;
    Lister::fields(node, [&]<class Field>(const char* name, const Field& field) {
      if constexpr (std::is_same_v<Field, Block> || RecordList<Field>) {
        nests = true;
      } else if (std::ranges::count(shown, name) == 0 && !isDefault<Lister>(kDefaults, name, field)) {
        text += std::exchange(separator, ", ");
        if (name != std::string_view("buffer")) text += std::string(name) + "=";
        text += value(field);
      }
    });
    return text;
  }

  template <class Lister, class Field>
  static bool isDefault(const auto& defaults, std::string_view name, const Field& field) {
    bool same = false;
    Lister::fields(defaults, [&]<class Other>(const char* otherName, const Other& other) {
      if constexpr (std::is_same_v<Field, std::vector<Region>>) {
        same = field.empty();
      } else if constexpr (std::is_same_v<Field, Other> && std::equality_comparable<Field>) {
        if (name == otherName) same = field == other;
      }
    });
    return same;
  }

  template <class T>
  void statement(const T& node) {
    record(std::string(wordFor(T::kKind)), node);
  }
  void statement(const Let& let) {
    std::string right = expression(let.value);
    record(binding(let.var) + " = " + right, let, {"var", "value"});
  }
  void statement(const Store& store) {
    std::string left = store.place.is(Op::Address) ? access(store.place) : expression(store.place);
    record(left + " = " + expression(store.value), store, {"place", "value"});
  }
  void statement(const If& node) { record("if " + expression(node.condition), node, {"condition"}); }
  void statement(const While& node) { record("while " + expression(node.condition), node, {"condition"}); }
  void statement(const Jump& jump) { record(value(jump.kind), jump, {"kind"}); }
  void statement(const For& loop) { record(loopHead("range", {loop.var}, {loop.extent}), loop, {"var", "extent"}); }
  void statement(const Parallel& loop) {
    record(loopHead("parallel", loop.vars, loop.extents), loop, {"vars", "extents"});
  }
  void statement(const Call& call) {
    std::string head = fmt::format("call {}({})", value(call.instruction), list(call.args));
    record(call.result ? binding(call.result) + " = " + head : head, call, {"instruction", "args", "result"});
  }

  /// A loop variable has its extent's type unless it says otherwise.
  std::string loopHead(std::string_view kind, const std::vector<Expr>& vars, const std::vector<Expr>& extents) {
    std::string range = list(extents), head = "for";
    for (size_t i = 0; i < vars.size(); ++i) {
      bool implied = i < extents.size() && vars[i] && extents[i] && vars[i].type() == extents[i].type();
      head += (i ? ", " : " ") + (implied ? nameOf(vars[i]) : binding(vars[i]));
    }
    return fmt::format("{} in {}({})", head, kind, range);
  }

  template <class T>
  std::string list(const std::vector<T>& items) {
    std::string text;
    for (const T& item : items) text += (text.empty() ? "" : ", ") + value(item);
    return text;
  }

  static std::string value(bool flag) { return flag ? "True" : "False"; }
  static std::string value(std::integral auto number) { return std::to_string(number); }
  static std::string value(const std::string& text) { return quote(text); }
  static std::string value(Op op) { return std::string(infoOf(op).name); }
  static std::string value(DType type) { return std::string(tlc::nameOf(type)); }
  static std::string value(const Layout& layout) { return "{" + toString(layout) + "}"; }
  static std::string value(const Instruction* row) {
    if (!row) return "None";
    return std::ranges::all_of(row->name, isInstructionCharacter) ? row->name : quote(row->name);
  }
  template <class Enum>
    requires std::is_enum_v<Enum>
  static std::string value(Enum choice) {
    return std::string(wordFor(choice));
  }
  std::string value(const Expr& expr) { return expression(expr); }
  template <class T>
  std::string value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : "None";
  }
  template <class T>
  std::string value(const std::vector<T>& items) {
    return "[" + list(items) + "]";
  }

  std::string value(const Buffer& buffer) {
    if (!buffer) return "None";
    if (auto found = names_.find(buffer.get()); found != names_.end()) return found->second;
    std::string text = uniqueName(buffer.get(), buffer->name);
    text += fmt::format(": {} {}{}", wordFor(buffer->scope), tlc::nameOf(buffer->type), value(buffer->shape));
    bool nests = false;
    std::string more = options<BufferOptions>(*buffer, {}, "(", nests);
    return more.empty() ? text : text + more + ")";
  }

  std::string value(const Region& region) {
    if (!region.buffer) return "None";
    std::string text = mention(region.buffer);
    size_t rank = std::min(region.origin.size(), region.extent.size());
    if (rank == region.buffer->shape.size() && rank == region.extent.size() && isWhole(region)) return text;
    text += "[";
    for (size_t axis = 0; axis < rank; ++axis)
      text += fmt::format("{}{} +: {}", axis ? ", " : "", expression(region.origin[axis]), region.extent[axis]);
    return text + "]";
  }

  /// A buffer that is first named inside an expression gets a line of its own, before the one being built.
  std::string mention(const Buffer& buffer) {
    if (declares_ && !names_.contains(buffer.get())) line("buffer " + value(buffer));
    return uniqueName(buffer.get(), buffer->name);
  }

  std::string access(const Expr& expr) {
    std::string name = mention(expr.buffer());
    return name + value(expr.args());
  }

  static std::string constant(const Expr& expr) {
    DType type = expr.type();
    std::string number = numberOf(expr);
    if (number.empty()) return fmt::format("bitcast({}, uint{}({}))", tlc::nameOf(type), bitsOf(type), expr.bits());
    bool implied = type == DType::I32 || type == DType::F32 || type == DType::Bool;
    return implied ? number : fmt::format("{}({})", tlc::nameOf(type), number);
  }

  /// A number takes the type of the operand beside it.
  std::string operand(const Expr& parent, size_t index, int context) {
    const Expr& expr = parent.arg(index);
    auto typed = [](const Expr& arg) { return !arg.is(Op::Const); };
    if (expr.is(Op::Const) && std::any_of(parent.args().begin() + parent.is(Op::Select), parent.args().end(), typed))
      if (std::string number = numberOf(expr); !number.empty()) return number;
    return expression(expr, context);
  }

  std::string nameOf(const Expr& var) { return uniqueName(var.node(), var.name()); }
  std::string binding(const Expr& var) {
    return var.is(Op::Var) ? fmt::format("{}: {}", nameOf(var), tlc::nameOf(var.type())) : expression(var);
  }

  /// The second `i` is `i.1`, so the parser recovers every hint.
  std::string uniqueName(const void* identity, const std::string& hint) {
    auto [entry, isNew] = names_.try_emplace(identity);
    if (!isNew) return entry->second;
    bool plain = !hint.empty() && !isDigit(hint[0]) && std::ranges::all_of(hint, isWordCharacter);
    int suffix = uses_[hint]++ + (declares_ && isReserved(hint));
    return entry->second = (plain ? hint : "$" + quote(hint)) + (suffix ? "." + std::to_string(suffix) : "");
  }

  bool declares_;
  size_t depth_ = 0;
  std::string text_;
  std::unordered_map<const void*, std::string> names_;
  std::unordered_map<std::string, int> uses_;
};

}  // namespace

std::string printProgram(const Program& program) {
  Printer printer(true);
  printer.record("program", program);
  return printer.take();
}

std::string toString(const Expr& expr) { return Printer(false).expression(expr); }

std::string toString(const Block& block) {
  Printer printer(false);
  printer.block(block);
  return printer.take();
}

}  // namespace tlc
