#pragma once

#include <optional>
#include <vector>

#include "tlc/layout/Layout.h"

namespace tlc {

/// One summand of a tile's index: `loop[loopAxis] / divisor % modulus * coefficient`. A modulus of 0 means none.
struct IndexTerm {
  int loopAxis = 0;
  int64_t divisor = 1, modulus = 0;
  int tileAxis = 0;
  int64_t coefficient = 1;
};
/// How a loop indexes a tile, less whatever does not depend on the loop.
using IndexMap = std::vector<IndexTerm>;

/// The layout that puts each element in the threads whose iterations touch it. What the loop leaves out of the tile
/// goes to registers.
std::optional<Layout> pushForward(const Layout& loop, const IndexMap& map, const Shape& tileShape);

/// The layout that runs each iteration on threads that hold the element it touches. Loop axes that the index leaves out
/// take the tile's replicas if `spread`, and otherwise registers.
std::optional<Layout> pullBack(const Layout& tile, const IndexMap& map, const Shape& loopShape, bool spread);

/// The layout of a reduction's result: the threads along `axis` become replicas.
Layout reduced(const Layout& layout, int axis);

/// Every element in every one of the threads.
Layout replicated(const Shape& shape, int firstThread, int threads);

/// Row-major element n in thread n modulo `threads`, if digits can say that.
std::optional<Layout> roundRobin(const Shape& shape, int firstThread, int threads);

/// The same layout, cut so that a digit ends where the first `size` values of the hardware axis do.
std::optional<Layout> splitAt(const Layout& layout, Hardware hardware, int64_t size);

/// The digits of one hardware axis, least significant first.
std::vector<Digit> digitsOf(const Layout& layout, Hardware hardware);

/// Shared memory as TMA and wgmma want it: the last axis is cut into panels `spanBytes` wide, and each panel holds all
/// the rows, swizzled.
Layout panelled(const Shape& shape, int elementBits, int spanBytes);

/// What a layout of a tile with no other constraint should favour.
struct LayoutWishes {
  /// The axis along which memory is contiguous, and how many adjacent elements a thread should hold.
  int contiguousAxis = 0;
  int64_t vector = 1;
  /// Narrow the vector rather than leave threads idle.
  bool useAllThreads = true;
  /// Axes that will be reduced: they get few threads, and spare threads become replicas.
  std::vector<int> reducedAxes;
};
Layout freeLayout(const Shape& shape, int firstThread, int threads, const LayoutWishes& wishes);

}  // namespace tlc
