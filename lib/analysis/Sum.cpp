#include <algorithm>
#include <limits>
#include <numeric>
#include <tuple>

#include "Knowledge.h"

namespace tlc::arith {
namespace {

constexpr int64_t kMostDivisor = int64_t{1} << 62;

int64_t multiplyAdd(int64_t a, int64_t b, int64_t c) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b) + static_cast<uint64_t>(c));
}

/// The size of a number, or a divisor of the one size that int64_t lacks.
int64_t sizeOf(int64_t value) { return value == std::numeric_limits<int64_t>::min() ? kMostDivisor : std::abs(value); }

}  // namespace

Interval boundsOf(DType type) {
  if (!isInteger(type)) return {0, 1};
  Wide count = Wide{1} << (type == DType::I32 ? 32 : bitsOf(type));
  return isSigned(type) ? Interval{-count / 2, count / 2 - 1} : Interval{0, count - 1};
}

Wide floorQuotient(Wide a, Wide b) {
  auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
  if (x == a && y == b && y > 0) return isPowerOfTwo(y) ? x >> __builtin_ctzll(y) : floorDiv(x, y);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t divisorOfProduct(int64_t a, int64_t b) {
  int64_t result = 0;
  return __builtin_mul_overflow(sizeOf(a), sizeOf(b), &result) ? std::max(sizeOf(a), sizeOf(b)) : result;
}

Interval Sum::Part::range() const {
  Wide a = summary.range.min * coefficient, b = summary.range.max * coefficient;
  return coefficient > 0 ? Interval{a, b} : Interval{b, a};
}

void Sum::add(Part part, int64_t scale) {
  part.coefficient = multiplyAdd(part.coefficient, scale, 0);
  for (auto old = parts.begin(); old != parts.end(); ++old) {
    if (old->atom.hash() != part.atom.hash() || old->atom != part.atom) continue;
    old->coefficient = multiplyAdd(part.coefficient, 1, old->coefficient);
    if (old->coefficient == 0) parts.erase(old);
    return;
  }
  if (part.coefficient == 0) return;
  if (parts.empty()) parts.reserve(6);
  parts.push_back(std::move(part));
}

void Sum::add(const Sum& other, int64_t scale) {
  for (const Part& part : other.parts) add(part, scale);
  addConstant(other.constant, scale);
}

void Sum::addConstant(int64_t value, int64_t scale) { constant = multiplyAdd(value, scale, constant); }

Interval Sum::range() const {
  constexpr Interval kManageable{-(Wide{1} << 100), Wide{1} << 100};
  Interval total{constant, constant};
  for (const Part& part : parts) {
    Interval range = part.range();
    if (!range.within(kManageable)) return kManageable;
    total = {total.min + range.min, total.max + range.max};
  }
  return total;
}

int64_t Sum::content(int64_t start) const {
  int64_t result = sizeOf(start);
  for (const Part& part : parts) result = result == 1 ? 1 : std::gcd(result, sizeOf(part.coefficient));
  return result;
}

void Sum::divideBy(int64_t divisor) {
  if (divisor <= 1) return;
  for (Part& part : parts) part.coefficient /= divisor;
  constant = floorDiv(constant, divisor);
}

bool Sum::isBelow(int bits) const {
  auto small = [&](int64_t value) { return sizeOf(value) >> bits == 0; };
  return small(constant) && std::ranges::all_of(parts, small, &Part::coefficient);
}

const Sum::Part& Sum::leader() const {
  return *std::ranges::max_element(
      parts, {}, [](const Part& part) { return std::tuple(part.summary.rank, part.summary.height, part.atom.hash()); });
}

}  // namespace tlc::arith
