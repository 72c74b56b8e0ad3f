#include "processes.hpp"

#include "transport/liveness/remote/card.hpp"
#include "transport/liveness/watchdog.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include <atomic>
#include <list>
#include <map>
#include <mutex>

namespace farside::test {
namespace {

using namespace std::chrono_literals;
using transport::Watchdog;
using transport::watchdog::Card;

/// A Watchdog that notes what it is told.
class Watcher {
public:
  explicit Watcher(std::chrono::milliseconds timeout = 2s)
      : dog{timeout,
            {.lost =
                 [this](std::uint64_t peer, const std::string& cause) {
                   const std::scoped_lock lock{mutex_};
                   EXPECT_TRUE(causes_.emplace(peer, cause).second) << "told twice";
                 },
             .tick = [this] { ++ticks_; }}} {}

  std::size_t losses() {
    const std::scoped_lock lock{mutex_};
    return causes_.size();
  }
  /// Waits until `peer` is lost, and expects the cause to hold `words`.
  void expect_loss(std::uint64_t peer, std::string_view words) {
    std::string cause;
    EXPECT_TRUE(eventually([&] {
      const std::scoped_lock lock{mutex_};
      return causes_.contains(peer) && !(cause = causes_[peer]).empty();
    }));
    EXPECT_NE(cause.find(words), std::string::npos) << cause;
  }
  /// By the watchdog's own clock, so that it has surely had the time.
  void expect_no_loss_for(std::chrono::milliseconds time) {
    const std::size_t before = losses();
    EXPECT_TRUE(
        eventually([&, end = ticks_ + time / transport::tick_period] { return ticks_ > end; }));
    EXPECT_EQ(losses(), before);
  }

private:
  std::mutex mutex_;
  std::map<std::uint64_t, std::string> causes_;
  std::atomic<long> ticks_ = 0;

public:
  Watchdog dog; ///< last, since its thread uses the others
};

/// A process with a Watchdog. `before` and `after` run there.
struct Peer : Child {
  using Step = std::function<void(const Line&)>;

  explicit Peer(const std::string& interface = "lo", const Step& before = {},
                const Step& after = {})
      : Child{[&](const Line& parent) {
          if (before) {
            before(parent);
          }
          Watchdog dog{2s, {}};
          const Bytes cards =
              ByteWriter{}.bytes(dog.local_card()).bytes(dog.remote_card(interface)).take();
          if (after) {
            after(parent);
          }
          parent.tell(cards);
          parent.hear();
        }} {
    const Bytes cards = line.hear();
    ByteReader reader{cards};
    local = reader.copy();
    remote = reader.copy();
  }

  /// As the peers `first`, by its lifeline, and `first + 1`, by TCP.
  void be_watched_by(Watcher& watcher, std::uint64_t first = 0) const {
    watcher.dog.watch_local(first, local);
    watcher.dog.watch_remote(first + 1, remote);
  }

  Bytes local;
  Bytes remote;
};

TEST(Watchdog, AStoppedPeerLivesAndAKilledOneIsReportedOnce) {
  const Peer peer;
  Watcher watcher;
  peer.be_watched_by(watcher, 0);
  peer.be_watched_by(watcher, 0);
  watcher.expect_no_loss_for(200ms);
  peer.stop();
  peer.be_watched_by(watcher, 2);
  watcher.expect_no_loss_for(3s);
  peer.kill();
  peer.be_watched_by(watcher, 4);
  for (std::uint64_t id = 0; id < 6; ++id) {
    watcher.expect_loss(id, "has ended");
  }
  peer.be_watched_by(watcher, 0);
  watcher.expect_no_loss_for(200ms);
}

TEST(Watchdog, DestroyingOneLooksLikeDeathEvenWithoutATimeout) {
  Watcher watcher{0s};
  {
    Watchdog other{0s, {}};
    watcher.dog.watch_local(0, other.local_card());
    watcher.dog.watch_remote(1, other.remote_card("lo"));
    watcher.expect_no_loss_for(200ms);
  }
  watcher.expect_loss(0, "has ended");
  watcher.expect_loss(1, "has ended");
}

TEST(Watchdog, AForkedChildThatLivesOnHidesNoDeath) {
  const Peer peer{"lo", {}, [](const Line& parent) {
                    if (fork() == 0) {
                      EXPECT_THROW(parent.hear(), Error); // when the test is over
                      _exit(0);
                    }
                  }};
  Watcher watcher;
  peer.be_watched_by(watcher);
  watcher.expect_no_loss_for(200ms);
  peer.kill();
  watcher.expect_loss(0, "has ended");
  watcher.expect_loss(1, "has ended");
}

TEST(Watchdog, WatchesMorePeersThanItHasDescriptors) {
  in_child([] {
    const Peer peer;
    const rlimit few{64, 64};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    Watcher watcher;
    for (std::uint64_t id = 0; id < 100; ++id) {
      watcher.dog.watch_local(id, peer.local);
    }
    watcher.expect_no_loss_for(400ms);
    EXPECT_LE(open_descriptors(), 34);
    peer.kill();
    EXPECT_TRUE(eventually([&] { return watcher.losses() == 100; }));
  });
}

TEST(Watchdog, StrangersHoldFewDescriptorsAndKeepNoWatcherOut) {
  std::optional<Watchdog> watched{std::in_place, 2s, Watchdog::Callbacks{}};
  Watcher watcher;
  Card card = Card::unpack(watched->remote_card("lo"));
  const transport::watchdog::SocketAddress address{card.addresses.at(0), card.port};
  const auto before = open_descriptors();
  std::list<Descriptor> strangers;
  for (int count = 0; count < 100; ++count) {
    strangers.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    ASSERT_EQ(connect(strangers.back().get(), address.get(), address.size()), 0);
  }
  watcher.dog.watch_remote(0, card.pack());
  ++card.token;
  watcher.dog.watch_remote(1, card.pack());
  watcher.expect_loss(1, "another program answers");
  watcher.expect_no_loss_for(200ms);
  EXPECT_TRUE(eventually([&] { return open_descriptors() <= before + 100 + 16 + 2; }));
  watched.reset();
  watcher.expect_loss(0, "has ended");
}

TEST(Watchdog, ItsThreadTakesNoSignal) {
  std::atomic<bool> blocked = false;
  std::atomic<bool> ticked = false;
  const auto tick = [&] {
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    blocked = sigismember(&mask, SIGTERM) == 1 && sigismember(&mask, SIGALRM) == 1;
    ticked = true;
  };
  const Watchdog dog{2s, {.lost = {}, .tick = tick}};
  ASSERT_TRUE(eventually([&] { return ticked.load(); }));
  EXPECT_TRUE(blocked);
  sigset_t own;
  pthread_sigmask(SIG_SETMASK, nullptr, &own);
  EXPECT_EQ(sigismember(&own, SIGTERM), 0);
}

/// This thread and a Peer, each in a network namespace of its own, joined by two cables. Both
/// hosts also have the address 172.17.0.1, as hosts with a container bridge do.
class WatchdogHosts : public testing::Test {
protected:
  void SetUp() override {
    if (unshare(CLONE_NEWNET) != 0) {
      GTEST_SKIP() << "network namespaces need root";
    }
  }
  void TearDown() override { setns(home_.get(), CLONE_NEWNET); }

  static void run(const std::string& commands) {
    ASSERT_EQ(std::system(("set -e; " + commands).c_str()), 0) << commands;
  }
  static void configure(int host) {
    run(text("ip link set lo up; ip address add 172.17.0.1/32 dev v4; ", "ip address add 10.1.0.",
             host, "/24 dev v4; ip link set v4 up; ", "ip address add fd00::", host,
             "/64 dev v6 nodad; ip link set v6 up"));
  }
  void start(const std::string& interface) {
    peer.emplace(interface, [home = getpid()](const Line&) {
      ASSERT_EQ(unshare(CLONE_NEWNET), 0);
      run(text("for cable in v4 v6; do ip link add name $cable type veth peer name $cable netns ",
               home, "; done"));
      configure(2);
    });
    configure(1);
  }
  /// The peer's packets vanish without a word to anybody.
  void cut(const char* cable) const { on_peer(text("ip address flush dev ", cable)); }
  void on_peer(const std::string& command) const {
    run(text("nsenter --net --target ", peer->pid(), " ", command));
  }

  std::optional<Peer> peer;

private:
  Descriptor home_{open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)};
};

TEST_F(WatchdogHosts, APeerIsLostOnlyWhenEveryRouteIsCut) {
  start("");
  EXPECT_EQ(routes_to(Card::unpack(peer->remote)).size(), 2U);
  Watcher watcher;
  Watcher patient{0s};
  watcher.dog.watch_remote(0, peer->remote);
  patient.dog.watch_remote(0, peer->remote);
  watcher.expect_no_loss_for(1500ms);
  cut("v4");
  watcher.expect_no_loss_for(3s);
  cut("v6");
  watcher.dog.watch_remote(1, peer->remote);
  patient.dog.watch_remote(1, peer->remote);
  watcher.expect_loss(0, "cannot be reached (10.1.0.2 port ");
  watcher.expect_loss(1, "; fd00::2 port ");
  patient.expect_no_loss_for(1s);
  EXPECT_EQ(patient.losses(), 0U);
}

TEST_F(WatchdogHosts, ACutShorterThanTheTimeoutIsForgiven) {
  start("v6");
  Watcher watcher{8s};
  watcher.dog.watch_remote(0, peer->remote);
  watcher.expect_no_loss_for(1500ms);
  cut("v6");
  watcher.dog.watch_remote(1, peer->remote);
  watcher.expect_no_loss_for(2s);
  on_peer("ip address add fd00::2/64 dev v6 nodad");
  watcher.expect_no_loss_for(6500ms);
  peer->kill();
  watcher.expect_loss(0, "has ended");
  watcher.expect_loss(1, "has ended");
}

} // namespace
} // namespace farside::test
