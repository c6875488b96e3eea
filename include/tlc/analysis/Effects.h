#pragma once

#include <unordered_set>
#include <vector>

#include "tlc/ir/Program.h"

namespace tlc {

/// One use of memory by a statement.
struct Access {
  Buffer buffer;  // As the statement names it: perhaps a view.
  bool reads = false, writes = false, atomic = false;
  std::vector<Expr> origin;
  /// Of a region; empty for an element or an instruction's operand.
  Shape extent;
  SourceLoc loc;
  /// It is a Load in one of the statement's expressions, so it is made at once, whatever the statement does.
  bool isLoad = false;
};

/// The accesses of the statement itself, reads before writes, without those of the statements inside it.
std::vector<Access> ownAccesses(const Stmt& stmt);
/// All of them, at any depth, in order.
std::vector<Access> accessesOf(const Block& block);
inline std::vector<Access> accessesOf(const Stmt& stmt) { return accessesOf(Block{stmt}); }

/// These compare storage, so a view counts as its base.
bool touches(const Block& block, const Buffer& buffer);
bool reads(const Block& block, const Buffer& buffer);
bool writes(const Block& block, const Buffer& buffer);

/// Whether two buffers may share bytes, apart from what packing arranges: views, aliased parameters, raw pointers.
bool mayOverlap(const Program& program, const Buffer& a, const Buffer& b);
/// The tensor parameters and workspace that no statement of the kernel can write.
std::unordered_set<Buffer> readOnlyTensors(const Program& program, const Kernel& kernel);

/// Whether a Jump inside may leave the block.
bool mayJumpOut(const Block& block);

}  // namespace tlc
