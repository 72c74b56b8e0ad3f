// Requests and their callbacks.

#include "support/fixture.hpp"

#include <array>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <thread>

namespace farside::test {
namespace {

FARSIDE_SUITE_ON_EVERY_MEMORY(Requests);

TEST_P(Requests, CompleteEveryKindOfOperation) {
  for (const std::size_t count : {1U, 30'000U}) {
    const Exposed window{GetParam(), count};
    const Location at = window.at(next_rank());
    const Words tens(count, 10);
    Words result(count);
    window.put_async(tens, at).wait();
    window.accumulate_async(sum, tens, at).wait();
    window.get_accumulate_async(sum, tens, result, at).wait();
    EXPECT_EQ(result, Words(count, 20));
    Request request = window.get_async(result, at);
    spin_until([&] { return request.test(); });
    EXPECT_EQ(result, Words(count, 30));
    window.fetch_async(sum, 1, result[0], at).wait();
    window.compare_swap_async(31, 40, result[0], at).wait();
    EXPECT_EQ(result[0], 31U);
    mpi_barrier();
    window.sync();
    EXPECT_EQ(window.mine()[0], 40U) << "a request completes at the target";
  }
}

TEST_P(Requests, CanWaitForLocalCompletionOnly) {
  const Exposed window{GetParam(), 30'000};
  Words source = pattern(my_rank(), 30'000);
  const Operation put{.target = {next_rank(), window.at(next_rank()).index * sizeof(Word)},
                      .bytes = source.size() * sizeof(Word),
                      .source = source.data()};
  window.issue_async(put, Completion::local).wait();
  std::fill(source.begin(), source.end(), 0);
  window.fence();
  EXPECT_EQ(copy_of(window.mine()), pattern(previous_rank(), 30'000));
}

/// Over memory that no other rank maps, so that requests really are in flight.
class Pending : public testing::Test {
protected:
  /// Makes progress until callbacks have counted up to `count`.
  void await_calls(int count) const {
    spin_until([&] {
      runtime().progress();
      return calls >= count;
    });
  }

  const Exposed<> window{Memory::user, 64};
  const Location at{next_rank(), 0};
  const Words one{1};
  std::atomic<int> calls = 0;
};

TEST_F(Pending, WaitForAllOrAny) {
  window.fill(pattern(my_rank(), 64));
  Words result(64);
  std::vector<Request> requests(65);
  const auto start = [&] {
    for (std::size_t index = 0; index < 64; ++index) {
      result[index] = 0;
      requests[index] = window.get_async({&result[index], 1}, {at.rank, index});
    }
  };
  const Words expected = pattern(at.rank, 64);
  start();
  wait_all(requests);
  EXPECT_EQ(result, expected);

  start();
  std::size_t seen = 0;
  for (std::size_t index = 0; (index = wait_any(requests)) < requests.size(); ++seen) {
    EXPECT_EQ(result.at(index), expected.at(index));
    requests[index].release();
  }
  EXPECT_EQ(seen, 64U);
  EXPECT_TRUE(requests[0].test()) << "an empty request is complete";
}

TEST_F(Pending, GoOnAfterAnEarlyRelease) {
  Words tickets(500);
  for (Word& ticket : tickets) {
    window.fetch_async(sum, 1, ticket, at).release();
  }
  window.flush();
  for (std::size_t index = 0; index < tickets.size(); ++index) {
    ASSERT_EQ(tickets[index], index);
  }
}

TEST_F(Pending, RestartWithTheirBuffersReadAnewAndTheirValuesKept) {
  Words source(2);
  Word old = 0;
  std::array requests{window.accumulate_async(sum, source, {at.rank, 1},
                                              {.target = Layout::strided<Word>(1, {{2, 2}})}),
                      window.fetch_async(sum, 3, old, at)};
  for (Word round = 1; round <= 4; ++round) {
    wait_all(requests);
    source = {round, 1};
    requests[0].restart();
    requests[1].restart();
  }
  wait_all(requests);
  EXPECT_EQ(old, 12U);
  window.fence();
  EXPECT_EQ(copy_of(window.mine().first(4)), (Words{15, 10, 0, 4}));
}

TEST_F(Pending, CallBackOnceAndThenLetGoOfTheCallback) {
  const auto token = std::make_shared<int>();
  for (int round = 0; round < 200; ++round) {
    window.accumulate_async(sum, one, at).then([this, token](Request request) {
      EXPECT_TRUE(request.test());
      request.release();
      ++calls;
    });
  }
  await_calls(200);
  spin_until([&] {
    if (!runtime().settings().progress_thread) {
      runtime().progress();
    }
    return token.use_count() == 1;
  });
  window.fence();
  EXPECT_EQ(calls, 200);
  EXPECT_EQ(window.mine()[0], 200U);
}

TEST_F(Pending, LetACallbackRestartItsRequest) {
  // A rank's own segment completes at once, where a careless restart would recurse without end.
  // Through the simulated card each of those takes about a millisecond.
  const int own_rounds = nic_does_all_atomics() ? 200 : 100'000;
  for (const auto& [rank, rounds] :
       {std::pair{next_rank(), 50}, std::pair{my_rank(), own_rounds}}) {
    calls = 0;
    std::function<void(Request)> again = [&, limit = rounds](Request request) {
      if (calls + 1 < limit) {
        ++calls;
        request.restart();
        std::move(request).then(again);
      } else {
        ++calls;
      }
    };
    window.accumulate_async(sum, one, {rank, 0}).then(again);
    await_calls(rounds);
    window.fence();
  }
  EXPECT_EQ(window.mine()[0], as_size(own_rounds) + 50);
}

TEST_F(Pending, LetACallbackIssueAndWait) {
  window.accumulate_async(sum, one, at).then([&](const Request& /*request*/) {
    const Lock lock = window.lock(at.rank);
    EXPECT_EQ(window.fetch(sum, 1, at), 1U);
    window.accumulate_async(sum, one, at).wait();
    window.signal(at.rank, {});
    ++calls;
  });
  await_calls(1);
  window.wait_signal({});
  EXPECT_EQ(window.load({my_rank(), 0}), 3U);
  window.lock(at.rank).unlock(); // the callback's own lock may outlast its count
}

TEST_F(Pending, SurviveACallbackThatThrows) {
  const CapturedStderr captured;
  window.put_async(one, at).then(
      [](const Request& /*request*/) { throw std::runtime_error{"oops"}; });
  spin_until([&] {
    runtime().progress();
    return contains(captured.text(), {"farside warning: ", "oops"});
  });
  EXPECT_EQ(window.get(at), 1U);
}

TEST_F(Pending, ReportAFailureToTestWaitAndCallback) {
  const auto empty = Window<Word>::create_dynamic(world());
  const auto doomed = [&] { return empty.put_async(one, {at.rank, 512}); };
  std::array requests{doomed(), window.put_async(one, at)};
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { wait_all(requests); }));
  EXPECT_TRUE(requests[1].test());
  EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { (void)requests[0].test(); }));
  doomed().then([&](Request request) {
    EXPECT_TRUE(throws(ErrorCode::out_of_range, [&] { request.wait(); }));
    ++calls;
  });
  await_calls(1);
}

TEST_F(Pending, AreFreedOnceWhenCompletionRacesWithRelease) {
  constexpr int rounds = 1500;
  std::jthread completer{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      runtime().progress();
      std::this_thread::yield();
    }
  }};
  // A request that was freed twice would be handed out twice, and miss or repeat a callback.
  for (int round = 0; round < rounds; ++round) {
    Request dropped = window.accumulate_async(sum, one, at);
    Request called = window.accumulate_async(sum, one, at);
    for (int pause = round % 4; pause > 0; --pause) {
      std::this_thread::yield();
    }
    dropped.release();
    std::move(called).then([&](const Request& /*request*/) { ++calls; });
  }
  await_calls(rounds);
  window.fence();
  EXPECT_EQ(calls, rounds);
  EXPECT_EQ(window.mine()[0], 2U * rounds);
}

} // namespace
} // namespace farside::test
