#include "tlc/support/Parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace tlc {

void forEachInParallel(size_t count, int jobs, FunctionRef<void(size_t)> work) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  auto drain = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  size_t threads = std::min<size_t>(count, jobs > 0 ? jobs : std::thread::hardware_concurrency());
  std::vector<std::jthread> others;
  for (size_t i = 1; i < threads; ++i) others.emplace_back(drain);
  drain();
  others.clear();
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
}

}  // namespace tlc
