// Chooses a layout by trying every way to divide the threads among the axes.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tlc/layout/Algebra.h"

namespace tlc {
namespace {

/// Lanes whose vectors fill a 128-byte line.
constexpr int64_t kCoalescingLanes = 8;

class Search {
 public:
  Search(const Shape& shape, int threads, const LayoutWishes& wishes, int64_t vector)
      : wishes_(wishes), vectors_(shape), share_(shape.size(), 1), best_(share_) {
    vectors_[wishes.contiguousAxis] = ceilDiv(shape[wishes.contiguousAxis], vector);
    order_.push_back(wishes.contiguousAxis);
    for (int axis = static_cast<int>(shape.size()); axis-- > 0;)
      if (axis != wishes.contiguousAxis) order_.push_back(axis);
    tryFrom(0, threads);
  }

  const std::vector<int>& order() const { return order_; }
  int64_t threadsAlong(int axis) const { return best_[axis]; }
  int64_t vectorsAlong(int axis) const { return ceilDiv(vectors_[axis], best_[axis]); }

 private:
  /// Larger shares of the inner axes come first, and so win ties.
  void tryFrom(size_t position, int64_t threads) {
    if (position == order_.size()) {
      if (double now = cost(); now < bestCost_) {
        bestCost_ = now;
        best_ = share_;
      }
      return;
    }
    int axis = order_[position];
    for (int64_t share = std::min(threads, 2 * vectors_[axis] - 1); share >= 1; --share) {
      if (threads % share != 0) continue;
      share_[axis] = share;
      tryFrom(position + 1, threads / share);
    }
  }

  /// About the instructions that one thread runs.
  double cost() const {
    double work = 1;
    for (size_t axis = 0; axis < share_.size(); ++axis)
      work *= static_cast<double>(ceilDiv(vectors_[axis], share_[axis]));
    int inner = wishes_.contiguousAxis;
    int64_t wanted = std::min(kCoalescingLanes, vectors_[inner]);
    double total = share_[inner] < wanted ? work * (1 + std::log2(static_cast<double>(wanted) / share_[inner])) : work;
    for (int axis : wishes_.reducedAxes) {
      double results = work / static_cast<double>(ceilDiv(vectors_[axis], share_[axis]));
      total += 0.1 * results * std::log2(share_[axis]);
    }
    return total;
  }

  const LayoutWishes& wishes_;
  Shape vectors_, share_, best_;
  std::vector<int> order_;
  double bestCost_ = std::numeric_limits<double>::infinity();
};

}  // namespace

Layout freeLayout(const Shape& shape, int firstThread, int threads, const LayoutWishes& wishes) {
  int inner = wishes.contiguousAxis;
  int64_t vector = wishes.vector;
  while (vector > 1 && (shape[inner] % vector != 0 || (wishes.useAllThreads && product(shape) / vector < threads)))
    vector /= 2;
  Search search(shape, threads, wishes, vector);
  Layout layout{{{Hardware::Register, vector, inner, 1}}, firstThread};
  for (int axis : search.order()) {
    int64_t stride = axis == inner ? vector : 1;
    layout.digits.push_back({Hardware::Thread, search.threadsAlong(axis), axis, stride});
    layout.digits.push_back({Hardware::Register, search.vectorsAlong(axis), axis, stride * search.threadsAlong(axis)});
  }
  if (!wishes.reducedAxes.empty())
    layout.digits.push_back({Hardware::Thread, threads / layout.size(Hardware::Thread), 0, 0});
  return canonical(layout);
}

}  // namespace tlc
