#pragma once

#include <string>
#include <vector>

#include "PassContext.h"
#include "tlc/analysis/Arithmetic.h"
#include "tlc/ir/Building.h"

namespace tlc {

/// How TMA moves a region: one box, issued at several places.
struct BulkPlan {
  /// Why it cannot, or "".
  std::string obstacle;
  /// With no handle yet.
  TensorMap map;
  /// Where each box starts, as an index into the squeezed region.
  std::vector<Indices> boxes;
};

BulkPlan planBulk(const PassContext& ctx, const Kernel& kernel, const Facts& facts, const Region& global,
                  const Region& shared, const Layout& layout, bool isStore);

/// Why no tensor map can serve a region of a global buffer, or "".
std::string tensorMapObstacle(const PassContext& ctx, const Kernel& kernel, const Facts& facts, const Region& global,
                              bool isStore);

/// Whether a size is above zero in every launch that has blocks.
bool isPositiveAtLaunch(const Kernel& kernel, const Facts& facts, const Expr& size);

/// The region that an access covers, if each of the loop's variables steps along one axis of it, in order.
std::optional<Region> boxOf(const Parallel& loop, const Expr& access, const Facts& facts);

/// The layout of a shared tile, the default one included.
Layout sharedLayoutOf(const Kernel& kernel, const Buffer& buffer);

}  // namespace tlc
