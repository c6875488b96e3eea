// Names index arithmetic, so that the emitted source reads well:
//
//     for k in range(8): S[tx / 8 * 64 + tx % 8 + k * 512] = 0
//  => S_index = tx / 8 * 64 + tx % 8; for k in range(8): S[S_index + k * 512] = 0
//
// A name is bound in the outermost block that has its variables, but never outside a role, whose registers are its own.

#include "NameIndices.h"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <utility>

#include "tlc/ir/Traverse.h"

namespace tlc::thread_ir {
namespace {

/// Operations in the smallest expression that is worth a name.
constexpr int kLeastSize = 2;

class Namer {
 public:
  explicit Namer(const Block& body) {
    walk(body, [&](const Stmt& stmt) { forEachExpr(stmt, [&](const Expr& expr) { count(expr); }); });
  }

  Block name(const Block& block, const Stmt* owner) {
    const auto* threads = owner ? owner->as<Threads>() : nullptr;
    Level level = levels_.empty() ? Level{} : Level{.role = levels_.back().role, .loop = levels_.back().loop};
    if (threads && threads->role != Role::None) level.role = levels_.size();
    if (owner && (owner->as<For>() || owner->as<While>())) level.loop = levels_.size();
    if (owner && owner->as<For>()) depths_[owner->as<For>()->var.node()] = levels_.size();
    levels_.push_back(std::move(level));
    for (const Stmt& original : block) {
      loc_ = original.loc();
      const auto* let = original.as<Let>();
      Stmt stmt = mapExprs(original, [&](const Expr& expr) {
        return let && isIndex(expr) ? nameOperands(expr, let->var.name(), false) : name(expr, "", false);
      });
      stmt = mapBlocks(stmt, [&](const Block& inner) { return name(inner, &original); });
      if (!stmt.as<For>())
        for (const Expr& var : boundBy(stmt)) depths_[var.node()] = levels_.size() - 1;
      levels_.back().block.push_back(std::move(stmt));
    }
    Block result = std::move(levels_.back().block);
    levels_.pop_back();
    return result;
  }

 private:
  /// A block that is being rebuilt.
  struct Level {
    /// The depths of the innermost role and loop body.
    size_t role = 0, loop = 0;
    Block block;
    ExprMap names;
  };
  struct Traits {
    int size = 0;
    size_t depth = 0;
    bool loads = false, mayTrap = false;
  };

  static bool isIndex(const Expr& expr) { return isInteger(expr.type()) && !expr.args().empty() && !expr.buffer(); }
  /// The indices of registers become constants when their loops are unrolled.
  static bool isRegister(const Expr& expr) { return expr.buffer() && expr.buffer()->scope == Scope::Local; }

  /// The operands of a repeated expression count once.
  void count(const Expr& expr) {
    if (isRegister(expr) || (isIndex(expr) && ++counts_[expr] > 1)) return;
    for (const Expr& arg : expr.args()) count(arg);
  }

  void examine(const Expr& expr, Traits& traits) const {
    if (expr.is(Op::Var))
      if (auto found = depths_.find(expr.node()); found != depths_.end())
        traits.depth = std::max(traits.depth, found->second);
    traits.size += !expr.args().empty() && !expr.is(Op::Cast);
    traits.loads = traits.loads || expr.buffer();
    traits.mayTrap = traits.mayTrap || ((expr.is(Op::TruncDiv) || expr.is(Op::TruncMod)) &&
                                        !expr.arg(1).is(Op::Const) && !expr.arg(1).is(Op::Max));
    for (const Expr& arg : expr.args()) examine(arg, traits);
  }

  /// A `guarded` expression is evaluated only under a condition within its statement.
  Expr name(const Expr& expr, const std::string& hint, bool guarded) {
    if (expr.args().empty() || isRegister(expr)) return expr;
    if (!isIndex(expr)) return nameOperands(expr, expr.buffer() ? expr.buffer()->name : hint, guarded);
    for (const Level& level : levels_)
      if (auto found = level.names.find(expr); found != level.names.end()) return found->second;
    Traits traits;
    examine(expr, traits);
    if (traits.size < kLeastSize) return expr;
    size_t depth = traits.mayTrap ? levels_.size() - 1 : std::max(traits.depth, levels_.back().role);
    bool worthy = counts_[expr] > 1 || (depth < levels_.back().loop && !hoisting_);
    if (!worthy || traits.loads || (traits.mayTrap && guarded)) return nameOperands(expr, hint, guarded);

    bool wasHoisting = std::exchange(hoisting_, true);
    Expr value = nameOperands(expr, hint, guarded);
    hoisting_ = wasHoisting;
    Expr var = makeVar(hint.empty() || wasHoisting ? "index" : hint + "_index", expr.type());
    levels_[depth].block.emplace_back(Let{var, value}, loc_);
    return levels_[depth].names[expr] = var;
  }

  Expr nameOperands(const Expr& expr, const std::string& hint, bool guarded) {
    bool guards = expr.is(Op::Select) || expr.is(Op::And) || expr.is(Op::Or);
    std::vector<Expr> args = expr.args();
    bool changed = false;
    for (size_t i = 0; i < args.size(); ++i) {
      args[i] = name(args[i], hint, guarded || (guards && i > 0));
      changed = changed || args[i].node() != expr.arg(i).node();
    }
    return changed ? withArgs(expr, std::move(args)) : expr;
  }

  std::unordered_map<Expr, int> counts_;
  std::unordered_map<const ExprNode*, size_t> depths_;
  std::deque<Level> levels_;
  bool hoisting_ = false;
  SourceLoc loc_;
};

}  // namespace

Block nameIndices(const Block& body) { return Namer(body).name(body, nullptr); }

}  // namespace tlc::thread_ir
