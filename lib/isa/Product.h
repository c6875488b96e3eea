#pragma once

#include <array>
#include <type_traits>
#include <vector>

#include "tlc/isa/Machine.h"
#include "tlc/isa/Numbers.h"

namespace tlc::isa {

/// The registers of one operand, in each lane of a warp.
using WarpRegisters = std::array<Bytes, 64>;

inline WarpRegisters registersOf(Machine& m, int operand) {
  WarpRegisters all;
  for (int lane : m.lanes()) all[lane] = m.registers(operand, lane);
  return all;
}

/// A layout, tabulated for the first warp: a lane's row and column plus a register's give the element.
struct Placement {
  struct Element {
    int row, column;
  };
  std::vector<Element> lanes, registers;

  Placement() = default;
  Placement(const Layout& layout, int laneCount) {
    auto at = [&](int64_t lane, int64_t index) {
      Shape element = layout.elementAt(2, lane, index);
      return Element{static_cast<int>(element[0]), static_cast<int>(element[1])};
    };
    for (int lane = 0; lane < laneCount; ++lane) lanes.push_back(at(lane, 0));
    for (int64_t index = 0; index < layout.size(Hardware::Register); ++index) registers.push_back(at(0, index));
  }
};

/// A row-major matrix of T, with a taint for each element.
template <class T>
struct Matrix {
  int columns;
  std::vector<T> values;
  std::vector<Taint> taints;
  bool tainted = false;

  Matrix(int rows, int columns) : columns(columns), values(rows * columns) {}

  void taint(int index, Taint taint) {
    if (taint == 0) return;
    taints.resize(values.size());
    taints[index] = std::max(taints[index], taint);
    tainted = true;
  }

  /// Sets `count` elements, `stride` apart, from adjacent ones.
  void set(DType type, Bytes from, int count, int index, int stride) {
    decode(type, from.data, count, values.data() + index, stride);
    if (greatestOf(from.taints, bytesOf(type, count)) == 0) return;
    for (int i = 0; i < count; ++i) taint(index + i * stride, from.taints[i * bitsOf(type) / 8]);
  }

  void gather(DType type, const Placement& placement, const WarpRegisters& from) {
    std::array<T, 256> held;
    int count = static_cast<int>(placement.registers.size()), bits = bitsOf(type);
    for (size_t lane = 0; lane < placement.lanes.size(); ++lane) {
      int origin = indexOf(placement.lanes[lane]);
      decode(type, from[lane].data, count, held.data());
      for (int i = 0; i < count; ++i) values[origin + indexOf(placement.registers[i])] = held[i];
      if (greatestOf(from[lane].taints, count * bits / 8) == 0) continue;
      for (int i = 0; i < count; ++i) taint(origin + indexOf(placement.registers[i]), from[lane].taints[i * bits / 8]);
    }
  }

  void scatter(DType type, const Placement& placement, const WarpRegisters& to) const {
    std::array<T, 256> held;
    int count = static_cast<int>(placement.registers.size()), size = bitsOf(type) / 8;
    for (size_t lane = 0; lane < placement.lanes.size(); ++lane) {
      int origin = indexOf(placement.lanes[lane]);
      for (int i = 0; i < count; ++i) held[i] = values[origin + indexOf(placement.registers[i])];
      if (size == sizeof(T)) {
        std::memcpy(to[lane].data, held.data(), count * sizeof(T));
      } else {
        for (int i = 0; i < count; ++i)
          storeElement(type, to[lane].data, i, fromFloat(type, static_cast<float>(held[i])));
      }
      std::memset(to[lane].taints, 0, count * size);
      for (int i = 0; tainted && i < count; ++i)
        std::memset(to[lane].taints + i * size, taints[origin + indexOf(placement.registers[i])], size);
    }
  }

  int indexOf(Placement::Element element) const { return element.row * columns + element.column; }
};

/// One warp's share of a matrix instruction. Sums are rounded to nearest, where tensor cores cut them.
template <class T>
struct Product {
  int m, n, k;
  Matrix<T> a{m, k}, b{k, n}, c{m, n};

  void compute(DType operandType) {
    if constexpr (std::is_same_v<T, float>) {
      if (operandType == DType::TF32)
        for (Matrix<T>* operand : {&a, &b})
          for (float& value : operand->values) value = truncateToTf32(value);
    }
    multiplyAdd(c.values.data(), a.values.data(), b.values.data(), m, n, k);
    if (!a.tainted && !b.tainted) return;
    std::vector<Taint> rows(m), columns(n);
    for (size_t i = 0; i < a.taints.size(); ++i) rows[i / k] = std::max(rows[i / k], a.taints[i]);
    for (size_t i = 0; i < b.taints.size(); ++i) columns[i % n] = std::max(columns[i % n], b.taints[i]);
    for (int i = 0; i < m * n; ++i) c.taint(i, std::max(rows[i / n], columns[i % n]));
  }
};

/// Calls `f` with a zeroed product that adds in the host type for `shape.cType`.
template <class F>
void withProduct(const MatrixShape& shape, int rows, F f) {
  if (shape.cType == DType::F64) return f(Product<double>{rows, shape.n, shape.k});
  if (isFloat(shape.cType)) return f(Product<float>{rows, shape.n, shape.k});
  f(Product<uint32_t>{rows, shape.n, shape.k});
}

/// The meaning of any warp-wide (regs c, regs a, regs b) instruction.
std::function<void(Machine&)> warpProduct(const MatrixShape& shape);

}  // namespace tlc::isa
