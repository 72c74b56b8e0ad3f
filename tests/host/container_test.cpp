// Processes in user and PID namespaces of their own, where /proc and pids lead nowhere.

#include "core/expect_error.hpp"
#include "processes.hpp"

#include "core/os/proc.hpp"
#include "core/text.hpp"
#include "data/atomicity.hpp"
#include "memory/file_server.hpp"
#include "transport/liveness/remote/lifeline.hpp"
#include "transport/shm/backend.hpp"
#include "transport/shm/doorbell.hpp"
#include "transport/shm/ring.hpp"

#include <farside/detail/direct.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sched.h>

#include <future>

namespace farside::test {
namespace {

using namespace std::chrono_literals;
using namespace transport;

template <class T> void tell(const Line& line, const T& value) {
  line.tell(ByteWriter{}.value(value).take());
}
template <class T> T hear(const Line& line) { return ByteReader{line.hear()}.value<T>(); }

/// Process 1 of a new PID namespace. It runs a server and `work`, which ends by waiting to hear.
class Contained {
public:
  explicit Contained(const std::function<void(const Line&)>& work, int more_namespaces = 0)
      : outer_{[&](const Line& parent) {
          ASSERT_EQ(unshare(CLONE_NEWUSER | CLONE_NEWPID | more_namespaces), 0);
          const Child inner{[&](const Line& outer) {
            outer.hear();
            const FileServer server;
            work(parent);
          }};
          tell(parent, inner.pid());
          inner.line.tell();
          pause();
        }} {}

  [[nodiscard]] const Line& line() const { return outer_.line; }
  void stop() const {
    ::kill(pid_, SIGSTOP);
    ASSERT_TRUE(eventually([this] { return has_only_stopped_threads(pid_); }));
  }
  void resume() const { ::kill(pid_, SIGCONT); }
  /// Leaves it unreaped.
  void kill() const { ::kill(pid_, SIGKILL); }

private:
  static bool has_only_stopped_threads(pid_t pid) {
    const std::filesystem::directory_iterator tasks{text("/proc/", pid, "/task")};
    return std::all_of(begin(tasks), end(tasks), [](const auto& task) {
      return read_text(task.path() / "stat").find(") T ") != std::string::npos;
    });
  }

  Child outer_;
  pid_t pid_ = hear<pid_t>(outer_.line);
};

class Container : public testing::Test {
  void SetUp() override {
    if (!Child{[](const Line&) { _exit(unshare(CLONE_NEWUSER | CLONE_NEWPID)); }}.succeeds()) {
      GTEST_SKIP() << "this process may not make namespaces";
    }
  }
};

/// Tells the handle of a file that starts with a 7, and closes the file once it hears.
void hold_a_file(const Line& parent) {
  Descriptor file = create_shared_file("test", 1);
  *Mapping{file, 0, 1}.data() = std::byte{7};
  tell(parent, handle_of(file));
  parent.hear();
  file = {};
  parent.tell();
  parent.hear();
}

TEST_F(Container, PassesAFileOnlyToThoseWhoKnowTheSecret) {
  const Contained owner{hold_a_file};
  const auto handle = hear<FileHandle>(owner.line());
  EXPECT_FALSE(open_through_proc(handle, O_RDWR));
  EXPECT_EQ(*Mapping(open_handle(handle, O_RDWR), 0, 1).data(), std::byte{7});
  FileHandle wrong = handle;
  wrong.secret ^= 2;
  expect_error(ErrorCode::system, "Permission denied", [&] { open_handle(wrong, O_RDWR); });
  {
    const NoDescriptors none;
    expect_error(ErrorCode::system, "ulimit -n", [&] { open_handle(handle, O_RDWR); });
  }
  owner.line().tell();
  owner.line().hear();
  expect_error(ErrorCode::peer_failed, "no longer holds", [&] { open_handle(handle, O_RDWR); });
}

TEST_F(Container, WithANetworkOfItsOwnIsOutOfReachButNotGone) {
  const Contained owner{hold_a_file, CLONE_NEWNET};
  const auto handle = hear<FileHandle>(owner.line());
  expect_error(ErrorCode::system, "network namespace", [&] { open_handle(handle, O_RDWR); });
  EXPECT_FALSE(is_gone(handle));
}

TEST_F(Container, ThatIsStoppedHasNotEndedAndOneThatIsKilledHas) {
  const Contained owner{hold_a_file};
  const auto handle = hear<FileHandle>(owner.line());
  const FileServer own_server;
  owner.stop();
  EXPECT_FALSE(is_gone(handle) || has_ended(handle.owner));
  expect_error(ErrorCode::system, "timed out", [&] { open_handle(handle, O_RDWR | O_NONBLOCK); });
  auto waiting = std::async(std::launch::async, [&] { open_handle(handle, O_RDWR); });
  EXPECT_EQ(waiting.wait_for(100ms), std::future_status::timeout);
  owner.kill();
  expect_error(ErrorCode::peer_failed, "has ended", [&] { waiting.get(); });
  const NoDescriptors none;
  EXPECT_TRUE(is_gone(handle) && has_ended(handle.owner));
}

TEST_F(Container, ItsLifelineHangsUpWhenItDies) {
  const Contained owner{[](const Line& parent) {
    const watchdog::Lifeline lifeline;
    tell(parent, lifeline.handle());
    parent.hear();
  }};
  const Descriptor read_end = open_handle(hear<FileHandle>(owner.line()), O_RDONLY);
  pollfd hang_up{read_end.get(), 0, 0};
  EXPECT_EQ(poll(&hang_up, 1, 0), 0);
  owner.kill();
  EXPECT_EQ(poll(&hang_up, 1, 30'000), 1);
}

TEST_F(Container, IsRungWithoutWaitingForItOrForADescriptor) {
  const Contained owner{[](const Line& parent) {
    const shm::Doorbell doorbell;
    tell(parent, doorbell.handle());
    pollfd rung{doorbell.descriptor(), POLLIN, 0};
    tell(parent, poll(&rung, 1, 30'000));
    parent.hear();
  }};
  const auto doorbell = hear<FileHandle>(owner.line());
  const FileServer own_server;
  shm::Ringer ringer;
  owner.stop();
  {
    const NoDescriptors none;
    ringer.ring(doorbell);
  }
  owner.resume();
  EXPECT_EQ(hear<int>(owner.line()), 1);
}

// Both are process 1, so the kernel would let each attach, and copy within itself.
TEST_F(Container, NeverAttachesByAPidOfAnotherNamespace) {
  const Contained owner{[](const Line& parent) {
    const auto backend = open_shm({});
    const auto channel = backend->open_channel();
    const Bytes address = channel->address();
    Bytes exposed(8);
    parent.tell(address);
    parent.tell(backend->register_memory(exposed)->key());
    parent.hear();
  }};
  const Bytes address = owner.line().hear();
  const Bytes key = owner.line().hear();
  const Contained origin{[&](const Line& parent) {
    const auto backend = open_shm({});
    const auto channel = backend->open_channel();
    tell(parent, channel->unpack_key(*channel->connect(address), key) != nullptr);
    parent.hear();
  }};
  EXPECT_FALSE(hear<bool>(origin.line()));
}

TEST_F(Container, ItsLocksAndAtomicsAreWaitedForUntilItDies) {
  struct Shared {
    shm::Ring ring;
    AtomicControl control;
  };
  const Mapping memory{create_shared_file("test", sizeof(Shared)), 0, sizeof(Shared)};
  Shared& shared = *reinterpret_cast<Shared*>(memory.data());
  const shm::RingReader reader{shared.ring};
  const Contained holder{[&](const Line& parent) {
    shared.ring.lock_holder = shared.control.stripes[0].holder = own_process();
    const FileHandle table = announcement_file();
    enable_announcements();
    claim_announcement();
    *detail::announcement = 1;
    tell(parent, table);
    parent.hear();
  }};
  const Neighbor neighbor{hear<FileHandle>(holder.line())};
  holder.stop();
  shared.control.mode = AtomicControl::switched;
  std::array waits{
      std::async(std::launch::async, [&] { neighbor.wait_until_quiet(); }),
      std::async(std::launch::async,
                 [&] {
                   for (shm::RingWriter writer{shared.ring}; !writer.try_write({});) {
                     std::this_thread::yield();
                   }
                 }),
      std::async(std::launch::async, [&] {
        std::byte byte{};
        AtomicDomain{shared.control, {}}.compare_swap(&byte, 0, 1, &byte, &byte, &byte);
      })};
  for (const auto& wait : waits) {
    EXPECT_EQ(wait.wait_for(50ms), std::future_status::timeout);
  }
  holder.kill();
  for (const auto& wait : waits) {
    EXPECT_EQ(wait.wait_for(30s), std::future_status::ready);
  }
}

} // namespace
} // namespace farside::test
