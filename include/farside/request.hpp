#pragma once

#include <farside/export.h>

#include <cstddef>
#include <functional>
#include <span>
#include <utility>

namespace farside {

namespace detail {
class RequestState;
struct Access;
} // namespace detail

/// One operation in flight. One thread uses a Request at a time, while any may complete it.
/// An empty Request counts as complete.
class FARSIDE_API Request {
public:
  Request() = default;
  Request(Request&& other) noexcept : state_{std::exchange(other.state_, nullptr)} {}
  Request& operator=(Request&& other) noexcept {
    Request old{std::move(other)};
    std::swap(state_, old.state_);
    return *this;
  }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() {
    if (state_ != nullptr) {
      release();
    }
  }

  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// Makes progress once. True when complete; throws if the operation failed.
  [[nodiscard]] bool test();
  void wait();
  /// Lets go without waiting. The operation goes on, and a flush still completes it.
  void release() noexcept;
  /// Issues a completed operation again, reading its buffers anew. A value that was passed by
  /// value is kept in the request. The window must not have been freed.
  void restart();

  /// Hands the request to `callback` once it completes or fails, perhaps within this call and
  /// perhaps on the progress thread. The callback may test, drop or restart it, and may make any
  /// call that is not collective. An exception that leaves it is printed and dropped.
  void then(std::function<void(Request)> callback) &&;

private:
  friend struct detail::Access;
  explicit Request(detail::RequestState* state) noexcept : state_{state} {}
  detail::RequestState* state_ = nullptr;
};

/// Waits for all, even if one fails, and then throws the first failure.
FARSIDE_API void wait_all(std::span<Request> requests);
/// The index of a complete request that is not empty, or `requests.size()` if all are empty.
/// Release or restart that one before the next call. If it failed, its `wait()` throws.
[[nodiscard]] FARSIDE_API std::size_t wait_any(std::span<Request> requests);

} // namespace farside
