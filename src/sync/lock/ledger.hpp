#pragma once

#include "transport/stream/tracker.hpp"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>

namespace farside::sync {

/// A count in a card's word, which does not say whose it is.
enum class Claim : std::uint8_t {
  share,  ///< of a rank's lock
  writer, ///< at a guard
  all,    ///< at a guard
};

/// What this rank has added to such counts. When a rank is lost, the survivors' ledgers show
/// whether a part of a count was its. Thread-safe.
class Ledger {
public:
  /// A claim is made before it is added to the word, and ended after it has left it. Both only
  /// grow.
  struct Counts {
    std::uint64_t made = 0;
    std::uint64_t ended = 0;
  };

  /// As the tracker of a subtraction, it counts one more claim while that is on its way.
  class Entry final : public transport::Tracker {
  public:
    void expect() noexcept override { ++made_; }
    bool settle(const transport::Failure* /*failure*/) noexcept override {
      ++ended_;
      return true;
    }
    [[nodiscard]] Counts counts() const noexcept { return {made_, ended_}; }

  private:
    std::atomic<std::uint64_t> made_ = 0;
    std::atomic<std::uint64_t> ended_ = 0;
  };

  /// It stays where it is.
  Entry& entry(int rank, Claim claim) {
    const std::scoped_lock lock{mutex_};
    return entries_[key_of(rank, claim)];
  }
  [[nodiscard]] Counts counts(int rank, Claim claim) {
    const std::scoped_lock lock{mutex_};
    const auto found = entries_.find(key_of(rank, claim));
    return found == entries_.end() ? Counts{} : found->second.counts();
  }

private:
  static std::uint64_t key_of(int rank, Claim claim) noexcept {
    return static_cast<std::uint64_t>(rank) << 8 | static_cast<std::uint64_t>(claim);
  }

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Entry> entries_;
};

} // namespace farside::sync
