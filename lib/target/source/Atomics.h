#pragma once

#include "Scalars.h"

namespace tlc::source {

/// Defines the helper for an atomic access, and gives its name. It takes a pointer to the element (for a 4-bit type, a
/// pointer to the buffer and an index), then the value unless it loads.
std::string atomicFunction(AtomicForm form, Dialect& dialect, Helpers& helpers);

/// What the access leaves in a place that held `old`.
Code combine(AtomicOp op, DType type, const Code& old, const Code& value, Scalars& scalars);

}  // namespace tlc::source
