#include "transport/stream/outbox.hpp"

#include "transport/stream/tracker.hpp"
#include "transport/stream/wire.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>

namespace farside::transport {

void Parcel::finished(const char* failure) noexcept { outbox_.finish(*this, failure); }

Route& Outbox::route(ByteSpan address) {
  return *persist([&] {
    if (backlog_.capacity() <= routes_.size()) {
      backlog_.reserve(2 * routes_.size() + 1); // so that enqueue cannot fail
    }
    Route& route =
        routes_[std::string{reinterpret_cast<const char*>(address.data()), address.size()}];
    route.address.assign(address.begin(), address.end());
    return &route;
  });
}

Endpoint& Outbox::endpoint(Route& route) {
  if (!route.endpoint) {
    route.endpoint = channel_.connect(route.address);
  }
  return *route.endpoint;
}

Parcel& Outbox::take() {
  if (free_.empty()) {
    return *persist([&] {
      free_.reserve(2 * parcels_.size() + 1); // so that give_back cannot fail
      return &parcels_.emplace_back(*this, channel_.make_buffer());
    });
  }
  Parcel& parcel = *free_.back();
  free_.pop_back();
  return parcel;
}

void Outbox::give_back(Parcel& parcel) noexcept { free_.push_back(&parcel); }

void Outbox::send(Route& route, Parcel& parcel, std::size_t bytes) {
  enqueue(route, parcel, bytes);
  if (route.head == &parcel) {
    drain(route);
    if (route.head == nullptr && backlog_.back() == &route) {
      route.listed = false;
      backlog_.pop_back();
    }
  }
}

bool Outbox::enqueue(Route& route, Parcel& parcel, std::size_t bytes) {
  if (route.parted_from != 0 &&
      route.parted_from == detail::load_word<wire::Header>(parcel.data()).token) [[unlikely]] {
    give_back(parcel);
    return false;
  }
  if (!route.listed) {
    backlog_.push_back(&route);
    route.listed = true;
  }
  parcel.size_ = bytes;
  parcel.route_ = &route;
  parcel.next_ = nullptr;
  (route.head == nullptr ? route.head : route.tail->next_) = &parcel;
  route.tail = &parcel;
  ++route.unfinished;
  ++sent_;
  return true;
}

bool Outbox::pump() {
  const std::uint64_t before = posted_;
  std::erase_if(backlog_, [this](Route* route) {
    drain(*route);
    route->listed = route->head != nullptr;
    return !route->listed;
  });
  return posted_ != before;
}

void Outbox::drain(Route& route) noexcept {
  while (route.head != nullptr) {
    Parcel& parcel = *route.head;
    Post outcome = Post::done;
    if (route.failure.empty()) {
      try {
        outcome = persist(
            [&] { return channel_.send(endpoint(route), *parcel.buffer_, parcel.size_, parcel); });
      } catch (const std::exception& error) {
        note_failure(route.failure, error.what());
        failed_ = true;
      }
      if (outcome == Post::retry) {
        return;
      }
      ++posted_;
    }
    route.head = parcel.next_;
    if (outcome == Post::done) {
      finish(parcel, nullptr);
    }
  }
}

void Outbox::abandon(Route& route, const std::string& why) noexcept {
  if (route.failure.empty()) {
    note_failure(route.failure, why);
  }
  drain(route);
  if (route.endpoint && !std::exchange(route.abandoned, true)) {
    channel_.abandon(*route.endpoint);
  }
}

bool Outbox::is_idle() const noexcept {
  return in_use() == 0 || std::all_of(routes_.begin(), routes_.end(), [](const auto& entry) {
           const Route& route = entry.second; // a goodbye is waited for by itself
           return route.unfinished == 0 || !route.failure.empty() || route.parted_from != 0;
         });
}

void Outbox::finish(Parcel& parcel, const char* failure) noexcept {
  Route& route = *parcel.route_;
  --route.unfinished;
  if (failure != nullptr && route.failure.empty()) {
    note_failure(route.failure, "sending failed: ", failure);
    failed_ = true;
  }
  give_back(parcel);
}

} // namespace farside::transport
