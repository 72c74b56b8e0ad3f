// An operation with a request returns whatever its target does, and moves on without the program.

#include "support/fixture.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>

namespace farside::test {
namespace {

constexpr std::size_t many = 1'000'000; // more than a stream holds

AccessOptions every_other_word(std::size_t count) {
  return {.target = Layout::strided<Word>(1, {{count, 2}})};
}

/// Collective. Runs `start` on rank 0 while the last rank is stopped.
void with_last_rank_stopped(const Window<Word>& window, const Work& start) {
  const int pid = world().allgather(getpid()).back();
  (void)window.load({last_rank(), 0}); // connects
  window.fence();
  alone([&] {
    stop_process(pid);
    start();
    kill(pid, SIGCONT);
  });
}

TEST(Batching, ARequestReturnsThoughItsTargetIsStopped) {
  const Exposed window{Memory::user, 2 * many};
  const Words source = pattern(1, many);
  Words added(many);
  Words got(many);
  Words listed(many / 10);
  std::vector<Location> list;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    list.push_back({last_rank(), 2 * i});
  }
  Word ticket = 0;
  std::vector<Request> requests;
  with_last_rank_stopped(window, [&] {
    const AccessOptions spread = every_other_word(many);
    AccessOptions signalled = spread;
    signalled.signal = Signal{};
    requests.push_back(window.put_async(source, {last_rank(), 0}, signalled));
    window.order(last_rank());
    requests.push_back(window.get_async(got, {last_rank(), 0}, spread));
    window.order(last_rank());
    requests.push_back(window.get_accumulate_async(sum, source, added, {last_rank(), 0}, spread));
    requests.push_back(window.get_accumulate_async(no_op, 0, listed, list));
    // A small source is copied in the call, even if it has to wait.
    Words small{5};
    requests.push_back(window.accumulate_async(sum, small, {last_rank(), 1}));
    small[0] = 0;
    requests.push_back(window.fetch_async(sum, 1, ticket, {last_rank(), 1}));
    EXPECT_FALSE(requests.front().test());
  });
  if (my_rank() == 0) {
    window.flush(last_rank()); // which covers what had found no room
    EXPECT_EQ(ticket, 5U);
    EXPECT_TRUE(got == source && added == source);
    EXPECT_EQ(listed.back(), 2 * source[listed.size() - 1]);
    wait_all(requests);
  } else if (my_rank() == last_rank()) {
    window.wait_signal({.from = 0});
  }
  window.fence();
}

TEST(Batching, ARevocationEndsRequestsThatHadFoundNoRoom) {
  const Exposed window{Memory::user, 2 * many};
  const Words source(many);
  with_last_rank_stopped(window, [&] {
    Request request = window.put_async(source, {last_rank(), 0}, every_other_word(many));
    window.revoke();
    EXPECT_TRUE(throws(ErrorCode::revoked, [&] { request.wait(); }));
  });
  EXPECT_TRUE(blames(0, ErrorCode::revoked, [&] { window.fence(); }));
}

TEST(Started, ARequestEndsWhileTheProgramComputes) {
  const Context context = runtime().context();
  const Exposed window{Memory::user, 200'000};
  const Words values = pattern(next_rank(), 200'000);
  window.fill(pattern(my_rank(), values.size()));
  for (const View<Word>& view : {View<Word>{window.raw()}, window.on(context)}) {
    for (const std::size_t count : {std::size_t{1}, std::size_t{1024}, values.size() / 2}) {
      // The callback only says that the data is there: the test's loop calls nothing.
      Words got(count);
      std::atomic<bool> has_arrived = false;
      view.get_async(got, {next_rank(), 0}, every_other_word(count)).then([&](Request done) {
        done.wait();
        has_arrived = true;
      });
      spin_until([&] { return has_arrived.load(); });
      EXPECT_EQ(got.back(), values[2 * count - 2]);
    }
  }
}

TEST(Started, ABatchLeavesWhileTheProgramComputes) {
  const Context context = runtime().context();
  const Exposed window{Memory::user, 2};
  const Words source(1024, 1);
  const Exposed wide{Memory::user, source.size()};
  for (Word round = 1; const View<Word>& view : {View<Word>{window.raw()}, window.on(context)}) {
    view.accumulate(sum, 1, {next_rank(), 0});
    spin_until_equal(window.mine()[0], round++);
    mpi_barrier();
  }
  Request request = wide.accumulate_async(sum, source, {next_rank(), 0});
  spin_until_equal(wide.mine().back(), 1);
  request.wait();
}

} // namespace
} // namespace farside::test
