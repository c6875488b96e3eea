#include "declared/Division.h"

#include <algorithm>
#include <ranges>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"

namespace tlc::declared {

Block Operation::guardedBody() const {
  Block block = body;
  for (const Expr& guard : guards | std::views::reverse) block = {{If{guard, block}, loc}};
  return block;
}

bool Pipeline::holds(const Buffer& buffer) const { return std::ranges::count(tiles, storageOf(buffer)) > 0; }

bool Pipeline::isTouchedBy(const Block& block) const {
  return std::ranges::any_of(accessesOf(block), [&](const Access& access) { return holds(access.buffer); });
}

std::optional<size_t> Division::pipelineOf(const Buffer& buffer) const {
  auto found = std::ranges::find_if(pipelines, [&](const Pipeline& each) { return each.holds(buffer); });
  return found == pipelines.end() ? std::nullopt : std::optional<size_t>(found - pipelines.begin());
}

bool Division::takesTurns(const Operation& operation, size_t pipeline) const {
  if (!operation.loop) return false;
  const DividedLoop& loop = loops[*operation.loop];
  auto isTurn = [&](const Entry& entry) { return entry.action != Action::Run && entry.index == pipeline; };
  return std::ranges::any_of(loop.lists, [&](const auto& list) { return std::ranges::any_of(list, isTurn); }) ||
         std::ranges::any_of(loop.operations, [&](const Operation& inner) { return takesTurns(inner, pipeline); });
}

Block Division::partOf(const Operation& operation, size_t role) const {
  if ((operation.roles & only(role)) == 0) return {};
  if (!operation.loop) return operation.guardedBody();
  Block inside;
  for (const Operation& each : loops[*operation.loop].operations) append(inside, partOf(each, role));
  Operation whole = operation;
  whole.body =
      operation.body.empty() ? inside : Block{mapBlocks(operation.body[0], [&](const Block&) { return inside; })};
  return whole.guardedBody();
}

int greatestLag(const std::vector<Entry>& list) {
  return list.empty() ? 0 : std::ranges::max(list, {}, &Entry::lag).lag;
}

void refuse(SourceLoc loc, std::string why) { fail(loc, "schedule", std::move(why)); }

}  // namespace tlc::declared
