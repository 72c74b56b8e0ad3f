#pragma once

#include "core/spin.hpp"
#include "transport/server/exposure.hpp"
#include "transport/server/mailbox.hpp"
#include "transport/stream/lane.hpp"
#include "transport/stream/resequencer.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <list>
#include <unordered_map>
#include <vector>

namespace farside::transport {

/// The target's side of a stream.
struct Inbound {
  Resequencer batches;
  Route* route = nullptr; ///< for replies; null until the origin has introduced itself
  Identity origin{};
  std::uint64_t window = 0; ///< the one selected last
  std::uint32_t replies = 0;
  std::uint16_t applied = 0;
  Bytes letter; ///< the parts so far of a long one
};

/// Applies other ranks' batches to this process's windows. Its ends of their streams belong to the
/// channels that the batches come by, and so are under the first worker's lock.
class Server {
public:
  /// Guards what is exposed: the windows, and whatever they answer from. The server takes it to
  /// serve, and the caller does for the next four calls.
  SpinLock lock;
  /// The decoder's, under that lock.
  std::vector<std::uint64_t> scratch;
  Recipient* directory = nullptr;

  void expose(std::uint64_t window, Exposure& exposure) { windows_[window] = &exposure; }
  void withdraw(std::uint64_t window, int revoker = no_rank);
  [[nodiscard]] Exposure* find(std::uint64_t window) const noexcept;
  /// Of a window that was withdrawn lately, or `no_rank`. A large team's news of a revocation may
  /// come after a refusal, whose receiver would then revoke in its own name as it unwinds.
  [[nodiscard]] int revoker_of(std::uint64_t window) const noexcept;

  [[nodiscard]] Mailbox& mailbox() noexcept { return mailbox_; }

  /// From inside a poll; replies wait in the lane's outbox. False if the batch was malformed.
  bool receive(Lane& lane, const wire::Header& header, ByteSpan message) noexcept;

  /// The low bits of how many batches of that stream have been applied.
  [[nodiscard]] std::uint16_t applied(std::uint64_t stream) const noexcept {
    const auto found = clients_.find(stream);
    return found == clients_.end() ? std::uint16_t{0} : found->second.applied;
  }

  /// Whether its next batch is here, and waits for room for its reply.
  [[nodiscard]] bool holds(std::uint64_t stream) const noexcept {
    const auto found = clients_.find(stream);
    return found != clients_.end() && !found->second.held.empty();
  }

  /// A lasting shortage of memory has cost a batch, for which its sender would wait for ever. The
  /// server takes no more, and the process has to leave the job. These two need no lock.
  void starve() noexcept { std::atomic_ref{starved_} = true; }
  [[nodiscard]] bool is_starved() noexcept {
    return std::atomic_ref{starved_}.load(std::memory_order_relaxed);
  }

  /// These two need the server's and the first worker's locks.
  void park(Resumable& work);
  void unpark(Resumable& work) noexcept { std::erase(parked_, &work); }
  /// What they wait for may be a store by another process, which wakes nobody.
  [[nodiscard]] bool has_parked() const noexcept { return !parked_.empty() || !crowd_.empty(); }
  void resume_parked();

  /// Calls `visit` with the route and the identity of each origin that has sent by `lane`.
  template <class Visit> void for_each_origin(const Lane& lane, Visit visit) {
    for (auto& [stream, client] : clients_) {
      if (client.lane == &lane && client.route != nullptr) {
        visit(*client.route, client.origin);
      }
    }
  }
  /// Drops the replies to a peer that is lost.
  void abandon(std::uint64_t peer);
  /// Once the channels have closed.
  void clear() noexcept;

private:
  struct Client : Inbound {
    Lane* lane = nullptr;
    bool ended = false; ///< by a malformed batch
    std::list<Bytes> held;
  };
  struct Revocation {
    std::uint64_t window = 0;
    int by = no_rank;
  };
  using Clock = std::chrono::steady_clock;

  /// Up to here, one origin may have all the replies that are on their way.
  static constexpr std::size_t few_replies = 128;

  void take(Client& client, ByteSpan batch);
  void apply(Client& client, ByteSpan batch) noexcept;
  /// Lets those that are held have a reply each, in turn, for as long as there is room.
  void serve_crowd() noexcept;

  std::unordered_map<std::uint64_t, Exposure*> windows_;
  std::unordered_map<std::uint64_t, Client> clients_;
  std::vector<Resumable*> parked_;
  std::list<Client*> crowd_; ///< those with batches held, the next first
  std::size_t most_replies_ = 0;
  std::size_t turns_owed_ = 0;
  Clock::time_point last_served_;
  Mailbox mailbox_;
  bool starved_ = false;
  std::array<Revocation, 32> revocations_; ///< the latest first
};

} // namespace farside::transport
