// The order of the passes, and the reasons for it.
#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "lower/LowerPasses.h"
#include "schedule/SchedulePasses.h"
#include "thread/ThreadPasses.h"
#include "tile/TilePasses.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

struct Pass {
  PassInfo info;
  Kernel (*run)(const PassContext&, const Kernel&);
  /// The level of the IR that it takes, and of what it gives.
  Level from = Level::Tile, to = Level::Tile;
};

constexpr Level kTile = Level::Tile, kThread = Level::Thread;

const std::vector<Pass>& gpuPasses() {
  static const std::vector<Pass> kPasses{
      {{"inline-indices", "substitute index bindings, and simplify"}, inlineIndices},
      {{"choose-threads", "pick the thread count where the source leaves it free"}, chooseThreads},
      {{"find-thread-ranges", "turn branches on the thread index into ranges of threads"}, findThreadRanges},
      {{"plan-tensor-accesses", "reach tensor memory through fragments that hold a row in each thread"},
       planTensorAccesses},
      {{"normalise-tiles", "reduce scans, reducers, views and slices to plain forms"}, normaliseTiles},
      // These change the shapes of shared tiles and the thread count, so they come before anything is laid out.
      {{"expose-fills", "rewrite loads of whole tiles into forms that can run ahead"}, exposeFills},
      {{"stage-small-loads", "load a loop's scales and offsets once, before it"}, stageSmallLoads},
      {{"merge-steps", "join small pipeline steps, and divide them among more warps"}, mergeSteps},
      // Instructions come next: they fix the layouts of accumulators and of shared tiles.
      {{"select-products", "choose a matrix instruction for each product"}, selectProducts},
      {{"assign-shared-layouts", "swizzle shared tiles"}, assignSharedLayouts},
      {{"forward-staging", "bypass tiles that only stage a store"}, forwardStaging},
      {{"defer-sums", "keep running row sums in each lane until the loop ends"}, deferSums},
      // These reshape loops while a fill is still one statement, which assign-roles then finds wherever it stands.
      {{"rotate-loops", "run arithmetic under the previous iteration's product"}, rotateLoops},
      {{"split-loops", "take masks out of the iterations that need none"}, splitLoops},
      {{"fold-clears", "let products clear their own accumulators"}, foldClears},
      {{"sink-waits", "run independent code under warpgroup products"}, sinkWaits},
      // Before the roles, so that the persistent loop is one more loop for the rings to run through.
      {{"order-blocks", "reorder blocks, form clusters, make the grid persistent"}, orderBlocks},
      {{"assign-roles", "move copies to a producer, behind rings of mbarriers"}, assignRoles},
      {{"defer-waits", "leave a product running into the next iteration"}, deferWaits},
      {{"take-turns", "make warpgroups issue their products by turns"}, takeTurns},
      {{"pipeline-loops", "run copies ahead where there is no producer"}, pipelineLoops},
      {{"find-transient-tiles", "let the tiles of one loop share bytes, if they must"}, findTransientTiles},
      {{"expand-tiles", "write copies and fills as parallel loops"}, expandTiles},
      {{"assign-layouts", "lay out fragments and parallel loops"}, assignLayouts},
      {{"convert-layouts", "pass fragments through shared memory where layouts conflict"}, convertLayouts},
      {{"order-registers", "walk fragments along memory, where there are no matrix loads"}, orderRegisters},
      {{"avoid-bank-conflicts", "choose swizzles by counting, where there are no matrix loads"}, avoidBankConflicts},
      {{"lower-to-threads", "write each tile operation as per-thread code"}, lowerToThreads, kTile, kThread},
      {{"share-reciprocals", "divide registers by one divisor through its reciprocal"},
       shareReciprocals,
       kThread,
       kThread},
      {{"batch-loads", "issue narrow loads ahead of the first store"}, batchLoads, kThread, kThread},
      {{"widen-byte-reads", "read interleaved bytes of shared memory in whole chunks"},
       widenByteReads,
       kThread,
       kThread},
      {{"vectorize-accesses", "merge adjacent accesses"}, vectorizeAccesses, kThread, kThread},
      {{"pack-shared-memory", "let tiles with disjoint lives share bytes"}, packSharedMemory, kThread, kThread},
      // After packing: reused bytes create new hazards.
      {{"place-barriers", "order statements in shared and global memory"}, placeBarriers, kThread, kThread},
      {{"number-barriers", "give partial barriers their ids"}, numberBarriers, kThread, kThread},
      {{"vote-through-memory", "spell out barriers that vote, where there are none"},
       voteThroughMemory,
       kThread,
       kThread},
      {{"use-buffer-loads", "let buffer descriptors check the bounds of vector loads"},
       useBufferLoads,
       kThread,
       kThread},
      {{"lower-arithmetic", "spell out division, wrapping and fast math; name indices"},
       lowerArithmetic,
       kThread,
       kThread},
  };
  return kPasses;
}

/// Not in the list above, because it may make two kernels of one.
constexpr PassInfo kVersionKernels{"version-kernels", "build a fast and a general kernel where dynamic sizes decide"};

std::vector<Pass> passesOf(const Target& target) {
  return target.platform == Platform::Cpu ? std::vector<Pass>{} : gpuPasses();
}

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
    PassContext ctx{program, options, options.target, trace.diagnostics, frugality};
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

}  // namespace

std::vector<PassInfo> passesFor(const Target& target) {
  std::vector<PassInfo> infos;
  for (const Pass& pass : passesOf(target)) infos.push_back(pass.info);
  if (!infos.empty()) infos.insert(infos.begin(), kVersionKernels);
  return infos;
}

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
    traces.push_back(compileKernel(program, kernel, passes, options));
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
