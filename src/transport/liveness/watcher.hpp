#pragma once

#include "core/bytes.hpp"
#include "transport/backend.hpp"
#include "transport/liveness/note.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace farside::transport {

/// Learns which peers are gone. Silence cannot tell dead from slow, so a peer that computes, or is
/// stopped in a debugger, is never reported.
///
/// All calls are thread-safe. The callbacks run on a thread of its own, holding no lock of its. To
/// other processes, destroying it looks like the death of this one.
class Watcher : public Pinned {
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

  /// Ends the thread, as destruction does. Not thread-safe.
  virtual void stop() noexcept = 0;

  /// What a process of this host needs to watch this one.
  [[nodiscard]] virtual Bytes local_card() const = 0;
  /// The same for other hosts. The first call starts listening on `interface`, or on all if that
  /// is empty or has no IP address.
  virtual Bytes remote_card(const std::string& interface) = 0;

  /// Start watching `peer`, unless that has been done. Neither waits.
  virtual void watch_local(std::uint64_t peer, ByteSpan card) noexcept = 0;
  virtual void watch_remote(std::uint64_t peer, ByteSpan card) noexcept = 0;

  /// From a callback only. `card` is another process's `remote_card`.
  virtual void send(ByteSpan card, const Note& note) = 0;

  /// Within a tick, this process looks ended to all that watch it, now or later.
  virtual void resign() noexcept = 0;
};

} // namespace farside::transport
