#include "Hazards.h"

#include <algorithm>
#include <tuple>

#include "tlc/analysis/Waits.h"
#include "tlc/ir/Atomics.h"
#include "tlc/ir/Traverse.h"

namespace tlc::thread_ir {
namespace {

/// The most nodes in the value of a variable that is looked through.
constexpr int kMostInlined = 200;

/// The bytes that each thread of the statement covers at one of its operands; 0 if unknown.
int64_t bytesAt(const Stmt& stmt, const Access& access) {
  if (const auto* move = stmt.as<Move>()) return move->bytes;
  if (access.reads && access.writes && !access.atomic) return 0;
  return stmt.as<Call>() ? 0 : bytesOf(access.buffer->type, 1);
}

}  // namespace

Hazards::Hazards(const PassContext& context, const Kernel& kernel, const Uniformity& uniformity)
    : program_(context.program), kernel_(kernel), uniformity_(uniformity), groupsRunFree_(sourceHasBarriers(kernel)) {
  bool othersWrite = waitsForOutside(program_, kernel);
  walk(kernel.body, [&](const Stmt& stmt) {
    for (const Access& access : memoryAccesses(stmt, kernel))
      if ((access.writes || othersWrite) && std::ranges::count(written_, access.buffer) == 0)
        written_.push_back(access.buffer);
  });
}

bool Hazards::matters(const Buffer& buffer) const {
  return buffer->scope == Scope::Shared ||
         (buffer->scope == Scope::Global &&
          std::ranges::any_of(written_, [&](const Buffer& other) { return mayOverlap(program_, buffer, other); }));
}

Hazards::Position Hazards::inside(const Position& position, const Stmt& stmt, const Block& block) {
  Position inner{position.facts.inside(stmt, block), position.threads, position.depth + 1, position.selfOrdered};
  if (const auto* threads = stmt.as<Threads>()) inner.threads = ThreadRange::of(*threads);
  if (const auto* step = stmt.as<Step>(); step && step->selfOrdered) inner.selfOrdered = step;
  if (const auto* loop = stmt.as<For>()) {
    depths_[loop->var.node()] = std::max(depths_[loop->var.node()], inner.depth);
    values_.erase(loop->var);
  }
  if (const auto* branch = stmt.as<If>(); branch && &block == &branch->then)
    if (Expr plain = substitute(branch->condition, values_); plain != branch->condition) inner.facts.assume(plain);
  return inner;
}

void Hazards::pass(Position& position, const Stmt& stmt) {
  position.facts.pass(stmt);
  if (stmt.as<For>()) return;
  for (const Expr& var : boundBy(stmt)) {
    depths_[var.node()] = std::max(depths_[var.node()], position.depth);
    values_.erase(var);
  }
  const auto* let = stmt.as<Let>();
  if (!let || !isInteger(let->var.type()) || readsMemory(let->value)) return;
  Expr value = substitute(let->value, values_);
  int size = 0;
  if (!contains(value, [&](const Expr&) { return ++size > kMostInlined; })) values_[let->var] = value;
}

std::vector<const Touch*> Hazards::touchesOf(const Stmt& stmt, const Position& position) {
  std::vector<const Touch*> result;
  const auto* atomic = stmt.as<Atomic>();
  const auto* call = stmt.as<Call>();
  for (Access& access : memoryAccesses(stmt, kernel_)) {
    if (!matters(access.buffer)) continue;
    Touch touch{.threads = position.threads, .facts = position.facts};
    touch.selfOrdered = position.selfOrdered && access.buffer->scope == Scope::Shared &&
                        (access.writes || writes(position.selfOrdered->body, access.buffer));
    touch.elements = bytesAt(stmt, access) * 8 / bitsOf(access.buffer->type);
    if (!access.origin.empty()) access.origin[0] = substitute(access.origin[0], values_);
    // A lone element of four bits is read and written with the rest of its byte.
    if (bitsOf(access.buffer->type) < 8 && !stmt.as<Move>() && touch.elements != 0)
      access.origin[0] = access.origin[0] / 2 * 2;
    if (atomic && access.atomic) {
      if (!atomic->result && atomic->op < AtomicOp::Exchange) touch.commutes = atomic->op;
      touch.releases = access.writes && atomic->order >= MemoryOrder::Release;
      touch.acquires = access.reads && acquires(atomic->order);
    } else if (call && !access.isLoad) {
      if (access.atomic) touch.commutes = AtomicOp::Add;
      touch.queue = queueJoinedBy(stmt);
      touch.signalsEnd = call->instruction->asyncProxy && !touch.queue;
    }
    touch.access = std::move(access);
    if (!groupsRunFree_) touch.anywhere = anywhere(touch);
    result.push_back(&touches_.emplace_back(std::move(touch)));
  }
  return result;
}

const Touch* Hazards::anywhere(const Touch& touch) {
  auto kindOf = [](const Touch& t) {
    return std::tie(t.access.reads, t.access.writes, t.access.atomic, t.threads, t.selfOrdered, t.commutes, t.releases,
                    t.acquires, t.queue, t.signalsEnd);
  };
  std::deque<Touch>& kinds = anywhere_[touch.access.buffer];
  auto found = std::ranges::find(kinds, kindOf(touch), kindOf);
  if (found != kinds.end()) return &*found;
  Touch& made = kinds.emplace_back(touch);
  made.elements = 0;
  made.facts = {};
  return made.anywhere = &made;
}

const Footprint& Hazards::footprintOf(const Touch& touch) const {
  if (!touch.footprint) {
    touch.footprint.emplace(touch.access.buffer, touch.access.origin[0], touch.elements, touch.facts, kernel_.thread,
                            uniformity_, depths_);
  }
  return *touch.footprint;
}

bool Hazards::conflict(const Pending& earlier, const Touch& later) const {
  const Touch& first = *earlier.touch;
  const Buffer &a = first.access.buffer, &b = later.access.buffer;
  // Further polls, and updates of the flag itself, need not wait for the thread that acquired it.
  bool polls = later.access.atomic && (later.acquires || storageOf(a) == storageOf(b));
  bool synchronises = first.acquires ? !polls : later.releases;
  synchronises = synchronises && a->scope == Scope::Global && b->scope == Scope::Global;
  if (!synchronises && ((!first.access.writes && !later.access.writes) || !mayShareBytes(program_, kernel_, a, b)))
    return false;
  if (earlier.orderedWith.includes(later.threads)) return false;
  if (groupsRunFree_ && !first.threads.includes(later.threads) && !later.threads.includes(first.threads)) return false;

  bool reusesBytes = a->scope == Scope::Shared && storageOf(a) != storageOf(b);
  if (!reusesBytes) {
    if (a->scope == Scope::Shared && (first.selfOrdered || later.selfOrdered)) return false;
    if (program_.manualBarriers && !isScratch(a)) return false;
    if (!synchronises && first.commutes && first.commutes == later.commutes) return false;
  }
  Range x = first.facts.range(kernel_.thread), y = later.facts.range(kernel_.thread);
  if (x.min == y.max && x.max == y.min) return false;
  // A buffer made from a pointer may stand for other bytes in each thread and iteration.
  const Expr& pointer = storageOf(a)->pointer;
  bool moves =
      pointer && (uniformity_.varies(pointer) || contains(pointer, [&](const Expr& node) {
                    auto found = depths_.find(node.node());
                    return node.is(Op::Load) || (found != depths_.end() && found->second > earlier.stableDepth);
                  }));
  if (synchronises || a != b || moves || first.elements == 0 || later.elements == 0) return true;
  return !footprintOf(first).avoids(footprintOf(later), earlier.stableDepth, earlier.advanced);
}

}  // namespace tlc::thread_ir
