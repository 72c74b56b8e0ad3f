#pragma once

#include "team/collectives/relay.hpp"

#include <atomic>

namespace farside::team {

/// A team's barriers that are started in one call and end in another. They take their turns, and
/// any poll of the default context moves them on. Its state is under the first worker's lock.
class SplitBarrier final : private transport::Resumable {
public:
  explicit SplitBarrier(Relay& relay) noexcept : relay_{relay} {}
  ~SplitBarrier() override { stop(); }

  /// Returns its number.
  std::uint64_t start();
  [[nodiscard]] bool test(std::uint64_t number);
  void wait(std::uint64_t number);

private:
  bool resume() override;
  /// One round for the barrier of that number. True if it has ended.
  bool advance(std::uint64_t number, transport::Wait& wait, bool only_tests);
  void stop() noexcept;

  Relay& relay_;
  std::span<const Hop> hops_;
  std::size_t next_hop_ = 0;
  bool has_sent_ = false;
  std::uint64_t started_ = 0;
  std::atomic<std::uint64_t> finished_ = 0;
  std::atomic<int> awaited_ = no_rank;
  std::optional<transport::Wait> testing_; ///< spans the tests of one barrier
};

} // namespace farside::team
