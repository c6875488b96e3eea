#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "Clock.h"
#include "Memory.h"

namespace tlc::exec {

/// One access. Time 0 means none.
struct [[gnu::packed]] Stamp {
  Time time = 0;
  /// The cluster's number, in the order of their starts.
  uint64_t cluster : 24 = 0;
  /// In lock step, the iteration or thread.
  uint64_t agent : 23 = 0;
  uint64_t place : 14 = 0;
  uint64_t atomic : 1 = 0;
  uint64_t proxy : 1 = 0;
  /// Of a write: others stored the same value. Of a read: it was such a store, which changed nothing.
  uint64_t repeated : 1 = 0;
};

/// The accesses that later ones must be ordered after: the last write, the last read, and the read that is likeliest
/// to be unordered with that one. Forgetting the other reads may hide a race, but never makes one up.
struct Cell {
  Stamp write, read, otherRead;
};

/// A cell for each 16 bytes of a space, split where smaller accesses call for it, and made at the first touch.
class Shadow {
 public:
  explicit Shadow(int64_t bytes) : pages_(ceilDiv(bytes, kPageBytes)) {}

  int64_t allocatedBytes() const { return allocatedBytes_; }

  /// Visits cells that cover just these bytes, each with its start and length.
  template <class F>
  void forEachCell(int64_t start, int64_t bytes, F visit) {
    for (int64_t end = start + bytes; start < end;) {
      Granule& granule = granuleAt(start);
      int64_t stop = std::min(end, (start | 15) + 1);
      int width = 1 << std::countr_zero(static_cast<uint64_t>(start | stop | 16));
      if (width < granule.width) split(granule, width);
      for (width = granule.width; start < stop; start += width)
        visit(width == 16 ? granule.whole : granule.parts[(start & 15) >> std::countr_zero(unsigned(width))], start,
              width);
    }
  }

 private:
  struct Granule {
    Cell whole;
    int width = 16;
    std::unique_ptr<Cell[]> parts;
  };
  using Page = std::array<Granule, kPageBytes / 16>;

  Granule& granuleAt(uint64_t byte) {
    std::unique_ptr<Page>& page = pages_[byte / kPageBytes];
    if (!page) page = std::make_unique<Page>(), allocatedBytes_ += sizeof(Page);
    return (*page)[byte % kPageBytes / 16];
  }

  void split(Granule& granule, int width) {
    auto parts = std::make_unique<Cell[]>(16 / width);
    for (int i = 0; i < 16 / width; ++i)
      parts[i] = granule.parts ? granule.parts[i * width / granule.width] : granule.whole;
    granule.parts = std::move(parts), granule.width = width;
    allocatedBytes_ += 16 / width * static_cast<int64_t>(sizeof(Cell));
  }

  std::vector<std::unique_ptr<Page>> pages_;
  int64_t allocatedBytes_ = 0;
};

}  // namespace tlc::exec
