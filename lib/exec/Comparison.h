#pragma once

#include <optional>
#include <string>

#include "Memory.h"

namespace tlc::exec {

/// Counts of elements.
struct Tally {
  int64_t written = 0, finite = 0, compared = 0;
  /// The greatest error allowed, as a share of an element's size plus the typical size.
  double tolerance = 0;
};

struct Comparison {
  const Memory::Tensor& reference;
  /// The reference's result with other orders and roundings. It sets the tolerance. Null if that run failed.
  const Memory::Tensor* perturbed = nullptr;
  /// With no tags, it is compared wherever the reference wrote. Otherwise the two must have written the same elements.
  Space actual;
  std::string actualName;
  /// Some value depends on the order of atomics.
  bool observesAtomics = false;
  /// Some integer is made by rounding a float.
  bool quantises = false;
};

/// Compares the pages that are dirty, and adds to the tally. Describes the first difference.
std::optional<std::string> compare(const Comparison& comparison, Tally& tally);

}  // namespace tlc::exec
