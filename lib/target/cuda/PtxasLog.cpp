#include <llvm/ADT/StringExtras.h>

#include <algorithm>

#include "tlc/target/Assembler.h"

namespace tlc {
namespace {

/// The number that stands just before `unit`, or 0.
int64_t countOf(llvm::StringRef line, llvm::StringRef unit) {
  int64_t count = 0;
  if (line.contains(unit)) line.split(unit).first.rsplit(' ').second.getAsInteger(10, count);
  return count;
}

llvm::StringRef lastQuoted(llvm::StringRef line) { return line.rsplit('\'').first.rsplit('\'').second; }

}  // namespace

std::vector<KernelUsage> parsePtxasLog(const std::string& log) {
  std::vector<KernelUsage> kernels;
  for (llvm::StringRef line : llvm::split(log, '\n')) {
    if (line.contains("Compiling entry function '")) {
      kernels.push_back({.symbol = line.split('\'').second.split('\'').first.str()});
    } else if (!kernels.empty()) {
      kernels.back().registers = std::max(kernels.back().registers, countOf(line, " registers"));
      kernels.back().spillBytes += countOf(line, " bytes spill stores");
    }
  }
  // These notes come before the line that names their kernel.
  for (llvm::StringRef line : llvm::split(log, '\n')) {
    if (!line.contains("(C75") || kernels.empty()) continue;
    auto named = std::ranges::find(kernels, lastQuoted(line).str(), &KernelUsage::symbol);
    (named == kernels.end() ? kernels.front() : *named).losses.push_back(line.substr(line.find("(C75")).trim().str());
  }
  return kernels;
}

}  // namespace tlc
