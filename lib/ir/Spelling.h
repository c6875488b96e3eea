#pragma once

// What the printer, the parser and the verifier of the IR must agree on.

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "tlc/ir/Program.h"

namespace tlc::spelling {

template <class... Words>
constexpr auto words(Words... all) {
  return std::array<std::string_view, sizeof...(Words)>{all...};
}

constexpr auto namesOf(Scope) { return words("global", "shared", "fragment", "local", "tensor"); }
constexpr auto namesOf(Purpose) { return words("source", "scratch", "products_done"); }
constexpr auto namesOf(Action) { return words("run", "acquire", "commit", "wait", "release"); }
constexpr auto namesOf(Rounding) { return words("nearest", "zero", "up", "down"); }
constexpr auto namesOf(AtomicOp) { return words("add", "min", "max", "and", "or", "xor", "exchange", "load", "store"); }
constexpr auto namesOf(MemoryOrder) { return words("relaxed", "acquire", "release", "acq_rel", "seq_cst"); }
constexpr auto namesOf(LoopKind) { return words("serial", "unrolled", "vectorized", "independent"); }
constexpr auto namesOf(JumpKind) { return words("break", "continue", "return"); }
constexpr auto namesOf(Role) { return words("none", "producer", "consumer"); }
constexpr auto namesOf(CopyEngine) { return words("threads", "async", "bulk", "scales"); }
constexpr auto namesOf(Sides) {
  return words("none", "metadata", "transposed_metadata", "scales", "chunked_scales", "tensor_scales");
}
constexpr auto namesOf(WarpPolicy) { return words("square", "full_row", "full_col"); }
constexpr auto namesOf(ParamKind) { return words("tensor", "scalar", "pointer", "size"); }
constexpr auto namesOf(Level) { return words("tile", "thread"); }
constexpr auto namesOf(Hardware) { return words("register", "thread", "offset"); }
constexpr auto namesOf(StmtKind) {
  return words("let", "alloc", "store", "atomic", "if", "for", "while", "jump", "threads", "sync", "call", "parallel",
               "copy", "fill", "gemm", "reduce", "scan", "step", "move");
}

template <class Enum>
constexpr std::string_view wordFor(Enum value) {
  return namesOf(value)[static_cast<size_t>(value)];
}

/// Words that a variable or a buffer cannot be called without a suffix.
inline bool isReserved(std::string_view word) {
  constexpr auto kOthers = words("and", "or", "not", "in", "else", "pass", "break", "continue", "return", "buffer",
                                 "True", "False", "inf", "nan", "tile", "tensor_map", "schedule");
  return std::ranges::count(kOthers, word) + std::ranges::count(namesOf(StmtKind{}), word) > 0;
}

constexpr bool isDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool isWordCharacter(char c) {
  return isDigit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
}
constexpr bool isInstructionCharacter(char c) { return isWordCharacter(c) || c == '.'; }

/// Python's precedences.
struct Infix {
  Op op;
  std::string_view symbol;
  int precedence;
};
constexpr int kNotPrecedence = 3, kComparePrecedence = 4, kUnaryPrecedence = 11;
/// A symbol comes before those that it starts with.
constexpr std::array<Infix, 17> kInfixes{{
    {Op::Or, "or", 1},
    {Op::And, "and", 2},
    {Op::Shl, "<<", 8},
    {Op::Shr, ">>", 8},
    {Op::Eq, "==", kComparePrecedence},
    {Op::Ne, "!=", kComparePrecedence},
    {Op::Le, "<=", kComparePrecedence},
    {Op::Lt, "<", kComparePrecedence},
    {Op::BitOr, "|", 5},
    {Op::BitXor, "^", 6},
    {Op::BitAnd, "&", 7},
    {Op::Add, "+", 9},
    {Op::Sub, "-", 9},
    {Op::Mul, "*", 10},
    {Op::FloorDiv, "//", 10},
    {Op::Div, "/", 10},
    {Op::FloorMod, "%", 10},
}};

/// BufferNode's optional fields, in the manner of the statements' `fields`.
struct BufferOptions {
  static void fields(auto& s, auto&& f) {
    f("strides", s.strides), f("base", s.base), f("pointer", s.pointer), f("safe", s.safeValue),
        f("purpose", s.purpose);
  }
};

/// A list of structs that have `fields`. Each is a line of its own, headed by the singular of the list's name.
template <class T>
concept RecordList =
    requires(typename T::value_type& record) { T::value_type::fields(record, [](const char*, auto&) {}); };

inline std::string_view singular(std::string_view plural) { return plural.substr(0, plural.size() - 1); }

/// Why an operation from Select on cannot take these operands; empty if it can.
std::string operandProblem(Op op, const std::vector<Expr>& args);

}  // namespace tlc::spelling
