#include "Executable.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "Build.h"
#include "tlc/support/Process.h"

namespace tlc {

/// The arguments of one call, on the device.
class Executable::Operands {
 public:
  Operands(const Executable& owner, Device& device, const Arguments& arguments) : words_(arguments.size()) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      // The arguments after the parameters are what tables point to.
      Param param = i < owner.program_.params.size() ? owner.program_.params[i] : Param{};
      const Argument& argument = arguments[i];
      memory.push_back(nullptr);
      if (param.kind == ParamKind::Tensor || param.kind == ParamKind::Pointer) {
        memory.back() = device.allocate(argument.bytes.size());
        device.upload(memory.back().get(), argument.bytes.data(), argument.bytes.size());
        words_[i] = reinterpret_cast<uintptr_t>(memory.back().get());
      } else {
        DType type = param.var.type();
        words_[i] = isFloat(type) && bitsOf(type) < 32 ? convert(type, DType::F32, argument.value) : argument.value;
      }
      static_assert(std::endian::native == std::endian::little, "a narrow argument is the start of its word");
      pointers.push_back(&words_[i]);
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      std::vector<uint64_t> addresses;
      addresses.reserve(arguments[i].pointees.size());
      for (size_t pointee : arguments[i].pointees) addresses.push_back(words_[pointee]);
      device.upload(memory[i].get(), addresses.data(), addresses.size() * sizeof(uint64_t));
    }
    workspace = device.allocate(owner.workspaceBytes_(pointers.data()));
  }

  std::vector<std::shared_ptr<void>> memory;
  std::shared_ptr<void> workspace;
  std::vector<void*> pointers;

 private:
  std::vector<uint64_t> words_;
};

Executable::Executable(Compilation& compilation) : program_(compilation.source()), name_(compilation.functionName()) {
  Library library = libraryOf(compilation);
  std::string trampoline = printTrampoline(library.functions.front());
  // The loader takes two libraries with one name to be the same.
  library_ = buildHostCode(library, {HostOutput::Shared, digestOf(printEmbeddingSource(library)) + ".so", trampoline});
}

/// It is never unloaded, since the driver may keep pointers into it.
void Executable::load() {
  if (call_) return;
  Scratch scratch;
  void* library = dlopen(scratch.write(name_ + ".so", library_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) fail(program_.loc, "device", fmt::format("cannot load the compiled library: {}", dlerror()));
  call_ = reinterpret_cast<decltype(call_)>(dlsym(library, (name_ + "_call").c_str()));
  workspaceBytes_ =
      reinterpret_cast<decltype(workspaceBytes_)>(dlsym(library, (name_ + "_call_workspace_bytes").c_str()));
  describe_ = reinterpret_cast<decltype(describe_)>(dlsym(library, (name_ + "_error").c_str()));
  require(call_ && workspaceBytes_ && describe_, "the compiled library lacks its functions");
}

void Executable::call(Operands& operands) const {
  constexpr int kFirstDriverError = 1000;
  if (int status = call_(operands.pointers.data(), operands.workspace.get(), nullptr)) {
    fail(program_.loc, std::string(status >= kFirstDriverError ? kDeviceFault : "launch"),
         fmt::format("{} returned {}: {}", name_, status, describe_(status)));
  }
}

void Executable::run(Device& device, const Arguments& arguments) {
  load();
  Operands operands(*this, device, arguments);
  device.time([&] { call(operands); });
  for (size_t i = 0; i < arguments.size(); ++i)
    if (operands.memory[i] && arguments[i].pointees.empty())
      device.download(arguments[i].bytes.data(), operands.memory[i].get(), arguments[i].bytes.size());
}

Timing Executable::bench(Device& device, const Arguments& arguments, double seconds) {
  // A batch stays within the driver's queue, so that a launch never blocks behind a hung kernel.
  constexpr int64_t kMostCopies = 64, kLongestBatch = 100, kBatches = 15;
  load();
  int64_t bytes = 1;
  for (const Argument& argument : arguments) bytes += argument.bytes.size();
  std::deque<Operands> copies;
  int64_t count = std::clamp<int64_t>(ceilDiv(2 * device.cacheBytes(), bytes), 1, kMostCopies);
  for (int64_t i = 0; i < count; ++i) copies.emplace_back(*this, device, arguments);

  size_t turn = 0;
  auto timeBatch = [&](int64_t calls) {
    auto launch = [&] {
      for (int64_t i = 0; i < calls; ++i) call(copies[turn++ % copies.size()]);
    };
    return device.time(launch) / static_cast<double>(calls);
  };
  timeBatch(1);  // This one loads the module.
  auto calls =
      static_cast<int64_t>(std::clamp<double>(seconds / kBatches / std::max(timeBatch(2), 1e-7), 1, kLongestBatch));
  timeBatch(calls);
  std::vector<double> times;
  double spent = 0;
  while (times.size() < 3 || (times.size() < kBatches && spent < seconds))
    spent += times.emplace_back(timeBatch(calls)) * calls;
  std::ranges::sort(times);
  return {times[times.size() / 2], times.front(), times.back(), calls * static_cast<int64_t>(times.size())};
}

}  // namespace tlc
