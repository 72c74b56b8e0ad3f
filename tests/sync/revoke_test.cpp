// Revoking a window, by call and by exception.

#include "support/fixture.hpp"

#include <array>
#include <stdexcept>
#include <thread>

namespace farside::test {
namespace {

TEST(Revoke, WakesEveryKindOfWait) {
  const int revoker = last_rank();
  const std::array<std::function<void(Exposed<>&)>, 7> waits{
      [](auto& window) { window.fence(); },
      [](auto& window) { window.wait_signal({}); },
      [&](auto& window) { (void)window.lock(revoker); },
      [&](auto& window) { window.start(std::array{revoker}); },
      [&](auto& window) {
        window.post(std::array{revoker});
        window.wait();
      },
      [&](auto& window) {
        const Lock lock = window.lock(revoker, {.deferred = true});
        window.accumulate_async(sum, Words{1}, {revoker, 0}).wait();
      },
      [](auto& window) { window.free(); }};
  for (const auto& wait : waits) {
    const CapturedStderr quiet;
    Exposed window{Memory::allocated, 1};
    if (my_rank() == revoker) {
      window.lock(revoker).detach();
      mpi_barrier();
      std::this_thread::sleep_for(10ms);
      window.revoke();
    } else {
      mpi_barrier();
      EXPECT_TRUE(blames(revoker, ErrorCode::revoked, [&] { wait(window); }))
          << "wait " << &wait - waits.data();
    }
  }
}

FARSIDE_SUITE_ON_EVERY_MEMORY(Revoking);

TEST_P(Revoking, StopsOperationsOnThatWindowAlone) {
  const CapturedStderr quiet;
  const Exposed other{GetParam(), 1};
  Exposed window{GetParam(), 1, {.name = "doomed"}};
  window.fence();
  mpi_barrier();
  const auto work = [&] {
    for (int round = 0;; ++round) {
      if (my_rank() == 1 && round == 5) {
        window.revoke();
      }
      window.accumulate(sum, 1, window.at(next_rank()));
      window.flush();
      std::this_thread::yield();
    }
  };
  EXPECT_TRUE(blames(1, ErrorCode::revoked, work, {"doomed"}));
  EXPECT_TRUE(blames(1, ErrorCode::revoked, [&] { window.put(1, window.at(my_rank())); }));
  EXPECT_TRUE(blames(1, ErrorCode::revoked, [&] { window.free(); }));
  EXPECT_EQ(other.fetch(sum, 1, other.at(next_rank())), 0U);
}

TEST_P(Revoking, FollowsFromAnExceptionOnOneRank) {
  const CapturedStderr quiet;
  const Words source = pattern(0, 20'000);
  const auto work = [&] {
    const Exposed window{GetParam(), source.size()};
    mpi_barrier();
    if (my_rank() == 1) {
      const Lock lock = window.lock(0);
      window.wait_signal({.value = as_size(last_rank())});
      throw std::logic_error{"a bug in the program"};
    }
    // Rank 1's memory goes away under these.
    window.signal(1, {});
    for (;;) {
      window.put(source, window.at(1));
      window.flush();
      std::this_thread::yield();
    }
  };
  if (my_rank() == 1) {
    EXPECT_THROW(work(), std::logic_error);
  } else {
    EXPECT_TRUE(blames(1, ErrorCode::revoked, work));
  }
  const Exposed next{GetParam(), 1};
  EXPECT_EQ(next.fetch(sum, 1, next.at(next_rank())), 0U);
}

} // namespace
} // namespace farside::test
