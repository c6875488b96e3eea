#pragma once

#include <cstdint>

namespace tlc::exec {

/// SplitMix64. Unlike the standard distributions, it gives the same numbers on every host.
struct Random {
  uint64_t state = 0;

  uint64_t next() {
    uint64_t x = state += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }
  int64_t below(int64_t limit) { return static_cast<int64_t>(next() % static_cast<uint64_t>(limit)); }
  /// In [0, 1).
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
};

}  // namespace tlc::exec
