#include "window/fast_paths.hpp"

namespace farside::detail {

FastPaths::FastPaths(const Segments& segments, bool counting)
    : segments_{segments}, first_{segments.first}, open_{index_of(segments.nearby.back().rank) + 1},
      restricted_{open_.size()}, tallies_{counting ? std::make_unique<Tallies>(open_.size())
                                                   : nullptr},
      limit_{counting ? &DirectSegment::counted_limit : &DirectSegment::limit} {
  for (const Segment& segment : segments.nearby) {
    if (DirectSegment& entry = open_[index_of(segment.rank)]; segment.mapped) {
      entry.base = segment.memory.data();
      entry.locked = &segment.atomics.mode();
      entry.*limit_ = segment.memory.size();
    }
  }
}

void FastPaths::serve(DirectPort& port) {
  port.first = static_cast<std::uint32_t>(first_);
  port.count = static_cast<std::uint32_t>(open_.size());
  port.tallies = tallies_ ? tallies_->rows() : nullptr;
  const std::scoped_lock lock{mutex_};
  ports_.push_back(&port);
  update_ports();
}

void FastPaths::update_ports() noexcept {
  for (DirectPort* port : ports_) {
    port->segments.store(is_restricted_ ? restricted_.data() : open_.data(),
                         std::memory_order_release);
    if (is_wary_) {
      port->attention |= wary;
    }
  }
  advance_epoch();
}

void FastPaths::bar_atomics() noexcept {
  static const std::atomic<std::uint32_t> always{AtomicControl::switched};
  for (const Segment& segment : segments_.nearby) {
    open_[index_of(segment.rank)].locked = &always;
  }
}

void FastPaths::restrict(bool on) noexcept {
  const std::scoped_lock lock{mutex_};
  is_restricted_ = on;
  update_ports();
}

void FastPaths::admit(int rank) noexcept {
  if (const std::size_t index = index_of(rank); index < open_.size() && open_[index].*limit_ != 0) {
    const std::scoped_lock lock{mutex_};
    DirectSegment& entry = restricted_[index];
    if (entry.base == nullptr) { // nobody reads these before it has seen a limit
      entry.base = open_[index].base;
      entry.locked = open_[index].locked;
    }
    (entry.*limit_).store(open_[index].*limit_, std::memory_order_release);
  }
}

void FastPaths::dismiss(int rank) noexcept {
  if (is_admitted(rank)) { // a needless store might take a page
    (restricted_[index_of(rank)].*limit_).store(0, std::memory_order_relaxed);
  }
}

bool FastPaths::is_admitted(int rank) const noexcept {
  return index_of(rank) < open_.size() && restricted_[index_of(rank)].*limit_ != 0;
}

void FastPaths::shut(int rank) noexcept { shut_some({segments_.find(rank), 1}); }
void FastPaths::shut_all() noexcept { shut_some(segments_.nearby); }
void FastPaths::make_wary() noexcept { shut_some({}); }

void FastPaths::shut_some(std::span<const Segment> some) noexcept {
  const std::scoped_lock lock{mutex_};
  for (const Segment& segment : some) {
    open_[index_of(segment.rank)].*limit_ = 0;
    dismiss(segment.rank);
  }
  is_wary_ = true;
  update_ports();
}

} // namespace farside::detail
