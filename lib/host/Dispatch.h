#pragma once

#include <span>
#include <string>

#include "tlc/host/Library.h"

namespace tlc {

/// When the variant may be chosen, as C on the function's parameters.
std::string printCondition(const Function& function, const Variant& variant);

/// The public function, which runs the first variant that fits. `launchers` names the C function of each variant.
std::string printDispatch(const Function& function, std::span<const std::string> launchers, std::string_view storage);

}  // namespace tlc
