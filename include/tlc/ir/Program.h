#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tlc/ir/Schedule.h"
#include "tlc/ir/Stmt.h"

namespace tlc {

/// A shared, fragment or tensor-memory buffer of a kernel. Views are not listed.
struct Tile {
  Buffer buffer;
  /// A shared tile with no layout is row-major.
  std::optional<Layout> layout;
  int64_t alignBytes = 16;
  /// Where packing put a shared tile.
  std::optional<int64_t> offsetBytes;
  /// Its contents are never carried around a loop that holds all its uses.
  bool transient = false;
  /// The pipeline of the kernel's schedule that passes it between roles, if any.
  std::string pipeline;
  static void fields(auto& s, auto&& f) {
    f("buffer", s.buffer), f("layout", s.layout), f("align", s.alignBytes), f("offset", s.offsetBytes);
    f("transient", s.transient), f("pipeline", s.pipeline);
  }
};

/// The size of a shared tile, padding included.
int64_t storageBytes(const Tile& tile);

/// A TMA descriptor, which the launcher builds and passes by value. Axes are innermost first; elements outside read as
/// 0.
struct TensorMap {
  Expr handle;    // A U64 Var that instructions name it by.
  Buffer tensor;  // A parameter, workspace or view of one. It gives the address and the type.
  std::vector<Expr> extents;
  std::vector<Expr> strideBytes;  // Of every axis but the innermost.
  Shape box;
  int swizzleBytes = 16;
  /// Set in im2col mode, for each axis but the first and the last: the walk over pixels runs from `lowerCorner` to the
  /// axis' last index plus `upperCorner`, by `steps`. The second side of the box counts pixels, and the others are 1.
  Shape lowerCorner, upperCorner, steps;
  static void fields(auto& s, auto&& f) {
    f("handle", s.handle), f("tensor", s.tensor), f("extents", s.extents), f("stride_bytes", s.strideBytes);
    f("box", s.box), f("swizzle", s.swizzleBytes), f("lower_corner", s.lowerCorner);
    f("upper_corner", s.upperCorner), f("steps", s.steps);
  }
};

/// One launch. Its grid, condition and tensor maps depend only on the program's scalars and sizes.
struct Kernel {
  SourceLoc loc;
  /// If set, the launch happens only where this holds, and the body may assume it.
  Expr condition;
  /// One to three block indices (I32 Vars, fastest first) and their extents.
  std::vector<Expr> blocks, grid;
  /// Blocks are one-dimensional: the I32 Var of the thread index, and its extent.
  Expr thread;
  int threads = 128;
  /// The source names no thread count, and nothing in it depends on one.
  bool threadsAreFree = false;
  /// Blocks of a cluster along each axis of the grid; empty if there are no clusters.
  Shape cluster;
  /// Set on a persistent kernel, whose grid is one-dimensional: the launcher starts no more blocks than are resident
  /// at once, in whole clusters, and this I32 Var holds how many it started.
  Expr launchedBlocks;
  /// The `T.use_swizzle` hint: 0 for none.
  int panelSize = 0;
  bool panelsAreColumns = false;
  /// The blocks that should fit on one multiprocessor, for the launch bounds; 0 leaves it to the assembler.
  int minResidentBlocks = 0;
  /// All blocks must be resident at once: it has a grid barrier.
  bool cooperative = false;
  /// It may start while the launch before it is finishing, and waits for that itself.
  bool earlyStart = false;
  std::vector<Tile> tiles;
  std::vector<TensorMap> tensorMaps;
  /// At most one, until it has been followed.
  std::vector<Schedule> schedules;
  /// Set by packing.
  int64_t sharedBytes = 0;
  Block body;

  const Tile* findTile(const Buffer& buffer) const;
  Tile* findTile(const Buffer& buffer);
  static void fields(auto& s, auto&& f) {
    f("condition", s.condition), f("blocks", s.blocks), f("grid", s.grid), f("thread", s.thread);
    f("threads", s.threads), f("threads_are_free", s.threadsAreFree), f("cluster", s.cluster);
    f("launched_blocks", s.launchedBlocks), f("panel_size", s.panelSize), f("panels_are_columns", s.panelsAreColumns);
    f("min_resident_blocks", s.minResidentBlocks), f("cooperative", s.cooperative), f("early_start", s.earlyStart);
    f("shared_bytes", s.sharedBytes), f("tiles", s.tiles), f("tensor_maps", s.tensorMaps);
    f("schedules", s.schedules), f("body", s.body);
  }
};

enum class ParamKind : uint8_t {
  Tensor,
  Scalar,
  Pointer,  // An untyped address, in a U64 Var.
  Size,     // A dynamic extent or stride, in an I32 or I64 Var; `int64_t` in C. It lies in [0, maxSize(type)].
};

/// Leaves room to round a size up to a tile without passing its type.
constexpr int64_t maxSize(DType type) { return type == DType::I64 ? int64_t{1} << 48 : (int64_t{1} << 31) - (1 << 20); }

struct Param {
  ParamKind kind = ParamKind::Tensor;
  Buffer buffer;  // Of a tensor, whose address is aligned to 16 bytes.
  Expr var;       // Of the others.
  /// Its position among the results, for a `T.empty` or `out_idx` tensor, whose contents start uninitialised; else -1.
  int result = -1;
  /// It may overlap other tensors that say so.
  bool mayAlias = false;

  const std::string& name() const { return buffer ? buffer->name : var.name(); }
  static void fields(auto& s, auto&& f) {
    f("kind", s.kind), f("buffer", s.buffer), f("var", s.var), f("result", s.result), f("may_alias", s.mayAlias);
  }
};

enum class Level : uint8_t { Tile, Thread };

/// What one C function does.
struct Program {
  std::string name;
  SourceLoc loc;
  Level level = Level::Tile;
  /// In the order of the C signature.
  std::vector<Param> params;
  /// Global scratch buffers, uninitialised, each 256-byte aligned within the caller's workspace.
  std::vector<Buffer> workspace;
  /// Conditions on scalars and sizes that the launcher checks and the kernels may assume.
  std::vector<Expr> requirements;
  bool fastMath = false;
  /// The source places its own barriers between its statements.
  bool manualBarriers = false;
  /// The source asks for 64-bit addressing everywhere.
  bool wideIndices = false;
  /// C++ for the top of the device source.
  std::string prelude;
  /// Launched in order.
  std::vector<Kernel> kernels;

  static void fields(auto& s, auto&& f) {
    f("name", s.name), f("level", s.level), f("fast_math", s.fastMath), f("manual_barriers", s.manualBarriers);
    f("wide_indices", s.wideIndices), f("prelude", s.prelude), f("params", s.params), f("workspace", s.workspace);
    f("requirements", s.requirements), f("kernels", s.kernels);
  }
};

}  // namespace tlc
