#include "common/Reaches.h"

#include <algorithm>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Traverse.h"

namespace tlc {

Reaches::Reaches(const Block& body) {
  std::vector<Position> path;
  survey(body, path);
}

void Reaches::survey(const Block& block, std::vector<Position>& path) {
  for (path.push_back({&block, 0}); path.back().index < block.size(); ++path.back().index) {
    const Stmt& stmt = block[path.back().index];
    for (const Access& access : ownAccesses(stmt)) {
      if (access.buffer->scope == Scope::Global || access.buffer->scope == Scope::Local) continue;
      Reach& reach = reaches_.try_emplace(storageOf(access.buffer), Reach{path}).first->second;
      size_t depth = 1;
      while (depth < std::min(path.size(), reach.path.size()) && path[depth - 1] == reach.path[depth - 1] &&
             path[depth].block == reach.path[depth].block)
        ++depth;
      reach.path.resize(depth);
      reach.last = path[depth - 1].index;
    }
    forEachBlock(stmt, [&](const Block& inner) { survey(inner, path); });
  }
  path.pop_back();
}

Block Reaches::statementsOf(const Buffer& tile) const {
  if (!isUsed(tile)) return {};
  const Reach& reach = reaches_.at(tile);
  return {blockOf(tile).begin() + reach.path.back().index, blockOf(tile).begin() + reach.last + 1};
}

}  // namespace tlc
