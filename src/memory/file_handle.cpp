#include "memory/file_handle.hpp"

#include "core/os/proc.hpp"
#include "core/text.hpp"
#include "memory/file_server.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <optional>

namespace farside {
namespace {

using ProcPath = std::array<char, 48>;

std::optional<ProcPath> path_of(const FileHandle& handle) noexcept {
  ProcPath path{};
  if (handle.owner == own_process()) {
    (void)std::snprintf(path.data(), path.size(), "/proc/self/fd/%d", handle.fd);
  } else if (const auto pid = pid_in_proc(handle.owner)) {
    (void)std::snprintf(path.data(), path.size(), "/proc/%d/fd/%d", *pid, handle.fd);
  } else {
    return std::nullopt;
  }
  return path;
}

bool is_file_of(const FileHandle& handle, const Descriptor& file) noexcept {
  struct stat status {};
  return ::fstat(file.get(), &status) == 0 && status.st_ino == handle.inode;
}

bool has_server_in_reach(const FileHandle& handle) noexcept {
  return handle.secret != 0 && handle.network == network_namespace();
}

const char* advice_on_opening(int number) noexcept {
  switch (number) {
  case EMFILE: return "; raise the limit with ulimit -n";
  case EACCES:
  case EPERM:
    return "; ranks share memory if they belong to one user, and either may look into each other's "
           "/proc or are in one network namespace";
  default: return "";
  }
}

} // namespace

FileHandle handle_of(const Descriptor& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) {
    fail(ErrorCode::system, "cannot examine descriptor ", file.get(), ": ", errno_text(errno));
  }
  FileHandle handle{.owner = own_process(), .inode = status.st_ino, .fd = file.get()};
  FileServer::sign(handle);
  return handle;
}

Descriptor open_through_proc(const FileHandle& handle, int flags) noexcept {
  const auto path = path_of(handle);
  if (!path) {
    errno = EACCES;
    return {};
  }
  // By now the number may stand for a terminal or a named pipe, which must not catch us.
  Descriptor file{::open(path->data(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)};
  if (file && !is_file_of(handle, file)) {
    file = {};
    errno = ENOENT;
  }
  return file;
}

Descriptor open_handle(const FileHandle& handle, int flags) {
  Descriptor file = open_through_proc(handle, flags);
  if (file) {
    return file;
  }
  int number = errno;
  if (number != EMFILE && number != ENFILE && has_server_in_reach(handle)) {
    number = FileServer::fetch(handle, flags, file);
    if (number == 0 && is_file_of(handle, file)) {
      return file;
    }
  }
  const std::int32_t pid = shown_pid(handle.owner);
  if (number == 0 || number == ENOENT || is_gone(handle)) {
    fail(ErrorCode::peer_failed, "process ", pid, " has ended, or no longer holds descriptor ",
         handle.fd);
  }
  fail(ErrorCode::system, "cannot open descriptor ", handle.fd, " of process ", pid, ": ",
       errno_text(number), advice_on_opening(number));
}

bool is_gone(const FileHandle& handle) noexcept {
  if (const auto path = path_of(handle)) {
    struct stat status {};
    if (::stat(path->data(), &status) == 0) {
      return status.st_ino != handle.inode;
    }
    // The files of an ending process pass to root, so a refusal can mean either.
    if (errno == ENOENT || errno == ESRCH || life_of(shown_pid(handle.owner)) != Life::running) {
      return true;
    }
  }
  return has_server_in_reach(handle) && FileServer::has_stopped(handle.owner);
}

bool has_ended(ProcessId process) noexcept {
  if (process == own_process()) {
    return false;
  }
  if (const auto pid = pid_in_proc(process)) {
    return life_of(*pid) == Life::ended;
  }
  // The kernel closes a process's socket only when its last thread has left the program.
  return FileServer::has_stopped(process);
}

} // namespace farside
