// Transcendental functions. The common float ones are polynomials, which run on whole vectors and give each lane the
// bits that a scalar would get. The others, and all doubles, call the C library lane by lane.

#include <cmath>
#include <limits>
#include <numbers>

#include "Numbers.h"
#include "tlc/ir/Ops.h"

namespace tlc::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;
using std::numbers::ln10, std::numbers::ln2, std::numbers::log10e, std::numbers::log2e, std::numbers::pi;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }

std::vector<double> series(int terms, double (*coefficient)(int)) {
  std::vector<double> coefficients(terms);
  for (int i = 0; i < terms; ++i) coefficients[i] = coefficient(i);
  return coefficients;
}

class Math {
 public:
  explicit Math(Builder& builder) : b_(builder) {}

  Value* library(Op op, const std::vector<Value*>& args) {
    llvm::Type* element = args[0]->getType()->getScalarType();
    auto call = [&](const std::vector<Value*>& scalars) {
      std::string name = std::string(infoOf(op).libm) + (element->isFloatTy() ? "f" : "");
      llvm::CallInst* result = callLibrary(b_, name, element, scalars);
      result->setOnlyAccessesInaccessibleMemory();
      return result;
    };
    auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(args[0]->getType());
    if (!vector) return call(args);
    llvm::BasicBlock *before = b_.GetInsertBlock(), *body = newBlock("lanes"), *after = newBlock("lanes.done");
    b_.CreateBr(body);
    b_.SetInsertPoint(body);
    llvm::PHINode *lane = b_.CreatePHI(b_.getInt32Ty(), 2), *partial = b_.CreatePHI(vector, 2);
    std::vector<Value*> scalars = args;
    for (Value*& scalar : scalars) scalar = b_.CreateExtractElement(scalar, lane);
    Value* result = b_.CreateInsertElement(partial, call(scalars), lane);
    Value* next = b_.CreateAdd(lane, b_.getInt32(1));
    lane->addIncoming(b_.getInt32(0), before), lane->addIncoming(next, body);
    partial->addIncoming(args[0], before), partial->addIncoming(result, body);
    b_.CreateCondBr(b_.CreateICmpULT(next, b_.getInt32(vector->getNumElements())), body, after);
    b_.SetInsertPoint(after);
    return result;
  }

  /// The base is 2 to the power `bitsPerUnit`. An underflow is selected, not computed: subnormals are slow.
  Value* exponential(Value* x, double bitsPerUnit) {
    Value* vanishes = below(x, -150 / bitsPerUnit);
    x = b_.CreateSelect(vanishes, realLike(x, 0), atMost(x, 129 / bitsPerUnit));
    auto [fraction, exponent] = split(x, bitsPerUnit);
    // The scale may be no normal float, so it comes as two factors, whose biased exponents add up to this.
    Value* both = b_.CreateShl(b_.CreateAdd(exponent, integerLike(exponent, 2 * 127)), 23);
    Value* half = b_.CreateAnd(b_.CreateLShr(both, 1), 0x7F800000);
    Value* result = mul(fma(fraction, floatOfBits(half), floatOfBits(half)), floatOfBits(b_.CreateSub(both, half)));
    return b_.CreateSelect(vanishes, realLike(x, 0), result);
  }

  Value* expm1(Value* x) {
    auto [fraction, exponent] = split(atMost(b_.CreateSelect(below(x, -20), realLike(x, -20), x), 89), log2e);
    // Half of the result, since 2^128 is no float.
    Value* scale = twoToThe(b_.CreateSub(exponent, integerLike(exponent, 1)));
    return b_.CreateSelect(below(abs(x), 0x1p-25), x, mul(fma(fraction, scale, add(scale, -0.5)), 2));
  }

  Value* tanh(Value* x) {
    Value* grown = expm1(mul(atMost(abs(x), 10), 2));
    return copySign(b_.CreateFDiv(grown, add(grown, 2)), x);
  }

  /// The natural logarithm times `factor`.
  Value* logarithm(Value* x, double factor) {
    Value* isTiny = below(x, 0x1p-126);
    Value* bits = bitsOfFloat(b_.CreateSelect(isTiny, mul(x, 0x1p24), x));
    // x = 2^exponent * (1 + f), with 1 + f between the square roots of 1/2 and of 2.
    Value* exponent = b_.CreateAShr(b_.CreateSub(bits, integerLike(bits, 0x3F3504F3)), 23);
    Value* f = add(floatOfBits(b_.CreateSub(bits, b_.CreateShl(exponent, 23))), -1);
    Value* power = b_.CreateSIToFP(exponent, x->getType());
    power = b_.CreateSelect(isTiny, add(power, -24), power);
    // ln(1 + f) = 2 atanh(s) = f - s * (f - tail), where s = f / (2 + f).
    Value *s = b_.CreateFDiv(f, add(f, 2)), *square = mul(s, s);
    Value* tail = mul(square, polynomial(square, series(4, [](int i) { return 2.0 / (2 * i + 3); })));
    Value* near = fma(s, b_.CreateFSub(tail, f), f);
    double high = std::round(ln2 * factor * 4096) / 4096;
    Value* result = fma(power, high, fma(power, ln2 * factor - high, mul(near, factor)));
    result = b_.CreateSelect(below(x, kInfinity), result, x);
    result = b_.CreateSelect(below(x, 0), llvm::ConstantFP::getNaN(x->getType()), result);
    return b_.CreateSelect(b_.CreateFCmpOEQ(x, realLike(x, 0)), realLike(x, -kInfinity), result);
  }

  /// Corrects for what the sum 1 + x rounds away.
  Value* log1p(Value* x) {
    Value* sum = add(x, 1);
    Value* lost = b_.CreateFDiv(b_.CreateFSub(x, add(sum, -1)), sum);
    Value* result = logarithm(sum, 1);
    result = b_.CreateSelect(b_.CreateFCmpORD(lost, lost), b_.CreateFAdd(result, lost), result);
    return b_.CreateSelect(below(abs(x), 0x1p-25), x, result);
  }

  Value* erf(Value* x) {
    auto taylor = [](int i) { return (i % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi / factorial(i) / (2 * i + 1); };
    Value* inner = mul(x, polynomial(mul(x, x), series(11, taylor)));
    // A least-squares fit of ln erfc(1 + t) on [0, 3]; past that erf rounds to 1.
    Value* logRest = polynomial(add(atMost(abs(x), 4), -1), {-1.84960556, -2.63896441, -0.843145847, -0.0413958952,
                                                             0.00972328894, -0.00171039964, 0.000157282659});
    Value* outer = copySign(b_.CreateFSub(realLike(x, 1), exponential(logRest, log2e)), x);
    return b_.CreateSelect(below(abs(x), 1), inner, outer);
  }

  Value* sineOrCosine(Op op, Value* x) {
    // In doubles, with a first part of pi/2 that has 31 bits, the remainder is accurate for the arguments kept.
    constexpr double kHigh = 0x1.921FB544p0, kLow = 0x1.0B4611A626331p-34, kLimit = 0x1p17;
    auto [turns, quadrant] = nearestInteger(x, 2 / pi);
    llvm::Type* wide = shapedLike(x, b_.getDoubleTy());
    turns = b_.CreateFPExt(turns, wide);
    Value* r = b_.CreateFPTrunc(fma(turns, -kLow, fma(turns, -kHigh, b_.CreateFPExt(x, wide))), x->getType());
    Value* square = mul(r, r);
    auto sineTerm = [](int i) { return (i % 2 == 0 ? -1 : 1) / factorial(2 * i + 3); };
    auto cosineTerm = [](int i) { return (i % 2 == 0 ? 1 : -1) / factorial(2 * i); };
    Value* sine = fma(mul(r, square), polynomial(square, series(4, sineTerm)), r);
    Value* cosine = polynomial(square, series(6, cosineTerm));
    if (op == Op::Cos) quadrant = b_.CreateAdd(quadrant, integerLike(quadrant, 1));
    Value* result = b_.CreateSelect(b_.CreateIsNull(b_.CreateAnd(quadrant, 1)), sine, cosine);
    result = b_.CreateSelect(b_.CreateIsNull(b_.CreateAnd(quadrant, 2)), result, b_.CreateFNeg(result));
    if (op == Op::Sin) result = b_.CreateSelect(below(abs(x), 0x1p-13), x, result);

    Value* isLarge = b_.CreateFCmpOGT(abs(x), realLike(x, kLimit));
    llvm::BasicBlock *usual = b_.GetInsertBlock(), *rare = newBlock("large"), *after = newBlock("large.done");
    b_.CreateCondBr(x->getType()->isVectorTy() ? b_.CreateOrReduce(isLarge) : isLarge, rare, after);
    b_.SetInsertPoint(rare);
    Value* mended = b_.CreateSelect(isLarge, library(op, {x}), result);
    rare = b_.GetInsertBlock();
    b_.CreateBr(after);
    b_.SetInsertPoint(after);
    llvm::PHINode* joined = b_.CreatePHI(x->getType(), 2);
    joined->addIncoming(result, usual), joined->addIncoming(mended, rare);
    return joined;
  }

 private:
  llvm::BasicBlock* newBlock(const char* name) {
    return llvm::BasicBlock::Create(b_.getContext(), name, b_.GetInsertBlock()->getParent());
  }
  Value* bitsOfFloat(Value* x) { return b_.CreateBitCast(x, shapedLike(x, b_.getInt32Ty())); }
  Value* floatOfBits(Value* x) { return b_.CreateBitCast(x, shapedLike(x, b_.getFloatTy())); }
  Value* add(Value* x, double y) { return b_.CreateFAdd(x, realLike(x, y)); }
  Value* mul(Value* x, Value* y) { return b_.CreateFMul(x, y); }
  Value* mul(Value* x, double y) { return mul(x, realLike(x, y)); }
  Value* fma(Value* x, Value* y, Value* z) { return b_.CreateIntrinsic(intrinsic::fmuladd, {x->getType()}, {x, y, z}); }
  Value* fma(Value* x, double y, Value* z) { return fma(x, realLike(x, y), z); }
  Value* abs(Value* x) { return b_.CreateUnaryIntrinsic(intrinsic::fabs, x); }
  Value* copySign(Value* x, Value* y) { return b_.CreateBinaryIntrinsic(intrinsic::copysign, x, y); }
  Value* below(Value* x, double limit) { return b_.CreateFCmpOLT(x, realLike(x, limit)); }
  /// Passes a NaN on.
  Value* atMost(Value* x, double limit) {
    return b_.CreateSelect(b_.CreateFCmpOLT(realLike(x, limit), x), realLike(x, limit), x);
  }
  Value* twoToThe(Value* n) { return floatOfBits(b_.CreateShl(b_.CreateAdd(n, integerLike(n, 127)), 23)); }

  /// The constant term comes first.
  Value* polynomial(Value* x, const std::vector<double>& coefficients) {
    Value* sum = realLike(x, coefficients.back());
    for (size_t i = coefficients.size() - 1; i-- > 0;) sum = fma(sum, x, realLike(x, coefficients[i]));
    return sum;
  }

  /// Rounds x * factor, to a float and to an integer: a sum with 1.5 * 2^23 has no bits after the point.
  std::pair<Value*, Value*> nearestInteger(Value* x, double factor) {
    Value *anchor = realLike(x, 0x1.8p23), *sum = fma(x, factor, anchor);
    return {b_.CreateFSub(sum, anchor), b_.CreateSub(bitsOfFloat(sum), bitsOfFloat(anchor))};
  }

  /// Gives p and n such that 2^(x * bitsPerUnit) = (1 + p) * 2^n.
  std::pair<Value*, Value*> split(Value* x, double bitsPerUnit) {
    auto [whole, exponent] = nearestInteger(x, bitsPerUnit);
    double high = std::round(512 / bitsPerUnit) / 512, low = 1 / bitsPerUnit - high;
    Value* r = fma(whole, -high, x);
    if (low != 0) r = fma(whole, -low, r);
    if (bitsPerUnit != log2e) r = mul(r, bitsPerUnit * ln2);
    return {fma(mul(r, r), polynomial(r, series(6, [](int i) { return 1 / factorial(i + 2); })), r), exponent};
  }

  Builder& b_;
};

}  // namespace

Value* emitMath(Builder& builder, Op op, const std::vector<Value*>& args) {
  Math math(builder);
  Value* x = args[0];
  if (!x->getType()->getScalarType()->isFloatTy()) return math.library(op, args);
  switch (op) {
    case Op::Exp:
    case Op::FastExp: return math.exponential(x, log2e);
    case Op::Exp2:
    case Op::FastExp2: return math.exponential(x, 1);
    case Op::Exp10:
    case Op::FastExp10: return math.exponential(x, ln10 / ln2);
    case Op::Expm1: return math.expm1(x);
    case Op::Log:
    case Op::FastLog: return math.logarithm(x, 1);
    case Op::Log2:
    case Op::FastLog2: return math.logarithm(x, log2e);
    case Op::Log10:
    case Op::FastLog10: return math.logarithm(x, log10e);
    case Op::Log1p: return math.log1p(x);
    case Op::Tanh:
    case Op::FastTanh: return math.tanh(x);
    case Op::Erf: return math.erf(x);
    case Op::Sin:
    case Op::FastSin: return math.sineOrCosine(Op::Sin, x);
    case Op::Cos:
    case Op::FastCos: return math.sineOrCosine(Op::Cos, x);
    default: return math.library(op, args);
  }
}

}  // namespace tlc::cpu
