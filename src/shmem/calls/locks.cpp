// Mellor-Crummey and Scott's queue: first come, first served, and each PE waits on its own memory.

#include "shmem/calls/locks.hpp"

#include "core/front_end/calls.hpp"
#include "shmem/calls/waits.hpp"
#include "shmem/job/job.hpp"

namespace farside::shmem {
namespace {

/// One half of the program's variable is the queue's tail, on one PE alone: the lock's home. The
/// other is each PE's link, in which its successor enters itself and its predecessor sets
/// `granted`. A PE is named by its number plus one.
class QueueLock {
public:
  explicit QueueLock(long* variable)
      : job_{job()}, offset_{aligned_offset_of(variable, sizeof(long), sizeof(long))},
        link_{reinterpret_cast<std::uint32_t*>(variable)[1]} {}

  void set(const char* call) const {
    job_.heap.wait_until([this] { return try_engage(true); });
    if (const std::uint32_t before = view_.swap(own_name(), tail())) {
      view_.accumulate(sum, own_name(), link_of(before));
      detail::wait_in_queue(job_.heap, call, tail().rank, link_of(before).rank,
                            [this] { return (link_.load() & granted) != 0; });
    }
    show_order_with_server();
  }

  [[nodiscard]] bool try_set() const {
    if (try_engage(false)) {
      if (view_.compare_swap(0, own_name(), tail()) == 0) {
        show_order_with_server();
        return true;
      }
      disengage();
    }
    keep_going();
    return false;
  }

  /// It waits for the home's answer, or a PE that heard of the release next could find the lock
  /// set.
  void clear() const {
    if (const std::scoped_lock lock{job_.locks.mutex}; !job_.locks.threads.contains(offset_)) {
      fail(ErrorCode::synchronization, "this PE does not hold the lock");
    }
    complete(default_context);
    show_order_with_server();
    const bool is_last =
        (link_.load() & ~granted) == 0 && view_.compare_swap(own_name(), 0, tail()) == own_name();
    const std::uint32_t next = is_last ? 0 : await_successor();
    link_.store(0); // both neighbours are done with it
    if (next != 0) {
      view_.accumulate(sum, granted, link_of(next));
      view_.flush(link_of(next).rank);
    }
    disengage();
  }

private:
  static constexpr std::uint32_t granted = 1U << 31;

  [[nodiscard]] std::uint32_t own_name() const noexcept {
    return static_cast<std::uint32_t>(job_.world.rank()) + 1;
  }
  /// Spread by a hash, since the locks of an array are evenly spaced.
  [[nodiscard]] Location tail() const noexcept {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::uint64_t fraction = offset_ / sizeof(long) * golden_ratio >> 32;
    return {static_cast<int>(fraction * default_context.size >> 32), offset_ / sizeof granted};
  }
  [[nodiscard]] Location link_of(std::uint32_t name) const {
    if (name > default_context.size) {
      fail(ErrorCode::invalid_argument, "the lock's variable did not start as 0 on every PE");
    }
    return {static_cast<int>(name - 1), offset_ / sizeof granted + 1};
  }

  /// Until it has entered its name, which is returned.
  [[nodiscard]] std::uint32_t await_successor() const {
    std::uint32_t name = 0;
    job_.heap.wait_until([this, &name] { return (name = link_.load() & ~granted) != 0; });
    return name;
  }

  /// A PE has one link, so its threads take turns.
  [[nodiscard]] bool try_engage(bool would_wait) const {
    const std::scoped_lock lock{job_.locks.mutex};
    const auto [entry, is_new] =
        job_.locks.threads.try_emplace(offset_, std::this_thread::get_id());
    if (!is_new && would_wait && entry->second == std::this_thread::get_id()) {
      fail(ErrorCode::synchronization, "this PE holds the lock already");
    }
    return is_new;
  }
  void disengage() const {
    const std::scoped_lock lock{job_.locks.mutex};
    job_.locks.threads.erase(offset_);
  }

  Job& job_;
  View<std::uint32_t> view_{default_context.view};
  std::uint64_t offset_;
  std::atomic_ref<std::uint32_t> link_;
};

} // namespace

void set_lock(long* lock, const char* call) noexcept {
  or_end(call, [=] { QueueLock{lock}.set(call); });
}

int test_lock(long* lock, const char* call) noexcept {
  return or_end(call, [lock] { return QueueLock{lock}.try_set() ? 0 : 1; });
}

void clear_lock(long* lock, const char* call) noexcept {
  or_end(call, [lock] { QueueLock{lock}.clear(); });
}

} // namespace farside::shmem
