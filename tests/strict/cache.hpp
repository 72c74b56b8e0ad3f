#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace strict {

/// A registration cache. Like a real one, it keeps pages pinned after their region has closed,
/// until munmap, mremap or madvise tells it otherwise. A card would go on using a page that was
/// replaced in any other way; here that is a breach.
///
/// A pipe pins the page of a few bytes of each region, and userfaultfd reports the calls. Only
/// shared memory is cached, since private pages cannot be replaced unseen. Before Linux 5.19, and
/// where userfaultfd is forbidden, nothing is.
class Cache {
public:
  Cache();
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  /// For each registration of a local buffer.
  void look_up(const std::byte* start, std::size_t size);

private:
  static constexpr std::size_t most_pins = 256;
  using Sample = std::array<std::byte, 16>;
  using Range = std::pair<std::uintptr_t, std::uintptr_t>;

  bool watch(std::uintptr_t address);
  void pin(std::uintptr_t address);
  bool is_stale(std::size_t index);
  void follow_events();
  void forget(Range range);

  pid_t process_ = getpid();
  int events_ = -1;
  int stop_ = -1;
  int page_map_ = -1;
  std::array<int, 2> pinned_{-1, -1}; ///< a pipe with a Sample for each of `pins_`
  std::array<int, 2> copied_{-1, -1}; ///< another, to look into the first without emptying it
  std::mutex mutex_;
  std::vector<std::uintptr_t> pins_; ///< 0 once forgotten
  std::vector<Range> watched_;
  std::thread thread_;
};

} // namespace strict
