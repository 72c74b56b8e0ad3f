#include "memory/fork_copy.hpp"

#include "core/text.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <exception>

namespace farside {
namespace {

/// Calls `visit(first, end)` for the parts of a file's range that hold data. Pages that are
/// reserved but untouched count as holes.
template <class Visit> void for_data_in(const Descriptor& file, off_t at, off_t end, Visit visit) {
  while (at < end) {
    const off_t first = ::lseek(file.get(), at, SEEK_DATA);
    if (first >= end || (first < 0 && errno == ENXIO)) {
      return;
    }
    at = first < 0 ? first : std::min(::lseek(file.get(), first, SEEK_HOLE), end);
    if (at < 0) {
      fail(ErrorCode::system, "cannot search shared memory: ", errno_text(errno));
    }
    visit(first, at);
  }
}

Mapping private_copy(const Descriptor& file, off_t offset, std::size_t bytes) {
  const off_t end = offset + static_cast<off_t>(bytes);
  std::size_t needed = 0;
  for_data_in(file, offset, end,
              [&](off_t from, off_t to) { needed += static_cast<std::size_t>(to - from); });
  check_memory_available(needed);
  Mapping copy = Mapping::unshared(bytes);
  // From the file, since other processes write to the mapping, and a card's library may guard it.
  for_data_in(file, offset, end, [&](off_t from, off_t to) {
    while (from < to) {
      const ssize_t got = ::pread(file.get(), copy.data() + (from - offset),
                                  static_cast<std::size_t>(to - from), from);
      if (got == 0 || (got < 0 && errno != EINTR)) {
        fail(ErrorCode::system, "cannot read shared memory: ", errno_text(errno));
      }
      from += std::max<ssize_t>(got, 0);
    }
  });
  return copy;
}

} // namespace

ForkCopy::ForkCopy(const Descriptor& file, std::size_t offset, std::span<std::byte> mapped) noexcept
    : original_{mapped} {
  try {
    copy_ = private_copy(file, static_cast<off_t>(offset), mapped.size());
  } catch (const std::exception&) {
    copy_ = {}; // a fork cannot be refused from here, and a child that execs needs no copy
  }
}

bool ForkCopy::replace_original() noexcept {
  // Raw calls, past the hooks of registration caches: those take locks that a thread of the parent
  // may have held, and a child cannot use its parent's registrations anyway.
  if (copy_.data() != nullptr && ::syscall(SYS_mremap, copy_.data(), copy_.size(), copy_.size(),
                                           MREMAP_MAYMOVE | MREMAP_FIXED, original_.data()) != -1) {
    copy_.release();
    return true;
  }
  ::syscall(SYS_mmap, original_.data(), original_.size(), PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, off_t{0});
  return false;
}

} // namespace farside
