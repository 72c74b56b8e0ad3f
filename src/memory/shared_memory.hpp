#pragma once

// Memory without a name: a memfd that other processes of the same user open through /proc while
// its maker holds it open. Nothing outlives the processes, however they end.

#include "core/os/descriptor.hpp"

#include <cstddef>
#include <cstdint>
#include <span>

namespace farside {

/// Names one of this process's descriptors to another process of the host.
struct FileHandle {
  std::int32_t pid = 0;
  std::int32_t fd = -1;
  std::uint64_t inode = 0; ///< tells the file from a later one with the same pid and descriptor

  friend bool operator==(const FileHandle&, const FileHandle&) = default;
};

FileHandle handle_of(const Descriptor& file);
/// Opens with `flags` and O_CLOEXEC. Throws `peer_failed` if the process or the file is gone, and
/// `system` for any other cause.
Descriptor open_handle(const FileHandle& handle, int flags);
/// Whether the process has ended or closed the file. Takes no descriptor.
bool is_gone(const FileHandle& handle);

std::size_t page_size() noexcept;

/// A sparse file of `bytes`, private to the user.
Descriptor create_shared_file(const char* label, std::size_t bytes);
/// Makes it longer. The new part is sparse too.
void extend(const Descriptor& file, std::size_t bytes);
/// Commits the pages now, so that touching them cannot raise SIGBUS. Throws `out_of_memory`.
void reserve(const Descriptor& file, std::size_t offset, std::size_t bytes);
/// Gives the pages back to the system. They read as zeros afterwards.
void discard(const Descriptor& file, std::size_t offset, std::size_t bytes) noexcept;
/// Throws `out_of_memory`, with both figures, if `bytes` exceeds what the machine or the cgroup
/// has left. Reserving that much would wake the OOM killer.
void check_memory_available(std::size_t bytes);

/// A shared, writable mapping. It stays valid after the file is closed.
class Mapping {
public:
  Mapping() = default;
  /// `offset` need not be a page's. `alignment`, a power of two, applies to the first page.
  Mapping(const Descriptor& file, std::size_t offset, std::size_t bytes, std::size_t alignment = 1);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }

private:
  std::span<std::byte> bytes_;
};

} // namespace farside
