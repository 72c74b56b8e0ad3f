// What every back end promises of messages, of sleeping and of further channels.

#include "channel_fixture.hpp"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <string_view>
#include <thread>

namespace farside::test {
namespace {

using namespace std::chrono_literals;
using Messages = TwoRanks;

/// Messages may arrive in any order.
bool same_set(const std::vector<Bytes>& a, const std::vector<Bytes>& b) {
  const auto as_set = [](const std::vector<Bytes>& messages) {
    std::multiset<std::string_view> set;
    for (const Bytes& message : messages) {
      set.emplace(reinterpret_cast<const char*>(message.data()), message.size());
    }
    return set;
  };
  return as_set(a) == as_set(b);
}

bool is_readable(int descriptor, std::chrono::milliseconds limit) {
  pollfd entry{descriptor, POLLIN, 0};
  return ::poll(&entry, 1, static_cast<int>(limit.count())) > 0;
}

TEST_F(Messages, TraitsAreWithinTheirBounds) {
  EXPECT_EQ(traits.name, target_backend->traits().name);
  EXPECT_EQ(traits.max_message, target_backend->traits().max_message);
  EXPECT_GE(traits.max_message, 4096U);
  EXPECT_EQ(traits.max_message % 16, 0U);
}

TEST_F(Messages, EverySizeArrivesWhole) {
  std::vector<Bytes> sent;
  for (std::size_t size = 2; size <= traits.max_message; size *= 2) {
    sent.push_back(pattern(size - 1, size));
    sent.push_back(pattern(size, size));
  }
  sent.push_back(pattern(traits.max_message, 1));
  for (const Bytes& message : sent) {
    send(origin, to_target, message);
  }
  ASSERT_TRUE(until([&] { return target.received.size() >= sent.size(); }));
  settle();
  EXPECT_TRUE(same_set(target.received, sent));
  EXPECT_TRUE(origin.received.empty());
}

TEST_F(Messages, BothSidesStartAtOnceAndFloodEachOther) {
  transport::Endpoint& to_origin = target.connect(origin.channel->address());
  std::vector<Bytes> sent;
  for (std::size_t i = 0; i < 600; ++i) {
    sent.push_back(pattern(i % 8 == 0 ? traits.max_message : 4 + i, i));
    send(origin, to_target, sent.back());
    send(target, to_origin, sent.back());
  }
  ASSERT_TRUE(
      until([&] { return origin.received.size() + target.received.size() >= 2 * sent.size(); }));
  settle();
  EXPECT_TRUE(same_set(origin.received, sent));
  EXPECT_TRUE(same_set(target.received, sent));
}

TEST_F(Messages, AFinishedBufferMayBeReused) {
  transport::Buffer& buffer = origin.buffer({});
  std::vector<Bytes> sent;
  for (std::size_t i = 0; i < 24; ++i) {
    const Bytes& message = sent.emplace_back(pattern(traits.max_message >> i % 12, i));
    std::copy(message.begin(), message.end(), buffer.data());
    post(origin, [&](auto& waiter) {
      return origin.channel->send(to_target, buffer, message.size(), waiter);
    });
    ASSERT_TRUE(until([&] { return origin.is_settled(); }));
  }
  ASSERT_TRUE(until([&] { return target.received.size() >= sent.size(); }));
  EXPECT_TRUE(same_set(target.received, sent));
}

// The sender of a signal may go on to compute for minutes, however full the way was.
TEST_F(Messages, AFinishedSendArrivesWithNoFurtherPollOfItsSender) {
  get_acquainted();
  constexpr std::size_t size = 1000;
  transport::Buffer& buffer = origin.buffer(pattern(size, 0));
  const Start start = [&](auto& waiter) {
    return origin.channel->send(to_target, buffer, size, waiter);
  };
  const auto settled = [&] { return origin.is_settled(); };
  std::size_t finished = 0;
  while (finished < 8000 && try_post(origin, start) && poll_until({&origin}, settled, 50ms)) {
    ++finished;
  }
  EXPECT_EQ(origin.failures(), 0);
  EXPECT_TRUE(poll_until({&target}, [&] { return target.received.size() >= finished; }))
      << target.received.size() << " of " << finished << " arrived";
}

TEST_F(Messages, AChannelReachesItselfAndOneAddressTwice) {
  send(origin, origin.connect(origin.channel->address()), pattern(100, 1));
  send(origin, to_target, pattern(100, 2));
  send(origin, origin.connect(target.channel->address()), pattern(100, 3));
  ASSERT_TRUE(until([&] { return origin.received.size() + target.received.size() >= 3; }));
  settle();
  EXPECT_TRUE(same_set(origin.received, {pattern(100, 1)}));
  EXPECT_TRUE(same_set(target.received, {pattern(100, 2), pattern(100, 3)}));
}

TEST_F(Messages, AReceiverMayMakeABuffer) {
  struct Maker final : transport::Receiver {
    void receive(ByteSpan message) noexcept override {
      made = &side->buffer(message);
      size = message.size();
    }
    Side* side = nullptr;
    transport::Buffer* made = nullptr;
    std::size_t size = 0;
  } maker;
  maker.side = &target;
  get_acquainted();
  send(origin, to_target, pattern(300, 7));
  ASSERT_TRUE(poll_until({&origin}, [&] { return target.channel->poll(maker), maker.size > 0; }));

  transport::Endpoint& back = target.connect(origin.channel->address());
  post(target,
       [&](auto& waiter) { return target.channel->send(back, *maker.made, maker.size, waiter); });
  ASSERT_TRUE(until([&] { return !origin.received.empty(); }));
  EXPECT_EQ(origin.received.front(), pattern(300, 7));
}

TEST_F(Messages, ASleeperIsWokenByEveryMessageAndByNothingElse) {
  const int descriptor = target.channel->wait_descriptor();
  if (descriptor < 0) {
    GTEST_SKIP() << "this back end has no descriptor";
  }
  std::atomic<std::size_t> seen = 0;
  constexpr std::size_t rounds = 30;
  std::thread sleeper{[&] {
    // The first message, which makes the connection, has to wake it as well.
    while (seen < rounds) {
      if (!target.poll() && target.channel->arm() && !is_readable(descriptor, patience)) {
        ADD_FAILURE() << "slept through message " << seen;
        return;
      }
      seen = target.received.size();
    }
  }};
  sides = {&origin};
  for (std::size_t i = 0; i < rounds && !HasFailure(); ++i) {
    std::this_thread::sleep_for(i % 3 * 500us);
    send(origin, to_target, pattern(i % 2 == 0 ? 8 : traits.max_message, i));
    EXPECT_TRUE(until([&] { return seen > i; }));
  }
  sleeper.join();

  sides = {&origin, &target};
  EXPECT_TRUE(until([&] { return target.channel->arm() && !is_readable(descriptor, 50ms); }))
      << "an idle channel never comes to rest";
}

TEST_F(Messages, FurtherChannelsWorkAtOnceAndGetTheirOwnReplies) {
  constexpr std::size_t rounds = 50;
  Side first{*origin_backend};
  Side second{*origin_backend};
  const std::vector<Side*> contexts{&first, &second};
  const Bytes address = target.channel->address();
  std::vector<transport::Endpoint*> back;
  back.reserve(contexts.size());
  for (Side* context : contexts) {
    back.push_back(&target.connect(context->channel->address()));
  }

  const auto ask = [&](std::size_t id) {
    Side& side = *contexts[id];
    transport::Endpoint& to = side.connect(address);
    const Bytes question(8, static_cast<std::byte>(id));
    transport::Buffer& buffer = side.buffer(question);
    const Start start = [&](auto& waiter) { return side.channel->send(to, buffer, 8, waiter); };
    for (std::size_t i = 0; i < rounds; ++i) {
      ASSERT_TRUE(poll_until({&side}, [&] { return try_post(side, start); }));
      ASSERT_TRUE(
          poll_until({&side}, [&] { return side.is_settled() && side.received.size() > i; }));
    }
    EXPECT_EQ(side.received, std::vector<Bytes>(rounds, question));
  };
  std::thread one{ask, 0};
  std::thread other{ask, 1};
  for (std::size_t i = 0; i < 2 * rounds && until([&] { return target.received.size() > i; });
       ++i) {
    const Bytes question = target.received[i];
    send(target, *back.at(std::to_integer<std::size_t>(question.front())), question);
  }
  settle();
  one.join();
  other.join();
  EXPECT_TRUE(origin.received.empty());
}

} // namespace
} // namespace farside::test
