// Revoking a window, by call and by exception.

#include "support/fixture.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

namespace farside::test {
namespace {

TEST(Revoke, WakesEveryKindOfWait) {
  const int revoker = last_rank();
  const std::array<std::function<void(Exposed<>&)>, 8> waits{
      [](auto& window) { window.fence(); },
      [](auto& window) { window.wait_signal({}); },
      [&](auto& window) { (void)window.lock(revoker); },
      [](auto& window) { (void)window.lock_all({.at_once = true}); },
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

void* stalling_page = nullptr;
/// In memory that ranks 0 and 1 share: how far each is.
std::atomic<Word>* stage = nullptr;

TEST(Neighbours, RefuseTheNextBatchedPutAfterARevocation) {
  const Team node = world().split_by_node();
  ASSERT_GE(node.size(), 2);
  const CapturedStderr quiet;
  Words memory(1);
  auto window = Window<Word>::create(node, memory);
  if (node.rank() == 0) {
    window.put(1, {1, 0}); // whose plan the next would take
    window.flush(1);
  }
  node.barrier();
  if (node.rank() == 1) {
    window.revoke();
  }
  node.barrier();
  if (node.rank() == 0) {
    EXPECT_TRUE(throws(ErrorCode::revoked, [&] { window.put(2, {1, 0}); }));
  }
  (void)error_of([&] { window.free(); });
}

TEST(Neighbours, WriteNothingOnceTheFreeOfARevokedWindowHasReturned) {
  const Team node = world().split_by_node();
  ASSERT_GE(node.size(), 2);
  const CapturedStderr quiet;
  const auto page = as_size(getpagesize());
  const std::size_t count = 4 * page / sizeof(Word);
  const auto stages = Window<Word>::allocate_shared(node, 1);
  stage = reinterpret_cast<std::atomic<Word>*>(stages.shared_segment(0).data());
  std::vector<Word, Allocator<Word>> memory(count);
  auto window = Window<Word>::create(node, memory);
  if (node.rank() == 1) {
    // The put meets a page of its source that it cannot read until the target has freed.
    auto* const source =
        static_cast<Word*>(mmap(nullptr, 4 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(stalling_page = source + count / 2, page, PROT_NONE);
    const auto before = std::signal(SIGSEGV, [](int /*signal*/) {
      for (*stage = 1; *stage != 2;) {
        usleep(1000); // NOLINT(bugprone-signal-handler)
      }
      mprotect(stalling_page, 1, PROT_READ); // NOLINT(bugprone-signal-handler)
    });
    window.put({source, count}, {0, 0});
    (void)std::signal(SIGSEGV, before);
    munmap(source, 4 * page);
  } else if (node.rank() == 0) {
    spin_until([] { return *stage == 1; });
    window.revoke();
  }
  EXPECT_TRUE(blames(0, ErrorCode::revoked, [&] { window.free(); }));
  std::fill(memory.begin(), memory.end(), 7);
  if (node.rank() == 0) {
    *stage = 2;
  }
  node.barrier();
  EXPECT_EQ(copy_of(memory), Words(count, 7));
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
