#pragma once

#include "transport/backend.hpp"
#include "transport/liveness/checkup.hpp"
#include "transport/stream/outbox.hpp"
#include "transport/stream/record_pool.hpp"
#include "transport/stream/stream.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <memory_resource>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace farside::transport {

class Server;

/// Who this process is. Both numbers are unique, and only ranks of its teams learn the token.
struct Identity {
  std::uint64_t id;
  std::uint64_t token;
};

/// What the size of this process's teams asks of its new streams.
struct Manners {
  /// The letter with which each starts, if there is one.
  std::atomic<const Bytes*> greeting = nullptr;
  std::atomic<int> largest_team = 1;

  /// How many batches a stream may have on their way. Fewer in a large team, all of whose ranks may
  /// turn to one target.
  [[nodiscard]] std::uint64_t most_unapplied() const noexcept {
    constexpr int of_all = 8192;
    return static_cast<std::uint64_t>(std::clamp(of_all / largest_team, 2, 64));
  }
};

/// One worker's use of one back end: a channel and the streams on it. Used under the worker's
/// lock. Only the first worker's lanes have a server, and take batches.
class Lane final : public Receiver {
public:
  Lane(Backend& backend, Via via, const Identity& identity, const Manners& manners, Server* server);
  ~Lane() override;

  [[nodiscard]] const Traits& traits() const noexcept { return traits_; }
  [[nodiscard]] std::size_t max_message() const noexcept { return traits_.max_message; }
  [[nodiscard]] Via via() const noexcept { return via_; }
  [[nodiscard]] Channel& channel() const noexcept { return *channel_; }
  [[nodiscard]] const Bytes& address() const noexcept { return address_; }
  [[nodiscard]] const Identity& identity() const noexcept { return identity_; }
  [[nodiscard]] const Manners& manners() const noexcept { return manners_; }
  [[nodiscard]] Outbox& outbox() noexcept { return outbox_; }
  /// For the records of operations in flight, so that a steady state allocates nothing.
  [[nodiscard]] std::pmr::memory_resource& pool() noexcept { return pool_; }
  [[nodiscard]] std::uint64_t dropped() const noexcept { return dropped_; }
  /// Messages, apart from pings, pongs and goodbyes.
  [[nodiscard]] std::uint64_t sent() const noexcept { return outbox_.sent() - asides_; }

  /// If it is not addressed, the caller has the peer sought.
  Stream& stream(Peer& peer);
  template <class Visit> void for_each_stream(Visit visit) {
    for (auto& [id, stream] : streams_) {
      visit(stream);
    }
  }

  /// May be true just after the last one was sent.
  [[nodiscard]] bool has_open_batches() const noexcept { return !open_.empty(); }
  [[nodiscard]] bool is_feeding() const noexcept { return !feeding_.empty(); }
  /// Whether something that it has sent, or is to send, still needs polls.
  [[nodiscard]] bool is_busy() const noexcept;
  void send_open_batches() {
    if (!open_.empty()) {
      send_listed();
    }
  }
  /// Has each poll release what these hold, until nothing is left.
  void list_holding(Natives& natives);
  /// True if anything happened.
  bool poll() {
    polled_ = true;
    const bool happened = channel_->poll(*this);
    return (alarm_ || !holding_.empty() || is_feeding() || outbox_.has_backlog() ||
            outbox_.has_failure() || !unaddressed_.empty())
               ? follow_up() || happened
               : happened;
  }
  /// Has the next poll look for streams whose peers are lost.
  void raise_alarm() noexcept { alarm_ = true; }
  [[nodiscard]] bool has_alarm() const noexcept { return alarm_; }

  /// Whether it has been polled since the last call.
  bool take_polled() noexcept { return std::exchange(polled_, false); }

  Checkup& checkup(const Stream& stream) { return checkups_[stream.id_]; }
  [[nodiscard]] static Checkup::Standing standing(const Stream& stream) noexcept;
  /// Asks the target how far it has got, out of the stream's order. The checkup gets the pong.
  void ping(Stream& stream);
  /// The same for a process that is no peer yet, and so has no stream.
  void hail(ByteSpan address, std::uint64_t token);
  /// How many of those have been answered.
  [[nodiscard]] std::uint64_t hails_answered() const noexcept { return hails_answered_; }
  /// Sends the last message that the process of `token` gets by `route`, unless it has had it. Its
  /// own goodbye answers that, and after both neither sends to an endpoint that is closing.
  void say_goodbye(Route& route, std::uint64_t token);
  [[nodiscard]] bool has_heard_goodbye(std::uint64_t token) const {
    return departed_.contains(token);
  }

  void receive(ByteSpan message) noexcept override;

private:
  friend class Stream;
  void list_open(Stream& stream);
  void list_feeding(Stream& stream);
  void send_listed();
  /// Gives those whose peers have been located their routes.
  void address_streams();
  /// What a poll has left to do. True if anything was sent.
  bool follow_up();
  void send_ping(Route& route, std::uint64_t token, std::uint64_t stream);
  /// Queues a message out of the streams' order, with this lane's token and address as its body.
  void enqueue_signed(Route& route, const wire::Header& header);
  bool receive_aside(const wire::Header& header, ByteSpan body);

  const Traits& traits_;
  Via via_;
  Identity identity_;
  const Manners& manners_;
  Server* server_;
  RecordPool pool_;
  std::unique_ptr<Channel> channel_;
  Bytes address_;
  Outbox outbox_;
  /// A stream's id is its peer's id plus this, which tells it from other lanes' streams there.
  std::uint64_t salt_;
  std::unordered_map<std::uint64_t, Stream> streams_;
  std::unordered_map<std::uint64_t, Checkup> checkups_; ///< by the stream's id
  std::vector<Stream*> open_;
  std::vector<Stream*> feeding_;
  std::vector<Stream*> unaddressed_;
  std::vector<Natives*> holding_;
  std::uint64_t asides_ = 0;                   ///< pings, pongs and goodbyes
  std::unordered_set<std::uint64_t> departed_; ///< the tokens of those that have said goodbye
  std::uint64_t hails_answered_ = 0;
  std::uint64_t dropped_ = 0;
  bool alarm_ = false;
  bool polled_ = false;
};

/// From the kernel's generator, and never 0.
std::uint64_t random_id();

} // namespace farside::transport
