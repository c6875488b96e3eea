#include "tlc/analysis/Effects.h"

#include <algorithm>

#include "tlc/analysis/Waits.h"
#include "tlc/ir/Instruction.h"
#include "tlc/ir/Traverse.h"

namespace tlc {
namespace {

/// Gathers the accesses of statements into one list.
class Collector {
 public:
  explicit Collector(std::vector<Access>& accesses) : accesses_(accesses) {}

  void collect(const Stmt& stmt) {
    loc_ = stmt.loc();
    size_t first = accesses_.size();
    forEachExpr(stmt, [&](const Expr& expr) { loadsIn(expr, /*isOperand=*/true); });
    if (const auto* store = stmt.as<Store>()) {
      place(store->place, false, true);
    } else if (const auto* atomic = stmt.as<Atomic>()) {
      place(atomic->place, atomic->op != AtomicOp::Store, atomic->op != AtomicOp::Load);
      accesses_.back().atomic = true;
    } else if (const auto* move = stmt.as<Move>()) {
      place(move->source, true, false);
      place(move->destination, false, true);
    } else if (const auto* call = stmt.as<Call>()) {
      operandsOf(*call);
    } else if (const auto* let = stmt.as<Let>(); let && let->value.is(Op::Address)) {
      place(let->value, true, true);
    } else {
      regionsOf(stmt);
    }
    if (!std::is_partitioned(accesses_.begin() + first, accesses_.end(), onlyReads))
      std::stable_partition(accesses_.begin() + first, accesses_.end(), onlyReads);
  }

 private:
  static bool onlyReads(const Access& access) { return !access.writes; }

  /// An address that takes part in arithmetic escapes, and counts as a read and a write.
  void loadsIn(const Expr& expr, bool isOperand) {
    if (!expr.namesBuffer()) return;
    for (const Expr& arg : expr.args()) loadsIn(arg, false);
    if (expr.is(Op::Load)) place(expr, true, false), accesses_.back().isLoad = true;
    if (expr.is(Op::Address) && !isOperand) place(expr, true, true);
  }

  void operandsOf(const Call& call) {
    const std::vector<Operand>& operands = call.instruction->operands;
    for (size_t i = 0; i < call.args.size(); ++i) {
      if (!call.args[i].is(Op::Address)) continue;
      bool described = i < operands.size() && operands[i].kind != Operand::Kind::Value;
      Operand::Effect effect = described ? operands[i].effect : Operand::Effect::Updates;
      place(call.args[i], effect != Operand::Effect::Writes, effect != Operand::Effect::Reads);
      // An instruction that updates global memory in place is a reduction.
      accesses_.back().atomic =
          described && (operands[i].kind == Operand::Kind::Barrier ||
                        (operands[i].kind == Operand::Kind::Global && effect == Operand::Effect::Updates));
    }
  }

  void regionsOf(const Stmt& stmt) {
    if (const auto* copy = stmt.as<Copy>()) {
      region(copy->source, true, false);
      region(copy->destination, false, true);
      if (copy->barrier) {
        place(copy->barrier, true, true);
        accesses_.back().atomic = true;
      }
    } else if (const auto* fill = stmt.as<Fill>()) {
      region(fill->destination, false, true);
    } else if (const auto* gemm = stmt.as<Gemm>()) {
      region(gemm->a, true, false);
      region(gemm->b, true, false);
      for (const Region& side : gemm->sides) region(side, true, false);
      region(gemm->c, !isTrue(gemm->clear), true);
    } else if (const auto* reduce = stmt.as<Reduce>()) {
      region(reduce->source, true, false);
      region(reduce->destination, !reduce->clear, true);
    } else if (const auto* scan = stmt.as<Scan>()) {
      region(scan->source, true, false);
      region(scan->destination, false, true);
    }
  }

  void place(const Expr& where, bool reads, bool writes) {
    accesses_.push_back({where.buffer(), reads, writes, false, where.args(), {}, loc_});
  }
  void region(const Region& region, bool reads, bool writes) {
    accesses_.push_back({region.buffer, reads, writes, false, region.origin, region.extent, loc_});
  }

  std::vector<Access>& accesses_;
  SourceLoc loc_;
};

bool anyAccess(const Block& block, FunctionRef<bool(const Access&)> matches) {
  std::vector<Access> accesses;
  return contains(block, [&](const Stmt& stmt) {
    accesses.clear();
    Collector(accesses).collect(stmt);
    return std::ranges::any_of(accesses, matches);
  });
}

bool jumpsOut(const Block& block, bool inLoop) {
  return std::ranges::any_of(block, [&](const Stmt& stmt) {
    if (const auto* jump = stmt.as<Jump>()) return !inLoop || jump->kind == JumpKind::Return;
    bool found = false, isLoop = stmt.as<For>() || stmt.as<While>();
    forEachBlock(stmt, [&](const Block& inner) { found = found || jumpsOut(inner, inLoop || isLoop); });
    return found;
  });
}

}  // namespace

std::vector<Access> ownAccesses(const Stmt& stmt) {
  std::vector<Access> accesses;
  Collector(accesses).collect(stmt);
  return accesses;
}

std::vector<Access> accessesOf(const Block& block) {
  std::vector<Access> accesses;
  walk(block, [&](const Stmt& stmt) { Collector(accesses).collect(stmt); });
  return accesses;
}

bool touches(const Block& block, const Buffer& buffer) {
  return anyAccess(block, [&](const Access& access) { return storageOf(access.buffer) == storageOf(buffer); });
}

bool reads(const Block& block, const Buffer& buffer) {
  return anyAccess(block, [&](const Access& a) { return a.reads && storageOf(a.buffer) == storageOf(buffer); });
}

bool writes(const Block& block, const Buffer& buffer) {
  return anyAccess(block, [&](const Access& a) { return a.writes && storageOf(a.buffer) == storageOf(buffer); });
}

bool mayOverlap(const Program& program, const Buffer& a, const Buffer& b) {
  const Buffer &first = a->base ? a->base : a, &second = b->base ? b->base : b;
  if (first == second) return true;
  if (first->scope != Scope::Global || second->scope != Scope::Global) return false;
  auto mayAlias = [&](const Buffer& buffer) {
    return std::ranges::any_of(program.params, [&](const Param& p) { return p.buffer == buffer && p.mayAlias; });
  };
  return first->pointer || second->pointer || (mayAlias(first) && mayAlias(second));
}

std::unordered_set<Buffer> readOnlyTensors(const Program& program, const Kernel& kernel) {
  if (waitsForOutside(program, kernel)) return {};
  std::unordered_set<Buffer> written, tensors(program.workspace.begin(), program.workspace.end());
  for (const Param& param : program.params)
    if (param.buffer) tensors.insert(param.buffer);
  walk(kernel.body, [&](const Stmt& stmt) {
    for (const Access& access : ownAccesses(stmt))
      if (access.writes && access.buffer->scope == Scope::Global) written.insert(access.buffer);
    const auto* call = stmt.as<Call>();
    for (size_t i = 0; call && i < call->instruction->operands.size(); ++i) {
      const Operand& operand = call->instruction->operands[i];
      if (operand.kind == Operand::Kind::TensorMap && operand.effect != Operand::Effect::Reads)
        written.insert(std::ranges::find(kernel.tensorMaps, call->args[i], &TensorMap::handle)->tensor);
    }
  });
  for (const Buffer& buffer : written)
    std::erase_if(tensors, [&](const Buffer& tensor) { return mayOverlap(program, buffer, tensor); });
  return tensors;
}

bool mayJumpOut(const Block& block) { return jumpsOut(block, false); }

}  // namespace tlc
