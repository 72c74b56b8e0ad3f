#include "cache.hpp"

#include "objects.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <limits>
#include <optional>

namespace strict {

Cache::Cache()
    : events_{static_cast<int>(
          syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY))},
      stop_{eventfd(0, EFD_CLOEXEC)}, page_map_{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)} {
  uffdio_api api{
      UFFD_API, UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP, 0};
  const auto open_pipe = [](std::array<int, 2>& ends) {
    return pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0 &&
           fcntl(ends[0], F_SETPIPE_SZ, static_cast<int>(most_pins) * getpagesize()) > 0;
  };
  if (ioctl(events_, UFFDIO_API, &api) == 0 && stop_ >= 0 && open_pipe(pinned_) &&
      open_pipe(copied_)) {
    thread_ = std::thread{[this] { follow_events(); }};
  }
}

Cache::~Cache() {
  if (thread_.joinable() && process_ == getpid()) {
    eventfd_write(stop_, 1);
    thread_.join();
  } else if (thread_.joinable()) {
    thread_.detach();
  }
  for (const int fd : {events_, stop_, page_map_, pinned_[0], pinned_[1], copied_[0], copied_[1]}) {
    close(fd);
  }
}

void Cache::look_up(const std::byte* start, std::size_t size) {
  if (!thread_.joinable() || process_ != getpid()) {
    return;
  }
  const std::lock_guard lock{mutex_};
  // Aligned, so that a sample lies in one page.
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t first = (address + sizeof(Sample) - 1) / sizeof(Sample) * sizeof(Sample);
  bool hit = false;
  for (std::size_t index = 0; index < pins_.size(); ++index) {
    if (pins_[index] >= first && pins_[index] < address + size) {
      hit = true;
      require(!is_stale(index), "a cached registration is stale: its pages were replaced by a call "
                                "that no registration cache sees");
    }
  }
  if (!hit && first < address + size && watch(first)) {
    pin(first);
  }
}

/// Watches the whole mapping, which would otherwise be split. False if it is not shared memory.
bool Cache::watch(std::uintptr_t address) {
  const auto holds = [address](Range range) {
    return range.first <= address && address < range.second;
  };
  if (std::any_of(watched_.begin(), watched_.end(), holds)) {
    return true;
  }
  // The page map rules out most memory far sooner than the list of mappings does.
  constexpr std::uint64_t has_a_file = std::uint64_t{1} << 61;
  std::uint64_t entry = 0;
  const auto page = static_cast<off_t>(address) / getpagesize();
  if (pread(page_map_, &entry, sizeof entry, page * 8) != 8 || (entry & has_a_file) == 0) {
    return false;
  }
  std::ifstream maps{"/proc/self/maps"};
  Range range;
  char dash = 0;
  for (std::string rights; maps >> std::hex >> range.first >> dash >> range.second >> rights;) {
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    // No page is ever write-protected, so this mode reports the calls and no faults.
    uffdio_register request{{range.first, range.second - range.first}, UFFDIO_REGISTER_MODE_WP, 0};
    if (holds(range) && rights.back() == 's' && ioctl(events_, UFFDIO_REGISTER, &request) == 0) {
      watched_.push_back(range);
      return true;
    }
  }
  return false;
}

void Cache::pin(std::uintptr_t address) {
  if (pins_.size() == most_pins) {
    Sample oldest;
    require(read(pinned_[0], oldest.data(), oldest.size()) > 0, "the cache cannot evict a page");
    pins_.erase(pins_.begin());
  }
  const iovec sample{std::bit_cast<void*>(address), sizeof(Sample)};
  require(vmsplice(pinned_[1], &sample, 1, SPLICE_F_NONBLOCK) > 0, "the cache cannot pin a page");
  pins_.push_back(address);
}

/// Others may be writing to the page. A stale one differs from its address and never changes.
bool Cache::is_stale(std::size_t index) {
  std::optional<Sample> before;
  for (int attempt = 0; attempt < 100; ++attempt) {
    std::array<Sample, most_pins> pinned;
    Sample now;
    const std::size_t bytes = (index + 1) * sizeof(Sample);
    // The kernel reads the address too, or ThreadSanitizer would report those writers.
    require(tee(pinned_[0], copied_[1], bytes, 0) == static_cast<ssize_t>(bytes) &&
                read(copied_[0], pinned.data(), bytes) > 0 &&
                syscall(SYS_write, copied_[1], pins_[index], sizeof now) > 0 &&
                read(copied_[0], now.data(), sizeof now) > 0,
            "the cache cannot read a pinned page");
    if (pinned[index] == now || before.value_or(pinned[index]) != pinned[index]) {
      return false;
    }
    before = pinned[index];
  }
  return true;
}

void Cache::follow_events() {
  std::array<pollfd, 2> ready{{{events_, POLLIN, 0}, {stop_, POLLIN, 0}}};
  while (poll(ready.data(), ready.size(), -1) < 0 || ready[1].revents == 0) {
    // Reading lets the calling thread go on, and its next look-up must wait for this.
    const std::lock_guard lock{mutex_};
    uffd_msg message{};
    if (read(events_, &message, sizeof message) != sizeof message) {
      continue;
    }
    const auto moved = message.arg.remap;
    const auto removed = message.arg.remove;
    forget(message.event == UFFD_EVENT_REMAP ? Range{moved.from, moved.from + moved.len}
                                             : Range{removed.start, removed.end});
  }
}

void Cache::forget(Range range) {
  std::replace_if(
      pins_.begin(), pins_.end(),
      [range](std::uintptr_t pin) { return range.first <= pin && pin < range.second; }, 0);
  std::erase_if(watched_, [range](Range each) {
    return each.first < range.second && range.first < each.second;
  });
}

} // namespace strict
