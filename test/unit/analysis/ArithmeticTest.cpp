#include "tlc/analysis/Arithmetic.h"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cstdlib>
#include <random>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Ops.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

std::string show(const Expr& expr) {
  if (expr.is(Op::Var)) return expr.name();
  if (expr.is(Op::Const)) return fmt::format("{}", static_cast<int64_t>(expr.bits()));
  std::string text = fmt::format("{}.{}(", infoOf(expr.op()).name, nameOf(expr.type()));
  for (const Expr& arg : expr.args()) text += show(arg) + (&arg == &expr.args().back() ? "" : ", ");
  return text + ")";
}

Expr wide(const Expr& expr) { return cast(DType::I64, expr); }

struct Scene {
  Expr n = makeVar("n"), bx = makeVar("bx"), t = makeVar("t"), r = makeVar("r"), v = makeVar("v");
  Expr x = load(makeBuffer("X", DType::I32, Scope::Global, {1}), {makeInt(0)});
  Facts facts;

  Scene() {
    facts.bindRange(n, {0, maxSize(DType::I32)});
    facts.bindIndex(bx, (n + 127) / 128);
    facts.bindIndex(t, makeInt(128));
    facts.bindIndex(r, makeInt(4));
    facts.bindIndex(v, makeInt(8));
  }
  void expect(const Expr& input, const Expr& output) const { CHECK(show(facts.simplify(input)) == show(output)); }
};

TEST_CASE_FIXTURE(Scene, "digits have one form") {
  expect((t / 32 * 16 + t % 32 / 4 + r * 64) % 8, t / 4 % 8);
  expect(t / 8 * 8 + t % 8, t);
  expect(t % 4 + t / 4 % 8 * 4 + t / 32 * 32, t);
  expect(t / 32 % 4, t / 32);
  expect((r * 1024 + t * 8 + v) / 64, t / 8 + r * 16);
  expect((r * 1024 + t * 8 + v) % 64, t % 8 * 8 + v);
  expect((r * 96 + t * 8 + v) / 64, (t + r * 12) / 8);
  expect(apply(Op::BitAnd, {apply(Op::Shr, {t, makeInt(2)}), makeInt(7)}), t / 4 % 8);
  expect(3 + v + t * 8 + bx * 1024, bx * 1024 + t * 8 + v + 3);
  expect((r * 64 + t % 8 * 8 + v) ^ t / 16 * 8, facts.simplify(t % 8 ^ t / 16) * 8 + r * 64 + v);
  expect(wide(bx * 128 + t) / 128, wide(bx));
  expect((wide(r) * wide(n) + wide(bx)) / wide(n), wide(r));
}

TEST_CASE_FIXTURE(Scene, "a comparison loses the parts that cannot decide it") {
  expect(less(8 * t + r, 1000), less(t, 125));
  expect(lessEqual(0, 8 * x + v), lessEqual(0, x * 8));
  CHECK(!uses(facts.simplify(less(8 * x + v, 8 * n)), v));
  CHECK(uses(facts.simplify(less(8 * t + v, n)), v));
  facts.assume(equal(n % 8, 0));
  expect(less(8 * t + v, n), less(t * 8, n));
  CHECK(!uses(facts.simplify(less(wide(x * 128 + t * 8 + v), wide(n))), v));
}

TEST_CASE_FIXTURE(Scene, "symbolic bounds") {
  CHECK(facts.proves(less(bx * 128, n)));
  CHECK(!facts.proves(less(bx * 128 + t, n)));
  CHECK(!facts.mayWrap(bx * 128 + t));
  CHECK(facts.mayWrap(bx * 256));
  Expr i = makeVar("i");
  facts.bindIndex(i, minimum(n - bx * 128, 128));
  CHECK(facts.proves(both(less(bx * 128 + i, n), less(i, 128))));
  facts.assume(equal(n % 128, 0));
  CHECK(facts.proves(less(bx * 128 + t, n)));
  facts.assume(less(x, 4));
  CHECK(!facts.proves(less(x, 4)));
}

TEST_CASE_FIXTURE(Scene, "blocks lose what is decided or unused") {
  Buffer out = makeBuffer("Out", DType::I32, Scope::Global, {128});
  Expr i = makeVar("i"), unused = makeVar("unused");
  Block store{{Let{unused, t + 1}, {}}, {Store{addressOf(out, {t + i}), i}, {}}};
  Block block = simplify({{For{i, makeInt(1), {{If{less(t, 128), store, {{Sync{}, {}}}}, {}}}}, {}}}, facts);
  REQUIRE(block.size() == 1);
  CHECK(block[0].as<Store>()->place == addressOf(out, {t}));
  CHECK(writes(block, out));
  CHECK(!reads(block, out));
}

/// Random variables, facts about them that hold at one random point, and random expressions to evaluate there.
class RandomScene {
 public:
  explicit RandomScene(int seed) : random_(seed) {
    for (int i = 0; i < 6; ++i) addVariable(fmt::format("v{}", i));
    for (int64_t i = below(4); i > 0; --i) {
      Expr condition = boolean(2);
      facts.assume(isTrue(valueOf(condition)) ? condition : negate(condition));
    }
  }

  Expr valueOf(const Expr& expr) const { return substitute(expr, point_); }
  DType type() {
    constexpr DType kTypes[] = {DType::I32, DType::I32, DType::I32, DType::I32, DType::I64,
                                DType::I64, DType::U32, DType::U64, DType::I8,  DType::U16};
    return kTypes[below(std::size(kTypes))];
  }

  Expr integer(DType as, int depth) {
    if (depth == 0 || below(10) == 0)
      return vars_.empty() || below(5) == 0 ? constant(as) : cast(as, vars_[below(vars_.size())]);
    auto sub = [&] { return integer(as, depth - 1); };
    constexpr Op kByConstant[] = {Op::Mul,      Op::Mul,      Op::FloorDiv, Op::FloorDiv, Op::FloorMod,
                                  Op::FloorMod, Op::TruncDiv, Op::TruncMod, Op::BitAnd};
    constexpr Op kBinary[] = {Op::Sub,      Op::Sub,      Op::Mul,    Op::Min,    Op::Max,   Op::FloorDiv, Op::FloorMod,
                              Op::TruncDiv, Op::TruncMod, Op::BitXor, Op::BitXor, Op::BitOr, Op::BitAnd,   Op::Shr};
    constexpr Op kUnary[] = {Op::Neg, Op::Abs, Op::BitNot, Op::Popcount};
    switch (below(16)) {
      case 0: return cast(as, integer(type(), depth - 1));
      case 1: return apply(Op::Select, {boolean(depth - 1), sub(), sub()});
      case 2: return apply(kUnary[below(std::size(kUnary))], {sub()});
      case 3: return apply(below(2) ? Op::Shl : Op::Shr, {sub(), makeInt(below(below(4) ? 6 : bitsOf(as)), as)});
      case 4:
      case 5:
      case 6: return apply(kBinary[below(std::size(kBinary))], {sub(), sub()});
      case 7: {
        Expr base = sub(), radix = constant(as);
        return base / radix * radix + base % radix;
      }
      case 8:
      case 9:
      case 10: return apply(Op::Add, {apply(Op::Mul, {sub(), constant(as)}), sub()});
      case 11: return apply(Op::Add, {sub(), sub()});
      default: return apply(kByConstant[below(std::size(kByConstant))], {sub(), constant(as)});
    }
  }

  Expr boolean(int depth) {
    if (depth > 0 && below(4) == 0) return apply(below(2) ? Op::And : Op::Or, {boolean(depth - 1), boolean(depth - 1)});
    if (depth > 0 && below(8) == 0) return negate(boolean(depth - 1));
    constexpr Op kComparisons[] = {Op::Lt, Op::Lt, Op::Le, Op::Eq, Op::Ne};
    DType as = type();
    Expr left = integer(as, depth);
    // A constant next to the value makes errors of one visible.
    Expr right = below(3) == 0 ? valueOf(left) + makeInt(below(3) - 1, as) : integer(as, below(depth + 1));
    if (below(2)) std::swap(left, right);
    return apply(kComparisons[below(std::size(kComparisons))], {left, right});
  }

  Facts facts;

 private:
  int64_t below(uint64_t count) { return static_cast<int64_t>(random_() % count); }
  int64_t within(int64_t count) { return below(3) == 0 ? (below(2) ? 0 : count - 1) : below(count); }

  Expr constant(DType as) {
    switch (below(12)) {
      case 0: return makeConst(as, (uint64_t{1} << below(64)) - below(2));
      case 1: return makeConst(as, -below(20));
      case 2:
      case 3: return makeConst(as, below(13));
      case 4: return makeConst(as, 3 << below(6));
      case 5: return makeConst(as, ((1 << below(5)) - 1) << below(4));
      default: return makeConst(as, 1 << below(8));
    }
  }

  void addVariable(const std::string& name) {
    DType as = below(3) ? DType::I32 : type();
    Expr var = makeVar(name, as), value = makeConst(as, below(2) ? random_() : maxValue(as) + below(9) - 4);
    int64_t kind = below(8);
    Expr source = kind < 4 ? constant(as) : integer(as, 2);
    if (int64_t extent = *asInt(valueOf(source)); kind < 6 && extent > 0) {
      facts.bindIndex(var, source);
      value = makeInt(within(extent), as);
    } else if (kind == 6) {
      facts.bindValue(var, source);
      value = valueOf(source);
    }
    point_[var] = value;
    vars_.push_back(var);
    if (Expr aligned = equal(var % makeInt(2 + 2 * below(4), as), 0); isTrue(valueOf(aligned))) facts.assume(aligned);
  }

  std::mt19937_64 random_;
  std::vector<Expr> vars_;
  ExprMap point_;
};

void checkInteger(const RandomScene& scene, const Expr& expr) {
  const Facts& facts = scene.facts;
  Expr value = scene.valueOf(expr), simple = facts.simplify(expr);
  INFO(show(expr), "  =>  ", show(simple));
  REQUIRE(scene.valueOf(simple) == value);
  if (expr.type() == DType::Bool || (expr.type() == DType::U64 && *asInt(value) < 0)) return;
  int64_t number = *asInt(value), divisor = facts.divisor(expr);
  Range range = facts.range(expr);
  REQUIRE((range.min <= number && number <= range.max));
  REQUIRE((divisor == 0 ? number : number % divisor) == 0);

  LinearForm form = facts.linear(expr);
  uint64_t total = form.constant;
  for (const auto& [atom, coefficient] : form.parts) total += scene.valueOf(atom).bits() * coefficient;
  REQUIRE(makeConst(expr.type(), total) == value);
  if (bitsOf(expr.type()) < 64 && (expr.is(Op::Add) || expr.is(Op::Mul)) && !facts.mayWrap(expr))
    REQUIRE(isInt(scene.valueOf(apply(expr.op(), {wide(expr.arg(0)), wide(expr.arg(1))})), number));
}

TEST_CASE("random expressions keep their values") {
  const char* asked = std::getenv("TLC_TEST_SEEDS");
  for (int seed = 0; seed < (asked ? std::stoi(asked) : 1500); ++seed) {
    CAPTURE(seed);
    RandomScene scene(seed);
    for (int i = 0; i < 12; ++i)
      checkInteger(scene, i % 3 == 0 ? scene.boolean(i / 3) : scene.integer(scene.type(), 2 + i / 4));
  }
}

}  // namespace
}  // namespace tlc
