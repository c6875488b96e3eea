#include "common/Bulk.h"

#include <algorithm>

#include "common/Placement.h"
#include "tlc/layout/Algebra.h"

namespace tlc {
namespace {

// PTX ISA, "Tensor-map"; the driver's cuTensorMapEncodeTiled.
constexpr int64_t kLongestSide = 256;
constexpr size_t kHighestRank = 5;
constexpr int64_t kMostBoxes = 64;

bool isMultiple(const Facts& facts, const Expr& elements, DType type, int64_t bytes) {
  return facts.divisor(elements) % (bytes * 8 / bitsOf(type)) == 0;
}

std::vector<size_t> wideAxes(const Region& region) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < region.extent.size(); ++axis)
    if (region.extent[axis] != 1) axes.push_back(axis);
  return axes;
}

/// Grows the box along the layout's digits for as long as its bytes stay contiguous and in the tensor's order.
std::optional<Shape> largestBox(const Facts& facts, const Region& shared, const Layout& layout, DType type) {
  Shape box(shared.extent.size(), 1);
  int lastAxis = static_cast<int>(box.size());
  bool first = true;
  for (const Digit& digit : layout.digits) {
    if (digit.extent == 1) continue;
    if (digit.axis > lastAxis || digit.stride != box[digit.axis] || (!first && digit.axis == lastAxis)) break;
    int64_t side = std::min({digit.extent, shared.extent[digit.axis], kLongestSide});
    bool top = digit.extent == layout.capacity(digit.axis);
    auto divides = [&](int64_t length) {
      bool aligned = top || (digit.extent % length == 0 && facts.divisor(shared.origin[digit.axis]) % length == 0);
      bool whole = length == shared.extent[digit.axis] || length % 8 == 0;
      return shared.extent[digit.axis] % length == 0 && aligned && whole;
    };
    while (side > 1 && !divides(side)) --side;
    if (first && (bytesOf(type, side) % 16 != 0 || (layout.swizzle.spanBytes > 16 && side != digit.extent)))
      return std::nullopt;
    box[digit.axis] = side;
    lastAxis = digit.axis;
    first = false;
    if (side != digit.extent) break;
  }
  return first ? std::nullopt : std::optional(box);
}

}  // namespace

bool isPositiveAtLaunch(const Kernel& kernel, const Facts& facts, const Expr& size) {
  if (facts.range(size).min > 0) return true;
  return size.is(Op::Var) && facts.range(size).min == 0 && std::ranges::any_of(kernel.grid, [&](const Expr& extent) {
           return facts.range(substitute(extent, {{size, makeInt(0, size.type())}})).max <= 0;
         });
}

std::optional<Region> boxOf(const Parallel& loop, const Expr& access, const Facts& facts) {
  Region region{access.buffer(), {}, {}};
  size_t next = 0;
  auto skipUnitAxes = [&] {
    while (next < loop.vars.size() && isInt(loop.extents[next], 1)) ++next;
  };
  for (const Expr& index : access.args()) {
    skipUnitAxes();
    bool steps = next < loop.vars.size() && asInt(loop.extents[next]) && uses(index, loop.vars[next]);
    Expr origin = facts.simplify(steps ? asIndex(index) - loop.vars[next] : asIndex(index));
    if (std::ranges::any_of(loop.vars, [&](const Expr& var) { return uses(origin, var); })) return std::nullopt;
    region.origin.push_back(origin);
    region.extent.push_back(steps ? *asInt(loop.extents[next++]) : 1);
  }
  skipUnitAxes();
  return next == loop.vars.size() ? std::optional(region) : std::nullopt;
}

Layout sharedLayoutOf(const Kernel& kernel, const Buffer& buffer) {
  const Tile* tile = kernel.findTile(buffer);
  return tile->layout && !buffer->base ? *tile->layout : rowMajor(staticShape(buffer));
}

std::string tensorMapObstacle(const PassContext& ctx, const Kernel& kernel, const Facts& facts, const Region& global,
                              bool isStore) {
  const Buffer& tensor = global.buffer;
  if (storageOf(tensor)->pointer) return "its address is computed in the kernel";
  if (tensor->safeValue || bitsOf(tensor->type) < 8) return "TMA cannot move this type or supply this safe value";
  if (tensor->shape.empty() || tensor->shape.size() > kHighestRank) return "it has more than 5 axes";
  std::vector<Expr> strides = stridesOf(tensor);
  // The launcher builds the map whether or not the copy runs, so the conditions around the copy say nothing of it.
  Facts launch = ctx.factsFor(kernel);
  if (global.extent.back() == 1 || !launch.proves(equal(strides.back(), 1)))
    return "it is not contiguous along the copy";
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (axis + 1 < strides.size() &&
        (!isMultiple(launch, strides[axis], tensor->type, 16) || asInt(strides[axis]).value_or(1) <= 0))
      return "its rows are not a multiple of 16 bytes apart";
    if (!isPositiveAtLaunch(kernel, launch, tensor->shape[axis])) return "it may be empty";
    if (launch.range(tensor->shape[axis]).max > maxSize(DType::I32)) return "an axis may be longer than 2^31";
  }
  if (!isMultiple(facts, global.origin.back(), tensor->type, 16))
    return "the copy does not start at a multiple of 16 bytes";
  // A store clips rows only at multiples of 16 bytes, and faults on a negative coordinate.
  if (isStore && !isMultiple(facts, tensor->shape.back(), tensor->type, 16))
    return "its rows are not a multiple of 16 bytes";
  auto mayBeNegative = [&](const Expr& origin) { return facts.range(origin).min < 0; };
  if (isStore && std::ranges::any_of(global.origin, mayBeNegative)) return "the store may start before the tensor";
  return "";
}

BulkPlan planBulk(const PassContext& ctx, const Kernel& kernel, const Facts& facts, const Region& global,
                  const Region& shared, const Layout& layout, bool isStore) {
  const Buffer& tensor = global.buffer;
  if (std::string why = tensorMapObstacle(ctx, kernel, facts, global, isStore); !why.empty())
    return {fmt::format("'{}' does not suit: {}", tensor->name, why)};
  if (tensor->type != shared.buffer->type) return {"the copy changes the type"};
  Shape extent = squeezed(shared.extent);
  Indices last;
  for (int64_t length : extent) last.push_back(makeInt(length - 1));
  std::optional<Shape> box = largestBox(facts, shared, layout, tensor->type);
  bool inside = facts.proves(inBounds(shared.buffer, shared.origin)) &&
                facts.proves(inBounds(shared.buffer, elementOf(shared, last)));
  if (!box || layout.swizzle.shift != 3 || shared.extent.back() == 1 || product(extent) / product(*box) > kMostBoxes ||
      (!inside && !std::ranges::any_of(shared.origin, [](const Expr& origin) { return !origin.is(Op::Const); })))
    return {fmt::format("the shape of '{}' does not divide into boxes", shared.buffer->name)};

  BulkPlan plan{
      .map = {.tensor = tensor, .box = Shape(global.extent.size(), 1), .swizzleBytes = layout.swizzle.spanBytes}};
  plan.boxes = {{}};
  std::vector<size_t> sharedAxes = wideAxes(shared), globalAxes = wideAxes(global);
  for (size_t i = 0; i < sharedAxes.size(); ++i) {
    int64_t side = plan.map.box[globalAxes[i]] = (*box)[sharedAxes[i]];
    std::vector<Indices> longer;
    for (const Indices& start : plan.boxes) {
      for (int64_t at = 0; at < extent[i]; at += side) {
        longer.push_back(start);
        longer.back().push_back(makeInt(at));
      }
    }
    plan.boxes = std::move(longer);
  }
  for (const Indices& start : plan.boxes) {
    if (!isMultiple(facts, indexIn(layout, Hardware::Offset, elementOf(shared, start)), tensor->type, 128))
      return {fmt::format("a box in '{}' would not be aligned to 128 bytes", shared.buffer->name)};
  }
  std::ranges::reverse(plan.map.box);
  std::vector<Expr> strides = stridesOf(tensor);
  for (size_t axis = strides.size(); axis-- > 0;) {
    plan.map.extents.push_back(tensor->shape[axis]);
    if (axis + 1 < strides.size())
      plan.map.strideBytes.push_back(cast(DType::I64, strides[axis]) * bytesOf(tensor->type, 1));
  }
  return plan;
}

}  // namespace tlc
