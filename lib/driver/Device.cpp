#include "Device.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tlc/support/Diagnostic.h"
#include "tlc/support/Integers.h"
#include "tlc/target/Assembler.h"

namespace tlc {
namespace {

using Clock = std::chrono::steady_clock;
constexpr unsigned char kGarbage = 0xA5;

double secondsSince(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

/// A function that the CUDA driver and the HIP run-time library both have, with the same parameters.
struct Names {
  const char* cuda;
  const char* hip;
};

class Api {
 public:
  explicit Api(Platform platform) : cuda_(platform == Platform::Cuda) {
    if (cuda_) library_ = dlopen("libcuda.so.1", RTLD_NOW);
    for (const char* name :
         {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"})
      if (!cuda_ && !library_) library_ = dlopen(name, RTLD_NOW);
  }

  bool isCuda() const { return cuda_; }
  bool start() const { return library_ && tryCall({"cuInit", "hipInit"}, 0U) == 0; }

  template <class... Args>
  int tryCall(Names names, Args... args) const {
    constexpr int kNotFound = 500;
    void* function = dlsym(library_, cuda_ ? names.cuda : names.hip);
    return function ? reinterpret_cast<int (*)(Args...)>(function)(args...) : kNotFound;
  }

  template <class... Args>
  void call(Names names, Args... args) const {
    if (int result = tryCall(names, args...))
      fail({}, "device", fmt::format("{} failed: {}", cuda_ ? names.cuda : names.hip, describe(result)));
  }

  /// Of the first device; 0 if it is unknown.
  int attribute(int cuda, int hip) const {
    int value = 0;
    tryCall({"cuDeviceGetAttribute", "hipDeviceGetAttribute"}, &value, cuda_ ? cuda : hip, 0);
    return value;
  }

  std::string describe(int result) const {
    const char* text = nullptr;
    if (cuda_)
      tryCall({"cuGetErrorString", ""}, result, &text);
    else
      text = reinterpret_cast<const char* (*)(int)>(dlsym(library_, "hipGetErrorString"))(result);
    return fmt::format("{} ({})", text ? text : "error", result);
  }

 private:
  bool cuda_;
  void* library_ = nullptr;
};

class Gpu : public Device {
 public:
  Gpu(Platform platform, double timeoutSeconds) : api_(platform), timeoutSeconds_(timeoutSeconds) {
    if (!api_.start()) {
      fail({}, "device",
           fmt::format("this machine has no working {} GPU; --on reference and --on simulator need none",
                       api_.isCuda() ? "NVIDIA" : "AMD"));
    }
    if (api_.isCuda()) {
      void* context = nullptr;
      api_.call({"cuDevicePrimaryCtxRetain", ""}, &context, 0);
      api_.call({"cuCtxSetCurrent", ""}, context);
    }
    for (void*& event : events_) api_.call({"cuEventCreate", "hipEventCreateWithFlags"}, &event, 0U);
  }

  std::string name() override {
    std::array<char, 256> text{};
    api_.call({"cuDeviceGetName", "hipDeviceGetName"}, text.data(), static_cast<int>(text.size()) - 1, 0);
    return text.data();
  }

  int64_t cacheBytes() override { return api_.attribute(/*L2_CACHE_SIZE*/ 38, /*L2CacheSize*/ 19); }

  std::shared_ptr<void> allocate(size_t bytes) override {
    void* address = nullptr;
    if (bytes == 0) return nullptr;
    api_.call({"cuMemAlloc_v2", "hipMalloc"}, &address, bytes);
    // Freeing waits for the device.
    std::shared_ptr<void> memory(address, [this](void* freed) {
      if (!lost_) api_.tryCall({"cuMemFree_v2", "hipFree"}, freed);
    });
    api_.call({"cuMemsetD8_v2", "hipMemsetD8"}, address, kGarbage, bytes);
    return memory;
  }

  void upload(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) api_.call({"cuMemcpyHtoD_v2", "hipMemcpyHtoD"}, to, from, bytes);
  }
  void download(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) api_.call({"cuMemcpyDtoH_v2", "hipMemcpyDtoH"}, to, from, bytes);
  }

  double time(FunctionRef<void()> launch) override {
    api_.call({"cuEventRecord", "hipEventRecord"}, events_[0], nullptr);
    lost_ = true;
    launch();
    int result = api_.tryCall({"cuEventRecord", "hipEventRecord"}, events_[1], nullptr);
    if (result == 0) result = wait();
    if (result != 0) fail({}, std::string(kDeviceFault), "the kernel failed on the device: " + api_.describe(result));
    lost_ = false;
    float milliseconds = 0;
    api_.call({"cuEventElapsedTime", "hipEventElapsedTime"}, &milliseconds, events_[0], events_[1]);
    return milliseconds / 1000.0;
  }

 private:
  int wait() {
    constexpr int kNotReady = 600;
    for (Clock::time_point start = Clock::now(); secondsSince(start) < timeoutSeconds_;) {
      // Synchronising, which no longer blocks, prints what the kernel has printed.
      int result = api_.tryCall({"cuEventQuery", "hipEventQuery"}, events_[1]);
      if (result != kNotReady) return result != 0 ? result : api_.tryCall({"cuCtxSynchronize", "hipDeviceSynchronize"});
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    fail({}, std::string(kDeviceFault),
         fmt::format("the kernel has not finished after {} s; --verify finds deadlocks, and --timeout waits longer",
                     timeoutSeconds_));
  }

  Api api_;
  double timeoutSeconds_;
  std::array<void*, 2> events_{};
  bool lost_ = false;
};

class Processor : public Device {
 public:
  std::string name() override { return "this processor"; }
  /// Benchmarks of a processor are run with warm caches.
  int64_t cacheBytes() override { return 0; }

  std::shared_ptr<void> allocate(size_t bytes) override {
    std::shared_ptr<void> memory(std::aligned_alloc(256, roundUp(bytes + 1, 256)), std::free);
    if (!memory) throw std::bad_alloc();
    std::memset(memory.get(), kGarbage, bytes);
    return memory;
  }
  void upload(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void download(void* to, const void* from, size_t bytes) override { upload(to, from, bytes); }

  double time(FunctionRef<void()> launch) override {
    Clock::time_point start = Clock::now();
    launch();
    return secondsSince(start);
  }
};

std::optional<Target> detectNvidia() {
  Api api(Platform::Cuda);
  if (!api.start()) return std::nullopt;
  int generation = api.attribute(/*MAJOR*/ 75, 0) * 10 + api.attribute(/*MINOR*/ 76, 0);
  std::optional<Target> best;
  for (const Target& target : allTargets()) {
    if (target.platform == Platform::Cuda && target.generation == generation) return target;
    if (isPortable(target) && target.generation < generation) best = target;
  }
  return best;
}

/// The kernel's topology files give a version in decimal: 90010 is gfx90a.
std::optional<Target> detectAmd() {
  for (int node = 0;; ++node) {
    std::ifstream properties(fmt::format("/sys/class/kfd/kfd/topology/nodes/{}/properties", node));
    if (!properties) return std::nullopt;
    std::string key;
    for (uint64_t value = 0; properties >> key >> value;) {
      if (key != "gfx_target_version") continue;
      if (auto target = findTarget(fmt::format("gfx{}{:x}{:x}", value / 10000, value / 100 % 100, value % 100)))
        return target;
    }
  }
}

}  // namespace

std::optional<Target> detectGpu(Platform platform) {
  return platform == Platform::Cuda ? detectNvidia() : platform == Platform::Hip ? detectAmd() : std::nullopt;
}

std::unique_ptr<Device> openDevice(Platform platform, double timeoutSeconds) {
  if (platform == Platform::Cpu) return std::make_unique<Processor>();
  return std::make_unique<Gpu>(platform, timeoutSeconds);
}

}  // namespace tlc
