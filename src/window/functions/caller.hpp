#pragma once

#include "team/courier.hpp"
#include "team/rank_cache.hpp"
#include "window/access/hook.hpp"
#include "window/functions/letters.hpp"
#include "window/health.hpp"

#include <farside/detail/call.hpp>

#include <list>
#include <map>
#include <unordered_map>

namespace farside::detail {

/// This rank's calls of a window's remote functions: it bundles them for each target, keeps them
/// within their credit, and takes the receipts. Its state is under the first worker's lock.
class Caller final : private transport::Collector {
public:
  Caller(const Segments& segments, const team::Courier& courier, Health& health,
         const FastPaths& fast_paths, const HookSlot& hook) noexcept;

  /// The default context's. Once, before the window is used.
  void attach(DirectPort& port) noexcept { port_ = &port; }
  [[nodiscard]] DirectPort& port() const noexcept { return *port_; }

  /// Whether this thread is running one, of any window.
  [[nodiscard]] static bool is_inside_function() noexcept;

  // These take the lock.

  void issue(const Call& call);
  void issue_awaited(const Call& call, transport::Tracker& tracker, Delivery delivery);
  /// Until the program's calls so far to `rank`, or to `any_rank`, have run. Inside a function it
  /// returns at once, since they might be next in line on this thread.
  void await(int rank, const char* call);
  /// Until no function's call is left. True if there has been one since the last time.
  bool await_offspring(const char* call);
  /// For good. Afterwards nothing touches the results.
  void cancel();

  // These need it.

  /// False if it is malformed.
  bool accept_receipt(int rank, ByteSpan receipt);
  void post(int rank, bool is_receipt, ByteSpan letter) const;
  /// Writes off the calls to lost ranks, or all once the window is revoked. Has the ranks watched
  /// that are slow to answer.
  void check_targets();
  [[nodiscard]] bool may_run(std::uint64_t generation) const noexcept;

  /// While one exists, this thread's calls are those of a function of that generation. Made and
  /// destroyed under the lock, and there is one at a time.
  class Inside {
  public:
    Inside(Caller& caller, std::uint64_t generation) noexcept;
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside();
  };
  /// Set when the function's calls have used up a credit, or the window has ended.
  [[nodiscard]] const std::atomic<bool>& must_pause() const noexcept { return must_pause_; }

private:
  using Guard = std::unique_lock<BiasedLock>;

  struct Awaited {
    transport::Tracker& tracker;
    Delivery delivery;
  };
  struct Generation;
  /// One generation's calls to one rank.
  struct Outlet {
    Outlet(Generation& its_generation, int its_rank, std::uint64_t segment) noexcept
        : rank{its_rank}, size{segment}, generation{its_generation} {}

    int rank;
    std::uint64_t size;
    std::uint64_t planned_in = 0; ///< the epoch of the fast paths
    // The open bundle. The pointers are null if there is none.
    std::byte* cursor = nullptr;
    std::byte* end = nullptr;
    std::uint64_t function = 0; ///< of its last series, or 0 if that takes no more calls
    std::uint64_t calls = 0;
    std::size_t series_at = 0;
    Bytes buffer;

    Generation& generation;
    std::uint64_t sent = 0; ///< bundles
    std::uint64_t finished = 0;
    std::uint64_t seen = 0; ///< by `check_targets`: one more than were finished
    std::size_t owed = 0;   ///< of its credit
    std::list<Awaited> awaited;
    bool is_listed = false;
    bool is_busy = false; ///< as its generation has counted it
    bool is_spent = false;

    [[nodiscard]] std::size_t used() const noexcept {
      return cursor != nullptr ? static_cast<std::size_t>(cursor - buffer.data()) : 0;
    }
    void end_series() noexcept;
    void write_head(const Call& call) noexcept;
    void write(const Call& call, bool is_awaited) noexcept;
  };
  struct Generation {
    explicit Generation(std::uint64_t its_number) noexcept : number{its_number} {}

    team::RankCache<Outlet> recent;
    std::uint64_t number;
    std::unordered_map<int, Outlet> outlets;
    std::size_t busy = 0;
    std::size_t spent = 0;
  };

  [[nodiscard]] transport::Worker& worker() const noexcept {
    return courier_.engine().first_worker();
  }
  void issue_any(const Call& call);
  /// Adds to an open bundle. A usual call has no tails, and goes on with the last one's series.
  template <bool is_usual> bool extend(const Call& call, std::size_t bytes) noexcept;
  void add(const Call& call, const Awaited* awaited);
  void check(const Call& call, std::size_t bytes) const;
  Outlet& outlet_for(int rank);
  void make_room(Outlet& outlet, std::size_t bytes);
  void send(Outlet& outlet);
  void send_collected() override;
  [[nodiscard]] std::size_t cost_of(std::size_t bundle) const noexcept;
  /// Brings its generation's counts up to date.
  void recount(Outlet& outlet) noexcept;
  /// Forgets it, and its outlets, if it is a function's and has nothing left.
  void retire(Generation& generation) noexcept;
  void write_off(Outlet& outlet, const transport::Failure& failure) noexcept;
  void write_off_all();
  void accept_refusal(int rank, std::uint64_t generation);
  void settle(Outlet& outlet, letters::Outcome outcome, ByteSpan text);
  template <class Visit> void for_each_outlet(Visit visit);
  template <class Done> void wait_until(Guard& guard, const char* call, Done done);

  BiasedLock& lock_;
  const FastPaths& fast_paths_;
  Generation first_{0};
  Generation* spawning_ = nullptr; ///< of the running function's calls, once it has made one
  std::uint64_t spawning_number_ = 0;
  std::atomic<bool> must_pause_ = false;

  const Segments& segments_;
  const team::Courier& courier_;
  Health& health_;
  const HookSlot& hook_;
  DirectPort* port_ = nullptr;
  std::size_t credit_; ///< in bytes, for each outlet
  std::map<std::uint64_t, Generation> later_;
  std::vector<Outlet*> open_;
  bool has_spawned_ = false;
  bool is_cancelled_ = false;
};

} // namespace farside::detail
