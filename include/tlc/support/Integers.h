#pragma once

#include <cstdint>
#include <vector>

namespace tlc {

using Shape = std::vector<int64_t>;

constexpr int64_t floorDiv(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
constexpr int64_t floorMod(int64_t a, int64_t b) { return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); }
constexpr int64_t ceilDiv(int64_t a, int64_t b) { return floorDiv(a + b - 1, b); }
constexpr int64_t roundUp(int64_t a, int64_t b) { return ceilDiv(a, b) * b; }
constexpr bool isPowerOfTwo(int64_t a) { return a > 0 && (a & (a - 1)) == 0; }

inline int64_t product(const Shape& shape) {
  int64_t result = 1;
  for (int64_t extent : shape) result *= extent;
  return result;
}

}  // namespace tlc
