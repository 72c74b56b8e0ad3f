#include "window/insight/tallies.hpp"

#include <new>
#include <utility>

namespace farside::detail {

__thread std::uint32_t thread_number __attribute__((tls_model("initial-exec"))) = 0;

namespace {

/// A thread's hold on its number. The next holder goes on with the same tallies, so taking one
/// acquires what giving it back has released.
class NumberLease {
public:
  NumberLease() noexcept {
    for (std::uint32_t number = 1; number < thread_numbers && thread_number == 0; ++number) {
      thread_number = taken[number].exchange(true, std::memory_order_acquire) ? 0 : number;
    }
  }
  NumberLease(const NumberLease&) = delete;
  NumberLease& operator=(const NumberLease&) = delete;
  ~NumberLease() { taken[std::exchange(thread_number, 0)].store(false, std::memory_order_release); }

private:
  static constinit inline std::array<std::atomic<bool>, thread_numbers> taken{};
};

} // namespace

std::uint32_t number_this_thread() noexcept {
  static thread_local bool has_asked = false; // so that a later destructor finds 0
  if (!std::exchange(has_asked, true)) {
    static thread_local const NumberLease lease;
  }
  return thread_number;
}

Tallies::~Tallies() {
  for (const std::atomic<DirectTally*>& row : rows_) {
    delete[] row.load(std::memory_order_relaxed);
  }
}

void Tallies::add(std::size_t segment, std::size_t each, std::size_t count) noexcept {
  const std::uint32_t number = number_this_thread();
  DirectTally* row = rows_[number].load(std::memory_order_relaxed);
  if (row == nullptr && number != 0) {
    row = new (std::nothrow) DirectTally[shared_.size()];
    rows_[number].store(row, std::memory_order_release);
  }
  if (row != nullptr) {
    row[segment].add(each, count);
  } else {
    const std::scoped_lock guard{lock_};
    shared_[segment].add(each, count);
  }
}

void Tallies::add_to(Traffic& total) const noexcept {
  for_each([&](std::size_t /*segment*/, const DirectTally& tally) {
    total.bytes += tally.bytes.load(std::memory_order_relaxed);
    for (const std::atomic<std::uint64_t>& operations : tally.operations) {
      total.operations += operations.load(std::memory_order_relaxed);
    }
  });
}

} // namespace farside::detail
