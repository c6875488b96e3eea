#pragma once

#include <unordered_set>

#include "Interpreter.h"
#include "tlc/analysis/Arithmetic.h"
#include "tlc/ir/Program.h"

/// The run-time values of staged code, and the builder that collects the statements it emits.
namespace tlc::python {

using Exprs = std::vector<Expr>;

inline constexpr int64_t kMaxStatements = 200'000;
/// An expression larger than this is bound to a variable; outside a kernel, where none can be, it may be 16 times so.
inline constexpr int kMaxExpressionNodes = 256;
inline constexpr int64_t kMaxUnrolledCopies = 4096;
inline constexpr int64_t kMaxTileElements = int64_t{1} << 24;

/// A run-time scalar, or the lanes of a short vector.
struct Scalar : Object {
  explicit Scalar(Exprs lanes) : lanes(std::move(lanes)) {}
  std::string typeName() const override { return "run-time value"; }
  std::string repr() const override;
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value item(Interpreter& in, const Value& index) override;

  Exprs lanes;
};

/// A buffer. One of a vector type has a last axis for the lanes, which the source does not see.
struct Tensor : Object {
  explicit Tensor(Buffer buffer, int lanes = 1) : buffer(std::move(buffer)), lanes(lanes) {}
  std::string typeName() const override { return isVariable ? "run-time variable" : "buffer"; }
  std::string repr() const override { return buffer->name; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  std::vector<std::string> attributeNames() const override { return {"shape", "dtype", "data", "strides", "scope"}; }
  Value item(Interpreter& in, const Value& index) override;
  void setItem(Interpreter& in, const Value& index, const Value& value) override;
  size_t rank() const { return buffer->shape.size() - (lanes > 1 ? 1 : 0); }

  Buffer buffer;
  int lanes;
  /// From `T.alloc_var`; and whether a name has taken it, after which another takes a snapshot.
  bool isVariable = false, isNamed = false;
};

/// A box whose extents may be known only at run time.
struct Box {
  Buffer buffer;
  Exprs origin, extent;
};

/// `A[i, 0:8]`
struct SliceOf : Object {
  SliceOf(Tensor* tensor, Box box) : tensor(tensor), box(std::move(box)) {}
  std::string typeName() const override { return "region"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value item(Interpreter& in, const Value& index) override;
  void setItem(Interpreter& in, const Value& index, const Value& value) override;

  Tensor* tensor;
  Box box;
  /// The axes that were given as slices.
  std::vector<size_t> axes;
};

/// `T.Tensor(shape, dtype)`
struct TensorType : Object {
  std::string typeName() const override { return "tensor type"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;

  Values shape, strides;
  Value type;
};

/// `T.Layout` or `T.Fragment`: its function, applied to variables.
struct IndexMap : Object {
  std::string typeName() const override { return isFragment ? "Fragment" : "Layout"; }

  bool isFragment = false;
  Exprs shape, vars;
  /// The physical indices; of a fragment, the thread alone.
  Exprs results;
  Expr replica;
  int64_t replicas = 1;
};

/// What a `for` or `with` statement runs its body under. It calls `body` with the value of the target.
struct Construct : Object {
  using Body = FunctionRef<void(const Value&)>;
  using Runner = std::function<void(const std::vector<std::string>& names, Body body)>;
  enum class Kind : uint8_t { Loop, Branch, Scope };
  Construct(Kind kind, Runner run) : kind(kind), run(std::move(run)) {}
  std::string typeName() const override { return kind == Kind::Loop ? "run-time loop" : "'with' context"; }

  Kind kind;
  Runner run;
  /// What assigning it to a name binds, for `tx = T.thread_binding(...)`.
  std::optional<Value> value;
};

/// The launch that is being built.
struct Launch {
  Kernel kernel;
  Shape threads;
  bool threadsGiven = false;
  /// The source has asked for something that depends on the number of threads.
  bool countsThreads = false;
  /// Statements for the top of the kernel.
  Block prologue, barrierSetup;
  /// From `T.alloc_cluster_barrier`.
  std::vector<Buffer> clusterBarriers;
  /// Blocks write one another's shared memory, so all must have started before any does, and none may end early.
  bool reachesPeers = false;
  std::vector<std::pair<Buffer, IndexMap*>> globalLayouts;
  std::vector<std::pair<Buffer, Expr>> safeValues;
  std::vector<std::pair<Buffer, AtomicOp>> reducers;
  /// The parallel loops whose `loop_layout` could not be fitted.
  std::vector<SourceLoc> unfittedLoops;
  /// The parallel loops that stand for an atomic on a tile, with a local source.
  std::vector<SourceLoc> localAtomics;
  /// State that the library keeps for each thread, by name.
  std::map<std::string, Value> state;
  /// The enclosing loops, innermost last: whether each is parallel.
  std::vector<bool> loops;
  /// How many copies of a statement the enclosing unrolled loops will make.
  int64_t copies = 1;
  /// The conditions of the enclosing `T.If`, and the nodes of the enclosing `T.attr`.
  Exprs conditions;
  Values attributes;
};

class Builder {
 public:
  explicit Builder(Interpreter& in) : in_(in) {}

  Program program;
  std::optional<Launch> launch;
  /// The ranges of the indices, for what must be decided while elaborating.
  Facts facts;
  /// The run-time conditions around the next launch.
  Expr hostCondition;
  /// The `T.empty` tensors, in order.
  std::vector<Buffer> outputs;
  /// The tensors that may overlap.
  std::vector<Buffer> aliased;
  /// Off while finished statements are rewritten.
  bool checksScope = true;
  /// The `T.ptr` parameters that have been given a type.
  std::vector<std::pair<Expr, Buffer>> typedPointers;
  /// Gives a parameter of the eager function that is running its annotation.
  std::function<void(const std::string& name, const Node& annotation)> annotate;

  /// Checks that all that the statement uses is still visible.
  void emit(const Stmt& stmt);
  template <class T>
  void emit(T node) {
    emit(Stmt(std::move(node), in_.loc));
  }
  /// Adds statements that `capture` gave, leaving their names visible.
  void splice(const Block& block);
  /// Collects what `body` emits, in a new run-time block in which `vars` are visible.
  Block capture(FunctionRef<void()> body, const Exprs& vars = {});
  int currentBlock() const { return blocks_.empty() ? 0 : blocks_.back().id; }
  bool isOpen(int block) const;
  /// Whether a run-time loop has been entered since that block.
  bool loopsSince(int block) const;
  bool inParallel() const;
  /// Makes a variable or local buffer visible for the rest of the program.
  void declare(const void* identity) { visible_.insert(identity); }
  void checkVisible(const Expr& expr);
  /// Ends the launch, and the lives of its tiles.
  void endLaunch();
  /// An expression that keeps the value that `value` has now.
  Expr freeze(const Expr& value, const std::string& name);
  Expr let(const Expr& value, const std::string& name);
  Buffer allocateLocal(const std::string& name, DType type, const Shape& shape);
  /// Emits a Call, and gives its result.
  Expr call(const Instruction& instruction, Exprs args, std::string text = {});
  /// A loop index in [0, extent).
  Expr index(const std::string& name, const Expr& extent);
  /// Emits a Parallel, or nested For loops of that kind.
  void loopOver(const Exprs& extents, std::optional<LoopKind> serial, FunctionRef<void(const Exprs&)> body);
  void emitIf(const Expr& condition, FunctionRef<void()> body);

 private:
  struct OpenBlock {
    int id = 0;
    size_t loops = 0;
    Block statements;
    std::vector<const void*> declared;
  };
  void checkVisible(const Buffer& buffer);
  void record(const Stmt& stmt);

  Interpreter& in_;
  std::vector<OpenBlock> blocks_;
  std::unordered_set<const void*> visible_;
  int lastBlock_ = 0;
  int64_t statements_ = 0;
};

/// These fail, naming `what`, outside a program or a launch.
Builder& programOf(Interpreter& in, std::string_view what);
Builder& kernelOf(Interpreter& in, std::string_view what);
/// As `kernelOf`, and fails inside a parallel loop.
Builder& collectiveOf(Interpreter& in, std::string_view what);
void requireFeature(Interpreter& in, Feature feature, std::string_view what);
int countNodes(const Expr& expr);

// Scalars.cpp
bool isRunTime(const Value& value);
Value fromExpr(Interpreter& in, const Expr& expr);
Value fromLanes(Interpreter& in, Exprs lanes);
/// As `fromExpr`, but a constant int32 or bool becomes a Python value.
Value folded(Interpreter& in, const Expr& expr);
Expr toExpr(Interpreter& in, const Value& value);
Exprs toLanes(Interpreter& in, const Value& value);
/// Converts with one rounding, where the value is a Python number.
Expr toExpr(Interpreter& in, const Value& value, DType type);
/// An I32 or I64.
Expr toIndex(Interpreter& in, const Value& value, std::string_view what);
Expr toCondition(Interpreter& in, const Value& value);
VectorType toType(Interpreter& in, const Value& value);
DType promote(Interpreter& in, DType a, DType b);
/// Applies an operation to each lane of its operands, repeating the scalars among them.
Value lanewise(Interpreter& in, const Values& operands, FunctionRef<Expr(Exprs)> operation);
/// Promotes the operands to one type, and checks that the operation takes it.
Expr applyPromoted(Interpreter& in, Op op, Exprs operands, Rounding rounding = Rounding::Nearest);
Value runTimeUnary(Interpreter& in, std::string_view op, const Value& operand);
Value runTimeBinary(Interpreter& in, std::string_view op, const Value& left, const Value& right);
Value castValue(Interpreter& in, const Value& value, VectorType type);
Value powerOf(Interpreter& in, const Value& base, const Value& exponent);
/// An expression in the source's notation, for messages.
std::string describe(const Expr& expr);
std::string describe(const Exprs& shape);

// Tensors.cpp
/// The Address of the element that a value was loaded from, or of a buffer's or region's first; null if there is none.
Expr placeOf(const Value& value);
Expr toPlace(Interpreter& in, const Value& value, std::string_view what);
/// A buffer or region; or one element, with no extents.
Box toBox(Interpreter& in, const Value& value, std::string_view what);
/// Gives an element extents of 1, and requires constant extents.
Region toRegion(Interpreter& in, const Box& box, std::string_view what);
std::optional<Region> staticRegion(const Box& box);
/// The Addresses of a small box's elements, which are the lanes of a vector.
Exprs placesOf(Interpreter& in, const Box& box);
/// Stores through a variable, an element or a region.
void storeThrough(Interpreter& in, const Value& reference, const Value& value);
/// Combines a value into a reducer's element.
void updateReducer(Interpreter& in, const Expr& place, const Expr& value);
std::optional<AtomicOp> reducerOf(Interpreter& in, const Buffer& buffer);
Op combinerOf(AtomicOp op);
Exprs toShape(Interpreter& in, const Value& shape, std::string_view what);
Tensor* makeGlobal(Interpreter& in, const std::string& name, const TensorType& type, const Expr& pointer = {});
Value dynamicSize(Interpreter& in, const std::string& name, DType type);
/// Whether the indices lie within the buffer's shape, leaving out what is known to hold.
Expr isInside(const Facts& facts, const Buffer& buffer, const Exprs& indices);

// Staging.cpp: the statements and expressions whose meaning differs in staged code.
/// The value as it is now: loads are bound to variables.
Value snapshot(Interpreter& in, const Value& value, const std::string& name);
/// As `snapshot`, but an element or variable stays one, with its indices fixed.
Value reference(Interpreter& in, const Value& value);
void assignStaged(Interpreter& in, const Node& target, const Value& value, bool readsItself);
/// Binds a loop's or launch's indices.
void bindIndices(Interpreter& in, const Node& target, const Value& value);
void checkReadable(Interpreter& in, const std::string& name, const Variable& variable);
Flow executeRunTimeIf(Interpreter& in, const Node& node, const Value& condition);
void executeRunTimeWhile(Interpreter& in, const Node& node);
Flow executeConstruct(Interpreter& in, Construct& construct, const Node* target, FunctionRef<Flow()> body);
void emitJump(Interpreter& in, JumpKind kind);
void assertAtRunTime(Interpreter& in, const Expr& condition, const std::string& message);
/// A conditional expression whose sides run only where they are chosen.
Value chooseAtRunTime(Interpreter& in, const Value& condition, FunctionRef<Value()> ifTrue,
                      FunctionRef<Value()> ifFalse);
Value logicalAtRunTime(Interpreter& in, bool isAnd, const Value& left, FunctionRef<Value()> right);

// The tables of `T`, one to a file.
std::span<const Native> packageBuiltins();
std::span<const Native> decoratorBuiltins();
std::span<const Native> controlBuiltins();
std::span<const Native> memoryBuiltins();
std::span<const Native> scalarBuiltins();
std::span<const Native> tileBuiltins();
std::span<const Native> threadBuiltins();
std::span<const Native> hardwareBuiltins();
std::span<const Native> clusterBuiltins();
std::span<const Native> productBuiltins();
std::span<const Native> tensorMemoryBuiltins();
std::span<const Native> scheduleBuiltins();

// ControlBuiltins.cpp
Value serialLoop(Interpreter& in, const Value& start, const Value& stop, const Value& step,
                 LoopKind kind = LoopKind::Serial, int stages = 0);
// MemoryBuiltins.cpp
[[noreturn]] void failUnbound(Interpreter& in, const std::vector<std::string>& names);
// ThreadBuiltins.cpp
Expr threadIndex(Interpreter& in, std::optional<int> axis = std::nullopt);
// TileBuiltins.cpp
/// The two sides of a copy, with the extents that its loop takes.
std::pair<Box, Box> pairUp(Interpreter& in, const Value& source, const Value& destination, std::string_view what);
/// Emits a loop over paired boxes; `body` gets the source's element and the destination's Address. Where a side is
/// local, each thread runs the whole loop, unless it is `shared` among them.
void forEachPair(Interpreter& in, Box source, Box destination,
                 FunctionRef<void(const Expr& value, const Expr& place)> body, bool shared = false);
void fillBox(Builder& builder, const Box& box, const Expr& value);
Region matrixOf(Interpreter& in, const Value& value, std::string_view role);
/// From A, B, C, transpose_A, transpose_B, policy and clear_accum.
Gemm makeGemm(Interpreter& in, const Values& args, Sides form = Sides::None, bool paired = false);
Gemm makeGemm(Interpreter& in, const Bound& args);
/// Emits a product of the whole block, by way of tiles where an operand is in a scope that it does not take.
void emitGemm(Interpreter& in, Gemm product);

// HardwareBuiltins.cpp
Expr barrierOf(Interpreter& in, const Value& value);

// TensorMemoryBuiltins.cpp
/// Issues a product into tensor memory, and waits for it. `barrier`, unless None, gets an arrival too.
void emitWaitingGemm(Interpreter& in, Gemm product, const Value& barrier);

// ScheduleBuiltins.cpp
/// Makes a call of the language. If its `annotations` name it for a schedule, what it emits is marked so.
Value callAnnotated(Interpreter& in, Object& callee, Arguments& args);

// Layouts.cpp
Value makeIndexMap(Interpreter& in, const Value& shape, const Value& function, bool isFragment, int64_t replicas);
std::optional<Layout> fitLayout(Interpreter& in, const IndexMap& map, const Exprs& shape);
/// Emits a copy as a parallel loop with the source's `loop_layout`, on which a program that places its own barriers may
/// rely. Gives false if there is none, or none that fits.
bool copyByLayout(Interpreter& in, const Box& source, const Box& destination, const Value& layout, bool async);
/// Rewrites the accesses to the launch's global tensors that have a layout or a safe value.
Block applyAnnotations(Interpreter& in, const Block& body);

// rewrites/Finish.cpp
/// Adds the launch that is being built to the program, with this body.
void finishLaunch(Interpreter& in, const Block& body);
/// For the program that is compiled, once it has all its options.
void finishProgram(Program& program, const Target& target);

// rewrites/Widening.cpp
/// Computes an expression of sizes in int64 where it may pass int32.
Expr widenSizes(const Expr& expr);

// Programs.cpp
/// A `@T.prim_func`, elaborated where it is defined. Its errors and warnings count only if it is the one compiled.
struct PrimFunc : Object {
  std::string typeName() const override { return "prim_func"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  Value call(Interpreter& in, Arguments& args) override;

  Function* function = nullptr;
  Program program;
  std::optional<Diagnostic> error;
  Diagnostics diagnostics;
};

Value definePrimFunc(Interpreter& in, Function& function);
/// Whether the function is the program, rather than a factory of one.
bool isEager(Interpreter& in, Function& function);
/// The parameters of an eager function that are, or may become, run-time.
std::set<std::string> runTimeParameters(Interpreter& in, Function& function);
/// Runs a function as a program. `values` has its compile-time arguments.
Program buildProgram(Interpreter& in, Function& function, const std::map<std::string, Value>& values, bool eager);
void applyJitOptions(Interpreter& in, const JitOptions& options, Program& program);
/// A call of an eager function from other compile-time code, as in `f.compile(n=8)`: gives its PrimFunc.
Value callEager(Interpreter& in, Function& function, const Arguments& args);

}  // namespace tlc::python
