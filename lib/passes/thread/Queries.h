#pragma once

#include <optional>
#include <vector>

#include "tlc/analysis/Effects.h"
#include "tlc/ir/Instruction.h"
#include "tlc/target/Target.h"

// Small questions that several passes over Thread IR ask.
namespace tlc::thread_ir {

struct ThreadRange {
  int first = 0, count = 0;

  static ThreadRange of(const Threads& threads) { return {threads.first, threads.count}; }
  int end() const { return first + count; }
  bool includes(const ThreadRange& other) const { return first <= other.first && other.end() <= end(); }
  bool isWholeWarps() const { return first % kWarp == 0 && count % kWarp == 0; }
  bool isInOneWarp() const { return first / kWarp == (end() - 1) / kWarp; }
  bool operator==(const ThreadRange&) const = default;
};

/// Whether these threads can meet without the rest of the block.
bool hasOwnBarrier(const ThreadRange& range, const Kernel& kernel, const Target& target);

/// A barrier among the threads of the innermost range: a Sync, or the instruction that votes as well.
bool isBarrier(const Stmt& stmt);
/// Whether the source synchronises groups of threads itself, with mbarriers or numbered barriers.
bool sourceHasBarriers(const Kernel& kernel);

/// Asynchronous work that a thread later waits for.
enum class Queue : uint8_t { Copies, BulkStores, Products };
std::optional<Queue> queueJoinedBy(const Stmt& stmt);
struct Wait {
  Queue queue;
  /// It leaves nothing pending.
  bool drains;
};
std::optional<Wait> asWait(const Stmt& stmt);

/// The statement's own accesses to shared and global memory, without mbarriers. One through a tensor map has no origin.
std::vector<Access> memoryAccesses(const Stmt& stmt, const Kernel& kernel);
/// As `mayOverlap`, and also true of tiles that packing put in the same bytes.
bool mayShareBytes(const Program& program, const Kernel& kernel, const Buffer& a, const Buffer& b);

}  // namespace tlc::thread_ir
