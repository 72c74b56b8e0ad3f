#pragma once

#include "transport/progress/biased_lock.hpp"
#include "transport/stream/lane.hpp"

#include <farside/stats.hpp>

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <vector>

namespace farside::team {
struct Monitor;
}

namespace farside::transport {

/// Something that must run outside the transport, holding no lock: a callback, above all.
class Chore {
public:
  virtual ~Chore() = default;
  virtual void run() noexcept = 0;

private:
  friend class Worker;
  Chore* next_ = nullptr;
};

/// While one exists, this thread runs no deferred chores. That keeps callbacks from nesting, and
/// from waiting for something that the code below them on the stack has yet to finish.
class ChoreBlock {
public:
  ChoreBlock() noexcept;
  ChoreBlock(const ChoreBlock&) = delete;
  ChoreBlock& operator=(const ChoreBlock&) = delete;
  ~ChoreBlock();
};

/// Gathers work for other ranks outside the streams, and is sent off with their open batches.
class Collector : public Pinned {
public:
  /// Under its worker's lock.
  virtual void send_collected() = 0;
};

/// What stands behind a context: a lane for each back end in use, under one lock. The first
/// worker is the default context's, and also serves other ranks. A thread that holds another
/// worker's lock may take the first's, never the reverse.
class alignas(64) Worker {
public:
  using Clock = std::chrono::steady_clock;

  std::size_t number = 0;
  BiasedLock lock;
  /// Operations issued through it, under the lock.
  Stats stats;
  /// The first worker's, since that carries all collective calls. Null unless they are watched.
  team::Monitor* monitor = nullptr;
  std::array<std::unique_ptr<Lane>, 2> lanes;
  /// Between a further context and the progress thread: it has left something that needs polls, and
  /// the program has polled it since the thread last looked.
  std::atomic<bool> is_entrusted = false;
  std::atomic<bool> is_polled = false;

  [[nodiscard]] std::unique_ptr<Lane>& lane(Via via) noexcept {
    return lanes[static_cast<std::size_t>(via)];
  }
  template <class Visit> void for_each_lane(Visit visit) {
    for (const auto& each : lanes) {
      if (each) {
        visit(*each);
      }
    }
  }

  // What has yet to be sent, under the lock.

  /// Has the next `send_unsent` call it, once.
  void list(Collector& collector) { collectors_.push_back(&collector); }
  void unlist(Collector& collector) noexcept { std::erase(collectors_, &collector); }
  [[nodiscard]] bool has_unsent() const noexcept;
  void send_unsent() {
    waiting_since_ = {};
    if (!collectors_.empty()) [[unlikely]] {
      send_collected();
    }
    for_each_lane([](Lane& each) { each.send_open_batches(); });
  }
  /// The same if it has waited for `delay`, and else returns when it will have. Opening a batch
  /// reads no clock, so its wait counts from the first such call, or from that call's `since`.
  /// With no delay, nothing is ever overdue.
  std::optional<Clock::time_point> send_overdue(Clock::duration delay,
                                                std::optional<Clock::time_point> since = {});

  // Chores need no lock.

  void defer(Chore& chore) noexcept { push(chores_, chore); }
  /// For a chore that other ranks may be waiting for. It runs in any wait, blocked or not, but for
  /// one inside another of its kind. If it comes here again, it runs in the next round.
  void owe(Chore& chore) noexcept { push(owed_, chore); }
  [[nodiscard]] bool has_chores() const noexcept {
    return chores_.load(std::memory_order_relaxed) != nullptr ||
           owed_.load(std::memory_order_relaxed) != nullptr;
  }
  /// Until none is left, those that they defer included. True if any ran.
  bool run_chores() noexcept;

private:
  static void push(std::atomic<Chore*>& stack, Chore& chore) noexcept;
  static bool run_all(std::atomic<Chore*>& stack) noexcept;
  void send_collected();

  std::atomic<Chore*> chores_ = nullptr;
  std::atomic<Chore*> owed_ = nullptr;
  std::vector<Collector*> collectors_;
  Clock::time_point waiting_since_;
};

} // namespace farside::transport
