#pragma once

// Memory without a name: a memfd that other processes of the same user open by its FileHandle while
// its maker holds it open. Nothing outlives the processes, however they end.

#include "core/os/descriptor.hpp"
#include "memory/file_handle.hpp"

#include <cstddef>
#include <cstdint>
#include <span>

namespace farside {

std::size_t page_size() noexcept;

/// The most that a shared file can hold: `ulimit -f` applies to these too.
std::size_t file_size_limit() noexcept;
/// A sparse file of `bytes`, private to the user.
Descriptor create_shared_file(const char* label, std::size_t bytes);
/// Makes it longer. The new part is sparse too.
void extend(const Descriptor& file, std::size_t bytes);
/// Commits the pages now, so that touching them cannot raise SIGBUS. Throws `out_of_memory`.
void reserve(const Descriptor& file, std::size_t offset, std::size_t bytes);
/// Gives whole pages of a Mapping back to the system, unless they are locked. This takes addresses
/// and not a file, because registration caches see madvise but not a hole punched in the file, and
/// would go on sending from the old pages.
void discard(std::span<std::byte> pages) noexcept;
/// Throws `out_of_memory`, with both figures, if `bytes` exceeds what the machine or the cgroup
/// has left. Reserving that much would wake the OOM killer.
void check_memory_available(std::size_t bytes);

/// A shared, writable mapping. It stays valid after the file is closed.
class Mapping {
public:
  Mapping() = default;
  /// `offset` need not be a page's. `alignment`, a power of two, applies to the first page.
  Mapping(const Descriptor& file, std::size_t offset, std::size_t bytes, std::size_t alignment = 1);
  /// Ordinary private memory, which takes pages as they are touched.
  static Mapping unshared(std::size_t bytes, std::size_t alignment = 1);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  /// Puts private, untouched pages in the place of the shared ones, at the same addresses. Once it
  /// returns true, no thread of this process can write to the file through this mapping.
  [[nodiscard]] bool disconnect() const noexcept;
  /// Shows the first `bytes` of another file from `offset` on, which is a page's.
  void overlay(std::size_t offset, const Descriptor& file, std::size_t bytes) const;
  /// Forgets it without unmapping it.
  void release() noexcept { bytes_ = {}; }

private:
  Mapping(int flags, int fd, std::size_t offset, std::size_t bytes, std::size_t alignment);

  std::span<std::byte> bytes_;
};

} // namespace farside
