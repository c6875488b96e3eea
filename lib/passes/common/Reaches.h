#pragma once

#include <unordered_map>
#include <vector>

#include "tlc/ir/Stmt.h"

namespace tlc {

/// Where each tile of a kernel is used, so that a question about one tile need not read the whole kernel.
class Reaches {
 public:
  /// The body must outlive this.
  explicit Reaches(const Block& body);

  bool isUsed(const Buffer& tile) const { return reaches_.contains(tile); }
  /// The innermost block that holds every use of a tile that has any.
  const Block& blockOf(const Buffer& tile) const { return *reaches_.at(tile).path.back().block; }
  /// That block's statements from the first use to the last; none if there is no use.
  Block statementsOf(const Buffer& tile) const;

 private:
  struct Position {
    const Block* block;
    size_t index;
    bool operator==(const Position&) const = default;
  };
  struct Reach {
    /// From the top of the kernel to the first statement of the stretch.
    std::vector<Position> path;
    size_t last = 0;
  };
  void survey(const Block& block, std::vector<Position>& path);

  std::unordered_map<Buffer, Reach> reaches_;
};

}  // namespace tlc
