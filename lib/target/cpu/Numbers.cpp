#include "Numbers.h"

#include <llvm/IR/Module.h>

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace tlc::cpu {
namespace {

namespace intrinsic = llvm::Intrinsic;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr uint32_t kSingleSign = 0x80000000, kSingleInfinity = 0x7F800000, kSingleNan = 0x7FC00000;
/// 2^-127, the least scale, is a subnormal float.
constexpr uint32_t kLeastScale = 0x00400000;

bool isNarrowFloat(DType type) { return isFloat(type) && bitsOf(type) < 32; }
uint32_t singleBits(double value) { return std::bit_cast<uint32_t>(static_cast<float>(value)); }

/// The facts of a narrow float with a sign, read off the reference conversions so that the two cannot disagree.
struct Format {
  explicit Format(DType type)
      : dropped(23 - mantissaBits(type)),
        sign(Bits{1} << (bitsOf(type) - 1)),
        firstNormal(Bits{1} << mantissaBits(type)),
        rebias(singleBits(toDouble(type, firstNormal)) - (1 << 23)),
        leastStep(toDouble(type, 1)),
        hasNegativeZero(!std::isnan(toDouble(type, sign))) {}

  int dropped;
  Bits sign, firstNormal;
  /// What to add to the shifted encoding of a normal number to make it a float's.
  uint32_t rebias;
  double leastStep;
  bool hasNegativeZero;
};

}  // namespace

llvm::AllocaInst* allocateOnStack(Builder& builder, llvm::Type* type) {
  llvm::BasicBlock& entry = builder.GetInsertBlock()->getParent()->getEntryBlock();
  return Builder(&entry, entry.begin()).CreateAlloca(type);
}

llvm::CallInst* callLibrary(Builder& builder, const std::string& name, llvm::Type* result,
                            const std::vector<Value*>& args, int fixed) {
  std::vector<llvm::Type*> types(fixed < 0 ? args.size() : fixed);
  for (size_t i = 0; i < types.size(); ++i) types[i] = args[i]->getType();
  llvm::FunctionType* type = llvm::FunctionType::get(result, types, fixed >= 0);
  return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type), args);
}

llvm::Type* Numbers::typeOf(DType type) const {
  if (type == DType::Bool) return b_.getInt1Ty();
  if (type == DType::F64) return b_.getDoubleTy();
  return isFloat(type) && !isNarrowFloat(type) ? b_.getFloatTy() : b_.getIntNTy(std::max(bitsOf(type), 8));
}

Value* Numbers::constant(DType type, Bits bits) const {
  return fromBits(type, b_.getInt(llvm::APInt(64, bits).zextOrTrunc(std::max(bitsOf(type), 8))));
}

Value* Numbers::toBits(DType type, Value* value) const {
  if (bitsOf(type) == 4) return b_.CreateAnd(value, 15);
  return b_.CreateZExtOrBitCast(value, shapedLike(value, b_.getIntNTy(bitsOf(type))));
}

Value* Numbers::fromBits(DType type, Value* bits) const {
  if (type == DType::Bool) return b_.CreateIsNotNull(bits);
  if (type == DType::I4) return b_.CreateAShr(b_.CreateShl(bits, 4), 4);
  return bitsOf(type) == 4 ? b_.CreateAnd(bits, 15) : b_.CreateBitCast(bits, shapedLike(bits, typeOf(type)));
}

Value* Numbers::decode(DType type, Value* bits) const {
  llvm::Type* single = shapedLike(bits, b_.getFloatTy());
  if (type == DType::F16 && unit_.convertsHalves)
    return b_.CreateFPExt(b_.CreateBitCast(bits, shapedLike(bits, b_.getHalfTy())), single);
  Value* word = b_.CreateZExt(bits, shapedLike(bits, b_.getInt32Ty()));
  auto n = [&](uint64_t value) { return integerLike(word, value); };
  if (type == DType::BF16) return b_.CreateBitCast(b_.CreateShl(word, 16), single);
  if (type == DType::F8E8M0) {
    Value* scale = b_.CreateSelect(b_.CreateIsNull(word), n(kLeastScale), b_.CreateShl(word, 23));
    return b_.CreateBitCast(b_.CreateSelect(b_.CreateICmpEQ(word, n(0xFF)), n(kSingleNan), scale), single);
  }
  Format format(type);
  Value* size = b_.CreateAnd(word, format.sign - 1);
  Value* steps = b_.CreateSIToFP(size, single);
  Value* subnormal = toBits(DType::F32, b_.CreateFMul(steps, realLike(steps, format.leastStep)));
  Value* normal = b_.CreateAdd(b_.CreateShl(size, format.dropped), n(format.rebias));
  Value* result = b_.CreateSelect(b_.CreateICmpULT(size, n(format.firstNormal)), subnormal, normal);
  if (hasInfinity(type))
    result = b_.CreateSelect(b_.CreateICmpUGT(size, n(maxValue(type))), n(kSingleInfinity), result);
  result = b_.CreateOr(result, b_.CreateShl(b_.CreateAnd(word, format.sign), 32 - bitsOf(type)));
  Value* nan = format.hasNegativeZero ? b_.CreateICmpUGT(size, n(maxValue(type) + (hasInfinity(type) ? 1 : 0)))
                                      : b_.CreateICmpEQ(word, n(format.sign));
  return b_.CreateBitCast(b_.CreateSelect(nan, n(kSingleNan), result), single);
}

Value* Numbers::encode(DType type, Value* single) const {
  Value* word = toBits(DType::F32, single);
  auto n = [&](uint64_t value) { return integerLike(word, value); };
  auto atMost = [&](Value* x, uint64_t limit) { return b_.CreateBinaryIntrinsic(intrinsic::umin, x, n(limit)); };
  // Adding just under a half, and the lowest bit that stays, rounds to nearest even.
  auto dropBits = [&](Value* x, int count) {
    Value* odd = b_.CreateAnd(b_.CreateLShr(x, count), 1);
    return b_.CreateLShr(b_.CreateAdd(b_.CreateAdd(x, n((1U << (count - 1)) - 1)), odd), count);
  };
  Value* size = b_.CreateAnd(word, ~kSingleSign);
  Value* result = nullptr;
  if (type == DType::F16 && unit_.convertsHalves) {
    result = toBits(type, b_.CreateFPTrunc(single, shapedLike(single, b_.getHalfTy())));
  } else if (type == DType::BF16) {
    result = dropBits(word, 16);
  } else if (type == DType::F8E8M0) {
    Value* roundedUp = atMost(b_.CreateLShr(b_.CreateAdd(size, n((1 << 23) - 1)), 23), maxValue(type));
    result = b_.CreateSelect(b_.CreateICmpULE(size, n(kLeastScale)), n(0), roundedUp);
  } else {
    Format format(type);
    // In a sum with this number the last bit is worth one subnormal step, so the addition does the rounding.
    double anchor = std::ldexp(format.leastStep, 23);
    Value* sum = b_.CreateFAdd(fromBits(DType::F32, size), realLike(single, anchor));
    Value* subnormal = b_.CreateSub(toBits(DType::F32, sum), n(singleBits(anchor)));
    Value* normal = dropBits(b_.CreateSub(size, n(format.rebias)), format.dropped);
    Value* isSubnormal = b_.CreateICmpULT(size, n(format.rebias + (1 << 23)));
    size = b_.CreateSelect(isSubnormal, subnormal, atMost(normal, fromDouble(type, kInfinity)));
    result = b_.CreateOr(size, b_.CreateLShr(b_.CreateAnd(word, kSingleSign), 32 - bitsOf(type)));
    if (!format.hasNegativeZero) result = b_.CreateSelect(b_.CreateIsNull(size), size, result);
  }
  result = b_.CreateSelect(b_.CreateFCmpUNO(single, single), integerLike(result, fromDouble(type, kNan)), result);
  return b_.CreateTrunc(result, shapedLike(result, typeOf(type)));
}

// An inexact result gets an odd last bit, so that a second, coarser rounding is the only one seen.
Value* Numbers::toSingleRoundingToOdd(DType from, Value* value) const {
  if (bitsOf(from) <= 16 || (isFloat(from) && from != DType::F64)) return convert(from, DType::F32, value);
  if (isInteger(from) && bitsOf(from) == 64) {
    Value* low = b_.CreateAnd(value, 0x7FF);
    Value* sticky = b_.CreateOr(b_.CreateXor(value, low), 0x800);
    Value* isLarge = b_.CreateIsNotNull(b_.CreateLShr(applyToIntegers(Op::Abs, from, value, nullptr), 53));
    value = b_.CreateSelect(b_.CreateAnd(isLarge, b_.CreateIsNotNull(low)), sticky, value);
  }
  Value* exact = convert(from, DType::F64, value);
  Value* nearest = convert(DType::F64, DType::F32, exact);
  Value* back = convert(DType::F32, DType::F64, nearest);
  Value* bits = toBits(DType::F32, nearest);
  Value* overshot = b_.CreateFCmpOGT(applyToFloats(Op::Abs, {back}), applyToFloats(Op::Abs, {exact}));
  Value* odd = b_.CreateOr(b_.CreateSub(bits, b_.CreateZExt(overshot, bits->getType())), 1);
  return fromBits(DType::F32, b_.CreateSelect(b_.CreateFCmpONE(back, exact), odd, bits));
}

// LLVM's own saturating conversions are taken apart lane by lane on x86.
Value* Numbers::saturate(DType to, Value* real) const {
  llvm::Type* wide = shapedLike(real, b_.getIntNTy(std::max(bitsOf(to), 32)));
  Value* result = to == DType::U32 || to == DType::U64 ? b_.CreateFPToUI(real, wide) : b_.CreateFPToSI(real, wide);
  Value* above = b_.CreateFCmpOGE(real, realLike(real, toDouble(to, maxValue(to))));
  Value* below = b_.CreateFCmpOLE(real, realLike(real, toDouble(to, minValue(to))));
  result = b_.CreateSelect(above, integerLike(result, maxValue(to)), result);
  result = b_.CreateSelect(below, integerLike(result, minValue(to)), result);
  result = b_.CreateSelect(b_.CreateFCmpUNO(real, real), integerLike(result, 0), result);
  return b_.CreateTrunc(result, shapedLike(real, typeOf(to)));
}

Value* Numbers::convert(DType from, DType to, Value* value) const {
  if (from == to) return value;
  if (isNarrowFloat(from)) return convert(DType::F32, to, decode(from, value));
  if (isNarrowFloat(to)) return encode(to, toSingleRoundingToOdd(from, value));
  llvm::Type* type = shapedLike(value, typeOf(to));
  if (isFloat(from)) {
    if (to == DType::Bool) return b_.CreateFCmpUNE(value, realLike(value, 0));
    return isFloat(to) ? b_.CreateFPCast(value, type) : saturate(to, value);
  }
  if (isFloat(to)) return isSigned(from) ? b_.CreateSIToFP(value, type) : b_.CreateUIToFP(value, type);
  return fromBits(to, to == DType::Bool ? value : b_.CreateIntCast(value, type, isSigned(from)));
}

Value* Numbers::divide(Op op, DType type, Value* x, Value* y) const {
  bool wantsQuotient = op == Op::FloorDiv || op == Op::TruncDiv;
  bool floors = op == Op::FloorDiv || op == Op::FloorMod;
  Value *zero = integerLike(x, 0), *one = integerLike(x, 1);
  auto* known = llvm::dyn_cast<llvm::Constant>(y);
  if (known && known->getType()->isVectorTy()) known = known->getSplatValue();
  if (auto* divisor = llvm::dyn_cast_or_null<llvm::ConstantInt>(known);
      divisor && floors && isSigned(type) && isPowerOfTwo(divisor->getSExtValue())) {
    return wantsQuotient ? b_.CreateAShr(x, divisor->getValue().logBase2()) : b_.CreateAnd(x, b_.CreateSub(y, one));
  }
  // The two divisors that can trap are replaced by 1.
  Value* byZero = b_.CreateIsNull(y);
  Value* byMinusOne = isSigned(type) ? b_.CreateICmpEQ(y, integerLike(y, ~Bits{0})) : b_.CreateXor(byZero, byZero);
  x = b_.CreateSelect(byZero, zero, b_.CreateSelect(byMinusOne, b_.CreateNeg(x), x));
  y = b_.CreateSelect(b_.CreateOr(byZero, byMinusOne), one, y);
  if (!isSigned(type)) return wantsQuotient ? b_.CreateUDiv(x, y) : b_.CreateURem(x, y);
  Value *quotient = b_.CreateSDiv(x, y), *remainder = b_.CreateSub(x, b_.CreateMul(quotient, y));
  if (!floors) return wantsQuotient ? quotient : remainder;
  Value* roundedUp = b_.CreateAnd(b_.CreateIsNotNull(remainder), b_.CreateIsNeg(b_.CreateXor(remainder, y)));
  return wantsQuotient ? b_.CreateSub(quotient, b_.CreateZExt(roundedUp, x->getType()))
                       : b_.CreateAdd(remainder, b_.CreateSelect(roundedUp, y, zero));
}

Value* Numbers::applyToIntegers(Op op, DType type, Value* x, Value* y) const {
  bool sign = isSigned(type);
  auto count = [&] { return b_.CreateAnd(y, bitsOf(type) - 1); };
  switch (op) {
    case Op::Eq: return b_.CreateICmpEQ(x, y);
    case Op::Ne: return b_.CreateICmpNE(x, y);
    case Op::Lt: return sign ? b_.CreateICmpSLT(x, y) : b_.CreateICmpULT(x, y);
    case Op::Le: return sign ? b_.CreateICmpSLE(x, y) : b_.CreateICmpULE(x, y);
    case Op::Add: return b_.CreateAdd(x, y);
    case Op::Sub: return b_.CreateSub(x, y);
    case Op::Mul: return b_.CreateMul(x, y);
    case Op::Neg: return b_.CreateNeg(x);
    case Op::Abs: return sign ? b_.CreateBinaryIntrinsic(intrinsic::abs, x, b_.getFalse()) : x;
    case Op::Min: return b_.CreateBinaryIntrinsic(sign ? intrinsic::smin : intrinsic::umin, x, y);
    case Op::Max: return b_.CreateBinaryIntrinsic(sign ? intrinsic::smax : intrinsic::umax, x, y);
    case Op::Shl: return b_.CreateShl(x, count());
    case Op::Shr: return sign ? b_.CreateAShr(x, count()) : b_.CreateLShr(x, count());
    case Op::BitAnd: return b_.CreateAnd(x, y);
    case Op::BitOr: return b_.CreateOr(x, y);
    case Op::BitXor: return b_.CreateXor(x, y);
    case Op::BitNot: return b_.CreateNot(x);
    case Op::Popcount: return b_.CreateUnaryIntrinsic(intrinsic::ctpop, toBits(type, x));
    case Op::Clz:
      return b_.CreateSub(b_.CreateBinaryIntrinsic(intrinsic::ctlz, toBits(type, x), b_.getFalse()),
                          integerLike(x, bitsOf(type) == 4 ? 4 : 0));
    default: return divide(op, type, x, y);
  }
}

Value* Numbers::applyToFloats(Op op, const std::vector<Value*>& args) const {
  Value *x = args[0], *y = args.size() > 1 ? args[1] : nullptr;
  auto unary = [&](intrinsic::ID id) { return b_.CreateUnaryIntrinsic(id, x); };
  Builder::FastMathFlagGuard restore(b_);
  llvm::FastMathFlags flags;
  flags.setAllowContract(op == Op::Add || op == Op::Sub || op == Op::Mul);
  b_.setFastMathFlags(flags);
  switch (op) {
    case Op::Eq: return b_.CreateFCmpOEQ(x, y);
    case Op::Ne: return b_.CreateFCmpUNE(x, y);
    case Op::Lt: return b_.CreateFCmpOLT(x, y);
    case Op::Le: return b_.CreateFCmpOLE(x, y);
    case Op::Add:
    case Op::ExactAdd: return b_.CreateFAdd(x, y);
    case Op::Sub:
    case Op::ExactSub: return b_.CreateFSub(x, y);
    case Op::Mul:
    case Op::ExactMul: return b_.CreateFMul(x, y);
    case Op::Div:
    case Op::ExactDiv: return b_.CreateFDiv(x, y);
    case Op::Fma: return b_.CreateIntrinsic(intrinsic::fma, {x->getType()}, args);
    case Op::Neg: return b_.CreateFNeg(x);
    case Op::Abs: return unary(intrinsic::fabs);
    case Op::Min:
    case Op::Max:
    case Op::MinNan:
    case Op::MaxNan: {
      bool least = op == Op::Min || op == Op::MinNan;
      Value* result = b_.CreateSelect(least ? b_.CreateFCmpOLT(x, y) : b_.CreateFCmpOGT(x, y), x, y);
      Value* tested = op == Op::Min || op == Op::Max ? y : x;
      result = b_.CreateSelect(b_.CreateFCmpUNO(tested, tested), x, result);
      // Equal values differ at most in the sign of a zero, and -0 comes first.
      DType type = x->getType()->getScalarType()->isDoubleTy() ? DType::F64 : DType::F32;
      Value *left = toBits(type, x), *right = toBits(type, y);
      Value* tie = fromBits(type, least ? b_.CreateOr(left, right) : b_.CreateAnd(left, right));
      return b_.CreateSelect(b_.CreateFCmpOEQ(x, y), tie, result);
    }
    case Op::Sqrt:
    case Op::FastSqrt:
    case Op::ExactSqrt: return unary(intrinsic::sqrt);
    case Op::Rsqrt:
    case Op::FastRsqrt: return b_.CreateFDiv(realLike(x, 1), unary(intrinsic::sqrt));
    case Op::FastRcp: return b_.CreateFDiv(realLike(x, 1), x);
    case Op::Floor: return unary(intrinsic::floor);
    case Op::Ceil: return unary(intrinsic::ceil);
    case Op::Trunc: return unary(intrinsic::trunc);
    case Op::RoundEven: return unary(intrinsic::rint);
    case Op::RoundAway: return unary(intrinsic::round);
    case Op::CopySign: return b_.CreateBinaryIntrinsic(intrinsic::copysign, x, y);
    case Op::IsNan: return b_.CreateFCmpUNO(x, x);
    case Op::IsInf: return b_.CreateFCmpOEQ(unary(intrinsic::fabs), realLike(x, kInfinity));
    case Op::IsFinite: return b_.CreateFCmpOLT(unary(intrinsic::fabs), realLike(x, kInfinity));
    default: return emitMath(b_, op, args);
  }
}

// Volatile accesses keep the arithmetic between the two changes of mode.
Value* Numbers::applyRounding(Op op, std::vector<Value*> args, Rounding rounding) const {
  auto pin = [&](Value* value) {
    Value* slot = allocateOnStack(b_, value->getType());
    b_.CreateStore(value, slot, /*isVolatile=*/true);
    return b_.CreateLoad(value->getType(), slot, /*isVolatile=*/true);
  };
  auto setMode = [&](Rounding mode) {
    constexpr std::array kFltRounds{1, 0, 2, 3};
    b_.CreateIntrinsic(b_.getVoidTy(), intrinsic::set_rounding, {b_.getInt32(kFltRounds[static_cast<size_t>(mode)])});
  };
  for (Value*& arg : args) arg = pin(arg);
  setMode(rounding);
  for (Value*& arg : args) arg = pin(arg);
  Value* result = pin(applyToFloats(op, args));
  setMode(Rounding::Nearest);
  return result;
}

Value* Numbers::apply(Op op, DType type, std::vector<Value*> args, Rounding rounding) const {
  if (op == Op::Not) return b_.CreateNot(args[0]);
  DType working = isNarrowFloat(type) ? DType::F32 : type == DType::Bool ? DType::U8 : type;
  for (Value*& arg : args) arg = convert(type, working, arg);
  Value* result = !isFloat(type)                  ? applyToIntegers(op, working, args[0], args.back())
                  : rounding == Rounding::Nearest ? applyToFloats(op, args)
                                                  : applyRounding(op, args, rounding);
  if (result->getType()->isIntOrIntVectorTy(1)) return result;
  return isFloat(type) ? convert(working, type, result) : fromBits(type, result);
}

}  // namespace tlc::cpu
