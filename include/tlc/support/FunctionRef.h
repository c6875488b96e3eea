#pragma once

#include <type_traits>
#include <utility>

namespace tlc {

/// A callback parameter that borrows its callable. Never store one.
template <class Signature>
class FunctionRef;

template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, FunctionRef> && std::is_invocable_r_v<Result, const F&, Args...>)
  FunctionRef(const F& callable)
      : callable_(static_cast<const void*>(&callable)), call_([](const void* f, Args... args) -> Result {
          return static_cast<Result>((*static_cast<const F*>(f))(std::forward<Args>(args)...));
        }) {}
  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace tlc
