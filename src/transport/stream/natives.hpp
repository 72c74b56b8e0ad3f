#pragma once

#include "transport/backend.hpp"
#include "transport/stream/tracker.hpp"

#include <farside/operation.hpp>

#include <array>
#include <atomic>
#include <cstring>
#include <list>
#include <memory_resource>
#include <utility>

namespace farside::transport {

/// The native writes, reads and atomics of one stream that are in flight. They count from 1.
class Natives {
public:
  /// Keeps small operands alive, and counts in `busy` while the target's memory may be touched.
  class Flight final : public Waiter {
  public:
    explicit Flight(Natives& owner) noexcept : owner_{owner} {}
    void finished(const char* failure) noexcept override;

    /// `source`, or a copy of it if it is small.
    const std::byte* keep(const std::byte* source, std::size_t bytes) noexcept {
      if (bytes == sizeof(std::uint64_t)) { // without a call
        return static_cast<std::byte*>(std::memcpy(source_.data(), source, sizeof(std::uint64_t)));
      }
      return bytes > source_.size()
                 ? source
                 : static_cast<std::byte*>(std::memcpy(source_.data(), source, bytes));
    }

    alignas(8) std::array<std::byte, 8> expected;
    /// A result that goes to `fetch_to` only on success, so that a late one harms no stack.
    alignas(8) std::array<std::byte, 8> fetched;
    std::uint64_t* fetch_to = nullptr;
    /// Flights of one kin commute, and so need not wait for each other.
    const void* kin = nullptr;

  private:
    friend class Natives;
    void settle(const Failure* failure) noexcept {
      if (fetch_to != nullptr && failure == nullptr) {
        std::memcpy(fetch_to, fetched.data(), fetched.size());
      }
      fetch_to = nullptr;
      kin = nullptr;
      --*std::exchange(busy_, nullptr);
      if (tracker_ != nullptr) {
        tracker_->settle(failure);
      }
    }

    alignas(16) std::array<std::byte, copied_source_bytes> source_;
    Natives& owner_;
    Flight* next_ = nullptr;
    Tracker* tracker_ = nullptr;
    std::atomic<int>* busy_ = nullptr; ///< null once settled
  };

  /// Sets `alarm` when the back end reports a failure.
  Natives(std::pmr::memory_resource& pool, bool& alarm) : held_{&pool}, alarm_{alarm} {}
  Natives(const Natives&) = delete;
  Natives& operator=(const Natives&) = delete;
  ~Natives();

  /// Counts a flight, then has `start` post it. False, and uncounted, if it was refused.
  template <class Start>
  [[gnu::always_inline]] bool post(Tracker* tracker, std::atomic<int>& busy, Start start) {
    if (posted_ - retired_ >= max_flights) {
      return false;
    }
    Flight& flight = spare_ != nullptr ? *spare_ : make_spare();
    flight.tracker_ = tracker;
    flight.busy_ = &busy;
    ++busy;
    if (tracker != nullptr) {
      tracker->expect();
    }
    Post outcome = Post::retry;
    try {
      outcome = start(flight);
    } catch (...) {
      flight.settle(nullptr);
      throw;
    }
    if (outcome != Post::posted) [[unlikely]] {
      flight.settle(nullptr);
      return outcome == Post::done;
    }
    *std::exchange(end_, &flight.next_) = std::exchange(spare_, nullptr);
    ++posted_;
    return true;
  }

  /// Whether all flights up to number `last` have finished, but for those of `kin`.
  [[nodiscard]] bool is_clear(std::uint64_t last, const void* kin) const noexcept;
  /// From the `start` of a post, instead of posting: `release_held` is to update a word by
  /// `operand`, which the flight keeps, once all before it is clear.
  Post hold(Flight& flight, RemoteMemory at, AtomicKind kind, const std::byte* operand);
  /// True if some are still held.
  bool release_held(Channel& channel) noexcept;
  /// Drops a result that is still awaited, since its place is about to go.
  void forget(const std::uint64_t& result) noexcept;

  [[nodiscard]] std::uint64_t posted() const noexcept { return posted_; }
  /// How many have finished with all before them.
  [[nodiscard]] std::uint64_t retired() const noexcept { return retired_; }
  /// What the back end reported first, if anything. The stream must then be failed.
  [[nodiscard]] const std::string& failure() const noexcept { return failure_; }

  /// Settles every flight. They stay allocated, as the channel may still tell them.
  void fail(const Failure& failure) noexcept;

private:
  static constexpr std::size_t max_flights = 256;

  struct Held {
    Flight& flight;
    std::uint64_t number;
    RemoteMemory at;
    AtomicKind kind;
    const std::byte* operand;
  };

  [[nodiscard]] std::pmr::polymorphic_allocator<> pool() const noexcept {
    return held_.get_allocator();
  }
  Flight& make_spare();
  void retire() noexcept;

  Flight* oldest_ = nullptr;
  Flight** end_ = &oldest_;
  Flight* spare_ = nullptr; ///< so that one flight at a time never goes to the pool
  std::uint64_t posted_ = 0;
  std::uint64_t retired_ = 0;
  std::pmr::list<Held> held_;
  bool& alarm_;
  std::string failure_;
  bool failed_ = false;
};

} // namespace farside::transport
