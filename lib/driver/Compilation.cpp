#include "Compilation.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "tlc/ir/Text.h"
#include "tlc/isa/Table.h"
#include "tlc/report/NarrowAccesses.h"
#include "tlc/support/Files.h"
#include "tlc/support/Process.h"
#include "tlc/target/DeviceSource.h"

namespace tlc {
namespace {

/// Holds where the compiler's architecture has all the target's instructions.
std::string guardOf(const Target& target) {
  if (target.platform == Platform::Hip) return fmt::format("defined(__{}__)", target.architecture);
  return fmt::format("__CUDA_ARCH__ {} {}0", isPortable(target) ? ">=" : "==", target.generation);
}

bool keepsStages(const Options& options) {
  return options.verifyEach || options.remarks || !options.fullReport.empty();
}

}  // namespace

Compilation::Compilation(Session& session, const Request& request, const Target& target)
    : session_(session), request_(request), target_(session.configured(target)) {}

std::string Compilation::writeReproducer() const {
  if (!source_) return "";
  try {
    std::string text = printProgram(*source_);
    std::string path =
        std::filesystem::temp_directory_path() / fmt::format("tlc-{}.tlir", digestOf(text).substr(0, 12));
    writeFile(path, text);
    std::string flags = session_.options.noTf32 ? " --no-tf32" : "";
    const PipelineOptions& pipeline = session_.pipeline;
    for (const std::string& pass : pipeline.passes) flags += " --passes " + pass;
    for (const std::string& pass : pipeline.disabled) flags += " --disable-pass " + pass;
    if (!pipeline.stopAfter.empty()) flags += " --stop-after " + pipeline.stopAfter;
    if (session_.options.processors > 0) flags += fmt::format(" --sm-count {}", target_.processors);
    std::map<std::string, int64_t> choices = request_.choices;
    choices.insert(pipeline.choices.begin(), pipeline.choices.end());
    for (const auto& [name, value] : choices) flags += fmt::format(" --choose {}={}", name, value);
    return fmt::format("\nThis is a mistake in tlc. To reproduce it: tlc {} -t {}{} --report", path, target_.name,
                       flags);
  } catch (const std::exception&) {
    return "";
  }
}

void Compilation::stage(std::string_view name, FunctionRef<void()> work) {
  auto start = std::chrono::steady_clock::now();
  try {
    work();
  } catch (const std::logic_error& error) {
    throw std::logic_error(
        fmt::format("{}, at the stage '{}' of {}{}", error.what(), name, request_.path, writeReproducer()));
  }
  std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  if (session_.options.timePasses) messages_ += fmt::format("{:9.2f} ms  {}\n", elapsed.count(), name);
}

const Program& Compilation::source() {
  if (source_) return *source_;
  stage("elaborate", [&] {
    if (request_.path.ends_with(".tlir")) {
      if (!request_.bindings.empty()) throw UsageError("printed IR has no names to bind");
      source_ = parseProgram(sources_.load(request_.path, request_.loc),
                             [](std::string_view name) { return isa::findInstruction(name); });
      return;
    }
    sources_.load(request_.path, request_.loc);
    source_ = elaborate({.path = request_.path,
                         .entry = request_.entry,
                         .bindings = request_.bindings,
                         .importPaths = request_.importPaths,
                         .target = target_,
                         .closure = session_.options.closure,
                         .outlines = session_.outlines.get()},
                        sources_, diagnostics_);
  });
  session_.dependOn(sources_);
  return *source_;
}

void Compilation::observe(std::string_view pass, const Program& program, double seconds) {
  const Options& options = session_.options;
  if (options.timePasses) messages_ += fmt::format("{:9.2f} ms    {}\n", seconds * 1000, pass);
  if (keepsStages(options)) stages_.push_back({std::string(pass), program});
  if (std::ranges::count(options.printAfter, pass) + std::ranges::count(options.printAfter, "all") == 0) return;
  std::string text = fmt::format("# after {}\n{}", pass, printProgram(program));
  // Standard output, unless it has another use.
  if (options.config.empty() && (options.emit.empty() || !options.outputs.empty()))
    printOutput(text);
  else
    messages_ += text;
}

const Program& Compilation::lowered() {
  if (lowered_) return *lowered_;
  const Program& input = source();
  const Options& given = session_.options;
  PipelineOptions options = session_.pipeline;
  if (options.passes == std::vector<std::string>{"none"}) return input;
  options.target = target_;
  for (const auto& [name, value] : request_.choices) options.choices[name] = value;
  if (given.timePasses || keepsStages(given) || !given.printAfter.empty())
    options.observe = [&](std::string_view pass, const Program& program, double seconds) {
      observe(pass, program, seconds);
    };
  stage("passes", [&] { lowered_ = runPipeline(input, options, diagnostics_); });
  report::remarkOnNarrowAccesses(stages_, diagnostics_);
  return *lowered_;
}

const std::vector<Stage>& Compilation::stages() {
  lowered();
  return stages_;
}

std::string Compilation::functionName() {
  if (!request_.name.empty()) return request_.name;
  std::string entry = toIdentifier(source().name);
  std::string file = toIdentifier(std::filesystem::path(request_.path).stem().string());
  return !isReservedInC(entry, true) ? entry : !isReservedInC(file, true) ? file : "tl_" + file;
}

Image Compilation::image(Depth depth, const std::string& suffix, bool guarded) {
  Image image{.target = target_, .program = depth == Depth::Interface ? source() : lowered()};
  image.program.name = functionName() + suffix;
  if (depth < Depth::Source) return image;
  if (target_.platform == Platform::Cpu) {
    stage("generate", [&] { generateForCpu(image, depth); });
    return image;
  }
  if (image.program.level != Level::Thread)
    throw UsageError("these passes stop short of the Thread IR that code is made from");
  stage("print", [&] {
    bool lineInfo = session_.options.assembler.lineInfo;
    image.source = printDeviceSource(
        image.program, target_,
        {.lineInfo = lineInfo, .helpersForEachLine = lineInfo, .guard = guarded ? guardOf(target_) : ""});
  });
  if (depth == Depth::Assembled) {
    stage("assemble", [&] { assemble(image); });
    review(image);
  }
  return image;
}

void Compilation::generateForCpu(Image& image, Depth depth) const {
  const Options& options = session_.options;
  bool runsHere = options.run || options.verify || options.verifyEach || options.bench || options.tune;
  std::string processor = options.cpu.empty() && runsHere ? "native" : options.cpu;
  CpuImage made = compileForCpu(image.program, {.processor = processor, .assembles = depth == Depth::Assembled});
  image.source = std::move(made.llvmIr);
  image.assembly.image = std::move(made.object);
  image.cpuKernels = std::move(made.kernels);
  image.cpuExtensions = std::move(made.extensions);
}

void Compilation::assemble(Image& image) {
  const Assembler& assembler = session_.assembler(target_.platform);
  // Assemblers make the paths of line information absolute.
  std::string folder = session_.options.assembler.lineInfo ? std::filesystem::current_path() : "";
  std::string key = digestOf(fmt::format("{}\n{}\n{}\n{}", compilerVersion(), digestOf(assembler.identity() + folder),
                                         target_.architecture, image.source));
  // A prelude may include files, which the key does not cover.
  bool cacheable = image.program.prelude.find("include") == std::string::npos;
  auto cached = cacheable ? session_.cache.find(key) : std::nullopt;
  session_.log.detail(
      fmt::format("{} for {}: {}", image.program.name, target_.name, cached ? "in the cache" : "assembling"));
  try {
    image.assembly = cached ? std::move(*cached) : assembler.assemble(image.source, target_);
  } catch (const Error& error) {
    fail(image.program.loc, error.diagnostic().kind, error.what());
  }
  if (cacheable && !cached) session_.cache.store(key, image.assembly);
  image.usage = assembler.usageIn(image.assembly.log);
}

void Compilation::review(const Image& image) {
  for (size_t index = 0; index < image.program.kernels.size(); ++index) {
    const Kernel& kernel = image.program.kernels[index];
    std::string symbol = kernelSymbol(image.program, index);
    auto usage = std::ranges::find(image.usage, symbol, &KernelUsage::symbol);
    if (usage == image.usage.end()) continue;
    if (session_.options.report || session_.options.verbose) {
      messages_ +=
          fmt::format("{} on {}: {} threads, {} bytes of shared memory, {} registers, {} bytes spilled\n", symbol,
                      target_.name, kernel.threads, kernel.sharedBytes, usage->registers, usage->spillBytes);
    }
    if (usage->spillBytes > 0) {
      diagnostics_.warn(
          kernel.loc, "spill",
          fmt::format("the kernel spills {} bytes of registers on {}; smaller tiles or more threads may fit",
                      usage->spillBytes, target_.name));
    }
    for (const std::string& loss : usage->losses)
      diagnostics_.warn(kernel.loc, "assembler-note", "ptxas says: " + loss);
  }
}

std::string Compilation::takeMessages() {
  std::string text;
  for (; diagnosticsTaken_ < diagnostics_.all().size(); ++diagnosticsTaken_)
    text += session_.describe(diagnostics_.all()[diagnosticsTaken_]);
  return text + std::exchange(messages_, "");
}

}  // namespace tlc
