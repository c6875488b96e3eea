// Where four neighbouring threads read the 16 bytes of a chunk of shared memory in turns, each reads the whole chunk at
// once, and picks its own bytes. The four reads are one broadcast, so shared memory does a quarter of the work:
//
//     for r in range(4): use(S[16 * c + 4 * r + tx % 4])
//  => move words <- S[16 * c]; for r in range(4): use(uint8(words[r] >> tx % 4 * 8))

#include <algorithm>

#include "Lanes.h"
#include "Nest.h"
#include "ThreadPasses.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

using namespace thread_ir;

constexpr int kChunkBytes = 16, kWordBytes = 4, kChunkWords = kChunkBytes / kWordBytes;
/// The most registers that hold one place's chunks.
constexpr int64_t kMostWords = 32;

/// An index as `chunk + 4 * (loop's index % 4) + byte`.
struct Interleaving {
  Expr chunk = makeInt(0), byte;
  const For* loop = nullptr;
};

class Widener {
 public:
  Widener(const PassContext& context, const Kernel& kernel) : context_(context), kernel_(kernel) {}

  Block visit(const Block& block, Facts facts, const Step* step) const {
    Block result;
    for (const Stmt& stmt : block) {
      Nest nest = step ? Nest::of(stmt) : Nest{};
      std::optional<Block> widened = nest.loops.empty() ? std::nullopt : widen(nest, facts, *step, stmt.loc());
      auto inside = [&](const Block& inner) {
        return visit(inner, facts.inside(stmt, inner), step ? step : stmt.as<Step>());
      };
      append(result, widened ? *widened : Block{mapBlocks(stmt, inside)});
      facts.pass(stmt);
    }
    return result;
  }

  static bool readsSharedByte(const Expr& expr) {
    return expr.is(Op::Load) && expr.buffer()->scope == Scope::Shared &&
           (expr.type() == DType::U8 || expr.type() == DType::I8);
  }

 private:
  std::optional<Interleaving> interleavingOf(const Expr& index, const Nest& nest, const Facts& facts) const {
    LinearForm form = facts.linear(index);
    Interleaving found{.chunk = makeInt(form.constant)};
    for (const auto& [atom, coefficient] : form.parts) {
      DigitOf digit = asDigit(atom);
      Range range = facts.range(atom);
      bool countsFour = digit.divisor == 1 && range.min == 0 && range.max == 3;
      auto loop = std::ranges::find(nest.loops, digit.base, &For::var);
      if (countsFour && coefficient == 1 && digit.base == kernel_.thread) {
        found.byte = atom;
      } else if (countsFour && coefficient == kWordBytes && loop != nest.loops.end() &&
                 *asInt((*loop)->extent) % kChunkWords == 0) {
        found.loop = *loop;
      } else {
        found.chunk = found.chunk + atom * coefficient;
      }
    }
    if (!found.byte || !found.loop || facts.divisor(found.chunk) % kChunkBytes != 0) return std::nullopt;
    return found;
  }

  std::optional<Block> widen(const Nest& nest, Facts facts, const Step& step, SourceLoc loc) const {
    std::vector<Expr> places;
    mapSites(nest.body(), [&](const Site& site) {
      if (site.guards.empty() && readsSharedByte(site.place) && std::ranges::count(places, site.place) == 0)
        places.push_back(site.place);
      return Expr();
    });
    if (places.empty()) return std::nullopt;
    for (const For* loop : nest.loops) facts.bindIndex(loop->var, loop->extent);
    Lanes lanes(context_, kernel_, *nest.loops.back(), facts);

    Block result, body = nest.body();
    for (const Expr& place : places) {
      const Tile& tile = *kernel_.findTile(place.buffer());
      std::optional<Interleaving> found = interleavingOf(place.arg(0), nest, facts);
      if (!found || lanes.dependsOnBody(place) || writes(step.body, tile.buffer) || tile.alignBytes < kChunkBytes ||
          storageBytes(tile) % kChunkBytes != 0)
        continue;
      const Expr& turn = found->loop->var;
      For chunks{makeVar("chunk", turn.type()), found->loop->extent / kChunkWords, {}, LoopKind::Unrolled};
      Expr first = substitute(found->chunk, {{turn, chunks.var * kChunkWords}});
      if (!facts.proves(equal(found->chunk, substitute(found->chunk, {{turn, turn / kChunkWords * kChunkWords}}))))
        continue;
      Nest reads;
      for (const For* loop : nest.loops)
        if (loop == found->loop || uses(first, loop->var)) reads.loops.push_back(loop == found->loop ? &chunks : loop);
      if (reads.iterations() * kChunkWords > kMostWords) continue;

      Buffer words =
          makeBuffer(tile.buffer->name + "_words", DType::U32, Scope::Local, {reads.iterations() * kChunkWords}, loc);
      Expr start = reads.counter() * kChunkWords;
      result.emplace_back(Alloc{words}, loc);
      append(
          result,
          reads.around({{Move{addressOf(words, {start}), addressOf(place.buffer(), {first}), kChunkBytes}, loc}}, loc));
      Expr word = load(words, {substitute(start, {{chunks.var, turn / kChunkWords}}) + turn % kChunkWords});
      Expr byte = cast(place.type(), apply(Op::Shr, {word, cast(DType::U32, found->byte * 8)}));
      body = rewriteExprs(body, [&](const Expr& node) { return node == place ? byte : node; });
    }
    if (result.empty()) return std::nullopt;
    append(result, nest.around(std::move(body), loc));
    return result;
  }

  const PassContext& context_;
  const Kernel& kernel_;
};

}  // namespace

Kernel widenByteReads(const PassContext& context, const Kernel& kernel) {
  Kernel result = kernel;
  bool found = false;
  walkExprs(kernel.body, [&](const Expr& node) { found = found || Widener::readsSharedByte(node); });
  if (found) result.body = Widener(context, kernel).visit(kernel.body, context.factsFor(kernel), nullptr);
  return result;
}

}  // namespace tlc
