#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tlc/target/Assembler.h"

namespace tlc {

/// The command line, as written. docs/command-line.md gives the meanings.
struct Options {
  std::string input, config, entry, closure, name;
  std::vector<std::string> bindings, importPaths, targets;
  bool list = false, listPasses = false, listChoices = false, listTargets = false;

  std::vector<std::string> outputs;
  std::string header, emit, depfile;
  bool writeDepfile = false;

  std::vector<std::string> passes, disabledPasses, printAfter, choices;
  std::string stopAfter, pipelineFile, cpu;
  bool timePasses = false, noTf32 = false;
  int processors = 0;
  AssemblerOptions assembler;

  bool run = false, verify = false, verifyEach = false, bench = false, tune = false;
  std::string on, save;
  std::vector<std::string> inputs, space;
  uint64_t seed = 0;
  double timeoutSeconds = 20;

  std::string cacheFolder;
  bool noCache = false, clearCache = false;
  int64_t cacheMegabytes = 1024;

  /// Of `--report=`: a format, or a file.
  std::string fullReport, diagnostics;
  int jobs = 0;
  bool verbose = false, remarks = false, report = false, warningsAreErrors = false;

  bool wantsJsonMessages() const { return diagnostics == "json"; }
};

/// A wrong command line.
class UsageError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Null where all that was asked for is help or the version, which it has printed.
std::optional<Options> parseCommandLine(const std::vector<std::string>& arguments);

std::string_view compilerVersion();

}  // namespace tlc
