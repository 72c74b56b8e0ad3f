// The table of docs/cards.md, counted by the test provider.

#include "strict/card_counts.hpp"
#include "support/fixture.hpp"

#include <thread>

namespace farside::test {
namespace {

class RoundTrips : public testing::Test {
protected:
  /// On rank 0, while the others make no calls. A completion that is read in passing lengthens a
  /// chain, and a rank that loses its core may leave a step to its thread, so this tries again.
  static void expect(const char* pattern, std::uint64_t round_trips, std::uint64_t messages,
                     const Work& work) {
    CardCounts counts{.round_trips = UINT64_MAX};
    for (const auto limit = std::chrono::steady_clock::now() + 10s;
         (counts.round_trips != round_trips || counts.messages != messages) &&
         std::chrono::steady_clock::now() < limit;) {
      work();
      for (int round = 0; round < 3; ++round) { // until its last release has arrived
        std::this_thread::sleep_for(1ms);
        runtime().progress();
      }
      counts = card_counts_of(work);
    }
    EXPECT_EQ(counts.round_trips, round_trips) << pattern << ": " << counts;
    EXPECT_EQ(counts.messages, messages) << pattern << ": " << counts;
  }

  static Work flushed(const RawWindow& window, const Work& work) {
    return [&window, work] {
      work();
      window.flush();
    };
  }

  /// The test provider's queue is short, and a longer run would wait for room.
  static constexpr std::size_t run = 7;
  const bool served = runtime().settings().progress_thread;
  const bool coherent = runtime().settings().offload == Offload::coherent_atomics;
  const int target = last_rank();
  const Exposed<> window{Memory::allocated, 1024};
  Words data = Words(1024);
};

TEST_F(RoundTrips, OfTransfers) {
  const Exposed dynamic{Memory::dynamic, 1};
  alone([&] {
    expect("put", 1, 0, flushed(window, [&] { window.put(1, {target, 0}); }));
    expect("get", 1, 0, [&] { (void)window.get({target, 0}); });
    expect("large put", 1, 0, flushed(window, [&] { window.put(data, {target, 0}); }));
    expect("strided put", 1, 0, flushed(window, [&] {
             window.put(std::span{data}.first(run), {target, 0},
                        {.target = Layout::strided<Word>(1, {{run, 4}})});
           }));
    expect("a run of puts, each flushed locally", 1, 0, flushed(window, [&] {
             for (std::size_t index = 0; index < run; ++index) {
               window.put(1, {target, index});
               if (served) { // else each flush polls, and the provider counts what that reads
                 window.flush_local();
               }
             }
           }));
    expect("dynamic put", served ? 1 : 2, 0,
           flushed(dynamic, [&] { dynamic.put(1, dynamic.at(target)); }));
    const bool by_card = runtime().offload() >= Offload::atomics;
    expect("lock, put, unlock", 2, by_card ? 0 : 2, [&] {
      const Lock lock = window.lock(target);
      window.put(1, {target, 0});
    });
  });
}

TEST_F(RoundTrips, OfLocks) {
  alone([&] {
    expect("exclusive", 1, 0, [&] { window.lock(target).unlock(); });
    expect("shared", 1, 0, [&] { window.lock(target, {LockMode::shared}).unlock(); });
    expect("all", 1, 0, [&] { window.lock_all({.at_once = true}).unlock(); });
  });
}

TEST_F(RoundTrips, OfSignals) {
  alone([&] {
    expect("put with a signal", 1, 0, [&] { window.put(1, {target, 0}, Signal{}); });
    expect("a run of signals", 1, 0, flushed(window, [&] {
             for (std::size_t round = 0; round < run; ++round) {
               window.signal(target, {});
             }
           }));
    // The first waits for its data. Without a progress thread to send them later, all do.
    expect("a run of puts with signals", served ? 3 : run + 1, 0, flushed(window, [&] {
             for (std::size_t index = 0; index < run; ++index) {
               window.put(1, {target, index}, Signal{});
             }
           }));
  });
}

TEST_F(RoundTrips, OfAtomics) {
  const Exposed single{Memory::allocated, run, {.favors_single_atomics = true}};
  const Exposed<double> reals{Memory::allocated, 1, {.favors_single_atomics = true}};
  alone([&] {
    expect("compare-and-swap", served ? 1 : 2, served && !coherent ? 1 : 0, [&] {
      window.compare_swap(0, 1, {target, 0});
    });
    expect("fetch-add", served ? 1 : 2, served && !coherent ? 1 : 0, [&] {
      window.fetch(sum, 1, {target, 0});
    });
    std::fill(data.begin(), data.end(), 1);
    expect("accumulate", served ? 1 : 3, served ? 1 : 0, flushed(window, [&] {
             window.accumulate(sum, data, {target, 0});
           }));

    expect("declared fetch-add", 1, 0, [&] { single.fetch(sum, 1, {target, 0}); });
    expect("declared compare-and-swap", 1, 0, [&] { single.compare_swap(0, 1, {target, 0}); });
    expect("declared add that the card lacks", coherent ? 1 : 2, coherent ? 1 : 0, [&] {
      reals.fetch(sum, 1, {target, 0});
    });
    expect("a run of declared adds to one word", 1, 0, flushed(single, [&] {
             for (std::size_t round = 0; round < run; ++round) {
               single.accumulate(sum, 1, {target, 0});
             }
           }));
    expect("a run of declared fetch-adds", 1, 0, flushed(single, [&] {
             for (std::size_t index = 0; index < run; ++index) {
               single.get_accumulate(sum, {&data[run], 1}, {&data[index], 1}, {target, index});
             }
           }));
  });
}

} // namespace
} // namespace farside::test
