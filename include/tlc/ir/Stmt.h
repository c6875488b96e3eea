#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "tlc/ir/Expr.h"
#include "tlc/layout/Layout.h"

namespace tlc {

struct Instruction;

enum class StmtKind : uint8_t {
  // clang-format off
  Let, Alloc, Store, Atomic, If, For, While, Jump, Threads, Sync, Call,  // Both levels.
  Parallel, Copy, Fill, Gemm, Reduce, Scan,                              // Tile IR only.
  Step, Move,                                                            // Thread IR only.
  // clang-format on
};

/// An immutable statement: one of the structs below, and the place in the source that it came from.
class Stmt {
 public:
  template <class T>
    requires std::is_same_v<decltype(T::kKind), const StmtKind>
  Stmt(T node, SourceLoc loc) : node_(std::make_shared<const T>(std::move(node))), kind_(T::kKind), loc_(loc) {}

  StmtKind kind() const { return kind_; }
  SourceLoc loc() const { return loc_; }
  /// Null unless the statement is a T.
  template <class T>
  const T* as() const {
    return kind_ == T::kKind ? static_cast<const T*>(node_.get()) : nullptr;
  }
  /// Names this statement in a side table.
  const void* identity() const { return node_.get(); }

 private:
  std::shared_ptr<const void> node_;
  StmtKind kind_;
  SourceLoc loc_;
};

/// Statements in order. What one binds or allocates is visible in the rest of its block. A variable may be bound in
/// several places, as when a loop is peeled, but never where it is already visible.
using Block = std::vector<Stmt>;

/// A box in a buffer, with an origin and an extent for each of its axes.
struct Region {
  Buffer buffer;
  std::vector<Expr> origin;
  Shape extent;
};

Region wholeOf(const Buffer& buffer);
/// Whether the region is all of a buffer of constant shape.
bool isWhole(const Region& region);
inline bool isShared(const Region& region) { return region.buffer->scope == Scope::Shared; }

// Every statement lists its fields once, in `fields`. Traversal, printing and parsing all follow that list.

struct Let {
  static constexpr StmtKind kKind = StmtKind::Let;
  Expr var, value;
  static void fields(auto& s, auto&& f) { f("var", s.var), f("value", s.value); }
};

/// Makes a local buffer, uninitialised. The kernel lists the buffers of the other scopes.
struct Alloc {
  static constexpr StmtKind kKind = StmtKind::Alloc;
  Buffer buffer;
  static void fields(auto& s, auto&& f) { f("buffer", s.buffer); }
};

/// Outside a `parallel` loop, all active threads evaluate the operands, and then all store.
struct Store {
  static constexpr StmtKind kKind = StmtKind::Store;
  Expr place;  // An Address.
  Expr value;  // Of the buffer's type.
  /// A store to shared memory that need not land until its group of asynchronous copies is waited for.
  bool async = false;
  static void fields(auto& s, auto&& f) { f("place", s.place), f("value", s.value), f("async", s.async); }
};

enum class AtomicOp : uint8_t { Add, Min, Max, And, Or, Xor, Exchange, Load, Store };
enum class MemoryOrder : uint8_t { Relaxed, Acquire, Release, AcqRel, SeqCst };

/// An atomic access to global or shared memory. On a fragment, in a `parallel` loop, it updates a reducer.
struct Atomic {
  static constexpr StmtKind kKind = StmtKind::Atomic;
  AtomicOp op = AtomicOp::Add;
  Expr place;
  Expr value;   // Null for Load.
  Expr result;  // If set, a Var bound to the old value.
  MemoryOrder order = MemoryOrder::Relaxed;
  static void fields(auto& s, auto&& f) {
    f("op", s.op), f("place", s.place), f("value", s.value), f("result", s.result), f("order", s.order);
  }
};

struct If {
  static constexpr StmtKind kKind = StmtKind::If;
  Expr condition;
  Block then, otherwise;
  static void fields(auto& s, auto&& f) { f("condition", s.condition), f("then", s.then), f("else", s.otherwise); }
};

enum class LoopKind : uint8_t {
  Serial,
  Unrolled,
  Vectorized,   // Unrolled, and its accesses are worth merging.
  Independent,  // Vectorized, and its iterations touch no place that another writes.
};

/// Counts `var` from 0 up to `extent`, which is evaluated once and may be zero or less.
struct For {
  static constexpr StmtKind kKind = StmtKind::For;
  Expr var, extent;
  Block body;
  LoopKind kind = LoopKind::Serial;
  /// The `num_stages` hint.
  int stages = 0;
  static void fields(auto& s, auto&& f) {
    f("var", s.var), f("extent", s.extent), f("kind", s.kind), f("stages", s.stages), f("body", s.body);
  }
};

struct While {
  static constexpr StmtKind kKind = StmtKind::While;
  Expr condition;
  Block body;
  static void fields(auto& s, auto&& f) { f("condition", s.condition), f("body", s.body); }
};

enum class JumpKind : uint8_t { Break, Continue, Return };

/// Break and Continue act on the innermost For or While, and never leave a `parallel` loop. Return ends the thread.
struct Jump {
  static constexpr StmtKind kKind = StmtKind::Jump;
  JumpKind kind = JumpKind::Break;
  static void fields(auto& s, auto&& f) { f("kind", s.kind); }
};

enum class Role : uint8_t {
  None,      // The source's own range.
  Producer,  // Added by the compiler to fill rings. It comes first in its block, and the consumer next.
  Consumer,  // The source's threads, where there is a producer.
};

/// Runs its body on a range of the block's threads; tile operations and barriers inside involve those alone.
struct Threads {
  static constexpr StmtKind kKind = StmtKind::Threads;
  int first = 0, count = 0;
  Block body;
  Role role = Role::None;
  static void fields(auto& s, auto&& f) {
    f("first", s.first), f("count", s.count), f("role", s.role), f("body", s.body);
  }
};

/// A barrier among the threads of the innermost Threads, or else of the block.
struct Sync {
  static constexpr StmtKind kKind = StmtKind::Sync;
  static void fields(auto& /*s*/, auto&& /*f*/) {}
};

/// One row of the instruction table.
struct Call {
  static constexpr StmtKind kKind = StmtKind::Call;
  const Instruction* instruction = nullptr;
  std::vector<Expr> args;
  Expr result;       // If set, a Var that it binds.
  std::string text;  // A message, or the name of an external function.
  static void fields(auto& s, auto&& f) {
    f("instruction", s.instruction), f("args", s.args), f("result", s.result), f("text", s.text);
  }
};

/// Unordered iterations, spread over the threads. The body holds no tile operation, Threads or Sync.
struct Parallel {
  static constexpr StmtKind kKind = StmtKind::Parallel;
  std::vector<Expr> vars, extents;
  Block body;
  /// Which thread runs each iteration: the source's `loop_layout`, and later the compiler's choice.
  std::optional<Layout> layout;
  /// The body depends on its thread. With no layout, row-major iteration n runs on the n-th active thread, modulo their
  /// number, in rising order.
  bool pinned = false;
  /// It fills a slot of a ring, whose own barriers order it against the slot's readers.
  bool fillsRing = false;
  /// If set, the Address of an mbarrier that the loop's one thread arrives on later. The loop gathers patches of an
  /// image, and TMA does that in its place, announcing and counting the bytes there.
  Expr barrier;
  static void fields(auto& s, auto&& f) {
    f("vars", s.vars), f("extents", s.extents), f("layout", s.layout), f("pinned", s.pinned);
    f("fills_ring", s.fillsRing), f("barrier", s.barrier), f("body", s.body);
  }
};

enum class CopyEngine : uint8_t {
  Threads,  // Complete when the next statement starts.
  Async,    // Joins the open group of asynchronous copies.
  Bulk,     // One thread issues it. A load counts its bytes on `barrier`; a store joins that thread's open bulk group.
  Scales,   // Spreads 32 rows of 4 words over 128 rows of tensor memory, as a product into tensor memory is issued.
};

/// Loads all of `source`, then stores it, cast, to `destination`. Their extents other than 1 are equal, in order. Each
/// side is clipped to its buffer's shape, in every scope: a missing source element is the safe value.
struct Copy {
  static constexpr StmtKind kKind = StmtKind::Copy;
  Region source, destination;
  CopyEngine engine = CopyEngine::Threads;
  /// The Address of the mbarrier of a bulk load. The load neither arrives on it nor announces its bytes.
  Expr barrier;
  /// If set, a mask of the cluster's blocks: the load lands in each, and counts on the barrier of each.
  Expr multicast;
  bool fillsRing = false;
  /// The barrier is that of the even block of a pair.
  bool paired = false;
  /// If not empty, a bulk copy of a matrix takes these four rows of the global side, in place of its region's.
  std::vector<Expr> rows;
  /// If set, a bulk copy between shared tiles lands in the block of this rank. With a barrier it makes one arrival on
  /// that block's, which counts once it has landed; with none it has landed when the next statement starts.
  Expr peer;
  static void fields(auto& s, auto&& f) {
    f("source", s.source), f("destination", s.destination), f("engine", s.engine), f("barrier", s.barrier);
    f("multicast", s.multicast), f("fills_ring", s.fillsRing), f("paired", s.paired), f("rows", s.rows);
    f("peer", s.peer);
  }
};

/// Sets a region, clipped to its buffer's shape.
struct Fill {
  static constexpr StmtKind kKind = StmtKind::Fill;
  Region destination;
  Expr value;  // Of the buffer's type.
  static void fields(auto& s, auto&& f) { f("destination", s.destination), f("value", s.value); }
};

enum class WarpPolicy : uint8_t { Square, FullRow, FullCol };

/// What a product's side operands are. Scales come four to a U32; the one for depth k is byte (scaleStart + k) / depth.
enum class Sides : uint8_t {
  None,
  Metadata,            // `a` keeps 2 of each 4 along K; a row of the side gives their positions, in 2 bits each.
  TransposedMetadata,  // The same, by columns.
  Scales,              // A row of words for each row, then column, of c: unsigned E4M3 at depth 16, else E8M0.
  ChunkedScales,       // Of R such rows, word w of row r is the (w * R + r % 32 * (R / 32) + r / 32)-th.
  TensorScales,        // E8M0: row r has the one word [r % 32, r / 32], whose bytes repeat along K.
};

/// c = (clear ? 0 : c) + a times b. The last two axes of each region are the matrix; the others have extent 1.
/// If `c` is in tensor memory, the first thread issues the product, which completes by that thread's `tcgen05.commit`.
struct Gemm {
  static constexpr StmtKind kKind = StmtKind::Gemm;
  Region a, b, c;
  bool transposeA = false, transposeB = false;
  Expr clear;  // A Bool.
  WarpPolicy policy = WarpPolicy::Square;
  /// The compiler's choice: a matrix instruction, and how many of its issuers divide the rows and the columns of c.
  const Instruction* instruction = nullptr;
  int rowGroups = 1, columnGroups = 1;
  /// It is only issued and committed as one group; a later `wgmma.wait` completes it.
  bool async = false;
  Sides form = Sides::None;
  std::vector<Region> sides;
  Expr scaleStart;
  /// For each side, how much of K one scale covers.
  Shape scaleDepths;
  /// It runs on both blocks of a cluster, each with its own `a` and `c`. Each block's `b` has half of the columns.
  bool paired = false;
  /// It is in tensor memory, and yet complete when the next statement starts.
  bool waits = false;

  bool isSparse() const { return form == Sides::Metadata || form == Sides::TransposedMetadata; }
  bool inTensorMemory() const { return c.buffer->scope == Scope::Tensor; }
  static void fields(auto& s, auto&& f) {
    f("a", s.a), f("b", s.b), f("c", s.c), f("transpose_a", s.transposeA), f("transpose_b", s.transposeB);
    f("clear", s.clear), f("policy", s.policy), f("instruction", s.instruction), f("row_groups", s.rowGroups);
    f("column_groups", s.columnGroups), f("async", s.async), f("form", s.form), f("sides", s.sides);
    f("scale_start", s.scaleStart), f("scale_depths", s.scaleDepths), f("paired", s.paired), f("waits", s.waits);
  }
};

/// Combines `source` along one axis, in the destination's type and in any order. The other extents of the source that
/// are not 1 equal the destination's, in order. Neither is local.
struct Reduce {
  static constexpr StmtKind kKind = StmtKind::Reduce;
  Region source, destination;
  int axis = 0;
  Op op = Op::Add;  // One that `identityOf` knows.
  bool absolute = false;
  /// Otherwise the destination's old value is combined in, once.
  bool clear = true;
  static void fields(auto& s, auto&& f) {
    f("source", s.source), f("destination", s.destination), f("axis", s.axis), f("op", s.op);
    f("absolute", s.absolute), f("clear", s.clear);
  }
};

/// An inclusive scan along an axis of `source`, in the destination's type. The regions pair up as those of a Copy do.
struct Scan {
  static constexpr StmtKind kKind = StmtKind::Scan;
  Region source, destination;
  int axis = 0;
  Op op = Op::Add;
  bool reverse = false;
  static void fields(auto& s, auto&& f) {
    f("source", s.source), f("destination", s.destination), f("axis", s.axis), f("op", s.op), f("reverse", s.reverse);
  }
};

/// The code of one phase of a tile operation. Its threads do not conflict with one another, so barriers go around it
/// and never inside. It opens a scope.
struct Step {
  static constexpr StmtKind kKind = StmtKind::Step;
  std::string label;
  Block body;
  /// The step itself, or its ring, orders its accesses to shared memory against others to the same tile.
  bool selfOrdered = false;
  static void fields(auto& s, auto&& f) { f("label", s.label), f("self_ordered", s.selfOrdered), f("body", s.body); }
};

/// One vector access: copies 1, 2, 4, 8, 16 or 32 bytes between two Addresses that are aligned to that size.
struct Move {
  static constexpr StmtKind kKind = StmtKind::Move;
  Expr destination, source;
  int bytes = 0;
  static void fields(auto& s, auto&& f) { f("destination", s.destination), f("source", s.source), f("bytes", s.bytes); }
};

/// A Copy, Fill, Gemm, Reduce or Scan.
inline bool isTileOperation(const Stmt& stmt) { return stmt.kind() >= StmtKind::Copy && stmt.kind() <= StmtKind::Scan; }
/// A tile operation or a parallel loop: work that the threads which reach it divide among themselves.
inline bool sharesWork(const Stmt& stmt) { return isTileOperation(stmt) || stmt.as<Parallel>(); }
inline bool isProducer(const Stmt& stmt) { return stmt.as<Threads>() && stmt.as<Threads>()->role == Role::Producer; }
inline bool isCallOf(const Stmt& stmt, const Instruction& instruction) {
  return stmt.as<Call>() && stmt.as<Call>()->instruction == &instruction;
}

/// Calls `f` with `std::type_identity<T>` for the struct of that kind.
template <class F>
void dispatch(StmtKind kind, F&& f) {
  auto among = [&]<class... T>() { (void)((kind == T::kKind && (f(std::type_identity<T>{}), true)) || ...); };
  among.template operator()<Let, Alloc, Store, Atomic, If, For, While, Jump, Threads, Sync, Call, Parallel, Copy, Fill,
                            Gemm, Reduce, Scan, Step, Move>();
}

}  // namespace tlc
