#include "transport/stream/outbox.hpp"

#include "transport/stream/tracker.hpp"
#include "transport/stream/wire.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace farside::transport {
namespace {

/// With so many buffers in use, short messages give theirs up while they queue. A rank that answers
/// everybody at once would otherwise need a buffer for each.
constexpr std::size_t many_buffers = 256;
constexpr std::size_t longest_slip = 2048;

} // namespace

void Parcel::finished(const char* failure) noexcept { outbox_.finish(*this, failure); }

void Outbox::reserve_backlog() {
  if (const std::size_t routes = routes_.size() + nameless_.size(); backlog_.capacity() <= routes) {
    backlog_.reserve(2 * routes + 1); // so that enqueue cannot fail
  }
}

Route& Outbox::route(ByteSpan address) {
  return *persist([&] {
    reserve_backlog();
    Route& route =
        routes_[std::string{reinterpret_cast<const char*>(address.data()), address.size()}];
    route.address.assign(address.begin(), address.end());
    return &route;
  });
}

Route& Outbox::nameless_route(std::uint64_t peer) {
  return *persist([&] {
    reserve_backlog();
    Route& route = nameless_[peer];
    route.is_nameless = true;
    return &route;
  });
}

void Outbox::forward(std::uint64_t peer, Route& to, std::uint64_t token) {
  Route& from = nameless_.at(peer);
  while (from.head != nullptr) {
    Parcel& parcel = *std::exchange(from.head, from.head->next_);
    std::memcpy(parcel.data() + offsetof(wire::Header, token), &token, sizeof token);
    if (to.parted_from == token) {
      finish(parcel, nullptr);
    } else {
      append(to, parcel);
    }
  }
  std::erase(backlog_, &from);
  nameless_.erase(peer);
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
      free_.reserve(std::bit_ceil(parcels_.size() + 1)); // so that give_back cannot fail
      return &parcels_.emplace_back(*this, channel_.make_buffer());
    });
  }
  Parcel& parcel = *free_.back();
  free_.pop_back();
  return parcel;
}

void Outbox::give_back(Parcel& parcel) noexcept {
  if (parcel.buffer_) [[likely]] {
    free_.push_back(&parcel);
  } else {
    parcel.copy_ = Bytes{};
    free_slips_.push_back(&parcel);
  }
}

Parcel& Outbox::slip_for(Parcel& parcel, std::size_t bytes) noexcept try {
  if (free_slips_.empty()) {
    free_slips_.reserve(std::bit_ceil(slips_.size() + 1));
    free_slips_.push_back(&slips_.emplace_back(*this));
  }
  Parcel& slip = *free_slips_.back();
  slip.copy_.assign(parcel.data(), parcel.data() + bytes);
  slip.data_ = slip.copy_.data();
  free_slips_.pop_back();
  give_back(parcel);
  return slip;
} catch (const std::bad_alloc&) {
  return parcel;
}

void Outbox::send(Route& route, Parcel& parcel, std::size_t bytes) {
  const bool is_first = route.head == nullptr;
  if (enqueue(route, parcel, bytes) && is_first) {
    drain(route);
    if (route.head == nullptr && backlog_.back() == &route) {
      route.listed = false;
      backlog_.pop_back();
    }
  }
}

bool Outbox::enqueue(Route& route, Parcel& parcel, std::size_t bytes) {
  const auto header = detail::load_word<wire::Header>(parcel.data());
  if (route.parted_from != 0 && route.parted_from == header.token) [[unlikely]] {
    give_back(parcel);
    return false;
  }
  Parcel& queued =
      in_use() > many_buffers && bytes <= longest_slip ? slip_for(parcel, bytes) : parcel;
  queued.size_ = bytes;
  queued.is_reply_ = (header.flags & wire::Header::is_reply) != 0;
  append(route, queued);
  ++sent_;
  return true;
}

void Outbox::append(Route& route, Parcel& parcel) noexcept {
  if (!route.listed) {
    backlog_.push_back(&route);
    route.listed = true;
  }
  parcel.route_ = &route;
  parcel.next_ = nullptr;
  (route.head == nullptr ? route.head : route.tail->next_) = &parcel;
  route.tail = &parcel;
  ++route.unfinished;
  if (parcel.is_reply_) {
    ++route.replies;
    ++replies_;
  }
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

Post Outbox::post_slip(Route& route, Parcel& slip) {
  Parcel& parcel = take();
  std::ranges::copy(slip.copy_, parcel.data());
  Post outcome = Post::retry;
  try {
    outcome = channel_.send(endpoint(route), *parcel.buffer_, slip.size_, parcel);
  } catch (...) {
    give_back(parcel);
    throw;
  }
  if (outcome != Post::posted) {
    give_back(parcel);
    return outcome;
  }
  parcel.route_ = &route; // it takes the slip's place in the counts
  parcel.is_reply_ = slip.is_reply_;
  give_back(slip);
  return outcome;
}

void Outbox::drain(Route& route) noexcept {
  while (route.head != nullptr) {
    Parcel& parcel = *route.head;
    Post outcome = Post::done;
    if (route.failure.empty()) {
      if (route.is_nameless) [[unlikely]] {
        return;
      }
      try {
        outcome = persist([&] {
          return parcel.buffer_
                     ? channel_.send(endpoint(route), *parcel.buffer_, parcel.size_, parcel)
                     : post_slip(route, parcel);
        });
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
  const auto is_done = [](const auto& entry) {
    const Route& route = entry.second; // a goodbye is waited for by itself
    return route.unfinished == 0 || !route.failure.empty() || route.parted_from != 0;
  };
  return (in_use() == 0 && slips_.size() == free_slips_.size()) ||
         (std::ranges::all_of(routes_, is_done) && std::ranges::all_of(nameless_, is_done));
}

void Outbox::finish(Parcel& parcel, const char* failure) noexcept {
  Route& route = *parcel.route_;
  --route.unfinished;
  if (parcel.is_reply_) {
    --route.replies;
    --replies_;
  }
  if (failure != nullptr && route.failure.empty()) {
    note_failure(route.failure, "sending failed: ", failure);
    failed_ = true;
  }
  give_back(parcel);
}

} // namespace farside::transport
