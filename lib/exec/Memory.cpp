#include "Memory.h"

#include <algorithm>
#include <cstring>

#include "Scalars.h"

namespace tlc::exec {

Memory::Memory(const Program& program, const Arguments& arguments, bool inPlace) {
  ExprMap scalars = scalarsOf(program, arguments);
  auto add = [&](const std::string& name, const Buffer& buffer, const Storage& bytes, bool written, bool initialised) {
    Tensor tensor{name, DType::U8, {bytes.size()}, {1}, bytes};
    if (buffer)
      tensor = {name, buffer->type, valuesOn(scalars, buffer->shape), valuesOn(scalars, stridesOf(buffer)), bytes};
    if (written) tensor.tags = Storage(bytes.size()), tensor.dirty = Storage(ceilDiv(bytes.size(), kPageBytes));
    if (!initialised) tensor.fresh = taintFor(name);
    tensors_.push_back(tensor);
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = program.params[i];
    const Storage& bytes = arguments[i].bytes;
    // A pointer may be made from a tensor's address.
    bool written = isWritten(program, param) || std::ranges::any_of(program.kernels, [&](const Kernel& kernel) {
                     return bytes.data() && writesOf(kernel, param.buffer).blindly;
                   });
    add(param.name(), param.buffer, written && !inPlace ? bytes.clone() : bytes, written, param.result < 0);
    tensors_.back().isOutput = isWritten(program, param);
  }
  for (const Buffer& buffer : program.workspace)
    add(buffer->name, buffer, Storage(spanBytes(program, arguments, buffer)), true, false);
}

void Memory::catchUpWith(const Memory& other) {
  for (size_t i = 0; i < std::min(tensors_.size(), other.tensors_.size()); ++i) {
    Space to = tensors_[i].space(), from = other.tensors_[i].space();
    if (!to.dirty || !from.dirty) continue;
    for (int64_t start = 0; start < to.size; start += kPageBytes) {
      if (!to.dirty[start / kPageBytes] && !from.dirty[start / kPageBytes]) continue;
      int64_t bytes = std::min(kPageBytes, to.size - start);
      std::memcpy(to.data + start, from.data + start, bytes);
      std::memcpy(to.tags + start, from.tags + start, bytes);
    }
  }
}

void Memory::markClean() {
  for (const Tensor& tensor : tensors_) std::fill_n(tensor.dirty.data(), tensor.dirty.size(), 0);
}

Taint Memory::taintFor(const std::string& name) {
  auto index = std::ranges::find(taintNames_, name) - taintNames_.begin();
  if (index == static_cast<int64_t>(taintNames_.size())) taintNames_.push_back(name);
  return static_cast<Taint>(std::min<int64_t>(index + 1, kNamelessTaint));
}

std::string Memory::nameOf(Taint taint) const {
  return taint < kNamelessTaint && taint <= taintNames_.size() ? "'" + taintNames_[taint - 1] + "'" : "a buffer";
}

}  // namespace tlc::exec
