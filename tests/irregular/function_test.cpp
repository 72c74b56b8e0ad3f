#include "support/fixture.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>

namespace farside::test {
namespace {

using namespace std::string_literals;
using Here = Site<Word>;

Window<Word> window_of(std::size_t words, std::any state = {}) {
  return Window<Word>::allocate(world(), words, {.functions = true, .state = std::move(state)});
}

constexpr auto add = [](Word& element, Word value) { element += value; };

TEST(Functions, RunAloneAtTheOwnerOnAnyMemory) {
  constexpr Word calls = 20'000;
  for (const Memory memory : {Memory::allocated, Memory::user, Memory::library}) {
    const Exposed window{memory, 2, {.functions = true}};
    const Stats traffic = traffic_of(runtime(), [&] {
      for (Word call = 0; call < calls; ++call) {
        window.call({static_cast<int>(call % as_size(rank_count())), 1}, add, Word{3});
      }
      window.fence();
    });
    EXPECT_EQ(copy_of(window.mine()), (Words{0, 3 * calls}));
    EXPECT_EQ(traffic.shm_batched.operations + traffic.network_batched.operations, calls);
    EXPECT_EQ(traffic.network_batched.operations != 0, world().node_count() > 1);
    EXPECT_LT(messages(traffic), calls / 10);
  }
}

TEST(Functions, RunInTheOrderOfTheirCallsFromManyThreads) {
  constexpr std::size_t threads = 3;
  constexpr Word calls = 3000;
  const auto window = window_of(threads * as_size(rank_count()));
  in_threads(threads, [&](std::size_t thread) {
    const Context context = runtime().context();
    const View<Word> view = window.on(context);
    const Location mine{next_rank(), threads * as_size(my_rank()) + thread};
    for (Word call = 0; call < calls; ++call) {
      if (call % 3 == 0) { // two functions in turn
        view.call(
            mine, [](Word& count, Word expected) { count += count == expected ? 1 : 0; }, call);
      } else {
        view.call(
            mine, [](Word& count, int expected) { count += int(count) == expected ? 1 : 0; },
            static_cast<int>(call));
      }
    }
    view.flush(mine.rank);
    EXPECT_EQ(view.get(mine), calls);
  });
}

TEST(Functions, TakeStringsSpansAndValues) {
  struct Seen {
    std::vector<std::string> texts;
    Words words;
    double real = 0;
    int caller = no_rank;
    int rank = no_rank;
  } seen;
  struct Odd {
    std::array<char, 3> letters;
  };
  const auto window = window_of(0, &seen);
  const Words long_one = pattern(7, 100'000);
  const auto note = [](Here& site, std::string_view text, Odd odd, std::span<const Word> words,
                       double real) {
    Seen& here = site.state<Seen>();
    here.texts.push_back(std::string{text} + odd.letters[2]);
    here.words.insert(here.words.end(), words.begin(), words.end());
    here.real += real;
    here.caller = site.caller();
    here.rank = site.rank();
  };
  window.call(next_rank(), note, "", Odd{{'a', 'b', 'c'}}, Words{}, 0.5);
  window.call(next_rank(), note, "nul\0inside"s, Odd{{'d', 'e', 'f'}}, long_one, 1.0);
  window.call(next_rank(), note, std::string_view{"view"}, Odd{}, std::span{long_one}.first(0),
              2.0);
  window.fence();
  EXPECT_EQ(seen.texts, (std::vector<std::string>{"c", "nul\0insidef"s, "view\0"s}));
  EXPECT_EQ(seen.words, long_one);
  EXPECT_EQ(seen.real, 3.5);
  EXPECT_EQ(seen.caller, previous_rank());
  EXPECT_EQ(seen.rank, my_rank());
}

TEST(Functions, ReturnValuesThroughRequests) {
  const auto window = window_of(1);
  Words tickets(500);
  std::vector<Request> requests;
  for (Word& ticket : tickets) {
    requests.push_back(
        window.call_async(ticket, {next_rank(), 0}, [](Word& next) { return next++; }));
  }
  std::string text;
  Words words;
  requests.push_back(window.call_async(
      text, next_rank(),
      [](Here& site, std::string_view start) {
        return std::string{start} + std::to_string(site.rank());
      },
      "rank "));
  requests.push_back(window.call_async(
      words, next_rank(), [](int seed) { return pattern(seed, 50'000); }, 4));
  requests.push_back(window.call_async(std::ignore, {next_rank(), 0}, add, Word{1}));
  wait_all(requests);

  Words expected(tickets.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(tickets, expected);
  EXPECT_EQ(text, "rank " + std::to_string(next_rank()));
  EXPECT_EQ(words, pattern(4, 50'000));
  EXPECT_EQ(window.get({next_rank(), 0}), tickets.size() + 1);
  EXPECT_TRUE(throws(ErrorCode::unsupported, [&] { requests.front().restart(); }));
}

/// Goes round the ranks, and its last hop puts.
struct Relay {
  void operator()(Here& site, Word& visits, int left) const {
    ++visits;
    if (left != 0) {
      site.call({(site.rank() + 1) % rank_count(), 0}, Relay{}, left - 1);
    } else {
      site.accumulate(sum, 1, {(site.rank() + 1) % rank_count(), 1});
    }
  }
};

TEST(Functions, AFenceAndAFreeWaitForAllThatTheyStart) {
  const int hops = 25 * rank_count();
  Words memory(2);
  auto window = Window<Word>::create(world(), memory, {.functions = true});
  for (Word round = 1; round <= 3; ++round) {
    if (my_rank() == 0) {
      window.call({0, 0}, Relay{}, hops - 1);
    }
    round < 3 ? window.fence() : window.free();
    EXPECT_EQ(memory, (Words{25 * round, my_rank() == 0 ? round : 0}));
    world().barrier();
  }
}

struct Flood {
  std::atomic<std::size_t> peak = 0;
  Word leaves = 0;
};

/// Calls itself eight times, with a load.
struct Spread {
  void operator()(Here& site, int depth, std::span<const Word> load) const {
    Flood& flood = site.state<Flood>();
    if (depth == 0 && ++flood.leaves % 512 == 0) {
      flood.peak = std::max(flood.peak.load(), heap_bytes());
    }
    for (int child = 0; depth != 0 && child < 8; ++child) {
      site.call((site.rank() + child) % rank_count(), Spread{}, depth - 1, load);
    }
  }
};

TEST(Functions, FloodEachOtherInBoundedMemory) {
  // Its last generation is 32,768 calls for each rank: 64 MiB, or twice that on the way.
  const Words load(world().node_count() == 1 || runtime().offload() == Offload::none ? 256 : 16);
  Flood flood;
  const auto window = window_of(0, &flood);
  const std::size_t before = heap_bytes();
  window.call(next_rank(), Spread{}, 5, load);
  window.fence();
  EXPECT_EQ(mpi_sum(static_cast<long long>(flood.leaves)), rank_count() << 15);
  EXPECT_LT(flood.peak, before + (std::size_t{32} << 20));

  world().barrier();
  for (int call = 0; call < 32'768; ++call) { // and the program's own, all to one rank
    window.call(0, Spread{}, 0, load);
  }
  window.fence();
  EXPECT_EQ(mpi_sum(static_cast<long long>(flood.leaves)), rank_count() << 16);
  EXPECT_LT(flood.peak, before + (std::size_t{32} << 20));
}

TEST(Functions, RunWhileTheirTargetAndTheirCallerCompute) {
  std::atomic<int> arrived = 0;
  const auto window = window_of(0, &arrived);
  window.call(next_rank(), [](Here& site) {
    site.call(site.caller(), [](Here& home) { ++home.state<std::atomic<int>>(); });
  });
  spin_until([&] { return arrived == 1; });
  window.fence();
  EXPECT_EQ(arrived, 1);
}

constexpr auto fail_at = [](Word& element, Word bad) {
  if (++element == bad) {
    throw std::runtime_error{"no " + std::to_string(bad)};
  }
};

TEST(Functions, ThrowToTheirCallerAndTheRestStillRun) {
  const auto window = window_of(1);
  const Location next{next_rank(), 0};
  for (int call = 0; call < 10; ++call) {
    window.call(next, fail_at, Word{4});
  }
  EXPECT_TRUE(blames(next.rank, ErrorCode::function_failed, [&] { window.flush(); }, {"no 4"}));
  EXPECT_EQ(window.get(next), 10U);

  Request request = window.call_async(std::ignore, next, fail_at, Word{11});
  EXPECT_TRUE(blames(next.rank, ErrorCode::function_failed, [&] { request.wait(); }, {"no 11"}));
  window.flush();

  window.call_async(std::ignore, next, fail_at, Word{12}).release();
  EXPECT_TRUE(blames(next.rank, ErrorCode::function_failed, [&] { window.fence(); }, {"no 12"}));

  // The caller of a function's call is the rank where that ran.
  window.call(my_rank(), [](Here& site) { site.call(next_rank(), [] { throw 1; }); }); // NOLINT
  EXPECT_TRUE(
      blames(next.rank, ErrorCode::function_failed, [&] { window.fence(); }, {"unknown type"}));
  window.fence();
}

TEST(Functions, AreRefusedWhatCouldHangOrDoHarm) {
  const auto plain = Window<Word>::allocate(world(), 1);
  const auto other = window_of(1);
  const auto window = window_of(1, &other);
  const auto dynamic = Window<Word>::create_dynamic(world(), {.functions = true});
  const Word one = 1;
  EXPECT_TRUE(throws(ErrorCode::invalid_argument,
                     [&] {
                       plain.call({0, 0}, add, one);
                     },
                     {"WindowOptions::functions"}));
  window.call({0, 0}, add, one); // so that the next ones meet an open bundle
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { window.call({0, 1}, add, one); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, [&] {
    window.call({rank_count(), 0}, add, one);
  }));
  EXPECT_TRUE(throws(ErrorCode::unsupported, [&] { dynamic.call({0, 8}, add, one); }, {"dynamic"}));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, [&] {
    window.call(
        0, [](std::span<const Word>) {}, std::span{&one, longest_call / 8});
  }));

  const auto fails_with = [&](auto function, std::string_view phrase) {
    return throws(ErrorCode::function_failed,
                  [&] { window.call_async(std::ignore, next_rank(), function).wait(); }, {phrase});
  };
  EXPECT_TRUE(fails_with([](Here& site) { site.state<int>() = 1; }, "WindowOptions::state"));
  EXPECT_TRUE(fails_with(
      [](Here& site) { site.call_async(std::ignore, site.rank(), [] {}).wait(); }, "cannot wait"));
  EXPECT_TRUE(fails_with([](Here& site) { site.state<const Window<Word>>().call(0, [] {}); },
                         "another window"));
  window.fence();
}

TEST(Functions, MustBeAskedForByAllRanks) {
  EXPECT_TRUE(all_blame(
      last_rank(), ErrorCode::invalid_argument,
      [] { (void)RawWindow::allocate(world(), 8, {.functions = my_rank() == last_rank()}); },
      {"functions"}));
}

TEST(Functions, AreCompleteAtAnUnlock) {
  const auto window = window_of(1);
  for (const bool deferred : {false, true}) {
    for (int round = 0; round < 5; ++round) {
      const Lock lock = window.lock(0, {.deferred = deferred});
      window.call(
          {0, 0}, [](Word& element, Word value) { element = value; }, window.get({0, 0}) + 1);
    }
  }
  window.fence();
  EXPECT_EQ(window.get({0, 0}), 10 * as_size(rank_count()));
}

TEST(Functions, TakeNoPartInTheirHostsLocks) {
  const auto window = window_of(1);
  // Rank 0 would have to wait for rank 1's lock, were it to touch rank 2 itself.
  std::optional<Lock> held;
  if (my_rank() <= 1) {
    held.emplace(my_rank() == 1 ? window.lock(2) : window.lock_all());
  }
  world().barrier();
  if (my_rank() == 1) {
    window.call(0, [](Here& site) {
      site.put(7, {2, 0});
      site.flush();
    });
    window.flush();
    EXPECT_EQ(window.get({2, 0}), 7U);
  }
  world().barrier();
}

TEST(Functions, CanBeWaitedForInACallback) {
  const auto window = window_of(1);
  std::atomic<Word> seen = 0;
  window.call_async(std::ignore, {next_rank(), 0}, add, Word{1}).then([&](Request /*done*/) {
    window.call({next_rank(), 0}, add, Word{2});
    window.flush();
    seen = window.get({next_rank(), 0});
  });
  spin_until([&] { return runtime().progress(), seen != 0; });
  EXPECT_EQ(seen, 3U);
}

TEST(Functions, TellACallbackOfARevocation) {
  Window<Word> window;
  window = window_of(1, &window);
  const int pid = world().allgather(getpid()).back();
  (void)window.load({last_rank(), 0}); // connects
  world().barrier();
  mpi_barrier();
  if (my_rank() == 0) {
    // The second is still in the queue when the first revokes the window.
    std::atomic<bool> has_failed = false;
    stop_process(pid);
    window.call(last_rank(), [](Here& site) { site.state<Window<Word>>().revoke(); });
    window.call_async(std::ignore, last_rank(), [] {}).then([&](Request done) {
      has_failed = throws(ErrorCode::revoked, [&] { done.wait(); });
    });
    kill(pid, SIGCONT);
    spin_until([&] { return runtime().progress(), has_failed.load(); });
  }
  world().barrier();
  EXPECT_TRUE(blames(last_rank(), ErrorCode::revoked, [&] { window.fence(); }));
}

TEST(Functions, TakeGlobalPointers) {
  struct Account {
    long balance;
    long changes;
  };
  const Heap heap{world(), 4096, {.functions = true}};
  const auto account = heap.allocate_symmetric<Account>();
  long balance = 0;
  heap.call(
      account.at(next_rank()),
      [](Account& it, long sum) {
        it = {it.balance + sum, 1};
      },
      5L);
  heap.call_async(balance, account.at(next_rank()),
                  [](PointerSite& site, Account& it) { return it.balance + site.rank(); })
      .wait();
  EXPECT_EQ(balance, 5 + next_rank());
}

struct Forever {
  void operator()(Here& site) const { site.call((site.rank() + 1) % rank_count(), Forever{}); }
};

TEST(Functions, EndWithARevocation) {
  const auto window = window_of(0);
  window.call(next_rank(), Forever{});
  world().barrier();
  if (my_rank() == 1) {
    std::this_thread::sleep_for(20ms);
    window.revoke();
  }
  EXPECT_TRUE(blames(1, ErrorCode::revoked, [&] { window.fence(); }));
  EXPECT_TRUE(blames(1, ErrorCode::revoked, [&] { window.call(0, Forever{}); }));
}

} // namespace
} // namespace farside::test
