// Random kernels of scalar statements are valid at both levels of the IR. Run in lock step they give the meaning, and
// after the passes over Thread IR the simulator must give the same, with no race and no divergent barrier.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cstdlib>
#include <random>

#include "tlc/exec/Verify.h"
#include "tlc/ir/Text.h"
#include "tlc/isa/Table.h"
#include "tlc/passes/Pipeline.h"

namespace tlc {
namespace {

class KernelWriter {
 public:
  explicit KernelWriter(int seed) : random_(seed) {}

  std::string write() {
    text_ =
        "program name=\"random\":\n"
        "  param G: global int32[1024]\n"
        "  param Out: global int32[96]\n"
        "  kernel blocks=[bx: int32], grid=[1], thread=tx: int32, threads=96:\n"
        "    tile S: shared int32[1024]\n"
        "    alloc own: local int32[1]\n"
        "    own[0] = tx\n"
        "    for i in range(11):\n"
        "      S[min(i * 96 + tx, 1023)] = min(i * 96 + tx, 1023)\n";
    block(2, {"tx"}, false, 2 + below(5));
    return text_ + "    Out[tx] = own[0] + S[tx * 7] + G[1000 - tx]\n";
  }

 private:
  using Names = std::vector<std::string>;

  int below(size_t count) { return static_cast<int>(random_() % count); }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  std::string fresh() { return fmt::format("v{}", names_++); }
  void line(int depth, const std::string& text) {
    text_ += std::string(2 * static_cast<size_t>(depth), ' ') + text + "\n";
  }

  /// No two threads name the same element.
  std::string place(const std::string& lane = "") {
    std::string thread = among<const char*>({"tx", "tx", "tx", "(95 - tx)", "(tx ^ 5)", "(tx % 32 * 3 + tx // 32)"});
    std::string index = fmt::format("{} * {}", thread, lane.empty() ? among({1, 1, 2, 4}) : among({4, 4, 4, 2, 6}));
    index += fmt::format(" + {}", among({0, 0, 0, 1, 4, 96, 128}));
    if (!counters_.empty() && below(2)) index += fmt::format(" + {} * {}", counters_.back(), among({1, 4, 96}));
    return fmt::format("{}[{}{}]", below(2) ? "S" : "G", index, lane.empty() ? "" : " + " + lane);
  }

  std::string value(const Names& names, const std::string& lane = "") {
    switch (below(8)) {
      case 0: return "own[0]";
      case 1: return names[below(names.size())];
      case 2: return fmt::format("{}[{} % 1024]", below(2) ? "S" : "G", names[below(names.size())]);
      case 3: {
        std::string left = value(names, lane), op = among<const char*>({"+", "-", "*", "//", "%"}),
                    right = value(names, lane);
        return fmt::format("({} {} ({} % 64 * 2 - {}))", left, op, right, among({-1, 31}));
      }
      default: return place(lane);
    }
  }

  std::string condition(const Names& names) {
    if (below(3) == 0) return fmt::format("tx < {}", below(96));
    return fmt::format("{} % 3 != 0", value(names));
  }

  void lanes(int depth, const Names& names, const std::string& lane) {
    if (below(3) == 0) line(depth++, fmt::format("if tx * 4 + {} < {}:", lane, below(400)));
    for (int i = below(2); i < 2; ++i) {
      std::string target = below(4) ? place(lane) : "own[0]";
      line(depth, target + " = " + value(names, lane));
    }
  }

  void block(int depth, Names names, bool inLoop, int statements) {
    for (int i = 0; i < statements; ++i) {
      std::string name = fresh();
      auto inner = [&](bool loops) { block(depth + 1, names, loops, 1 + below(3)); };
      switch (below(depth > 4 ? 6 : 12)) {
        case 0:
          line(depth, fmt::format("{}: int32 = {}", name, value(names)));
          names.push_back(name);
          break;
        case 1: line(depth, "own[0] = own[0] * 3 + " + value(names)); break;
        case 2:
          line(depth, fmt::format("for {} in range(4), kind=vectorized:", name));
          lanes(depth + 1, names, name);
          break;
        case 6:
        case 7:
          line(depth, fmt::format("if {}:", condition(names)));
          inner(inLoop);
          if (below(3) == 0) line(depth, "else:"), inner(inLoop);
          break;
        case 8:
        case 9:
          line(depth, fmt::format("for {} in range({}):", name, below(2) ? "3" : value(names) + " % 4"));
          counters_.push_back(name);
          inner(true);
          counters_.pop_back();
          break;
        case 10:
          line(depth, fmt::format("if {}:", condition(names)));
          line(depth + 1, inLoop && below(4) ? among<const char*>({"break", "continue"}) : "return");
          break;
        case 11:
          if (depth == 2) {
            line(depth, among<const char*>(
                            {"threads count=64:", "threads first=64, count=32:", "threads first=8, count=40:"}));
            inner(false);
            break;
          }
          [[fallthrough]];
        default: {
          std::string target = place();
          line(depth, target + " = " + value(names));
        }
      }
    }
  }

  std::mt19937_64 random_;
  std::string text_;
  Names counters_;
  int names_ = 0;
};

TEST_CASE("random kernels keep their meaning in the simulator") {
  const char* asked = std::getenv("TLC_TEST_SEEDS");
  for (int seed = 0; seed < (asked ? std::stoi(asked) : 300); ++seed) {
    SourceSet sources;
    std::string text = KernelWriter(seed).write();
    INFO("seed ", seed, "\n", text);
    Program source = parseProgram(sources.add("random.tlir", text), &isa::findInstruction), lowered = source;
    lowered.level = Level::Thread;
    PipelineOptions options{.target = *findTarget(seed % 3 == 0 ? "gfx942" : "sm_90")};
    Diagnostics diagnostics;
    lowered = runPipeline(lowered, options, diagnostics);
    INFO(printProgram(lowered));
    REQUIRE_NOTHROW(verifyProgram(lowered));
    VerifyOptions checks{.run = {.target = options.target, .jobs = 1}};
    REQUIRE_NOTHROW(verify(source, &lowered, bindArguments(source, {}), checks, diagnostics));
  }
}

}  // namespace
}  // namespace tlc
