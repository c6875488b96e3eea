#pragma once

#include <llvm/IR/Module.h>

#include <unordered_map>

#include "Numbers.h"
#include "tlc/analysis/Arithmetic.h"
#include "tlc/ir/Program.h"
#include "tlc/support/FunctionRef.h"

namespace tlc::cpu {

/// Writes a kernel that `lowerTiles` has prepared as an LLVM function.
///
/// It vectorises as it goes. Inside the innermost loop of a Parallel, a value is a scalar if all lanes agree on it and
/// else a vector, and a branch on which the lanes may disagree becomes a mask. An access is one vector load or store if
/// its address provably moves by one element from lane to lane, and else a gather or a scatter.
class Emitter {
 public:
  Emitter(llvm::Module& module, VectorUnit unit)
      : module_(module), b_(module.getContext()), numbers_(b_, unit), unit_(unit) {}

  /// Gives the bytes of scratch that the function needs.
  int64_t emitKernel(const Program& program, const Kernel& kernel, const std::string& symbol);

 private:
  struct Storage {
    Value* pointer = nullptr;
    /// Above 1, it was allocated in a vector loop: each element has a copy for each lane, side by side.
    int lanes = 1;
    /// If not empty, these replace the buffer's own.
    std::vector<Expr> strides;
  };

  /// The vector of iterations being run; outside a vector loop there is no `var`.
  struct Lanes {
    Expr var;
    Value* first = nullptr;
    int count = 1;
    /// Null if all are active.
    Value* mask = nullptr;
  };

  struct Place {
    enum class Kind : uint8_t { Scalar, Consecutive, Scattered };
    Kind kind = Kind::Scalar;
    /// A vector of pointers if scattered.
    Value* pointer = nullptr;
    /// Of a 4-bit element: its first bit in the byte.
    Value* shift = nullptr;
  };

  struct Exits {
    llvm::BasicBlock *next, *done;
  };

  // EmitStatements.cpp
  void bindParameters(const Program& program, Value* arguments);
  int64_t reserve(int64_t bytes);
  void emit(const Block& block);
  void emit(const Stmt& stmt);
  void emitBody(const Stmt& stmt, const Block& body);
  void emitAlloc(const Buffer& buffer);
  void emitIf(const If& choice);
  void emitWhile(const While& loop);
  void emitParallel(const Stmt& stmt);
  void emitVectorLoop(const Stmt& stmt, const Expr& var, Value* extent);
  void emitCall(const Call& call, SourceLoc loc);
  void emitPrint(const Call& call);
  void repeat(Value* count, FunctionRef<void(Value*, Exits)> body);
  void branch(Value* condition, FunctionRef<void()> then, FunctionRef<void()> otherwise);
  llvm::BasicBlock* newBlock(const char* name);

  // EmitExpressions.cpp
  Value* emit(const Expr& expr);
  Value* emitChoice(const Expr& condition, const Expr& ifTrue, const Expr& ifFalse);
  bool varies(const Expr& expr) const;
  std::vector<Expr> placedStrides(const Buffer& buffer) const;
  bool isConsecutive(const Expr& access) const;
  /// Whether it names one certain element of each lane's own array. That needs no masked access, and so can be a
  /// register.
  bool isLaneVariable(const Expr& access) const;
  Value* spread(Value* value);
  Value* laneNumbers(llvm::Type* type);
  Value* anyActive();
  void underMask(Value* mask, FunctionRef<void()> body);
  Place locate(const Expr& access);
  Value* emitLoad(const Expr& access);
  void emitStore(const Expr& access, Value* value);
  void emitAtomic(const Atomic& atomic);
  Value* update(const Expr& access, llvm::AtomicOrdering order, FunctionRef<Value*(Value*)> change);

  llvm::Module& module_;
  Builder b_;
  Numbers numbers_;
  VectorUnit unit_;
  /// It knows loops and bindings but no branch's condition, which inactive lanes need not satisfy.
  Facts facts_;
  std::unordered_map<Expr, Value*> values_;
  std::unordered_map<Buffer, Storage> storage_;
  Lanes lanes_;
  std::vector<Exits> loops_;
  /// Scratch that no tile has: for large local arrays, and to be read in place of memory that no lane wants.
  Value* spare_ = nullptr;
  Value* grid_ = nullptr;
  int64_t scratchBytes_ = 0;
};

/// Whether the loop may be waiting for another block: it reads global memory atomically.
bool mayWait(const While& loop);

}  // namespace tlc::cpu
