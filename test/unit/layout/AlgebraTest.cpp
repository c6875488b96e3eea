// The laws of the layout algebra, checked by enumerating every place of random layouts.
#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "tlc/layout/Algebra.h"

namespace tlc {
namespace {

constexpr unsigned kSeeds = 300;
using Owners = std::map<Shape, std::set<int64_t>>;

int64_t pick(std::mt19937& random, const std::vector<int64_t>& values) { return values[random() % values.size()]; }

Layout randomLayout(std::mt19937& random, Shape& shape) {
  Layout layout;
  shape.assign(2, 1);
  for (int i = 0; i < 6; ++i) {
    int axis = static_cast<int>(random() % 2);
    int64_t extent = pick(random, {1, 2, 2, 3, 4});
    Hardware hardware = random() % 2 ? Hardware::Thread : Hardware::Register;
    bool replica = hardware == Hardware::Thread && random() % 4 == 0;
    layout.digits.push_back({hardware, extent, axis, replica ? 0 : shape[axis]});
    shape[axis] *= replica ? 1 : extent;
  }
  std::shuffle(layout.digits.begin(), layout.digits.end(), random);
  return layout;
}

Owners ownersOf(const Layout& layout, const Shape& shape) {
  Owners owners;
  for (int64_t thread = 0; thread < layout.size(Hardware::Thread); ++thread) {
    for (int64_t reg = 0; reg < layout.size(Hardware::Register); ++reg) {
      Shape element = layout.elementAt(static_cast<int>(shape.size()), layout.firstThread + thread, reg);
      if (std::ranges::equal(element, shape, std::less{})) owners[element].insert(layout.firstThread + thread);
    }
  }
  return owners;
}

Shape indexed(const IndexMap& map, const Shape& iteration, size_t rank) {
  Shape element(rank, 0);
  for (const IndexTerm& term : map) {
    int64_t value = iteration[term.loopAxis] / term.divisor;
    element[term.tileAxis] += (term.modulus ? value % term.modulus : value) * term.coefficient;
  }
  return element;
}

/// Every iteration exists, and runs only on threads that hold the element that it touches.
void checkLocal(const Layout& loop, const Shape& loopShape, const Layout& tile, const Shape& tileShape,
                const IndexMap& map) {
  Owners runners = ownersOf(loop, loopShape), holders = ownersOf(tile, tileShape);
  REQUIRE(runners.size() == product(loopShape));
  REQUIRE(holders.size() == product(tileShape));
  for (const auto& [iteration, threads] : runners)
    REQUIRE(std::ranges::includes(holders.at(indexed(map, iteration, tileShape.size())), threads));
}

TEST_CASE("canonical forms, splits and fits keep every element's owners") {
  int fitted = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Shape shape;
    Layout layout = randomLayout(random, shape);
    Owners owners = ownersOf(layout, shape);
    CHECK(ownersOf(canonical(layout), shape) == owners);
    if (auto split = splitAt(layout, Hardware::Thread, 2)) CHECK((canonical(*split) == canonical(layout)));
    for (const auto& [element, threads] : owners) {
      REQUIRE(layout.placeOf(Hardware::Thread, element) == *threads.begin());
      REQUIRE(layout.elementAt(2, *threads.begin(), layout.placeOf(Hardware::Register, element)) == element);
    }
    auto fit = fitFragment(
        shape, static_cast<int64_t>(owners.begin()->second.size()),
        [&](const Shape& element, int64_t replica) { return *std::next(owners.at(element).begin(), replica); });
    fitted += fit ? 1 : 0;
    if (fit) CHECK(ownersOf(*fit, shape) == owners);
  }
  CHECK(fitted == kSeeds);
}

TEST_CASE("pushing forward and pulling back keep accesses in the thread") {
  int pushed = 0, pulled = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Shape shape;
    Layout loop = randomLayout(random, shape);
    int64_t group = pick(random, {2, 3, 4}), groups = ceilDiv(shape[1], group);
    std::vector<std::pair<IndexMap, Shape>> accesses{
        {{{0, 1, 0, 1, 1}, {1, 1, 0, 0, 1}}, {shape[1], shape[0]}},
        {{{0, 1, 0, 0, 1}}, {shape[0]}},
        {{{0, 1, 0, 0, 1}, {1, group, 0, 1, 1}}, {shape[0], groups}},
        {{{0, 1, 0, 0, shape[1]}, {1, 1, 0, 0, 1}}, {product(shape)}},
        {{{0, 1, 0, 0, 1}, {1, group, 0, 1, 1}, {1, 1, group, 2, 1}}, {shape[0], groups, group}},
        {{{0, 1, 0, 0, 1}, {1, 1, 0, 1, 2}}, {shape[0], 2 * shape[1]}},
    };
    for (const auto& [map, tileShape] : accesses) {
      std::optional<Layout> tile = pushForward(loop, map, tileShape);
      if (!tile) continue;
      ++pushed;
      checkLocal(loop, shape, *tile, tileShape, map);
      std::optional<Layout> back = pullBack(*tile, map, shape, seed % 2 == 0);
      pulled += back ? 1 : 0;
      if (back) checkLocal(*back, shape, *tile, tileShape, map);
    }
    checkLocal(loop, shape, reduced(loop, 1), {shape[0], 1}, {{0, 1, 0, 0, 1}});
  }
  CHECK(pushed > 4 * kSeeds);
  CHECK(pulled > 4 * kSeeds);
}

TEST_CASE("free and round-robin layouts cover any shape with any threads") {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Shape shape{pick(random, {1, 3, 8, 18}), pick(random, {1, 7, 34, 96, 192})};
    int threads = static_cast<int>(pick(random, {1, 32, 48, 96, 128}));
    Layout layout = freeLayout(shape, 32, threads, {static_cast<int>(seed % 2), pick(random, {1, 4, 8})});
    CHECK(ownersOf(layout, shape).size() == product(shape));
    CHECK(threads % layout.size(Hardware::Thread) == 0);
    if (auto pinned = roundRobin(shape, 0, threads)) {
      for (const auto& [element, owners] : ownersOf(*pinned, shape))
        REQUIRE(owners == std::set{(element[0] * shape[1] + element[1]) % threads});
    }
  }
}

TEST_CASE("a panelled tile gives each element an offset of its own") {
  Shape shape{2, 8, 96};
  Layout layout = panelled(shape, 16, 64);
  CHECK(layout.size(Hardware::Offset) == product(shape));
  CHECK(layout.placeOf(Hardware::Offset, {0, 1, 33}) == 8 * 32 + 32 + 1);
  for (int64_t offset = 0; offset < product(shape); ++offset)
    REQUIRE(layout.placeOf(Hardware::Offset, layout.elementAt(3, 0, offset)) == offset);
}

}  // namespace
}  // namespace tlc
