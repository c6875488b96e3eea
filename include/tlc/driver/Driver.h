#pragma once

#include <string>
#include <vector>

namespace tlc {

enum ExitStatus { kSuccess = 0, kFailure = 1, kWrongUsage = 2, kInternalError = 3 };

/// Does all that `tlc` does with these arguments, which leave out the program's name.
int runCommandLine(const std::vector<std::string>& arguments);

}  // namespace tlc
