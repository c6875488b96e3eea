#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tlc/support/FunctionRef.h"
#include "tlc/target/Target.h"

namespace tlc {

/// The target that suits this machine's first GPU of that platform. It is quick where there is no driver.
std::optional<Target> detectGpu(Platform platform);

/// Where compiled code runs: a GPU, or this processor. Failures are Errors.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() = 0;
  /// The size of the last level of cache.
  virtual int64_t cacheBytes() = 0;
  /// Aligned to 256 bytes, and filled with a pattern that is not zero.
  virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  /// Calls `launch`, waits for what it started on the default stream, and gives the device's seconds.
  virtual double time(FunctionRef<void()> launch) = 0;
};

/// After an Error of this kind the process can no longer use the device.
constexpr std::string_view kDeviceFault = "device-fault";

/// A wait for a GPU fails after `timeoutSeconds`. Memory must not outlive its device.
std::unique_ptr<Device> openDevice(Platform platform, double timeoutSeconds);

}  // namespace tlc
