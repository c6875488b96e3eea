#include "Schedule.h"

#include <algorithm>
#include <utility>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Instruction.h"
#include "tlc/ir/Traverse.h"

namespace tlc::report {
namespace {

bool takes(const Instruction& row, Operand::Kind kind) {
  return std::ranges::count(row.operands, kind, &Operand::kind) > 0;
}

bool movesMemory(const Instruction& row) {
  using enum Operand::Kind;
  return takes(row, Shared) || takes(row, Global) || takes(row, TensorMap);
}

/// Products, moves and exchanges between lanes; not fences, waits or arithmetic.
bool isShown(const Instruction& row) {
  return row.matrix || movesMemory(row) || (row.issuer == Issuer::Warp && row.result);
}

int64_t bytesMoved(const Kernel& kernel, const Call& call) {
  const Instruction& row = *call.instruction;
  if (row.matrix || !movesMemory(row)) return 0;
  for (const TensorMap& map : kernel.tensorMaps)
    if (std::ranges::count(call.args, map.handle) > 0) return product(map.box) * bitsOf(map.tensor->type) / 8;
  for (const Operand& operand : row.operands)
    if (operand.kind == Operand::Kind::Registers) return int64_t{operand.count} * bitsOf(operand.type) / 8;
  return 0;
}

std::string accessName(const Buffer& buffer, std::string_view verb) {
  return fmt::format("{}.{}", verb, buffer->scope == Scope::Shared ? "shared" : "global");
}

class Walker {
 public:
  Walker(const Program& source, const Kernel& kernel, PlaceOf placeOf, KernelFacts& facts)
      : source_(source), kernel_(kernel), placeOf_(placeOf), facts_(facts) {}

  void visit(const Block& block) {
    for (const Stmt& stmt : block) {
      noteAccesses(stmt);
      const auto* loop = stmt.as<For>();
      if (const auto* step = stmt.as<Step>(); step && !step->label.empty()) {
        const Stmt* outer = std::exchange(step_, &stmt);
        open_ = false;
        visit(step->body);
        step_ = outer, open_ = false;
      } else if (const auto* threads = stmt.as<Threads>(); threads && !step_) {
        visitGroup(*threads);
      } else if (loop && loop->kind != LoopKind::Serial) {
        int64_t outer = std::exchange(repeats_, repeats_ * asInt(loop->extent).value_or(1));
        visit(loop->body);
        repeats_ = outer;
      } else if (!step_ && (loop || stmt.as<While>())) {
        visitLoop(stmt);
      } else {
        forEachBlock(stmt, [&](const Block& inner) { visit(inner); });
      }
    }
  }

 private:
  void visitGroup(const Threads& threads) {
    std::string role = threads.role == Role::Producer   ? "producer"
                       : threads.role == Role::Consumer ? "consumer"
                       : role_.empty() ? fmt::format("threads {}-{}", threads.first, threads.first + threads.count - 1)
                                       : role_;
    if (std::ranges::count(facts_.roles, role, &ThreadGroup::role) == 0)
      facts_.roles.push_back({role, threads.first, threads.count});
    std::swap(role, role_);
    open_ = false;
    visit(threads.body);
    role_ = role, open_ = false;
  }

  int stagesAskedAt(SourceLoc loc) const {
    int stages = 0;
    for (const Kernel& kernel : source_.kernels) {
      walk(kernel.body, [&](const Stmt& stmt) {
        if (stmt.as<For>() && stmt.loc() == loc) stages = std::max(stages, stmt.as<For>()->stages);
      });
    }
    return stages;
  }

  void visitLoop(const Stmt& stmt) {
    const auto* counted = stmt.as<For>();
    std::optional<int64_t> trips = counted ? asInt(counted->extent) : std::nullopt;
    size_t index = facts_.loops.size();
    facts_.loops.push_back({.place = placeOf_(stmt.loc()),
                            .name = counted ? counted->var.name() : "while",
                            .trips = trips ? std::to_string(*trips) : "run-time",
                            .role = role_,
                            .depth = depth_++,
                            .stagesAsked = stagesAskedAt(stmt.loc()),
                            .first = facts_.operations.size()});
    open_ = false;
    forEachBlock(stmt, [&](const Block& body) { visit(body); });
    --depth_, open_ = false;
    Loop& loop = facts_.loops[index];
    loop.end = facts_.operations.size();
    for (size_t i = loop.first; i < loop.end; ++i)
      for (const auto* tiles : {&facts_.operations[i].reads, &facts_.operations[i].writes})
        for (size_t tile : *tiles) loop.stages = std::max(loop.stages, facts_.shared[tile].slots);
    if (loop.first == loop.end) facts_.loops.resize(index);
  }

  /// Statements outside any step join those before them on the same line.
  Operation& operationOf(const Stmt& stmt) {
    Place place = placeOf_(step_ ? step_->loc() : stmt.loc());
    if (!std::exchange(open_, true) || facts_.operations.back().place != place)
      facts_.operations.push_back({place, step_ ? step_->as<Step>()->label : "per-thread code", role_});
    return facts_.operations.back();
  }

  void note(const Stmt& stmt, const std::string& name, int64_t bytes) {
    std::vector<InstructionUse>& all = operationOf(stmt).instructions;
    auto found = std::ranges::find_if(all, [&](const auto& use) { return use.name == name && use.bytes == bytes; });
    (found == all.end() ? all.emplace_back(InstructionUse{name, bytes}) : *found).count += repeats_;
  }

  void noteAccesses(const Stmt& stmt) {
    const auto* call = stmt.as<Call>();
    const auto* move = stmt.as<Move>();
    if (call && !isShown(*call->instruction)) return;
    if (call) note(stmt, call->instruction->name, bytesMoved(kernel_, *call));
    for (const Access& access : ownAccesses(stmt)) {
      Scope scope = access.buffer->scope;
      if ((scope != Scope::Shared && scope != Scope::Global) || (call && access.atomic)) continue;
      if (!call) {
        bool moved = move && (access.writes || storageOf(access.buffer) == storageOf(move->source.buffer()));
        std::string_view verb = access.atomic ? "atomic" : access.writes ? "store" : "load";
        note(stmt, accessName(access.buffer, verb), moved ? move->bytes : ceilDiv(bitsOf(access.buffer->type), 8));
      }
      const Tile* tile = scope == Scope::Shared ? kernel_.findTile(access.buffer) : nullptr;
      if (!tile) continue;
      size_t index = tile - kernel_.tiles.data();
      std::vector<size_t>& tiles = access.writes ? operationOf(stmt).writes : operationOf(stmt).reads;
      if (std::ranges::count(tiles, index) == 0) tiles.push_back(index);
    }
  }

  const Program& source_;
  const Kernel& kernel_;
  PlaceOf placeOf_;
  KernelFacts& facts_;
  const Stmt* step_ = nullptr;
  /// The last operation may still grow.
  bool open_ = false;
  std::string role_;
  int depth_ = 0;
  int64_t repeats_ = 1;
};

}  // namespace

void describeSchedule(const Program& source, const Kernel& kernel, PlaceOf placeOf, KernelFacts& facts) {
  Walker(source, kernel, placeOf, facts).visit(kernel.body);
}

}  // namespace tlc::report
