// When a peer whose watchdog refuses a connection is given up. The tests make the ticks.

#include "transport/liveness/inquiries.hpp"

#include <gtest/gtest.h>

#include <utility>

namespace farside::test {
namespace {

using transport::Presence;

class RefusingPeer : public testing::Test {
protected:
  RefusingPeer() { refuse(); }

  void refuse() { inquiries.suspect(peer, "has ended", true); }

  /// Until the peer is lost, or for 30 s. It gives a sign of life before each of the first `signs`.
  int ticks_until_lost(int signs) {
    int ticks = 0;
    for (; !peer.is_lost() && ticks < 300; ++ticks) {
      if (ticks < signs) {
        inquiries.hear(peer);
      }
      inquiries.tick();
      if (std::exchange(is_dialled, false)) {
        refuse();
      }
    }
    return ticks;
  }

  static void ignore(transport::Peer& /*peer*/) {}

  transport::Peer peer;
  bool is_dialled = false;
  transport::Inquiries inquiries{
      std::chrono::seconds{10},
      {.ask = ignore,
       .ping = ignore,
       .watch = [this](transport::Peer& /*peer*/) { is_dialled = true; },
       .lose = [](transport::Peer& lost, const std::string& cause) { lost.lose(cause); },
       .remote_peers = [] { return std::vector<transport::Peer*>{}; }}};
};

TEST_F(RefusingPeer, IsLostAfterASecond) { EXPECT_EQ(ticks_until_lost(0), 11); }

// A rank that shuts down first has always just sent something, and the others must not wait for it.
TEST_F(RefusingPeer, IsNotRevivedByItsLastMessages) {
  inquiries.hear(peer);
  EXPECT_EQ(peer.presence, Presence::refusing);
  EXPECT_EQ(ticks_until_lost(2), 11);
}

TEST_F(RefusingPeer, GetsTheWholeTimeoutOnceItHasAnswered) {
  const int ticks = ticks_until_lost(3);
  EXPECT_GT(ticks, 100);
  EXPECT_LT(ticks, 115);
}

TEST_F(RefusingPeer, LivesForAsLongAsItAnswers) { EXPECT_EQ(ticks_until_lost(300), 300); }

} // namespace
} // namespace farside::test
