#pragma once

#include <algorithm>
#include <string>

#include "tlc/support/Integers.h"

namespace tlc::exec {

/// "1, 2, 3"
inline std::string listOf(const Shape& values) {
  std::string text;
  for (int64_t value : values) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return text;
}

/// The element at an offset. What passes the end goes to the axis of the greatest stride.
inline Shape indexAt(int64_t offset, const Shape& shape, const Shape& strides) {
  Shape index(shape.size(), 0);
  for (int64_t last = INT64_MAX;;) {
    int next = -1;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if ((shape[axis] > 1 || shape.size() == 1) && strides[axis] > 0 && strides[axis] < last &&
          (next < 0 || strides[axis] > strides[next]))
        next = static_cast<int>(axis);
    if (next < 0) return index;
    last = strides[next];
    index[next] = offset / last;
    offset %= last;
  }
}

}  // namespace tlc::exec
