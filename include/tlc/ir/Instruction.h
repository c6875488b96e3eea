#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tlc/layout/Layout.h"
#include "tlc/support/DType.h"

namespace tlc {

/// The executor's side of an instruction's meaning; see tlc/isa/Machine.h.
class Machine;

/// One argument of an instruction.
struct Operand {
  enum class Kind : uint8_t {
    Value,      // Any expression of `type`.
    Immediate,  // An integer constant.
    Registers,  // An Address in a local buffer: `count` consecutive registers of `type` (U32, F32 or F64) from there.
    Shared,     // An Address in shared memory.
    Global,     // An Address in global memory.
    Barrier,    // The Address of an mbarrier, a U64 in shared memory.
    TensorMap,  // The `handle` of one of the kernel's tensor maps.
  };
  enum class Effect : uint8_t { Reads, Writes, Updates };

  std::string name;
  Kind kind = Kind::Value;
  Effect effect = Effect::Reads;
  DType type = DType::U32;
  int count = 1;
};

/// Who must execute an instruction together.
enum class Issuer : uint8_t { Thread, Warp, Warpgroup, Block };

/// What a matrix instruction computes: C (m x n) += A (m x k) times B (k x n). Each layout's tile axes are in that
/// order.
struct MatrixShape {
  int m = 0, n = 0, k = 0;
  DType aType = DType::F16, bType = DType::F16, cType = DType::F32;
  /// An operand with no layout is read from shared memory, through a descriptor.
  std::optional<Layout> a, b;
  Layout c;
  /// Registers that follow the operands: 2:4 metadata in 16-bit units, or a word of scales for A and one for B. Their
  /// tile axes are the row (for B, the column) and the unit along K.
  std::vector<Layout> sides;
  /// A holds half of K.
  bool sparse = false;
};

/// One row of the instruction table: all that the verifier, analyses, printers and executor know of an instruction.
/// Rows live as long as the process; the functions of tlc/isa return them.
struct Instruction {
  std::string name;
  std::vector<Operand> operands;
  /// The type of the value that it gives, if any.
  std::optional<DType> result;
  Issuer issuer = Issuer::Thread;
  /// It takes any number of values of any type after `operands`.
  bool variadic = false;
  /// It may wait for other threads, or lets them stop waiting: no memory access may be moved across it.
  bool synchronises = false;
  /// It reaches shared memory through the asynchronous proxy, so ordinary accesses need a proxy fence before it.
  bool asyncProxy = false;
  /// Its result depends on which thread runs it, or on state that the thread keeps.
  bool perThread = false;
  std::optional<MatrixShape> matrix;
  /// Inline PTX. `${name}` stands for an operand (for registers, their comma-separated list), `${result}` for the
  /// result.
  std::string ptx;
  /// Where there is no PTX: the body of a C++ device function whose parameters are the operands, by name.
  std::string cuda;
  std::string hip;
  /// The meaning.
  std::function<void(Machine&)> execute;
};

}  // namespace tlc
