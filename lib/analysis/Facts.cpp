#include <algorithm>
#include <limits>
#include <numeric>

#include "Simplifier.h"
#include "tlc/analysis/Arithmetic.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Portable.h"

namespace tlc {

using arith::Interval;
using arith::Simplifier;
using arith::Sum;

namespace {

/// Far more blocks than any device holds at once.
constexpr int64_t kMostResidentBlocks = 1 << 20;

bool endsInJump(const Block& block) { return !block.empty() && block.back().as<Jump>(); }

/// Learns `var + slack <= limit` or, with `sign` -1, `var >= limit`.
void learnLimit(arith::Knowledge& known, const Expr& var, const Sum& limit, int64_t sign, int64_t slack) {
  if (limit.parts.empty() || !arith::isIndexType(var.type())) return;
  Sum gap;
  gap.add(limit, sign);
  gap.add({var, -sign, known.summarise(var)});
  gap.addConstant(-slack);
  arith::learnNatural(known, std::move(gap));
}

/// The range and divisor of an integer expression, and its exact sum if it has one.
arith::Summary examine(const arith::Knowledge& known, const Expr& expr, Sum& sum) {
  if (!arith::isIndexType(expr.type()) || expr.is(Op::Const)) return known.summarise(Simplifier(known).simplify(expr));
  sum = Simplifier(known).exactSumOf(expr);
  int64_t divisor = std::abs(sum.constant);
  for (const Sum::Part& part : sum.parts) divisor = std::gcd(divisor, part.stride());
  return {sum.range(), divisor};
}

void learnValue(arith::Knowledge& known, const Expr& var, const Expr& value) {
  if (isFloat(var.type())) return known.declare(var, {});
  if (var.type() == DType::Bool) {
    Expr condition = Simplifier(known).simplify(value);
    return known.declare(var, {.summary = {known.summarise(condition).range}, .condition = condition});
  }
  Sum sum;
  known.declare(var, {examine(known, value, sum)});
  learnLimit(known, var, sum, 1, 0);
  learnLimit(known, var, sum, -1, 0);
}

}  // namespace

struct Facts::State {
  Expr thread;
  /// Bindings that have been passed, and are taken in at the next question. Many passes ask none for long stretches.
  std::vector<Let> passed;

  arith::Knowledge& known() {
    for (const Let& let : passed) learnValue(known_, let.var, let.value);
    passed.clear();
    return known_;
  }

  /// The state to change: copies of a Facts share theirs until then.
  static State& own(std::shared_ptr<State>& state) {
    if (state.use_count() > 1) state->known(), state = std::make_shared<State>(*state);
    return *state;
  }

 private:
  arith::Knowledge known_;
};

int64_t LinearForm::coefficientOf(const Expr& atom) const {
  auto found = std::ranges::find(parts, atom, &Part::atom);
  return found == parts.end() ? 0 : found->coefficient;
}

Facts::Facts() : state_(std::make_shared<State>()) {}

Facts::Facts(const Program& program, const Kernel& kernel) : Facts() {
  for (const Param& param : program.params) {
    if (param.kind == ParamKind::Size) {
      bindRange(param.var, {0, maxSize(param.var.type())});
    } else if (param.var) {
      state_->known().declare(param.var, {{arith::boundsOf(param.var.type())}});
    }
  }
  for (const Expr& requirement : program.requirements) assume(requirement);
  if (kernel.condition) assume(kernel.condition);
  if (kernel.launchedBlocks) bindRange(kernel.launchedBlocks, {1, kMostResidentBlocks});
  for (size_t axis = kernel.blocks.size(); axis-- > 0;) bindIndex(kernel.blocks[axis], kernel.grid[axis]);
  if (kernel.thread) bindRange(kernel.thread, {0, kernel.threads - 1});
  state_->thread = kernel.thread;
}

void Facts::bindIndex(const Expr& var, const Expr& extent) {
  arith::Knowledge& known = State::own(state_).known();
  Sum limit;
  arith::Wide last = examine(known, extent, limit).range.max - 1;
  known.declare(var, {{{0, std::clamp<arith::Wide>(last, 0, arith::boundsOf(var.type()).max)}}});
  learnLimit(known, var, limit, 1, 1);
}

void Facts::bindRange(const Expr& var, Range range) {
  Interval all = arith::boundsOf(var.type());
  bool unbounded = range.max == std::numeric_limits<int64_t>::max();
  Interval bounds{std::max<arith::Wide>(range.min, all.min),
                  unbounded ? all.max : std::min<arith::Wide>(range.max, all.max)};
  State::own(state_).known().declare(var, {{bounds.min <= bounds.max ? bounds : all}});
}

void Facts::bindValue(const Expr& var, const Expr& value) { State::own(state_).passed.push_back({var, value}); }

void Facts::assume(const Expr& condition) {
  if (condition.is(Op::And)) {
    assume(condition.arg(0));
    return assume(condition.arg(1));
  }
  Expr simple = simplify(condition);
  if (!simple.is(Op::Const)) arith::learn(State::own(state_).known(), simple, true);
}

Facts Facts::inside(const Stmt& stmt, const Block& block) const {
  Facts facts = *this;
  if (const auto* loop = stmt.as<For>()) {
    facts.bindIndex(loop->var, loop->extent);
  } else if (const auto* parallel = stmt.as<Parallel>()) {
    for (size_t axis = 0; axis < parallel->vars.size(); ++axis)
      facts.bindIndex(parallel->vars[axis], parallel->extents[axis]);
  } else if (const auto* branch = stmt.as<If>()) {
    // A copy of either block teaches nothing.
    if (&block == &branch->then) facts.assume(branch->condition);
    if (&block == &branch->otherwise && !block.empty()) facts.assume(negate(branch->condition));
  } else if (const auto* repeat = stmt.as<While>()) {
    facts.assume(repeat->condition);
  } else if (const auto* threads = stmt.as<Threads>(); threads && state_->thread) {
    facts.bindRange(state_->thread, {threads->first, threads->first + threads->count - 1});
  }
  return facts;
}

void Facts::pass(const Stmt& stmt) {
  if (const auto* let = stmt.as<Let>()) {
    bindValue(let->var, let->value);
  } else if (const auto* branch = stmt.as<If>()) {
    if (endsInJump(branch->then)) assume(negate(branch->condition));
    if (endsInJump(branch->otherwise)) assume(branch->condition);
  } else if (static const Instruction& kAssumption = isa::assumption(); isCallOf(stmt, kAssumption)) {
    assume(stmt.as<Call>()->args[0]);
  } else if (stmt.as<Call>() || stmt.as<Atomic>()) {
    for (const Expr& var : boundBy(stmt)) State::own(state_).known().declare(var, {{arith::boundsOf(var.type())}});
  }
}

Expr Facts::simplify(const Expr& expr) const { return expr ? Simplifier(state_->known()).simplify(expr) : expr; }

LinearForm Facts::linear(const Expr& expr) const {
  if (!arith::isIndexType(expr.type())) return linear(cast(DType::I32, expr));
  Sum sum = Simplifier(state_->known()).sumOf(expr);
  arith::sortParts(sum);
  LinearForm form{.constant = sum.constant};
  form.parts.reserve(sum.parts.size());
  for (Sum::Part& part : sum.parts) form.parts.push_back({std::move(part.atom), part.coefficient});
  return form;
}

Range Facts::range(const Expr& expr) const {
  Sum sum;
  Interval range = examine(state_->known(), expr, sum).range;
  auto clamp = [](arith::Wide value) { return static_cast<int64_t>(std::min(value, arith::boundsOf(DType::I64).max)); };
  return {clamp(range.min), clamp(range.max)};
}

int64_t Facts::divisor(const Expr& expr) const {
  Sum sum;
  return examine(state_->known(), expr, sum).divisor;
}

bool Facts::proves(const Expr& condition) const { return isTrue(simplify(condition)); }

bool Facts::mayWrap(const Expr& expr) const {
  bool arithmetic = expr.is(Op::Add) || expr.is(Op::Sub) || expr.is(Op::Mul) || expr.is(Op::Neg) || expr.is(Op::Shl);
  if (!arithmetic || !isInteger(expr.type())) return false;
  Interval all = arith::boundsOf(expr.type());
  if (state_->known().rangeBeforeWrapping(expr).within(all)) return false;
  // The operands may be tighter than their structure shows.
  std::vector<Expr> args;
  for (const Expr& arg : expr.args()) args.push_back(simplify(arg));
  if (args == expr.args()) return true;
  ExprNode node = *expr.node();
  node.args = std::move(args);
  return !state_->known().rangeBeforeWrapping(Expr(std::make_shared<const ExprNode>(std::move(node)))).within(all);
}

}  // namespace tlc
