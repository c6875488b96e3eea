// Keeps a running row sum as one partial sum for each lane of the row, so that the lanes meet once, after the loop:
//
//     for k: s = sum(x, axis 1); t = t * a + s   =>   for k: part[i, q] = part[i, q] * a[i] + (lane q's share of x[i,
//     :])
//                                                     t = sum(part, axis 1)
//
// The loop may use `s` and `t` for nothing else. This reorders a sum, which the language allows, and distributes the
// factor over it, which needs fast math.
#include <algorithm>

#include "schedule/SchedulePasses.h"
#include "tlc/analysis/Effects.h"
#include "tlc/ir/Building.h"

namespace tlc {
namespace {

/// The store of a one-axis loop that does nothing but set each element of a fragment.
const Store* rowStore(const Stmt& stmt) {
  const auto* loop = stmt.as<Parallel>();
  const auto* write =
      loop && loop->vars.size() == 1 && loop->body.size() == 1 && !loop->pinned ? loop->body[0].as<Store>() : nullptr;
  bool whole = write && write->place.args() == loop->vars && write->place.buffer()->shape == loop->extents;
  return whole && write->place.buffer()->scope == Scope::Fragment ? write : nullptr;
}

bool loads(const Expr& expr, const Buffer& buffer) {
  return contains(expr, [&](const Expr& node) { return node.buffer() == buffer; });
}

/// The n-th of the columns that the row's q-th thread holds.
Expr columnOf(const Layout& columns, Expr q, Expr n) {
  Expr column = makeInt(0);
  for (const Digit& digit : columns.digits) {
    Expr& rest = digit.hardware == Hardware::Thread ? q : n;
    column = column + rest % digit.extent * digit.stride;
    rest = rest / digit.extent;
  }
  return column;
}

class Deferral {
 public:
  Deferral(Kernel& kernel, const Block& whole) : kernel_(kernel), whole_(whole) {}

  std::optional<Block> run(const Stmt& stmt) {
    const auto* loop = stmt.as<For>();
    if (!loop || mayJumpOut(loop->body)) return std::nullopt;
    const Block& body = loop->body;
    for (size_t at = 0; at + 2 < body.size(); ++at) {
      const auto* reduce = body[at].as<Reduce>();
      const Store* named = reduce ? rowStore(body[at + 1]) : nullptr;
      if (!named || reduce->op != Op::Add || reduce->absolute || reduce->axis != 1 ||
          reduce->source.extent.size() != 2 || !named->value.is(Op::Load) ||
          named->value.buffer() != reduce->destination.buffer)
        continue;
      const std::optional<Layout>& layout = kernel_.findTile(reduce->source.buffer)->layout;
      if (!layout || reduce->source.extent[1] != layout->capacity(1)) continue;
      Layout columns = *layout;
      std::erase_if(columns.digits, [](const Digit& digit) { return digit.axis != 1 || digit.replicates(); });
      if (columns.size(Hardware::Thread) == 1) continue;
      Buffer sum = named->place.buffer();
      auto update = std::find_if(body.begin() + at + 2, body.end(), [&](const Stmt& s) { return touches({s}, sum); });
      if (update != body.end() && isRunningSum(*update, sum, body))
        return rewritten(stmt, at, update - body.begin(), columns);
    }
    return std::nullopt;
  }

 private:
  static int64_t countAccesses(const Block& block, const Buffer& buffer) {
    return std::ranges::count_if(accessesOf(block), [&](const Access& access) { return access.buffer == buffer; });
  }

  /// `t = t + s` or `t = t * a + s`, in any order.
  bool isRunningSum(const Stmt& stmt, const Buffer& sum, const Block& body) const {
    const Store* write = rowStore(stmt);
    if (!write || !write->value.is(Op::Add) || sum->type != DType::F32 || write->place.buffer()->shape != sum->shape)
      return false;
    Expr added = load(sum, write->place.args()), old = load(write->place);
    Expr rest = write->value.arg(0) == added   ? write->value.arg(1)
                : write->value.arg(1) == added ? write->value.arg(0)
                                               : Expr();
    bool linear = rest == old || (rest.is(Op::Mul) && (rest.arg(0) == old || rest.arg(1) == old));
    return linear && !loads(rest, sum) && countAccesses(whole_, sum) == 2 && countAccesses(body, old.buffer()) == 2;
  }

  Block rewritten(const Stmt& stmt, size_t reduceAt, size_t updateAt, const Layout& columns) {
    For loop = *stmt.as<For>();
    SourceLoc loc = loop.body[reduceAt].loc();
    Buffer terms = loop.body[reduceAt].as<Reduce>()->source.buffer,
           sum = rowStore(loop.body[reduceAt + 1])->place.buffer();
    Store update = *rowStore(loop.body[updateAt]);
    Buffer total = update.place.buffer();
    Shape shape = staticShape(terms), partShape{shape[0], columns.size(Hardware::Thread)};
    Buffer share = addTile(kernel_, sum->name + "_part", DType::F32, Scope::Fragment, partShape, loc);
    Buffer part = addTile(kernel_, total->name + "_part", DType::F32, Scope::Fragment, partShape, loc);
    Buffer joined = addTile(kernel_, total->name + "_new", DType::F32, Scope::Fragment, {shape[0], 1}, loc);

    loop.body[updateAt] = parallelOver(partShape, loop.body[updateAt].loc(), [&](const Indices& at) {
      Expr value = rewrite(substitute(update.value, {{update.place.arg(0), at[0]}}), [&](const Expr& node) {
        return node.buffer() == total ? load(part, at) : node.buffer() == sum ? load(share, at) : node;
      });
      return Block{store(part, at, value, loc)};
    });
    loop.body[reduceAt] = parallelOver(partShape, loc, [&](const Indices& at) {
      return Block{
          store(share, at, makeNumber(-0.0, DType::F32), loc),
          loopOver("n", columns.size(Hardware::Register), LoopKind::Unrolled, loc, [&](const Expr& n) {
            Expr column = columnOf(columns, at[1], n);
            return Block{store(share, at, load(share, at) + cast(DType::F32, load(terms, {at[0], column})), loc)};
          })};
    });
    loop.body.erase(loop.body.begin() + reduceAt + 1);
    return {
        parallelOver(partShape, loc,
                     [&](const Indices& at) {
                       return Block{store(
                           part, at, select(equal(at[1], 0), load(total, {at[0]}), makeNumber(0, DType::F32)), loc)};
                     }),
        {loop, stmt.loc()},
        {Reduce{wholeOf(part), wholeOf(joined), 1}, loc},
        parallelOver({shape[0]}, loc, [&](const Indices& at) {
          return Block{store(total, at, load(joined, {at[0], makeInt(0)}), loc)};
        })};
  }

  Kernel& kernel_;
  const Block& whole_;
};

}  // namespace

Kernel deferSums(const PassContext& ctx, const Kernel& kernel) {
  if (!ctx.program.fastMath || ctx.choice("defer-sums") == 0) return kernel;
  Kernel result = kernel;
  Deferral deferral(result, kernel.body);
  result.body = rewrite(kernel.body, [&](const Stmt& stmt) { return deferral.run(stmt); });
  return result;
}

}  // namespace tlc
