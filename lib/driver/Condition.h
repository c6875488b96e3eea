#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tlc/elaborate/Elaborate.h"

namespace tlc {

/// Parses a variant's `when`: Python's integer arithmetic, comparisons, `and`, `or` and `not`. A name that is bound to
/// an integer, `True` or `False` is that value; any other becomes an I64 variable. Throws an Error at `loc`.
Expr parseCondition(std::string_view text, const std::vector<Binding>& bindings, SourceLoc loc);

/// A decimal integer, or Python's `True` or `False`.
std::optional<int64_t> parseInteger(std::string_view text);

}  // namespace tlc
