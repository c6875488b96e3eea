#pragma once

#include <optional>
#include <string>

#include "tlc/analysis/Arithmetic.h"
#include "tlc/passes/Pipeline.h"

namespace tlc {

/// What a pass over one kernel is given.
struct PassContext {
  /// For its signature and flags.
  const Program& program;
  const PipelineOptions& options;
  const Target& target;
  Diagnostics& diagnostics;
  /// 0 at first. Each time a kernel overflows shared memory, it is compiled again with this one higher, and passes give
  /// up more of what costs memory.
  int frugality = 0;

  Facts factsFor(const Kernel& kernel) const { return {program, kernel}; }
  std::optional<int64_t> choice(const std::string& name) const {
    auto found = options.choices.find(name);
    return found == options.choices.end() ? std::nullopt : std::optional(found->second);
  }
};

/// The last level of frugality: no staging and no rings.
constexpr int kMostFrugal = 4;

}  // namespace tlc
