#pragma once

#include <string>

#include "tlc/host/Library.h"

namespace tlc {

/// The first line of every generated C file.
std::string printBanner();

/// "const float* A, int64_t M". A definition's names have a prefix, so that none hides what the body needs.
enum class Naming { Declaration, Definition };
std::string printParameters(const Signature& signature, Naming naming, bool scalarsOnly = false);
/// The names alone, in the order of the parameters.
std::vector<std::string> parameterNames(const Signature& signature, Naming naming);
/// What a definition calls that parameter of the source.
std::string definedName(const Signature& signature, const std::string& parameter);
inline bool isScalar(const Parameter& parameter) {
  return parameter.kind == ParamKind::Scalar || parameter.kind == ParamKind::Size;
}

/// The commented prototypes of a library's functions, each preceded by `storage`.
std::string printDeclarations(const Library& library, std::string_view storage);

/// Wraps a header's text in an include guard and C linkage.
std::string wrapHeader(const Library& library, const std::string& body);

}  // namespace tlc
