#include "transport/stream/natives.hpp"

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

void Natives::fail(const Failure& failure) noexcept {
  failed_ = true;
  for (Flight& flight : flights_) {
    flight.settle(&failure);
  }
}

void Natives::withdraw() noexcept {
  flights_.back().settle(nullptr);
  flights_.pop_back();
}

} // namespace farside::transport
