#pragma once

#include "core/bytes.hpp"
#include "memory/announcements.hpp"
#include "transport/liveness/note.hpp"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

namespace farside::transport {

/// Which back end carries something.
enum class Via : std::uint8_t { shm, network };

/// A process that shares a team with this one, or this one itself. It lasts as long as the
/// runtime. For a process of this host, the plain fields are set before the first team that needs
/// it exists. What the network needs is set when it is located. Then they stay.
class Peer {
public:
  explicit Peer(std::uint64_t its_id = 0) noexcept : id{its_id} {}

  const std::uint64_t id;
  std::uint64_t token = 0;
  bool is_enrolled = false; ///< as a process of this machine
  bool same_host = false;
  /// Also false on one host under FARSIDE_SHM=0, and between pretend nodes.
  bool same_node = false;
  Bytes shm_address;
  Bytes network_address;
  Bytes watch_card;
  std::optional<Neighbor> neighbor; ///< on the same host

  // These change, and the watchdog's thread keeps them.
  std::atomic<Presence> presence = Presence::unknown;
  std::atomic<bool> is_awaited = false; ///< since its last tick
  bool is_mourned = false;              ///< all workers know that it is lost

  // The directory keeps these.
  std::atomic<bool> is_sought = false;
  std::atomic<bool> is_subscribed_to = false;
  std::atomic<unsigned> vouched_in = 0;

  [[nodiscard]] bool is_located() const noexcept {
    return located_.load(std::memory_order_acquire);
  }
  void set_located() noexcept { located_.store(true, std::memory_order_release); }

  [[nodiscard]] Via via() const noexcept { return same_node ? Via::shm : Via::network; }

  [[nodiscard]] bool is_lost() const noexcept { return lost_.load(std::memory_order_acquire); }
  /// Completes "rank 3 ...". Only once it is lost.
  [[nodiscard]] const std::string& cause() const noexcept { return cause_; }
  /// For good. The first cause stays.
  void lose(const std::string& cause) {
    std::call_once(losing_, [&] {
      persist([&] { cause_ = cause; });
      lost_.store(true, std::memory_order_release);
    });
  }

  /// True the first time.
  bool start_watching() noexcept { return !watched_.exchange(true); }
  void stop_watching() noexcept { watched_ = false; }

private:
  std::atomic<bool> lost_ = false;
  std::atomic<bool> located_ = false;
  std::atomic<bool> watched_ = false;
  std::once_flag losing_;
  std::string cause_;
};

} // namespace farside::transport
