#pragma once

#include "Expressions.h"

namespace tlc::source {

/// Spells a Call: as an expression if it has a result, else as a statement. Empty if it needs no code.
std::string spellCall(const Call& call, SourceLoc loc, Expressions& expressions, Dialect& dialect, Helpers& helpers);

/// The type names that TileLang gives embedded C++, then the program's prelude.
std::string embeddedCode(const std::string& prelude, const Target& target);

}  // namespace tlc::source
