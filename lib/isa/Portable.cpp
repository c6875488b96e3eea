#include "tlc/isa/Portable.h"

#include <array>

#include "Rows.h"

namespace tlc::isa {
namespace {

/// PTX ISA, "shfl.sync": a lane whose source is out of range keeps its own value.
int sourceLane(Shuffle mode, int lane, int operand, int width) {
  int first = lane / width * width, last = first + width - 1;
  switch (mode) {
    case Shuffle::Index: return first + operand % width;
    case Shuffle::Xor: return (lane ^ operand) <= last ? lane ^ operand : lane;
    case Shuffle::Down: return lane + operand <= last ? lane + operand : lane;
    default: return lane - operand >= first ? lane - operand : lane;
  }
}

/// Moves a value of any type, a word at a time.
std::string moveWords(std::string_view copy, std::string_view move) {
  return fmt::format(
      "unsigned words[(sizeof value + 3) / 4] = {{}};\n{0}(words, &value, sizeof value);\n"
      "for (unsigned& word : words) word = {1};\n{0}(&value, words, sizeof value);\nreturn value;",
      copy, move);
}

/// The ballot of this thread's 32 lanes, which may be half of a wave. 33 is LLVM's code for "not equal".
std::string hipBallot(std::string_view predicate) {
  return fmt::format("(unsigned)(__builtin_amdgcn_uicmp({}, 0, 33) >> (self & 32)) & mask", predicate);
}

std::array<uint32_t, 4> philoxBlock(uint64_t seed, uint64_t sequence, uint64_t counter) {
  auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  std::array c{low(counter), low(counter >> 32), low(sequence), low(sequence >> 32)};
  uint32_t k0 = low(seed), k1 = low(seed >> 32);
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    uint64_t p = uint64_t{0xD2511F53} * c[0], q = uint64_t{0xCD9E8D57} * c[2];
    c = {low(q >> 32) ^ c[1] ^ k0, low(q), low(p >> 32) ^ c[3] ^ k1, low(p)};
  }
  return c;
}

std::string formatted(DType type, Bits bits) {
  if (isFloat(type)) return fmt::format("{:g}", toDouble(type, bits));
  return isSigned(type) ? std::to_string(static_cast<int64_t>(bits)) : std::to_string(bits);
}

const Instruction& numberedBarrier(bool waits) {
  std::string name = waits ? "bar.sync" : "bar.arrive";
  return intern(name, [&]() -> Instruction {
    return {.operands = {value("id", DType::I32), value("threads", DType::I32)},
            .issuer = Issuer::Warp,
            .synchronises = true,
            .ptx = name + " ${id}, ${threads};",
            .execute = [waits](Machine& m) {
              int lane = m.lanes().first();
              m.numberedBarrier(m.control(0, lane), m.control(1, lane), waits);
            }};
  });
}

}  // namespace

std::string hipPermute(std::string_view lane) {
  return moveWords("__builtin_memcpy", fmt::format("__builtin_amdgcn_ds_bpermute(({}) * 4, word)", lane));
}

const Instruction& shuffle(Shuffle mode, DType type) {
  struct Spelling {
    std::string_view name, cuda, hipSource;
  };
  static constexpr std::array<Spelling, 4> kModes{{
      {"index", "__shfl_sync", "first + (lane & (width - 1))"},
      {"xor", "__shfl_xor_sync", "(self ^ (lane & 31)) < first + width ? self ^ (lane & 31) : self"},
      {"down", "__shfl_down_sync", "self + (lane & 31) < first + width ? self + (lane & 31) : self"},
      {"up", "__shfl_up_sync", "self - (lane & 31) >= first ? self - (lane & 31) : self"},
  }};
  const Spelling& spelling = kModes[static_cast<size_t>(mode)];
  return intern(fmt::format("shuffle.{}.{}", spelling.name, nameOf(type)), [&]() -> Instruction {
    auto move = [&](std::string_view what) { return fmt::format("{}(mask, {}, lane, width)", spelling.cuda, what); };
    return {.operands = {value("value", type), value("lane", DType::I32), value("width", DType::I32),
                         value("mask", DType::U32)},
            .result = type,
            .issuer = Issuer::Warp,
            .perThread = true,
            .cuda = bitsOf(type) >= 32 ? "return " + move("value") + ";" : moveWords("memcpy", move("word")),
            .hip = fmt::format("{}int first = self & -width, from = {};\n{}", kHipLane, spelling.hipSource,
                               hipPermute("from")),
            .execute = eachLane([mode](Machine& m, int lane) {
              int64_t width = m.control(2, lane);
              if (!isPowerOfTwo(width) || width > 32)
                m.fault(lane, "shuffle-width", fmt::format("a shuffle's width is {}, not 1, 2, 4, 8, 16 or 32", width));
              Datum operand = m.value(1, lane);
              int source = sourceLane(mode, lane, static_cast<int>(operand.bits & 31), static_cast<int>(width));
              Datum moved = m.value(0, source);
              m.give(lane, {moved.bits, std::max(moved.taint, operand.taint)});
            })};
  });
}

const Instruction& vote(Vote mode) {
  std::string name = mode == Vote::Any ? "any" : mode == Vote::All ? "all" : "ballot";
  return intern("vote." + name, [&]() -> Instruction {
    return {.operands = {value("predicate", DType::Bool), value("mask", DType::U32)},
            .result = mode == Vote::Ballot ? DType::U32 : DType::Bool,
            .issuer = Issuer::Warp,
            .perThread = true,
            .cuda = fmt::format("return __{}_sync(mask, predicate);", name),
            .hip = fmt::format("{}return {};", kHipLane,
                               mode == Vote::All ? "!(" + hipBallot("!predicate") + ")" : hipBallot("predicate")),
            .execute = eachLane([mode](Machine& m, int lane) {
              LaneSet voters{m.lanes().mask & m.control(1, lane)};
              Datum ballot;
              for (int voter : voters) {
                Datum predicate = m.value(0, voter);
                ballot = {ballot.bits | predicate.bits << voter, std::max(ballot.taint, predicate.taint)};
              }
              if (mode != Vote::Ballot) ballot.bits = mode == Vote::Any ? ballot.bits != 0 : ballot.bits == voters.mask;
              m.give(lane, ballot);
            })};
  });
}

const Instruction& syncWarp() {
  return intern("sync.warp", []() -> Instruction {
    return {.operands = {value("mask", DType::U32)},
            .issuer = Issuer::Warp,
            .synchronises = true,
            .cuda = "__syncwarp(mask);",
            .hip =
                "__builtin_amdgcn_fence(__ATOMIC_RELEASE, \"wavefront\");\n__builtin_amdgcn_wave_barrier();\n"
                "__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, \"wavefront\");",
            .execute = [](Machine& m) {
              for (LaneSet left = m.lanes(); left.mask != 0;) {
                uint64_t party = left.mask & (m.control(0, left.first()) | uint64_t{1} << left.first());
                m.syncLanes({party});
                left.mask &= ~party;
              }
            }};
  });
}

const Instruction& syncAny() {
  return intern("sync.any", []() -> Instruction {
    return {.operands = {value("predicate", DType::Bool)},
            .result = DType::Bool,
            .issuer = Issuer::Block,
            .synchronises = true,
            .cuda = "return __syncthreads_or(predicate);",
            .execute = [](Machine& m) {
              bool any = false;
              for (int lane : m.lanes()) any |= m.control(0, lane) != 0;
              m.meet(Machine::Party::Threads, any);
            }};
  });
}

const Instruction& syncGrid() {
  // The driver gives a cooperative launch a workspace whose second word counts arrivals. They add up to 2^31.
  return intern("sync.grid", []() -> Instruction {
    return {.issuer = Issuer::Block,
            .synchronises = true,
            .cuda = R"(__syncthreads();
if (threadIdx.x == 0) {
  unsigned high, low;
  asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
  unsigned* arrived = (unsigned*)((unsigned long long)high << 32 | low) + 1;
  bool first = (blockIdx.x | blockIdx.y | blockIdx.z) == 0;
  __threadfence();
  unsigned before = atomicAdd(arrived, first ? 0x80000001u - gridDim.x * gridDim.y * gridDim.z : 1u);
  while (((before ^ *(volatile unsigned*)arrived) & 0x80000000u) == 0) {}
  __threadfence();
}
__syncthreads();)",
            .hip = "__attribute__((device)) void grid_sync() __asm(\"__ockl_grid_sync\");\ngrid_sync();",
            .execute = [](Machine& m) { m.meet(Machine::Party::Grid); }};
  });
}

const Instruction& barrierSync() { return numberedBarrier(true); }
const Instruction& barrierArrive() { return numberedBarrier(false); }

const Instruction& barrierAny() {
  return intern("bar.any", []() -> Instruction {
    return {.operands = {value("id", DType::I32), value("threads", DType::I32), value("predicate", DType::Bool)},
            .result = DType::Bool,
            .issuer = Issuer::Warp,
            .synchronises = true,
            .ptx =
                "{ .reg .pred mine, any; setp.ne.u32 mine, ${predicate}, 0; "
                "bar.red.or.pred any, ${id}, ${threads}, mine; selp.u32 ${result}, 1, 0, any; }",
            .execute = [](Machine& m) {
              bool any = false;
              for (int lane : m.lanes()) any |= m.control(2, lane) != 0;
              m.meet(Machine::Party::Threads, any);
            }};
  });
}

const Instruction& dot4() {
  return intern("dot4", []() -> Instruction {
    return {.operands = {value("a", DType::U32), value("b", DType::U32), value("c", DType::I32)},
            .result = DType::I32,
            .ptx = "dp4a.s32.s32 ${result}, ${a}, ${b}, ${c};",
            .hip =
                "#if defined(__GFX9__)\nreturn __builtin_amdgcn_sdot4(a, b, c, false);\n"
                "#elif defined(__GFX11__) || defined(__GFX12__)\n"
                "return __builtin_amdgcn_sudot4(true, a, true, b, c, false);\n#else\nunsigned sum = c;\n"
                "for (int i = 0; i < 32; i += 8) sum += (signed char)(a >> i) * (signed char)(b >> i);\nreturn "
                "sum;\n#endif",
            .execute = eachLane([](Machine& m, int lane) {
              Datum a = m.value(0, lane), b = m.value(1, lane), sum = m.value(2, lane);
              for (int i = 0; i < 32; i += 8) sum.bits += wrap(DType::I8, a.bits >> i) * wrap(DType::I8, b.bits >> i);
              m.give(lane, {wrap(DType::I32, sum.bits), std::max({a.taint, b.taint, sum.taint})});
            })};
  });
}

const Instruction& philox() {
  return intern("philox", []() -> Instruction {
    std::string body = R"(unsigned c0 = counter, c1 = counter >> 32, c2 = sequence, c3 = sequence >> 32;
unsigned k0 = seed, k1 = seed >> 32;
for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
  unsigned long long p = 0xD2511F53ull * c0, q = 0xCD9E8D57ull * c2;
  c0 = (unsigned)(q >> 32) ^ c1 ^ k0, c1 = q, c2 = (unsigned)(p >> 32) ^ c3 ^ k1, c3 = p;
}
return word & 2 ? (word & 1 ? c3 : c2) : (word & 1 ? c1 : c0);)";
    return {.operands = {value("seed", DType::U64), value("sequence", DType::U64), value("counter", DType::U64),
                         value("word", DType::I32)},
            .result = DType::U32,
            .cuda = body,
            .hip = body,
            .execute = eachLane([](Machine& m, int lane) {
              Datum seed = m.value(0, lane), sequence = m.value(1, lane), counter = m.value(2, lane);
              Datum word = m.value(3, lane);
              m.give(lane, {philoxBlock(seed.bits, sequence.bits, counter.bits)[word.bits & 3],
                            std::max({seed.taint, sequence.taint, counter.taint, word.taint})});
            })};
  });
}

const Instruction& print() {
  return intern("print", []() -> Instruction {
    return {.variadic = true, .execute = eachLane([](Machine& m, int lane) {
                                std::string line = m.text();
                                size_t at = 0;
                                for (int i = 0; i < m.operandCount(); ++i) {
                                  at = line.find("{}", at);
                                  if (at == std::string::npos) break;
                                  line.replace(at, 2, formatted(m.typeOf(i), m.value(i, lane).bits));
                                }
                                m.print(line);
                              })};
  });
}

const Instruction& assertion() {
  return intern("assert", []() -> Instruction {
    return {.operands = {value("condition", DType::Bool)},
            .execute = eachLane([](Machine& m, int lane) {
              if (!m.control(0, lane))
                m.fault(lane, "device-assert", "an assertion failed" + (m.text().empty() ? "" : ": " + m.text()));
            })};
  });
}

const Instruction& assumption() {
  return intern("assume", []() -> Instruction {
    return {.operands = {value("condition", DType::Bool)},
            .cuda = "__builtin_assume(condition);",
            .hip = "__builtin_assume(condition);",
            .execute = eachLane([](Machine& m, int lane) {
              if (!m.control(0, lane)) m.fault(lane, "false-assumption", "what is assumed here does not hold");
            })};
  });
}

const Instruction& external(std::optional<DType> result) {
  return intern(result ? fmt::format("external.{}", nameOf(*result)) : "external", [&]() -> Instruction {
    return {.result = result, .variadic = true, .perThread = true, .execute = [](Machine& m) {
              m.fault(m.lanes().first(), "external-call",
                      fmt::format("'{}' is an external function, which only the device can run", m.text()));
            }};
  });
}

const Instruction& beginBlock() {
  return intern("begin_block", []() -> Instruction {
    return {.operands = {value("x", DType::I32), value("y", DType::I32), value("z", DType::I32)},
            .execute = [](Machine& m) {
              int lane = m.lanes().first();
              m.beginBlock({m.control(0, lane), m.control(1, lane), m.control(2, lane)});
            }};
  });
}

const Instruction& operationMark() {
  return intern("mark", []() -> Instruction { return {.execute = [](Machine&) {}}; });
}

}  // namespace tlc::isa
