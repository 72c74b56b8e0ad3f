// Each heap allocation of the memory layer fails in turn.

#include "processes.hpp"

#include "memory/arena.hpp"
#include "memory/file_server.hpp"
#include "support/replaced_new.hpp"

#include <farside/memory.hpp>

#include <fcntl.h>

namespace farside::test {
namespace {
thread_local long allocations_until_failure = -1;
} // namespace

bool grants_allocation(const void* /*caller*/) noexcept { return allocations_until_failure-- != 0; }

namespace {

/// Runs `work` in one new process after another, with a later allocation failing each time, until
/// none does. `check` follows each run that has thrown.
void fail_each_allocation(const std::function<void()>& work, const std::function<void()>& check) {
  int thrown = 0;
  for (long index = 0, left = -1; left < 0; ++index) {
    Child child{[&](const Line& parent) {
      bool threw = false;
      allocations_until_failure = index;
      try {
        work();
      } catch (const std::bad_alloc&) {
        threw = true;
      }
      const std::array<long, 2> outcome{std::exchange(allocations_until_failure, -1), threw};
      parent.tell(ByteWriter{}.value(outcome).take());
      if (threw) {
        check();
      }
    }};
    const auto outcome = ByteReader{child.line.hear()}.value<std::array<long, 2>>();
    left = outcome[0];
    thrown += outcome[1] != 0 ? 1 : 0;
    ASSERT_TRUE(child.succeeds()) << "allocation " << index;
  }
  EXPECT_GT(thrown, 0);
}

TEST(Shortage, LeavesNoArenaHalfMade) {
  const auto descriptors = open_descriptors();
  fail_each_allocation([] { (void)allocate_memory(mebibyte); },
                       [&] {
                         EXPECT_EQ(open_descriptors(), descriptors + 1); // the line to the parent
                         EXPECT_EQ(find_in_arena(allocate_memory(1), 1).value().offset, 0U);
                       });
}

TEST(Shortage, LeavesNoChunkHalfMade) {
  constexpr std::size_t alignment = std::size_t{1} << 42; // needs a new chunk, but few pages
  void* first = nullptr;
  fail_each_allocation(
      [&first] {
        const long failing = std::exchange(allocations_until_failure, -1);
        first = allocate_memory(1);
        allocations_until_failure = failing;
        (void)allocate_memory(1, alignment);
      },
      [&first] {
        const Descriptor file = open_handle(find_in_arena(first, 1).value().file, O_RDWR);
        EXPECT_LT(committed(file), mebibyte);
        (void)allocate_memory(1, alignment);
        EXPECT_LT(std::size_t(status_of(file).st_size), 2 * alignment);
      });
}

TEST(Shortage, CannotStopAFree) {
  in_child([] {
    std::array<void*, 9> all{};
    for (std::size_t index = 0; index < all.size(); ++index) {
      all[index] = allocate_memory(std::size_t{1} << 3 * index);
    }
    allocations_until_failure = 0;
    for (std::size_t index = 0; index < all.size(); ++index) {
      free_memory(all[2 * index % all.size()]);
    }
    EXPECT_EQ(std::exchange(allocations_until_failure, -1), 0);
  });
}

TEST(Shortage, LeavesNoServerHalfStartedAndNoSignalBlocked) {
  const auto descriptors = open_descriptors();
  fail_each_allocation([] { const FileServer server; },
                       [&] {
                         EXPECT_EQ(open_descriptors(), descriptors + 1);
                         sigset_t blocked;
                         pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
                         EXPECT_EQ(sigismember(&blocked, SIGTERM), 0);
                         const FileServer server;
                         EXPECT_FALSE(FileServer::has_stopped(own_process()));
                       });
}

} // namespace
} // namespace farside::test
