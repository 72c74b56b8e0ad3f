#pragma once

#include "transport/peer.hpp"

#include <mutex>
#include <unordered_map>

namespace farside::transport {

/// What another process needs to reach one over the network, and to watch it.
struct Contact {
  std::uint64_t token = 0;
  ByteSpan address;
  ByteSpan watch_card; ///< empty unless it has been in a team that spans hosts

  [[nodiscard]] Bytes pack() const {
    return ByteWriter{}.value(token).bytes(address).bytes(watch_card).take();
  }
  static Contact unpack(ByteSpan packed) {
    ByteReader in{packed};
    return {in.value<std::uint64_t>(), in.bytes(), in.bytes()};
  }
};

/// The processes that this one has dealt with, by their ids. Thread-safe; it takes no other lock.
class Peers {
public:
  [[nodiscard]] Peer* find(std::uint64_t id) noexcept {
    const std::scoped_lock lock{mutex_};
    const auto found = peers_.find(id);
    return found != peers_.end() ? &found->second : nullptr;
  }
  /// One that is new here is on another host, since teams enrol those of this one.
  Peer& of(std::uint64_t id) {
    return enrol(id, [](Peer& /*peer*/) {});
  }
  /// The same, and lets `fill` set the fields that it lacks.
  template <class Fill> Peer& enrol(std::uint64_t id, Fill fill) {
    const std::scoped_lock lock{mutex_};
    Peer& peer = *persist([&] { return &peers_.try_emplace(id, id).first->second; });
    if (survivor_ != 0 && id != survivor_) {
      peer.lose(cut_off_cause);
    }
    fill(peer);
    return peer;
  }
  /// The first contact stays.
  Peer& locate(std::uint64_t id, const Contact& contact) {
    return enrol(id, [&](Peer& peer) {
      if (!peer.is_located()) {
        peer.network_address = copy_bytes(contact.address);
        if (!peer.same_host) {
          peer.token = contact.token;
          peer.watch_card = copy_bytes(contact.watch_card);
        }
        peer.set_located();
      }
    });
  }

  [[nodiscard]] bool is_lost(std::uint64_t id) noexcept {
    const std::scoped_lock lock{mutex_};
    const auto found = peers_.find(id);
    return found != peers_.end() ? found->second.is_lost() : survivor_ != 0;
  }
  /// Loses all but that one, now and later. Allocates nothing.
  void cut_off(std::uint64_t survivor) noexcept {
    const std::scoped_lock lock{mutex_};
    survivor_ = survivor;
    for (auto& [id, peer] : peers_) {
      if (id != survivor) {
        peer.lose(cut_off_cause);
      }
    }
  }

  template <class Visit> void for_each(Visit visit) {
    const std::scoped_lock lock{mutex_};
    for (auto& [id, peer] : peers_) {
      visit(peer);
    }
  }

private:
  static constexpr const char* cut_off_cause = "is cut off"; // short enough to need no memory

  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Peer> peers_;
  std::uint64_t survivor_ = 0;
};

} // namespace farside::transport
