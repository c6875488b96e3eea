#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "PassContext.h"

// A declared schedule, matched with its kernel's statements. What cannot be matched, or might change the kernel's
// result, is an Error of the kind "schedule".
namespace tlc::declared {

/// One bit for each role.
using Roles = uint32_t;
constexpr Roles only(size_t role) { return Roles{1} << role; }

/// What a role runs as a whole: named statements, a statement with no name, or a divided loop.
struct Operation {
  std::string name;
  SourceLoc loc;
  /// The conditions around it, outermost first. They read no memory that changes.
  std::vector<Expr> guards;
  /// Of a divided loop, the loop with no body.
  Block body;
  /// Its position in `Division::loops`, if it is one.
  std::optional<size_t> loop;
  Roles roles = 0;
  /// It needs as many threads as the source has, or they may not all take the same way through it.
  bool namesThreads = false;
  /// It ends in a load from global memory, to a tile that nothing else touches until its turn is over.
  bool loadsAhead = false;

  /// The body under its guards.
  Block guardedBody() const;
};

struct Entry {
  Action action = Action::Run;
  /// Of an operation of the same loop, or of a pipeline.
  size_t index = 0;
  /// How many iterations it runs behind.
  int lag = 0;
};

/// A loop, or the top of the kernel.
struct DividedLoop {
  std::string name;
  /// The For or While with no body; none if the operations run once.
  std::optional<Stmt> head;
  /// In the source's order.
  std::vector<Operation> operations;
  /// For each role.
  std::vector<std::vector<Entry>> lists;
};

struct Pipeline {
  std::string name;
  int depth = 1;
  std::vector<Buffer> tiles;
  std::optional<size_t> producer, consumer;

  bool holds(const Buffer& buffer) const;
  bool isTouchedBy(const Block& block) const;
};

struct Division {
  const Schedule& schedule;
  /// The first is the top of the kernel.
  std::vector<DividedLoop> loops;
  std::vector<Pipeline> pipelines;

  SourceLoc locOf(const DividedLoop& loop) const { return loop.head ? loop.head->loc() : schedule.loc; }
  std::optional<size_t> pipelineOf(const Buffer& buffer) const;
  /// Whether the operation is a loop with turns at that pipeline inside.
  bool takesTurns(const Operation& operation, size_t pipeline) const;
  /// All that one role runs of an operation, the inside of a divided loop included.
  Block partOf(const Operation& operation, size_t role) const;
};

inline bool opens(Action action) { return action == Action::Acquire || action == Action::Wait; }
inline bool produces(Action action) { return action == Action::Acquire || action == Action::Commit; }
int greatestLag(const std::vector<Entry>& list);
[[noreturn]] void refuse(SourceLoc loc, std::string why);

/// Gives each role its list for each loop. A role also gets the statements that compute its own variables.
Division divide(const PassContext& ctx, const Kernel& kernel);
/// Proves that the roles compute what the statements do in order. On the way it lowers the depths that would change
/// that, and finds `namesThreads` and `loadsAhead`.
void checkMeaning(const PassContext& ctx, const Kernel& kernel, Division& division);
/// Proves that the roles never all wait.
void checkProgress(const Division& division);

/// The registers of each thread of each warpgroup; empty where they stay as they are at the launch.
std::vector<int> moveRegisters(const PassContext& ctx, const Division& division);

}  // namespace tlc::declared
