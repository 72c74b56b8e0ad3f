// What the shm back end does beyond the tests that every back end passes.

#include "core/expect_error.hpp"
#include "processes.hpp"

#include "memory/shared_memory.hpp"
#include "transport/shm/backend.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/ring.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include <list>

namespace farside::test {
namespace {

using namespace transport;
using shm::Ring;

struct Note {
  std::uint32_t writer;
  std::uint32_t number;
};

Bytes message_for(Note note) {
  const std::size_t most = note.number % 16 == 0 ? Ring::max_message : 200;
  Bytes message(std::max(sizeof note, note.number * std::size_t{7919} % (most + 1)),
                static_cast<std::byte>(note.number + note.writer));
  std::memcpy(message.data(), &note, sizeof note);
  return message;
}

class Inbox : public testing::Test {
protected:
  void write_for_ever(std::uint32_t id) {
    shm::RingWriter writer{ring};
    for (std::uint32_t number = 0;; ++number) {
      for (const Bytes message = message_for({id, number}); !writer.try_write(message);) {
        std::this_thread::yield();
      }
    }
  }

  /// Checks that each message is whole, and the next of its writer.
  void read_some() {
    for (int left = 1000; left > 0 && reader.has_message(); --left) {
      const ByteSpan message = reader.front();
      const auto note = ByteReader{message}.value<Note>();
      EXPECT_EQ(note.number, counts[note.writer]++);
      EXPECT_TRUE(Bytes(message.begin(), message.end()) == message_for(note));
      reader.pop(message);
    }
  }

  bool reads_more_of(std::uint32_t writer, std::uint32_t more) {
    return eventually([&, goal = counts[writer] + more] {
      read_some();
      return counts[writer] >= goal;
    });
  }

  Mapping memory{create_shared_file("test", sizeof(Ring)), 0, sizeof(Ring)};
  Ring& ring = *reinterpret_cast<Ring*>(memory.data());
  shm::RingReader reader{ring};
  shm::RingWriter own_writer{ring};
  std::map<std::uint32_t, std::uint32_t> counts;
};

TEST_F(Inbox, WritersThatAreKilledAtRandomNeverBlockOrSpoilTheOthers) {
  const Child survivor{[&](const Line&) { write_for_ever(0); }};
  for (std::uint32_t id = 1; id <= 20; ++id) {
    const Child victim{[&](const Line&) { write_for_ever(id); }};
    ASSERT_TRUE(reads_more_of(id, 100));
    victim.kill();
    ASSERT_TRUE(reads_more_of(0, 1000));
  }
  EXPECT_GT(ring.head, 10 * Ring::capacity);
}

TEST_F(Inbox, ALockIsTakenFromTheDeadButNotFromTheStopped) {
  for (const bool stamped : {false, true}) {
    const Child holder{[](const Line& parent) {
      parent.tell(ByteWriter{}.value(own_process()).take());
      parent.hear();
    }};
    if (const std::uint64_t tail = ring.tail; stamped) {
      ASSERT_TRUE(own_writer.try_write(message_for({1, 0})));
      ring.tail = tail;
    }
    ring.lock_holder = ByteReader{holder.line.hear()}.value<ProcessId>();
    const Bytes message = message_for({0, counts[0]});
    holder.stop();
    for (int attempt = 0; attempt < 1000; ++attempt) {
      ASSERT_FALSE(own_writer.try_write(message));
    }
    holder.kill();
    ASSERT_TRUE(eventually([&] { return own_writer.try_write(message); }));
    read_some();
  }
  EXPECT_EQ(counts[0], 2U);
  EXPECT_EQ(counts[1], 1U);
}

TEST_F(Inbox, RefusesWhenFullAndLosesNothing) {
  std::uint32_t written = 0;
  for (int lap = 0; lap < 20; ++lap) {
    while (own_writer.try_write(message_for({0, written}))) {
      ++written;
    }
    EXPECT_GE(ring.tail - ring.head, Ring::capacity - 2 * Ring::max_message);
    ASSERT_TRUE(reads_more_of(0, written - counts[0]));
    EXPECT_FALSE(reader.has_message());
  }
}

TEST_F(Inbox, AnImpossibleLengthIsAnError) {
  ASSERT_TRUE(own_writer.try_write({}));
  ring.record(0).bytes = Ring::max_message + 1;
  expect_error(ErrorCode::transport, "claims 32769 bytes", [&] { reader.front(); });
}

TEST_F(Inbox, AWakeUpThatIsLateLeavesTheNextNapInForce) {
  int wakes = 0;
  ASSERT_TRUE(reader.begin_nap());
  own_writer.wake_reader([&] { EXPECT_TRUE(reader.begin_nap()); });
  own_writer.wake_reader([&] { ++wakes; });
  own_writer.wake_reader([&] { ++wakes; });
  EXPECT_EQ(wakes, 1);
}

bool has_rung(const shm::Doorbell& doorbell) {
  pollfd request{doorbell.descriptor(), POLLIN, 0};
  return poll(&request, 1, 0) == 1;
}

TEST(Doorbell, RingingManyKeepsFewDescriptorsAndSurvivesTheirEnd) {
  std::list<shm::Doorbell> doorbells(40);
  const auto descriptors = open_descriptors();
  shm::Ringer ringer;
  for (shm::Doorbell& doorbell : doorbells) {
    ringer.ring(doorbell.handle());
    EXPECT_TRUE(has_rung(doorbell));
    doorbell.reset();
    EXPECT_FALSE(has_rung(doorbell));
  }
  EXPECT_LE(open_descriptors(), descriptors + 8);
  const std::array gone{doorbells.front().handle(), doorbells.back().handle()};
  doorbells.clear();
  for (const FileHandle& handle : gone) {
    ringer.ring(handle);
  }
}

TEST(Doorbell, RingsWhenTheProgramHasUsedUpTheDescriptors) {
  const shm::Doorbell doorbell;
  in_child([handle = doorbell.handle()] {
    shm::Ringer ringer;
    const rlimit few{64, 64};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    while (dup(STDERR_FILENO) >= 0) {
    }
    ringer.ring(handle);
  });
  EXPECT_TRUE(has_rung(doorbell));
}

struct Unused final : Waiter {
  void finished(const char* /*failure*/) noexcept override { ADD_FAILURE(); }
};

/// A process that exposes 64 bytes, and a connection to it.
struct Exposed {
  explicit Exposed(const Settings& settings, bool dumpable = true)
      : owner{[=](const Line& parent) {
          const auto own_backend = open_shm({});
          const auto own_channel = own_backend->open_channel();
          Bytes exposed(64);
          parent.tell(own_channel->address());
          parent.hear();
          prctl(PR_SET_DUMPABLE, dumpable ? 1 : 0);
          parent.tell(own_backend->register_memory(exposed)->key());
          parent.hear();
        }},
        backend{open_shm(settings)} {
    const auto descriptors = open_descriptors();
    endpoint = channel->connect(address);
    EXPECT_EQ(open_descriptors(), descriptors);
    owner.line.tell();
    key = channel->unpack_key(*endpoint, owner.line.hear());
  }

  Child owner;
  Bytes address = owner.line.hear();
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Channel> channel = backend->open_channel();
  std::unique_ptr<Endpoint> endpoint;
  std::unique_ptr<RemoteKey> key;
};

TEST(CrossMemoryAttach, ChecksTheBoundsAndNamesADeadPeer) {
  Exposed peer{{}};
  if (!peer.key) {
    GTEST_SKIP() << "this kernel forbids cross-memory attach";
  }
  Unused waiter;
  const Bytes source(8, std::byte{5});
  Bytes result(8);
  const auto write_at = [&](std::uint64_t offset) {
    return peer.channel->write({*peer.endpoint, *peer.key, offset}, source, waiter);
  };
  EXPECT_EQ(write_at(56), Post::done);
  EXPECT_EQ(peer.channel->read({*peer.endpoint, *peer.key, 56}, result, waiter), Post::done);
  EXPECT_EQ(result, source);
  expect_error(ErrorCode::out_of_range, "offset 57", [&] { write_at(57); });
  expect_error(ErrorCode::out_of_range, "outside", [&] { write_at(~0UL); });
  peer.owner.kill();
  expect_error(ErrorCode::peer_failed, "has ended", [&] { write_at(0); });
  expect_error(ErrorCode::peer_failed, "has ended", [&] { peer.channel->connect(peer.address); });
}

TEST(CrossMemoryAttach, GivesNoKeyWhenOffOrForbidden) {
  EXPECT_EQ(Exposed{{.cma = false}}.key, nullptr);
  in_child([] {
    become_ordinary_user();
    EXPECT_EQ(Exposed({}, /*dumpable=*/false).key, nullptr);
  });
}

} // namespace
} // namespace farside::test
