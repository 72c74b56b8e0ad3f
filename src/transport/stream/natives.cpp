#include "transport/stream/natives.hpp"

namespace farside::transport {

Natives::~Natives() {
  *end_ = spare_;
  while (oldest_ != nullptr) {
    pool().delete_object(std::exchange(oldest_, oldest_->next_));
  }
}

Natives::Flight& Natives::make_spare() { return *(spare_ = pool().new_object<Flight>(*this)); }

void Natives::Flight::finished(const char* failure) noexcept {
  if (owner_.failed_) [[unlikely]] {
    return;
  }
  if (failure == nullptr) [[likely]] {
    settle(nullptr);
    owner_.retire(); // perhaps this one
  } else if (owner_.failure_.empty()) {
    note_failure(owner_.failure_, "a native transfer failed: ", failure);
    owner_.alarm_ = true;
  }
}

inline void Natives::retire() noexcept {
  while (oldest_->busy_ == nullptr) {
    Flight* const done = oldest_;
    oldest_ = std::exchange(done->next_, nullptr);
    ++retired_;
    if (spare_ == nullptr) {
      spare_ = done;
    } else {
      pool().delete_object(done);
    }
    if (oldest_ == nullptr) {
      end_ = &oldest_;
      return;
    }
  }
}

bool Natives::is_clear(std::uint64_t last, const void* kin) const noexcept {
  const Flight* flight = oldest_;
  for (std::uint64_t number = retired_ + 1; number <= last; ++number, flight = flight->next_) {
    if (flight->busy_ != nullptr && (kin == nullptr || flight->kin != kin)) {
      return false;
    }
  }
  return true;
}

Post Natives::hold(Flight& flight, RemoteMemory at, AtomicKind kind, const std::byte* operand) {
  held_.push_back({flight, posted_ + 1, at, kind, operand});
  return Post::posted;
}

bool Natives::release_held(Channel& channel) noexcept {
  for (; !held_.empty() && is_clear(held_.front().number - 1, held_.front().flight.kin);
       held_.pop_front()) {
    const Held& next = held_.front();
    try {
      const Post outcome =
          channel.atomic(next.at, next.kind, {1, next.operand, nullptr, nullptr}, next.flight);
      if (outcome == Post::retry) {
        break;
      }
      if (outcome == Post::done) {
        next.flight.finished(nullptr);
      }
    } catch (const std::exception& error) {
      next.flight.finished(error.what());
    }
  }
  return !held_.empty();
}

void Natives::forget(const std::uint64_t& result) noexcept {
  for (Flight* flight = oldest_; flight != nullptr; flight = flight->next_) {
    flight->fetch_to = flight->fetch_to == &result ? nullptr : flight->fetch_to;
  }
}

void Natives::fail(const Failure& failure) noexcept {
  failed_ = true;
  held_.clear();
  for (Flight* flight = oldest_; flight != nullptr; flight = flight->next_) {
    if (flight->busy_ != nullptr) {
      flight->settle(&failure);
    }
  }
}

} // namespace farside::transport
