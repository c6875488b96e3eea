#pragma once

#include <string>
#include <vector>

#include "tlc/exec/Arguments.h"
#include "tlc/isa/Machine.h"

namespace tlc::exec {

class Shadow;

/// The taint of shared bytes that several tiles take turns in. A read gives it the name of the tile that it goes by.
constexpr Taint kNamelessTaint = 0x7F;
/// Set in the tag of a global byte that has been written.
constexpr uint8_t kWrittenTag = 0x80;
constexpr int64_t kPageBytes = 4096;

/// A stretch of memory: a tensor, the tiles of a block, or the local buffers of its threads.
///
/// Each byte has a tag, which is its taint XOR `fresh`, so that tags start as zeros and untouched pages cost nothing.
struct Space {
  uint8_t* data = nullptr;
  /// Null if nothing writes the space.
  uint8_t* tags = nullptr;
  int64_t size = 0;
  Taint fresh = 0;
  /// Set in global memory: whether each page has been written by this launch.
  uint8_t* dirty = nullptr;
  bool isOutput = false;
  /// Null unless races are looked for here.
  Shadow* shadow = nullptr;

  Taint taintAt(int64_t byte) const { return tags ? (tags[byte] & ~kWrittenTag) ^ fresh : 0; }
  uint8_t tagOf(Taint taint) const { return (taint ^ fresh) | (dirty ? kWrittenTag : 0); }
};

/// Global memory: a space for each parameter, and then for each buffer of the workspace.
class Memory {
 public:
  struct Tensor {
    std::string name;
    /// What a pointer points to is an array of bytes.
    DType type = DType::U8;
    Shape shape, strides;
    Storage bytes, tags, dirty;
    Taint fresh = 0;
    bool isOutput = false;

    Space space() const { return {bytes.data(), tags.data(), bytes.size(), fresh, dirty.data(), isOutput}; }
  };

  /// It works in the arguments' own bytes, or else in copies of those that the program writes.
  Memory(const Program& program, const Arguments& arguments, bool inPlace);

  const std::vector<Tensor>& tensors() const { return tensors_; }
  /// Takes the other's contents, on the pages that either has written.
  void catchUpWith(const Memory& other);
  void markClean();

  /// The taint for a buffer's uninitialised contents, and the way back.
  Taint taintFor(const std::string& name);
  std::string nameOf(Taint taint) const;

  /// The value of a pointer to a space's first byte. The spaces lie far enough apart to tell a stray pointer's origin.
  static constexpr int kAddressBits = 44;
  static Bits addressOf(int space) { return static_cast<Bits>(space + 1) << kAddressBits; }
  static int spaceAt(Bits address) { return static_cast<int>((address + addressOf(0) / 2) >> kAddressBits) - 1; }

 private:
  std::vector<Tensor> tensors_;
  std::vector<std::string> taintNames_;
};

}  // namespace tlc::exec
