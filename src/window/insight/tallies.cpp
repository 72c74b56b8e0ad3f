#include "window/insight/tallies.hpp"

#include <new>

namespace farside::detail {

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
