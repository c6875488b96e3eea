#pragma once

#include <algorithm>
#include <array>

#include "Product.h"
#include "Rows.h"

/// Where NVIDIA's matrix instructions find their operands (PTX ISA, "Matrix Fragments").
namespace tlc::isa {

/// How many adjacent elements of K a lane holds.
inline int64_t runOf(DType type) { return std::max(32 / bitsOf(type), 1); }

inline Layout layoutOfA(DType type, int m, int k) {
  using enum Hardware;
  int64_t run = runOf(type);
  return canonical({{{Register, run, 1, 1},
                     {Register, m >= 16 ? 2 : 1, 0, 8},
                     {Register, k / (4 * run), 1, 4 * run},
                     {Thread, 4, 1, run},
                     {Thread, 8, 0, 1},
                     {Thread, std::max(m / 16, 1), 0, 16}}});
}

inline Layout layoutOfB(DType type, int k) {
  using enum Hardware;
  int64_t run = runOf(type);
  return canonical(
      {{{Register, run, 0, 1}, {Register, k / (4 * run), 0, 4 * run}, {Thread, 4, 0, run}, {Thread, 8, 1, 1}}});
}

inline Layout layoutOfC(int m, int n) {
  using enum Hardware;
  return canonical({{{Register, 2, 1, 1},
                     {Register, m >= 16 ? 2 : 1, 0, 8},
                     {Register, n / 8, 1, 8},
                     {Thread, 4, 1, 2},
                     {Thread, 8, 0, 1},
                     {Thread, std::max(m / 16, 1), 0, 16}}});
}

/// An operand in shared memory, as its descriptor gives it (PTX ISA, "Shared Memory Matrix Layout").
struct Descriptor {
  Place start;
  int64_t leadingBytes = 0, strideBytes = 0;
  int span = 16;
  bool transposed = false;

  /// Reads `count` rows or columns from `first` on. Element (mn, k) goes to `mn * mnStride + k * kStride`.
  template <class T>
  void read(Machine& m, DType type, int first, int count, Matrix<T>& to, int mnStride, int kStride,
            int depthBytes = 32) const {
    int size = bitsOf(type) / 8, run = 16 / size;
    ByteArray<16> chunk;
    for (int mn = 0; mn < count; mn += transposed ? run : 1) {
      for (int k = 0; k < depthBytes / size; k += transposed ? 1 : run) {
        m.read(0, start.at(swizzled(start.address + offsetOf(first + mn, k, size), span)), 16, chunk.bytes());
        to.set(type, chunk.bytes(), run, mn * mnStride + k * kStride, transposed ? mnStride : kStride);
      }
    }
  }

  int64_t offsetOf(int mn, int k, int size) const {
    if (!transposed)
      return mn / 8 * strideBytes + mn % 8 * span + (span == 16 ? k * size / 16 * leadingBytes : k * size);
    if (span == 16) return mn * size / 16 * strideBytes + k / 8 * leadingBytes + k % 8 * 16;
    return mn * size / span * leadingBytes + mn * size % span + k / 8 * strideBytes + k % 8 * span;
  }
};

inline Descriptor descriptorOf(Machine& m, int operand, bool transposed) {
  constexpr std::array kSpans{16, 128, 64, 32};
  int first = m.lanes().first();
  auto bits = static_cast<uint64_t>(m.control(operand + 1, first));
  Place start = m.place(operand, first);
  for (int lane : m.lanes())
    if (m.place(operand, lane) != start) m.fault(lane, "divergent-warp", "a warp's matrix descriptors differ");
  m.requireAligned(first, start, 16);
  auto field = [&](int shift) { return static_cast<int64_t>(bits >> shift & 0x3FFF) << 4; };
  return {start + field(0), field(16), field(32), kSpans[bits >> 62], transposed};
}

}  // namespace tlc::isa
