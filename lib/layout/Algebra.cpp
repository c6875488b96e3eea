#include "tlc/layout/Algebra.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace tlc {
namespace {

constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

/// The strides [low, high) of axis `from` stand for the strides from `scale` up of axis `to`.
struct Span {
  int from;
  int64_t low, high;
  int to;
  int64_t scale;
};

/// Carries digits to other axes, cutting them at the ends of the spans. Pieces in no span go to `onMissed`, which says
/// whether to go on.
std::optional<Layout> carry(const Layout& layout, const std::vector<Span>& spans,
                            FunctionRef<bool(const Digit&, Layout&)> onMissed) {
  Layout result{.firstThread = layout.firstThread};
  for (Digit digit : canonical(layout).digits) {
    if (digit.replicates()) result.digits.push_back(digit);
    while (!digit.replicates() && digit.extent > 1) {
      int64_t end = digit.stride * digit.extent;
      const Span* within = nullptr;
      for (const Span& span : spans) {
        if (span.from != digit.axis) continue;
        if (span.low > digit.stride) end = std::min(end, span.low);
        if (span.low > digit.stride || digit.stride >= span.high) continue;
        if (within) return std::nullopt;
        within = &span;
        end = std::min(end, span.high);
      }
      int64_t extent = end / digit.stride;
      if (end % digit.stride != 0 || digit.extent % extent != 0) return std::nullopt;
      if (within) {
        if (digit.stride % within->low != 0) return std::nullopt;
        result.digits.push_back({digit.hardware, extent, within->to, digit.stride / within->low * within->scale});
      } else if (!onMissed({digit.hardware, extent, digit.axis, digit.stride}, result)) {
        return std::nullopt;
      }
      digit.stride = end;
      digit.extent /= extent;
    }
  }
  return result;
}

/// Covers `extent` values from `stride` up with replicated thread digits where they fit, and the rest with registers.
void cover(Layout& layout, int axis, int64_t stride, int64_t extent, bool spread) {
  for (size_t i = 0; spread && i < layout.digits.size(); ++i) {
    Digit digit = layout.digits[i];
    int64_t taken = std::gcd(digit.extent, extent);
    if (digit.hardware != Hardware::Thread || !digit.replicates() || taken == 1) continue;
    layout.digits[i] = {Hardware::Thread, taken, axis, stride};
    layout.digits.insert(layout.digits.begin() + i + 1, {Hardware::Thread, digit.extent / taken, 0, 0});
    stride *= taken;
    extent /= taken;
  }
  layout.digits.push_back({Hardware::Register, extent, axis, stride});
}

/// Makes the digits of each axis a mixed-radix number that covers the shape, with no register to spare at the top.
std::optional<Layout> complete(Layout layout, const Shape& shape, bool spread) {
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    std::vector<Digit> own;
    for (Digit& digit : layout.digits) {
      if (digit.axis != axis || digit.replicates()) continue;
      if (digit.hardware == Hardware::Register)
        digit.extent = std::min(digit.extent, ceilDiv(shape[axis], digit.stride));
      if (digit.extent > 1) own.push_back(digit);
    }
    std::ranges::sort(own, {}, &Digit::stride);
    int64_t covered = 1;
    for (const Digit& digit : own) {
      if (digit.stride % covered != 0) return std::nullopt;
      cover(layout, axis, covered, digit.stride / covered, spread);
      covered = digit.stride * digit.extent;
    }
    cover(layout, axis, covered, ceilDiv(shape[axis], covered), spread);
  }
  return canonical(layout);
}

}  // namespace

std::optional<Layout> pushForward(const Layout& loop, const IndexMap& map, const Shape& tileShape) {
  std::vector<Span> spans;
  for (const IndexTerm& term : map) {
    int64_t high = term.modulus ? term.divisor * term.modulus : kUnbounded;
    spans.push_back({term.loopAxis, term.divisor, high, term.tileAxis, term.coefficient});
  }
  std::optional<Layout> tile = carry(loop, spans, [](const Digit& digit, Layout& result) {
    if (digit.hardware == Hardware::Thread) result.digits.push_back({Hardware::Thread, digit.extent, 0, 0});
    return true;
  });
  return tile ? complete(*tile, tileShape, false) : std::nullopt;
}

std::optional<Layout> pullBack(const Layout& tile, const IndexMap& map, const Shape& loopShape, bool spread) {
  std::vector<Span> spans;
  for (const IndexTerm& term : map) {
    auto above = [&](const IndexTerm& other) {
      return other.tileAxis == term.tileAxis && other.coefficient > term.coefficient;
    };
    int64_t values = term.modulus ? term.modulus : ceilDiv(loopShape[term.loopAxis], term.divisor);
    bool top = !term.modulus && std::ranges::none_of(map, above);
    spans.push_back(
        {term.tileAxis, term.coefficient, top ? kUnbounded : term.coefficient * values, term.loopAxis, term.divisor});
  }
  std::optional<Layout> loop =
      carry(tile, spans, [](const Digit& digit, Layout& /*result*/) { return digit.hardware == Hardware::Register; });
  return loop ? complete(*loop, loopShape, spread) : std::nullopt;
}

Layout reduced(const Layout& layout, int axis) {
  Layout result = layout;
  for (Digit& digit : result.digits) {
    if (digit.axis != axis || digit.replicates()) continue;
    digit = {digit.hardware, digit.hardware == Hardware::Thread ? digit.extent : 1, 0, 0};
  }
  return canonical(result);
}

Layout replicated(const Shape& shape, int firstThread, int threads) {
  return *complete({{{Hardware::Thread, threads, 0, 0}}, firstThread}, shape, false);
}

std::optional<Layout> roundRobin(const Shape& shape, int firstThread, int threads) {
  Layout layout{.firstThread = firstThread};
  int64_t left = threads, outer = product(shape);
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    outer /= shape[axis];
    int64_t taken = std::min(left, shape[axis]);
    if (outer > 1 && (left % taken != 0 || shape[axis] % taken != 0)) return std::nullopt;
    layout.digits.push_back({Hardware::Thread, taken, axis, 1});
    left /= taken;
  }
  return complete(layout, shape, false);
}

std::optional<Layout> splitAt(const Layout& layout, Hardware hardware, int64_t size) {
  Layout result = layout;
  for (size_t i = 0; i < result.digits.size() && size > 1; ++i) {
    Digit digit = result.digits[i];
    if (digit.hardware != hardware) continue;
    if (size % digit.extent == 0) {
      size /= digit.extent;
      continue;
    }
    if (digit.extent % size != 0) return std::nullopt;
    result.digits[i].extent = size;
    result.digits.insert(result.digits.begin() + i + 1,
                         {hardware, digit.extent / size, digit.axis, digit.stride * size});
    size = 1;
  }
  return size == 1 ? std::optional(result) : std::nullopt;
}

std::vector<Digit> digitsOf(const Layout& layout, Hardware hardware) {
  std::vector<Digit> digits;
  for (const Digit& digit : layout.digits)
    if (digit.hardware == hardware) digits.push_back(digit);
  return digits;
}

Layout panelled(const Shape& shape, int elementBits, int spanBytes) {
  Layout layout = rowMajor(shape);
  int columns = static_cast<int>(shape.size()) - 1;
  int64_t width = spanBytes * 8 / elementBits;
  layout.digits[0].extent = width;
  layout.digits.insert(layout.digits.begin() + 2, {Hardware::Offset, shape[columns] / width, columns, width});
  layout.swizzle.spanBytes = spanBytes;
  return layout;
}

}  // namespace tlc
