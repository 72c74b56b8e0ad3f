#pragma once

#include <sys/ioctl.h>
#include <sys/stat.h>

#include <chrono>
#include <thread>

namespace farside {

/// If `descriptor` is a pipe, waits for it to be empty, and returns false after a second. MPICH's
/// launcher drops what it has not read from a rank when it hears of an abort.
inline bool await_reader(int descriptor) noexcept {
  using namespace std::chrono_literals;
  struct stat status {};
  if (::fstat(descriptor, &status) != 0 || !S_ISFIFO(status.st_mode)) {
    return true;
  }
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  for (int unread = 0; ::ioctl(descriptor, FIONREAD, &unread) == 0 && unread != 0;) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(100us);
  }
  return true;
}

} // namespace farside
