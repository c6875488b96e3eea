#pragma once

#include <string>
#include <vector>

#include "tlc/ir/Program.h"

namespace tlc {

/// One parameter of the C function.
struct Parameter {
  /// As the source spells it.
  std::string name;
  ParamKind kind = ParamKind::Tensor;
  /// Of a tensor's elements, or of a scalar.
  DType type = DType::F32;
  /// Extents and strides, as text.
  std::vector<std::string> shape, strides;
  bool written = false, used = false, result = false;
  /// Its position among the results.
  int resultIndex = -1;
  /// Variants disagree on the element type, or on the shape.
  bool mixedTypes = false, mixedShapes = false;
};

/// The parameters before `stream`. They depend on the Tile IR alone, so no optimisation changes them.
struct Signature {
  std::vector<Parameter> parameters;
  bool hasWorkspace = false;
};

Signature signatureOf(const Program& program);

/// Widens `signature` to serve `other` too. False if their names, kinds or scalar types differ.
bool mergeSignature(Signature& signature, const Signature& other);

/// "(A, B, alpha: float32, M)", for messages.
std::string describe(const Signature& signature);

/// The parameter's type in C.
std::string cTypeOf(const Parameter& parameter);
/// The C type of a scalar, as a kernel takes it.
std::string_view cTypeOf(DType type);

/// Whether C or C++ gives the name a meaning: a keyword, a common macro or, for a function, one of the C library's.
bool isReservedInC(std::string_view name, bool asFunction);
/// Any text as an identifier: other characters become `_`, or their code in hexadecimal if they are not ASCII.
std::string toIdentifier(std::string_view name);

}  // namespace tlc
