#pragma once

#include <string>
#include <unordered_map>

#include "tlc/ir/Expr.h"

namespace tlc {

/// The C names of variables and of buffers' addresses.
struct HostNames {
  std::unordered_map<Expr, std::string> variables;
  std::unordered_map<Buffer, std::string> buffers;
};

/// An expression on scalars and sizes as C. Signed arithmetic is done in 64 bits, so that a grid too large for its type
/// is seen to be. Throws an Error for what the host cannot compute, such as a load.
std::string printHostExpr(const Expr& expr, const HostNames& names);

/// The same with the source's names, for people to read.
std::string describeHostExpr(const Expr& expr);

}  // namespace tlc
