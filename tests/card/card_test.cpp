// The provider "card" behaves as docs/testing.md says. strict_test.cpp shows that it has strict's
// rules too.

#include "station.hpp"
#include "strict/card_counts.hpp"
#include "support/eventually.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <set>
#include <thread>
#include <utility>
#include <vector>

namespace farside::test {
namespace {

/// Another process with a station, which does `work` and is then stopped by SIGSTOP. It is made
/// before this process has a station, and so threads, of its own.
class Stopped {
public:
  explicit Stopped(const std::function<void(Station&)>& work = [](Station&) {}) : pid_{fork()} {
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      Station station{exposed};
      work(station);
      (void)raise(SIGSTOP);
      _exit(0);
    }
    int status = 0;
    waitpid(pid_, &status, WUNTRACED);
    EXPECT_TRUE(WIFSTOPPED(status));
  }
  Stopped(const Stopped&) = delete;
  Stopped& operator=(const Stopped&) = delete;
  ~Stopped() {
    kill();
    munmap(&exposed, sizeof exposed);
  }

  void kill() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      waitpid(std::exchange(pid_, 0), nullptr, 0);
    }
  }

  Exposed& exposed = *new (mmap(nullptr, sizeof(Exposed), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Exposed;

private:
  pid_t pid_;
};

class Card : public testing::Test {
protected:
  void TearDown() override { unsetenv("CARD_ATOMICS"); }

  /// The card adds 1 to a word, again and again, while a thread of its host does the same.
  Word updates_lost_in_a_mix() {
    constexpr Word by_card = 300;
    own.words[0] = 0;
    Station station{own};
    const Place word{station.address_of(own)};
    Word by_cpu = 0;
    std::atomic<bool> done = false;
    std::thread cpu{[&] {
      for (; !done; ++by_cpu) {
        ++std::atomic_ref{own.words[0]};
      }
    }};
    for (Word i = 0; i < by_card; ++i) {
      station.result_of(station.atomic(word, FI_SUM, 1));
    }
    done = true;
    cpu.join();
    return by_card + by_cpu - own.words[0];
  }

  Exposed own;
};

TEST_F(Card, ServesAStoppedTargetFromTheFirstContact) {
  const Stopped target;
  Station origin{own};
  const Place word{origin.address_of(target.exposed), 8};
  origin.result_of(origin.write(word, 0b1100));
  EXPECT_EQ(target.exposed.words[1], 0b1100);
  EXPECT_EQ(origin.result_of(origin.read(word)), 0b1100);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_BOR, 0b0110)), 0b1100);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_BAND, 0b0111)), 0b1110);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_BXOR, 0b0011)), 0b0110);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_SUM, 2)), 0b0101);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_CSWAP, 9, 6)), 7);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_CSWAP, 9, 7)), 7);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_ATOMIC_WRITE, 0x1'ffff'ffff)), 9);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_SUM, 3, 0, FI_UINT32)), 0xffff'ffff);
  EXPECT_EQ(origin.result_of(origin.atomic(word, FI_ATOMIC_READ, 0)), 0x1'0000'0002);
}

TEST_F(Card, HasOnlyTheAtomicsOfACard) {
  const Station station{own};
  fi_atomic_attr found{};
  EXPECT_EQ(fi_query_atomic(station.domain, FI_INT32, FI_SUM, &found, 0), 0);
  EXPECT_EQ(found.count, 1);
  EXPECT_NE(fi_query_atomic(station.domain, FI_DOUBLE, FI_SUM, &found, 0), 0);
  EXPECT_NE(fi_query_atomic(station.domain, FI_INT16, FI_SUM, &found, 0), 0);
  EXPECT_NE(fi_query_atomic(station.domain, FI_INT64, FI_MAX, &found, 0), 0);
  setenv("CARD_ATOMICS", "none", 1);
  EXPECT_EQ(find_card(FI_MSG | FI_RMA | FI_ATOMIC), nullptr);
  EXPECT_EQ(find_card(FI_MSG | FI_RMA)->domain_attr->data_progress, FI_PROGRESS_AUTO);
}

TEST_F(Card, ChecksKeysRangesAccessAndAlignment) {
  Station station{own};
  const fi_addr_t self = station.address_of(own);
  const auto error_of = [&](const Station::Slot&) { return station.complete(); };
  EXPECT_EQ(error_of(station.write({self, 0, 77}, 1)), FI_EKEYREJECTED);
  EXPECT_EQ(error_of(station.write({self, sizeof own.words - 7}, 1)), FI_EACCES);
  EXPECT_EQ(error_of(station.write({self, ~Word{0}}, 1)), FI_EACCES);
  EXPECT_EQ(error_of(station.write({self, 0, read_only_key}, 1)), FI_EACCES);
  EXPECT_EQ(error_of(station.atomic({self, 0, read_only_key}, FI_SUM, 1)), FI_EACCES);
  EXPECT_EQ(error_of(station.atomic({self, 4}, FI_SUM, 1)), FI_EINVAL);
  EXPECT_EQ(error_of(station.read({self, sizeof own.words - 8, read_only_key})), 0);
  EXPECT_EQ(own.words, Exposed{}.words);
}

TEST_F(Card, NeverTouchesARegionAfterItsClose) {
  constexpr int count = 24;
  Station station{own};
  const Place word{station.address_of(own)};
  for (int i = 0; i < count; ++i) {
    station.write(word, 1);
  }
  station.close_last_region();
  own.words[0] = 2;
  station.complete(count);
  station.write(word, 1);
  EXPECT_EQ(station.complete(), FI_EKEYREJECTED);
  EXPECT_EQ(own.words[0], 2);
}

TEST_F(Card, FailsWhatGoesToADeadTarget) {
  Stopped known;
  Stopped unknown;
  Station origin{own};
  const Place word{origin.address_of(known.exposed)};
  origin.result_of(origin.write(word, 1));
  known.kill();
  unknown.kill();
  for (const Place place : {word, word, Place{origin.address_of(unknown.exposed)}}) {
    origin.write(place, 2);
    EXPECT_NE(origin.complete(), 0);
  }
  EXPECT_EQ(known.exposed.words[0], 1);
}

TEST_F(Card, ServesThePostsOfOriginsThatThenStopOrDie) {
  const Stopped target;
  const auto add_20 = [&](Station& station) {
    const Place word{station.address_of(target.exposed)};
    for (int i = 0; i < 20; ++i) {
      station.atomic(word, FI_SUM, 1);
    }
  };
  const Stopped first{add_20};
  const Stopped second{add_20};
  EXPECT_TRUE(eventually([&] { return std::atomic_ref{target.exposed.words[0]} == 40; }));
  Stopped{add_20}.kill();
  Station origin{own};
  const Place word{origin.address_of(target.exposed)};
  EXPECT_GE(origin.result_of(origin.atomic(word, FI_SUM, 1)), 40);
}

TEST_F(Card, ShufflesAtomicsInFlightAndLosesNone) {
  const Stopped target;
  Station origin{own};
  const Place word{origin.address_of(target.exposed)};
  std::vector<Word> tickets;
  for (int round = 0; round < 20; ++round) {
    std::array<const Station::Slot*, 16> slots{};
    std::generate(slots.begin(), slots.end(), [&] { return &origin.atomic(word, FI_SUM, 1); });
    EXPECT_EQ(origin.complete(slots.size()), 0);
    for (const Station::Slot* const slot : slots) {
      tickets.push_back(slot->result);
    }
  }
  EXPECT_FALSE(std::is_sorted(tickets.begin(), tickets.end()));
  EXPECT_EQ(std::set(tickets.begin(), tickets.end()).size(), tickets.size());
  EXPECT_EQ(target.exposed.words[0], tickets.size());
}

// Where the card and the thread share a core, only some mixes run the thread within an update.
TEST_F(Card, LosesUpdatesInAMixWithTheCpu) {
  EXPECT_TRUE(eventually([&] { return updates_lost_in_a_mix() > 0; }));
}

TEST_F(Card, LosesNoUpdateWhenCoherent) {
  setenv("CARD_ATOMICS", "coherent", 1);
  EXPECT_EQ(updates_lost_in_a_mix(), 0);
}

TEST_F(Card, WakesASleeperOnlyForAMessage) {
  Exposed other;
  Station sender{own};
  Station receiver{other};
  const fi_addr_t to = sender.address_of(other);
  const Station::Slot& message = receiver.receive();
  sender.result_of(sender.write({to}, 1));
  EXPECT_FALSE(receiver.wakes_within(10));
  sender.result_of(sender.send(to, 5));
  EXPECT_EQ(message.result, 0);
  EXPECT_EQ(receiver.result_of(message), 5);
}

TEST_F(Card, CountsPostsAndTheirLongestChain) {
  Station station{own};
  const Place word{station.address_of(own)};
  const auto together = [&] {
    station.write(word, 1);
    station.write(word, 1);
    station.read(word);
    station.atomic(word, FI_SUM, 1);
    station.complete(4);
  };
  EXPECT_EQ(card_counts_of(together), (CardCounts{1, 2, 1, 1, 0}));
  EXPECT_EQ(card_counts_of([&] { together(), together(); }), (CardCounts{2, 4, 2, 2, 0}));
  EXPECT_EQ(card_counts_of([&] { together(), station.write(word, 1); }),
            (CardCounts{1, 3, 1, 1, 0}));
  EXPECT_EQ(card_counts_of([&] { station.complete(); }), CardCounts{});
}

TEST_F(Card, CountsAMessageAsARoundTripOnlyOnceItIsAnswered) {
  Exposed other;
  Station asker{own};
  Station answerer{other};
  const fi_addr_t there = asker.address_of(other);
  const fi_addr_t back = answerer.address_of(own);
  const auto pass = [](Station& from, fi_addr_t address, Station& to) {
    from.result_of(from.send(address, 1));
    to.result_of(to.receive());
  };
  const auto crossing = [&] {
    answerer.result_of(answerer.send(back, 1));
    pass(asker, there, answerer);
    asker.result_of(asker.receive());
  };
  const auto answered = [&] { pass(asker, there, answerer), pass(answerer, back, asker); };
  EXPECT_EQ(card_counts_of(crossing), (CardCounts{0, 0, 0, 0, 2}));
  EXPECT_EQ(card_counts_of(answered), (CardCounts{1, 0, 0, 0, 2}));
  EXPECT_EQ(card_counts_of([&] { answered(), answered(); }), (CardCounts{2, 0, 0, 0, 4}));
}

} // namespace
} // namespace farside::test
