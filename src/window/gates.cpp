#include "window/gates.hpp"

namespace farside::detail {

Gates::Gates(WindowState& window, const Segments& segments, transport::Worker& first, bool counting)
    : first_{segments.first}, open_(segments.nearby.size()),
      guarded_(segments.nearby.size()), default_{window, first} {
  for (std::size_t index = 0; index < open_.size(); ++index) {
    if (const Segment& segment = segments.nearby[index]; segment.mapped) {
      open_[index].base = guarded_[index].base = segment.memory.data();
      open_[index].locked = guarded_[index].locked = &segment.atomics.mode();
      open_[index].limit = counting ? 0 : segment.memory.size();
    }
  }
  set_up(default_);
}

void Gates::set_up(Port& port) const noexcept {
  port.first = static_cast<std::uint32_t>(first_);
  port.count = static_cast<std::uint32_t>(open_.size());
  port.segments = guarding_ ? guarded_.data() : open_.data();
  port.attention = wary_ ? Port::wary : 0;
}

Port& Gates::port(transport::Worker& worker) {
  if (&worker == &default_.worker()) {
    return default_;
  }
  const std::scoped_lock lock{mutex_};
  for (const auto& other : others_) {
    if (&other->worker() == &worker) {
      return *other;
    }
  }
  set_up(*others_.emplace_back(std::make_unique<Port>(default_.window(), worker)));
  has_others_ = true;
  return *others_.back();
}

std::vector<Port*> Gates::other_ports() {
  std::vector<Port*> ports;
  if (has_others_) {
    const std::scoped_lock lock{mutex_};
    persist([&] { ports.reserve(others_.size()); });
    for (const auto& other : others_) {
      ports.push_back(other.get());
    }
  }
  return ports;
}

void Gates::bar_atomics() noexcept {
  static const std::atomic<std::uint32_t> always{AtomicControl::switched};
  for (std::size_t index = 0; index < open_.size(); ++index) {
    open_[index].locked = guarded_[index].locked = &always;
  }
}

void Gates::guard(bool on) {
  const std::scoped_lock lock{mutex_};
  guarding_ = on;
  const DirectSegment* const table = on ? guarded_.data() : open_.data();
  default_.segments.store(table, std::memory_order_release);
  for (const auto& other : others_) {
    other->segments.store(table, std::memory_order_release);
  }
  advance_epoch();
}

void Gates::admit(int rank) {
  if (const std::size_t index = index_of(rank); index < open_.size()) {
    const std::scoped_lock lock{mutex_};
    guarded_[index].limit.store(open_[index].limit, std::memory_order_release);
  }
}

void Gates::dismiss(int rank) {
  if (const std::size_t index = index_of(rank); index < open_.size()) {
    guarded_[index].limit.store(0, std::memory_order_relaxed);
  }
}

bool Gates::is_open(int rank) const noexcept {
  return default_.segments.load(std::memory_order_acquire)[index_of(rank)].limit != 0;
}

void Gates::shut(int rank) {
  const std::scoped_lock lock{mutex_};
  open_[index_of(rank)].limit = guarded_[index_of(rank)].limit = 0;
  make_wary_locked();
}

void Gates::shut_all() {
  const std::scoped_lock lock{mutex_};
  for (std::size_t index = 0; index < open_.size(); ++index) {
    open_[index].limit = guarded_[index].limit = 0;
  }
  make_wary_locked();
}

void Gates::make_wary() {
  const std::scoped_lock lock{mutex_};
  make_wary_locked();
}

void Gates::make_wary_locked() noexcept {
  wary_ = true;
  default_.attention |= Port::wary;
  for (const auto& other : others_) {
    other->attention |= Port::wary;
  }
  advance_epoch();
}

} // namespace farside::detail
