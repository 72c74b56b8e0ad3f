#include "transport/stream/stream.hpp"

#include "transport/stream/lane.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <new>

namespace farside::transport {
namespace {

using wire::Command;
using wire::Verb;

constexpr std::size_t max_unfinished_messages = 8;
/// Past this many buffers in a lane, each stream gets one message at a time.
constexpr std::size_t lane_buffer_budget = 192;
/// So that a call that must not wait, or a poll, is soon over.
constexpr std::uint64_t batches_per_feed = 2;
/// Small operations leave in pieces of this size, so that the target works while we do. There is
/// room for the headers, lest a count that is a power of two spill into one more message.
constexpr std::size_t word_batch_bytes = (std::size_t{32} << 10) + 256;

/// A select, the command, a shape, and padding.
constexpr std::size_t command_overhead = 2 * sizeof(Command) + sizeof(wire::Shape) + 8;
constexpr std::size_t entry_overhead = sizeof(wire::Entry) + sizeof(wire::Refusal);

} // namespace

Stream::Stream(Lane& lane, Peer& peer, std::uint64_t id, Route& route)
    : most_unapplied_{lane.manners().most_unapplied()}, lane_{lane}, peer_{peer}, route_{&route},
      token_{route.is_nameless ? 0 : peer.token}, id_{id}, results_{lane.pool()},
      natives_{lane.pool(), lane.alarm_}, feeders_{&lane.pool()} {}

bool Stream::is_congested() const noexcept {
  return sent_ - applied_ >= most_unapplied_ ||
         route_->unfinished >=
             (lane_.outbox().in_use() < lane_buffer_budget ? max_unfinished_messages : 1);
}

void Stream::add_feeder(std::uint64_t window, std::shared_ptr<Feeder> feeder) {
  lane_.list_feeding(*this);
  feeders_.push_back({window, std::move(feeder)});
}

bool Stream::feed() {
  const std::uint64_t first = sent_;
  bool added = false;
  for (; is_feeding() && !is_congested() && sent_ - first < batches_per_feed; added = true) {
    if (feeders_.front().feeder->add()) {
      feeders_.pop_front();
    }
  }
  return added;
}

void Stream::drop_feeders(std::optional<std::uint64_t> window, const Failure& failure) noexcept {
  feeders_.remove_if([&](const WindowsFeeder& each) {
    const bool drops = !window || each.window == *window;
    if (drops) {
      each.feeder->abandon(failure);
    }
    return drops;
  });
}

void Stream::open() {
  persist([this] { lane_.list_open(*this); });
  parcel_ = &lane_.outbox().take();
  cursor_ = parcel_->data() + sizeof(wire::Header);
  reply_room_ = lane_.max_message() - sizeof(wire::Header);
  if (sent_ == 0) [[unlikely]] {
    introduce();
  }
}

void Stream::introduce() {
  const Bytes& address = lane_.address();
  const std::size_t bytes = sizeof(std::uint64_t) + address.size();
  std::byte* payload = put_command({.verb = Verb::introduce,
                                    .bytes = static_cast<std::uint32_t>(bytes),
                                    .offset = lane_.identity().token},
                                   bytes);
  std::memcpy(payload, &lane_.identity().id, sizeof(std::uint64_t));
  std::copy(address.begin(), address.end(), payload + sizeof(std::uint64_t));

  const Bytes* const greeting = lane_.manners().greeting;
  if (greeting != nullptr && lane_.via() == Via::network &&
      address.size() + greeting->size() < lane_.max_message() / 2) {
    put_letter(wire::directory_group, wire::greeting_tag, *greeting, Command::for_window);
  }
}

std::size_t Stream::make_room(std::size_t least, bool in_batch, bool in_reply) {
  for (end_words();; send()) {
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

std::size_t Stream::open_words(std::uint64_t window, WordKind kind, std::uint8_t flags,
                               std::size_t wanted, Tracker* tracker) {
  constexpr std::size_t least = sizeof(std::uint64_t) + 2 * wire::longest_word;
  const auto left = [this] {
    return parcel_->data() + std::min(word_batch_bytes, lane_.max_message()) - cursor_;
  };
  if (parcel_ != nullptr && left() < std::ptrdiff_t{command_overhead + least}) {
    send();
  }
  make_room(least, true, kind.has_result());

  const std::size_t shared = kind.shared_bytes(flags);
  const std::size_t record = kind.record_bytes(flags);
  std::size_t count = (static_cast<std::size_t>(left()) - command_overhead - shared) / record;
  if (kind.has_result()) {
    count = std::min(count, (reply_room_ - entry_overhead) / kind.bytes);
    count = std::min(count, results_.places().reserve(std::min(count, wanted)));
  }
  select(window);
  std::byte* const payload = put_command(
      {.verb = kind.verb(), .type = kind.type, .op = kind.op, .flags = flags, .offset = kind.bytes},
      0);
  if (kind.has_result() || (flags & Command::confirmed) != 0) {
    expect({.tracker = tracker, .bytes = kind.has_result() ? kind.bytes : 0U});
  }
  words_ = std::launder(reinterpret_cast<Command*>(payload - sizeof(Command)));
  words_end_ = payload + shared + count * record;
  word_kind_ = std::bit_cast<std::uint32_t>(kind);
  return count;
}

void Stream::end_words() noexcept {
  if (word_kind_ == 0) {
    return;
  }
  const auto kind = std::bit_cast<WordKind>(std::exchange(word_kind_, 0));
  words_->bytes = static_cast<std::uint32_t>(cursor_ - reinterpret_cast<std::byte*>(words_ + 1));
  if (kind.has_result()) { // `expect` has counted one of them
    reply_room_ -= wire::padded(results_.end_words() * kind.bytes) - wire::padded(kind.bytes);
  }
}

void Stream::append_word(std::uint64_t window, WordKind kind, const WordAccess& word) {
  while (!extend_words(window, kind, word)) {
    open_words(window, kind, 0, 1, nullptr);
  }
}

std::size_t Stream::append_words(std::uint64_t window, WordKind kind, const Scattered& elements,
                                 Tracker* tracker, bool confirmed, std::uint64_t limit) {
  const bool shares = kind.has_source() && elements.operand_stride == 0;
  const bool is_narrow = (shares || !kind.has_source()) && limit <= UINT32_MAX;
  const auto flags = static_cast<std::uint8_t>(
      Command::listed | (shares ? Command::one_operand : 0) | (is_narrow ? Command::narrow : 0) |
      (confirmed ? Command::confirmed : 0));
  const Scattered some = elements.first(open_words(window, kind, flags, elements.count, tracker));
  std::byte* place = cursor_;
  const auto write_each = [&](WordKind form) __attribute__((always_inline)) {
    for (std::size_t i = 0; i != some.count; ++i) {
      place = write_word(place, form,
                         {some.offset(i), some.source_of(i), nullptr, some.expected_of(i)});
    }
  };
  if (shares && kind.action == Action::compare_swap) {
    place = write_operand(place, some.expected, kind.bytes);
  }
  if (shares) {
    place = write_operand(place, some.source, kind.bytes);
  }
  // With constants for the commonest layouts.
  if (is_narrow) {
    for (std::size_t i = 0; i != some.count; ++i, place += sizeof(std::uint32_t)) {
      const auto offset = static_cast<std::uint32_t>(some.offset(i));
      std::memcpy(place, &offset, sizeof offset);
    }
  } else if (shares || !kind.has_source()) {
    write_each(WordKind::copying(Action::get, 0));
  } else if (kind.operand_bytes() == 8 && kind.bytes == 8) {
    write_each(WordKind::copying(Action::put, 8));
  } else {
    write_each(kind);
  }
  cursor_ = place;
  if (kind.has_result()) {
    results_.places().add(some.count, [&some](std::size_t i) { return some.result_of(i); });
  }
  end_words();
  cursor_ =
      std::fill_n(cursor_, is_narrow ? some.count % 2 * sizeof(std::uint32_t) : 0, std::byte{});
  return some.count;
}

void Stream::append_signal(std::uint64_t window, const Signal& signal) {
  make_room(sizeof signal.value, true, false);
  const Op op = signal.op == SignalOp::add ? Op::sum : Op::replace;
  std::memcpy(append(window, {.verb = Verb::signal, .op = op},
                     {static_cast<std::int64_t>(signal.slot), sizeof signal.value}),
              &signal.value, sizeof signal.value);
}

void Stream::append_letter(std::uint64_t group, std::uint64_t tag, ByteSpan text,
                           std::uint8_t flags) {
  do {
    const std::size_t room =
        make_room(sizeof tag + std::min<std::size_t>(text.size(), 1024), true, false) - sizeof tag;
    const ByteSpan part = text.first(std::min(text.size(), room));
    text = text.subspan(part.size());
    put_letter(group, tag, part, text.empty() ? flags : Command::continued);
  } while (!text.empty());
}

void Stream::put_letter(std::uint64_t group, std::uint64_t tag, ByteSpan part,
                        std::uint8_t flags) noexcept {
  const auto bytes = static_cast<std::uint32_t>(sizeof tag + part.size());
  std::byte* const payload =
      put_command({.verb = Verb::letter, .flags = flags, .bytes = bytes, .offset = group}, bytes);
  std::memcpy(payload, &tag, sizeof tag);
  std::copy(part.begin(), part.end(), payload + sizeof tag);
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
  end_words();
  // Acknowledgements come often enough to keep the pipe full, and their 16 bits unambiguous.
  const bool wants_reply =
      std::exchange(wants_reply_, false) || sent_ - asked_ >= most_unapplied_ * 3 / 8;
  Parcel& parcel = *std::exchange(parcel_, nullptr);
  new (parcel.data()) wire::Header{token_, id_, static_cast<std::uint32_t>(sent_),
                                   wants_reply ? wire::Header::wants_reply : std::uint16_t{0}, 0};
  ++sent_;
  if (wants_reply) {
    asked_ = sent_;
  }
  lane_.outbox().send(*route_, parcel, static_cast<std::size_t>(cursor_ - parcel.data()));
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
  if (!is_addressed()) { // whoever has a key has located the peer, but no poll need have come since
    lane_.address_streams();
  }
  return lane_.channel().unpack_key(lane_.outbox().endpoint(*route_), key);
}

std::string Stream::describe() const {
  const Mark now = mark();
  return text(is_addressed() ? "" : "its address still unknown, and ", now.batches - applied_,
              " batches, ", now.results - results_.received(), " results and ",
              now.natives - natives_.retired(), " native operations outstanding");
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
  } else if (!route_->failure.empty() || !natives_.failure().empty()) {
    peer_.lose("cannot be reached: " +
               (route_->failure.empty() ? natives_.failure() : route_->failure));
  } else if (!peer_.is_lost()) {
    return;
  }
  failure_ = {ErrorCode::peer_failed, peer_.cause()};
  if (parcel_ != nullptr) {
    end_words();
    lane_.outbox().give_back(*std::exchange(parcel_, nullptr));
  }
  lane_.outbox().abandon(*route_, peer_.cause());
  drop_feeders(std::nullopt, *failure_);
  results_.cancel(std::nullopt, *failure_);
  natives_.fail(*failure_);
}

} // namespace farside::transport
