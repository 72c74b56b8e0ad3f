#include "team/collectives/roll_call.hpp"

#include <algorithm>

namespace farside::team {
namespace {

using transport::Mailbox;

/// In the second half of the time until the report, word crosses the widest overlay.
constexpr int rounds_until_report = 32;

std::uint64_t digest_of_call(std::string_view call) noexcept {
  return digest_of(std::as_bytes(std::span{call}));
}

} // namespace

void RollCall::attend(const transport::Wait& wait) {
  transport::Engine& engine = courier_.engine();
  const Clock::duration limit = engine.settings().stall_warning;
  const bool is_first = !std::exchange(has_begun_, true);
  while (const auto letter =
             engine.server().mailbox().take_any(courier_.group(), Mailbox::bulletin)) {
    if (!is_first) { // those may be left from an earlier call
      read(*letter);
    }
  }
  if (period_ == Clock::duration{} && limit != Clock::duration{} && wait.elapsed() > limit / 2) {
    period_ = limit / rounds_until_report;
  }
  if (period_ != Clock::duration{} && Clock::now() >= next_) {
    persist([this] { answer(); });
    next_ = Clock::now() + period_;
  }
}

void RollCall::read(ByteSpan letter) {
  ByteReader in{letter};
  if (in.value<std::uint64_t>() != digest_of_call(call_)) {
    return;
  }
  const auto period = in.value<Clock::duration>();
  period_ = period_ != Clock::duration{} ? std::min(period_, period) : period;
  const ByteSpan theirs = in.bytes();
  persist([&] { present_.resize(std::max(present_.size(), theirs.size())); });
  for (std::size_t index = 0; index != theirs.size(); ++index) {
    present_[index] |= static_cast<std::uint8_t>(theirs[index]);
  }
}

void RollCall::answer() {
  const Roster& roster = courier_.roster();
  present_.resize((roster.count() + 7) / 8);
  present_[static_cast<std::size_t>(roster.rank / 8)] |=
      static_cast<std::uint8_t>(1 << roster.rank % 8);
  ByteWriter out;
  out.value(digest_of_call(call_)).value(period_).bytes(std::as_bytes(std::span{present_}));
  const Bytes letter = out.take();

  std::vector<int> hearers = transport::links_of(roster.rank, roster.size());
  if (roster.is_few()) { // so that it does not matter how few are present
    hearers.clear();
    for (int step = 1; step < roster.size(); ++step) {
      hearers.push_back((roster.rank + step) % roster.size());
    }
  }
  transport::Engine& engine = courier_.engine();
  const std::scoped_lock lock{engine.first_worker().lock};
  for (const int rank : hearers) {
    transport::Peer& peer = roster.peer(rank);
    // One that does not poll is sent no more than a stream holds.
    if (!engine.stream(engine.first_worker(), peer, peer.via()).is_full()) {
      post_letter(engine, peer, courier_.group(), Mailbox::bulletin, letter);
    }
  }
}

std::string RollCall::explain(int partner) const {
  std::vector<int> missing;
  for (int rank = 0; !present_.empty() && rank < courier_.roster().size(); ++rank) {
    if ((present_[static_cast<std::size_t>(rank / 8)] >> rank % 8 & 1) == 0 &&
        rank != courier_.roster().rank) {
      missing.push_back(rank);
    }
  }
  const std::string start = text(courier_.describe(call_), " waits for ");
  if (missing.empty()) {
    return partner != no_rank ? text(start, "rank ", partner) : text(start, "other ranks");
  }
  return text(start, missing.size() == 1 ? "rank " : "ranks ", list_ranks(missing),
              missing.size() == 1 ? ", which has" : ", which have", " not come");
}

} // namespace farside::team
