#pragma once

#include <span>
#include <string>
#include <vector>

#include "tlc/exec/Verify.h"
#include "tlc/target/Assembler.h"

// What the compiler did with a program, as plain data that outlives its sources. docs/report.md gives the meanings.
namespace tlc::report {

/// A line of `Report::files[file]`; `file` is -1 if unknown.
struct Place {
  int file = -1, line = 0;
  bool operator==(const Place&) const = default;
};

struct Occupancy {
  struct Limit {
    std::string resource;
    int64_t blocks = 0;
  };
  /// The blocks of a multiprocessor that each resource has room for.
  std::vector<Limit> limits;
  int64_t blocks = 0, warps = 0, maxWarps = 0;
};

struct InstructionUse {
  std::string name;
  /// What one issue moves, or 0.
  int64_t bytes = 0;
  /// Issues in the unrolled text of the operation.
  int64_t count = 0;
};

/// One phase of a tile operation, or one line of per-thread code.
struct Operation {
  Place place;
  std::string label, role;
  std::vector<InstructionUse> instructions;
  /// Indices into the kernel's `shared`.
  std::vector<size_t> reads, writes;
};

struct Loop {
  Place place;
  std::string name, trips, role;
  int depth = 0, stagesAsked = 0;
  /// Its operations are [first, end).
  size_t first = 0, end = 0;
  /// The most slots of a ring that it uses.
  int64_t stages = 1;
};

struct ThreadGroup {
  std::string role;
  int first = 0, count = 0;
};

/// The corner of a tile's last two axes, row by row.
struct Picture {
  int64_t rows = 0, columns = 0;
  /// Of a fragment: the first thread that holds each element, and its register.
  std::vector<int64_t> threads, registers;
  /// Of a shared tile: each element's bytes from the start of the tile, after the swizzle.
  std::vector<int64_t> offsets;
};

struct TileFacts {
  Place place;
  std::string name, type, layout;
  Shape shape;
  Picture picture;
  /// Of a shared tile; `slots` is 0 unless it is a ring.
  int64_t offsetBytes = 0, bytes = 0, slots = 0;
  /// Of a fragment.
  int64_t elementsPerThread = 0;
};

struct KernelFacts {
  Place place;
  KernelUsage usage;
  int threads = 0;
  int64_t sharedBytes = 0, clusterBlocks = 1;
  bool persistent = false;
  Occupancy occupancy;
  std::vector<ThreadGroup> roles;
  std::vector<TileFacts> shared, fragments;
  std::vector<Loop> loops;
  /// In program order, which is the time axis of the shared-memory map.
  std::vector<Operation> operations;
};

struct Traffic {
  Place place;
  int64_t sharedPasses = 0, idealSharedPasses = 0, globalSectors = 0, idealGlobalSectors = 0;
};

struct PlacedText {
  Place place;
  std::string text;
};

/// One variant for one target.
struct Report {
  std::string function, target, bindings;
  std::vector<SourceFile> files;
  std::vector<KernelFacts> kernels;
  std::vector<Traffic> traffic;
  /// Why the simulator could not count the traffic, if it could not.
  std::string trafficProblem;
  std::vector<PlacedText> remarks, code;
};

/// What a report is made from.
struct Subject {
  const Target& target;
  const Program& source;
  std::span<const Stage> stages;
  /// Thread IR, under the name that it was assembled with.
  const Program& lowered;
  std::span<const KernelUsage> usage;
  std::span<const Diagnostic> diagnostics;
  const Inputs& inputs;
};

/// Runs the first cluster of each launch on the simulator.
Report describe(const Subject& subject);

std::string printText(std::span<const Report> reports);
std::string printJson(std::span<const Report> reports);
/// One HTML page that loads nothing.
std::string printPage(std::span<const Report> reports);

}  // namespace tlc::report
