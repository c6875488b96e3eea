// Runs every conversion and operation as native code, and compares it with the reference meaning.

#include <dlfcn.h>
#include <doctest/doctest.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <random>

#include "tlc/ir/Ops.h"
#include "tlc/support/Diagnostic.h"
#include "tlc/support/Files.h"
#include "tlc/target/Cpu.h"

namespace tlc {
namespace {

/// One more than whole vectors, so that the last element goes through the scalar code.
constexpr int64_t kCount = 4097;

/// Edges, and the neighbourhoods of the points where a narrower type rounds the other way. The types of 8 bits or fewer
/// get all their values.
std::vector<Bits> samples(DType type, unsigned seed) {
  std::mt19937_64 random(seed);
  std::vector<Bits> values{maxValue(type), minValue(type), wrap(type, ~Bits{0})};
  for (double edge : {0.0, -0.0, 1.0, -1.0, 0.5, 2.5, HUGE_VAL, -HUGE_VAL, std::nan("")})
    values.insert(values.end(), 8, fromDouble(type, edge));
  for (Bits bits = 0; bits < 256; ++bits) values.push_back(wrap(type, bits));
  while (values.size() < kCount) {
    DType other = allDTypes()[random() % allDTypes().size()];
    Bits some = wrap(other, random() >> (isFloat(other) ? 0 : random() % 64));
    double middle = (toDouble(other, some) + toDouble(other, wrap(other, some + 1))) / 2;
    values.push_back(wrap(type, fromDouble(type, middle) + random() % 3 - 1));
    values.push_back(
        fromDouble(type, std::ldexp(static_cast<int32_t>(random()), -24 - static_cast<int>(random() % 9))));
    values.push_back(wrap(type, random()));
  }
  values.resize(kCount);
  std::shuffle(values.begin(), values.end(), random);
  return values;
}

/// One kernel, with a loop for each expression. Its inputs and outputs are rows of 64-bit words.
class Bench {
 public:
  Expr input(DType type, unsigned seed) {
    auto [row, isNew] = inputs_.try_emplace({type, seed}, rows_.size());
    if (isNew) rows_.push_back(samples(type, seed));
    Expr word = load(memory_, {makeInt(row->second), index_});
    return bitcast(type, cast(unsignedLike(type), word));
  }

  void check(const Expr& expr, std::string label, double ulps = 0) {
    Expr word = cast(DType::U64, bitcast(unsignedLike(expr.type()), expr));
    Stmt store(Store{addressOf(memory_, {makeInt(rows_.size()), index_}), word}, {});
    body_.emplace_back(Parallel{{index_}, {makeInt(kCount)}, {store}}, SourceLoc{});
    checks_.push_back({expr, std::move(label), ulps, rows_.size()});
    rows_.emplace_back(kCount);
  }

  void run(const std::string& processor) {
    std::vector<Bits> memory;
    for (const auto& row : rows_) memory.insert(memory.end(), row.begin(), row.end());
    Program program{.name = "all", .params = {{.buffer = memory_}}};
    program.kernels = {{.thread = makeVar("thread"), .body = body_}};
    execute(compileForCpu(program, {.processor = processor}), memory.data());
    for (const Check& check : checks_) {
      DType type = check.expr.type();
      int64_t i = 0;
      auto got = [&] { return wrap(type, memory[check.row * kCount + i]); };
      while (i < kCount && agree(type, got(), meaning(check.expr, i), check.ulps)) ++i;
      if (i == kCount) continue;
      FAIL_CHECK(fmt::format("{} on {} of {}: {} ({:#x}), not {}", check.label, processor,
                             toDouble(check.expr.arg(0).type(), meaning(check.expr.arg(0), i)), toDouble(type, got()),
                             got(), toDouble(type, meaning(check.expr, i))));
    }
    CHECK(!checks_.empty());
  }

 private:
  struct Check {
    Expr expr;
    std::string label;
    double ulps;
    size_t row;
  };

  static DType unsignedLike(DType type) { return *parseDType(fmt::format("uint{}", bitsOf(type))); }

  static bool agree(DType type, Bits got, Bits want, double ulps) {
    if (got == want || !isFloat(type)) return got == want;
    double x = toDouble(type, got), y = toDouble(type, want);
    if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
    return static_cast<double>(std::max(got, want) - std::min(got, want)) <= ulps;
  }

  Bits meaning(const Expr& expr, int64_t i) const {
    if (expr.is(Op::Load)) return rows_[expr.arg(0).bits()][i];
    std::array<Bits, 3> args{};
    for (size_t k = 0; k < expr.args().size(); ++k) args[k] = meaning(expr.arg(k), i);
    if (expr.is(Op::Cast)) return convert(expr.arg(0).type(), expr.type(), args[0]);
    if (expr.is(Op::Bitcast)) return wrap(expr.type(), args[0]);
    return evaluate(expr.op(), expr.arg(0).type(), std::span(args).first(expr.args().size()), expr.rounding());
  }

  static void execute(const CpuImage& image, void* memory) {
    llvm::SmallString<128> made;
    REQUIRE(!llvm::sys::fs::createUniqueDirectory("tlc-cpu", made));
    std::string folder(made), object = folder + "/all.o", caller = folder + "/run.c", library = folder + "/run.so";
    writeFile(object, image.object);
    writeFile(caller,
              "int all_kernel(void**, void*, void*, int, int, int);\n"
              "int run(void* memory) { void* arguments[] = {&memory}; char scratch[64];\n"
              "  return all_kernel(arguments, scratch, 0, 0, 0, 0); }\n");
    // With -z defs and no compiler runtime, the link shows that the code needs only the C library.
    REQUIRE(llvm::sys::ExecuteAndWait(C_COMPILER, {C_COMPILER, "-shared", "-fPIC", "-nodefaultlibs", "-Wl,-z,defs",
                                                   caller, object, "-lm", "-lc", "-o", library}) == 0);
    void* handle = dlopen(library.c_str(), RTLD_NOW);
    std::filesystem::remove_all(folder);
    REQUIRE(handle != nullptr);
    CHECK(reinterpret_cast<int (*)(void*)>(dlsym(handle, "run"))(memory) == 0);
    dlclose(handle);
  }

  Buffer memory_ = makeBuffer("memory", DType::U64, Scope::Global, {4096, kCount});
  Expr index_ = makeVar("i");
  std::map<std::pair<DType, unsigned>, size_t> inputs_;
  std::vector<std::vector<Bits>> rows_;
  std::vector<Check> checks_;
  Block body_;
};

#ifdef __x86_64__
/// It has no instructions for halves, rounding or fused multiply-adds.
constexpr const char* kOldest = "x86-64";
#else
constexpr const char* kOldest = "generic";
#endif

TEST_CASE("conversions give the reference's bits") {
  for (const char* processor : {"native", kOldest}) {
    Bench bench;
    for (DType from : allDTypes()) {
      for (DType to : allDTypes()) {
        // Narrow floats convert by way of F32, so the second processor need only show each half of the way.
        bool isBasic = from == DType::F32 || to == DType::F32 || from == DType::F64;
        if (from != to && (isBasic || processor != kOldest))
          bench.check(cast(to, bench.input(from, 0)), fmt::format("{} to {}", nameOf(from), nameOf(to)));
      }
    }
    bench.run(processor);
  }
}

TEST_CASE("operations give the reference's bits, and polynomials are within 3 units of the last place") {
  using enum DType;
  for (const char* processor : {"native", kOldest}) {
    Bench bench;
    std::vector<DType> types{Bool, I4, U8, I16, I32, U64, F8E4M3, F16, F32, F64};
    if (processor == kOldest) types = {I32, F32};
    for (const OpInfo& info : allOps().subspan(static_cast<size_t>(Op::And))) {
      for (DType type : types) {
        using enum OpInfo::Takes;
        if (info.takes != Anything && info.takes != (isFloat(type) ? Floats : type == Bool ? Bools : Integers))
          continue;
        bool isInexact =
            info.op > Op::Div && info.op < Op::ExactAdd && (info.op < Op::Floor || info.op > Op::RoundAway);
        std::vector<Expr> args(info.arity);
        for (int i = 0; i < info.arity; ++i) args[i] = bench.input(type, i);
        // The sign of a NaN is not kept.
        if (info.op == Op::CopySign) args[1] = apply(Op::Max, {args[1], args[0]});
        for (int mode = 0; mode < (info.op >= Op::ExactAdd ? 4 : 1); ++mode) {
          bench.check(apply(info.op, args, static_cast<Rounding>(mode)),
                      fmt::format("{} {} (rounding {})", nameOf(type), info.name, mode),
                      isInexact ? (bitsOf(type) < 32 ? 1 : 3) : 0);
        }
      }
    }
    bench.run(processor);
  }
}

}  // namespace
}  // namespace tlc
