// Computes adjacent 16-bit registers a pair at a time:
//
//     for v in range(8): h[v] = float16(f[v])   =>   for p in range(4): pack.f16(&h[2 * p], f[2 * p], f[2 * p + 1])
//     for v in range(8): h[v] = g[v] * scale    =>   for p in range(4): h2[p] = mul.f16x2(g2[p], both(scale))
//
// Small integers become floats with no conversion: as the low bits of the mantissa of 1024.0 they read as 1024 more,
// which is then subtracted. Every step is exact, so the results keep their bits.

#include "PackPairs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Pairs.h"

namespace tlc::thread_ir {
namespace {

/// The longest loop that is written out pair by pair.
constexpr int64_t kMostUnrolled = 32;

using Pair = std::array<Expr, 2>;

bool isHalf(DType type) { return type == DType::F16 || type == DType::BF16; }
bool roundsFloat(const Expr& expr) { return expr.is(Op::Cast) && expr.arg(0).type() == DType::F32; }
bool convertsInteger(const Expr& expr) { return expr.is(Op::Cast) && isInteger(expr.arg(0).type()); }
bool hasPairForm(const Expr& expr) {
  return expr.is(Op::Add) || expr.is(Op::Sub) || expr.is(Op::Mul) || expr.is(Op::Min) || expr.is(Op::Max);
}

Expr word(uint64_t bits) { return makeConst(DType::U32, bits); }
Expr join(const Expr& low, const Expr& high) {
  return apply(Op::BitOr, {cast(DType::U32, low), apply(Op::Shl, {cast(DType::U32, high), word(16)})});
}
Expr joinFloats(const Pair& halves) { return join(bitcast(DType::U16, halves[0]), bitcast(DType::U16, halves[1])); }

/// Whether the store fills an even run of 16-bit registers, which the loop touches nowhere else.
bool fillsPairs(const Store& store, const Lanes& lanes) {
  const Buffer& buffer = store.place.buffer();
  return buffer->scope == Scope::Local && isHalf(buffer->type) && lanes.startOf(store.place.arg(0), 2) &&
         std::ranges::all_of(lanes.accesses, [&](const auto& entry) {
           const Access& access = entry.second;
           return storageOf(access.buffer) != storageOf(buffer) ||
                  (access.buffer == buffer && access.origin == store.place.args());
         });
}

/// Writes the code for two adjacent iterations.
class PairWriter {
 public:
  PairWriter(const Lanes& lanes, DType type, SourceLoc loc) : lanes_(lanes), type_(type), loc_(loc) {}

  Block write(const Store& store, const Expr& pair, const Facts& facts) {
    pair_ = pair, facts_ = &facts;
    Expr value = compute(store.value);
    block_.emplace_back(Store{wordAt(store.place), value}, loc_);
    return std::exchange(block_, {});
  }

  /// Whether anything was cheaper than two scalar operations.
  bool gains = false;

 private:
  Pair split(const Expr& expr) const { return {lanes_.at(expr, pair_ * 2), lanes_.at(expr, pair_ * 2 + 1)}; }

  /// The Address of the register that holds a place's pair.
  Expr wordAt(const Expr& place) {
    Buffer storage = storageOf(place.buffer());
    auto view = std::ranges::find(views_, storage, [](const Buffer& buffer) { return buffer->base; });
    if (view == views_.end()) {
      Expr words = makeInt(bytesOf(storage->type, product(staticShape(storage))) / 4);
      view = views_.insert(view, makeBuffer({.name = storage->name + "_pairs",
                                             .type = DType::U32,
                                             .scope = Scope::Local,
                                             .shape = {words},
                                             .base = storage,
                                             .loc = loc_}));
    }
    return addressOf(*view, {facts_->simplify(split(place.arg(0))[0] / 2)});
  }

  Expr emit(Op op, const Expr& a, const Expr& b) {
    gains = true;
    Expr result = makeVar("pair", DType::U32);
    block_.emplace_back(Call{&isa::pairArithmetic(op, type_), {a, b}, result}, loc_);
    return result;
  }

  Expr compute(const Expr& expr) {
    if (!uses(expr, lanes_.loop.var)) return joinFloats({expr, expr});
    if (expr.is(Op::Load) && expr.buffer()->scope == Scope::Local && lanes_.startOf(expr.arg(0), 2))
      return load(wordAt(expr));
    if (hasPairForm(expr)) {
      Expr left = compute(expr.arg(0));
      return emit(expr.op(), left, compute(expr.arg(1)));
    }
    if (Expr converted = convertsInteger(expr) ? convert(split(expr.arg(0))) : Expr()) return converted;
    if (!roundsFloat(expr)) return joinFloats(split(expr));
    Expr rounded = addressOf(makeBuffer("rounded", DType::U32, Scope::Local, {1}, loc_), {makeInt(0)});
    Pair wide = split(expr.arg(0));
    append(block_, {{Alloc{rounded.buffer()}, loc_}, {Call{&isa::packPair(type_), {rounded, wide[0], wide[1]}}, loc_}});
    return load(rounded);
  }

  /// Each integer is a field that differs between the two, plus a rest. Null if either is too wide for the mantissa.
  Expr convert(const Pair& integers) {
    if (bitsOf(integers[0].type()) > 32) return {};
    int mantissa = mantissaBits(type_);
    std::array forms{facts_->linear(cast(DType::I64, integers[0])), facts_->linear(cast(DType::I64, integers[1]))};
    Pair fields, rests;
    for (size_t lane : {0, 1}) {
      Expr field = makeInt(0), rest = makeInt(forms[lane].constant);
      for (const auto& [atom, coefficient] : forms[lane].parts) {
        Expr& sum = forms[1 - lane].coefficientOf(atom) == coefficient ? rest : field;
        sum = sum + cast(DType::I64, atom) * coefficient;
      }
      Range range = facts_->range(field);
      if (range.max - range.min >= 1 << mantissa) return {};
      fields[lane] = facts_->simplify(cast(DType::I32, field - range.min));
      rests[lane] = rest + range.min;
    }
    auto [bits, highOffset] = gather(fields);
    Pair biases, bases;
    for (size_t lane : {0, 1}) {
      int64_t base = int64_t{1} << (mantissa - (lane == 1 ? highOffset : 0));
      Range bias = facts_->range(base - rests[lane]);
      if (std::max(-bias.min, bias.max) > 2 << mantissa) return {};
      bases[lane] = makeNumber(static_cast<double>(base), type_);
      biases[lane] = cast(type_, facts_->simplify(cast(DType::I32, base - rests[lane])));
    }
    Expr bias = joinFloats(biases), lack = facts_->simplify(cast(DType::I32, 0 - rests[0]));
    if (Range range = facts_->range(lack); range.min >= 0 && range.max > range.min && range.max < 1 << mantissa &&
                                           facts_->proves(equal(rests[0], rests[1]))) {
      // A zero point that fits the mantissa needs no conversion either.
      bias = cast(DType::U32, lack) * 0x10001 + joinFloats({bases[0], bases[0]});
      if (highOffset != 0) bias = emit(Op::Add, bias, joinFloats({makeNumber(0, type_), bases[1] - bases[0]}));
    }
    if (!bits.is(Op::BitAnd)) return emit(Op::Sub, bits + joinFloats(bases), bias);
    Expr biased = makeVar("biased", DType::U32);
    block_.emplace_back(Call{&isa::maskAndSet(), {bits.arg(0), bits.arg(1), joinFloats(bases)}, biased}, loc_);
    return emit(Op::Sub, biased, bias);
  }

  /// Puts a field in each half of a word, and says at which bit of its half the second one starts. Neighbours in one
  /// integer need not move: both halves get a copy of it, and a mask does the rest.
  std::pair<Expr, int> gather(const Pair& fields) {
    DigitOf low = asDigit(fields[0]), high = asDigit(fields[1]);
    int64_t ratio = high.divisor / low.divisor, count = facts_->range(fields[1]).max + 1;
    bool neighbours = low.base == high.base && isPowerOfTwo(low.divisor) && isPowerOfTwo(high.divisor) &&
                      isPowerOfTwo(low.modulus) && low.modulus <= ratio && isPowerOfTwo(count) &&
                      (high.modulus == count || (high.modulus == 0 && facts_->range(low.base).min >= 0)) &&
                      ratio * count <= 1 << mantissaBits(type_);
    if (!neighbours) return {join(fields[0], fields[1]), 0};
    Expr copies = low.divisor == 1 && ratio * count <= 256 ? copiesOfByte(low.base) : Expr();
    if (!copies) copies = cast(DType::U32, facts_->simplify(low.base / low.divisor % (ratio * count))) * 0x10001;
    return {apply(Op::BitAnd, {copies, word((low.modulus - 1) | (count - 1) * ratio << 16)}),
            std::countr_zero(static_cast<uint64_t>(ratio))};
  }

  /// Of a byte that is shifted out of a word: that byte four times. Null for anything else.
  Expr copiesOfByte(const Expr& value) {
    if (!value.is(Op::Cast) || !value.arg(0).is(Op::Cast) || bitsOf(value.arg(0).type()) != 8) return {};
    const Expr& shifted = value.arg(0).arg(0);
    if (!shifted.is(Op::Shr) || shifted.type() != DType::U32 || facts_->divisor(shifted.arg(1)) % 8 != 0 ||
        facts_->range(shifted.arg(1)).max > 24)
      return {};
    Expr copies = makeVar("copies", DType::U32);
    block_.emplace_back(Call{&isa::pickBytes(), {shifted.arg(0), shifted.arg(1) / 8 * 0x1111}, copies}, loc_);
    return copies;
  }

  const Lanes& lanes_;
  DType type_;
  SourceLoc loc_;
  Expr pair_;
  const Facts* facts_ = nullptr;
  Block block_;
  std::vector<Buffer> views_;
};

std::optional<Block> computeInPairs(const Lanes& lanes) {
  std::optional<Stmt> stmt = asOneStore(lanes.loop.body);
  if (!stmt || !fillsPairs(*stmt->as<Store>(), lanes)) return std::nullopt;
  const Store& store = *stmt->as<Store>();
  if (!hasPairForm(store.value) && !convertsInteger(store.value)) return std::nullopt;
  PairWriter writer(lanes, store.value.type(), stmt->loc());
  Block result;
  // The position of a bit field is known only in a known iteration.
  if (lanes.extent == 2 || (lanes.extent <= kMostUnrolled && contains(store.value, &convertsInteger))) {
    for (int64_t pair = 0; pair < lanes.extent / 2; ++pair)
      append(result, writer.write(store, makeInt(pair), lanes.facts));
  } else {
    For loop{makeVar("pair"), makeInt(lanes.extent / 2), {}, LoopKind::Unrolled};
    Facts facts = lanes.facts;
    facts.bindIndex(loop.var, loop.extent);
    loop.body = writer.write(store, loop.var, facts);
    result.emplace_back(std::move(loop), stmt->loc());
  }
  return writer.gains ? std::optional(result) : std::nullopt;
}

Stmt roundPairs(const Lanes& lanes, const Expr& place, const Expr& wide, SourceLoc loc) {
  Expr pair = makeVar("pair");
  Call call{&isa::packPair(place.buffer()->type),
            {lanes.at(place, pair * 2), lanes.at(wide, pair * 2), lanes.at(wide, pair * 2 + 1)}};
  return {For{pair, makeInt(lanes.extent / 2), {{std::move(call), loc}}, LoopKind::Unrolled}, loc};
}

}  // namespace

Block packPairs(const Target& target, const Lanes& lanes, SourceLoc loc) {
  For loop = lanes.loop;
  if (!target.has(Feature::PackedConvert) || lanes.extent % 2 != 0 || loop.kind == LoopKind::Serial)
    return {{loop, loc}};
  if (std::optional<Block> computed = computeInPairs(lanes)) return *computed;
  Block before, after;
  for (Stmt& stmt : loop.body) {
    const auto* store = stmt.as<Store>();
    if (!store || !roundsFloat(store->value) || !fillsPairs(*store, lanes)) continue;
    if (loop.body.size() == 1) return {roundPairs(lanes, store->place, store->value.arg(0), stmt.loc())};
    // Among other statements the rounding waits until after the loop, so they must not use its result.
    auto isUse = [&](const auto& entry) { return entry.second.buffer == store->place.buffer(); };
    if (std::ranges::count_if(lanes.accesses, isUse) > 1) continue;
    Buffer wide = makeBuffer(store->place.buffer()->name + "_wide", DType::F32, Scope::Local, {lanes.extent}, loc);
    before.emplace_back(Alloc{wide}, loc);
    after.push_back(roundPairs(lanes, store->place, load(wide, {loop.var}), stmt.loc()));
    stmt = Stmt(Store{addressOf(wide, {loop.var}), store->value.arg(0)}, stmt.loc());
  }
  before.emplace_back(std::move(loop), loc);
  append(before, after);
  return before;
}

}  // namespace tlc::thread_ir
