// Takes masks out of the iterations that do not need them. A comparison in a `parallel` loop that is linear in that
// loop's indices and in the counter of a loop of products around it has one value, for the whole tile, up to some
// iteration or from some iteration on:
//
//     for k: parallel j: s[j] = k * 64 + j < n ? s[j] : -inf   =>   for k in 0..n/64: (no mask)
//                                                                   for k in n/64..: (as before)
//
// A producer's rings run on from one loop into the next. Other pipelines do not, so there the loop stays whole, and a
// branch picks between the two forms of the masked statement.
#include <algorithm>

#include "schedule/Fills.h"
#include "schedule/ProducedTiles.h"
#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"

namespace tlc {
namespace {

class Splitter {
 public:
  Splitter(const PassContext& ctx, const Kernel& kernel, const Stmt& stmt, const Site& site)
      : ctx_(ctx),
        kernel_(kernel),
        loop_(*stmt.as<For>()),
        loc_(stmt.loc()),
        outside_(site.facts),
        inside_(site.facts.inside(stmt, loop_.body)) {
    walk(loop_.body, [&](const Stmt& inner) { std::ranges::copy(boundBy(inner), std::back_inserter(bound_)); });
    bound_.push_back(loop_.var);
  }

  std::optional<Block> run(bool wholeLoops) {
    Block unmasked;
    for (const Stmt& stmt : loop_.body) unmasked.push_back(stmt.as<Parallel>() ? unmask(stmt) : stmt);
    if (!start_ && !limit_) return std::nullopt;
    Block block;
    auto bound = [&](const std::string& name, const Expr& value, const Expr& least) {
      Expr var = makeVar(name, loop_.var.type());
      block.emplace_back(Let{var, cast(var.type(), outside_.simplify(maximum(minimum(value, loop_.extent), least)))},
                         loc_);
      return var;
    };
    Expr zero = makeInt(0, loop_.var.type());
    Expr start = start_ ? bound("masked", start_, zero) : zero;
    Expr limit = limit_ ? bound("unmasked", limit_, start) : loop_.extent;
    if (wholeLoops) {
      if (start_) block.push_back(part(loop_.body, zero, start));
      block.push_back(part(unmasked, start, limit));
      if (limit_) block.push_back(part(loop_.body, limit, loop_.extent));
      return block;
    }
    For whole = loop_;
    Expr isUnmasked = both(lessEqual(start, loop_.var), limit_ ? less(loop_.var, limit) : makeBool(true));
    for (size_t i = 0; i < unmasked.size(); ++i) {
      if (unmasked[i].identity() != loop_.body[i].identity())
        whole.body[i] = {If{isUnmasked, freshCopy({unmasked[i]}), {loop_.body[i]}}, loop_.body[i].loc()};
    }
    block.emplace_back(whole, loc_);
    return block;
  }

 private:
  Stmt part(const Block& body, const Expr& from, const Expr& to) const {
    Expr var = makeVar(loop_.var.name(), loop_.var.type());
    return {For{var, to - from, substitute(freshCopy(body), {{loop_.var, from + var}}), loop_.kind, loop_.stages},
            loc_};
  }

  bool isInvariant(const Expr& expr) const {
    return !contains(expr, [&](const Expr& node) {
      if (node.is(Op::Load)) return !ctx_.isReadOnly(node.buffer());
      return node == kernel_.thread || std::ranges::count(bound_, node) > 0;
    });
  }

  /// The comparison's value in the first iterations, which lowers `limit_` to their number. If there are none, its
  /// value in the last ones, which raises `start_` to the first of them. Or null.
  Expr decide(const Expr& comparison, const Parallel& tile, const Facts& facts) {
    DType type = comparison.arg(0).type();
    if (type != DType::I32 && type != DType::I64) return {};
    // It holds where `excess` is below zero. The cast stays whole around a sum that may wrap, which rules that sum out.
    Expr excess =
        cast(DType::I64, comparison.arg(0)) - cast(DType::I64, comparison.arg(1)) - (comparison.is(Op::Le) ? 1 : 0);
    LinearForm form = facts.linear(excess);
    int64_t step = form.coefficientOf(loop_.var), sign = step > 0 ? 1 : -1;
    if (step == 0) return {};
    // With the sign turned so that the counter raises it, `worst` is its greatest value in iteration 0, and
    // `spread` how far below that its least lies.
    Expr worst = makeInt(sign * form.constant - (sign < 0 ? 1 : 0), DType::I64);
    int64_t spread = 0;
    bool overTile = false;
    for (const LinearForm::Part& part : form.parts) {
      int64_t coefficient = sign * part.coefficient;
      if (part.atom == loop_.var) continue;
      if (isInvariant(part.atom)) {
        worst = worst + cast(DType::I64, part.atom) * coefficient;
        continue;
      }
      if (std::ranges::count(tile.vars, asDigit(part.atom).base) == 0) return {};
      Range range = facts.range(part.atom);
      worst = worst + coefficient * (coefficient > 0 ? range.max : range.min);
      spread += std::abs(coefficient) * (range.max - range.min);
      overTile = true;
    }
    Expr count = outside_.simplify((0 - worst + (sign * step - 1)) / (sign * step));
    if (!overTile) return {};
    if (outside_.range(count).max <= 0) {
      Expr first = outside_.simplify((spread - worst + (sign * step - 1)) / (sign * step));
      if (outside_.proves(lessEqual(loop_.extent, first))) return {};
      start_ = start_ ? maximum(start_, first) : first;
      return makeBool(sign < 0);
    }
    limit_ = limit_ ? minimum(limit_, count) : count;
    return makeBool(sign > 0);
  }

  Stmt unmask(const Stmt& stmt) {
    const Parallel& tile = *stmt.as<Parallel>();
    if (!std::ranges::any_of(accessesOf(stmt),
                             [](const Access& a) { return a.writes && a.buffer->scope == Scope::Fragment; }))
      return stmt;
    Facts facts = inside_.inside(stmt, tile.body);
    return rewriteExprs({stmt},
                        [&](const Expr& node) {
                          Expr value = node.is(Op::Lt) || node.is(Op::Le) ? decide(node, tile, facts) : Expr();
                          return value ? value : node;
                        })
        .front();
  }

  const PassContext& ctx_;
  const Kernel& kernel_;
  const For& loop_;
  SourceLoc loc_;
  Facts outside_, inside_;
  std::vector<Expr> bound_;
  Expr start_, limit_;
};

/// What is left of a mask that always passes.
std::optional<Block> dropSelfCopy(const Stmt& stmt) {
  const auto* loop = stmt.as<Parallel>();
  const auto* write = loop && loop->body.size() == 1 ? loop->body[0].as<Store>() : nullptr;
  return write && write->value == load(write->place) ? std::optional(Block{}) : std::nullopt;
}

}  // namespace

Kernel splitLoops(const PassContext& ctx, const Kernel& kernel) {
  if (!containsA<Gemm>(kernel.body)) return kernel;
  Kernel result = kernel;
  std::optional<bool> hasProducer;
  result.body =
      rewriteAt(kernel.body, Site::of(ctx, kernel), [&](const Stmt& stmt, const Site& site) -> std::optional<Block> {
        const auto* loop = stmt.as<For>();
        auto isProduct = [](const Stmt& inner) { return inner.as<Gemm>() != nullptr; };
        if (!loop || !contains(loop->body, isProduct) || mayJumpOut(loop->body) || ctx.choice("split-masks") == 0)
          return std::nullopt;
        if (!hasProducer) hasProducer = !findProducedTiles(ctx, kernel).empty();
        return Splitter(ctx, kernel, stmt, site)
            .run(*hasProducer && !readsMemory(loop->extent) && ctx.choice("split-masks") != 1);
      });
  result.body = rewrite(simplify(result.body, ctx.factsFor(kernel)), &dropSelfCopy);
  return result;
}

}  // namespace tlc
