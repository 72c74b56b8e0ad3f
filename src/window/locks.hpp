#pragma once

#include "window/segments.hpp"
#include "window/service.hpp"
#include "window/transfer.hpp"

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

namespace farside::detail {

class Port;

/// Poisons a lock of this node if its writer, or a reader of this node, is lost.
void judge_holders(const WindowState& window, const Segment& segment);

/// For a stall report. Only the owner knows the `readers` on other nodes.
std::string describe_holders(const WindowState& window, const Segment& segment,
                             std::vector<int> readers = {});

/// The origin's side of a window's locks. Those of its own node it works in shared memory, and
/// for the rest it asks the owner's Service.
class Locks {
public:
  explicit Locks(WindowState& window);

  void lock(int rank, LockOptions options);
  void unlock(int rank);
  void lock_all(LockAllOptions options);
  void unlock_all();
  /// For teardown. Returns how many were held.
  std::size_t release_everything();
  /// For a window that ends before the lock was asked for.
  void drop_deferred() noexcept;

  /// Whether operations must ask here first: under a lock-all, or a deferred lock.
  [[nodiscard]] bool is_gating() const noexcept { return gates_.load() != 0; }
  /// Takes the lock that an access to `rank` needs, if it is not held yet.
  void before_access(int rank);
  /// Keeps a small operation to ride with the deferred lock. False if it cannot.
  bool try_hold(const Port& port, const Transfer& transfer);
  /// Waits for the grant, if the lock on `rank`, or on any, is deferred. A local flush need not,
  /// unless a result waits behind it.
  void force_deferred(int rank, Completion completion = Completion::remote);

private:
  /// Stands for any rank, if this thread deferred its lock.
  static constexpr int callers_own = any_rank - 1;

  struct Deferred {
    int rank = no_rank;
    LockKind kind = LockKind::exclusive;
    bool forcing = false;
    std::thread::id thread;
    std::size_t room = 0;
    std::vector<Transfer> riders;
    Bytes operands; ///< the riders point into it, so it never grows
  };
  struct Held {
    bool exclusive = false;
    int shares = 0;
  };

  // On this node: locks_nearby.cpp
  [[gnu::noinline]] void lock_with_checks(int rank, LockOptions options);
  [[gnu::noinline]] void unlock_with_checks(int rank);
  [[nodiscard]] sync::LockWord* mapped_word(int rank) const noexcept;
  bool try_enter(const Segment& segment, LockKind kind) const noexcept;
  void enter(const Segment& segment, int rank, LockKind kind) const;
  void leave(const Segment& segment, LockMode mode) const noexcept;
  [[nodiscard]] sync::LockClaim& claim(const Segment& segment) const noexcept;
  [[noreturn]] void fail_poisoned(int rank, int poisoner) const;

  [[noreturn]] void fail_unlocked(int rank) const;
  [[nodiscard]] bool is_touched(int rank);
  void note_held(int rank, LockKind kind);
  void lock_remote(int rank, LockKind kind);
  void unlock_remote(int rank);
  /// True if the riders went with the request, and with `unlocks` the unlock too.
  bool request(int rank, LockKind kind, std::span<const Transfer> riders, bool unlocks);
  /// Completes the operations to `rank` and lets go, even if one of them failed.
  void release(int rank, LockMode mode);
  bool try_defer(int rank, LockKind kind);
  void force_this_threads_deferred();
  /// True if it has also unlocked. `rank` may also be `any_rank` or `callers_own`.
  bool resolve_deferred(int rank, Completion completion, bool unlocks);
  /// Makes progress until `done()`, which it calls under `lock`, while another thread gets a lock.
  template <class Done> void await_sibling(std::unique_lock<std::mutex>& lock, Done done);

  WindowState& window_;
  // Copies for the short cuts, whose time is that of the loads which lead to the lock word.
  int own_rank_;
  int first_rank_;
  std::vector<sync::LockWord*> mapped_words_; ///< as `Segments::nearby`; null unless it is mapped
  std::atomic<int> gates_ = 0;
  std::atomic<bool> used_ = false;
  std::atomic<std::uint64_t> requests_ = 0;
  std::atomic<int> asking_ = 0; ///< threads in `lock_remote`

  std::mutex mutex_;                   ///< of the rest; never held while waiting
  std::unordered_map<int, Held> held_; ///< on other nodes, lock-all aside
  int all_count_ = 0;
  std::unordered_map<int, bool> touched_; ///< under lock-all; false while a thread is taking it
  Deferred deferred_;
};

} // namespace farside::detail
