#include "transport/stream/natives.hpp"

#include <algorithm>
#include <cstring>

namespace farside::transport {

Natives::Flight::Flight(Natives& owner, Tracker* tracker, std::atomic<int>& busy) noexcept
    : owner_{owner}, tracker_{tracker}, busy_{&busy} {
  ++busy;
  if (tracker != nullptr) {
    tracker->expect();
  }
}

void Natives::Flight::settle(const Failure* failure) noexcept {
  if (busy_ == nullptr) {
    return;
  }
  if (fetch_to != nullptr && failure == nullptr) {
    std::memcpy(fetch_to, fetched.data(), fetched.size());
  }
  --*std::exchange(busy_, nullptr);
  if (tracker_ != nullptr) {
    tracker_->settle(failure);
  }
}

void Natives::Flight::finished(const char* failure) noexcept {
  Natives& owner = owner_;
  if (owner.failed_) {
    return;
  }
  if (failure != nullptr) {
    if (owner.failure_.empty()) {
      note_failure(owner.failure_, "a native transfer failed: ", failure);
      owner.alarm_ = true;
    }
    return;
  }
  settle(nullptr);
  while (!owner.flights_.empty() && owner.flights_.front().busy_ == nullptr) {
    owner.flights_.pop_front(); // perhaps this one
    ++owner.retired_;
  }
}

bool Natives::is_clear(std::uint64_t last, const void* kin) const noexcept {
  const auto count = static_cast<std::ptrdiff_t>(last - std::min(last, retired_));
  return std::all_of(flights_.begin(), flights_.begin() + count, [kin](const Flight& flight) {
    return flight.busy_ == nullptr || (kin != nullptr && flight.kin == kin);
  });
}

Post Natives::hold(RemoteMemory at, AtomicKind kind, const std::byte* operand) {
  held_.push_back({posted(), at, kind, operand});
  return Post::posted;
}

bool Natives::release_held(Channel& channel) noexcept {
  for (; !held_.empty(); held_.pop_front()) {
    const Held& next = held_.front();
    Flight& flight = flights_[next.number - 1 - retired_];
    if (!is_clear(next.number - 1, flight.kin)) {
      break;
    }
    try {
      const Post outcome =
          channel.atomic(next.at, next.kind, {1, next.operand, nullptr, nullptr}, flight);
      if (outcome == Post::retry) {
        break;
      }
      if (outcome == Post::done) {
        flight.finished(nullptr);
      }
    } catch (const std::exception& error) {
      flight.finished(error.what());
    }
  }
  return !held_.empty();
}

void Natives::forget(const std::uint64_t& result) noexcept {
  for (Flight& flight : flights_) {
    flight.fetch_to = flight.fetch_to == &result ? nullptr : flight.fetch_to;
  }
}

void Natives::fail(const Failure& failure) noexcept {
  failed_ = true;
  held_.clear();
  for (Flight& flight : flights_) {
    flight.settle(&failure);
  }
}

void Natives::withdraw() noexcept {
  flights_.back().settle(nullptr);
  flights_.pop_back();
}

} // namespace farside::transport
