#pragma once

#include "Compilation.h"
#include "Device.h"

namespace tlc {

/// Seconds for one call.
struct Timing {
  double median = 0, least = 0, most = 0;
  int64_t calls = 0;
};

/// A program built as a shared library, just as `-o NAME.so` builds it, and called through its launcher.
class Executable {
 public:
  explicit Executable(Compilation& compilation);

  /// Leaves the results in the arguments' bytes.
  void run(Device& device, const Arguments& arguments);
  /// Calls it for about that long, on copies of the tensors that take turns so that none stays in the cache.
  Timing bench(Device& device, const Arguments& arguments, double seconds);

 private:
  class Operands;
  void load();
  void call(Operands& operands) const;

  const Program& program_;
  std::string name_, library_;
  int (*call_)(void**, void*, void*) = nullptr;
  size_t (*workspaceBytes_)(void**) = nullptr;
  const char* (*describe_)(int) = nullptr;
};

}  // namespace tlc
