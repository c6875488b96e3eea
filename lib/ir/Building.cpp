#include "tlc/ir/Building.h"

#include <unordered_map>

namespace tlc {
namespace {

class Redirection {
 public:
  Redirection(const Buffer& from, const Buffer& to, const Indices& prefix) : from_(from), to_(to), prefix_(prefix) {}

  Stmt apply(const Stmt& stmt) {
    Stmt mapped = mapRegions(withLaterAxis<Scan>(withLaterAxis<Reduce>(stmt)), [&](Region region) {
      if (storageOf(region.buffer) != from_) return region;
      region.extent.insert(region.extent.begin(), prefix_.size(), 1);
      return Region{replacement(region.buffer), prefixed(region.origin), region.extent};
    });
    return mapExprs(mapped, [&](const Expr& expr) {
      return rewrite(expr, [&](const Expr& node) {
        if (!node.buffer() || storageOf(node.buffer()) != from_) return node;
        Expr place = addressOf(replacement(node.buffer()), prefixed(node.args()));
        return node.is(Op::Load) ? load(place) : place;
      });
    });
  }

 private:
  template <class Along>
  Stmt withLaterAxis(const Stmt& stmt) const {
    if (!stmt.as<Along>() || storageOf(stmt.as<Along>()->source.buffer) != from_) return stmt;
    Along node = *stmt.as<Along>();
    node.axis += static_cast<int>(prefix_.size());
    return {std::move(node), stmt.loc()};
  }

  Indices prefixed(Indices indices) const {
    indices.insert(indices.begin(), prefix_.begin(), prefix_.end());
    return indices;
  }

  Buffer replacement(const Buffer& buffer) {
    if (!buffer->base) return to_;
    Buffer& view = views_[buffer];
    if (!view) view = makeBuffer({buffer->name, buffer->type, to_->scope, buffer->shape, {}, to_, {}, {}, buffer->loc});
    return view;
  }

  const Buffer &from_, &to_;
  const Indices& prefix_;
  std::unordered_map<Buffer, Buffer> views_;
};

}  // namespace

Buffer addTile(Kernel& kernel, const std::string& name, DType type, Scope scope, const Shape& shape, SourceLoc loc) {
  bool shared = scope == Scope::Shared;
  Buffer buffer =
      makeBuffer(shared ? "tlc_" + name : name, type, scope, shape, loc, shared ? Purpose::Scratch : Purpose::Source);
  kernel.tiles.push_back({.buffer = buffer, .transient = shared});
  return buffer;
}

Stmt parallelOver(const Shape& shape, SourceLoc loc, FunctionRef<Block(const Indices&)> body) {
  Parallel loop;
  for (int64_t extent : shape) {
    loop.vars.push_back(makeVar(std::string(1, static_cast<char>('i' + loop.vars.size() % 16))));
    loop.extents.push_back(makeInt(extent));
  }
  loop.body = body(loop.vars);
  return {std::move(loop), loc};
}

Stmt loopOver(const std::string& name, const Term& extent, LoopKind kind, SourceLoc loc,
              FunctionRef<Block(const Expr&)> body) {
  Expr var = makeVar(name, extent.expr.type());
  return {For{var, extent.expr, body(var), kind}, loc};
}

Stmt store(const Buffer& buffer, const Indices& indices, const Expr& value, SourceLoc loc) {
  return {Store{addressOf(buffer, indices), cast(buffer->type, value)}, loc};
}

Stmt call(const Instruction& instruction, std::vector<Expr> args, SourceLoc loc) {
  for (size_t i = 0; i < instruction.operands.size(); ++i)
    if (instruction.operands[i].kind == Operand::Kind::Value) args[i] = cast(instruction.operands[i].type, args[i]);
  return {Call{&instruction, std::move(args)}, loc};
}

Stmt copyOf(const Region& source, const Region& destination, SourceLoc loc) { return {Copy{source, destination}, loc}; }

Block guarded(const Expr& condition, Block body, SourceLoc loc) {
  if (condition.is(Op::Const)) return isTrue(condition) ? std::move(body) : Block{};
  return {{If{condition, std::move(body)}, loc}};
}

Shape squeezed(const Shape& extent) {
  Shape shape = extent;
  std::erase(shape, 1);
  if (shape.empty()) shape.push_back(1);
  return shape;
}

Indices elementOf(const Region& region, const Indices& squeezedIndex) {
  Indices indices;
  size_t next = 0;
  for (size_t axis = 0; axis < region.extent.size(); ++axis) {
    Expr origin = asIndex(region.origin[axis]);
    indices.push_back(region.extent[axis] == 1 ? origin : origin + squeezedIndex[next++]);
  }
  return indices;
}

Expr asIndex(const Expr& value) {
  return cast(value.type() == DType::I32 || bitsOf(value.type()) < 32 ? DType::I32 : DType::I64, value);
}

Expr inBounds(const Buffer& buffer, const Indices& indices) {
  Expr condition = makeBool(true);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    Expr index = asIndex(indices[axis]);
    condition = both(condition, both(lessEqual(0, index), less(index, asIndex(buffer->shape[axis]))));
  }
  return condition;
}

Expr clippedLoad(const Buffer& buffer, const Indices& indices) {
  if (buffer->scope == Scope::Global) return load(buffer, indices);
  return select(inBounds(buffer, indices), load(buffer, indices), safeValueOf(buffer));
}

Block clippedStore(const Buffer& buffer, const Indices& indices, const Expr& value, SourceLoc loc) {
  Expr inside = buffer->scope == Scope::Global ? makeBool(true) : inBounds(buffer, indices);
  return guarded(inside, {store(buffer, indices, value, loc)}, loc);
}

std::optional<Stmt> asParallel(const Stmt& stmt) {
  const auto* copy = stmt.as<Copy>();
  const auto* fill = stmt.as<Fill>();
  if (!copy && !fill) return std::nullopt;
  const Region& to = copy ? copy->destination : fill->destination;
  Parallel loop = *parallelOver(squeezed(to.extent), stmt.loc(), [&](const Indices& at) {
                     Expr value = copy ? clippedLoad(copy->source.buffer, elementOf(copy->source, at)) : fill->value;
                     Indices element = elementOf(to, at);
                     bool async = copy && copy->engine == CopyEngine::Async;
                     Stmt write(Store{addressOf(to.buffer, element), cast(to.buffer->type, value), async}, stmt.loc());
                     bool unchecked = to.buffer->scope == Scope::Global || isWhole(to);
                     return guarded(unchecked ? makeBool(true) : inBounds(to.buffer, element), {write}, stmt.loc());
                   }).as<Parallel>();
  loop.fillsRing = copy && copy->fillsRing;
  return Stmt(std::move(loop), stmt.loc());
}

Expr combine(Op op, const Expr& a, const Expr& b) {
  if (a.type() != DType::Bool) return apply(op, {a, b});
  if (op == Op::BitXor) return notEqual(a, b);
  return op == Op::Min || op == Op::BitAnd || op == Op::And ? both(a, b) : either(a, b);
}

Block redirect(const Block& block, const Buffer& from, const Buffer& to, const Indices& prefix) {
  Redirection redirection(from, to, prefix);
  return rewrite(block, [&](const Stmt& stmt) { return Block{redirection.apply(stmt)}; });
}

void separateByThread(const Expr& condition, const Expr& thread, Expr& onThread, Expr& rest) {
  if (condition.is(Op::And)) {
    for (const Expr& part : condition.args()) separateByThread(part, thread, onThread, rest);
    return;
  }
  bool alone = !contains(condition, [&](const Expr& n) { return n.buffer() || (n.is(Op::Var) && n != thread); });
  (alone ? onThread : rest) = both(alone ? onThread : rest, condition);
}

}  // namespace tlc
