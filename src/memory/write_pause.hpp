#pragma once

#include <csignal>
#include <cstddef>
#include <span>

namespace farside {

/// While it lives, the process's other threads wait if they store to some pages, so that those can
/// be copied and replaced without losing a store. There is one at a time, and its own thread must
/// not store there.
///
/// The pages are read-only meanwhile, and a handler of SIGSEGV does the waiting. So a system call
/// that writes there fails, and a thread that has blocked the signal dies. In a process with one
/// thread it only holds signals back.
class WritePause {
public:
  explicit WritePause(std::span<std::byte> pages) noexcept;
  WritePause(const WritePause&) = delete;
  WritePause& operator=(const WritePause&) = delete;
  ~WritePause();

private:
  std::span<std::byte> protected_;
  sigset_t mask_{};
};

} // namespace farside
