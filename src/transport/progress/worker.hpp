#pragma once

#include "transport/progress/biased_lock.hpp"
#include "transport/stream/lane.hpp"

#include <farside/stats.hpp>

#include <array>
#include <atomic>
#include <memory>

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

/// While one exists, this thread runs no chores. That keeps callbacks from nesting, and from
/// waiting for something that the code below them on the stack has yet to finish.
class ChoreBlock {
public:
  ChoreBlock() noexcept;
  ChoreBlock(const ChoreBlock&) = delete;
  ChoreBlock& operator=(const ChoreBlock&) = delete;
  ~ChoreBlock();
};

/// What stands behind a context: a lane for each back end in use, under one lock. The first
/// worker is the default context's, and also serves other ranks. A thread that holds another
/// worker's lock may take the first's, never the reverse.
class alignas(64) Worker {
public:
  std::size_t number = 0;
  BiasedLock lock;
  /// Operations issued through it, under the lock.
  Stats stats;
  std::array<std::unique_ptr<Lane>, 2> lanes;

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

  /// These need no lock.
  void defer(Chore& chore) noexcept;
  [[nodiscard]] bool has_chores() const noexcept {
    return chores_.load(std::memory_order_relaxed) != nullptr;
  }
  /// Until none is left, those that they defer included. True if any ran.
  bool run_chores() noexcept;

private:
  std::atomic<Chore*> chores_ = nullptr;
};

} // namespace farside::transport
