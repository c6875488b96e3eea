// Int32 arithmetic on block indices, loop indices and sizes is done in int64 where its range may pass int32, and so is
// whatever is computed from it, up to the statement that consumes it. Arithmetic on data wraps.
//
//     Y[bx * 4096 + i] = bx * 4096      =>      Y[int64(bx) * 4096 + int64(i)] = int32(int64(bx) * 4096)

#include <unordered_set>

#include "Builder.h"
#include "Rewrites.h"
#include "tlc/ir/Ops.h"
#include "tlc/ir/Traverse.h"

namespace tlc::python {
namespace {

class Widener {
 public:
  /// The variables that are indices or sizes, or computed from those alone.
  std::unordered_set<Expr> indices;

  /// The result is I64 in place of I32 where it was widened.
  Expr widen(const Expr& expr, const Facts& facts) const {
    if (expr.args().empty()) return expr.is(Op::Var) && wide_.contains(expr) ? wide_.at(expr) : expr;
    Exprs args;
    bool widened = false, changed = false;
    for (const Expr& arg : expr.args()) {
      args.push_back(widen(arg, facts));
      widened |= args.back().type() != arg.type();
      changed |= args.back().node() != arg.node();
    }
    Op op = expr.op();
    bool grows = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Shl;
    Expr same = changed && !widened ? withArgs(expr, args) : expr;
    if (!widened &&
        !(grows && expr.type() == DType::I32 && isIndex(same) && facts.mayWrap(same) && passes(same, facts)))
      return same;
    if (op == Op::Load || op == Op::Address || op == Op::Cast) return withArgs(expr, args);
    DType type = op == Op::Bitcast || op == Op::Popcount || op == Op::Clz ? DType::I32 : DType::I64;
    for (size_t i = op == Op::Select ? 1 : 0; i < args.size(); ++i) args[i] = cast(type, args[i]);
    return withArgs(expr, args);
  }

  /// A count: wide only if its value, rather than a step on the way, may pass int32.
  Expr extent(const Expr& expr, const Facts& facts) const {
    Expr result = widen(expr, facts);
    if (result.type() == expr.type()) return result;
    Range range = facts.range(result);
    return range.min >= INT32_MIN && range.max <= INT32_MAX ? cast(DType::I32, result) : result;
  }

  Block widen(const Block& block, Facts facts) {
    Block result;
    for (const Stmt& old : block) {
      Block bindings;
      Stmt stmt = head(old, facts, bindings);
      if (stmt.as<Let>()) {
        bindings.insert(bindings.begin(), stmt);
        for (const Stmt& each : bindings) facts.pass(each), result.push_back(each);
        continue;
      }
      result.push_back(mapBlocks(stmt, [&](const Block& inner) {
        Block body = bindings;
        append(body, widen(inner, facts.inside(stmt, inner)));
        return body;
      }));
    }
    return result;
  }

 private:
  bool isIndex(const Expr& expr) const {
    return !contains(
        expr, [&](const Expr& part) { return part.is(Op::Load) || (part.is(Op::Var) && !indices.contains(part)); });
  }

  /// A shift by a run-time count is a bit pattern, not an index, unless the count is known to be small.
  static bool passes(const Expr& expr, const Facts& facts) {
    if (!expr.is(Op::Shl)) return true;
    Range value = facts.range(expr.arg(0));
    int64_t count = facts.range(expr.arg(1)).max;
    return count >= 0 && count < 32 && std::max(value.max, -value.min) << count > INT32_MAX;
  }

  /// The variable to bind to a value of that type. The old one, which a buffer's shape may name, is kept beside it.
  Expr rebind(const Expr& var, DType type, SourceLoc loc, Block& bindings) {
    if (type == var.type()) return var;
    Expr wide = wide_[var] = makeVar(var.name(), type);
    if (indices.contains(var)) indices.insert(wide);
    bindings.emplace_back(Let{var, cast(var.type(), wide)}, loc);
    return wide;
  }

  /// The statement with its own expressions widened.
  Stmt head(const Stmt& stmt, const Facts& facts, Block& bindings) {
    if (const auto* let = stmt.as<Let>()) {
      Expr value = extent(let->value, facts);
      if (isIndex(value)) indices.insert(let->var);
      return {Let{rebind(let->var, value.type(), stmt.loc(), bindings), value}, stmt.loc()};
    }
    auto count = [&](Expr& var, Expr& limit) {
      indices.insert(var);
      limit = extent(limit, facts);
      var = rebind(var, limit.type(), stmt.loc(), bindings);
    };
    if (const auto* old = stmt.as<For>()) {
      For loop = *old;
      count(loop.var, loop.extent);
      return {std::move(loop), stmt.loc()};
    }
    if (const auto* old = stmt.as<Parallel>()) {
      Parallel loop = *old;
      for (size_t axis = 0; axis < loop.vars.size(); ++axis) count(loop.vars[axis], loop.extents[axis]);
      return {std::move(loop), stmt.loc()};
    }
    // Origins may have any integer type, so they are widened first and then left alone.
    std::unordered_set<const ExprNode*> origins;
    Stmt regions = mapRegions(stmt, [&](Region region) {
      for (Expr& index : region.origin) origins.insert((index = extent(index, facts)).node());
      return region;
    });
    return mapExprs(regions, [&](const Expr& expr) {
      return origins.contains(expr.node()) ? expr : cast(expr.type(), widen(expr, facts));
    });
  }

  ExprMap wide_;
};

}  // namespace

void widenIndices(Program& program) {
  for (Expr& requirement : program.requirements) requirement = widenSizes(requirement);
  for (Kernel& kernel : program.kernels) {
    if (kernel.condition) kernel.condition = widenSizes(kernel.condition);
    for (Expr& extent : kernel.grid) extent = widenSizes(extent);
    Widener widener;
    widener.indices.insert(kernel.blocks.begin(), kernel.blocks.end());
    widener.indices.insert(kernel.thread);
    for (const Param& param : program.params)
      if (param.kind == ParamKind::Size) widener.indices.insert(param.var);
    kernel.body = widener.widen(kernel.body, Facts(program, kernel));
  }
}

Expr widenSizes(const Expr& expr) {
  if (expr.args().empty()) return expr;
  Widener widener;
  Facts facts;
  walk(expr, [&](const Expr& part) {
    if (!part.is(Op::Var) || (part.type() != DType::I32 && part.type() != DType::I64)) return;
    widener.indices.insert(part);
    facts.bindRange(part, {0, maxSize(part.type())});
  });
  return widener.extent(expr, facts);
}

}  // namespace tlc::python
