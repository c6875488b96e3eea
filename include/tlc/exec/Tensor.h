#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "tlc/support/DType.h"
#include "tlc/support/Integers.h"

namespace tlc {

/// Bytes that start as zeros, and cost no memory until they are touched. Copies share them.
class Storage {
 public:
  Storage() = default;
  explicit Storage(int64_t bytes);

  uint8_t* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  /// Other bytes with the same contents.
  Storage clone() const;

 private:
  std::shared_ptr<uint8_t> data_;
  int64_t size_ = 0;
};

/// A dense row-major array in the host's memory.
struct HostTensor {
  DType type = DType::F32;
  Shape shape;
  Storage bytes;
};

using Tensors = std::map<std::string, HostTensor>;

/// These throw an Error that names the file. A type that safetensors lacks is written as its bytes, in U8.
Tensors readSafetensors(const std::string& path);
void writeSafetensors(const std::string& path, const Tensors& tensors);
HostTensor readNpy(const std::string& path);

}  // namespace tlc
