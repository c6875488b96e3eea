// Tile operations: each gathers its regions into dense arrays, computes, and scatters the result.

#include "Array.h"
#include "Cluster.h"
#include "Wording.h"

namespace tlc::exec {
namespace {

/// A region, as one thread's registers place it.
struct Window {
  Place base;
  DType type;
  Shape origin, extent, shape, strides;
  Datum missing;

  Window inBlock(int rank) const {
    Window other = *this;
    other.base = base.inBlock(rank);
    return other;
  }

  bool isInside() const {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      if (origin[axis] < 0 || origin[axis] + extent[axis] > shape[axis]) return false;
    return true;
  }

  /// Visits the runs that are adjacent in memory and inside the buffer: their index in the region, offset and length.
  template <class F>
  void forEachRun(F visit, size_t axis = 0, int64_t index = 0, int64_t offset = 0) const {
    if (axis == shape.size()) return visit(index, offset, 1);
    int64_t begin = std::max<int64_t>(-origin[axis], 0), end = std::min(extent[axis], shape[axis] - origin[axis]);
    if (int64_t length = wholeRunBelow(axis); length > 0 && begin < end)
      return visit((index * extent[axis] + begin) * length, offset + (origin[axis] + begin) * length,
                   (end - begin) * length);
    for (int64_t i = begin; i < end; ++i)
      forEachRun(visit, axis + 1, index * extent[axis] + i, offset + (origin[axis] + i) * strides[axis]);
  }

  /// The elements of one step along the axis, if steps follow one another with no gap; else 0.
  int64_t wholeRunBelow(size_t axis) const {
    int64_t length = 1;
    for (size_t inner = shape.size(); inner-- > axis + 1; length *= extent[inner])
      if (origin[inner] != 0 || extent[inner] != shape[inner] || strides[inner] != length) return 0;
    return strides[axis] == length ? length : 0;
  }
};

LaneSet blocksOf(bool paired, const Window& own) {
  return {paired ? uint64_t{3} << (own.base.rank & ~1) : uint64_t{1} << own.base.rank};
}

class TileOperation {
 public:
  TileOperation(Cluster& cluster, int thread) : cluster_(&cluster), thread_(thread) {}

  void run() {
    const Stmt& stmt = *cluster_->site->stmt;
    Register held = cluster_->site->values[0];
    operand_ = {cluster_->block->values(held)[thread_], cluster_->block->taints(held)[thread_]};
    if (const auto* copy = stmt.as<Copy>()) return run(*copy);
    if (const auto* fill = stmt.as<Fill>()) return run(*fill);
    if (const auto* gemm = stmt.as<Gemm>()) return run(*gemm);
    if (const auto* reduction = stmt.as<Reduce>()) return run(*reduction);
    run(*stmt.as<Scan>());
  }

 private:
  Window window(size_t position, const Region& region, bool clipped) const {
    const Reference& reference = cluster_->site->references[position];
    BlockState& block = *cluster_->block;
    auto valuesOf = [&](const std::vector<Register>& registers) {
      Shape values;
      for (Register held : registers) {
        if (Taint taint = block.taints(held)[thread_]; taint && cluster_->checks)
          reportTaint(*cluster_, thread_, taint, fmt::format("indexes '{}'", region.buffer->name));
        values.push_back(static_cast<int64_t>(block.values(held)[thread_]));
      }
      return values;
    };
    Window made{baseOf(*cluster_, reference, thread_),
                region.buffer->type,
                valuesOf(reference.indices),
                region.extent,
                valuesOf(reference.extents),
                valuesOf(reference.strides),
                {block.values(reference.safeValue)[thread_]}};
    if (!clipped && region.buffer->scope != Scope::Global && !made.isInside()) {
      report(*cluster_, thread_, "out-of-bounds",
             fmt::format("the [{}] elements from {}[{}] are out of bounds: the shape is [{}]", listOf(made.extent),
                         region.buffer->name, listOf(made.origin), listOf(made.shape)));
    }
    return made;
  }

  Array gather(const Window& from) const {
    Array array(from.type, product(from.extent));
    if (!from.isInside()) array.fill(from.missing);
    from.forEachRun([&](int64_t index, int64_t offset, int64_t length) {
      if (bitsOf(from.type) != 4)
        return readBytes(*cluster_, thread_, from.base + offset * array.size, length * array.size, array.at(index));
      for (int64_t i = 0; i < length; ++i)
        array.set(index + i, readElement(*cluster_, thread_, from.base + (offset + i) / 2, from.type,
                                         static_cast<int>((offset + i) % 2)));
    });
    return array;
  }

  void scatter(const Window& to, Array array) const {
    require(array.count == product(to.extent), "a tile operation's regions differ in size");
    to.forEachRun([&](int64_t index, int64_t offset, int64_t length) {
      if (bitsOf(to.type) != 4)
        return writeBytes(*cluster_, thread_, to.base + offset * array.size, length * array.size, array.at(index));
      for (int64_t i = 0; i < length; ++i)
        writeElement(*cluster_, thread_, to.base + (offset + i) / 2, to.type, static_cast<int>((offset + i) % 2),
                     array.get(index + i));
    });
  }

  Roundings roundings() const {
    const LaunchOptions& options = cluster_->launch.options;
    return {options.code.perturbed, options.tf32, options.code.mirrored};
  }

  int64_t steering(size_t position, std::string_view role) const {
    Register held = cluster_->site->values[position];
    if (Taint taint = cluster_->block->taints(held)[thread_]; taint && cluster_->checks)
      reportTaint(*cluster_, thread_, taint, fmt::format("names {} of a copy", role));
    return static_cast<int64_t>(cluster_->block->values(held)[thread_]);
  }

  void run(const Copy& copy) const {
    Window to = window(0, copy.destination, true), from = window(1, copy.source, true);
    if (copy.rows.empty()) return run(copy, to, from);
    bool stores = copy.destination.buffer->scope == Scope::Global;
    Window &global = stores ? to : from, &shared = stores ? from : to;
    size_t rows = shared.extent.size() - 2;
    global.extent[0] = shared.extent[rows] = 1;
    for (size_t i = 0; i < copy.rows.size(); ++i, ++shared.origin[rows]) {
      global.origin[0] = steering(1 + i, "a row");
      run(copy, to, from);
    }
  }

  void run(const Copy& copy, Window to, const Window& from) const {
    auto move = [self = *this, from](const Window& target) {
      self.scatter(target, castArray(self.gather(from), target.type));
    };
    if (copy.engine == CopyEngine::Threads) return move(to);
    if (copy.engine == CopyEngine::Scales) {
      return enqueue(*cluster_, thread_, Machine::Queue::Products, [self = *this, &copy, from, to](Machine&) {
        for (int rank : blocksOf(copy.paired, to)) {
          Array words = self.gather(from.inBlock(rank)), spread(to.type, product(to.extent));
          for (int64_t i = 0; i < spread.count; ++i) spread.set(i, words.get(i % words.count));
          self.scatter(to.inBlock(rank), std::move(spread));
        }
      });
    }
    if (copy.peer) {
      int64_t rank = steering(0, "the block"), bytes = bytesOf(to.type, product(to.extent));
      if (rank < 0 || rank >= std::ssize(cluster_->blocks))
        report(*cluster_, thread_, "out-of-bounds", fmt::format("rank {} is outside the cluster", rank));
      to = to.inBlock(static_cast<int>(rank));
      if (!copy.barrier) return move(to);
      Place place = placeOf(*cluster_, cluster_->site->references[2], thread_).inBlock(to.base.rank);
      MemoryBarrier& barrier = barrierAt(*cluster_, thread_, place);
      barrier.missingBytes += bytes;
      arrive(*cluster_, thread_, barrier);
      return transfer(*cluster_, thread_, barrier, bytes, [move, to](Machine&) { move(to); });
    }
    if (!copy.barrier) {
      auto queue = copy.engine == CopyEngine::Async ? Machine::Queue::Copies : Machine::Queue::BulkStores;
      return enqueue(*cluster_, thread_, queue, [move, to](Machine&) { move(to); });
    }
    Place barrier = placeOf(*cluster_, cluster_->site->references[2], thread_);
    for (int rank : LaneSet{copy.multicast ? operand_.bits : uint64_t{1} << cluster_->block->rank}) {
      to.base = to.base.inBlock(rank);
      transfer(*cluster_, thread_, barrierAt(*cluster_, thread_, barrier.inBlock(copy.paired ? rank & ~1 : rank)),
               bytesOf(to.type, product(to.extent)), [move, to](Machine&) { move(to); });
    }
  }

  void run(const Fill& fill) const {
    Window to = window(0, fill.destination, true);
    Array array(to.type, product(to.extent));
    array.fill(operand_);
    scatter(to, std::move(array));
  }

  /// The columns of the even block, and then those of the odd one.
  Array gatherHalves(const Gemm& gemm, const Window& b) const {
    Array whole(b.type, 2 * product(b.extent));
    int64_t length = gemm.transposeB ? product(b.extent) : b.extent.back();
    for (int rank : blocksOf(true, b)) {
      Array half = gather(b.inBlock(rank));
      for (int64_t i = 0; i < half.count; ++i)
        whole.set((i / length * 2 + rank % 2) * length + i % length, half.get(i));
    }
    return whole;
  }

  void multiplyIn(int rank, const Gemm& gemm, const std::vector<Window>& windows) const {
    Window c = windows[0].inBlock(rank);
    Array sums = (operand_.bits & 1) != 0 ? Array(c.type, product(c.extent)) : gather(c);
    Array a = gather(windows[1].inBlock(rank)), b = gemm.paired ? gatherHalves(gemm, windows[2]) : gather(windows[2]);
    std::vector<Array> sides;
    for (size_t i = 3; i < windows.size(); ++i) sides.push_back(gather(windows[i].inBlock(rank)));
    int64_t start = static_cast<int64_t>(operand_.bits) >> 1;
    for (size_t i = 0; i < gemm.scaleDepths.size(); ++i) {
      int64_t last = start + a.count * c.extent.back() / sums.count - 1;
      if (start < 0 ||
          (gemm.form != Sides::TensorScales && last / gemm.scaleDepths[i] / 4 >= gemm.sides[i].extent.back()))
        report(*cluster_, thread_, "out-of-bounds",
               fmt::format("'{}' has no scales for K from {} to {}", gemm.sides[i].buffer->name, start, last));
    }
    if (sides.empty()) {
      multiply(gemm, a, b, sums, roundings());
    } else {
      multiplyWithSides(gemm, a, b, sides, start, sums, roundings());
    }
    cluster_->core.work += a.count * c.extent.back() / 8;
    scatter(c, std::move(sums));
  }

  void run(const Gemm& gemm) const {
    if (operand_.taint && cluster_->checks) reportTaint(*cluster_, thread_, operand_.taint, "decides a branch");
    std::vector<Window> windows{window(0, gemm.c, false), window(1, gemm.a, false), window(2, gemm.b, false)};
    for (const Region& side : gemm.sides) windows.push_back(window(windows.size(), side, false));
    auto compute = [self = *this, &gemm, windows] {
      for (int rank : blocksOf(gemm.paired, windows[0])) self.multiplyIn(rank, gemm, windows);
    };
    if (gemm.waits) return compute();
    if (gemm.inTensorMemory())
      return enqueue(*cluster_, thread_, Machine::Queue::Products, [compute](Machine&) { compute(); });
    if (!gemm.async) {
      waitForGroups(*cluster_, thread_, Machine::Queue::Products, 0, false);
      return compute();
    }
    enqueue(*cluster_, thread_, Machine::Queue::Products, [compute](Machine&) { compute(); });
    commit(*cluster_, thread_, Machine::Queue::Products);
  }

  void run(const Reduce& reduction) const {
    Window to = window(0, reduction.destination, false), from = window(1, reduction.source, false);
    Array result = reduction.clear ? Array(to.type, product(to.extent)) : gather(to);
    reduce(reduction, castArray(gather(from), to.type), result, roundings());
    cluster_->core.work += 8 * product(from.extent);
    scatter(to, std::move(result));
  }

  void run(const Scan& scanning) const {
    Window to = window(0, scanning.destination, true), from = window(1, scanning.source, true);
    Array values = castArray(gather(from), to.type);
    scan(scanning, values, roundings());
    cluster_->core.work += 32 * values.count;
    scatter(to, std::move(values));
  }

  Cluster* cluster_;
  int thread_;
  Datum operand_;
};

/// Whether each thread has an operation of its own: on its local buffers, or at its own origin.
bool isPerThread(Cluster& cluster, Lanes lanes) {
  bool differs = false;
  for (const Reference& reference : cluster.site->references) {
    if (cluster.code.buffers[reference.buffer].scope == Scope::Local) return true;
    for (Register index : reference.indices)
      lanes.forEach(
          [&, values = cluster.block->values(index)](size_t i) { differs |= values[i] != values[lanes.first()]; });
  }
  return differs;
}

void requireAllThreads(Cluster& cluster, Lanes lanes) {
  const Site& site = *cluster.site;
  const auto* copy = site.stmt->as<Copy>();
  if (lanes.count() == site.threads || (copy && copy->engine == CopyEngine::Bulk)) return;
  for (int thread = site.firstThread; thread < site.firstThread + site.threads; ++thread) {
    if (cluster.block->threads[thread].life == ThreadState::Life::Returned ||
        std::ranges::binary_search(lanes.threads, thread))
      continue;
    report(cluster, lanes.first(), "divergent-barrier",
           fmt::format("this tile operation needs all {} threads, as a barrier does, but thread {} does not reach it",
                       site.threads, thread));
  }
}

}  // namespace

void runTileOperation(Cluster& cluster, Lanes lanes) {
  if (isPerThread(cluster, lanes)) {
    for (int thread : lanes.threads) TileOperation(cluster, thread).run();
    return;
  }
  if (cluster.checks) requireAllThreads(cluster, lanes);
  if (const auto* gemm = cluster.site->stmt->as<Gemm>(); gemm && gemm->waits) {
    // Its wait covers the products that the first thread has issued before it.
    commit(cluster, lanes.first(), Machine::Queue::Products);
    waitForGroups(cluster, lanes.first(), Machine::Queue::Products, 0, false);
    syncThreads(cluster, lanes);
  }
  TileOperation(cluster, lanes.first()).run();
}

}  // namespace tlc::exec
