#pragma once

#include "transport/server/server.hpp"

#include <cstring>
#include <new>

namespace farside::transport {

/// The reply to one batch. An origin asks for no more than one message holds, but refusals and
/// answers can spill into another.
class Reply {
public:
  Reply(Lane& lane, Inbound& inbound, std::uint64_t stream) noexcept
      : lane_{lane}, inbound_{inbound}, stream_{stream} {}

  /// Whether a result of `bytes` is within what an origin may ask for in one batch.
  [[nodiscard]] bool may_ask(std::size_t bytes) noexcept {
    asked_ += sizeof(wire::Entry) + wire::padded(bytes);
    return asked_ <= lane_.max_message() - sizeof(wire::Header);
  }

  /// Returns where the entry's data goes.
  std::byte* add(const wire::Entry& entry) {
    const std::size_t bytes = sizeof entry + wire::padded(entry.bytes);
    if (parcel_ != nullptr && used_ + bytes > lane_.max_message()) {
      send();
    }
    open();
    std::byte* const place = parcel_->data() + used_;
    used_ += bytes;
    std::memset(place + bytes - 8, 0, 8); // padding must not carry an earlier message's bytes
    std::memcpy(place, &entry, sizeof entry);
    return place + sizeof entry;
  }

  /// Only the last message acknowledges the batch.
  void finish(bool wanted) {
    ++inbound_.applied;
    if (wanted || parcel_ != nullptr) {
      open();
      send();
    }
  }

private:
  void open() {
    if (parcel_ == nullptr) {
      parcel_ = &lane_.outbox().take();
      used_ = sizeof(wire::Header);
    }
  }

  void send() {
    new (parcel_->data()) wire::Header{inbound_.origin.token, stream_, inbound_.replies++,
                                       wire::Header::is_reply, inbound_.applied};
    lane_.outbox().enqueue(*inbound_.route, *std::exchange(parcel_, nullptr), used_);
  }

  Lane& lane_;
  Inbound& inbound_;
  std::uint64_t stream_;
  Parcel* parcel_ = nullptr;
  std::size_t used_ = 0;
  std::size_t asked_ = 0;
};

} // namespace farside::transport
