// The provider "card" behaves as docs/testing.md says. strict_test.cpp shows that it has strict's
// rules too.

#include "strict/card_counts.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <memory>
#include <set>
#include <thread>
#include <vector>

namespace farside::test {
namespace {

using Word = std::uint64_t;
using Name = std::array<char, 16>;
using Info = std::unique_ptr<fi_info, void (*)(fi_info*)>;

constexpr std::uint64_t delivered = FI_COMPLETION | FI_DELIVERY_COMPLETE;
constexpr std::uint64_t open_key = 1;
constexpr std::uint64_t read_only_key = 2;

Info find_card(std::uint64_t caps) {
  const Info hints{fi_allocinfo(), fi_freeinfo};
  hints->caps = caps;
  hints->mode = FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED;
  hints->fabric_attr->prov_name = strdup("card");
  fi_info* first = nullptr;
  return {fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints.get(), &first) == 0 ? first
                                                                                      : nullptr,
          fi_freeinfo};
}

void must(ssize_t result) {
  if (result < 0) {
    throw std::runtime_error{fi_strerror(static_cast<int>(-result))};
  }
}

/// What a target exposes. It is shared, so that the test can look at it and act as the CPU there.
struct Exposed {
  std::array<Word, 8> words{};
  Name name{};
};

struct Place {
  fi_addr_t address;
  std::uint64_t offset = 0;
  std::uint64_t key = open_key;
};

/// An endpoint. Each post has a slot of its own for its operands.
class Station {
public:
  struct Slot {
    fi_context2 context{};
    Word value = 0;
    Word expected = 0;
    Word result = 0;
  };

  explicit Station(Exposed& exposed) {
    fi_av_attr av_attributes{};
    fi_cq_attr cq_attributes{};
    cq_attributes.format = FI_CQ_FORMAT_MSG;
    cq_attributes.wait_obj = FI_WAIT_FD;
    must(fi_fabric(info_->fabric_attr, &fabric_, nullptr));
    must(fi_domain(fabric_, info_.get(), &domain, nullptr));
    must(fi_av_open(domain, &av_attributes, &av_, nullptr));
    must(fi_cq_open(domain, &cq_attributes, &cq_, nullptr));
    must(fi_endpoint(domain, info_.get(), &ep_, nullptr));
    must(fi_ep_bind(ep_, &av_->fid, 0));
    must(fi_ep_bind(ep_, &cq_->fid, FI_TRANSMIT | FI_RECV));
    must(fi_enable(ep_));
    descriptor_ = fi_mr_desc(
        add_region(slots_.data(), sizeof slots_, FI_READ | FI_WRITE | FI_SEND | FI_RECV, 0));
    add_region(&exposed.words, sizeof exposed.words, FI_REMOTE_READ, read_only_key);
    add_region(&exposed.words, sizeof exposed.words, FI_REMOTE_READ | FI_REMOTE_WRITE, open_key);
    std::size_t size = exposed.name.size();
    must(fi_getname(&ep_->fid, exposed.name.data(), &size));
  }
  Station(const Station&) = delete;
  Station& operator=(const Station&) = delete;
  ~Station() {
    while (!regions_.empty()) {
      close_last_region();
    }
    for (fid* const object : {&ep_->fid, &cq_->fid, &av_->fid, &domain->fid, &fabric_->fid}) {
      fi_close(object);
    }
  }

  void close_last_region() {
    fi_close(&regions_.back()->fid);
    regions_.pop_back();
  }
  fi_addr_t address_of(const Exposed& other) {
    fi_addr_t address = 0;
    must(fi_av_insert(av_, other.name.data(), 1, &address, 0, nullptr));
    return address;
  }

  Slot& write(Place to, Word value) { return transfer(fi_writemsg, to, next(value), &Slot::value); }
  Slot& read(Place from) { return transfer(fi_readmsg, from, next(0), &Slot::result); }
  Slot& atomic(Place at, fi_op op, Word value, Word expected = 0, fi_datatype type = FI_UINT64) {
    Slot& slot = next(value);
    slot.expected = expected;
    const fi_ioc source{&slot.value, 1};
    const fi_ioc compare{&slot.expected, 1};
    fi_ioc result{&slot.result, 1};
    const fi_rma_ioc remote{at.offset, 1, at.key};
    void** const own = &descriptor_;
    const fi_msg_atomic message{&source, own, 1, at.address, &remote, 1, type, op, &slot, 0};
    return post(slot, [&] {
      return op == FI_CSWAP
                 ? fi_compare_atomicmsg(ep_, &message, &compare, own, 1, &result, own, 1, delivered)
                 : fi_fetch_atomicmsg(ep_, &message, &result, own, 1, delivered);
    });
  }
  Slot& send(fi_addr_t to, Word value) {
    Slot& slot = next(value);
    const iovec local{&slot.value, sizeof(Word)};
    const fi_msg message{&local, &descriptor_, 1, to, &slot, 0};
    return post(slot, [&] { return fi_sendmsg(ep_, &message, FI_TRANSMIT_COMPLETE); });
  }
  Slot& receive() {
    Slot& slot = next(0);
    return post(slot, [&] {
      return fi_recv(ep_, &slot.result, sizeof(Word), descriptor_, FI_ADDR_UNSPEC, &slot);
    });
  }

  /// Reads `count` completions, asleep on the wait descriptor. Returns the last error, or 0.
  int complete(int count = 1) {
    int error = 0;
    while (count > 0) {
      fi_cq_err_entry entry{};
      const ssize_t result = fi_cq_read(cq_, &entry, 1);
      if (result == -FI_EAVAIL) {
        must(fi_cq_readerr(cq_, &entry, 0));
        error = entry.err;
      }
      if (result != -FI_EAGAIN) {
        --count;
      } else if (!wakes_within(20000)) {
        throw std::runtime_error{"no completion came"};
      }
    }
    return error;
  }
  Word result_of(const Slot& slot) {
    must(-complete());
    return slot.result;
  }
  bool wakes_within(int milliseconds) {
    fid* queue = &cq_->fid;
    pollfd descriptor{-1, POLLIN, 0};
    must(fi_control(queue, FI_GETWAIT, &descriptor.fd));
    return fi_trywait(fabric_, &queue, 1) != FI_SUCCESS || poll(&descriptor, 1, milliseconds) == 1;
  }

  fid_domain* domain = nullptr;

private:
  fid_mr* add_region(void* start, std::size_t size, std::uint64_t access, std::uint64_t key) {
    fid_mr* region = nullptr;
    must(fi_mr_reg(domain, start, size, access, 0, key, 0, &region, nullptr));
    must(fi_mr_bind(region, &ep_->fid, 0));
    must(fi_mr_enable(region));
    return regions_.emplace_back(region);
  }
  Slot& next(Word value) { return slots_[posts_++ % slots_.size()] = {.value = value}; }
  template <class Call> static Slot& post(Slot& slot, Call call) {
    ssize_t result = 0;
    while ((result = call()) == -FI_EAGAIN) {
    }
    must(result);
    return slot;
  }
  Slot& transfer(decltype(fi_writemsg) call, Place at, Slot& slot, Word Slot::*buffer) {
    const iovec local{&(slot.*buffer), sizeof(Word)};
    const fi_rma_iov remote{at.offset, sizeof(Word), at.key};
    const fi_msg_rma message{&local, &descriptor_, 1, at.address, &remote, 1, &slot, 0};
    return post(slot, [&] { return call(ep_, &message, delivered); });
  }

  Info info_ = find_card(FI_MSG | FI_RMA | FI_ATOMIC);
  fid_fabric* fabric_ = nullptr;
  fid_av* av_ = nullptr;
  fid_cq* cq_ = nullptr;
  fid_ep* ep_ = nullptr;
  std::vector<fid_mr*> regions_;
  std::array<Slot, 32> slots_;
  std::size_t posts_ = 0;
  void* descriptor_ = nullptr;
};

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

bool becomes(Word& word, Word value) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::seconds{20};
  while (std::atomic_ref{word} != value && std::chrono::steady_clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::microseconds{100});
  }
  return std::atomic_ref{word} == value;
}

class Card : public testing::Test {
protected:
  void TearDown() override { unsetenv("CARD_ATOMICS"); }

  /// The card adds 1 to a word, again and again, while a thread of its host does the same.
  Word updates_lost_in_a_mix() {
    constexpr Word by_card = 300;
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
  EXPECT_TRUE(becomes(target.exposed.words[0], 40));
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

TEST_F(Card, LosesUpdatesInAMixWithTheCpu) { EXPECT_GT(updates_lost_in_a_mix(), 0); }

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
