#pragma once

#include "tlc/exec/Arguments.h"
#include "tlc/ir/Traverse.h"

namespace tlc::exec {

/// The program's scalars and sizes, as constants.
ExprMap scalarsOf(const Program& program, const Arguments& arguments);
Shape valuesOn(const ExprMap& scalars, const std::vector<Expr>& exprs);

/// Whether a statement of the kernel may write the global buffer by its name, and whether one does so atomically.
struct Writes {
  bool any = false, atomically = false;
  /// It writes through some raw pointer.
  bool blindly = false;
};
Writes writesOf(const Kernel& kernel, const Buffer& buffer);

}  // namespace tlc::exec
