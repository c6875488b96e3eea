#pragma once

#include <span>

#include "Request.h"
#include "tlc/passes/Pipeline.h"

namespace tlc {

/// Reads a variants file (docs/variants.md), with its lists multiplied out. `base` has the command line's import paths
/// and choices, and its targets, which replace those at the top of the file. A request with no targets anywhere is left
/// with none. Throws a located Error.
std::vector<Request> readVariants(const SourceFile& file, const Request& base);

/// A variants file for `folder` that reads back as these requests. Each may have a comment.
std::string printVariants(std::span<const Request> requests, std::span<const std::string> comments,
                          const std::string& folder);

/// Reads `passes`, `disable` and `choices`, or a bare list of passes.
void readPipeline(const SourceFile& file, PipelineOptions& options);

}  // namespace tlc
