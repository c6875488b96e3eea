#pragma once

#include "Interpreter.h"

namespace tlc::python {

/// The program that a `--closure` file describes.
Program compileClosure(Interpreter& in, const std::string& path);
/// The `repr` of its entry.
std::string showClosure(Interpreter& in, const std::string& path);

}  // namespace tlc::python
