#include "check/pairing.hpp"

#include "core/idle_threads.hpp"
#include "team/collectives/roll_call.hpp"

#include <utility>

namespace farside::check {
namespace {

constexpr team::Tag answer_tag{0};
constexpr team::Tag waiting_tag{1};
constexpr team::Tag alarm_tag{2};

std::uint64_t group_for(std::uint64_t id, std::string_view purpose) {
  return digest_of(ByteWriter{}.value(id).string(purpose).take());
}

Bytes letter_of(const Attendance& answer) {
  ByteWriter out;
  out.string(answer.call).string(answer.detail).value(answer.clock).value(answer.phase);
  out.value(answer.is_disjoint).value(answer.rank).string(answer.mismatch).string(answer.oddity);
  return out.take();
}

Attendance attendance_in(ByteSpan letter) {
  ByteReader in{letter};
  return {in.string(),
          in.string(),
          in.value<VectorClock>(),
          in.value<std::uint64_t>(),
          in.value<bool>(),
          in.value<int>(),
          in.string(),
          in.string()};
}

std::string mismatch_of(int rank, const std::string& call, int other, const std::string& its_call) {
  return text("mismatched collective calls: rank ", rank, " is in ", call, ", and rank ", other,
              " in ", its_call);
}

void merge(Attendance& known, const Attendance& more) {
  known.clock.join(more.clock);
  known.is_disjoint = known.is_disjoint || more.is_disjoint || known.phase != more.phase;
  known.mismatch = known.mismatch.empty() ? more.mismatch : known.mismatch;
  known.oddity = known.oddity.empty() ? more.oddity : known.oddity;
  if (known.call.empty() || more.call.empty()) {
    return;
  }
  if (known.call != more.call && known.mismatch.empty()) {
    known.mismatch = mismatch_of(known.rank, known.call, more.rank, more.call);
  } else if (known.detail != more.detail && known.oddity.empty()) {
    known.oddity = text("mismatched windows: rank ", known.rank, " makes ", known.detail,
                        ", and in the same call rank ", more.rank, " makes ", more.detail);
  }
}

} // namespace

Pairing::Pairing(const detail::TeamState& team, std::uint64_t channel, const team::Subject& subject,
                 Findings& findings)
    : channel_{channel}, subject_{subject}, answers_{team.engine(), team.roster(),
                                                     group_for(channel, "roll"), subject},
      notes_{team.engine(), team.roster(), group_for(team.id(), "notes"), subject}, findings_{
                                                                                        findings} {
  const int rank = team.roster().rank;
  for (std::int64_t step = 1; step < team.roster().size() && parent_ == no_rank; step *= 2) {
    if ((rank & step) != 0) {
      parent_ = static_cast<int>(rank - step);
    } else if (rank + step < team.roster().size()) {
      children_.push_back(static_cast<int>(rank + step));
    }
  }
}

Attendance Pairing::take(Attendance own) {
  own.rank = answers_.roster().rank;
  Attendance known = own;
  for (const int child : children_) {
    if (const std::optional<Attendance> more = hear(child, own)) {
      merge(known, *more);
    } else {
      known.is_disjoint = true; // the call itself will report the loss
    }
  }
  if (parent_ != no_rank) {
    answers_.send(parent_, answer_tag, letter_of(known));
    known.is_disjoint = true;
    known = hear(parent_, own).value_or(known);
    while (notes_.try_receive(parent_, waiting_tag)) { // it waits no longer
    }
  } else if (const std::string& wrong = known.mismatch.empty() ? known.oddity : known.mismatch;
             !wrong.empty()) {
    findings_.report(wrong, wrong);
  }
  for (const int child : children_) {
    answers_.send(child, answer_tag, letter_of(known));
  }
  if (!known.mismatch.empty()) {
    fail(ErrorCode::synchronization, known.mismatch);
  }
  return known;
}

std::optional<Attendance> Pairing::hear(int rank, const Attendance& own) {
  using Clock = transport::Wait::Clock;
  constexpr std::chrono::milliseconds between_looks{250};
  Clock::time_point next_look = Clock::now() + between_looks;
  transport::Peer& peer = answers_.roster().peer(rank);
  team::RollCall roll{answers_, own.call.empty() ? "veto" : own.call.c_str()};
  for (transport::Wait wait = answers_.wait();; wait.step([&] { return roll.explain(rank); })) {
    if (const std::optional<Bytes> letter = answers_.try_receive(rank, answer_tag)) {
      return attendance_in(*letter);
    }
    if (!wait.is_slow()) {
      continue;
    }
    wait.depend_on(peer);
    roll.attend(wait);
    if (answers_.gives_up(wait, peer.is_lost() || answers_.reported_loss() != no_rank)) {
      return std::nullopt;
    }
    if (Clock::now() > next_look) {
      look_for_deadlock(rank, own);
      next_look = Clock::now() + between_looks;
    }
  }
}

// Ranks on different channels never hear each other's answers. But the tree has an edge between two
// such ranks, so a parent that waits long tells its child where. Neither may have another thread
// that could yet make the other's call.
void Pairing::look_for_deadlock(int awaited, const Attendance& own) {
  if (const auto alarm = notes_.engine().server().mailbox().take_any(
          notes_.group(), static_cast<std::uint64_t>(alarm_tag))) {
    raise_alarm(ByteReader{*alarm}.string());
  }
  if (!other_threads_are_idle()) {
    return;
  }
  if (awaited != parent_ && std::exchange(told_, awaited) != awaited) {
    notes_.send(awaited, waiting_tag, ByteWriter{}.value(channel_).string(where(own)).take());
  }
  const auto note = parent_ != no_rank ? notes_.try_receive(parent_, waiting_tag) : std::nullopt;
  if (!note || answers_.has_letter(parent_, answer_tag)) { // then the parent is merely ahead
    return;
  }
  if (ByteReader in{*note}; in.value<std::uint64_t>() != channel_) {
    const std::string sentence = mismatch_of(parent_, in.string(), own.rank, where(own));
    findings_.report(sentence, sentence);
    raise_alarm(sentence);
  }
}

std::string Pairing::where(const Attendance& own) const {
  return text(own.call, " on ", subject_.title());
}

void Pairing::raise_alarm(const std::string& sentence) {
  has_broken_team_ = true;
  const Bytes alarm = ByteWriter{}.string(sentence).take();
  for (const int child : children_) {
    notes_.send(child, alarm_tag, alarm);
  }
  if (parent_ != no_rank) {
    notes_.send(parent_, alarm_tag, alarm);
  }
  fail(ErrorCode::synchronization, sentence);
}

} // namespace farside::check
