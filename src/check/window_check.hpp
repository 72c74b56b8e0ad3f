#pragma once

#include "check/held.hpp"
#include "check/referee.hpp"

#include <set>

namespace farside::check {

/// One rank as a window's origin in the checking mode. It holds each operation until the memory
/// model demands it, then tells the target's referee, and carries it out to the end. Thread-safe.
class WindowCheck final : private detail::Inspector, private Holder {
public:
  /// Before the window is exposed. It `is_disjoint` as in Attendance.
  WindowCheck(detail::WindowParts& parts, Checker& checker, bool is_disjoint);
  WindowCheck(const WindowCheck&) = delete;
  WindowCheck& operator=(const WindowCheck&) = delete;
  ~WindowCheck() { close(); }
  void close() noexcept;

  // Around the window's other calls: window_sync.cpp. Only the fence throws.
  void before_fence();
  /// Of every context. `rank` may be `any_rank`.
  void complete(int rank) noexcept;
  void before_free() noexcept;

  void after_lock(int rank, LockMode mode) noexcept;
  void before_unlock(int rank) noexcept;
  void after_lock_all(LockAllOptions options) noexcept;
  void before_unlock_all() noexcept;

  void before_post(std::span<const int> origins) noexcept;
  void after_start(std::span<const int> targets) noexcept;
  void before_complete() noexcept;
  /// After a signal or the end of an epoch may have been seen.
  void after_notice() noexcept;
  void before_sync() noexcept;
  void before_look() override;
  void note_pointer() noexcept { checker_.note_pointer(); }

private:
  /// What one context holds for one rank, the oldest first.
  struct Queue {
    detail::Port& port;
    int rank;
    std::list<Held> held = {};
    std::uint64_t ordered_after = 0;
    std::optional<std::uint64_t> hunger = std::nullopt; ///< its target's, at the last look
  };
  using Demand = std::function<bool(const Held&)>;
  enum class Cause : std::uint8_t { program, checker };

  void hold(detail::Port& port, const detail::Transfer& transfer, Source source) override;
  void order(detail::Port& port, int rank) override;
  void complete(detail::Port& port, int rank, Completion completion,
                const transport::Tracker* tracker) override;
  void before_signal(detail::Port& port, int rank) override;
  void cancel() noexcept override;
  bool release_writes(bool at_once) noexcept override;

  // The rest need a turn.
  /// Runs `work` within one, unless the window has ended, and keeps its error for the next flush.
  /// Returns that error's code.
  template <class Work> std::optional<ErrorCode> attempt(Work work) noexcept {
    const Checker::Turn turn{checker_};
    try {
      if (parts_.health.is_usable()) {
        work();
      }
      return std::nullopt;
    } catch (const Error& error) {
      parts_.health.keep(error);
      return error.code();
    } catch (const std::bad_alloc&) {
      parts_.health.keep(out_of_memory_error);
      return ErrorCode::out_of_memory;
    }
  }
  /// `port` may be null for all, and `rank` may be `any_rank`.
  void for_each_queue(const detail::Port* port, int rank, const std::function<void(Queue&)>& visit);
  [[nodiscard]] Moment moment() const noexcept;
  void guard_buffers(Held& held);
  void announce(const Held& held);
  void complete_locally(Queue& queue, const Demand& demand);
  /// Those that are demanded, and all that must be applied before them.
  void carry_out(Queue& queue, const Demand& demand, Cause cause);
  Errand errand_for(std::list<Held>& chosen, Cause cause);
  /// Ends what `held` counts in. `failure` is null unless it was never issued.
  void let_go(Held& held, transport::Worker& worker, const transport::Failure* failure) noexcept;
  /// Leaves this rank's clock in some cells of `rank`, and takes that of others.
  void exchange(int rank, unsigned releases, unsigned acquires, bool spins = false);

  detail::WindowParts& parts_;
  Checker& checker_;
  bool is_disjoint_;
  Reporter reporter_;
  Referee referee_;
  std::atomic<bool> is_closed_ = false;

  std::map<std::pair<const detail::Port*, int>, Queue> queues_;
  std::set<int> exclusive_; ///< the ranks that it has locked so
  int lazy_lock_alls_ = 0;  ///< at least those that take their locks on first touch
  std::set<int> touched_;   ///< under those
  std::vector<int> started_;
};

} // namespace farside::check
