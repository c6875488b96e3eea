#include "tlc/ir/Ops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

using enum OpInfo::Takes;
using Real = double (*)(double, double);

template <double (*F)(double)>
double unary(double a, double /*unused*/) {
  return F(a);
}

constexpr OpInfo math(Op op, std::string_view name, std::string_view libm, Real real, int arity = 1) {
  return {op, name, arity, Floats, false, libm, real};
}

constexpr OpInfo test(Op op, std::string_view name, int arity, OpInfo::Takes takes, Real real = nullptr) {
  return {op, name, arity, takes, true, {}, real};
}

/// These order -0 before +0, as the hardware does.
double least(double a, double b) { return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b); }
double greatest(double a, double b) { return a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b); }
double leastOrNan(double a, double b) { return std::isunordered(a, b) ? a + b : least(a, b); }
double greatestOrNan(double a, double b) { return std::isunordered(a, b) ? a + b : greatest(a, b); }
double inverse(double a) { return 1 / a; }
double inverseRoot(double a) { return 1 / std::sqrt(a); }

constexpr std::array kOps{
    OpInfo{Op::Const, "const", 0},
    OpInfo{Op::Var, "var", 0},
    OpInfo{Op::Load, "load", -1},
    OpInfo{Op::Address, "address", -1},
    OpInfo{Op::Cast, "cast", 1},
    OpInfo{Op::Bitcast, "bitcast", 1},
    OpInfo{Op::Select, "select", 3},
    test(Op::And, "and", 2, Bools),
    test(Op::Or, "or", 2, Bools),
    test(Op::Not, "not", 1, Bools),
    test(Op::Eq, "eq", 2, Anything, [](double a, double b) -> double { return a == b; }),
    test(Op::Ne, "ne", 2, Anything, [](double a, double b) -> double { return a != b; }),
    test(Op::Lt, "lt", 2, Anything, [](double a, double b) -> double { return a < b; }),
    test(Op::Le, "le", 2, Anything, [](double a, double b) -> double { return a <= b; }),
    OpInfo{Op::Add, "add", 2, Anything, false, {}, [](double a, double b) { return a + b; }},
    OpInfo{Op::Sub, "sub", 2, Anything, false, {}, [](double a, double b) { return a - b; }},
    OpInfo{Op::Mul, "mul", 2, Anything, false, {}, [](double a, double b) { return a * b; }},
    OpInfo{Op::Neg, "neg", 1, Anything, false, {}, [](double a, double) { return -a; }},
    OpInfo{Op::Abs, "abs", 1, Anything, false, "fabs", unary<::fabs>},
    OpInfo{Op::Min, "min", 2, Anything, false, "fmin", least},
    OpInfo{Op::Max, "max", 2, Anything, false, "fmax", greatest},
    math(Op::MinNan, "min_nan", {}, leastOrNan, 2),
    math(Op::MaxNan, "max_nan", {}, greatestOrNan, 2),
    OpInfo{Op::FloorDiv, "floordiv", 2, Integers},
    OpInfo{Op::FloorMod, "floormod", 2, Integers},
    OpInfo{Op::TruncDiv, "truncdiv", 2, Integers},
    OpInfo{Op::TruncMod, "truncmod", 2, Integers},
    OpInfo{Op::Shl, "shl", 2, Integers},
    OpInfo{Op::Shr, "shr", 2, Integers},
    OpInfo{Op::BitAnd, "bitand", 2, Integers},
    OpInfo{Op::BitOr, "bitor", 2, Integers},
    OpInfo{Op::BitXor, "bitxor", 2, Integers},
    OpInfo{Op::BitNot, "bitnot", 1, Integers},
    OpInfo{Op::Popcount, "popcount", 1, Integers},
    OpInfo{Op::Clz, "clz", 1, Integers},
    math(
        Op::Div, "div", {}, [](double a, double b) { return a / b; }, 2),
    math(Op::Exp, "exp", "exp", unary<::exp>),
    math(Op::Exp2, "exp2", "exp2", unary<::exp2>),
    math(Op::Exp10, "exp10", "exp10", unary<::exp10>),
    math(Op::Expm1, "expm1", "expm1", unary<::expm1>),
    math(Op::Log, "log", "log", unary<::log>),
    math(Op::Log2, "log2", "log2", unary<::log2>),
    math(Op::Log10, "log10", "log10", unary<::log10>),
    math(Op::Log1p, "log1p", "log1p", unary<::log1p>),
    math(Op::Sqrt, "sqrt", "sqrt", unary<::sqrt>),
    math(Op::Rsqrt, "rsqrt", {}, unary<inverseRoot>),
    math(Op::Sin, "sin", "sin", unary<::sin>),
    math(Op::Cos, "cos", "cos", unary<::cos>),
    math(Op::Tan, "tan", "tan", unary<::tan>),
    math(Op::Asin, "asin", "asin", unary<::asin>),
    math(Op::Acos, "acos", "acos", unary<::acos>),
    math(Op::Atan, "atan", "atan", unary<::atan>),
    math(Op::Sinh, "sinh", "sinh", unary<::sinh>),
    math(Op::Cosh, "cosh", "cosh", unary<::cosh>),
    math(Op::Tanh, "tanh", "tanh", unary<::tanh>),
    math(Op::Asinh, "asinh", "asinh", unary<::asinh>),
    math(Op::Acosh, "acosh", "acosh", unary<::acosh>),
    math(Op::Atanh, "atanh", "atanh", unary<::atanh>),
    math(Op::Erf, "erf", "erf", unary<::erf>),
    math(Op::Floor, "floor", "floor", unary<::floor>),
    math(Op::Ceil, "ceil", "ceil", unary<::ceil>),
    math(Op::Trunc, "trunc", "trunc", unary<::trunc>),
    math(Op::RoundEven, "round_even", "rint", unary<::rint>),
    math(Op::RoundAway, "round_away", "round", unary<::round>),
    math(Op::Pow, "pow", "pow", ::pow, 2),
    math(Op::Fmod, "fmod", "fmod", ::fmod, 2),
    math(Op::Atan2, "atan2", "atan2", ::atan2, 2),
    math(Op::Hypot, "hypot", "hypot", ::hypot, 2),
    math(Op::CopySign, "copysign", "copysign", ::copysign, 2),
    test(Op::IsNan, "isnan", 1, Floats, [](double a, double) -> double { return std::isnan(a); }),
    test(Op::IsInf, "isinf", 1, Floats, [](double a, double) -> double { return std::isinf(a); }),
    test(Op::IsFinite, "isfinite", 1, Floats, [](double a, double) -> double { return std::isfinite(a); }),
    math(Op::FastExp, "fast_exp", "exp", unary<::exp>),
    math(Op::FastExp2, "fast_exp2", "exp2", unary<::exp2>),
    math(Op::FastExp10, "fast_exp10", "exp10", unary<::exp10>),
    math(Op::FastLog, "fast_log", "log", unary<::log>),
    math(Op::FastLog2, "fast_log2", "log2", unary<::log2>),
    math(Op::FastLog10, "fast_log10", "log10", unary<::log10>),
    math(Op::FastSin, "fast_sin", "sin", unary<::sin>),
    math(Op::FastCos, "fast_cos", "cos", unary<::cos>),
    math(Op::FastTan, "fast_tan", "tan", unary<::tan>),
    math(Op::FastTanh, "fast_tanh", "tanh", unary<::tanh>),
    math(Op::FastRcp, "fast_rcp", {}, unary<inverse>),
    math(Op::FastSqrt, "fast_sqrt", "sqrt", unary<::sqrt>),
    math(Op::FastRsqrt, "fast_rsqrt", {}, unary<inverseRoot>),
    OpInfo{Op::ExactAdd, "exact_add", 2, Floats},
    OpInfo{Op::ExactSub, "exact_sub", 2, Floats},
    OpInfo{Op::ExactMul, "exact_mul", 2, Floats},
    OpInfo{Op::ExactDiv, "exact_div", 2, Floats},
    OpInfo{Op::ExactSqrt, "exact_sqrt", 1, Floats},
    OpInfo{Op::Fma, "fma", 3, Floats},
};
static_assert([] {
  for (size_t i = 0; i < kOps.size(); ++i)
    if (kOps[i].op != static_cast<Op>(i)) return false;
  return kOps.back().op == Op::Fma;
}());

/// The operands and the result are volatile so that the arithmetic stays between the changes of mode.
template <class Float>
double evaluateExactly(Op op, const std::array<double, 3>& args, Rounding rounding) {
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
  volatile Float a = args[0], b = args[1], c = args[2], result = 0;
  if (rounding != Rounding::Nearest) std::fesetround(kModes[static_cast<size_t>(rounding)]);
  switch (op) {
    case Op::ExactAdd: result = a + b; break;
    case Op::ExactSub: result = a - b; break;
    case Op::ExactMul: result = a * b; break;
    case Op::ExactDiv: result = a / b; break;
    case Op::ExactSqrt: result = std::sqrt(a); break;
    default: result = std::fma(a, b, c);
  }
  if (rounding != Rounding::Nearest) std::fesetround(FE_TONEAREST);
  return result;
}

Bits evaluateFloat(Op op, DType type, std::span<const Bits> bits, Rounding rounding) {
  std::array<double, 3> args{};
  for (size_t i = 0; i < bits.size(); ++i) args[i] = toDouble(type, bits[i]);
  if (op >= Op::ExactAdd) {
    return fromDouble(type, type == DType::F64 ? evaluateExactly<double>(op, args, rounding)
                                               : evaluateExactly<float>(op, args, rounding));
  }
  const OpInfo& info = infoOf(op);
  require(info.real != nullptr, "an integer operation on floats");
  double result = info.real(args[0], args[1]);
  if (info.givesBool) return result != 0;
  return fromDouble(type, type == DType::F64 ? result : static_cast<float>(result));
}

Bits divide(Op op, DType type, Bits a, Bits b) {
  bool quotient = op == Op::FloorDiv || op == Op::TruncDiv;
  if (b == 0) return 0;
  if (!isSigned(type)) return quotient ? a / b : a % b;
  auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
  if (y == -1) return quotient ? 0 - a : 0;
  if (op == Op::FloorDiv || op == Op::FloorMod) return quotient ? floorDiv(x, y) : floorMod(x, y);
  return quotient ? x / y : x % y;
}

Bits evaluateInteger(Op op, DType type, Bits a, Bits b) {
  auto below = [&](Bits x, Bits y) {
    return isSigned(type) ? static_cast<int64_t>(x) < static_cast<int64_t>(y) : x < y;
  };
  int bits = bitsOf(type);
  switch (op) {
    case Op::And:
    case Op::BitAnd: return a & b;
    case Op::Or:
    case Op::BitOr: return a | b;
    case Op::Not: return !a;
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return below(a, b);
    case Op::Le: return !below(b, a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Neg: return 0 - a;
    case Op::Abs: return below(a, 0) ? 0 - a : a;
    case Op::Min: return below(b, a) ? b : a;
    case Op::Max: return below(a, b) ? b : a;
    case Op::FloorDiv:
    case Op::FloorMod:
    case Op::TruncDiv:
    case Op::TruncMod: return divide(op, type, a, b);
    case Op::Shl: return a << b % bits;
    case Op::Shr: return isSigned(type) ? static_cast<Bits>(static_cast<int64_t>(a) >> b % bits) : a >> b % bits;
    case Op::BitXor: return a ^ b;
    case Op::BitNot: return ~a;
    case Op::Popcount: return std::popcount(a << (64 - bits));
    case Op::Clz: return std::min(std::countl_zero(a << (64 - bits)), bits);
    default: internalError("a float operation on integers");
  }
}

}  // namespace

std::span<const OpInfo> allOps() { return kOps; }
const OpInfo& infoOf(Op op) { return kOps[static_cast<size_t>(op)]; }

Bits evaluate(Op op, DType type, std::span<const Bits> args, Rounding rounding) {
  if (isFloat(type)) return evaluateFloat(op, type, args, rounding);
  return wrap(type, evaluateInteger(op, type, args[0], args.size() > 1 ? args[1] : 0));
}

Expr identityOf(Op op, DType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (op) {
    case Op::Min:
    case Op::MinNan: return makeNumber(kInfinity, type);
    case Op::Max:
    case Op::MaxNan:
      return type == DType::Bool || type == DType::F8E8M0 ? makeConst(type, 0) : makeNumber(-kInfinity, type);
    case Op::And:
    case Op::BitAnd: return makeConst(type, ~Bits{0});
    default: return makeConst(type, 0);
  }
}

}  // namespace tlc
