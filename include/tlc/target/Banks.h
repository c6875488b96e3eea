#pragma once

#include <array>
#include <cstdint>

#include "tlc/target/Target.h"

namespace tlc {

/// Shared memory has this many banks of four bytes.
int bankCount(const Target& target, bool writes);
/// Of 32 lanes that each access `bytes`, those of one phase are served together.
int phaseOf(const Target& target, int64_t bytes, bool writes, int lane);

/// What 32 consecutive threads ask of shared memory in one instruction.
struct BankAccess {
  /// The byte address of each lane; negative where the lane takes no part.
  std::array<int64_t, 32> addresses{};
  /// Up to 16, and each address is a multiple of it.
  int bytes = 4;
  bool writes = false;
};

/// The extra passes that the access takes because lanes that are served together want different words of one bank.
int bankConflicts(const Target& target, const BankAccess& access);

}  // namespace tlc
