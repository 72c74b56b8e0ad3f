#include "team/collectives/relay.hpp"

#include <algorithm>

namespace farside::team {

using transport::Wait;

std::span<const Hop> Relay::schedule() {
  if (!schedule_) [[unlikely]] {
    schedule_ = persist([this] { return schedule_for(roster()); });
  }
  return *schedule_;
}

void Relay::begin(const char* call) {
  call_ = call;
  roll_.reset();
  if (const int lost = roster().broken_by.load(std::memory_order_relaxed);
      lost != no_rank || courier_.engine().has_resigned()) [[unlikely]] {
    fail_for(lost != no_rank ? lost : roster().rank);
  }
}

void Relay::fail_for(int lost) {
  courier_.report_loss(lost);
  throw roster().loss_of(lost, text(courier_.describe(call_), " failed"));
}

void Relay::idle(Wait& wait, int rank, Waiting how) {
  if (wait.is_slow()) {
    transport::Peer& peer = roster().peer(rank);
    wait.depend_on(peer);
    if (how == Waiting::in_call) {
      (roll_ ? *roll_ : roll_.emplace(courier_, call_)).attend(wait);
    }
    // A report comes first: the rank that we wait for may have left because of it.
    const int reported = courier_.reported_loss();
    const int lost = reported == no_rank && peer.is_lost() ? rank : reported;
    if (how == Waiting::by_tests ? wait.gives_up(lost != no_rank)
                                 : courier_.gives_up(wait, lost != no_rank)) {
      fail_for(lost);
    }
  }
  persist([&] {
    wait.step([&] {
      return roll_ ? roll_->explain(rank) : RollCall{courier_, call_}.explain(rank);
    });
  });
}

Bytes Relay::receive(int rank) {
  for (Wait wait = courier_.wait();; idle(wait, rank)) {
    if (std::optional<Bytes> letter = courier_.try_receive(rank, Tag::collective)) {
      return std::move(*letter);
    }
  }
}

ByteSpan Relay::read(int rank) {
  std::optional<ByteSpan> letter;
  const auto is_there = [&] { return (letter = board_.value().read(rank)).has_value(); };
  if (!courier_.spin_briefly(is_there)) {
    for (Wait wait = courier_.wait(); !is_there(); idle(wait, rank)) {
    }
  }
  return letter.value_or(ByteSpan{});
}

bool Relay::send_some(int to, ByteSpan& out) const {
  /// For the headers, so that a part is one message.
  constexpr std::size_t reserved = 512;
  constexpr std::size_t widest_element = 64;
  transport::Engine& engine = courier_.engine();
  transport::Worker& worker = engine.first_worker();
  transport::Peer& peer = roster().peer(to);
  std::unique_lock lock{worker.lock};
  transport::Stream& stream = *persist([&] { return &engine.stream(worker, peer, peer.via()); });
  if (stream.failure() != nullptr) { // whoever waits for that rank will say so
    out = {};
    return true;
  }
  if (stream.is_full()) {
    return false;
  }
  const std::size_t most = (stream.lane().max_message() - reserved) & ~(widest_element - 1);
  const ByteSpan part = out.first(std::min(out.size(), most));
  courier_.send_locked(to, Tag::collective, part);
  out = out.subspan(part.size());
  if (out.empty()) {
    see_off(engine, worker, stream, std::move(lock));
  }
  return true;
}

void Relay::exchange_parts(int to, ByteSpan out, int from, std::size_t incoming, const Take& take) {
  std::size_t received = 0;
  const auto receive_some = [&] {
    const std::optional<Bytes> part = courier_.try_receive(from, Tag::collective);
    if (part && part->size() > incoming - received) {
      fail(ErrorCode::transport, courier_.describe(call_), " got too much from rank ", from);
    }
    if (part) {
      take(std::exchange(received, received + part->size()), *part);
    }
    return part.has_value();
  };
  const auto advance = [&] {
    const bool has_sent = !out.empty() && send_some(to, out);
    return (received != incoming && receive_some()) || has_sent;
  };
  while (!out.empty() || received != incoming) {
    for (Wait wait = courier_.wait(); !advance();) {
      if (!out.empty()) {
        wait.depend_on(roster().peer(to));
      }
      idle(wait, received != incoming ? from : to);
    }
  }
}

void Relay::exchange(int to, ByteSpan out, int from, std::span<std::byte> in) {
  exchange(to, out, from, in.size(),
           [in](std::size_t offset, ByteSpan part) { std::ranges::copy(part, &in[offset]); });
}

} // namespace farside::team
