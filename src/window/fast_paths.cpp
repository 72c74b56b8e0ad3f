#include "window/fast_paths.hpp"

namespace farside::detail {

FastPaths::FastPaths(const Segments& segments, bool counting)
    : first_{segments.first}, tallies_{counting ? std::make_unique<Tallies>(segments.nearby.size())
                                                : nullptr},
      limit_{counting ? &DirectSegment::counted_limit : &DirectSegment::limit},
      open_(segments.nearby.size()), restricted_(segments.nearby.size()) {
  for (std::size_t index = 0; index < open_.size(); ++index) {
    if (const Segment& segment = segments.nearby[index]; segment.mapped) {
      open_[index].base = restricted_[index].base = segment.memory.data();
      open_[index].locked = restricted_[index].locked = &segment.atomics.mode();
      open_[index].*limit_ = segment.memory.size();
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
  for (std::size_t index = 0; index < open_.size(); ++index) {
    open_[index].locked = restricted_[index].locked = &always;
  }
}

void FastPaths::restrict(bool on) noexcept {
  const std::scoped_lock lock{mutex_};
  is_restricted_ = on;
  update_ports();
}

void FastPaths::admit(int rank) noexcept {
  if (const std::size_t index = index_of(rank); index < open_.size()) {
    const std::scoped_lock lock{mutex_};
    (restricted_[index].*limit_).store(open_[index].*limit_, std::memory_order_release);
  }
}

void FastPaths::dismiss(int rank) noexcept {
  if (const std::size_t index = index_of(rank); index < open_.size()) {
    (restricted_[index].*limit_).store(0, std::memory_order_relaxed);
  }
}

bool FastPaths::is_admitted(int rank) const noexcept {
  return index_of(rank) < open_.size() && restricted_[index_of(rank)].*limit_ != 0;
}

void FastPaths::shut(int rank) noexcept { shut_range(index_of(rank), index_of(rank) + 1); }
void FastPaths::shut_all() noexcept { shut_range(0, open_.size()); }
void FastPaths::make_wary() noexcept { shut_range(0, 0); }

void FastPaths::shut_range(std::size_t begin, std::size_t end) noexcept {
  const std::scoped_lock lock{mutex_};
  for (std::size_t index = begin; index < end; ++index) {
    open_[index].*limit_ = restricted_[index].*limit_ = 0;
  }
  is_wary_ = true;
  update_ports();
}

} // namespace farside::detail
