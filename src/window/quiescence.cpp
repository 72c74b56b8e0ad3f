#include "window/quiescence.hpp"

#include "team/standstill.hpp"

#include <iterator>
#include <list>

namespace farside::detail {

using transport::wire::Status;

struct Quiescence::Inquiry {
  int rank;
  transport::Stream* stream = nullptr;
  std::uint64_t results = 0;
  /// `declined` until the rank has answered; the question may also have been cancelled.
  transport::Answer answer = {Status::declined, {}};
};

void Quiescence::revoke() {
  const team::Roster& roster = courier_.roster();
  health_.mark_revoked(roster.rank);
  if (!spread_revocation()) {
    for (int rank = 0; rank < roster.size(); ++rank) {
      if (segments_.find(rank) == nullptr) {
        ports_.first().tell(rank, {Question::revoke, static_cast<std::uint64_t>(roster.rank)});
      }
    }
  }
  ports_.cancel();
}

bool Quiescence::spread_revocation() {
  transport::Overlay* const overlay = courier_.roster().overlay.get();
  if (overlay != nullptr) {
    courier_.engine().spread(*overlay,
                             {transport::News::Kind::revoked, health_.revoker(), courier_.group()});
  }
  return overlay != nullptr;
}

std::vector<int> Quiescence::possible_writers() const {
  const team::Roster& roster = courier_.roster();
  // The server refuses batches by now, so without a key no rank of another node can write. In a
  // small team all have one, and asking them is also how they hear.
  std::vector<int> ranks =
      roster.is_large() ? ports_.first().parts().exposed.key_holders() : roster.acquaintances();
  std::erase_if(ranks, [this](int rank) { return segments_.find(rank) != nullptr; });
  // Ranks of this node have mappings of their own, which keep farside's memory alive for them.
  // But what they have on the card needs its registration.
  if (segments_.is_users_memory() || segments_.card.synchronizes()) {
    std::ranges::remove_copy(roster.node_ranks, std::back_inserter(ranks), roster.rank);
  }
  return ranks;
}

void Quiescence::fall_quiet() noexcept {
  std::atomic<bool>& quiet = segments_.find(courier_.roster().rank)->control->quiet;
  // A thread may have passed the inlined check long ago, and be stalled in the middle of its put.
  // Nothing tells us of it, so we take away the memory that it would write to.
  if (!quiet && health_.natives_in_flight == 0 &&
      std::all_of(segments_.neighbors_memory.begin(), segments_.neighbors_memory.end(),
                  [](const Mapping& memory) { return memory.disconnect(); })) {
    quiet = true;
  }
}

bool Quiescence::is_quiet(Inquiry& inquiry) {
  transport::Peer& peer = courier_.roster().peer(inquiry.rank);
  if (const Segment* segment = segments_.find(inquiry.rank)) {
    return segment->control->quiet || peer.is_lost();
  }
  transport::Engine& engine = courier_.engine();
  inquiry.stream = &engine.stream(engine.first_worker(), peer, peer.via());
  transport::Stream& stream = *inquiry.stream;
  if (stream.failure() != nullptr || stream.results().received() < inquiry.results) {
    return stream.failure() != nullptr;
  }
  if (const transport::Answer& answer = inquiry.answer;
      answer.status == Status::no_window || (answer.status == Status::ok && answer.text.empty())) {
    return true;
  }
  const Query query{Question::revoke, static_cast<std::uint64_t>(health_.revoker())};
  stream.append_call(courier_.group(), query.from(courier_.roster().rank), &inquiry.answer);
  inquiry.results = stream.results().expected();
  return false;
}

bool Quiescence::await_quiet(Patience patience) {
  const team::Roster& roster = courier_.roster();
  std::list<Inquiry, PersistentAllocator<Inquiry>> open;
  spread_revocation();
  for (const int rank : persist([this] { return possible_writers(); })) {
    open.push_back({rank});
  }
  BiasedLock& streams = courier_.engine().first_worker().lock;
  const transport::ChoreBlock block;
  FirstError errors;
  errors.run([&] {
    for (transport::Wait wait = courier_.wait(); !patience || wait.elapsed() < *patience;) {
      persist([&] {
        const std::scoped_lock lock{streams};
        open.remove_if([this](Inquiry& inquiry) { return is_quiet(inquiry); });
      });
      if (open.empty()) {
        return;
      }
      for (const Inquiry& inquiry : open) {
        wait.depend_on(roster.peer(inquiry.rank));
      }
      wait.step([&] {
        return text(health_.title(), " is revoked, but rank ", open.front().rank,
                    " may still write to the memory of rank ", roster.rank);
      });
    }
  });
  for (const std::scoped_lock lock{streams}; const Inquiry& inquiry : open) {
    if (inquiry.stream != nullptr) {
      inquiry.stream->results().forget(inquiry.answer);
    }
  }
  errors.rethrow();
  return open.empty();
}

bool Quiescence::await_survivors(std::chrono::milliseconds patience, const char* call) {
  // A barrier cannot wait for the living alone, so each of them tells every other.
  constexpr int most_to_tell = 256;
  const team::Roster& roster = courier_.roster();
  const bool tells = !roster.is_large() || roster.size() <= most_to_tell;
  if (!tells && !segments_.is_users_memory()) {
    return false;
  }
  std::vector<int, PersistentAllocator<int>> missing;
  for (int rank = 0; tells && rank < roster.size(); ++rank) {
    if (rank != roster.rank) {
      courier_.send(rank, team::Tag::goodbye);
      missing.push_back(rank);
    }
  }
  const auto all_are_done = [&] { return tells && missing.empty(); };
  team::Parting parting{courier_, call};
  for (transport::Wait wait = courier_.wait();
       !all_are_done() && !health_.is_revoked() && wait.elapsed() < patience; wait.step()) {
    std::erase_if(missing, [&](int rank) {
      wait.depend_on(roster.peer(rank));
      return roster.peer(rank).is_lost() || courier_.try_receive(rank, team::Tag::goodbye);
    });
    parting.check(wait);
  }
  return all_are_done();
}

} // namespace farside::detail
