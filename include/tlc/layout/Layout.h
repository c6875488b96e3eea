#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tlc/support/FunctionRef.h"
#include "tlc/support/Integers.h"

namespace tlc {

/// The hardware's axes.
enum class Hardware : uint8_t { Register, Thread, Offset };

/// One digit of a hardware index. Its value times `stride` is added to the tile's index along `axis`.
/// Stride 0 is replication: every value of the digit holds the same element.
struct Digit {
  Hardware hardware = Hardware::Register;
  int64_t extent = 1;
  int axis = 0;
  int64_t stride = 0;

  bool replicates() const { return stride == 0; }
  bool operator==(const Digit&) const = default;
};

/// Permutes the 16-byte chunks of a shared tile: byte `a` is kept at `a ^ (a >> shift & (spanBytes - 16))`.
/// A span of 16 changes nothing; TMA and wgmma use shift 3.
struct Swizzle {
  int spanBytes = 16;
  int shift = 3;

  bool operator==(const Swizzle&) const = default;
};

/// Says which element of a tile each place in the hardware holds. The digits of one hardware axis are listed least
/// significant first. The accumulator of a 16x8 `mma` is
///
///     register 2:1*1   register 2:0*8   thread 4:1*2   thread 8:0*1       (extent:axis*stride)
///
/// so register r of lane l holds row `8 * (r / 2) + l / 4`, column `r % 2 + 2 * (l % 4)`. Along each tile axis the
/// digits form a mixed-radix number. They may cover more than the tile: the excess is padding, and holds garbage.
struct Layout {
  std::vector<Digit> digits;
  /// A fragment is held by the `size(Hardware::Thread)` threads from this one on.
  int firstThread = 0;
  Swizzle swizzle;

  /// How many registers, threads or offsets there are.
  int64_t size(Hardware hardware) const;
  /// The extent, padding included, that the digits cover along a tile axis.
  int64_t capacity(int axis) const;
  /// The element that a place holds.
  Shape elementAt(int rank, int64_t thread, int64_t registerOrOffset) const;
  /// The index along one hardware axis of the element's first replica. It ignores `firstThread` and the swizzle.
  int64_t placeOf(Hardware hardware, const Shape& element) const;
  /// Whether some threads hold the same elements.
  bool isReplicated() const;

  /// Compares digit for digit; `canonical` first to compare meanings.
  bool operator==(const Layout&) const = default;
};

/// The same layout with registers first, no digit of extent 1, and neighbours merged where they can be.
Layout canonical(const Layout& layout);

/// Shared memory in row-major order.
Layout rowMajor(const Shape& shape);

/// Fits digits to a fragment given as a function from an element and a replica to its thread.
std::optional<Layout> fitFragment(const Shape& shape, int64_t replicas,
                                  FunctionRef<int64_t(const Shape& element, int64_t replica)> threadOf);

/// As in the example above, with " from N" and " swizzle SPAN>>SHIFT" where they apply.
std::string toString(const Layout& layout);

}  // namespace tlc
