#include <limits>

#include "tlc/ir/Stmt.h"
#include "tlc/support/Diagnostic.h"

namespace tlc {
namespace {

bool offsetsFitInt32(const BufferNode& buffer) {
  double last = buffer.strides.empty() ? 1 : 0;
  for (size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    auto extent = asInt(buffer.shape[axis]);
    auto stride = buffer.strides.empty() ? 1 : asInt(buffer.strides[axis]);
    if (!extent || !stride) return false;
    auto length = static_cast<double>(*extent);
    last = buffer.strides.empty() ? last * length : last + length * std::abs(static_cast<double>(*stride));
  }
  return last <= std::numeric_limits<int32_t>::max();
}

}  // namespace

Buffer makeBuffer(std::string name, DType type, Scope scope, const Shape& shape, SourceLoc loc, Purpose purpose) {
  BufferNode node{.name = std::move(name), .type = type, .scope = scope, .loc = loc, .purpose = purpose};
  for (int64_t extent : shape) node.shape.push_back(makeInt(extent));
  return makeBuffer(std::move(node));
}

Buffer makeBuffer(BufferNode node) { return std::make_shared<const BufferNode>(std::move(node)); }

Expr safeValueOf(const Buffer& buffer) {
  return buffer->safeValue ? cast(buffer->type, buffer->safeValue) : makeConst(buffer->type, 0);
}

Shape staticShape(const Buffer& buffer) {
  Shape shape;
  for (const Expr& extent : buffer->shape) {
    require(asInt(extent).has_value(), "the shape is not constant");
    shape.push_back(*asInt(extent));
  }
  return shape;
}

std::vector<Expr> stridesOf(const Buffer& buffer) {
  DType type = offsetsFitInt32(*buffer) ? DType::I32 : DType::I64;
  std::vector<Expr> strides(buffer->shape.size());
  Expr dense = makeInt(1, type);
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = buffer->strides.empty() ? dense : cast(type, buffer->strides[axis]);
    dense = dense * cast(type, buffer->shape[axis]);
  }
  return strides;
}

Region wholeOf(const Buffer& buffer) {
  return {buffer, std::vector<Expr>(buffer->shape.size(), makeInt(0)), staticShape(buffer)};
}

bool isWhole(const Region& region) {
  for (size_t axis = 0; axis < region.extent.size(); ++axis)
    if (!isInt(region.origin[axis], 0) || !isInt(region.buffer->shape[axis], region.extent[axis])) return false;
  return true;
}

}  // namespace tlc
