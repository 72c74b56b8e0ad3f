// Moving the global variables, each time in a child that has not yet done so.

#include "processes.hpp"

#include "memory/globals.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

// The ends of the initialised variables, of which a sanitizer adds megabytes.
extern "C" char data_start, edata;

namespace farside::test {
namespace {

std::array<char, 64 * mebibyte> mostly_untouched;
volatile std::uint64_t counter = 5;

std::intptr_t initialised_bytes() {
  return reinterpret_cast<std::intptr_t>(&edata) - reinterpret_cast<std::intptr_t>(&data_start);
}

TEST(GlobalsDeathTest, KeepTheirValuesAndTakeNoMemoryForUntouchedPages) {
  EXPECT_EXIT(
      {
        mostly_untouched[40 * mebibyte] = 7;
        const GlobalsFile file = globals_file();
        struct stat status {};
        fstat(file.handle.fd, &status);
        _exit(counter == 5 && mostly_untouched[40 * mebibyte] == 7 &&
                      file.bytes > mostly_untouched.size() &&
                      status.st_blocks * 512 < initialised_bytes() + (8 << 20)
                  ? 0
                  : 1);
      },
      testing::ExitedWithCode(0), "");
}

TEST(GlobalsDeathTest, LoseNoStoreOfAnotherThreadAndLeaveOtherFaultsFatal) {
  const auto count_while_they_move = [] {
    std::memset(mostly_untouched.data(), 1, mostly_untouched.size()); // so that it takes a while
    std::atomic<bool> has_moved = false;
    std::uint64_t counted = 5;
    std::thread counting{[&] {
      for (; !has_moved; ++counted) {
        counter = counter + 1;
      }
    }};
    while (counter == 5) {
      std::this_thread::yield();
    }
    share_globals();
    has_moved = true;
    counting.join();
    (void)std::fprintf(stderr, "lost %lu\n", counted - counter);
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) =
        1;
  };
  EXPECT_DEATH(count_while_they_move(), "lost 0\n");
}

} // namespace
} // namespace farside::test
