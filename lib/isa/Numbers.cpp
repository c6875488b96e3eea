#include "tlc/isa/Numbers.h"

#include <array>
#include <bit>
#include <mutex>
#include <type_traits>
#include <vector>

namespace tlc {
namespace {

template <class Stored, class T, class F>
void decodeAs(const uint8_t* bytes, int64_t count, T* values, int64_t stride, F convert) {
  if (std::is_same_v<Stored, T> && stride == 1) return void(std::memcpy(values, bytes, count * sizeof(T)));
  for (int64_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, bytes + i * sizeof stored, sizeof stored);
    values[i * stride] = static_cast<T>(convert(stored));
  }
}

/// A block of c that fits the host's vector registers.
template <int Rows, int Columns, class T>
[[gnu::always_inline]] inline void multiplyBlock(T* c, const T* a, const T* b, int64_t n, int64_t k) {
  T sums[Rows][Columns];
  for (int i = 0; i < Rows; ++i) std::copy_n(c + i * n, Columns, sums[i]);
  for (int64_t p = 0; p < k; ++p)
    for (int i = 0; i < Rows; ++i)
      for (int j = 0; j < Columns; ++j) sums[i][j] += a[i * k + p] * b[p * n + j];
  for (int i = 0; i < Rows; ++i) std::copy_n(sums[i], Columns, c + i * n);
}

template <int Rows, int Columns, class T>
[[gnu::always_inline]] inline void multiplyRows(T* c, const T* a, const T* b, int64_t n, int64_t k) {
  int64_t j = 0;
  for (; j + Columns <= n; j += Columns) multiplyBlock<Rows, Columns>(c + j, a, b + j, n, k);
  for (; j + 8 <= n; j += 8) multiplyBlock<Rows, 8>(c + j, a, b + j, n, k);
  for (; j < n; ++j) multiplyBlock<Rows, 1>(c + j, a, b + j, n, k);
}

template <int Columns, class T>
[[gnu::always_inline]] inline void multiplyAll(T* c, const T* a, const T* b, int64_t m, int64_t n, int64_t k) {
  int64_t i = 0;
  for (; i + 4 <= m; i += 4) multiplyRows<4, Columns>(c + i * n, a + i * k, b, n, k);
  for (; i < m; ++i) multiplyRows<1, Columns>(c + i * n, a + i * k, b, n, k);
}

#ifdef __x86_64__
/// It fuses nothing, so the bits are the same.
template <class T>
[[gnu::target("avx2")]] void multiplyWide(T* c, const T* a, const T* b, int64_t m, int64_t n, int64_t k) {
  multiplyAll<16>(c, a, b, m, n, k);
}
#endif

}  // namespace

const float* valuesOf(DType type) {
  struct Table {
    std::once_flag built;
    std::vector<float> values;
  };
  static std::array<Table, static_cast<size_t>(DType::TF32)> tables;
  Table& table = tables.at(static_cast<size_t>(type));
  std::call_once(table.built, [&] {
    for (Bits bits = 0; bits >> bitsOf(type) == 0; ++bits)
      table.values.push_back(static_cast<float>(toDouble(type, bits)));
  });
  return table.values.data();
}

Bits fromFloat(DType type, float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  uint32_t size = bits & 0x7FFFFFFF;
  if (type >= DType::TF32) return bits;
  if (type == DType::BF16 && size <= 0x7F800000) return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  if (type == DType::F16 && size >= 0x38800000 && size < 0x47800000)  // Normal halves, and what rounds to infinity.
    return (bits >> 16 & 0x8000) | (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
  return fromDouble(type, value);
}

float truncateToTf32(float value) { return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & ~0x1FFFU); }

template <class T>
void decode(DType type, const uint8_t* bytes, int64_t count, T* values, int64_t stride) {
  auto same = [](auto value) { return +value; };
  if (type == DType::I8) return decodeAs<int8_t>(bytes, count, values, stride, same);
  if (type == DType::F64) return decodeAs<double>(bytes, count, values, stride, same);
  if (type >= DType::TF32) return decodeAs<float>(bytes, count, values, stride, same);
  if (isFloat(type) && bitsOf(type) >= 8) {
    auto lookUp = [table = valuesOf(type)](size_t bits) { return table[bits]; };
    if (type >= DType::F16) return decodeAs<uint16_t>(bytes, count, values, stride, lookUp);
    return decodeAs<uint8_t>(bytes, count, values, stride, lookUp);
  }
  for (int64_t i = 0; i < count; ++i) {
    Bits bits = loadElement(type, bytes, i);
    values[i * stride] = std::is_integral_v<T> ? static_cast<T>(bits) : static_cast<T>(toDouble(type, bits));
  }
}

template <class T>
void multiplyAdd(T* c, const T* a, const T* b, int64_t m, int64_t n, int64_t k) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return multiplyWide(c, a, b, m, n, k);
#endif
  multiplyAll<8>(c, a, b, m, n, k);
}

template void decode(DType, const uint8_t*, int64_t, float*, int64_t);
template void decode(DType, const uint8_t*, int64_t, double*, int64_t);
template void decode(DType, const uint8_t*, int64_t, uint32_t*, int64_t);
template void multiplyAdd(float*, const float*, const float*, int64_t, int64_t, int64_t);
template void multiplyAdd(double*, const double*, const double*, int64_t, int64_t, int64_t);
template void multiplyAdd(uint32_t*, const uint32_t*, const uint32_t*, int64_t, int64_t, int64_t);

}  // namespace tlc
