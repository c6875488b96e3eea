// CUDA C++ as NVRTC takes it with no header: its built-in functions, and inline PTX.

#include <algorithm>
#include <array>

#include "InlinePtx.h"
#include "Scalars.h"
#include "tlc/ir/Atomics.h"
#include "tlc/ir/Ops.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"

namespace tlc::source {
namespace {

using enum DType;

std::string ptxType(DType type) {
  return isSigned(type) ? fmt::format("s{}", bitsOf(type)) : std::string(shortName(type));
}

std::string_view spaceOf(const AtomicForm& form) { return form.scope == Scope::Shared ? "cta.shared" : "gpu.global"; }
std::string_view placeOf(const AtomicForm& form) {
  return form.scope == Scope::Shared ? "\"r\"((u32)__cvta_generic_to_shared(place))" : "\"l\"(place)";
}

/// Sequential consistency is a fence before the strongest order that the instruction has.
std::string orderedHead(std::string_view instruction, const AtomicForm& form) {
  using enum MemoryOrder;
  bool acquires = form.op != AtomicOp::Store && tlc::acquires(form.order);
  bool releases = form.op != AtomicOp::Load && form.order != Relaxed && form.order != Acquire;
  return fmt::format("{}{}.{}.{}", form.order == SeqCst ? "fence.sc.gpu; " : "", instruction,
                     acquires ? (releases ? "acq_rel" : "acquire") : (releases ? "release" : "relaxed"), spaceOf(form));
}

class CudaDialect final : public Dialect {
 public:
  CudaDialect(const Target& target, Helpers& helpers) : generation_(target.generation), helpers_(helpers) {}

  std::string preamble() const override {
    return "#define TLC_DEVICE __device__ __forceinline__\n"
           "struct alignas(64) tl_TensorMap { u64 opaque[16]; };\n"
           "#ifndef __CUDACC_RTC__\n"
           "extern \"C\" __host__ __device__ int printf(const char*, ...);\n"
           "#endif\n";
  }

  std::string kernelHeading(const Kernel& kernel) const override {
    // ptxas ignores setmaxnreg unless the bounds fix the registers at entry.
    int blocks = std::max(kernel.minResidentBlocks, contains(kernel.body, &isa::movesRegisters) ? 1 : 0);
    return fmt::format("extern \"C\" __global__ void __launch_bounds__({}{})", kernel.threads,
                       blocks ? fmt::format(", {}", blocks) : "");
  }

  std::string sharedArray(std::string_view name) const override {
    return fmt::format("extern __shared__ __align__(1024) u8 {}[];", name);
  }
  Code sharedAddress(const Code& pointer) const override {
    return castTo("u32", call("__cvta_generic_to_shared", {pointer}));
  }
  std::string blockIndex(size_t axis) const override { return fmt::format("blockIdx.{}", "xyz"[axis]); }
  std::string blockCount() const override { return "gridDim.x"; }
  std::string threadIndex() const override { return "threadIdx.x"; }
  std::string warpIndex() const override { return "__shfl_sync(~0u, threadIdx.x / 32, 0)"; }

  // NVVM draws no conclusions about aliasing from types; test/source/aliasing.tlir holds it to that.
  std::string vectorType(int bytes) const override {
    return bytes == 16 ? "uint4" : bytes == 8 ? "uint2" : std::string(typeName(unsignedOf(8 * bytes)));
  }
  std::string aliasing(std::string_view type) const override { return std::string(type); }

  Code bitcast(DType to, const Code& value) override {
    if (to == U64) return castTo("u64", call("__double_as_longlong", {value}));
    return call(to == U32 ? "__float_as_uint" : to == F64 ? "__longlong_as_double" : "__uint_as_float", {value});
  }

  std::optional<Code> cast(DType from, DType to, const Code& value) override {
    auto define = [&](const std::string& body) {
      std::string stem = fmt::format("{}_to_{}", shortName(from), shortName(to));
      return call(helpers_.define(typeName(to), stem, fmt::format("{} a", typeName(from)), body), {value});
    };
    if ((from == F32 || from == F64) && isInteger(to) && bitsOf(to) >= 32) {
      // Only between 32-bit types does cvt turn a NaN into 0.
      std::string result = from == F32 && bitsOf(to) == 32 ? "r" : "a != a ? 0 : r";
      return define(pureAsm(fmt::format("cvt.rzi.{}.{} %0, %1;", ptxType(to), ptxType(from)), to, from, 1, result));
    }
    if (from == F32 && (to == F16 || (to == BF16 && generation_ >= 80)))
      return define(pureAsm(fmt::format("cvt.rn.{}.f32 %0, %1;", ptxType(to)), to, from));
    if (from == F16 && to == F32) return define(pureAsm("cvt.f32.f16 %0, %1;", to, from));
    if (from == F8E5M2 && to == F32) return define("return " + cast(F16, F32, {"a << 8"})->text + ";");
    if (generation_ < 89) return std::nullopt;
    if (from == F32 && (to == F8E4M3 || to == F8E5M2))
      return define(pureAsm(fmt::format("cvt.rn.satfinite.{}x2.f32 %0, %1, %1;", ptxType(to)), U16, from));
    if (from == F8E4M3 && to == F16)
      return define("u32 r; asm(\"cvt.rn.f16x2.e4m3x2 %0, %1;\" : \"=r\"(r) : \"h\"((u16)a)); return r;");
    if (from == F8E4M3 && to == F32) return cast(F16, F32, *cast(from, F16, value));
    return std::nullopt;
  }

  std::optional<Code> apply(Op op, DType type, const std::vector<Code>& args, Rounding rounding) override {
    if (type == F32 || type == F64) return applyToReals(op, type, args, rounding);
    if (type == F16 || (type == BF16 && generation_ >= 90)) {
      // F32 has more than twice their digits, so rounding once gives the same as rounding by way of it.
      if (op != Op::Add && op != Op::Sub && op != Op::Mul) return std::nullopt;
      return instructionFor(op, type, fmt::format("{}.rn", infoOf(op).name), args);
    }
    if (!isInteger(type) || bitsOf(type) < 32) return std::nullopt;
    if (op == Op::Min || op == Op::Max) return call(infoOf(op).name, args);
    if (op != Op::Popcount && op != Op::Clz) return std::nullopt;
    return castTo(typeName(type),
                  call(fmt::format("__{}{}", op == Op::Clz ? "clz" : "popc", bitsOf(type) == 64 ? "ll" : ""), args));
  }

  // From sm_90 on, ptxas 13.0 takes `max(min(a, b), 0) == b` from a predicate of VIMNMX.RELU that says `a <= b`.
  std::optional<Code> differingBits(DType type, const std::vector<Code>& args) override {
    if (generation_ < 90 || bitsOf(type) > 32) return std::nullopt;
    return call(helpers_.define("u32", "differing_bits", "u32 a, u32 b", pureAsm("xor.b32 %0, %1, %2;", U32, U32, 2)),
                args);
  }

  std::optional<std::string> atomic(const AtomicForm& form) override {
    std::string_view type = typeName(form.type);
    char constraint = constraintOf(form.type);
    int bits = bitsOf(form.type);
    if (form.op >= AtomicOp::Load) {
      if (bits < 8 || (bits < 32 && !isUnsigned(form.type)) || (isFloat(form.type) && bits < 32)) return std::nullopt;
      std::string_view held = bits == 8 ? "u32" : type;
      if (form.op == AtomicOp::Store) {
        return fmt::format("asm volatile(\"{}.{} [%0], %1;\" :: {}, \"{}\"(({})value) : \"memory\");",
                           orderedHead("st", form), ptxType(form.type), placeOf(form), constraint, held);
      }
      return fmt::format("{} r;\nasm volatile(\"{}.{} %0, [%1];\" : \"={}\"(r) : {} : \"memory\");\nreturn r;", held,
                         orderedHead("ld", form), ptxType(form.type), constraint, placeOf(form));
    }
    std::string operation = atomicOperation(form);
    if (operation.empty()) return std::nullopt;
    std::string operands = fmt::format("{}, \"{}\"(value) : \"memory\"", placeOf(form), constraint);
    if (!form.givesOld && !acquires(form.order) && form.op != AtomicOp::Exchange)
      return fmt::format("asm volatile(\"{}.{} [%0], %1;\" :: {});", orderedHead("red", form), operation, operands);
    std::string ptx = untyped(fmt::format("{}.{} %0, [%1], %2;", orderedHead("atom", form), operation), form.type);
    return fmt::format("{} r;\nasm volatile(\"{}\" : \"={}\"(r) : {});{}", type, ptx, constraint, operands,
                       form.givesOld ? "\nreturn r;" : "");
  }

  std::string compareAndSwap(const AtomicForm& form) override {
    AtomicForm exchange = form;
    exchange.op = AtomicOp::Exchange;
    return fmt::format(
        "{0} r;\nasm volatile(\"{1}.cas.b{2} %0, [%1], %2, %3;\"\n"
        "    : \"={3}\"(r) : {4}, \"{3}\"(expected), \"{3}\"(value) : \"memory\");\nreturn r;",
        typeName(form.type), orderedHead("atom", exchange), bitsOf(form.type), constraintOf(form.type), placeOf(form));
  }

  std::string syncBlock() const override { return "__syncthreads();"; }
  std::optional<std::string> syncRange(int first, int count, int id) override {
    if (first / 32 == (first + count - 1) / 32)
      return fmt::format("__syncwarp(0x{:x});", ~0U >> (32 - count) << first % 32);
    if (first % 32 != 0 || count % 32 != 0 || id <= 0) return std::nullopt;
    return fmt::format("asm volatile(\"bar.sync {}, {};\" ::: \"memory\");", id, count);
  }

  std::string instruction(const Instruction& row) override {
    if (!row.ptx.empty()) return inlinePtx(row);
    // A row of nothing but registers pins them.
    bool pins = row.cuda.empty() && row.hip.empty() && !row.operands.empty() &&
                row.operands[0].kind == Operand::Kind::Registers;
    return pins ? inlinePtx(row) : row.cuda;
  }

  std::string print(const std::string& format, const std::vector<Code>& args) override {
    std::vector<Code> all{{format}};
    all.insert(all.end(), args.begin(), args.end());
    return call("printf", all).text + ";";
  }
  std::string trap() const override { return "__trap();"; }

 private:
  /// ptxas 13.0 takes a register that an instruction fills with a 16-bit float to be of that type, and then converts
  /// its value where a byte of it is stored. A result that comes through a `mov` is plain bits.
  static std::string untyped(std::string ptx, DType result) {
    if (result != F16 && result != BF16) return ptx;
    return fmt::format("{{ .reg .b16 t; {} mov.b16 %0, t; }}", ptx.replace(ptx.find("%0"), 2, "t"));
  }

  static std::string pureAsm(std::string_view ptx, DType to, DType from, size_t arity = 1,
                             std::string_view result = "r") {
    std::string inputs = fmt::format("\"{}\"(a)", constraintOf(from));
    if (arity == 2) inputs += fmt::format(", \"{}\"(b)", constraintOf(from));
    return fmt::format("{} r; asm(\"{}\" : \"={}\"(r) : {}); return {};", typeName(to), untyped(std::string(ptx), to),
                       constraintOf(to), inputs, result);
  }

  Code instructionFor(Op op, DType type, std::string_view instruction, const std::vector<Code>& args) {
    std::string_view name = typeName(type);
    bool binary = args.size() == 2;
    std::string ptx = fmt::format("{}.{} %0, %1{};", instruction, ptxType(type), binary ? ", %2" : "");
    std::string parameters = binary ? fmt::format("{0} a, {0} b", name) : fmt::format("{} a", name);
    return call(helpers_.define(name, fmt::format("{}_{}", infoOf(op).name, shortName(type)), parameters,
                                pureAsm(ptx, type, type, args.size())),
                args);
  }

  std::optional<Code> approximate(Op op, const std::vector<Code>& args) {
    auto scaled = [](const Code& value, const char* factor) {
      return infix(value, "*", {factor}, Precedence::Multiply);
    };
    switch (op) {
      case Op::FastExp2: return instructionFor(op, F32, "ex2.approx.ftz", args);
      case Op::FastExp: return approximate(Op::FastExp2, {scaled(args[0], "1.442695f")});
      case Op::FastExp10: return approximate(Op::FastExp2, {scaled(args[0], "3.321928f")});
      case Op::FastLog2: return instructionFor(op, F32, "lg2.approx.ftz", args);
      case Op::FastLog: return scaled(*approximate(Op::FastLog2, args), "0.6931472f");
      case Op::FastLog10: return scaled(*approximate(Op::FastLog2, args), "0.30103f");
      case Op::FastSin: return instructionFor(op, F32, "sin.approx.ftz", args);
      case Op::FastCos: return instructionFor(op, F32, "cos.approx.ftz", args);
      case Op::FastTan: return call("__tanf", args);
      case Op::FastTanh: return instructionFor(op, F32, "tanh.approx", args);
      case Op::FastRcp: return instructionFor(op, F32, "rcp.approx.ftz", args);
      case Op::FastSqrt: return instructionFor(op, F32, "sqrt.approx.ftz", args);
      case Op::FastRsqrt: return instructionFor(op, F32, "rsqrt.approx.ftz", args);
      default: return std::nullopt;
    }
  }

  std::optional<Code> applyToReals(Op op, DType type, const std::vector<Code>& args, Rounding rounding) {
    bool single = type == F32;
    if (op >= Op::ExactAdd) {
      constexpr std::array kNames{"add", "sub", "mul", "div", "sqrt"};
      std::string name = op == Op::Fma ? (single ? "fmaf" : "fma")
                                       : fmt::format("{}{}", single ? 'f' : 'd',
                                                     kNames[static_cast<int>(op) - static_cast<int>(Op::ExactAdd)]);
      return call(fmt::format("__{}_r{}", name, "nzud"[static_cast<int>(rounding)]), args);
    }
    if (auto code = single ? approximate(op, args) : std::nullopt) return code;
    if (op == Op::FastRcp) return infix({"1.0"}, "/", args[0], Precedence::Multiply);
    if (single && generation_ >= 80 && (op == Op::MinNan || op == Op::MaxNan))
      return instructionFor(op, type, op == Op::MinNan ? "min.NaN" : "max.NaN", args);
    std::string_view function = op == Op::Rsqrt || op == Op::FastRsqrt ? "rsqrt" : infoOf(op).libm;
    if (function.empty()) return std::nullopt;
    return call(fmt::format("{}{}", function, single ? "f" : ""), args);
  }

  /// Such as "add.f32"; empty if `atom` lacks it.
  std::string atomicOperation(const AtomicForm& form) const {
    DType type = form.type;
    int bits = bitsOf(type);
    if (form.op == AtomicOp::Add && (type == F16 || (type == BF16 && generation_ >= 90)))
      return "add.noftz." + ptxType(type);
    if (bits < 32) return "";
    switch (form.op) {
      case AtomicOp::Add: return "add." + ptxType(isFloat(type) ? type : unsignedOf(bits));
      case AtomicOp::Min: return isFloat(type) ? "" : "min." + ptxType(type);
      case AtomicOp::Max: return isFloat(type) ? "" : "max." + ptxType(type);
      case AtomicOp::And: return fmt::format("and.b{}", bits);
      case AtomicOp::Or: return fmt::format("or.b{}", bits);
      case AtomicOp::Xor: return fmt::format("xor.b{}", bits);
      default: return fmt::format("exch.b{}", bits);
    }
  }

  int generation_;
  Helpers& helpers_;
};

}  // namespace

std::unique_ptr<Dialect> makeCudaDialect(const Target& target, Helpers& helpers) {
  return std::make_unique<CudaDialect>(target, helpers);
}

}  // namespace tlc::source
