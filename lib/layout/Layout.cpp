#include "tlc/layout/Layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tlc {
namespace {

/// Steps an index through a shape in row-major order; false after the last.
bool advance(Shape& index, const Shape& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

/// A digit, and how many threads apart its values lie: 0 for a register digit.
struct Run {
  Digit digit;
  int64_t threadStride;
};

/// Cuts [0, extent) into digits along each of which `threadAt` is linear.
void findRuns(int axis, int64_t extent, bool replica, FunctionRef<int64_t(int64_t)> threadAt, std::vector<Run>& runs) {
  for (int64_t stride = 1; stride < extent;) {
    int64_t step = threadAt(stride) - threadAt(0), length = 2;
    while (length * stride < extent && threadAt(length * stride) - threadAt(0) == length * step) ++length;
    Hardware hardware = step == 0 ? Hardware::Register : Hardware::Thread;
    runs.push_back({{hardware, length, axis, replica ? 0 : stride}, step});
    stride *= length;
  }
}

}  // namespace

int64_t Layout::size(Hardware hardware) const {
  int64_t result = 1;
  for (const Digit& digit : digits)
    if (digit.hardware == hardware) result *= digit.extent;
  return result;
}

int64_t Layout::capacity(int axis) const {
  int64_t result = 1;
  for (const Digit& digit : digits)
    if (digit.axis == axis && !digit.replicates()) result *= digit.extent;
  return result;
}

Shape Layout::elementAt(int rank, int64_t thread, int64_t registerOrOffset) const {
  Shape element(rank, 0);
  thread -= firstThread;
  for (const Digit& digit : digits) {
    int64_t& rest = digit.hardware == Hardware::Thread ? thread : registerOrOffset;
    if (!digit.replicates()) element[digit.axis] += rest % digit.extent * digit.stride;
    rest /= digit.extent;
  }
  return element;
}

int64_t Layout::placeOf(Hardware hardware, const Shape& element) const {
  int64_t place = 0, weight = 1;
  for (const Digit& digit : digits) {
    if (digit.hardware != hardware) continue;
    if (!digit.replicates()) place += element[digit.axis] / digit.stride % digit.extent * weight;
    weight *= digit.extent;
  }
  return place;
}

bool Layout::isReplicated() const {
  return std::ranges::any_of(
      digits, [](const Digit& d) { return d.hardware == Hardware::Thread && d.replicates() && d.extent > 1; });
}

Layout canonical(const Layout& layout) {
  Layout result{{}, layout.firstThread, layout.swizzle};
  for (Hardware hardware : {Hardware::Register, Hardware::Thread, Hardware::Offset}) {
    for (Digit digit : layout.digits) {
      if (digit.hardware != hardware || digit.extent == 1) continue;
      if (digit.replicates()) digit.axis = 0;
      Digit* last = result.digits.empty() ? nullptr : &result.digits.back();
      if (last && last->hardware == hardware && last->axis == digit.axis &&
          last->stride * last->extent == digit.stride) {
        last->extent *= digit.extent;
      } else {
        result.digits.push_back(digit);
      }
    }
  }
  return result;
}

Layout rowMajor(const Shape& shape) {
  Layout layout;
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;)
    layout.digits.push_back({Hardware::Offset, shape[axis], axis, 1});
  return layout;
}

std::optional<Layout> fitFragment(const Shape& shape, int64_t replicas,
                                  FunctionRef<int64_t(const Shape& element, int64_t replica)> threadOf) {
  Shape origin(shape.size(), 0);
  std::vector<Run> runs;
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    auto along = [&](int64_t index) {
      Shape element = origin;
      element[axis] = index;
      return threadOf(element, 0);
    };
    findRuns(axis, shape[axis], false, along, runs);
  }
  findRuns(0, replicas, true, [&](int64_t replica) { return threadOf(origin, replica); }, runs);
  std::ranges::stable_sort(runs, {}, &Run::threadStride);

  Layout layout{.firstThread = static_cast<int>(threadOf(origin, 0))};
  for (const Run& run : runs) {
    if (run.threadStride == 0 && run.digit.replicates()) continue;
    if (run.threadStride != 0 && run.threadStride != layout.size(Hardware::Thread)) return std::nullopt;
    layout.digits.push_back(run.digit);
  }
  Shape element = origin;
  do {
    for (int64_t replica = 0; replica < replicas; ++replica) {
      int64_t thread = threadOf(element, replica);
      if (thread < layout.firstThread || thread >= layout.firstThread + layout.size(Hardware::Thread))
        return std::nullopt;
      if (layout.elementAt(static_cast<int>(shape.size()), thread, layout.placeOf(Hardware::Register, element)) !=
          element)
        return std::nullopt;
    }
  } while (advance(element, shape));
  return canonical(layout);
}

std::string toString(const Layout& layout) {
  constexpr std::array kNames{"register", "thread", "offset"};
  std::string text;
  for (const Digit& digit : layout.digits) {
    text += fmt::format("{}{} {}:{}*{}", text.empty() ? "" : " ", kNames[static_cast<size_t>(digit.hardware)],
                        digit.extent, digit.axis, digit.stride);
  }
  if (layout.firstThread != 0) text += fmt::format(" from {}", layout.firstThread);
  if (layout.swizzle != Swizzle{})
    text += fmt::format(" swizzle {}>>{}", layout.swizzle.spanBytes, layout.swizzle.shift);
  return text;
}

}  // namespace tlc
