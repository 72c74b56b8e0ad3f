#include "memory/globals.hpp"

#include "core/align.hpp"
#include "core/os/executable.hpp"
#include "core/text.hpp"
#include "memory/fork_copy.hpp"
#include "memory/write_pause.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace farside {
namespace {

/// One writable segment of the executable, in whole pages.
struct DataSegment {
  GlobalPages pages;
  std::size_t loaded; ///< the bytes that come from the executable's file; the rest is `.bss`
  std::optional<ForkCopy> for_child = std::nullopt; ///< during a fork
};

std::vector<DataSegment> find_pieces() {
  const Executable executable = this_executable();
  const auto& headers = executable.headers;
  const auto relro = std::ranges::find(headers, ElfW(Word){PT_GNU_RELRO}, &ElfW(Phdr)::p_type);

  std::vector<DataSegment> pieces;
  std::uint64_t offset = 0;
  for (const auto& header : headers) {
    std::uint64_t first = align_down(header.p_vaddr, page_size());
    const std::uint64_t end = align_up(header.p_vaddr + header.p_memsz, page_size());
    if (relro != headers.end() && relro->p_vaddr >= first && relro->p_vaddr < end) {
      first = align_down(relro->p_vaddr + relro->p_memsz, page_size()); // read-only by now
    }
    if (header.p_type == PT_LOAD && (header.p_flags & PF_W) != 0 && first < end) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number
      auto* const memory = reinterpret_cast<std::byte*>(executable.base + first);
      pieces.push_back({{{memory, end - first}, offset},
                        std::max(header.p_vaddr + header.p_filesz, first) - first});
      offset += end - first;
    }
  }
  return pieces;
}

// The next two read the gaps between variables, which sanitizers guard. Hence the raw calls too.

__attribute__((no_sanitize("address", "thread"))) bool is_blank(const std::byte* page) noexcept {
  using Word [[gnu::may_alias]] = std::uint64_t;
  const auto* const words = reinterpret_cast<const Word*>(page);
  const std::size_t count = page_size() / sizeof(Word);
  std::size_t index = 0;
  while (index < count && words[index] == 0) {
    ++index;
  }
  return index == count;
}

/// Copies the pages that hold anything, and reads none of `.bss` that was never touched. Allocates
/// nothing, since the allocator's own state may be among the variables. Returns an errno.
int copy_piece(const DataSegment& piece, const Descriptor& file,
               const Descriptor& page_map) noexcept {
  constexpr std::uint64_t present_or_swapped = std::uint64_t{3} << 62;
  const std::size_t page = page_size();
  std::array<std::uint64_t, 1024> states{};
  const auto [memory, offset] = piece.pages;
  for (std::size_t at = 0; at < memory.size(); at += page) {
    const std::size_t index = at / page % states.size();
    const std::uint64_t number = reinterpret_cast<std::uintptr_t>(&memory[at]) / page;
    if (index == 0 && ::syscall(SYS_pread64, page_map.get(), states.data(), sizeof states,
                                number * sizeof states[0]) != long{sizeof states}) {
      states.fill(present_or_swapped); // as for a process that may not be traced
    }
    if ((at < piece.loaded || (states[index] & present_or_swapped) != 0) &&
        !is_blank(&memory[at]) &&
        ::syscall(SYS_pwrite64, file.get(), &memory[at], page, offset + at) < 0) {
      return errno;
    }
  }
  return 0;
}

class Globals {
public:
  Globals() : pieces_{find_pieces()} {}

  void share() {
    if (file_) {
      return;
    }
    Descriptor file = create_shared_file("farside-globals", bytes());
    const Descriptor page_map{::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
    int error = 0;
    for (auto piece = pieces_.begin(); piece != pieces_.end() && error == 0; ++piece) {
      const auto [memory, offset] = piece->pages;
      const WritePause pause{memory};
      error = copy_piece(*piece, file, page_map);
      if (error == 0 &&
          ::mmap(memory.data(), memory.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                 file.get(), static_cast<off_t>(offset)) == MAP_FAILED) {
        error = errno;
      }
      if (error == 0) {
        piece->loaded = memory.size(); // should a later piece fail, and this be tried again
      }
    }
    if (error != 0) {
      fail(ErrorCode::out_of_memory,
           "cannot move the global variables to shared memory: ", errno_text(error));
    }
    file_ = std::move(file);
  }

  [[nodiscard]] const Descriptor& file() const noexcept { return file_; }
  [[nodiscard]] std::uint64_t bytes() const noexcept {
    return pieces_.empty() ? 0 : pieces_.back().pages.offset + pieces_.back().pages.memory.size();
  }
  [[nodiscard]] std::vector<GlobalPages> pages() const {
    std::vector<GlobalPages> all(pieces_.size());
    std::ranges::transform(pieces_, all.begin(), &DataSegment::pages);
    return all;
  }

  void copy_for_child() noexcept {
    for (DataSegment& piece : pieces_) {
      piece.for_child.emplace(file_, piece.pages.offset, piece.pages.memory);
    }
  }
  void go_on_as_parent() noexcept {
    for (DataSegment& piece : pieces_) {
      piece.for_child.reset();
    }
  }
  void go_on_as_child() noexcept {
    for (DataSegment& piece : pieces_) {
      if (!piece.for_child || !piece.for_child->replace_original()) {
        // Even `stderr` may be among what is gone.
        constexpr std::string_view words = "farside: there was no room to copy the global "
                                           "variables for a forked child; use posix_spawn\n";
        ::syscall(SYS_write, STDERR_FILENO, words.data(), words.size());
        ::_exit(EXIT_FAILURE);
      }
      piece.for_child.reset();
      piece.loaded = 0; // all of it is anonymous memory now
    }
    file_ = {};
  }

private:
  std::vector<DataSegment> pieces_;
  Descriptor file_;
};

// Never destroyed, since a destructor may fork.
constinit std::mutex globals_mutex;
constinit Globals* the_globals = nullptr;

void if_shared(void (Globals::*step)()) noexcept {
  if (the_globals != nullptr && the_globals->file()) {
    (the_globals->*step)();
  }
}

// At load time, so that the program's own handlers run before the copy is made and after it is in
// place.
[[maybe_unused]] const int copies_globals_at_fork = pthread_atfork(
    [] {
      globals_mutex.lock();
      if_shared(&Globals::copy_for_child);
    },
    [] {
      if_shared(&Globals::go_on_as_parent);
      globals_mutex.unlock();
    },
    [] {
      if_shared(&Globals::go_on_as_child);
      globals_mutex.unlock();
    });

} // namespace

void share_globals() {
  const std::scoped_lock lock{globals_mutex};
  if (the_globals == nullptr) {
    the_globals = new Globals;
  }
  the_globals->share();
}

GlobalsFile globals_file() {
  share_globals(); // after which nothing changes in this process
  return {handle_of(the_globals->file()), the_globals->bytes(), the_globals->pages()};
}

} // namespace farside
