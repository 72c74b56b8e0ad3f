#include "shmem/calls/waits.hpp"

#include "shmem/job/job.hpp"

#include <cstring>
#include <random>

namespace farside::shmem {
namespace {

void check_comparison(int comparison) {
  if (comparison < SHMEM_CMP_EQ || comparison > SHMEM_CMP_LE) {
    fail(ErrorCode::invalid_argument, comparison, " is none of the SHMEM_CMP_ constants");
  }
}

template <class Integer> bool holds(Integer found, int comparison, Integer value) noexcept {
  switch (comparison) {
  case SHMEM_CMP_EQ: return found == value;
  case SHMEM_CMP_NE: return found != value;
  case SHMEM_CMP_GT: return found > value;
  case SHMEM_CMP_GE: return found >= value;
  case SHMEM_CMP_LT: return found < value;
  default: return found <= value;
  }
}

template <class Integer> Integer load(const void* variables, std::size_t index = 0) noexcept {
  return __atomic_load_n(static_cast<const Integer*>(variables) + index, __ATOMIC_ACQUIRE);
}

/// Whoever looks at a variable may have just asked for its change, even if this look finds it.
void send_requests() {
  if (!default_context.is_batching.load(std::memory_order_relaxed)) {
    default_context.view.send();
  }
}

/// One look at a set of variables.
template <class Integer> struct Look {
  const void* variables;
  const WatchSet& set;
  const std::byte* values;
  std::size_t value_stride;

  [[nodiscard]] bool is_included(std::size_t index) const noexcept {
    return set.excluded == nullptr || set.excluded[index] == 0;
  }
  [[nodiscard]] bool is_met(std::size_t index) const noexcept {
    Integer value = 0;
    std::memcpy(&value, values + index * value_stride, sizeof value);
    return holds(load<Integer>(variables, index), set.comparison, value);
  }
  [[nodiscard]] bool is_empty() const noexcept {
    std::size_t index = 0;
    while (index < set.count && !is_included(index)) {
      ++index;
    }
    return index == set.count;
  }

  /// Moves `index` past those that are met. True at the end.
  bool all_from(std::size_t& index) const noexcept {
    while (index < set.count && (!is_included(index) || is_met(index))) {
      ++index;
    }
    return index == set.count;
  }
  /// From a random place, so that repeated calls find each in the end. SIZE_MAX if none is met.
  [[nodiscard]] std::size_t any() const noexcept {
    thread_local std::minstd_rand random; // NOLINT(cert-msc*): it need not be secret
    std::size_t index = random() % set.count;
    for (std::size_t left = set.count; left != 0; --left) {
      if (is_included(index) && is_met(index)) {
        return index;
      }
      index = index + 1 == set.count ? 0 : index + 1;
    }
    return SIZE_MAX;
  }
  [[nodiscard]] std::size_t some() const noexcept {
    std::size_t found = 0;
    for (std::size_t index = 0; index < set.count; ++index) {
      if (is_included(index) && is_met(index)) {
        set.indices[found++] = index;
      }
    }
    return found;
  }
};

/// Returns whether `is_done()`, which after a wait it is.
template <class IsDone> bool settle(bool waits, IsDone is_done) {
  send_requests();
  if (waits) {
    job().heap.wait_until(std::ref(is_done));
    return true;
  }
  const bool is_met = is_done() || (keep_going(), is_done());
  show_order_with_server();
  return is_met;
}

} // namespace

void keep_going() {
  constexpr unsigned polls_per_roll_call = 1U << 14;
  thread_local unsigned polls = 0;
  const Job& running = job();
  running.heap.sync();
  if (++polls % polls_per_roll_call == 0) {
    if (const int lost = running.world.find_lost(); lost != no_rank) {
      fail(ErrorCode::peer_failed, "PE ", lost, " has ended, or cannot be reached");
    }
  }
}

template <class Integer>
Integer Watcher<Integer>::wait_until(const void* variable, int comparison, Integer value,
                                     const char* call) noexcept {
  return or_end(call, [&] {
    (void)aligned_offset_of(variable, sizeof value, sizeof value);
    check_comparison(comparison);
    Integer found = 0;
    settle(true, [&] { return holds(found = load<Integer>(variable), comparison, value); });
    return found;
  });
}

template <class Integer>
std::size_t Watcher<Integer>::watch(Watch kind, const void* variables, const WatchSet& set,
                                    const void* values, bool one_each, const char* call) noexcept {
  return or_end(call, [&]() -> std::size_t {
    const bool of_all = kind == Watch::test_all || kind == Watch::wait_until_all;
    const bool of_any = kind == Watch::test_any || kind == Watch::wait_until_any;
    if (set.count != 0) {
      (void)aligned_offset_of(variables, sizeof(Integer), bytes_of(set.count, sizeof(Integer)));
      check_comparison(set.comparison);
      if (values == nullptr || (!of_all && !of_any && set.indices == nullptr)) {
        fail(ErrorCode::invalid_argument, values == nullptr ? "cmp_values" : "indices",
             " is a null pointer");
      }
    }
    const Look<Integer> look{variables, set, static_cast<const std::byte*>(values),
                             one_each ? sizeof(Integer) : 0};
    if (look.is_empty()) {
      return of_all ? 1 : of_any ? SIZE_MAX : 0;
    }
    const bool waits = kind >= Watch::wait_until_all;
    std::size_t result = 0;
    if (of_all) {
      return settle(waits, [&] { return look.all_from(result); }) ? 1 : 0;
    }
    settle(waits, [&] {
      return of_any ? (result = look.any()) != SIZE_MAX : (result = look.some()) != 0;
    });
    return result;
  });
}

template struct Watcher<std::int16_t>;
template struct Watcher<std::uint16_t>;
template struct Watcher<std::int32_t>;
template struct Watcher<std::uint32_t>;
template struct Watcher<std::int64_t>;
template struct Watcher<std::uint64_t>;

std::uint64_t fetch_signal(const std::uint64_t* word, const char* call) noexcept {
  return or_end(call, [&] {
    (void)aligned_offset_of(word, sizeof *word, sizeof *word);
    keep_going();
    return load<std::uint64_t>(word);
  });
}

} // namespace farside::shmem
