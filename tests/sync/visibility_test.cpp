// A put that is complete is visible before the caller's next load. Two ranks, on two cores of one
// node, each complete a put and then read the other's: at least one must see it.

#include "support/fixture.hpp"

#include <atomic>
#include <thread>

namespace farside::test {
namespace {

using Put = std::function<void(const Window<Word>&, const Word&)>;

/// With `by_update`, a rank looks by an atomic that changes nothing, and else by a load.
long long rounds_in_which_both_missed(const Put& completed_put, bool by_update = false) {
  constexpr Word rounds = 60'000;
  const auto window = Window<Word>::allocate(world(), 1);
  const auto steps = Window<Word>::allocate_shared(world(), 8 + rounds);
  const std::span<Word> mine = steps.local();
  const std::span<Word> theirs = steps.shared_segment(next_rank());
  const std::atomic_ref watched{window.shared_segment(next_rank())[0]};
  for (Word round = 1; round < rounds; ++round) {
    std::atomic_ref{mine[0]} = round;
    for (int spins = 0; std::atomic_ref{theirs[0]} < round; ++spins) {
      if (spins > 1000) {
        std::this_thread::yield();
      }
    }
    for (Word skew = round * (my_rank() == 0 ? 7 : 13) % 64; skew != 0; --skew) {
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    completed_put(window, round);
    const Word seen = by_update ? window.fetch(max, 0, {next_rank(), 0})
                                : watched.load(std::memory_order_relaxed);
    mine[8 + round] = seen < round ? 1 : 0;
  }
  steps.fence();
  long long both = 0;
  for (Word round = 1; round < rounds; ++round) {
    both += (mine[8 + round] & theirs[8 + round]) != 0 ? 1 : 0;
  }
  return both;
}

TEST(Visibility, FollowsFromEveryKindOfCompletion) {
  const Location own{my_rank(), 0};
  const auto under = [own](auto take) -> Put {
    return [own, take](const Window<Word>& window, const Word& value) {
      const Lock lock = take(window);
      window.put(value, own);
    };
  };
  const std::vector<std::pair<const char*, Put>> ways{
      {"exclusive unlock", under([own](const auto& window) { return window.lock(own.rank); })},
      {"shared unlock",
       under([own](const auto& window) { return window.lock(own.rank, {LockMode::shared}); })},
      {"unlock_all", under([](const auto& window) { return window.lock_all({.at_once = true}); })},
      {"wait",
       [own, request = std::make_shared<Request>()](const auto& window, const Word& value) {
         (*request = window.put_async({&value, 1}, own)).wait();
       }},
      {"flush", [own](const auto& window, const Word& value) {
         window.put(value, own);
         window.flush(own.rank);
       }}};
  for (const auto& [name, put] : ways) {
    EXPECT_EQ(rounds_in_which_both_missed(put), 0) << name;
  }
}

TEST(Visibility, OfOrderedWritesComesBeforeAnUpdateThatChangesNothing) {
  const Put ordered_put = [](const Window<Word>& window, const Word& value) {
    window.put(value, {my_rank(), 0});
    window.order_writes();
  };
  EXPECT_EQ(rounds_in_which_both_missed(ordered_put, true), 0);
}

} // namespace
} // namespace farside::test
