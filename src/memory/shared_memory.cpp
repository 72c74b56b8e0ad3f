#include "memory/shared_memory.hpp"

#include "core/align.hpp"
#include "core/os/proc.hpp"
#include "core/text.hpp"
#include "memory/headroom.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

namespace farside {
namespace {

/// More than any address space holds, and small enough that sums of two cannot overflow.
constexpr std::size_t largest_size = std::size_t{1} << 62;

std::string path_of(const FileHandle& handle) {
  return "/proc/" + std::to_string(handle.pid) + "/fd/" + std::to_string(handle.fd);
}

ErrorCode code_of(int number) noexcept {
  const bool shortage = number == ENOMEM || number == ENOSPC || number == EFBIG;
  return shortage ? ErrorCode::out_of_memory : ErrorCode::system;
}

const char* remedy_for(int number) noexcept {
  switch (number) {
  case EMFILE: return "; raise the limit with ulimit -n";
  case EACCES:
  case EPERM: return "; the ranks of a host must belong to one user and be dumpable";
  default: return "";
  }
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

[[noreturn]] void fail_to_map(std::size_t bytes, int number) {
  fail(code_of(number), "cannot map ", bytes, " bytes of shared memory: ", errno_text(number),
       number == ENOMEM ? "; see ulimit -v and vm.max_map_count" : "");
}

} // namespace

FileHandle handle_of(const Descriptor& file) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) {
    fail(ErrorCode::system, "cannot examine descriptor ", file.get(), ": ", errno_text(errno));
  }
  return {::getpid(), file.get(), status.st_ino};
}

Descriptor open_handle(const FileHandle& handle, int flags) {
  // By now the number may stand for a terminal or a named pipe, which must not catch us.
  const std::string path = path_of(handle);
  Descriptor file{::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)};
  const int number = errno;
  struct stat status {};
  if (file && ::fstat(file.get(), &status) == 0 && status.st_ino == handle.inode) {
    return file;
  }
  if (file || is_gone(handle)) {
    fail(ErrorCode::peer_failed, "process ", handle.pid, " has ended, or no longer holds ", path);
  }
  fail(ErrorCode::system, "cannot open ", path, ": ", errno_text(number), remedy_for(number));
}

bool is_gone(const FileHandle& handle) {
  struct stat status {};
  if (::stat(path_of(handle).c_str(), &status) == 0) {
    return status.st_ino != handle.inode;
  }
  // The files of an ending process pass to root, so a refusal can mean either.
  return errno == ENOENT || errno == ESRCH || life_of(handle.pid) != Life::running;
}

std::size_t page_size() noexcept { return static_cast<std::size_t>(::getpagesize()); }

Descriptor create_shared_file(const char* label, std::size_t bytes) {
  Descriptor file{::memfd_create(label, MFD_CLOEXEC)};
  if (!file || ::fchmod(file.get(), S_IRUSR | S_IWUSR) != 0) {
    const int number = errno;
    fail(code_of(number), "cannot create shared memory: ", errno_text(number),
         number == EMFILE ? remedy_for(number) : "");
  }
  extend(file, bytes);
  return file;
}

void extend(const Descriptor& file, std::size_t bytes) {
  if (bytes > largest_size) {
    fail(ErrorCode::out_of_memory, bytes, " bytes of shared memory are more than any machine has");
  }
  // Past this limit the kernel would kill the process with SIGXFSZ.
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur) {
    fail(ErrorCode::out_of_memory, bytes, " bytes of shared memory exceed the file size limit of ",
         limit.rlim_cur, " bytes; raise it with ulimit -f");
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

void discard(const Descriptor& file, std::size_t offset, std::size_t bytes) noexcept {
  // If this fails, the pages merely stay until the file is closed.
  (void)::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                    static_cast<off_t>(offset), static_cast<off_t>(bytes));
}

void check_memory_available(std::size_t bytes) {
  // Asking costs more than a small segment does, and a process that near its limit is lost anyway.
  if (bytes < std::size_t{1} << 20) {
    return;
  }
  static const MemoryGauge& gauge = *new MemoryGauge; // still there for static destructors
  if (const Headroom headroom = gauge.read(); bytes > headroom.bytes) {
    fail(ErrorCode::out_of_memory, bytes, " bytes are needed, but ", headroom.limiter, " has only ",
         headroom.bytes, " bytes left; ask for less, or place fewer ranks on a host");
  }
}

Mapping::Mapping(const Descriptor& file, std::size_t offset, std::size_t bytes,
                 std::size_t alignment) {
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
  void* first = ::mmap(space, length, PROT_READ | PROT_WRITE,
                       space != nullptr ? MAP_SHARED | MAP_FIXED : MAP_SHARED, file.get(),
                       static_cast<off_t>(offset - lead));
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

Mapping::~Mapping() { unmap(data(), size()); }

} // namespace farside
