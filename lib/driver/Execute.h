#pragma once

#include "Compilation.h"

namespace tlc {

/// The tensors and scalars that `--input` gives.
Inputs inputsOf(const Options& options);

/// Does what `--verify`, `--verify-each`, `--run` and `--bench` ask, in that order.
void execute(Session& session, Compilation& compilation);

}  // namespace tlc
