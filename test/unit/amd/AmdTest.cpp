#include <doctest/doctest.h>
#include <fmt/core.h>

#include <fstream>
#include <set>

#include "tlc/isa/Table.h"
#include "tlc/target/Banks.h"

namespace tlc {
namespace {

/// As a line of layouts.txt has it, transposed: rows give their operands to the hardware in the other order.
std::string figureOf(const Layout& layout) {
  auto at = [&](int64_t lane, int64_t slot) {
    Shape element = layout.elementAt(2, lane, slot);
    return fmt::format(" {},{}", element[1], element[0]);
  };
  std::string text;
  for (int64_t slot = 0; slot < layout.size(Hardware::Register); ++slot) text += at(0, slot);
  text += " |";
  for (int64_t lane = 1; lane < layout.size(Hardware::Thread); lane *= 2) text += at(lane, 0);
  return text;
}

/// The vendor's name for the row, or for the one of its shape that the figures have.
std::string vendorName(const Target& target, const MatrixShape& shape) {
  bool bytes = bitsOf(shape.aType) == 8 || shape.k == 32, integer = shape.cType == DType::I32;
  std::string type = bytes                        ? (integer ? "i8" : "fp8_fp8")
                     : shape.aType == DType::BF16 ? "bf16"
                                                  : fmt::format("f{}", bitsOf(shape.aType));
  std::string size = fmt::format("{}{}_16x16x{}", integer ? 'i' : 'f', bitsOf(shape.cType), shape.k);
  if (target.lanes == 32)
    return fmt::format("rdna{} v_wmma_{}_{}", target.generation < 0x1200 ? 3 : 4, size, integer ? "iu8" : type);
  if (target.generation == 0x90A) return fmt::format("cdna2 v_mfma_{}{}{}", size, type, type == "bf16" ? "_1k" : "");
  return fmt::format("cdna3 v_mfma_{}_{}", size, type);
}

TEST_CASE("every matrix row has the vendor's layouts") {
  std::set<std::string> figures, matched;
  std::ifstream file(LAYOUTS);
  for (std::string line; std::getline(file, line);)
    if (!line.starts_with('#')) figures.insert(line);
  REQUIRE(figures.size() == 54);
  for (const Target& target : allTargets()) {
    if (target.platform != Platform::Hip) continue;
    for (const Instruction* row : isa::matrixInstructions(target)) {
      const MatrixShape& shape = *row->matrix;
      CHECK(row->hip.find(shape.cType == DType::I32 && target.lanes == 32 ? ", y, " : "(y, x, sum") !=
            std::string::npos);
      for (const auto& [operand, layout] : {std::pair{" A", *shape.b}, {" B", *shape.a}, {" D", shape.c}}) {
        std::string line = vendorName(target, shape) + operand + figureOf(layout);
        INFO(row->name, ": ", line);
        CHECK(figures.contains(line));
        matched.insert(line);
      }
    }
  }
  CHECK(matched == figures);
}

TEST_CASE("bank conflicts follow each target's phases") {
  auto conflicts = [](const char* target, int bytes, bool writes, auto addressOf) {
    BankAccess access{.bytes = bytes, .writes = writes};
    for (int lane = 0; lane < 32; ++lane) access.addresses[lane] = addressOf(lane);
    return bankConflicts(*findTarget(target), access);
  };
  for (const char* target : {"sm_90", "gfx942", "gfx950", "gfx1100", "gfx1201"}) {
    for (int bytes : {2, 4, 8, 16}) {
      CHECK(conflicts(target, bytes, false, [&](int lane) { return lane * bytes; }) == 0);
      CHECK(conflicts(target, bytes, false, [](int) { return 64; }) == 0);
    }
    CHECK(conflicts(target, 4, false, [](int lane) { return lane * 256; }) == 31);
  }
  CHECK(conflicts("gfx942", 4, false, [](int lane) { return lane * 8; }) == 1);
  CHECK(conflicts("gfx950", 4, false, [](int lane) { return lane * 8; }) == 0);
  auto two = [](int other) { return [=](int lane) { return lane == 0 ? 0 : lane == other ? 256 : -1; }; };
  CHECK(conflicts("gfx942", 16, false, two(20)) == 1);
  CHECK(conflicts("gfx942", 16, false, two(4)) == 0);
  CHECK(conflicts("gfx942", 16, true, two(4)) == 1);
  CHECK(conflicts("gfx950", 16, false, two(12)) == 1);
  CHECK(conflicts("gfx1201", 16, false, two(20)) == 0);
}

}  // namespace
}  // namespace tlc
