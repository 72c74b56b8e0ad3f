#include "channel_fixture.hpp"

#include "transport/loader.hpp"
#include "transport/shm/backend.hpp"

#include <algorithm>
#include <cstdio>
#include <thread>
#include <utility>

namespace farside::test {
namespace {

std::string backend_name;
thread_local bool polling = false;

} // namespace

std::unique_ptr<transport::Backend> open_backend() {
  const Settings settings = with_environment();
  auto backend = backend_name == "shm" ? transport::open_shm(settings)
                                       : transport::open_network(settings.transport, settings);
  EXPECT_EQ(backend->traits().name.substr(0, backend_name.size()), backend_name);
  return backend;
}

Bytes pattern(std::size_t size, std::size_t seed) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) {
    bytes[i] = static_cast<std::byte>((seed >> (i % 4 * 8)) + i % 251 + i / 4096);
  }
  return bytes;
}

void Outcome::finished(const char* why) noexcept {
  EXPECT_TRUE(polling) << "a Waiter was told outside a poll";
  EXPECT_TRUE(posted) << "a Waiter was told of a post that was done or refused";
  EXPECT_EQ(++told, 1);
  if (why != nullptr) {
    EXPECT_STRNE(why, "");
    failure = why;
  }
}

void Side::close() {
  if (!std::exchange(closed_, true)) {
    channel->close();
  }
}

Side::~Side() {
  close();
  keys_.clear();
  endpoints_.clear();
  buffers_.clear();
  channel.reset();
}

void Side::receive(ByteSpan message) noexcept {
  EXPECT_TRUE(polling) << "a message was delivered outside a poll";
  received.emplace_back(message.begin(), message.end());
}

bool Side::poll() {
  polling = true;
  const bool active = channel->poll(*this);
  polling = false;
  return active;
}

transport::Endpoint& Side::connect(ByteSpan address) {
  return *endpoints_.emplace_back(channel->connect(address));
}

transport::RemoteKey* Side::unpack(transport::Endpoint& endpoint, ByteSpan key) {
  return keys_.emplace_back(channel->unpack_key(endpoint, key)).get();
}

transport::Buffer& Side::buffer(ByteSpan content) {
  transport::Buffer& made = *buffers_.emplace_back(channel->make_buffer());
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(made.data()) % 16, 0U);
  std::copy(content.begin(), content.end(), made.data());
  return made;
}

bool Side::is_settled() {
  while (settled_ < outcomes_.size() &&
         (!outcomes_[settled_]->posted || outcomes_[settled_]->told > 0)) {
    ++settled_;
  }
  return settled_ == outcomes_.size();
}

int Side::failures() const {
  return static_cast<int>(std::count_if(outcomes_.begin(), outcomes_.end(),
                                        [](const auto& one) { return !one->failure.empty(); }));
}

bool poll_until(const std::vector<Side*>& sides, const std::function<bool()>& done,
                std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    bool active = false;
    for (Side* side : sides) {
      active |= side->poll();
    }
    if (!active) {
      std::this_thread::sleep_for(std::chrono::microseconds{20});
    }
  }
  return true;
}

bool try_post(Side& from, const Start& start) {
  Outcome& outcome = from.outcome();
  const Post result = start(outcome);
  outcome.posted = result == Post::posted;
  return result != Post::retry;
}

void TwoRanks::post(Side& from, const Start& start) {
  EXPECT_TRUE(until([&] { return try_post(from, start); })) << "a post was never accepted";
}

void TwoRanks::send(Side& from, transport::Endpoint& to, ByteSpan message) {
  transport::Buffer& buffer = from.buffer(message);
  post(from, [&](auto& waiter) { return from.channel->send(to, buffer, message.size(), waiter); });
}

void TwoRanks::settle() {
  for (Side* side : sides) {
    EXPECT_TRUE(until([side] { return side->is_settled(); })) << "a post never finished";
    EXPECT_EQ(side->failures(), 0);
  }
}

void TwoRanks::get_acquainted() {
  send(origin, to_target, pattern(8, 0));
  EXPECT_TRUE(until([&] { return !target.received.empty(); }));
  settle();
  target.received.clear();
}

} // namespace farside::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (argc < 2) {
    (void)std::fprintf(stderr, "usage: %s shm|ucx|ofi:PROVIDER\n", argv[0]);
    return 2;
  }
  farside::test::backend_name = argv[1];
  return argc > 2 ? farside::test::serve_until_killed() : RUN_ALL_TESTS();
}
