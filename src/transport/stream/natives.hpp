#pragma once

#include "transport/backend.hpp"
#include "transport/stream/tracker.hpp"

#include <farside/operation.hpp>

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <memory_resource>

namespace farside::transport {

/// The native writes, reads and atomics of one stream that are in flight, oldest first.
class Natives {
public:
  /// Keeps small operands alive, and counts in `busy` while the target's memory may be touched.
  class Flight final : public Waiter {
  public:
    Flight(Natives& owner, Tracker* tracker, std::atomic<int>& busy) noexcept;
    void finished(const char* failure) noexcept override;

    /// `source`, or a copy of it if it is small.
    const std::byte* keep(const std::byte* source, std::size_t bytes) noexcept {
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
    void settle(const Failure* failure) noexcept;

    alignas(16) std::array<std::byte, copied_source_bytes> source_;
    Natives& owner_;
    Tracker* tracker_;
    std::atomic<int>* busy_; ///< null once settled
  };

  /// Sets `alarm` when the back end reports a failure.
  Natives(std::pmr::memory_resource& pool, bool& alarm)
      : flights_{&pool}, held_{&pool}, alarm_{alarm} {}

  /// Counts a flight, then has `start` post it. False, and uncounted, if it was refused.
  template <class Start> bool post(Tracker* tracker, std::atomic<int>& busy, Start start) {
    if (flights_.size() >= max_flights) {
      return false;
    }
    Flight& flight = *persist([&] { return &flights_.emplace_back(*this, tracker, busy); });
    Post outcome = Post::retry;
    try {
      outcome = start(flight);
    } catch (...) {
      withdraw();
      throw;
    }
    if (outcome != Post::posted) {
      withdraw();
    }
    return outcome != Post::retry;
  }

  /// Whether all flights up to number `last` have finished, but for those of `kin`.
  [[nodiscard]] bool is_clear(std::uint64_t last, const void* kin) const noexcept;
  /// From the `start` of a post, instead of posting: `release_held` is to update a word by that
  /// flight's `operand`, once all before it is clear.
  Post hold(RemoteMemory at, AtomicKind kind, const std::byte* operand);
  /// True if some are still held.
  bool release_held(Channel& channel) noexcept;
  /// Drops a result that is still awaited, since its place is about to go.
  void forget(const std::uint64_t& result) noexcept;

  [[nodiscard]] std::uint64_t posted() const noexcept { return retired_ + flights_.size(); }
  /// How many have finished with all before them.
  [[nodiscard]] std::uint64_t retired() const noexcept { return retired_; }
  /// What the back end reported first, if anything. The stream must then be failed.
  [[nodiscard]] const std::string& failure() const noexcept { return failure_; }

  /// Settles every flight. They stay allocated, as the channel may still tell them.
  void fail(const Failure& failure) noexcept;

private:
  static constexpr std::size_t max_flights = 256;

  struct Held {
    std::uint64_t number;
    RemoteMemory at;
    AtomicKind kind;
    const std::byte* operand;
  };

  void withdraw() noexcept;

  std::pmr::deque<Flight> flights_;
  std::pmr::list<Held> held_;
  bool& alarm_;
  std::uint64_t retired_ = 0;
  std::string failure_;
  bool failed_ = false;
};

} // namespace farside::transport
