#pragma once

#include <string>
#include <string_view>

#include "tlc/support/Diagnostic.h"

namespace tlc {

/// A diagnostic as one line of JSON. `severity`, if given, replaces its own.
std::string jsonMessage(const Diagnostic& diagnostic, std::string_view severity = {});

}  // namespace tlc
