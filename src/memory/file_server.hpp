#pragma once

#include "memory/file_handle.hpp"

namespace farside {

/// While one lives, a thread passes this process's descriptors to those who cannot open them
/// through /proc. It sleeps on an abstract Unix socket named after the process. Any user can write
/// to that, so it answers only those who know the secret, which travels in the handles.
///
/// All of a process's instances share one socket and one thread. A forked child has neither.
class FileServer {
public:
  /// Throws `system`.
  FileServer();
  FileServer(const FileServer&) = delete;
  FileServer& operator=(const FileServer&) = delete;
  ~FileServer();

  /// Adds what others need to ask this process for the file, if it runs a server.
  static void sign(FileHandle& handle) noexcept;

  /// Asks the owner's server for `file`. Returns 0 or the error's number: ENOENT if the server or
  /// the file is gone, and with O_NONBLOCK ETIMEDOUT if the answer is late.
  static int fetch(const FileHandle& handle, int flags, Descriptor& file) noexcept;
  /// Has the owner's server write a byte to its pipe, and waits for no answer. Returns as `fetch`.
  /// Like `has_stopped`, it needs no free descriptor in a process that runs a server itself.
  static int write_byte(const FileHandle& pipe) noexcept;
  static bool has_stopped(ProcessId owner) noexcept;

private:
  ProcessId process_ = own_process();
};

} // namespace farside
