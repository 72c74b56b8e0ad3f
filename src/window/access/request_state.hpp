#pragma once

#include "transport/progress/worker.hpp"
#include "transport/stream/tracker.hpp"
#include "window/access/port.hpp"

#include <farside/request.hpp>

#include <array>
#include <atomic>
#include <functional>
#include <optional>

namespace farside::detail {

/// What stands behind a Request. One word counts the operation's unfinished pieces and says
/// whether the owner has let go. Whoever changes it last, the final piece or the owner, alone
/// decides what becomes of the request.
class RequestState final : public transport::Tracker, private transport::Chore {
public:
  /// With `keeps_values`, the source and the expected value are single elements to be copied.
  static Request start(Port& port, const Operation& operation, Completion completion,
                       bool keeps_values);

  void restart();
  void release() noexcept;
  void then(std::function<void(Request)> callback);

  [[nodiscard]] bool is_complete() const noexcept {
    return word_.load(std::memory_order_acquire) < piece;
  }
  /// Once it is complete.
  void throw_failure();
  /// One round of progress that never blocks, unless the window is revoked.
  void nudge(bool suspicious);
  void wait();
  [[nodiscard]] transport::Wait start_waiting() const noexcept;
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] bool shares_worker_with(const RequestState& other) const noexcept {
    return &port_->worker() == &other.port_->worker();
  }

  void expect() noexcept override { word_.fetch_add(piece, std::memory_order_relaxed); }
  bool settle(const transport::Failure* failure) noexcept override;

private:
  friend class RequestPool;
  static constexpr std::uint64_t released = 1;
  static constexpr std::uint64_t has_callback = 2;
  static constexpr std::uint64_t piece = 4;

  [[nodiscard]] Health& health() const noexcept { return port_->parts().health; }
  [[nodiscard]] const team::Courier& courier() const noexcept { return port_->parts().courier; }

  void issue();
  /// Runs the callback, or recycles a request that was released early.
  void run() noexcept override;
  void recycle() noexcept;

  std::atomic<std::uint64_t> word_ = 0;
  std::shared_ptr<const void> window_; ///< only keeps the port alive
  Port* port_ = nullptr;
  Operation operation_;
  Completion completion_ = Completion::remote;
  std::array<Layout, 3> layouts_;
  alignas(16) std::array<std::byte, 32> value_{};
  alignas(8) std::array<std::byte, 8> expected_{};
  std::optional<transport::Failure> failure_;
  bool failure_seen_ = false;
  unsigned tests_ = 0;
  std::function<void(Request)> callback_;
  RequestState* next_free_ = nullptr;
};

} // namespace farside::detail
