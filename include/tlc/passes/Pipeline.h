#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tlc/ir/Program.h"
#include "tlc/support/Diagnostic.h"
#include "tlc/target/Target.h"

namespace tlc {

/// A decision of the cost model that the user may make instead, with `--choose NAME=VALUE`.
struct ChoiceInfo {
  std::string_view name, help;
  /// The values that the tuner tries.
  std::vector<int64_t> candidates;
};
const std::vector<ChoiceInfo>& allChoices();

struct PassInfo {
  std::string_view name, summary;
};
/// The passes for a target, in order.
std::vector<PassInfo> passesFor(const Target& target);

struct PipelineOptions {
  Target target;
  bool allowTf32 = true;
  std::map<std::string, int64_t> choices;
  /// If not empty, the passes to run, in place of the target's.
  std::vector<std::string> passes;
  std::vector<std::string> disabled;
  std::string stopAfter;
  /// Called once for each pass of the plan that was kept, in order, with the program after it.
  std::function<void(std::string_view pass, const Program& program, double seconds)> observe;
};

/// Lowers a program for a GPU to Thread IR, or readies it for the CPU back end. Given Thread IR, it runs only the
/// passes of that level. Throws an Error for what the target cannot do.
Program runPipeline(const Program& program, const PipelineOptions& options, Diagnostics& diagnostics);

}  // namespace tlc
