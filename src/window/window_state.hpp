#pragma once

#include "core/first_error.hpp"
#include "sync/epochs.hpp"
#include "team/barrier.hpp"
#include "team/team_state.hpp"
#include "window/gates.hpp"
#include "window/locks.hpp"
#include "window/process.hpp"
#include "window/segments.hpp"
#include "window/service.hpp"

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>

namespace farside::detail {

/// A window at one rank. It ties the parts together, and has the calls that span them.
class WindowState final : public sync::Subject, public std::enable_shared_from_this<WindowState> {
public:
  WindowState(std::shared_ptr<TeamState> team, Segments segments, const WindowOptions& options);
  WindowState(const WindowState&) = delete;
  WindowState& operator=(const WindowState&) = delete;
  ~WindowState() override { service_.withdraw(); }

  [[nodiscard]] const std::shared_ptr<TeamState>& team() const noexcept { return team_; }
  [[nodiscard]] Process& process() const noexcept { return process_; }
  [[nodiscard]] transport::Engine& engine() const noexcept { return courier_.engine(); }
  [[nodiscard]] const sync::Roster& roster() const noexcept { return courier_.roster(); }
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] const Segments& segments() const noexcept { return segments_; }
  /// For creation, which learns the other ranks' sizes and keys last.
  [[nodiscard]] Segments& unfinished_segments() noexcept { return segments_; }
  [[nodiscard]] const Segment& own() const noexcept { return own_; }
  [[nodiscard]] bool is_ordered() const noexcept { return ordered_; }
  [[nodiscard]] const sync::Courier& courier() const noexcept { return courier_; }
  [[nodiscard]] Service& service() noexcept { return service_; }
  [[nodiscard]] Gates& gates() noexcept { return gates_; }
  [[nodiscard]] Port& default_port() noexcept { return gates_.default_port(); }
  [[nodiscard]] std::uint64_t gate_epoch() const noexcept { return gates_.epoch(); }
  [[nodiscard]] Locks& locks() noexcept { return locks_; }
  [[nodiscard]] sync::Epochs& epochs() noexcept { return epochs_; }
  [[nodiscard]] std::atomic<int>& natives_in_flight() noexcept { return natives_in_flight_; }

  [[nodiscard]] std::string title() const override;
  void rename(const std::string& name);

  // Health

  /// Whether an exception is in flight that was not when the window was made.
  [[nodiscard]] bool is_unwinding() const noexcept {
    return std::uncaught_exceptions() > exceptions_at_start_;
  }
  [[nodiscard]] bool is_closed() const noexcept { return closed_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_revoked() const noexcept {
    return *revoked_by_.load(std::memory_order_relaxed) != 0;
  }
  /// Whether the default context has nothing in flight, and nothing has gone wrong.
  [[nodiscard]] bool is_calm() noexcept {
    return default_port().attention.load(std::memory_order_acquire) == 0;
  }
  [[nodiscard]] std::optional<Error> interruption() const override;
  /// Throws if the window is revoked or freed. It may wait, so the caller holds no lock.
  void check_usable() const {
    if (is_closed() || is_revoked()) [[unlikely]] {
      fail_unusable();
    }
  }
  void check_alive(int rank, const char* call) const {
    if (roster().peer(rank).is_lost()) [[unlikely]] {
      throw roster().loss_of(rank, courier_.describe(call) + " failed");
    }
  }
  void check_signal_slot(std::size_t slot) const;
  [[nodiscard]] Error error_from(const transport::Failure& failure, int rank,
                                 const char* call) const;
  /// An error with nobody to throw it at. The next flush does.
  void keep(const Error& error);
  /// From the watchdog's thread. `after_loss` if a peer has been lost since the last time.
  void tick(bool after_loss);

  // Completion

  void flush(Port& port, int rank, Completion completion);
  void flush_all(Port& port, Completion completion);
  /// These cover every context.
  void complete(int rank, const char* call);
  void complete_all(const char* call);
  /// Returns once a letter or call to `rank` would be applied after all operations so far.
  void prepare_to_follow(int rank, const char* call);
  void fence();
  void complete_epoch();
  /// One round of progress for a call that programs spin on.
  void poll();

  [[nodiscard]] transport::wire::Call call(Question question, std::uint64_t first = 0,
                                           std::uint64_t second = 0) const noexcept {
    return {static_cast<std::uint32_t>(question), roster().rank, first, second};
  }
  /// Sends a call whose answer is of no interest.
  void tell(int rank, const transport::wire::Call& call);
  void note_deferred_lock(bool begins) noexcept;
  void count_direct(std::size_t bytes) const noexcept {
    if (counting_) [[unlikely]] {
      process_.count_direct(bytes);
    }
  }

  // The end: window_end.cpp

  void mark_revoked(int by) noexcept;
  void revoke();
  /// With a warning, if any is held.
  void release_locks(const char* call);
  /// Collective. The window is closed afterwards, whatever it throws.
  void free(const char* call);
  /// Revokes and closes, waiting for no rank's program.
  void abandon() noexcept;
  /// Gives the memory back, unless other ranks might still reach it natively.
  void unmap() noexcept;

private:
  [[noreturn]] void fail_unusable() const;
  void throw_kept();
  void after_flush(Port& port);
  void abandon_ports() const;
  /// These return whether every other rank is known to have stopped accessing this one's memory.
  bool await_quiet();
  bool await_survivors();
  void close(bool unreachable) noexcept;

  std::shared_ptr<TeamState> team_;
  Process& process_;
  std::uint64_t id_;
  Segments segments_;
  const Segment& own_;
  bool ordered_;
  bool counting_;
  std::atomic<bool> closed_ = false;
  bool may_unmap_ = false;
  bool freed_by_all_ = false;
  int exceptions_at_start_ = std::uncaught_exceptions();
  /// In shared memory, until the window is closed and has only a copy.
  std::atomic<const std::atomic<std::int32_t>*> revoked_by_;
  std::atomic<std::int32_t> last_revoked_by_ = 0;
  bool noticed_revocation_ = false; ///< by the watchdog's thread
  std::atomic<int> natives_in_flight_ = 0;

  mutable std::mutex mutex_; ///< of the next two; no other lock is taken under it
  std::string name_;
  std::optional<Error> kept_;
  std::atomic<bool> has_kept_ = false;

  sync::Courier courier_;
  sync::Barrier barrier_;
  sync::Epochs epochs_;
  mutable Gates gates_;
  Locks locks_;
  Service service_;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_empty_window() {
  fail(ErrorCode::invalid_argument, "the window is empty: it has been freed or moved from");
}

inline bool Port::extend(Target* known, transport::WordKind kind, const void* value,
                         Address to) noexcept {
  if (known == nullptr || known->rank != to.rank || known->dirty_index == clean ||
      known->pass != window_.gate_epoch() || to.offset >= known->size ||
      kind.bytes > known->size - to.offset) {
    return false;
  }
  Traffic& traffic = *known->batched; // before any store that it would have to wait for
  if (!known->stream->extend_words(window_.id(), kind, to.offset, value)) {
    return false;
  }
  tally(traffic, kind.bytes);
  return true;
}

inline bool Port::try_word_again(transport::WordKind kind, const void* value, Address to) noexcept {
  return worker_.lock.as_favorite([&]() __attribute__((always_inline)) {
    return extend(last_, kind, value, to);
  });
}

} // namespace farside::detail
