// Networks that go wrong, between the hosts of scripts/test-hosts. Run it with --mortal. A test
// that loses a rank ends MPI, and so has to be the last of its run.

#include "faults/hosts.hpp"

#include <array>

namespace farside::test {
namespace {

class TwoHosts : public testing::Test {
protected:
  explicit TwoHosts(std::chrono::milliseconds limit = timeout) : job{{.peer_timeout = limit}} {}
  void TearDown() override { stop_filtering(); }

  /// Both ranks have a connection, and nothing is in flight.
  void talk() {
    window.fetch(sum, 1, {other, 0});
    window.fence();
    sleep_for(400ms); // until pings have confirmed the fence's messages
    mpi_barrier();
  }
  /// For the back end's connection, whichever side made it.
  [[nodiscard]] std::string backend_packets(const char* verdict) const {
    const std::string both =
        "{ " + std::to_string(ports[0]) + ", " + std::to_string(ports[1]) + " } ";
    return "tcp dport " + both + verdict + "; add rule inet test in tcp sport " + both + verdict;
  }
  /// Destroys that connection on `host`. The other side learns of it by a reset, if one can pass.
  void reset_connection(int host) const {
    std::string match;
    for (const int port : ports) {
      match += (match.empty() ? "" : " or ") + ("sport = " + std::to_string(port)) +
               " or dport = " + std::to_string(port);
    }
    on_host(host, "ss -K -t state established '( " + match + " )' | grep -q 10.213");
  }
  void expect_loss(const Work& work, Phrases phrases = {}) {
    EXPECT_TRUE(blames(other, ErrorCode::peer_failed, work, phrases));
  }
  /// Lives on, so that the other rank's error does not come from this one's end.
  void outlive_other() const {
    tell("done" + std::to_string(my_rank()));
    await("done" + std::to_string(other));
    vanish();
  }
  /// Through a folder that the hosts share, since MPI has ended.
  static void tell(const std::string& news) { on_my_host("touch /run/netns/.files/" + news); }
  static void await(const std::string& news) {
    spin_until([&] { return std::filesystem::exists("/run/netns/.files/" + news); });
  }

  Job job;
  const int other = 1 - my_rank();
  const std::vector<int> ports = gather(job.backend_port);
  Window<Word> window = Window<Word>::allocate(job.world, 2, {.signals = 1});

private:
  static std::vector<int> gather(int port) {
    return {static_cast<int>(mpi_sum(my_rank() == 0 ? port : 0)),
            static_cast<int>(mpi_sum(my_rank() == 1 ? port : 0))};
  }
};

/// A message is held up in the network while its connection is destroyed. So its send has
/// succeeded, and nothing is left to fail.
class Reset : public TwoHosts {
protected:
  void swallow(const Work& send) {
    talk();
    end_mpi();
    if (my_rank() == 0) {
      sleep_for(100ms);
      filter(backend_packets("drop"), 2);
      send();
      sleep_for(50ms);
      reset_connection(1);
      stop_filtering(2);
    }
  }
};

TEST_F(Reset, ThatSwallowsAPutFailsBothSides) {
  swallow([&] {
    window.put(7, {1, 1});
    job.runtime.progress();
  });
  expect_loss([&] { my_rank() == 0 ? window.flush() : (void)window.wait_signal({}); });
  outlive_other();
}

TEST_F(Reset, ThatSwallowsASignalFailsItsWaiterThoughNobodyFlushes) {
  swallow([&] {
    window.signal(1, {});
    job.runtime.progress();
  });
  if (my_rank() == 1) {
    expect_loss([&] { window.wait_signal({}); }, {"cannot be reached"});
  }
  outlive_other();
}

TEST_F(Reset, ThatSwallowsAContextsSignalIsFoundThoughNobodyPollsIt) {
  const Context context = job.runtime.context();
  window.on(context).fetch(sum, 1, {other, 0});
  swallow([&] {
    window.on(context).signal(1, {});
    context.progress();
  });
  if (my_rank() == 1) {
    expect_loss([&] { window.wait_signal({}); }, {"cannot be reached"});
  }
  outlive_other();
}

TEST_F(Reset, ThatSwallowsAReplyFailsBothSides) {
  talk();
  end_mpi();
  if (my_rank() == 0) {
    // Acknowledgements pass, so that the request has arrived for certain.
    filter(backend_packets("ip length > 60 drop"));
    Word old = 0;
    Request request = window.fetch_async(sum, 1, old, {1, 1});
    job.runtime.progress();
    await("applied");
    reset_connection(2);
    stop_filtering();
    expect_loss([&] { request.wait(); });
  } else {
    spin_until_equal(window.local()[1], 1);
    tell("applied");
    expect_loss([&] { window.wait_signal({}); }, {"cannot be reached"});
    EXPECT_EQ(window.local()[1], 1U);
  }
  outlive_other();
}

TEST_F(Reset, OfEveryNewConnectionFailsBothSides) {
  talk();
  end_mpi();
  if (my_rank() == 0) {
    sleep_for(100ms);
    filter(backend_packets("reject with tcp reset"), 1);
    filter(backend_packets("reject with tcp reset"), 2);
    expect_loss([&] { window.fetch(sum, 1, {1, 1}); });
  } else {
    expect_loss([&] { window.wait_signal({}); }, {"cannot be reached"});
  }
  outlive_other();
}

class Firewall : public TwoHosts, public testing::WithParamInterface<const char*> {
protected:
  /// Rank 0 waits for rank 1, which takes no part, for longer than the timeout.
  void expect_life_behind_firewall() {
    if (my_rank() == 1) {
      filter("meta l4proto { tcp, udp } th dport " + job.watchdog_ports + " " + GetParam());
    }
    mpi_barrier();
    sleep_for(my_rank() * (2 * timeout));
    EXPECT_NO_THROW(window.fence());
    EXPECT_NO_THROW(window.fetch(sum, 1, {other, 0}));
    EXPECT_NO_THROW(window.fence());
  }
};

TEST_P(Firewall, HidesNeitherLifeNorDeath) {
  expect_life_behind_firewall();
  end_mpi();
  if (my_rank() == 1) {
    vanish();
  }
  expect_loss([&] { window.wait_signal({}); });
  vanish();
}
INSTANTIATE_TEST_SUITE_P(, Firewall, testing::Values("drop", "reject"),
                         [](const auto& verdict) { return std::string{verdict.param}; });

TEST_F(TwoHosts, AResetOfTheWatchdogsConnectionIsNoDeath) {
  sleep_for(my_rank() * 400ms);
  window.fence(); // rank 0 now watches rank 1
  if (my_rank() == 1) {
    filter("tcp dport " + job.watchdog_ports + " counter reject with tcp reset");
    sleep_for(timeout + 500ms);
    on_my_host("nft list ruleset | grep -q 'packets [1-9]'");
  }
  EXPECT_NO_THROW(window.fence());
}

TEST(Outage, ThatEndsJustInTimeLosesNothing) {
  Job job{{.peer_timeout = 3s}};
  auto window = Window<Word>::allocate(job.world, 1);
  window.fence();
  mpi_barrier();
  std::jthread mender;
  if (my_rank() == 0) {
    cut(2, 2);
    mender = std::jthread{[] {
      sleep_for(2s);
      mend(2, 2);
    }};
    window.accumulate(sum, 1, {1, 0});
  }
  EXPECT_NO_THROW(window.fence());
  EXPECT_EQ(window.local()[0], as_size(my_rank()));
}

TEST(Outage, AtShutdownLosesNothing) {
  constexpr auto outage = 7s; // longer than shutdown waits for a rank that does not poll
  Job job{{.peer_timeout = 10s}};
  auto window = Window<Word>::allocate(job.world, 1);
  window.fence();
  end_mpi();
  std::jthread mender;
  if (my_rank() == 0) {
    window.free();
    sleep_for(300ms); // until rank 1's last message is here, and only rank 1 has to wait
    cut(2, 2);
    mender = std::jthread{[&] {
      sleep_for(outage);
      mend(2, 2);
    }};
    EXPECT_NO_THROW(job.runtime.shutdown());
  } else {
    window.free();
    EXPECT_NO_THROW(job.runtime.shutdown());
  }
}

/// Rank 0 is alone on its host, or survives with it. All other hosts are cut off at once.
class ManyDeaths : public testing::Test {
protected:
  static constexpr auto long_timeout = 4s;

  void expect_one_timeout(const Work& wait) {
    const int hosts = static_cast<int>(mpi_sum(my_rank() == last_rank() ? my_host() : 0));
    const std::vector<int> pids = job.world.allgather(getpid());
    end_mpi();
    if (my_rank() != 0) {
      spin_until([&] { return sleep_for(20ms), kill(pids[0], 0) != 0; });
      vanish();
    }
    sleep_for(500ms);
    cut(2, hosts);
    const auto start = Clock::now();
    wait();
    // Not a speed: two timeouts, one after the other, cannot take less.
    EXPECT_LT(Clock::now() - start, 2 * long_timeout - 1s);
    mend(2, hosts);
    vanish();
  }

  Job job{{.peer_timeout = long_timeout}};
  Window<Word> window = Window<Word>::allocate(job.world, 1);
  const int first_lost = static_cast<int>(mpi_sum(my_host() == 1 ? 1 : 0));
};

TEST_F(ManyDeaths, FailAFlushWithinOneTimeout) {
  expect_one_timeout([&] {
    for (int rank = first_lost; rank < rank_count(); ++rank) {
      window.put(1, {rank, 0});
    }
    EXPECT_TRUE(throws(ErrorCode::peer_failed, [&] { window.flush(); }));
  });
}

TEST_F(ManyDeaths, FailWaitsInTurnWithinOneTimeout) {
  expect_one_timeout([&] {
    for (int rank = first_lost; rank < rank_count(); ++rank) {
      EXPECT_TRUE(
          blames(rank, ErrorCode::peer_failed, [&] { window.wait_signal({.from = rank}); }));
    }
  });
}

/// Ranks 0 and 1 survive. Each other is alone on a host.
TEST(SilentPeers, InTheMiddleOfMessagesHoldUpNobodyElse) {
  Job job{{.transfer = TransferMode::batched, .peer_timeout = timeout}};
  const Words large(7000);
  auto window = Window<Word>::allocate(job.world, large.size());
  const std::vector<int> pids = job.world.allgather(getpid());
  window.fetch(sum, 1, {0, 0});
  window.fence();
  if (my_rank() == 0) { // of each of these hosts, only the first packets of a message arrive
    for (int host = 3; host <= rank_count(); ++host) {
      on_my_host("ip -netns host" + std::to_string(host) + " link set eth0 gso_max_segs 1");
      filter("ip saddr " + address_of_host(host) + " ip length > 1000 quota over 3000 bytes drop");
    }
  }
  mpi_barrier();
  if (my_rank() >= 2) {
    window.put(large, {0, 0});
    job.runtime.progress();
  }
  end_mpi();
  sleep_for(500ms);
  if (my_rank() == 1) {
    on_my_host("until test $(ip netns exec host1 nft list ruleset | grep -c 'used 3000') = " +
               std::to_string(rank_count() - 2) + "; do sleep 0.1; done");
    for (Word round = 0; round < 100; ++round) {
      window.put(round, {0, 1});
      window.flush();
      EXPECT_EQ(window.get({0, 1}), round);
    }
  } else {
    spin_until([&] { return sleep_for(20ms), kill(pids[1], 0) != 0; });
  }
  vanish();
}

/// The same for the origin's queue, which operations to silent peers never leave.
TEST(SilentPeers, WithTransfersInFlightHoldUpNobodyElse) {
  Job job{{.transfer = TransferMode::native, .peer_timeout = timeout}};
  const Words large(8192);
  auto window = Window<Word>::allocate(job.world, large.size());
  const std::vector<int> pids = job.world.allgather(getpid());
  for (int rank = 1; my_rank() == 0 && rank < rank_count(); ++rank) {
    window.put(large, {rank, 0});
  }
  window.fence();
  end_mpi();
  if (my_rank() != 0) {
    spin_until([&] { return sleep_for(20ms), kill(pids[0], 0) != 0; });
    vanish();
  }
  sleep_for(500ms);
  cut(3, rank_count());
  for (int rank = 2; rank < rank_count(); ++rank) {
    (void)error_of([&] {
      for (int round = 0; round < 64; ++round) {
        window.put(large, {rank, 0});
      }
    });
  }
  EXPECT_TRUE(throws(ErrorCode::peer_failed, [&] { window.flush(); }));
  const Words source = pattern(0, large.size());
  Words result(large.size());
  window.put(source, {1, 0});
  window.flush(1);
  window.get(result, {1, 0});
  window.flush(1);
  EXPECT_EQ(result, source);
  mend(3, rank_count());
  vanish();
}

/// Making a window connects ranks that are a power of two apart, and so not ranks 0 and 3 of 8.
TEST(FirstContact, DuringAnOutageLosesNothing) {
  Job job{{.peer_timeout = 7s}};
  auto window = Window<Word>::allocate(job.world, 1);
  window.fence();
  sleep_for(500ms);
  std::jthread mender;
  if (my_rank() == 0) {
    cut(4, 4);
    on_my_host("ip neighbour flush all"); // so that connecting fails with "no route", after 3 s
    mender = std::jthread{[] {
      sleep_for(4s);
      mend(4, 4);
    }};
    EXPECT_NO_THROW(window.fetch(sum, 1, {3, 0}));
  } else {
    sleep_for(4s);
  }
  window.fence();
  EXPECT_EQ(window.local()[0], my_rank() == 3 ? 1U : 0U);
}

} // namespace
} // namespace farside::test
