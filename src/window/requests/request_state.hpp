#pragma once

#include "transport/progress/worker.hpp"
#include "transport/stream/tracker.hpp"
#include "window/access/port.hpp"
#include "window/lists/sorted_list.hpp"

#include <farside/detail/call.hpp>
#include <farside/request.hpp>

#include <array>
#include <atomic>
#include <deque>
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
  static Request start(Port& port, const ListOperation& operation, Completion completion);
  static Request start(Caller& caller, const Call& call, Delivery delivery);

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
  void check_may_wait() const;
  /// In the checking mode, has its operations carried out as far as it needs them.
  void demand() const {
    if (Inspector* const checking = port_->inspector()) [[unlikely]] {
      demand_from(*checking);
    }
  }
  [[nodiscard]] transport::Wait start_waiting() const noexcept;
  [[nodiscard]] std::string describe() const;
  /// The front end's call that made it, for `describe`.
  void name(const char* call) noexcept { maker_ = call; }
  /// For one that is not complete: one round of progress, and whether it is then.
  bool test();
  [[nodiscard]] const Observers& observers() const noexcept { return port_->parts().observers; }
  [[nodiscard]] bool shares_worker_with(const RequestState& other) const noexcept {
    return &port_->worker() == &other.port_->worker();
  }

  void expect() noexcept override { word_.fetch_add(piece, std::memory_order_relaxed); }
  bool settle(const transport::Failure* failure) noexcept override {
    return settle_at(operation_.target.rank, failure);
  }

private:
  friend class RequestPool;
  static constexpr std::uint64_t released = 1;
  static constexpr std::uint64_t has_callback = 2;
  static constexpr std::uint64_t piece = 4;

  /// Follows one rank's share of a list, so that a failure can name the rank.
  struct Share final : transport::Tracker {
    Share(RequestState& whole, int its_rank) noexcept : request{whole}, rank{its_rank} {}
    void expect() noexcept override {
      pieces.fetch_add(1, std::memory_order_relaxed);
      request.expect();
    }
    bool settle(const transport::Failure* failure) noexcept override {
      pieces.fetch_sub(1, std::memory_order_relaxed);
      return request.settle_at(rank, failure);
    }

    RequestState& request;
    int rank;
    std::atomic<std::size_t> pieces = 0;
  };
  struct List {
    ListOperation operation; ///< less its targets
    std::shared_ptr<const SortedList> targets;
    Bytes source; ///< copies of small operands
    Bytes expected;
    std::deque<Share> shares;
  };

  static Request make(Port& port, Completion completion);
  bool settle_at(int rank, const transport::Failure* failure) noexcept;
  /// Calls `visit` with each rank that it may be waiting for.
  template <class Visit> void for_each_awaited(Visit visit) const;
  void watch_awaited() const noexcept;

  [[nodiscard]] Health& health() const noexcept { return port_->parts().health; }
  [[nodiscard]] const team::Courier& courier() const noexcept { return port_->parts().courier; }

  void issue();
  void demand_from(Inspector& checking) const;
  /// A long series of tests is a stall, as a long wait is.
  void note_vain_test();
  void forget_outcome() noexcept {
    failure_.reset();
    failure_seen_ = false;
    tests_ = 0;
    tested_since_ = {};
  }
  /// Runs the callback, or recycles a request that was released early.
  void run() noexcept override;
  void recycle() noexcept;

  std::atomic<std::uint64_t> word_ = 0;
  std::shared_ptr<const void> window_; ///< only keeps the port alive
  Port* port_ = nullptr;
  Operation operation_;
  Completion completion_ = Completion::remote;
  std::unique_ptr<List> list_; ///< in place of the operation
  bool is_call_ = false;       ///< of which the operation has only the rank
  bool has_layouts_ = false;
  std::array<Layout, 3> layouts_;
  alignas(16) std::array<std::byte, 32> value_{};
  alignas(8) std::array<std::byte, 8> expected_{};
  std::optional<transport::Failure> failure_;
  int failed_rank_ = no_rank;
  bool failure_seen_ = false;
  std::uint64_t tests_ = 0;
  /// Not set by the first tests, and the end of time once the stall has been reported.
  transport::Wait::Clock::time_point tested_since_;
  const char* maker_ = nullptr;
  std::function<void(Request)> callback_;
  RequestState* next_free_ = nullptr;
};

} // namespace farside::detail
