#pragma once

// How a process opens a file that another one of the host holds and that has no name: through
// /proc where that is allowed, and otherwise, as between containers, by asking its FileServer.

#include "core/os/descriptor.hpp"
#include "core/os/process_id.hpp"

#include <cstdint>

namespace farside {

/// Names one of this process's descriptors to another process of the host.
struct FileHandle {
  ProcessId owner = ProcessId::none;
  std::uint64_t inode = 0;  ///< tells the file from a later one with the same descriptor
  std::uint64_t secret = 0; ///< what the owner's server asks for; 0 if it ran none
  std::int32_t fd = -1;
  std::uint32_t network = 0; ///< the namespace in which that server can be reached

  friend bool operator==(const FileHandle&, const FileHandle&) = default;
};

FileHandle handle_of(const Descriptor& file);

/// Opens with `flags` and O_CLOEXEC. Throws `peer_failed` if the process or the file is gone, and
/// `system` for any other cause. An owner that must be asked and is stopped keeps this waiting,
/// or with O_NONBLOCK makes it fail.
Descriptor open_handle(const FileHandle& handle, int flags);
/// The same through /proc alone. Empty, with errno set, if that fails.
Descriptor open_through_proc(const FileHandle& handle, int flags) noexcept;

/// Whether the process has ended or closed the file; for one that /proc hides, whether it has ended
/// or stopped its server. Needs no free descriptor.
bool is_gone(const FileHandle& handle) noexcept;

/// Whether it will never touch shared memory again. A stopped process has not ended. One that
/// /proc hides counts as ended once its server has, which outlasts all its windows.
bool has_ended(ProcessId process) noexcept;

} // namespace farside
