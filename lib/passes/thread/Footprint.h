#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "Queries.h"
#include "Uniformity.h"
#include "tlc/analysis/Arithmetic.h"

namespace tlc::thread_ir {

/// The depth of the block in which each variable is bound; 0 for those not listed.
using Depths = std::unordered_map<const ExprNode*, int>;

/// Where the threads of a statement access one buffer, as a sum for each axis that its index can be split into.
class Footprint {
 public:
  /// Each thread covers `elements` from `index` on.
  Footprint(const Buffer& buffer, const Expr& index, int64_t elements, const Facts& facts, const Expr& thread,
            const Uniformity& uniformity, const Depths& depths);

  /// Whether no thread here touches a place that another thread touches in `later`. Variables bound no deeper than
  /// `stableDepth` have kept their values, and `advanced`, if set, is a variable that has surely grown.
  bool avoids(const Footprint& later, int stableDepth, const Expr& advanced) const;

 private:
  struct Part {
    Expr atom;
    int64_t coefficient = 0;
    Range range;
    /// Of its deepest variable, if all threads agree on its value.
    std::optional<int> depth;
  };
  struct Axis {
    std::vector<Part> parts;
    /// The constant, and the length of a vector.
    Range offset;
  };
  struct Difference;

  static Difference differenceOn(const Axis& mine, const Axis& theirs, int stableDepth, const Expr& advanced);
  bool identifyThread(std::vector<DigitOf> digits, const Range& threads) const;

  Expr thread_;
  Range threads_;
  Axis flat_;
  /// The row and the column, where the column is known to stay within its row.
  std::vector<Axis> axes_;
};

}  // namespace tlc::thread_ir
