// Runs the chosen passes on each kernel, and again more frugally until the kernel fits shared memory.
#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "Pass.h"
#include "tile/TilePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

void checkNames(const PipelineOptions& options) {
  std::vector<std::string> known, named = options.passes;
  for (const PassInfo& info : passesFor(options.target)) known.emplace_back(info.name);
  named.insert(named.end(), options.disabled.begin(), options.disabled.end());
  if (!options.stopAfter.empty()) named.push_back(options.stopAfter);
  for (const std::string& name : named)
    if (std::ranges::count(known, name) == 0)
      fail({}, "unknown-pass", fmt::format("there is no pass '{}'{}", name, suggest(name, known)));
}

bool isWanted(const PipelineOptions& options, std::string_view name) {
  return std::ranges::count(options.disabled, name) == 0 &&
         (options.passes.empty() || std::ranges::count(options.passes, name) > 0);
}

std::vector<Pass> chosenPasses(const PipelineOptions& options, Level level) {
  std::vector<Pass> all = passesOf(options.target), ordered = options.passes.empty() ? all : std::vector<Pass>{},
                    chosen;
  for (const std::string& name : options.passes)
    std::ranges::copy_if(all, std::back_inserter(ordered), [&](const Pass& pass) { return pass.info.name == name; });
  for (const Pass& pass : ordered) {
    if (isWanted(options, pass.info.name) && pass.from == level) {
      chosen.push_back(pass);
      level = pass.to;
    }
  }
  return chosen;
}

/// How many of the passes `--stop-after` leaves.
size_t countShown(const std::vector<Pass>& passes, const PipelineOptions& options) {
  if (options.stopAfter == kVersionKernels.name) return 0;
  auto last = std::ranges::find(passes, options.stopAfter, [](const Pass& pass) { return pass.info.name; });
  return last == passes.end() ? passes.size() : last - passes.begin() + 1;
}

[[noreturn]] void reportOverflow(const Kernel& kernel, const Target& target) {
  std::vector<Tile> tiles = kernel.tiles;
  std::ranges::stable_sort(tiles, std::greater{}, storageBytes);
  std::vector<Note> notes;
  for (size_t i = 0; i < std::min<size_t>(tiles.size(), 4); ++i)
    notes.push_back(
        {tiles[i].buffer->loc, fmt::format("'{}' takes {} bytes", tiles[i].buffer->name, storageBytes(tiles[i]))});
  fail(kernel.loc, "shared-memory",
       fmt::format("this kernel needs {} bytes of shared memory, and {} has {}", kernel.sharedBytes, target.name,
                   target.sharedBytes),
       notes);
}

/// One kernel after each pass.
struct Trace {
  std::vector<Kernel> kernels;
  std::vector<double> seconds;
  Diagnostics diagnostics;
};

/// Every pass runs, even those after `--stop-after`, because packing decides how frugal the earlier ones must be.
Trace compileToFit(const Program& program, const Kernel& kernel, const std::vector<Pass>& passes,
                   const PipelineOptions& options, Frugality least) {
  for (auto frugality = least;; frugality = static_cast<Frugality>(static_cast<int>(frugality) + 1)) {
    Trace trace;
    PassContext ctx{program, options, options.target, trace.diagnostics, frugality, readOnlyTensors(program, kernel)};
    for (const Pass& pass : passes) {
      auto start = std::chrono::steady_clock::now();
      try {
        trace.kernels.push_back(pass.run(ctx, trace.kernels.empty() ? kernel : trace.kernels.back()));
      } catch (const std::logic_error& mistake) {
        if (trace.kernels.size() >= countShown(passes, options)) return trace;
        throw std::logic_error(fmt::format("in pass '{}': {}", pass.info.name, mistake.what()));
      }
      trace.seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      if (trace.kernels.back().sharedBytes > options.target.sharedBytes) break;
    }
    if (passes.empty() || trace.kernels.back().sharedBytes <= options.target.sharedBytes) {
      if (frugality >= Frugality::NoPersistence && frugality > least)
        trace.diagnostics.remark(
            kernel.loc, "shared-memory-tight",
            "to fit shared memory this kernel gives up persistence, staging or stages; smaller tiles would keep them");
      return trace;
    }
    if (frugality == Frugality::ConvertInRounds) reportOverflow(trace.kernels.back(), options.target);
  }
}

/// A lone warpgroup leaves the tensor cores idle while it does anything else, so a second resident block is worth more
/// to it than persistence.
Trace compileKernel(const Program& program, const Kernel& kernel, const std::vector<Pass>& passes,
                    const PipelineOptions& options) {
  auto fitsTwice = [&](const Trace& trace) {
    return 2 * (trace.kernels.back().sharedBytes + 1024) <= options.target.sharedBytesPerProcessor;
  };
  auto isLone = [](const Stmt& stmt) {
    return stmt.as<Threads>() && stmt.as<Threads>()->role == Role::Consumer && stmt.as<Threads>()->count <= 128;
  };
  Trace trace = compileToFit(program, kernel, passes, options, Frugality::None);
  if (passes.empty() || !trace.kernels.back().launchedBlocks || fitsTwice(trace) ||
      options.choices.contains("persistent") || std::ranges::none_of(trace.kernels.back().body, isLone))
    return trace;
  Trace lean = compileToFit(program, kernel, passes, options, Frugality::NoPersistence);
  return fitsTwice(lean) ? lean : trace;
}

/// A declared schedule is a hint, so a kernel that cannot be compiled with it is compiled without.
Trace compileWithHints(const Program& program, const Kernel& kernel, const std::vector<Pass>& passes,
                       const PipelineOptions& options) {
  try {
    return compileKernel(program, kernel, passes, options);
  } catch (const Error& error) {
    if (kernel.schedules.empty()) throw;
    PipelineOptions plain = options;
    plain.choices["schedule"] = 0;
    Trace trace = compileKernel(program, kernel, passes, plain);
    trace.diagnostics.warn(error.diagnostic().loc, "schedule",
                           "the declared schedule is not followed: " + error.diagnostic().message);
    return trace;
  }
}

}  // namespace

Program runPipeline(const Program& program, const PipelineOptions& options, Diagnostics& diagnostics) {
  checkNames(options);
  if (options.target.platform == Platform::Cpu) return program;
  Program result = program;
  if (program.level == Level::Tile && isWanted(options, kVersionKernels.name)) {
    result.kernels.clear();
    for (const Kernel& kernel : program.kernels)
      std::ranges::move(versionKernel({program, options, options.target, diagnostics}, kernel),
                        std::back_inserter(result.kernels));
    if (options.observe) options.observe(kVersionKernels.name, result, 0);
  }
  std::vector<Pass> passes = chosenPasses(options, program.level);
  std::vector<Trace> traces;
  for (const Kernel& kernel : result.kernels) {
    traces.push_back(compileWithHints(program, kernel, passes, options));
    for (const Diagnostic& diagnostic : traces.back().diagnostics.all()) diagnostics.add(diagnostic);
  }
  for (size_t step = 0; step < countShown(passes, options); ++step) {
    double seconds = 0;
    for (size_t i = 0; i < traces.size(); ++i) {
      result.kernels[i] = traces[i].kernels[step];
      seconds += traces[i].seconds[step];
    }
    result.level = passes[step].to;
    if (options.observe) options.observe(passes[step].info.name, result, seconds);
  }
  return result;
}

}  // namespace tlc
