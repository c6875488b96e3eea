#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tlc/support/DType.h"
#include "tlc/support/Integers.h"
#include "tlc/support/Source.h"

namespace tlc {

/// Expression operations; Ops.cpp gives each one's name, arity and meaning. Operands of an arithmetic operation, shift
/// counts included, all have one type. Integers wrap. Floats narrower than 32 bits compute as F32 and round back.
enum class Op : uint8_t {
  // clang-format off
  Const, Var,
  Load,     // buffer[args]
  Address,  // The place buffer[args]. As a value: a U32 shared-memory address, or a U64 global one.
  Cast, Bitcast,
  Select,   // Evaluates only the chosen side.
  And, Or,  // Evaluate the right side only if it is needed.
  Not, Eq, Ne, Lt, Le,
  Add, Sub, Mul, Neg, Abs,
  Min, Max,  // On floats they skip a NaN.
  MinNan, MaxNan,  // These pass it on.
  FloorDiv, FloorMod, TruncDiv, TruncMod, Shl, Shr, BitAnd, BitOr, BitXor, BitNot, Popcount, Clz,
  Div,  // Floats from here on.
  Exp, Exp2, Exp10, Expm1, Log, Log2, Log10, Log1p, Sqrt, Rsqrt, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh,
  Asinh, Acosh, Atanh, Erf, Floor, Ceil, Trunc, RoundEven, RoundAway, Pow, Fmod, Atan2, Hypot, CopySign,
  IsNan, IsInf, IsFinite,
  // The hardware's approximations.
  FastExp, FastExp2, FastExp10, FastLog, FastLog2, FastLog10, FastSin, FastCos, FastTan, FastTanh, FastRcp, FastSqrt,
  FastRsqrt,
  // Rounded once, as `rounding()` says, and never fused with a neighbour.
  ExactAdd, ExactSub, ExactMul, ExactDiv, ExactSqrt, Fma,
  // clang-format on
};

enum class Rounding : uint8_t { Nearest, Zero, Up, Down };

struct ExprNode;
struct BufferNode;
/// A buffer is an identity; its name is a hint for printing.
using Buffer = std::shared_ptr<const BufferNode>;

/// An immutable scalar expression with no effects. The default value is null, and stands for an absent operand.
class Expr {
 public:
  Expr() = default;
  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  explicit operator bool() const { return node_ != nullptr; }
  const ExprNode* node() const { return node_.get(); }
  Op op() const;
  bool is(Op op) const;
  DType type() const;
  const std::vector<Expr>& args() const;
  const Expr& arg(size_t index) const;
  /// Of a Const.
  Bits bits() const;
  /// Of an exact operation.
  Rounding rounding() const;
  /// Of a Var, which is an identity; the name is a hint for printing.
  const std::string& name() const;
  /// Of a Load or an Address.
  const Buffer& buffer() const;
  /// Whether a Load or an Address stands anywhere in it.
  bool namesBuffer() const;
  /// Depends on structure and names, never on addresses, so it may order output.
  size_t hash() const;
  /// For hash tables, whose order must then decide nothing: it tells variables and buffers of one name apart.
  size_t tableHash() const;

  /// Structural equality.
  bool operator==(const Expr& other) const;

 private:
  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  Op op;
  DType type;
  bool namesBuffer;
  Bits bits;
  size_t hash, tableHash;
  std::vector<Expr> args;
  Buffer buffer;
  std::string name;
};

inline Op Expr::op() const { return node_->op; }
inline bool Expr::is(Op op) const { return node_ && node_->op == op; }
inline DType Expr::type() const { return node_->type; }
inline const std::vector<Expr>& Expr::args() const { return node_->args; }
inline const Expr& Expr::arg(size_t index) const { return node_->args[index]; }
inline Bits Expr::bits() const { return node_->bits; }
inline Rounding Expr::rounding() const { return static_cast<Rounding>(node_->bits); }
inline const std::string& Expr::name() const { return node_->name; }
inline const Buffer& Expr::buffer() const { return node_->buffer; }
inline bool Expr::namesBuffer() const { return node_->namesBuffer; }
inline size_t Expr::hash() const { return node_->hash; }
inline size_t Expr::tableHash() const { return node_->tableHash; }

enum class Scope : uint8_t {
  Global,
  Shared,
  Fragment,  // One array for the block, spread over its registers. Tile IR only.
  Local,     // Private to a thread, or to an iteration where a `parallel` loop allocates it.
  Tensor,    // Tensor memory.
};

/// What a shared tile is for. The compiler orders the accesses to its own, whatever barriers the source places.
enum class Purpose : uint8_t {
  Source,
  Scratch,       // The compiler's own data, or the mbarriers of its rings.
  ProductsDone,  // The compiler's mbarrier at which threads wait for all their products into tensor memory.
};

/// In Tile IR an access has one index for each axis, of any integer type. On a global buffer each is checked: a load
/// outside gives `safeValue`, and a store is skipped. In Thread IR an access has one index, the offset in elements from
/// the start of the storage, and nothing is checked.
struct BufferNode {
  std::string name;
  DType type = DType::F32;
  Scope scope = Scope::Global;
  /// Constant, except in global memory. A scalar variable has shape {1}.
  std::vector<Expr> shape;
  /// In elements. Empty means dense and row-major, as all but global buffers are.
  std::vector<Expr> strides;
  /// Set on a view: the buffer, itself no view, whose row-major bytes this one names with another shape or type.
  Buffer base;
  /// Set on a global buffer that is no parameter: its U64 address.
  Expr pointer;
  /// Null means zero.
  Expr safeValue;
  SourceLoc loc;
  Purpose purpose = Purpose::Source;
};

Buffer makeBuffer(std::string name, DType type, Scope scope, const Shape& shape, SourceLoc loc = {},
                  Purpose purpose = Purpose::Source);
Buffer makeBuffer(BufferNode node);
/// The buffer that owns the bytes.
inline Buffer storageOf(const Buffer& buffer) { return buffer->base ? buffer->base : buffer; }
inline bool isScratch(const Buffer& buffer) { return storageOf(buffer)->purpose != Purpose::Source; }
/// Whether threads can share it: it is not in registers or tensor memory.
inline bool isMemory(const Buffer& buffer) { return buffer->scope == Scope::Global || buffer->scope == Scope::Shared; }
/// What a load outside the buffer gives.
Expr safeValueOf(const Buffer& buffer);
/// The shape of a buffer whose extents are constant.
Shape staticShape(const Buffer& buffer);
/// The buffer's strides, dense ones included: I64 if its offsets may pass int32, else I32.
std::vector<Expr> stridesOf(const Buffer& buffer);

Expr makeConst(DType type, Bits bits);
Expr makeInt(int64_t value, DType type);
/// An I32, or an I64 if it does not fit.
Expr makeInt(int64_t value);
/// The value, cast to any type.
Expr makeNumber(double value, DType type);
Expr makeBool(bool value);
Expr makeVar(std::string name, DType type = DType::I32);
Expr load(const Buffer& buffer, std::vector<Expr> indices);
Expr addressOf(const Buffer& buffer, std::vector<Expr> indices);
/// The Load of an Address.
Expr load(const Expr& place);
/// These builders fold constants and drop integer and boolean identities, such as `x + 0`.
Expr cast(DType type, const Expr& value);
Expr bitcast(DType type, const Expr& value);
Expr select(const Expr& condition, const Expr& ifTrue, const Expr& ifFalse);
/// Any operation from Select on. The operands' types must already agree.
Expr apply(Op op, std::vector<Expr> args, Rounding rounding = Rounding::Nearest);
/// The same operation on other operands.
Expr withArgs(const Expr& expr, std::vector<Expr> args);

/// The value of an integer or boolean constant.
std::optional<int64_t> asInt(const Expr& expr);
inline bool isInt(const Expr& expr, int64_t value) { return asInt(expr) == value; }
inline bool isTrue(const Expr& expr) { return isInt(expr, 1); }
inline bool isFalse(const Expr& expr) { return isInt(expr, 0); }

/// An operand of the operators below: an expression, or an integer that takes the other operand's type.
struct Term {
  Term(Expr value) : expr(std::move(value)) {}
  Term(int64_t value) : expr(makeInt(value)), literal(true) {}
  Expr expr;
  bool literal = false;
};

/// Index arithmetic for passes. Of two integer types the wider wins. On integers `/` and `%` floor.
Expr operator+(const Term& a, const Term& b);
Expr operator-(const Term& a, const Term& b);
Expr operator*(const Term& a, const Term& b);
Expr operator/(const Term& a, const Term& b);
Expr operator%(const Term& a, const Term& b);
Expr operator^(const Term& a, const Term& b);
Expr minimum(const Term& a, const Term& b);
Expr maximum(const Term& a, const Term& b);
Expr equal(const Term& a, const Term& b);
Expr notEqual(const Term& a, const Term& b);
Expr less(const Term& a, const Term& b);
Expr lessEqual(const Term& a, const Term& b);
Expr both(const Expr& a, const Expr& b);
Expr either(const Expr& a, const Expr& b);
Expr negate(const Expr& condition);

}  // namespace tlc

template <>
struct std::hash<tlc::Expr> {
  size_t operator()(const tlc::Expr& expr) const { return expr.tableHash(); }
};
