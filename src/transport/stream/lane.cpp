#include "transport/stream/lane.hpp"

#include "core/os/random.hpp"
#include "transport/server/server.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>

namespace farside::transport {
namespace {

/// Each holds a buffer. With more targets than this, batches get shorter instead.
constexpr std::size_t max_open_batches = 128;

// Flags of wire::Header. A ping or a goodbye holds its sender's token and address; a pong is a
// header alone.
constexpr std::uint16_t is_ping = 4;
constexpr std::uint16_t is_pong = 8;
constexpr std::uint16_t is_goodbye = 16;
/// With a pong: the stream's next batch has arrived, and waits its turn.
constexpr std::uint16_t is_held = 32;
/// In the place of a stream's id.
constexpr std::uint64_t hail_id = 0;
/// Pings and pongs hold buffers too, and more would tell nothing new.
constexpr std::size_t crowded_route = 12;

} // namespace

std::uint64_t random_id() { return std::max<std::uint64_t>(random_word(), 1); }

Lane::Lane(Backend& backend, Via via, const Identity& identity, const Manners& manners,
           Server* server)
    : traits_{backend.traits()}, via_{via}, identity_{identity}, manners_{manners}, server_{server},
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
  Route& route = via_ == Via::shm    ? outbox_.route(peer.shm_address)
                 : peer.is_located() ? outbox_.route(peer.network_address)
                                     : outbox_.nameless_route(peer.id);
  Stream& stream = *persist([&] {
    unaddressed_.reserve(route.is_nameless ? std::bit_ceil(unaddressed_.size() + 1) : 0);
    return &streams_.try_emplace(id, *this, peer, id, route).first->second;
  });
  if (route.is_nameless) {
    unaddressed_.push_back(&stream);
  }
  stream.check_health();
  return stream;
}

void Lane::address_streams() {
  for (std::size_t index = 0; index != unaddressed_.size();) {
    Stream& stream = *unaddressed_[index];
    const Peer& peer = stream.peer();
    if (peer.is_located()) {
      Route& route = outbox_.route(peer.network_address);
      outbox_.forward(peer.id, route, peer.token);
      stream.route_ = &route;
      stream.token_ = peer.token;
    } else if (!peer.is_lost()) {
      ++index;
      continue;
    }
    unaddressed_[index] = unaddressed_.back();
    unaddressed_.pop_back();
    stream.check_health();
  }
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

void Lane::list_feeding(Stream& stream) {
  if (!stream.is_fed_) {
    feeding_.push_back(&stream);
    stream.is_fed_ = true;
  }
}

bool Lane::is_busy() const noexcept {
  return is_feeding() || !outbox_.is_idle() ||
         std::any_of(streams_.begin(), streams_.end(), [](const auto& entry) {
           const Stream& stream = entry.second;
           return stream.failure() == nullptr &&
                  !stream.has_reached(stream.mark(), Completion::local);
         });
}

void Lane::send_listed() {
  for (Stream* stream : open_) {
    stream->listed_ = false;
    stream->send();
  }
  open_.clear();
}

void Lane::list_holding(Natives& natives) {
  if (std::find(holding_.begin(), holding_.end(), &natives) == holding_.end()) {
    holding_.push_back(&natives);
  }
}

bool Lane::follow_up() {
  address_streams();
  std::erase_if(holding_, [this](Natives* each) { return !each->release_held(*channel_); });
  bool happened = outbox_.has_backlog() && outbox_.pump();
  for (Stream* const stream : feeding_) {
    if (stream->feed()) {
      happened = true;
      if (!stream->is_feeding()) {
        stream->send();
      }
    }
  }
  std::erase_if(feeding_, [](Stream* each) { return !(each->is_fed_ = each->is_feeding()); });
  if (outbox_.take_failure() || alarm_) [[unlikely]] {
    alarm_ = false;
    for_each_stream([](Stream& stream) { stream.check_health(); });
  }
  return happened;
}

Checkup::Standing Lane::standing(const Stream& stream) noexcept {
  return {stream.sent_, stream.asked_, stream.applied_, stream.natives_.posted(),
          stream.natives_.retired()};
}

void Lane::ping(Stream& stream) {
  if (stream.is_addressed()) {
    send_ping(stream.route(), stream.token_, stream.id_);
  }
}

void Lane::hail(ByteSpan address, std::uint64_t token) {
  send_ping(outbox_.route(address), token, hail_id);
}

void Lane::send_ping(Route& route, std::uint64_t token, std::uint64_t stream) {
  if (route.unfinished < crowded_route) {
    enqueue_signed(route, {token, stream, 0, is_ping, 0});
    outbox_.pump();
  }
}

void Lane::say_goodbye(Route& route, std::uint64_t token) {
  if (route.parted_from != token) {
    enqueue_signed(route, {token, 0, 0, is_goodbye, 0});
    route.parted_from = token;
  }
}

void Lane::enqueue_signed(Route& route, const wire::Header& header) {
  Parcel& parcel = outbox_.take();
  new (parcel.data()) wire::Header{header};
  std::byte* const body = parcel.data() + sizeof header;
  std::memcpy(body, &identity_.token, sizeof identity_.token);
  const std::byte* const end =
      std::copy(address_.begin(), address_.end(), body + sizeof identity_.token);
  asides_ +=
      outbox_.enqueue(route, parcel, static_cast<std::size_t>(end - parcel.data())) ? 1U : 0U;
}

bool Lane::receive_aside(const wire::Header& header, ByteSpan body) {
  if ((header.flags & ~is_held) == is_pong) {
    if (const auto found = streams_.find(header.stream); found != streams_.end()) {
      checkup(found->second)
          .note_pong(found->second.sent_, header.applied, (header.flags & is_held) != 0);
      return true;
    }
    hails_answered_ += header.stream == hail_id ? 1 : 0;
    return header.stream == hail_id;
  }
  if ((header.flags != is_ping && header.flags != is_goodbye) ||
      body.size() <= sizeof(std::uint64_t) || server_ == nullptr || server_->is_starved()) {
    return false;
  }
  Route& route = outbox_.route(body.subspan(sizeof(std::uint64_t)));
  const auto sender = detail::load_word<std::uint64_t>(body.data());
  if (header.flags == is_goodbye) {
    say_goodbye(route, sender);
    persist([&] { departed_.insert(sender); });
  } else if (route.unfinished < crowded_route) {
    Parcel& parcel = outbox_.take();
    const auto flags =
        static_cast<std::uint16_t>(is_pong | (server_->holds(header.stream) ? is_held : 0));
    new (parcel.data())
        wire::Header{sender, header.stream, 0, flags, server_->applied(header.stream)};
    asides_ += outbox_.enqueue(route, parcel, sizeof header) ? 1U : 0U;
  }
  return true;
}

void Lane::receive(ByteSpan message) noexcept try {
  bool accepted = false;
  if (message.size() >= sizeof(wire::Header) && message.size() <= max_message()) {
    const auto header = detail::load_word<wire::Header>(message.data());
    if (header.token == identity_.token) {
      if ((header.flags & (is_ping | is_pong | is_goodbye)) != 0) [[unlikely]] {
        accepted = receive_aside(header, message.subspan(sizeof header));
      } else if ((header.flags & wire::Header::is_reply) == 0) {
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
