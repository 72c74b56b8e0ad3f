#pragma once

// What the tests of a back end share. The back end is the one that the program's argument names:
// `shm`, or the start of a network's name, which the FARSIDE_* variables then have to select.

#include "transport/backend.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace farside::test {

using transport::Post;

std::unique_ptr<transport::Backend> open_backend();

/// Bytes that depend on `seed` and on their place.
Bytes pattern(std::size_t size, std::size_t seed);

struct Outcome final : transport::Waiter {
  void finished(const char* why) noexcept override;

  int told = 0;
  bool posted = false;
  std::string failure;
};

/// A channel and all that it made, torn down in the order that the interface lays down.
class Side final : public transport::Receiver {
public:
  explicit Side(transport::Backend& backend) : channel{backend.open_channel()} {}
  ~Side() override;

  void receive(ByteSpan message) noexcept override;
  bool poll();
  void close();

  transport::Endpoint& connect(ByteSpan address);
  transport::RemoteKey* unpack(transport::Endpoint& endpoint, ByteSpan key);
  transport::Buffer& buffer(ByteSpan content);
  Outcome& outcome() { return *outcomes_.emplace_back(std::make_unique<Outcome>()); }
  /// Whether every post that was accepted has finished.
  [[nodiscard]] bool is_settled();
  [[nodiscard]] int failures() const;

  std::unique_ptr<transport::Channel> channel;
  std::vector<Bytes> received;

private:
  bool closed_ = false;
  std::size_t settled_ = 0; ///< the outcomes before this one
  std::vector<std::unique_ptr<Outcome>> outcomes_;
  std::vector<std::unique_ptr<transport::Buffer>> buffers_;
  std::vector<std::unique_ptr<transport::Endpoint>> endpoints_;
  std::vector<std::unique_ptr<transport::RemoteKey>> keys_;
};

using Start = std::function<Post(transport::Waiter&)>;

/// Far beyond what anything takes that works.
inline constexpr std::chrono::seconds patience{30};

/// Polls `sides` in turn until `done`, or for `limit`.
bool poll_until(const std::vector<Side*>& sides, const std::function<bool()>& done,
                std::chrono::milliseconds limit = patience);
/// One attempt. False if the channel had no room.
bool try_post(Side& from, const Start& start);

/// Two back ends in one process, which stand for two ranks. `to_target` is not yet in use.
class TwoRanks : public testing::Test {
protected:
  bool until(const std::function<bool()>& done) { return poll_until(sides, done); }
  /// Retries until it is accepted.
  void post(Side& from, const Start& start);
  void send(Side& from, transport::Endpoint& to, ByteSpan message);
  /// Waits for all posts, and expects them to have succeeded.
  void settle();
  /// One message to the target, received and forgotten.
  void get_acquainted();

  std::unique_ptr<transport::Backend> origin_backend = open_backend();
  std::unique_ptr<transport::Backend> target_backend = open_backend();
  const transport::Traits& traits = origin_backend->traits();
  Side origin{*origin_backend};
  Side target{*target_backend};
  std::vector<Side*> sides{&origin, &target};
  transport::Endpoint& to_target = origin.connect(target.channel->address());
};

/// The main of the process that the tests of a dead peer start and kill.
int serve_until_killed();

} // namespace farside::test
