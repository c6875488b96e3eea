#include "Queries.h"

#include <algorithm>

#include "common/Site.h"
#include "tlc/ir/Traverse.h"
#include "tlc/isa/Nvidia.h"
#include "tlc/isa/Portable.h"

namespace tlc::thread_ir {
namespace {

bool hasOperand(const Instruction& row, Operand::Kind kind, Operand::Effect effect) {
  return std::ranges::any_of(row.operands, [&](const Operand& o) { return o.kind == kind && o.effect == effect; });
}

}  // namespace

bool hasOwnBarrier(const ThreadRange& range, const Kernel& kernel, const Target& target) {
  return range.count == kernel.threads || range.isInOneWarp() ||
         (range.isWholeWarps() && target.has(Feature::NamedBarriers));
}

bool isBarrier(const Stmt& stmt) {
  static const Instruction& kVoting = isa::syncAny();
  return stmt.as<Sync>() || isCallOf(stmt, kVoting);
}

bool sourceHasBarriers(const Kernel& kernel) { return contains(kernel.body, &isSourceBarrier); }

std::optional<Queue> queueJoinedBy(const Stmt& stmt) {
  using enum Operand::Kind;
  using enum Operand::Effect;
  if (!stmt.as<Call>()) return std::nullopt;
  const Instruction& row = *stmt.as<Call>()->instruction;
  if (row.asyncProxy && hasOperand(row, Shared, Reads))
    return std::ranges::count(row.operands, TensorMap, &Operand::kind) > 0 ? Queue::BulkStores : Queue::Products;
  if (hasOperand(row, Shared, Writes) && hasOperand(row, Global, Reads)) return Queue::Copies;
  return std::nullopt;
}

std::optional<Wait> asWait(const Stmt& stmt) {
  static const std::pair<const Instruction*, Queue> kWaits[] = {{&isa::asyncWait(), Queue::Copies},
                                                                {&isa::bulkWait(true), Queue::BulkStores},
                                                                {&isa::bulkWait(false), Queue::BulkStores},
                                                                {&isa::wgmmaWait(), Queue::Products}};
  for (const auto& [row, queue] : kWaits)
    if (isCallOf(stmt, *row)) return Wait{queue, isInt(stmt.as<Call>()->args[0], 0)};
  if (isCallOf(stmt, isa::waitParity()) && stmt.as<Call>()->args[0].buffer()->purpose == Purpose::ProductsDone)
    return Wait{Queue::Products, true};
  return std::nullopt;
}

std::vector<Access> memoryAccesses(const Stmt& stmt, const Kernel& kernel) {
  std::vector<Access> accesses = ownAccesses(stmt);
  const auto* call = stmt.as<Call>();
  std::erase_if(accesses, [&](const Access& access) {
    Scope scope = access.buffer->scope;
    return scope == Scope::Shared ? call && access.atomic : scope != Scope::Global;
  });
  if (!call || !call->instruction->asyncProxy) return accesses;
  for (size_t i = 0; i < call->instruction->operands.size(); ++i) {
    const Operand& operand = call->instruction->operands[i];
    if (operand.kind != Operand::Kind::TensorMap) continue;
    accesses.push_back({.buffer = std::ranges::find(kernel.tensorMaps, call->args[i], &TensorMap::handle)->tensor,
                        .reads = operand.effect != Operand::Effect::Writes,
                        .writes = operand.effect != Operand::Effect::Reads,
                        .atomic = operand.effect == Operand::Effect::Updates,
                        .loc = stmt.loc()});
  }
  return accesses;
}

bool mayShareBytes(const Program& program, const Kernel& kernel, const Buffer& a, const Buffer& b) {
  if (a->scope != b->scope) return false;
  if (mayOverlap(program, a, b)) return true;
  if (a->scope != Scope::Shared) return false;
  const Tile &first = *kernel.findTile(a), &second = *kernel.findTile(b);
  return first.offsetBytes && second.offsetBytes && *first.offsetBytes < *second.offsetBytes + storageBytes(second) &&
         *second.offsetBytes < *first.offsetBytes + storageBytes(first);
}

}  // namespace tlc::thread_ir
