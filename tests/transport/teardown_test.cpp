// What every back end promises when a peer is silent or dead. A hang ends at the test's time limit.

#include "channel_fixture.hpp"

#include "core/os/descriptor.hpp"

#include <malloc.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <filesystem>

namespace farside::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t exposed_bytes = std::size_t{256} << 10;
constexpr transport::AtomicKind fetch_add{transport::AtomicForm::fetch, ElementType::uint64,
                                          Op::sum};

void poll_for(const std::vector<Side*>& sides, std::chrono::milliseconds time) {
  const auto never = [] { return false; };
  poll_until(sides, never, time);
}

/// A rank that exposes memory, and says how to reach it.
struct Server {
  Server() {
    if (backend->traits().max_transfer > 0) {
      registration = backend->register_memory(memory);
    }
  }
  [[nodiscard]] Bytes card() const {
    return ByteWriter{}
        .bytes(side.channel->address())
        .bytes(registration ? registration->key() : Bytes{})
        .take();
  }

  std::unique_ptr<transport::Backend> backend = open_backend();
  Bytes memory = Bytes(exposed_bytes);
  Side side{*backend};
  std::unique_ptr<transport::Registration> registration;
};

/// A Server in another process.
class Victim {
public:
  explicit Victim(std::string backend) {
    std::array<int, 2> pair{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()), 0);
    const Descriptor here{pair[0]};
    {
      const Descriptor there{pair[1]};
      posix_spawn_file_actions_t actions;
      posix_spawn_file_actions_init(&actions);
      posix_spawn_file_actions_adddup2(&actions, there.get(), STDIN_FILENO);
      std::string program = std::filesystem::read_symlink("/proc/self/exe");
      std::string serve = "serve";
      const std::array<char*, 4> arguments{program.data(), backend.data(), serve.data(), nullptr};
      EXPECT_EQ(posix_spawn(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ), 0);
      posix_spawn_file_actions_destroy(&actions);
    }
    card.resize(std::size_t(std::max<ssize_t>(0, recv(here.get(), card.data(), card.size(), 0))));
  }
  Victim(const Victim&) = delete;
  Victim& operator=(const Victim&) = delete;
  ~Victim() { kill(); }

  void stop() const {
    ::kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }
  void kill() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      waitpid(std::exchange(pid_, 0), nullptr, 0);
    }
  }

  Bytes card = Bytes(16384);

private:
  pid_t pid_ = 0;
};

/// The caller's memory, which has to outlive the channel.
struct Operands {
  Bytes source = pattern(exposed_bytes, 1);
  Bytes result = Bytes(exposed_bytes);
  std::uint64_t one = 1;
  std::uint64_t fetched = 0;
};

class Teardown : protected Operands, public TwoRanks {
protected:
  /// One post of each kind that the back end has, to the rank with this card.
  std::vector<Start> every_kind(ByteSpan card) {
    ByteReader reader{card};
    peer = &origin.connect(reader.bytes());
    transport::Channel& channel = *origin.channel;
    transport::Buffer& buffer = origin.buffer(pattern(traits.max_message, 0));
    std::vector<Start> starts{
        [&](auto& waiter) { return channel.send(*peer, buffer, traits.max_message, waiter); }};
    transport::RemoteKey* const key =
        traits.max_transfer > 0 ? origin.unpack(*peer, reader.bytes()) : nullptr;
    if (key == nullptr) {
      return starts;
    }
    const transport::RemoteMemory at{*peer, *key, 0};
    const std::size_t size = std::min(exposed_bytes, traits.max_transfer);
    starts.emplace_back([&, at, size](auto& waiter) {
      return channel.write(at, std::span{source}.first(size), waiter);
    });
    starts.emplace_back([&, at, size](auto& waiter) {
      return channel.read(at, std::span{result}.first(size), waiter);
    });
    if (origin_backend->atomic_limit(fetch_add) > 0) {
      const transport::AtomicBuffers buffers{1, reinterpret_cast<const std::byte*>(&one), nullptr,
                                             reinterpret_cast<std::byte*>(&fetched)};
      starts.emplace_back([&, at, buffers](auto& waiter) {
        return channel.atomic(at, fetch_add, buffers, waiter);
      });
    }
    return starts;
  }

  void complete(const std::vector<Start>& starts) {
    for (const Start& start : starts) {
      post(origin, start);
    }
    settle();
  }

  /// Posts more than the way holds, to a peer that does not answer. An error is an answer too.
  void pile_up(const std::vector<Start>& starts) {
    for (int round = 0; round < 40; ++round) {
      for (const Start& start : starts) {
        try {
          try_post(origin, start);
        } catch (const Error& error) {
          EXPECT_STRNE(error.what(), "");
        }
      }
      origin.poll();
    }
  }

  void expect_survivors_to_talk() {
    send(origin, to_target, pattern(100, 9));
    ASSERT_TRUE(until([&] { return !target.received.empty(); }));
    EXPECT_EQ(target.received, std::vector<Bytes>{pattern(100, 9)});
  }

  /// Closes the origin, and checks that nothing lands in the caller's memory afterwards.
  void close_origin(Side& silent) {
    origin.close();
    std::fill(result.begin(), result.end(), std::byte{0x5a});
    fetched = 77;
    poll_for({&silent}, 50ms);
    EXPECT_TRUE(result == Bytes(exposed_bytes, std::byte{0x5a}));
    EXPECT_EQ(fetched, 77U);
  }

  transport::Endpoint* peer = nullptr;
};

TEST_F(Teardown, ClosesWithAConnectionHalfMade) {
  Server silent;
  pile_up(every_kind(silent.card()));
  close_origin(silent.side);
}

TEST_F(Teardown, ClosesWithEveryKindInFlightToAPeerThatDoesNotPoll) {
  Server silent;
  const std::vector<Start> starts = every_kind(silent.card());
  sides.push_back(&silent.side);
  complete(starts);
  pile_up(starts);
  close_origin(silent.side);
}

TEST_F(Teardown, ClosesWithAnswersThatItsPeerHasNotTaken) {
  mallopt(M_PERTURB, 0x25); // what a library forgets to initialise is then no zero
  {
    Server busy;
    const std::vector<Start> starts = every_kind(busy.card());
    sides.push_back(&busy.side);
    complete(starts);
    sides.pop_back();
    for (int read = 0; starts.size() > 2 && read < 200; ++read) {
      try_post(origin, starts[2]);
    }
    poll_for({&busy.side}, 50ms);
  }
  mallopt(M_PERTURB, 0);
  origin.channel->abandon(*peer);
  poll_for(sides, 50ms);
  expect_survivors_to_talk();
}

TEST_F(Teardown, SurvivesAPeerThatIsKilledWithEveryKindInFlight) {
  Victim victim{traits.name};
  const std::vector<Start> starts = every_kind(victim.card);
  complete(starts);
  victim.stop();
  pile_up(starts);
  victim.kill();
  poll_for(sides, 50ms);
  pile_up(starts);
  origin.channel->abandon(*peer);
  poll_for(sides, 50ms);
  expect_survivors_to_talk();
}

TEST_F(Teardown, SurvivesAbandoningAPeerThatIsSilent) {
  Victim victim{traits.name};
  const std::vector<Start> starts = every_kind(victim.card);
  complete(starts);
  victim.stop();
  pile_up(starts);
  origin.channel->abandon(*peer);
  poll_for(sides, 50ms);
  expect_survivors_to_talk();
}

TEST_F(Teardown, SurvivesAPeerThatDiedBeforeTheFirstContact) {
  Victim victim{traits.name};
  victim.kill();
  try {
    pile_up(every_kind(victim.card));
    poll_for(sides, 50ms);
  } catch (const Error& error) {
    EXPECT_STRNE(error.what(), "");
  }
  if (peer != nullptr) {
    origin.channel->abandon(*peer);
  }
  expect_survivors_to_talk();
}

} // namespace

int serve_until_killed() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Server server;
  const Bytes card = server.card();
  if (send(STDIN_FILENO, card.data(), card.size(), 0) > 0) {
    poll_for({&server.side}, 10 * patience);
  }
  return 1;
}

} // namespace farside::test
