#include "tlc/support/Process.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Allocator.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/StringSaver.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "tlc/support/Diagnostic.h"
#include "tlc/support/Files.h"

namespace tlc {

Scratch::Scratch() {
  llvm::SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tlc", folder))
    fail({}, "file", "cannot make a temporary folder: " + error.message());
  folder_ = folder.str();
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Scratch::path(std::string_view name) const { return fmt::format("{}/{}", folder_, name); }

std::string Scratch::write(std::string_view name, std::string_view bytes) const {
  writeFile(path(name), bytes);
  return path(name);
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::optional<std::string> findProgram(const std::string& name, const std::vector<std::string>& folders) {
  if (auto path = llvm::sys::findProgramByName(name)) return *path;
  for (const std::string& folder : folders)
    if (auto path = llvm::sys::findProgramByName(name, {folder})) return *path;
  return std::nullopt;
}

std::string runProgram(const std::vector<std::string>& command) {
  auto program = findProgram(command.front());
  if (!program) fail({}, "tool", fmt::format("cannot find the program '{}'", command.front()));
  Scratch scratch;
  std::string log = scratch.path("log"), problem;
  std::vector<llvm::StringRef> words(command.begin(), command.end());
  std::array<std::optional<llvm::StringRef>, 3> redirects{llvm::StringRef(""), log, log};
  int status = llvm::sys::ExecuteAndWait(*program, words, std::nullopt, redirects, 0, 0, &problem);
  std::string output = std::filesystem::exists(log) ? readFile(log) : "";
  if (status != 0) {
    fail({}, "tool",
         fmt::format("'{}' failed: {}\n{}", command.front(),
                     problem.empty() ? fmt::format("exit status {}", status) : problem, output));
  }
  return output;
}

std::vector<std::string> splitWords(std::string_view text) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  llvm::SmallVector<const char*> words;
  llvm::cl::TokenizeGNUCommandLine(text, saver, words);
  return {words.begin(), words.end()};
}

std::string digestOf(std::string_view bytes) {
  return llvm::toHex(llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(bytes)), /*LowerCase=*/true);
}

}  // namespace tlc
