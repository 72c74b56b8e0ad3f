#pragma once

#include "team/roster.hpp"
#include "team/subject.hpp"
#include "transport/stream/tracker.hpp"
#include "window/fast_paths.hpp"
#include "window/insight/vocabulary.hpp"

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

namespace farside::detail {

/// Whether a window can be used, and the error to throw if not. Thread-safe.
class Health final : public team::Subject {
public:
  /// `revoked_by` is the node's word. `cancel_operations` runs before the program hears of a
  /// revocation, since it may then unwind past their buffers.
  Health(std::string title, const team::Roster& roster, std::atomic<std::int32_t>& revoked_by,
         FastPaths& fast_paths, std::function<void()> cancel_operations) noexcept;

  [[nodiscard]] bool is_closed() const noexcept { return closed_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_revoked() const noexcept { return revoker() != no_rank; }
  [[nodiscard]] bool is_usable() const noexcept { return !is_closed() && !is_revoked(); }
  [[nodiscard]] std::optional<Error> interruption() const override;

  /// Throws if the window is revoked or freed. It may wait, so the caller holds no lock.
  void check_usable(const char* call = nullptr) const {
    if (!is_usable()) [[unlikely]] {
      fail_unusable(call);
    }
  }
  /// Throws if it is freed. For a collective call of a team, which the other ranks would wait in.
  void check_open(const char* call) const {
    if (is_closed()) [[unlikely]] {
      fail_unusable(call);
    }
  }
  /// Throws `invalid_argument` unless the window has that rank.
  void check_rank(int rank, const char* call) const {
    if (!roster_.has(rank)) [[unlikely]] {
      fail_rank(rank, call);
    }
  }
  void check_alive(int rank, const char* call) const {
    if (roster_.is_lost(rank)) [[unlikely]] {
      throw roster_.loss_of(rank, text(describe(call, roster_.rank), " failed"));
    }
  }
  /// What `call` has to `raise` for a failure that the stream to `rank` has reported.
  [[nodiscard]] Error error_from(const transport::Failure& failure, int rank, const char* call);

  /// An error with nobody to throw it at. The next flush does.
  void keep(const Error& error) noexcept;
  void throw_kept() {
    if (has_kept_.load(std::memory_order_relaxed)) [[unlikely]] {
      throw_kept_now();
    }
  }

  /// Tells this node. The first rank to revoke stays the one that errors name.
  void mark_revoked(int by) noexcept;
  /// From here on the node's shared memory may be gone.
  void close() noexcept;

  /// This rank's native operations that may still touch another rank's memory.
  std::atomic<int> natives_in_flight = 0;
  Vocabulary vocabulary;

private:
  void prepare_for(const Error& error) const override;
  [[noreturn]] void fail_unusable(const char* call) const;
  [[noreturn, gnu::cold]] void fail_rank(int rank, const char* call) const;
  void throw_kept_now();

  std::atomic<bool> closed_ = false;
  std::atomic<bool> has_kept_ = false;
  const team::Roster& roster_;
  std::atomic<std::int32_t>& revoked_by_;
  std::atomic<std::int32_t> last_revoked_by_ = 0; ///< a copy, once it is closed
  FastPaths& fast_paths_;
  std::function<void()> cancel_operations_;

  std::mutex mutex_; ///< of the kept error
  std::optional<Error> kept_;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_empty_window(const char* call) {
  fail(ErrorCode::invalid_argument, call, ": the window is empty: it has been freed or moved from");
}

} // namespace farside::detail
