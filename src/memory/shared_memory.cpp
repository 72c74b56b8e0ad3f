#include "memory/shared_memory.hpp"

#include "core/align.hpp"
#include "core/text.hpp"
#include "memory/headroom.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <memory>
#include <utility>

namespace farside {
namespace {

/// More than any address space holds, and small enough that sums of two cannot overflow.
constexpr std::size_t largest_size = std::size_t{1} << 62;

ErrorCode code_of(int number) noexcept {
  const bool shortage = number == ENOMEM || number == ENOSPC || number == EFBIG;
  return shortage ? ErrorCode::out_of_memory : ErrorCode::system;
}

/// A bounded piece at a time, since a signal makes the kernel undo the whole call: under a
/// profiler's timer one large call would never finish.
int allocate_pages(const Descriptor& file, std::size_t offset, std::size_t bytes) noexcept {
  std::size_t piece = std::size_t{64} << 20;
  while (bytes > 0) {
    const std::size_t now = std::min(bytes, piece);
    if (::fallocate(file.get(), 0, static_cast<off_t>(offset), static_cast<off_t>(now)) == 0) {
      offset += now;
      bytes -= now;
    } else if (errno == EINTR) {
      piece = std::max(now / 2, page_size());
    } else {
      return errno;
    }
  }
  return 0;
}

/// Unmaps every page that the range touches.
void unmap(std::byte* first, std::size_t bytes) noexcept {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(first) % page_size();
  if (bytes > 0) {
    ::munmap(first - lead, lead + bytes);
  }
}

/// Address space for `bytes` at a multiple of `alignment`, or null.
std::byte* aligned_space(std::size_t bytes, std::size_t alignment) noexcept {
  void* wide = ::mmap(nullptr, bytes + alignment, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (wide == MAP_FAILED) {
    return nullptr;
  }
  const auto address = reinterpret_cast<std::uintptr_t>(wide);
  const std::size_t lead = align_up(address, alignment) - address;
  std::byte* space = static_cast<std::byte*>(wide) + lead;
  unmap(space - lead, lead);
  unmap(space + bytes, alignment - lead);
  return space;
}

/// Keeps the first gauge that could read the mounts, which takes a descriptor, and never destroys
/// it.
Headroom read_headroom() {
  static constinit std::atomic<const MemoryGauge*> kept = nullptr;
  if (const MemoryGauge* gauge = kept) {
    return gauge->read();
  }
  auto made = std::make_unique<const MemoryGauge>();
  const MemoryGauge* none = nullptr;
  return made->has_read_mounts() && kept.compare_exchange_strong(none, made.get())
             ? made.release()->read()
             : made->read();
}

[[noreturn]] void fail_to_map(std::size_t bytes, int number) {
  fail(code_of(number), "cannot map ", bytes, " bytes of shared memory: ", errno_text(number),
       number == ENOMEM ? "; see ulimit -v and vm.max_map_count" : "");
}

} // namespace

std::size_t page_size() noexcept { return static_cast<std::size_t>(::getpagesize()); }

std::size_t file_size_limit() noexcept {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) == 0 ? std::min<rlim_t>(limit.rlim_cur, largest_size)
                                                : largest_size;
}

Descriptor create_shared_file(const char* label, std::size_t bytes) {
  Descriptor file{::memfd_create(label, MFD_CLOEXEC)};
  if (!file || ::fchmod(file.get(), S_IRUSR | S_IWUSR) != 0) {
    const int number = errno;
    fail(code_of(number), "cannot create shared memory: ", errno_text(number),
         number == EMFILE ? "; raise the limit with ulimit -n" : "");
  }
  extend(file, bytes);
  return file;
}

void extend(const Descriptor& file, std::size_t bytes) {
  if (bytes > largest_size) {
    fail(ErrorCode::out_of_memory, bytes, " bytes of shared memory are more than any machine has");
  }
  // Past this limit the kernel would kill the process with SIGXFSZ.
  if (const std::size_t limit = file_size_limit(); bytes > limit) {
    fail(ErrorCode::out_of_memory, bytes, " bytes of shared memory exceed the file size limit of ",
         limit, " bytes; raise it with ulimit -f");
  }
  if (::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) {
    const int number = errno;
    fail(code_of(number), "cannot size shared memory to ", bytes, " bytes: ", errno_text(number));
  }
}

void reserve(const Descriptor& file, std::size_t offset, std::size_t bytes) {
  if (const int number = allocate_pages(file, offset, bytes); number != 0) {
    fail(code_of(number), "cannot reserve ", bytes,
         " bytes of shared memory: ", errno_text(number));
  }
}

void discard(std::span<std::byte> pages) noexcept {
  // The first is refused for private memory, and the second frees nothing in a file.
  if (::madvise(pages.data(), pages.size(), MADV_REMOVE) != 0) {
    (void)::madvise(pages.data(), pages.size(), MADV_DONTNEED);
  }
}

void check_memory_available(std::size_t bytes) {
  // Asking costs more than a small segment does, and a process that near its limit is lost anyway.
  if (bytes < std::size_t{1} << 20) {
    return;
  }
  if (const Headroom headroom = read_headroom(); bytes > headroom.bytes) {
    fail(ErrorCode::out_of_memory, bytes, " bytes are needed, but ", headroom.limiter, " has only ",
         headroom.bytes, " bytes left; ask for less, or place fewer ranks on a host");
  }
}

Mapping::Mapping(const Descriptor& file, std::size_t offset, std::size_t bytes,
                 std::size_t alignment)
    : Mapping{MAP_SHARED, file.get(), offset, bytes, alignment} {}

Mapping Mapping::unshared(std::size_t bytes, std::size_t alignment) {
  return {MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0, bytes, alignment};
}

Mapping::Mapping(int flags, int fd, std::size_t offset, std::size_t bytes, std::size_t alignment) {
  if (bytes == 0) {
    return;
  }
  if (bytes > largest_size || alignment > largest_size) {
    fail_to_map(bytes, ENOMEM);
  }
  const std::size_t lead = offset % page_size();
  const std::size_t length = align_up(lead + bytes, page_size());
  std::byte* space = nullptr;
  if (alignment > page_size() && (space = aligned_space(length, alignment)) == nullptr) {
    fail_to_map(bytes, errno);
  }
  void* first =
      ::mmap(space, length, PROT_READ | PROT_WRITE, space != nullptr ? flags | MAP_FIXED : flags,
             fd, static_cast<off_t>(offset - lead));
  if (first == MAP_FAILED) {
    const int number = errno;
    unmap(space, space != nullptr ? length : 0);
    fail_to_map(bytes, number);
  }
  bytes_ = {static_cast<std::byte*>(first) + lead, bytes};
}

Mapping::Mapping(Mapping&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  Mapping old{std::move(other)};
  std::swap(bytes_, old.bytes_);
  return *this;
}

bool Mapping::disconnect() const noexcept {
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(data()) % page_size();
  return size() == 0 ||
         ::mmap(data() - lead, lead + size(), PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

void Mapping::overlay(std::size_t offset, const Descriptor& file, std::size_t bytes) const {
  if (::mmap(data() + offset, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
             0) == MAP_FAILED) {
    fail_to_map(bytes, errno);
  }
}

Mapping::~Mapping() { unmap(data(), size()); }

} // namespace farside
