#pragma once

#include <string>
#include <vector>

#include "tlc/support/Source.h"

// A division of a kernel among warps, as its source declares it. It is a hint: the kernel means what its statements do
// in order. Calls of `isa::operationMark` name the statements that it places, and `Tile::pipeline` its tiles.
namespace tlc {

/// The most slots of a pipeline or a ring.
constexpr int kMostSlots = 16;

enum class Action : uint8_t {
  Run,  // An operation, or the loop of a scope.
  Acquire,
  Commit,  // The producer's turn at a pipeline's next slot.
  Wait,
  Release,  // The consumer's.
};

/// One entry of a role's list for a scope.
struct DeclaredStep {
  /// The name of the loop; empty for the top of the kernel.
  std::string scope;
  Action action = Action::Run;
  /// Of an operation, a scope or a pipeline.
  std::string name;
  /// A turn runs this many iterations behind those of the role's earliest stage.
  int stage = 0;
  static void fields(auto& s, auto&& f) {
    f("scope", s.scope), f("action", s.action), f("name", s.name), f("stage", s.stage);
  }
};

struct DeclaredRole {
  std::string name;
  int firstWarp = 0, endWarp = 0;
  /// For each thread; 0 leaves them as they are.
  int registers = 0;
  std::vector<DeclaredStep> steps;
  static void fields(auto& s, auto&& f) {
    f("name", s.name), f("first_warp", s.firstWarp), f("end_warp", s.endWarp), f("registers", s.registers);
    f("steps", s.steps);
  }
};

struct DeclaredPipeline {
  std::string name;
  int depth = 1;
  static void fields(auto& s, auto&& f) { f("name", s.name), f("depth", s.depth); }
};

struct Schedule {
  SourceLoc loc;
  int warps = 0;
  /// The names of the loops that it divides.
  std::vector<std::string> scopes;
  std::vector<DeclaredRole> roles;
  std::vector<DeclaredPipeline> pipelines;
  static void fields(auto& s, auto&& f) {
    f("warps", s.warps), f("scopes", s.scopes), f("roles", s.roles), f("pipelines", s.pipelines);
  }
};

}  // namespace tlc
