#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tlc/exec/Run.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {

struct VerifyOptions {
  RunOptions run;
  bool allowTf32 = true;
  /// Blocks of a launch are checked until about this many element operations are spent.
  int64_t workBudget = 400'000'000;
  /// The arguments after a run on the device, or of native code, to be compared too.
  std::optional<Arguments> device;
};

/// Runs `source` as the reference and `lowered` in the simulator, with checks on, and compares them. If `lowered` is
/// null only the reference is checked, and compared with the device. The arguments are not changed.
///
/// Throws a located Error for the first fault or difference. Otherwise gives lines that say what was compared, and
/// warns if that is little.
std::string verify(const Program& source, const Program* lowered, const Arguments& arguments,
                   const VerifyOptions& options, Diagnostics& diagnostics);

struct Stage {
  std::string pass;
  Program program;  // After that pass.
};

/// The same for every stage. The Error names the first pass after which something is wrong. Thread IR runs in lock
/// step, with no check for races, until the pass "place-barriers".
std::string verifyEach(const Program& source, const std::vector<Stage>& stages, const Arguments& arguments,
                       const VerifyOptions& options, Diagnostics& diagnostics);

}  // namespace tlc
