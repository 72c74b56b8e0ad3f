// Which path an operation takes, and how many messages it costs.

#include "support/fixture.hpp"

#include <sys/mman.h>

namespace farside::test {
namespace {

constexpr std::size_t large = 64 * std::size_t{1024};

std::uint64_t indirect_operations(const Stats& stats) {
  return stats.shm_batched.operations + stats.cma.operations + stats.network_batched.operations +
         stats.network_native.operations + stats.network_atomic.operations;
}

/// Whether even a small put to `rank` leaves in a message.
bool is_batched(const RawWindow& window, int rank) {
  const bool native = runtime().settings().transfer == TransferMode::native;
  return window.path(rank) != Path::direct && !native;
}

/// Where nobody answers, even a neighbour is reached by the card.
Path carrier(Memory memory, int rank) {
  const Path path = expected_path(memory, rank);
  return path == Path::shm && runtime().offload() != Offload::none &&
                 !runtime().settings().progress_thread
             ? Path::network
             : path;
}

FARSIDE_SUITE_ON_EVERY_MEMORY(Paths);

TEST_P(Paths, FollowTheNodeAndTheMemory) {
  const Exposed window{GetParam(), 1};
  for (const int rank : all_ranks()) {
    EXPECT_EQ(window.path(rank), expected_path(GetParam(), rank)) << "to rank " << rank;
  }
}

TEST_P(Paths, CarryTransfersAsTheSettingsSay) {
  const Exposed window{GetParam(), large};
  const Settings& settings = runtime().settings();
  Words data(large);
  alone([&] {
    for (const int rank : all_ranks()) {
      const Stats used = traffic_of(runtime(), [&] {
        window.put(data, window.at(rank));
        window.flush();
        window.get(data, window.at(rank));
        window.flush();
      });
      constexpr std::size_t bytes = 2 * large * sizeof(Word);
      const Path path = carrier(GetParam(), rank);
      EXPECT_EQ(used.direct.bytes, path == Path::direct && settings.stats ? bytes : 0);
      EXPECT_EQ(used.shm_batched.bytes + used.cma.bytes, path == Path::shm ? bytes : 0);
      EXPECT_EQ(used.network_batched.bytes + used.network_native.bytes,
                path == Path::network ? bytes : 0);
      if (settings.transfer == TransferMode::batched || settings.ofi_mode == OfiMode::two_sided) {
        EXPECT_EQ(used.network_native.operations, 0U);
      } else if (settings.transfer == TransferMode::native) {
        EXPECT_EQ(used.network_batched.operations, 0U);
      }
      if (!settings.cma) {
        EXPECT_EQ(used.cma.operations, 0U);
      }
    }
  });
}

TEST_P(Paths, LeaveAtomicsToTheTargetsCpuUnlessTheCardMustOrMay) {
  const Exposed window{GetParam(), 1};
  const bool by_nic = nic_applies_undeclared(GetParam());
  EXPECT_EQ(window.uses_nic_atomics(), by_nic);
  for (const int rank : all_ranks()) {
    const Stats used = traffic_of(runtime(), [&] { window.fetch(sum, 1, window.at(rank)); });
    const Path path = by_nic && !runtime().settings().progress_thread
                          ? Path::network
                          : expected_path(GetParam(), rank);
    EXPECT_EQ(used.shm_batched.operations, path == Path::shm ? 1U : 0U);
    EXPECT_EQ((by_nic ? used.network_atomic : used.network_batched).operations,
              path == Path::network ? 1U : 0U);
    EXPECT_EQ(indirect_operations(used), path == Path::direct ? 0U : 1U);
  }
}

TEST(Registration, OfASourceIsNotStaleAfterMunmap) {
  const Exposed window{Memory::allocated, large};
  void* place = nullptr;
  for (int round = 0; round < 3; ++round) {
    place = mmap(place, large * sizeof(Word), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                 -1, 0);
    const std::span source{static_cast<Word*>(place), large};
    const Words expected = pattern(round, large);
    std::copy(expected.begin(), expected.end(), source.begin());
    window.put(source, window.at(next_rank()));
    window.fence();
    munmap(place, source.size_bytes());
    EXPECT_EQ(copy_of(window.mine()), expected);
    window.fence();
  }
}

/// Counts rank 0's messages to the last rank. Its memory is never mapped, so there always are some.
class Batching : public testing::Test {
protected:
  static std::uint64_t messages_of(const Work& work) {
    work();                         // whatever a first contact costs
    for (int tries = 1;; ++tries) { // the watchdog sends a batch that is open at two of its ticks
      const auto start = std::chrono::steady_clock::now();
      const std::uint64_t count = messages(traffic_of(runtime(), work));
      if (std::chrono::steady_clock::now() - start < 50ms || tries == 10) {
        return count;
      }
    }
  }

  const Exposed<> window{Memory::user, 8192};
  const int target = last_rank();
};

TEST_F(Batching, SendsSmallOperationsAndTheirFlushAsOneMessage) {
  const bool is_native = runtime().settings().transfer == TransferMode::native;
  alone([&] {
    EXPECT_EQ(
        messages_of([&] {
          for (std::size_t index = 0; index < 50; ++index) {
            window.accumulate(sum, 1, {target, 2 * index});
            if (is_native) { // such a put is no part of a batch, and may have to wait for room
              window.accumulate(replace, 1, {target, 2 * index + 1});
            } else {
              window.put(1, {target, 2 * index + 1});
            }
          }
          window.flush(target);
        }),
        1U);
  });
}

TEST_F(Batching, PacksHundredsOfScatteredAddsIntoEachMessage) {
  alone([&] {
    EXPECT_LE(messages_of([&] {
                for (std::size_t index = 0; index < 4096; ++index) {
                  window.accumulate(sum, 1, {target, index * 769 % 8192});
                }
                window.flush();
              }),
              4096U / 200);
  });
}

TEST_F(Batching, PacksAddsWithLocalRequestsAsTightlyAsPlainOnes) {
  const Word one = 1;
  const Operation add{.action = Action::accumulate,
                      .target = {target, 0},
                      .bytes = sizeof one,
                      .source = &one,
                      .type = ElementType::uint64,
                      .op = Op::sum};
  const auto messages_of_many = [&](const Work& step) {
    return messages_of([&] {
      for (int round = 0; round < 1900; ++round) { // too few for back-pressure to cut a batch short
        step();
      }
      window.flush();
    });
  };
  alone([&] {
    EXPECT_EQ(messages_of_many([&] { window.issue_async(add, Completion::local).wait(); }),
              messages_of_many([&] { window.issue(add); }));
  });
}

TEST_F(Batching, SendsAStridedPutAsADescriptorAndPackedData) {
  const Words source = pattern(0, 256);
  const AccessOptions strided{.target = Layout::strided<Word>(1, {{256, 8}})};
  alone([&] {
    EXPECT_EQ(messages_of([&] {
                window.put(source, {target, 0}, strided);
                window.flush();
              }),
              1U);
  });
}

TEST_F(Batching, SendsADeferredLockItsUpdateAndItsUnlockAsOneMessage) {
  alone([&] {
    const std::uint64_t count = messages_of([&] {
      const Lock lock = window.lock(target, {.deferred = true});
      if (is_batched(window, target)) {
        window.put(1, {target, 0});
      }
      window.accumulate(sum, 1, {target, 1});
    });
    EXPECT_EQ(count, 1U);
  });
}

TEST_F(Batching, SendsASmallPutAndItsSignalAsOneMessage) {
  long long runs = 0;
  const auto put = [&] {
    window.put(1, {target, 0}, Signal{});
    ++runs;
  };
  alone([&] { EXPECT_EQ(messages_of(put), 1U); });
  const auto signals = static_cast<Word>(mpi_sum(runs));
  if (my_rank() == target) {
    EXPECT_EQ(window.wait_signal({.value = signals}), signals);
  }
}

TEST_F(Batching, SendsNothingForAnIdleFlushOrAnUnusedLockAll) {
  alone([&] {
    EXPECT_EQ(messages_of([&] {
                const Lock all = window.lock_all();
                window.flush(target);
                window.flush();
              }),
              0U);
  });
}

} // namespace
} // namespace farside::test
