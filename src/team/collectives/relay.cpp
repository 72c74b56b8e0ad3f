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
  if (lost_ != no_rank || courier_.engine().has_resigned()) [[unlikely]] {
    throw roster().loss_of(lost_ != no_rank ? lost_ : roster().rank,
                           text(courier_.describe(call_), " failed"));
  }
}

void Relay::report_loss(int lost) const {
  for (int rank = 0; rank < roster().size(); ++rank) {
    if (rank != roster().rank && rank != lost) {
      courier_.send(rank, Tag::loss, std::as_bytes(std::span{&lost, 1}));
    }
  }
}

void Relay::fail_for(int lost) {
  lost_ = lost;
  if (reported_ == no_rank) {
    report_loss(lost);
  }
  throw roster().loss_of(lost, text(courier_.describe(call_), " failed"));
}

void Relay::idle(Wait& wait, int rank, bool only_tests) {
  if (wait.is_slow()) {
    transport::Peer& peer = roster().peer(rank);
    wait.depend_on(peer);
    if (const auto letter = courier_.engine().server().mailbox().take_any(
            courier_.group(), static_cast<std::uint64_t>(Tag::loss))) {
      reported_ = ByteReader{*letter}.value<int>();
    }
    // A report comes first: the rank that we wait for may have left because of it.
    const int lost = reported_ != no_rank ? reported_ : peer.is_lost() ? rank : no_rank;
    if (only_tests ? wait.gives_up(lost != no_rank) : courier_.gives_up(wait, lost != no_rank)) {
      fail_for(lost);
    }
  }
  persist(
      [&] { wait.step([&] { return text(courier_.describe(call_), " waits for rank ", rank); }); });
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
