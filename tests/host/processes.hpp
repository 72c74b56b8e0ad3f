#pragma once

// Other processes, and what the kernel tells about this one.

#include "core/bytes.hpp"
#include "core/os/descriptor.hpp"
#include "support/eventually.hpp"

#include <gtest/gtest.h>

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>

namespace farside::test {

/// One end of a connection between a test and its Child.
class Line {
public:
  explicit Line(Descriptor socket = {}) : socket_{std::move(socket)} {}

  void tell(ByteSpan message = {}) const {
    const Bytes framed = ByteWriter{}.bytes(message).take();
    EXPECT_EQ(send(socket_.get(), framed.data(), framed.size(), MSG_NOSIGNAL), std::ssize(framed));
  }
  /// Throws if the other end has closed.
  Bytes hear() const {
    Bytes framed(4096);
    const ssize_t got = recv(socket_.get(), framed.data(), framed.size(), 0);
    return ByteReader{std::span{framed}.first(got > 0 ? std::size_t(got) : 0)}.copy();
  }

private:
  Descriptor socket_;
};

/// A forked process that runs `work`. It never outlives the test.
class Child {
public:
  explicit Child(const std::function<void(const Line& parent)>& work) {
    std::array<int, 2> pair{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()), 0);
    line = Line{Descriptor{pair[0]}};
    const Line parent{Descriptor{pair[1]}};
    (void)std::fflush(nullptr);
    if ((pid_ = fork()) == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      line = Line{};
      EXPECT_NO_THROW(work(parent));
      (void)std::fflush(nullptr);
      _exit(testing::Test::HasFailure() ? 1 : 0);
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      waitpid(pid_, nullptr, 0);
    }
  }

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Leaves it unreaped, as a launcher may.
  void kill() const { signal(SIGKILL, WEXITED); }
  void stop() const { signal(SIGSTOP, WSTOPPED); }
  /// Waits for `work` to end. True if its expectations held.
  bool succeeds() {
    int status = -1;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status == 0;
  }

  Line line;

private:
  void signal(int number, int awaited) const {
    ::kill(pid_, number);
    siginfo_t info{};
    waitid(P_PID, id_t(pid_), &info, awaited | WNOWAIT);
  }

  pid_t pid_ = 0;
};

/// For expectations that need a process whose limits or privileges they may spoil.
inline void in_child(const std::function<void()>& work) {
  EXPECT_TRUE(Child{[&](const Line&) { work(); }}.succeeds());
}

/// Root may open and attach to anything, which hides the refusals that users meet.
inline void become_ordinary_user() {
  constexpr uid_t nobody = 65534;
  if (geteuid() == 0 && setuid(nobody) == 0) {
    prctl(PR_SET_DUMPABLE, 1);
  }
}

/// While it lives, this process can open nothing.
class NoDescriptors {
public:
  NoDescriptors() {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit none{0, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  }
  NoDescriptors(const NoDescriptors&) = delete;
  NoDescriptors& operator=(const NoDescriptors&) = delete;
  ~NoDescriptors() { setrlimit(RLIMIT_NOFILE, &before_); }

private:
  rlimit before_{};
};

inline std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

inline struct stat status_of(const Descriptor& file) {
  struct stat status {};
  EXPECT_EQ(fstat(file.get(), &status), 0);
  return status;
}

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

inline std::size_t committed(const Descriptor& file) {
  return std::size_t(status_of(file).st_blocks) * 512;
}

} // namespace farside::test
