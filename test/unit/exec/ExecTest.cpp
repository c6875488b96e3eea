#include <doctest/doctest.h>

#include <array>
#include <bit>
#include <cmath>

#include "../../../lib/exec/Lanes.h"
#include "../../../lib/exec/Random.h"
#include "tlc/exec/Verify.h"
#include "tlc/ir/Ops.h"
#include "tlc/ir/Text.h"
#include "tlc/isa/Numbers.h"
#include "tlc/isa/Table.h"

namespace tlc {
namespace {

struct Fixture {
  Program parse(const std::string& text) {
    return parseProgram(sources.add("test.tlir", text),
                        [](std::string_view name) { return isa::findInstruction(name); });
  }

  /// Four blocks that each run `body` on 64 elements.
  Program elementwise(const std::string& body, const std::string& type = "float32") {
    return parse(fmt::format(R"(program name="f":
  param X: global float32[256]
  param Y: global {}[256], result=0
  kernel blocks=[bx: int32], grid=[4], thread=tx: int32:
    for j in parallel(64):
      i: int32 = bx * 64 + j
      {}
)",
                             type, body));
  }

  /// The error's message, or the summary.
  std::string verdict(const Program& source, const std::vector<Stage>& stages) {
    try {
      return verifyEach(source, stages, bindArguments(source, {}), options, diagnostics);
    } catch (const Error& error) {
      return error.what();
    }
  }

  SourceSet sources;
  Diagnostics diagnostics;
  VerifyOptions options{.run = {.target = *findTarget("sm_90")}};
};

bool says(const std::string& text, std::string_view words) { return text.find(words) != std::string::npos; }

TEST_CASE("the quick lane functions agree with the table of operations") {
  exec::Random random{1};
  auto draw = [&](DType type) { return wrap(type, random.below(3) ? random.next() : random.below(5) - 2); };
  auto same = [](DType type, Bits a, Bits b) {
    return a == b || (std::isnan(toDouble(type, a)) && std::isnan(toDouble(type, b)));
  };
  auto runLane = [](const exec::Arithmetic& how, const std::array<Bits, 3>& operands) {
    constexpr std::array<uint16_t, 1> kLane{0};
    Bits result = 0;
    exec::laneFunction(how)(how, {kLane}, &result, &operands[0], &operands[1], &operands[2]);
    return result;
  };
  for (DType type : allDTypes()) {
    for (int trial = 0; trial < 300; ++trial) {
      std::array operands{draw(type), draw(type), draw(type)};
      for (DType to : allDTypes())
        if (!same(to, runLane({Op::Cast, type, to}, operands), convert(type, to, operands[0])))
          FAIL(nameOf(type), " to ", nameOf(to), " of ", operands[0]);
      for (const OpInfo& info : allOps().subspan(static_cast<size_t>(Op::And))) {
        using enum OpInfo::Takes;
        if (info.takes == Bools ? type != DType::Bool
                                : info.takes != Anything && (info.takes == Floats) != isFloat(type))
          continue;
        Bits expected = evaluate(info.op, type, std::span(operands).first(info.arity));
        if (!same(info.givesBool ? DType::Bool : type, runLane({info.op, type}, operands), expected))
          FAIL(info.name, " of ", nameOf(type), " ", operands[0], ", ", operands[1]);
      }
    }
  }
}

TEST_CASE("halves round as a cast does, at every tie") {
  for (DType type : {DType::F16, DType::BF16}) {
    for (Bits bits = 0; bits <= maxValue(type); ++bits) {
      double value = toDouble(type, bits), step = bits == 0 ? 0 : value - toDouble(type, bits - 1);
      auto tie = static_cast<float>(value + step / 2);
      for (float near : {tie, -tie, std::nextafter(tie, 0.0F)})
        if (fromFloat(type, near) != fromDouble(type, near)) FAIL(nameOf(type), " of ", near);
    }
  }
}

TEST_CASE("every row has a meaning, and is found by its name") {
  for (const Instruction* row : isa::allInstructions())
    if (!row->execute || isa::findInstruction(row->name) != row) FAIL(row->name);
}

TEST_CASE_FIXTURE(Fixture, "a comparison allows rounding, and nothing else") {
  Program source = elementwise("Y[i] = X[i] / 3.0");
  auto after = [&](const std::string& body) {
    return verdict(source, {{"first", source}, {"second", elementwise(body)}, {"third", source}});
  };
  CHECK(says(after("Y[i] = X[i] * 0.33333334"), "the answer is the same after each of 3 passes"));
  CHECK(says(after("Y[i] = X[i] * 0.3333"), "after the pass 'second': Y["));
  CHECK(says(after("Y[i] = X[select(i == 200, 0, i)] / 3.0"), "1 of 256 elements differ"));
  CHECK(says(after("if i < 255:\n        Y[i] = X[i] / 3.0"), "Y[255] is not written in the simulator"));

  source = elementwise("Y[i] = i * 1000", "int32");
  CHECK(says(verdict(source, {{"only", elementwise("Y[i] = i * 1000 + i // 255", "int32")}}), "Y[255] is 255001"));
}

TEST_CASE_FIXTURE(Fixture, "the device is compared too") {
  Program source = elementwise("Y[i] = X[i] * 2.0");
  Arguments arguments = bindArguments(source, {});
  options.device = clone(arguments);
  run(source, *options.device, options.run);
  CHECK(says(verify(source, nullptr, arguments, options, diagnostics), "100% compared"));
  (*options.device)[1].bytes.data()[4 * 77 + 2] ^= 1;
  CHECK_THROWS_WITH(verify(source, nullptr, arguments, options, diagnostics), doctest::Contains("Y[77] is"));
}

TEST_CASE_FIXTURE(Fixture, "sizes come from inputs, or are ragged and meet the requirements") {
  Program program = parse(R"(program name="f", requirements=[(m: int32) % 8 == 0]:
  param X: global float32[(n: int32) + 1, m]
  param Index: global int32[5]
  param kind=size, var=n
  param kind=size, var=m
)");
  Arguments arguments = bindArguments(program, {});
  CHECK(arguments[2].value == 203);
  CHECK(arguments[3].value == 136);
  for (int i = 0; i < 5; ++i) CHECK(loadElement(DType::I32, arguments[1].bytes.data(), i) < 5);

  Inputs inputs{.tensors = {{"X", {DType::F32, {4, 16}, Storage(256)}}}};
  CHECK(bindArguments(program, inputs)[2].value == 3);
  inputs.scalars["n"] = "4";
  CHECK_THROWS_WITH(bindArguments(program, inputs), "the input 'X' is float32[4, 16], but must be float32[5, 16]");
  CHECK_THROWS_WITH(bindArguments(program, {.scalars = {{"m", "9"}}}),
                    doctest::Contains("do not meet the requirement"));
  CHECK_THROWS_WITH(bindArguments(program, {.scalars = {{"m", "x"}}}), "the input 'm' is no int32: 'x'");
}

TEST_CASE_FIXTURE(Fixture, "bank conflicts and scattered accesses are counted by line") {
  Program program = parse(R"(program name="f", level=thread:
  param X: global float32[1024]
  kernel blocks=[bx: int32], grid=[1], thread=tx: int32, threads=32:
    tile S: shared float32[1024]
    S[tx] = X[tx]
    S[tx * 32] = X[tx * 2]
)");
  std::vector<LineTraffic> lines = measureTraffic(program, bindArguments(program, {}), options.run);
  REQUIRE(lines.size() == 2);
  auto counts = [](const LineTraffic& line) {
    return Shape{line.sharedPasses, line.idealSharedPasses, line.globalSectors, line.idealGlobalSectors};
  };
  CHECK(counts(lines[0]) == Shape{1, 1, 4, 4});
  CHECK(counts(lines[1]) == Shape{32, 1, 8, 4});
}

}  // namespace
}  // namespace tlc
