#include "tlc/target/Cpu.h"

#include <algorithm>

#include "Emitter.h"
#include "Lowering.h"
#include "tlc/ir/Traverse.h"
#include "tlc/support/Diagnostic.h"
#include "tlc/target/DeviceSource.h"

namespace tlc {
namespace {

/// Counts expression nodes as often as they run, guessing at the length of loops whose extent is not constant.
double costOf(const Block& block) {
  constexpr double kGuessedTrips = 64, kMathCost = 20;
  auto trips = [&](const Expr& extent) {
    return extent.is(Op::Const) ? std::max<double>(*asInt(extent), 0) : kGuessedTrips;
  };
  double total = 0;
  for (const Stmt& stmt : block) {
    double times = stmt.as<While>() ? kGuessedTrips : stmt.as<For>() ? trips(stmt.as<For>()->extent) : 1, longest = 0;
    if (const auto* loop = stmt.as<Parallel>())
      for (const Expr& extent : loop->extents) times *= trips(extent);
    forEachBlock(stmt, [&](const Block& body) { longest = std::max(longest, costOf(body)); });
    total += times * longest;
    forEachExpr(stmt, [&](const Expr& expr) {
      walk(expr, [&](const Expr& part) {
        bool isAccess = part.is(Op::Load) || part.is(Op::Address);
        if (isAccess) total += part.buffer()->scope == Scope::Global ? 4 : 0.25;
        if (!isAccess && isFloat(part.type()) && !part.args().empty()) total += part.op() > Op::Div ? kMathCost : 0.5;
      });
    });
  }
  return total;
}

}  // namespace

CpuImage compileForCpu(const Program& program, const CpuOptions& options) {
  if (program.level != Level::Tile) fail(program.loc, "not-on-cpu", "the cpu target takes Tile IR, not Thread IR");
  cpu::Processor processor(options.processor);
  llvm::LLVMContext context;
  llvm::Module module(program.name, context);
  processor.adopt(module);

  CpuImage image{.extensions = processor.extensions()};
  for (size_t index = 0; index < program.kernels.size(); ++index) {
    Kernel kernel = cpu::lowerTiles(program, program.kernels[index], processor.vectorUnit());
    auto waits = [](const Stmt& stmt) { return stmt.as<While>() && cpu::mayWait(*stmt.as<While>()); };
    cpu::Emitter emitter(module, processor.vectorUnit());
    image.kernels.push_back({.scratchBytes = emitter.emitKernel(program, kernel, kernelSymbol(program, index)),
                             .blockCost = static_cast<int64_t>(std::min(costOf(kernel.body), 1e15)),
                             .blocksWait = kernel.cooperative || contains(kernel.body, waits)});
  }
  processor.optimise(module);
  llvm::raw_string_ostream stream(image.llvmIr);
  module.print(stream, nullptr);
  if (options.assembles) image.object = processor.assemble(module);
  return image;
}

}  // namespace tlc
