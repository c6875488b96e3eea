#pragma once

#include <optional>
#include <span>

#include "Request.h"
#include "Session.h"

namespace tlc {

/// The platform that the outputs or the stage asked for belong to, if only one will do.
std::optional<Platform> platformOfOutputs(const Options& options);

/// Compiles the requests and writes all that `-o`, `--emit`, `--header` and `-MD` ask for, or else nothing.
void writeOutputs(Session& session, std::span<const Request> requests);

/// Writes text where `--emit` does: to each `-o`, or to standard output.
void writeStage(Session& session, const std::string& text);

}  // namespace tlc
