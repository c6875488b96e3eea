#pragma once

#include <optional>
#include <span>

#include "Compilation.h"
#include "tlc/report/Report.h"

namespace tlc {

struct BuildOptions {
  Depth depth = Depth::Assembled;
  /// Whether the device source goes into an output, and so must be kept.
  bool keepSource = false;
  /// If set, it gets a report of each variant and target, in order.
  std::vector<report::Report>* reports = nullptr;
};

/// Compiles every request for each of its targets, in parallel, and gathers the variants into functions. Reports all
/// failures, and then gives null. The result does not depend on the number of threads.
std::optional<Library> buildLibrary(Session& session, std::span<const Request> requests, BuildOptions options);

/// The library of one compilation alone, whatever its condition.
Library libraryOf(Compilation& compilation);

}  // namespace tlc
