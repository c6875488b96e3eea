#pragma once

#include <string>
#include <vector>

#include "tlc/ir/Instruction.h"
#include "tlc/ir/Program.h"
#include "tlc/ir/Traverse.h"

// Shorthands for writing Tile IR.
namespace tlc {

using Indices = std::vector<Expr>;

/// Adds a tile of the compiler's own. A shared one is scratch, and transient.
Buffer addTile(Kernel& kernel, const std::string& name, DType type, Scope scope, const Shape& shape, SourceLoc loc);

Stmt parallelOver(const Shape& shape, SourceLoc loc, FunctionRef<Block(const Indices&)> body);
Stmt loopOver(const std::string& name, const Term& extent, LoopKind kind, SourceLoc loc,
              FunctionRef<Block(const Expr&)> body);
Stmt store(const Buffer& buffer, const Indices& indices, const Expr& value, SourceLoc loc);
Stmt call(const Instruction& instruction, std::vector<Expr> args, SourceLoc loc);
Stmt copyOf(const Region& source, const Region& destination, SourceLoc loc);
/// The body, under an If unless the condition is constant.
Block guarded(const Expr& condition, Block body, SourceLoc loc);

/// A per-thread variable.
struct Variable {
  Variable(const std::string& name, DType type, SourceLoc loc)
      : buffer(makeBuffer(name, type, Scope::Local, {1}, loc)) {}
  Block declare(const Expr& value) const { return {{Alloc{buffer}, buffer->loc}, set(value)}; }
  Stmt set(const Expr& value) const { return store(buffer, {makeInt(0)}, value, buffer->loc); }
  Expr get() const { return load(buffer, {makeInt(0)}); }
  Buffer buffer;
};

/// The extents other than 1; {1} if there are none.
Shape squeezed(const Shape& extent);
/// The element of a region at an index into its squeezed shape.
Indices elementOf(const Region& region, const Indices& squeezedIndex);
/// An integer of any type as an I32 or I64.
Expr asIndex(const Expr& value);
Expr inBounds(const Buffer& buffer, const Indices& indices);
/// An access to a region's element, clipped to the buffer's shape as a Copy's is.
Expr clippedLoad(const Buffer& buffer, const Indices& indices);
Block clippedStore(const Buffer& buffer, const Indices& indices, const Expr& value, SourceLoc loc);
/// The Parallel loop that does what a Copy or a Fill does; nullopt for other statements.
std::optional<Stmt> asParallel(const Stmt& stmt);
/// `op` as a reduction applies it: to bools too.
Expr combine(Op op, const Expr& a, const Expr& b);

/// Moves every access to `from`, or to a view of it, to `to`, with `prefix` before its indices.
Block redirect(const Block& block, const Buffer& from, const Buffer& to, const Indices& prefix = {});

/// Adds the parts of a conjunction that need only the thread index to `onThread`, and the others to `rest`.
void separateByThread(const Expr& condition, const Expr& thread, Expr& onThread, Expr& rest);

}  // namespace tlc
