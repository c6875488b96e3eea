#include <fmt/core.h>

#include "Sources.h"
#include "tlc/support/Files.h"
#include "tlc/support/Parallel.h"
#include "tlc/support/Process.h"

namespace tlc {
namespace {

/// Past this, optimising would take longer than all else in a build from a warm cache, to save some 50 ns a launch.
constexpr size_t kMostVariantsOptimised = 32;
/// A C compiler uses one core, and slows down on a large file. The number is fixed, so that `-j` changes no byte.
constexpr size_t kVariantsInFile = 100;

std::vector<std::string> commandFrom(const char* variable, const char* otherwise) {
  std::vector<std::string> words = splitWords(environment(variable));
  if (words.empty()) words.emplace_back(otherwise);
  return words;
}

/// Compiles the variants apart from the public functions, and gives the objects' paths.
std::vector<std::string> compileVariants(const Library& library, std::span<const VariantPlace> variants,
                                         const std::vector<std::string>& compiler, const Scratch& scratch, int jobs) {
  std::vector<std::string> objects((variants.size() + kVariantsInFile - 1) / kVariantsInFile);
  forEachInParallel(objects.size(), jobs, [&](size_t file) {
    auto rest = variants.subspan(file * kVariantsInFile);
    std::string stem = fmt::format("variants-{}", file);
    std::string source = printVariantsSource(library, rest.first(std::min(rest.size(), kVariantsInFile)));
    objects[file] = scratch.path(stem + ".o");
    std::vector<std::string> command = compiler;
    command.insert(command.end(), {"-c", scratch.write(stem + ".c", source), "-o", objects[file]});
    runProgram(command);
  });
  return objects;
}

}  // namespace

std::string buildHostCode(const Library& library, const HostBuild& build) {
  std::vector<VariantPlace> variants;
  for (const Function& function : library.functions)
    for (size_t index = 0; index < function.variants.size(); ++index) variants.push_back({&function, index});
  Scratch scratch;
  const std::string& stem = library.functions.front().name;
  std::string built = scratch.path(stem + (build.output == HostOutput::Shared ? ".so" : ".o"));

  std::vector<std::string> command = commandFrom("CC", "cc");
  command.insert(command.end(), {"-std=gnu99", variants.size() > kMostVariantsOptimised ? "-O0" : "-O1", "-fPIC",
                                 "-ffp-contract=off", "-ffile-prefix-map=" + scratch.path("") + "="});
  for (const std::string& flag : splitWords(environment("CFLAGS"))) command.push_back(flag);
  bool isCpu = library.platform == Platform::Cpu, divided = variants.size() > kVariantsInFile;
  if (isCpu) command.emplace_back("-D_GNU_SOURCE");
  std::vector<std::string> objects;
  if (divided) objects = compileVariants(library, variants, command, scratch, build.jobs);
  for (size_t at = 0; isCpu && at < variants.size(); ++at) {
    const Variant& variant = variants[at].function->variants[variants[at].index];
    objects.push_back(scratch.write(fmt::format("{}.o", at), variant.images.front().assembly.image));
  }

  std::string source = (divided ? printDispatchSource(library) : printEmbeddingSource(library)) + build.appendix;
  command.insert(command.end(), {scratch.write(stem + ".c", source), "-o", built});
  command.insert(command.end(), objects.begin(), objects.end());
  if (build.output == HostOutput::Shared) {
    command.insert(command.end(),
                   {"-shared", "-Xlinker", "-soname=" + build.fileName, "-Wl,--as-needed", "-ldl", "-lpthread", "-lm"});
  } else if (!objects.empty()) {
    command.insert(command.end(), {"-r", "-nostdlib"});
  } else {
    command.emplace_back("-c");
  }
  runProgram(command);
  if (build.output != HostOutput::Archive) return readFile(built);

  command = commandFrom("AR", "ar");
  command.insert(command.end(), {"rcsD", scratch.path("library.a"), built});
  runProgram(command);
  return readFile(scratch.path("library.a"));
}

}  // namespace tlc
