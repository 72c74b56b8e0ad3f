#pragma once

#include "transport/backend.hpp"

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace farside::transport {

class Outbox;
struct Route;

/// One message, from when it is written until its channel has finished with it.
class Parcel final : public Waiter {
public:
  Parcel(Outbox& outbox, std::unique_ptr<Buffer> buffer) noexcept
      : outbox_{outbox}, buffer_{std::move(buffer)}, data_{buffer_->data()} {}
  /// A slip: it has no buffer, and holds the copy of a short message until that can be posted.
  explicit Parcel(Outbox& outbox) noexcept : outbox_{outbox}, data_{nullptr} {}

  [[nodiscard]] std::byte* data() const noexcept { return data_; }
  void finished(const char* failure) noexcept override;

private:
  friend class Outbox;
  Outbox& outbox_;
  std::unique_ptr<Buffer> buffer_;
  std::byte* data_;
  Bytes copy_;
  std::size_t size_ = 0;
  bool is_reply_ = false;
  Route* route_ = nullptr;
  Parcel* next_ = nullptr;
};

/// The way to one other channel. Each has its own queue, so a slow peer holds up nobody else.
struct Route {
  Bytes address;
  std::unique_ptr<Endpoint> endpoint; ///< made on first use
  Parcel* head = nullptr;             ///< of the queue
  Parcel* tail = nullptr;
  std::size_t unfinished = 0; ///< queued or posted
  std::size_t replies = 0;    ///< among those
  bool listed = false;        ///< in the outbox's backlog
  bool is_nameless = false;   ///< its peer is being sought
  bool abandoned = false;
  /// The token of the process that has had our goodbye, and gets nothing more. A later one at the
  /// same address has another token.
  std::uint64_t parted_from = 0;
  std::string failure; ///< not empty once it has failed, which is for good
};

/// A channel's outgoing messages: the pool of their buffers, and the one place that retries.
/// It never blocks. Its users bound what they give it.
class Outbox {
public:
  explicit Outbox(Channel& channel) : channel_{channel} {}

  Route& route(ByteSpan address);
  /// One that only queues, for a peer that is not located yet.
  Route& nameless_route(std::uint64_t peer);
  /// Moves its queue to the real one, with the receiver's `token`, and ends it.
  void forward(std::uint64_t peer, Route& to, std::uint64_t token);
  Endpoint& endpoint(Route& route);

  Parcel& take();
  void give_back(Parcel& parcel) noexcept;

  /// Sends now if it can.
  void send(Route& route, Parcel& parcel, std::size_t bytes);
  /// Only queues, so it may be called from inside a poll. False if it was dropped, because its
  /// receiver has had our goodbye.
  bool enqueue(Route& route, Parcel& parcel, std::size_t bytes);
  /// Posts what is queued. True if anything left.
  bool pump();
  /// Drops what is queued, and all that comes later. Not from inside a poll.
  void abandon(Route& route, const std::string& why) noexcept;

  [[nodiscard]] bool has_backlog() const noexcept { return !backlog_.empty(); }
  [[nodiscard]] std::size_t in_use() const noexcept { return parcels_.size() - free_.size(); }
  [[nodiscard]] std::size_t replies() const noexcept { return replies_; }
  /// Whether every message to a route that has not failed is finished.
  [[nodiscard]] bool is_idle() const noexcept;
  [[nodiscard]] std::uint64_t sent() const noexcept { return sent_; }
  /// Whether a route has failed since the last call.
  [[nodiscard]] bool has_failure() const noexcept { return failed_; }
  bool take_failure() noexcept { return std::exchange(failed_, false); }

private:
  friend class Parcel;
  /// Posts until the channel has no room.
  void drain(Route& route) noexcept;
  void finish(Parcel& parcel, const char* failure) noexcept;
  void reserve_backlog();
  void append(Route& route, Parcel& parcel) noexcept;
  /// A slip with the parcel's message, or else the parcel itself.
  Parcel& slip_for(Parcel& parcel, std::size_t bytes) noexcept;
  Post post_slip(Route& route, Parcel& slip);

  Channel& channel_;
  std::deque<Parcel> parcels_;
  std::vector<Parcel*> free_;
  std::deque<Parcel> slips_;
  std::vector<Parcel*> free_slips_;
  std::map<std::string, Route> routes_;
  std::map<std::uint64_t, Route> nameless_;
  std::vector<Route*> backlog_;
  std::uint64_t sent_ = 0; ///< also those that the channel has had no room for yet
  std::uint64_t posted_ = 0;
  std::size_t replies_ = 0; ///< that are unfinished
  bool failed_ = false;
};

} // namespace farside::transport
