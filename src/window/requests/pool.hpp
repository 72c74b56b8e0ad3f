#pragma once

#include "transport/progress/biased_lock.hpp"

#include <mutex>

namespace farside::detail {

class RequestState;

/// A port's requests that are free for reuse. They keep their hold on the window, which would cost
/// each use more than a direct operation does, until `close`. Thread-safe.
class RequestPool {
public:
  RequestPool() = default;
  RequestPool(const RequestPool&) = delete;
  RequestPool& operator=(const RequestPool&) = delete;
  ~RequestPool() = default;

  /// Null if there is none.
  RequestState* take() noexcept;
  /// Once it is closed, this deletes the request, and perhaps the window and the pool with it.
  void give_back(RequestState& request) noexcept;
  /// The caller has a hold on the window.
  void close() noexcept;

private:
  BiasedLock lock_;
  RequestState* free_ = nullptr;
  bool closed_ = false;
};

} // namespace farside::detail
