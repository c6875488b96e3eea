#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "tlc/support/DType.h"

/// Arrays of numbers, at the speed that the meanings of tile operations and matrix instructions need.
namespace tlc {

inline Bits loadElement(DType type, const uint8_t* bytes, int64_t index) {
  int bits = bitsOf(type);
  uint64_t raw = 0;
  if (bits == 4) return wrap(type, bytes[index / 2] >> (index % 2 * 4));
  std::memcpy(&raw, bytes + index * (bits / 8), bits / 8);
  return wrap(type, raw);
}

inline void storeElement(DType type, uint8_t* bytes, int64_t index, Bits value) {
  int bits = bitsOf(type), shift = static_cast<int>(index % 2) * 4;
  if (bits == 4) {
    bytes[index / 2] = (bytes[index / 2] & ~(0xF << shift)) | (value & 0xF) << shift;
  } else {
    std::memcpy(bytes + index * (bits / 8), &value, bits / 8);
  }
}

/// The value of each encoding of a float of 16 bits or fewer.
const float* valuesOf(DType type);
/// `fromDouble`, for a float and any float type but F64.
Bits fromFloat(DType type, float value);
/// What a tensor core makes of a 32-bit operand.
float truncateToTf32(float value);

/// Converts `count` adjacent elements, to every `stride`-th place. T is float, double or uint32_t.
template <class T>
void decode(DType type, const uint8_t* bytes, int64_t count, T* values, int64_t stride = 1);

/// c (m x n) += a (m x k) times b (k x n), all row-major, adding in the order of k. T is as above.
template <class T>
void multiplyAdd(T* c, const T* a, const T* b, int64_t m, int64_t n, int64_t k);

/// Quickest where all are 0.
inline uint8_t greatestOf(const uint8_t* bytes, int64_t count) {
  uint64_t any = 0;
  for (int64_t i = 0; i + 8 <= count; i += 8) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + i, 8);
    any |= word;
  }
  if (any == 0 && count % 8 == 0) return 0;
  uint8_t greatest = 0;
  for (int64_t i = 0; i < count; ++i) greatest = std::max(greatest, bytes[i]);
  return greatest;
}

}  // namespace tlc
