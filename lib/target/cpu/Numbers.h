#pragma once

#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "Processor.h"
#include "tlc/ir/Expr.h"

namespace tlc::cpu {

using Builder = llvm::IRBuilder<>;
using Value = llvm::Value;

/// The language's types and operations as LLVM IR with no branches, on scalars and vectors alike.
///
/// A Bool is an i1, a 4-bit integer an extended i8, and a float narrower than 32 bits the integer that encodes it.
class Numbers {
 public:
  Numbers(Builder& builder, VectorUnit unit) : b_(builder), unit_(unit) {}

  llvm::Type* typeOf(DType type) const;
  Value* constant(DType type, Bits bits) const;
  /// The value as memory holds it, in an integer of at least 8 bits, and back.
  Value* toBits(DType type, Value* value) const;
  Value* fromBits(DType type, Value* bits) const;
  /// Gives the bits that `convert` of DType.h does, except for the sign and payload of a wide NaN.
  Value* convert(DType from, DType to, Value* value) const;
  /// Any operation from Not on. The operands have equally many lanes.
  Value* apply(Op op, DType type, std::vector<Value*> args, Rounding rounding = Rounding::Nearest) const;

 private:
  Value* decode(DType type, Value* bits) const;
  Value* encode(DType type, Value* single) const;
  Value* toSingleRoundingToOdd(DType from, Value* value) const;
  Value* saturate(DType to, Value* real) const;
  Value* divide(Op op, DType type, Value* x, Value* y) const;
  Value* applyToIntegers(Op op, DType type, Value* x, Value* y) const;
  Value* applyToFloats(Op op, const std::vector<Value*>& args) const;
  Value* applyRounding(Op op, std::vector<Value*> args, Rounding rounding) const;

  Builder& b_;
  VectorUnit unit_;
};

/// `element`, with as many lanes as `value` has.
inline llvm::Type* shapedLike(Value* value, llvm::Type* element) { return value->getType()->getWithNewType(element); }
/// An integer constant of the type of `value`.
inline Value* integerLike(Value* value, uint64_t bits) {
  return llvm::ConstantInt::get(value->getType(),
                                llvm::APInt(64, bits).zextOrTrunc(value->getType()->getScalarSizeInBits()));
}
inline Value* realLike(Value* value, double real) { return llvm::ConstantFP::get(value->getType(), real); }
/// Reserves stack in the entry block, where LLVM can turn it into registers.
llvm::AllocaInst* allocateOnStack(Builder& builder, llvm::Type* type);
/// Calls a function of the C library. `fixed` counts the parameters before the ellipsis, if there is one.
llvm::CallInst* callLibrary(Builder& builder, const std::string& name, llvm::Type* result,
                            const std::vector<Value*>& args, int fixed = -1);

/// A transcendental function of floats or doubles. It may branch, to reach the C library for rare arguments.
Value* emitMath(Builder& builder, Op op, const std::vector<Value*>& args);

}  // namespace tlc::cpu
