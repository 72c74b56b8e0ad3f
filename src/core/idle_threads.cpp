#include "core/idle_threads.hpp"

#include "core/os/proc.hpp"
#include "core/sanitizer.hpp"
#include "core/text.hpp"

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <memory>

namespace farside {
namespace {

/// `line` has the number of a thread's system call and then its arguments, or says "running".
bool is_idle_call(std::string_view line) {
  const std::vector<std::string_view> words = split(line, ' ');
  if (words.size() < 5) {
    return false;
  }
  const auto is_zero = [&](std::size_t argument) { return words[argument] == "0x0"; };
  switch (leading_number(words.front()).value_or(UINT64_MAX)) {
  case SYS_futex: return is_zero(4); // the time limit
#ifdef SYS_poll                      // newer architectures have only the later forms
  case SYS_select: return !is_zero(1);
  case SYS_poll: return !is_zero(2);
  case SYS_epoll_wait: return true;
#endif
  case SYS_pselect6: return !is_zero(1); // with no descriptors, these are ways to sleep
  case SYS_ppoll: return !is_zero(2);
#ifdef SYS_epoll_pwait2
  case SYS_epoll_pwait2:
#endif
  case SYS_epoll_pwait:
  case SYS_accept:
  case SYS_accept4: return true;
  default: return false;
  }
}

} // namespace

bool other_threads_are_idle() {
  const auto close = [](DIR* folder) { ::closedir(folder); };
  const std::unique_ptr<DIR, decltype(close)> threads{::opendir("/proc/self/task"), close};
  if (!threads) {
    return false;
  }
  // The caller is found by what it does, since /proc may number threads in another namespace.
  const std::string program = read_text("/proc/self/comm"); // which its threads inherit
  int at_work = 0;
  while (const dirent* const entry = ::readdir(threads.get())) {
    const std::string thread = text("/proc/self/task/", entry->d_name);
    const std::string name = read_text(thread + "/comm");
    if (entry->d_name[0] != '.' && (name == program || !name.starts_with("farside-")) &&
        !is_idle_call(read_text(thread + "/syscall"))) {
      ++at_work;
    }
  }
  return at_work <= (under_thread_sanitizer ? 2 : 1); // the sanitizer has a thread that naps
}

} // namespace farside
