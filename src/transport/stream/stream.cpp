#include "transport/stream/stream.hpp"

#include "transport/stream/lane.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <new>

namespace farside::transport {
namespace {

using wire::Command;
using wire::Verb;

constexpr std::uint64_t max_unapplied_batches = 64;
/// Acknowledgements come often enough to keep the pipe full, and their 16 bits unambiguous.
constexpr std::uint64_t batches_per_reply = 24;
constexpr std::size_t max_unfinished_messages = 8;
/// Past this many buffers in a lane, each stream gets one message at a time.
constexpr std::size_t lane_buffer_budget = 192;
/// Small operations leave in pieces of this size, so that the target works while we do. There is
/// room for the headers, lest a count that is a power of two spill into one more message.
constexpr std::size_t word_batch_bytes = (std::size_t{32} << 10) + 256;

/// A select, the command, a shape, and padding.
constexpr std::size_t command_overhead = 2 * sizeof(Command) + sizeof(wire::Shape) + 8;
constexpr std::size_t entry_overhead = sizeof(wire::Entry) + sizeof(wire::Refusal);

} // namespace

Stream::Stream(Lane& lane, Peer& peer, std::uint64_t id, Route& route)
    : lane_{lane}, peer_{peer}, route_{route}, id_{id}, results_{lane.pool()}, natives_{
                                                                                   lane.pool(),
                                                                                   lane.alarm_} {}

bool Stream::is_full() const noexcept {
  return sent_ - applied_ >= max_unapplied_batches ||
         route_.unfinished >=
             (lane_.outbox().in_use() < lane_buffer_budget ? max_unfinished_messages : 1);
}

void Stream::open() {
  persist([this] { lane_.list_open(*this); });
  parcel_ = &lane_.outbox().take();
  cursor_ = parcel_->data() + sizeof(wire::Header);
  words_end_ =
      parcel_->data() + std::min(word_batch_bytes, lane_.max_message()) - sizeof(wire::Word);
  reply_room_ = lane_.max_message() - sizeof(wire::Header);
  if (sent_ == 0) {
    const Bytes& address = lane_.address();
    const std::size_t bytes = sizeof(std::uint64_t) + address.size();
    std::byte* payload = put_command({.verb = Verb::introduce,
                                      .bytes = static_cast<std::uint32_t>(bytes),
                                      .offset = lane_.identity().token},
                                     bytes);
    std::memcpy(payload, &lane_.identity().id, sizeof(std::uint64_t));
    std::copy(address.begin(), address.end(), payload + sizeof(std::uint64_t));
  }
}

std::size_t Stream::make_room(std::size_t least, bool in_batch, bool in_reply) {
  for (;; send()) {
    if (parcel_ == nullptr) {
      open();
    }
    const auto left = static_cast<std::size_t>(parcel_->data() + lane_.max_message() - cursor_);
    if (left >= command_overhead && reply_room_ >= entry_overhead) {
      const std::size_t room =
          std::min(in_batch ? left - command_overhead : lane_.max_message(),
                   in_reply ? reply_room_ - entry_overhead : lane_.max_message());
      if (room >= least) {
        return room;
      }
    }
  }
}

std::byte* Stream::put_command(const Command& command, std::size_t following) noexcept {
  std::byte* const payload = cursor_ + sizeof command;
  cursor_ = payload + wire::padded(following);
  std::memset(cursor_ - 8, 0, 8); // padding must not carry an earlier message's bytes
  new (payload - sizeof command) Command{command};
  word_kind_ = 0;
  return payload;
}

void Stream::select(std::uint64_t window) noexcept {
  if (selected_ != window) {
    put_command({.verb = Verb::select, .offset = window}, 0);
    selected_ = window;
  }
}

std::byte* Stream::append(std::uint64_t window, Command command, const Run& run) {
  select(window);
  command.bytes = static_cast<std::uint32_t>(run.bytes());
  command.offset = static_cast<std::uint64_t>(run.offset);
  if (run.count == 1) {
    return put_command(command, wire::payload_bytes(command));
  }
  command.flags |= Command::strided;
  const wire::Shape shape{static_cast<std::uint32_t>(run.length),
                          static_cast<std::uint32_t>(run.count), run.stride};
  std::byte* const place = put_command(command, sizeof shape + wire::payload_bytes(command));
  std::memcpy(place, &shape, sizeof shape);
  return place + sizeof shape;
}

void Stream::expect(Expected expected) {
  reply_room_ -= sizeof(wire::Entry) + wire::padded(expected.bytes);
  wants_reply_ = true;
  expected.window = selected_;
  results_.expect(std::move(expected));
}

void Stream::append_word(std::uint64_t window, WordKind kind, std::uint64_t offset,
                         const void* value) {
  if (parcel_ == nullptr) { // it may stay alone, and in this form then fits one cache line
    make_room(kind.bytes, true, false);
    const Verb verb = kind.verb == Verb::put_words ? Verb::put : Verb::accumulate;
    std::memcpy(
        append(window, {verb, kind.type, kind.op}, {static_cast<std::int64_t>(offset), kind.bytes}),
        value, kind.bytes);
    return;
  }
  while (!extend_words(window, kind, offset, value)) {
    if (parcel_ != nullptr && cursor_ + command_overhead >= words_end_) {
      send();
    }
    make_room(sizeof(wire::Word), true, false);
    select(window);
    std::byte* const payload =
        put_command({.verb = kind.verb, .type = kind.type, .op = kind.op, .offset = kind.bytes}, 0);
    words_ = std::launder(reinterpret_cast<Command*>(payload - sizeof(Command)));
    word_kind_ = std::bit_cast<std::uint32_t>(kind);
  }
}

void Stream::append_signal(std::uint64_t window, const Signal& signal) {
  make_room(sizeof signal.value, true, false);
  const Op op = signal.op == SignalOp::add ? Op::sum : Op::replace;
  std::memcpy(append(window, {.verb = Verb::signal, .op = op},
                     {static_cast<std::int64_t>(signal.slot), sizeof signal.value}),
              &signal.value, sizeof signal.value);
}

void Stream::append_letter(std::uint64_t group, std::uint64_t tag, ByteSpan text) {
  do {
    const std::size_t room =
        make_room(sizeof tag + std::min<std::size_t>(text.size(), 1024), true, false) - sizeof tag;
    const ByteSpan part = text.first(std::min(text.size(), room));
    text = text.subspan(part.size());
    const std::size_t bytes = sizeof tag + part.size();
    std::byte* payload = put_command({.verb = Verb::letter,
                                      .flags = text.empty() ? std::uint8_t{0} : Command::continued,
                                      .bytes = static_cast<std::uint32_t>(bytes),
                                      .offset = group},
                                     bytes);
    std::memcpy(payload, &tag, sizeof tag);
    std::copy(part.begin(), part.end(), payload + sizeof tag);
  } while (!text.empty());
}

void Stream::append_call(std::uint64_t window, const wire::Call& call, Answer* answer) {
  make_room(sizeof call, true, true);
  std::memcpy(append(window, {.verb = Verb::call}, {0, sizeof call}), &call, sizeof call);
  expect({.answer = answer});
}

void Stream::send() {
  if (parcel_ == nullptr) {
    return;
  }
  const bool wants_reply =
      std::exchange(wants_reply_, false) || sent_ - asked_ >= batches_per_reply;
  Parcel& parcel = *std::exchange(parcel_, nullptr);
  new (parcel.data()) wire::Header{peer_.token, id_, static_cast<std::uint32_t>(sent_),
                                   wants_reply ? wire::Header::wants_reply : std::uint16_t{0}, 0};
  ++sent_;
  if (wants_reply) {
    asked_ = sent_;
  }
  word_kind_ = 0;
  lane_.outbox().send(route_, parcel, static_cast<std::size_t>(cursor_ - parcel.data()));
}

void Stream::ask_for_reply() {
  if (parcel_ == nullptr) {
    if (asked_ == sent_ || failure_) {
      return;
    }
    open();
  }
  wants_reply_ = true;
}

std::uint64_t Stream::probe() {
  if (parcel_ == nullptr) {
    open();
  }
  wants_reply_ = true;
  send();
  return sent_;
}

std::unique_ptr<RemoteKey> Stream::unpack_key(ByteSpan key) {
  return lane_.channel().unpack_key(lane_.outbox().endpoint(route_), key);
}

std::string Stream::describe() const {
  const Mark now = mark();
  return text(now.batches - applied_, " batches, ", now.results - results_.received(),
              " results and ", now.natives - natives_.retired(), " native operations outstanding");
}

bool Stream::receive(const wire::Header& header, ByteSpan message) noexcept try {
  return replies_.accept(header.sequence, message, [this](ByteSpan reply) {
    if (failure_ || garbled_) {
      return;
    }
    const auto low_bits = detail::load_word<wire::Header>(reply.data()).applied;
    const std::uint64_t applied = applied_ + static_cast<std::uint16_t>(low_bits - applied_);
    if (applied <= sent_ && results_.accept(reply.subspan(sizeof(wire::Header)))) {
      applied_ = applied;
    } else {
      garbled_ = lane_.alarm_ = true;
    }
  });
} catch (const std::bad_alloc&) {
  garbled_ = lane_.alarm_ = true;
  return false;
}

void Stream::check_health() {
  if (failure_) {
    return;
  }
  if (garbled_) {
    peer_.lose("cannot be reached: a message between us was malformed, or found no memory");
  } else if (!route_.failure.empty() || !natives_.failure().empty()) {
    peer_.lose("cannot be reached: " +
               (route_.failure.empty() ? natives_.failure() : route_.failure));
  } else if (!peer_.is_lost()) {
    return;
  }
  failure_ = {ErrorCode::peer_failed, peer_.cause()};
  if (parcel_ != nullptr) {
    lane_.outbox().give_back(*std::exchange(parcel_, nullptr));
    word_kind_ = 0;
  }
  lane_.outbox().abandon(route_, peer_.cause());
  results_.cancel(std::nullopt, *failure_);
  natives_.fail(*failure_);
}

} // namespace farside::transport
