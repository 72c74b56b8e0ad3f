#pragma once

#include "core/bytes.hpp"
#include "transport/liveness/note.hpp"

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace farside::transport {

/// A sleeping thread that learns from the kernel which peers are gone. Silence cannot tell dead
/// from slow, so a peer that computes, or is stopped in a debugger, is never reported.
///
/// All calls are thread-safe. The callbacks run on the watchdog's thread, holding no lock of its.
/// To its watchers, destroying a Watchdog looks like the death of its process.
class Watchdog {
public:
  struct Callbacks {
    /// Once for a peer. `cause` completes "rank 3 ...", as in "has ended".
    std::function<void(std::uint64_t peer, const std::string& cause)> lost;
    /// About every `tick_period`.
    std::function<void()> tick;
    /// If set, it takes the place of `lost` where no route to a peer on another host is left, which
    /// does not prove its end. The peer may then be watched again.
    std::function<void(std::uint64_t peer, const std::string& cause, bool refused)> unreachable =
        {};
    /// Returns the reply, if there is one.
    std::function<std::optional<Note>(const Note&)> hear = {};
  };

  /// `timeout` is `Settings::peer_timeout`. TCP probes in whole seconds, so the least is 2 s.
  Watchdog(std::chrono::milliseconds timeout, Callbacks callbacks);
  Watchdog(const Watchdog&) = delete;
  Watchdog(Watchdog&&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  Watchdog& operator=(Watchdog&&) = delete;
  ~Watchdog();

  /// Ends the thread, as destruction does. Not thread-safe.
  void stop() noexcept;

  /// What a process of this host needs to watch this one.
  [[nodiscard]] Bytes local_card() const;
  /// The same for other hosts. The first call starts listening on `interface`, or on all if that
  /// is empty or has no IP address.
  Bytes remote_card(const std::string& interface);

  /// Start watching `peer`, unless that has been done. Neither waits nor throws.
  void watch_local(std::uint64_t peer, ByteSpan card) noexcept;
  void watch_remote(std::uint64_t peer, ByteSpan card) noexcept;

  /// From a callback only. `card` is another process's `remote_card`.
  void send(ByteSpan card, const Note& note);

  /// Within a tick, this process looks ended to all that watch it, now or later.
  void resign() noexcept;

private:
  class State;
  std::unique_ptr<State> state_;
};

} // namespace farside::transport
