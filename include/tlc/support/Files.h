#pragma once

#include <string>
#include <string_view>

#include "tlc/support/Source.h"

namespace tlc {

/// The file's bytes. Throws an Error at `from` if it cannot be read.
std::string readFile(const std::string& path, SourceLoc from = {});
/// Writes beside `path` and renames, so that the file appears whole or not at all. Throws an Error on failure.
void writeFile(const std::string& path, std::string_view bytes);

}  // namespace tlc
