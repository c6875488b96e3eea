#include "tlc/host/Library.h"
#include "tlc/support/Files.h"
#include "tlc/support/Process.h"

namespace tlc {
namespace {

/// Past this, optimising would take longer than all else in a build from a warm cache, to save some 50 ns a launch.
constexpr size_t kMostVariantsOptimised = 32;

std::vector<std::string> commandFrom(const char* variable, const char* otherwise) {
  std::vector<std::string> words = splitWords(environment(variable));
  if (words.empty()) words.emplace_back(otherwise);
  return words;
}

}  // namespace

std::string buildHostCode(const Library& library, const std::string& source, HostOutput output,
                          const std::string& fileName) {
  size_t variants = 0;
  for (const Function& function : library.functions) variants += function.variants.size();
  Scratch scratch;
  const std::string& stem = library.functions.front().name;
  std::string built = scratch.path(stem + (output == HostOutput::Shared ? ".so" : ".o"));

  std::vector<std::string> command = commandFrom("CC", "cc");
  command.insert(command.end(), {"-std=gnu99", variants > kMostVariantsOptimised ? "-O0" : "-O1", "-fPIC",
                                 "-ffp-contract=off", "-ffile-prefix-map=" + scratch.path("") + "="});
  for (const std::string& flag : splitWords(environment("CFLAGS"))) command.push_back(flag);
  command.insert(command.end(), {scratch.write(stem + ".c", source), "-o", built});
  bool isCpu = library.platform == Platform::Cpu;
  if (isCpu) {
    command.emplace_back("-D_GNU_SOURCE");
    for (const Function& function : library.functions)
      for (const Variant& variant : function.variants)
        command.push_back(scratch.write(std::to_string(command.size()) + ".o", variant.images.front().assembly.image));
  }
  if (output == HostOutput::Shared) {
    command.insert(command.end(),
                   {"-shared", "-Xlinker", "-soname=" + fileName, "-Wl,--as-needed", "-ldl", "-lpthread", "-lm"});
  } else if (isCpu) {
    command.insert(command.end(), {"-r", "-nostdlib"});
  } else {
    command.emplace_back("-c");
  }
  runProgram(command);
  if (output != HostOutput::Archive) return readFile(built);

  command = commandFrom("AR", "ar");
  command.insert(command.end(), {"rcsD", scratch.path("library.a"), built});
  runProgram(command);
  return readFile(scratch.path("library.a"));
}

}  // namespace tlc
