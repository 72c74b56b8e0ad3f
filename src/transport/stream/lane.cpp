#include "transport/stream/lane.hpp"

#include "core/os/random.hpp"
#include "transport/server/server.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>

namespace farside::transport {
namespace {

/// Each holds a buffer. With more targets than this, batches get shorter instead.
constexpr std::size_t max_open_batches = 128;

} // namespace

std::uint64_t random_id() { return std::max<std::uint64_t>(random_word(), 1); }

Lane::Lane(Backend& backend, Via via, const Identity& identity, Server* server)
    : traits_{backend.traits()}, via_{via}, identity_{identity}, server_{server},
      channel_{backend.open_channel()}, address_{channel_->address()}, outbox_{*channel_},
      salt_{random_id()} {
  open_.reserve(max_open_batches);
}

Lane::~Lane() { channel_->close(); }

Stream& Lane::stream(Peer& peer) {
  const std::uint64_t id = peer.id + salt_;
  if (const auto found = streams_.find(id); found != streams_.end()) {
    return found->second;
  }
  Route& route = outbox_.route(via_ == Via::shm ? peer.shm_address : peer.network_address);
  Stream& stream =
      persist([&] { return streams_.try_emplace(id, *this, peer, id, route); }).first->second;
  stream.check_health();
  return stream;
}

void Lane::list_open(Stream& stream) {
  if (!stream.listed_) {
    if (open_.size() >= max_open_batches) {
      send_open_batches();
    }
    open_.push_back(&stream); // cannot fail: the room is reserved
    stream.listed_ = true;
  }
}

void Lane::send_open_batches() {
  for (Stream* stream : open_) {
    stream->listed_ = false;
    stream->send();
  }
  open_.clear();
}

bool Lane::poll() {
  bool happened = channel_->poll(*this);
  if (outbox_.has_backlog()) {
    happened |= outbox_.pump();
  }
  if (outbox_.take_failure() || alarm_) [[unlikely]] {
    alarm_ = false;
    for_each_stream([](Stream& stream) { stream.check_health(); });
  }
  return happened;
}

void Lane::receive(ByteSpan message) noexcept try {
  bool accepted = false;
  if (message.size() >= sizeof(wire::Header) && message.size() <= max_message()) {
    const auto header = detail::load_word<wire::Header>(message.data());
    if (header.token == identity_.token) {
      if ((header.flags & wire::Header::is_reply) == 0) {
        accepted = server_ != nullptr && server_->receive(*this, header, message);
      } else if (const auto found = streams_.find(header.stream); found != streams_.end()) {
        accepted = found->second.receive(header, message);
      }
    }
  }
  dropped_ += accepted ? 0 : 1;
} catch (const std::exception&) { // a lasting shortage of memory; pings find that it is lost
  ++dropped_;
}

} // namespace farside::transport
