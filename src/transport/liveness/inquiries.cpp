#include "transport/liveness/inquiries.hpp"

#include <algorithm>
#include <utility>

namespace farside::transport {
namespace {

using namespace std::chrono_literals;

/// For a suspect to answer in. It delays the news of a process that ended before it was watched.
constexpr Ticks last_chance = 1s;
/// What a peer sent before it ended is noticed up to this much later, and proves no life.
constexpr Ticks echo{2};
/// Outlasts the moments in which a thread that waits has no core.
constexpr Ticks lasting_interest = 1s;
/// More than a lost datagram or a busy core explains.
constexpr Ticks odd_silence{3};
/// Where a firewall drops all notes, nobody answers a roll call.
constexpr int most_watches_per_roll_call = 128;

} // namespace

Inquiries::Inquiries(std::chrono::milliseconds peer_timeout, Actions actions)
    : actions_{std::move(actions)}, patience_{patience_for(peer_timeout)}, has_timeout_{
                                                                               peer_timeout !=
                                                                               0ms} {}

void Inquiries::await(Peer& peer) noexcept {
  if (!peer.is_awaited.load(std::memory_order_relaxed) && !peer.is_awaited.exchange(true)) {
    try {
      const std::scoped_lock lock{mutex_};
      awaited_.push_back(&peer);
    } catch (const std::bad_alloc&) {
      peer.is_awaited = false; // the wait's next round tries again
    }
  }
}

void Inquiries::suspect(Peer& peer, const std::string& cause, bool refused) {
  Inquiry& inquiry = open_[&peer];
  inquiry.suspicion = cause;
  inquiry.is_asking = true;
  if (!refused) {
    // TCP gives up within two probes of the timeout, and probes ten times in it.
    const Ticks proven = std::max<Ticks>(patience_ - 2 * std::max<Ticks>(patience_ / 10, 1s), 1s);
    inquiry.silence = std::max(inquiry.silence, std::min(proven, inquiry.since_life));
  } else if (!inquiry.is_shielded) {
    inquiry.silence = std::max(inquiry.silence, patience_ - last_chance);
    inquiry.deafness = echo;
    peer.presence = Presence::refusing;
  }
}

void Inquiries::hear(Peer& peer) noexcept {
  if (const auto found = open_.find(&peer);
      found != open_.end() && found->second.deafness == Ticks{0}) {
    Inquiry& inquiry = found->second;
    inquiry.silence = inquiry.since_life = {};
    inquiry.is_asking = false;
    inquiry.is_shielded |= inquiry.suspicion.has_value();
    if (std::exchange(inquiry.is_called, false)) {
      inquiry.interest = {};
    }
    if (peer.presence == Presence::refusing) {
      peer.presence = Presence::unknown;
    }
  }
}

void Inquiries::tick() {
  {
    const std::scoped_lock lock{mutex_};
    for (; !awaited_.empty(); awaited_.pop_back()) {
      Inquiry& inquiry = open_[awaited_.back()];
      inquiry.interest = std::max(inquiry.interest, lasting_interest);
      awaited_.back()->is_awaited = false;
    }
  }
  --until_roll_call_;
  if (std::exchange(wants_roll_call_, false) && until_roll_call_ <= Ticks{0}) {
    call_roll();
  }
  for (auto each = open_.begin(); each != open_.end();) {
    each = pursue(*each->first, each->second) ? std::next(each) : open_.erase(each);
  }
}

bool Inquiries::pursue(Peer& peer, Inquiry& inquiry) {
  if (peer.is_lost() ||
      (--inquiry.interest < Ticks{0} && !inquiry.suspicion && !inquiry.is_shielded)) {
    peer.presence = Presence::unknown;
    return false;
  }
  ++inquiry.since_life;
  ++inquiry.since_watch;
  inquiry.deafness = std::max(inquiry.deafness - Ticks{1}, Ticks{0});
  inquiry.silence += Ticks{inquiry.is_asking ? 1 : 0};

  if (inquiry.suspicion && inquiry.silence > patience_ && (has_timeout_ || !inquiry.is_shielded)) {
    actions_.lose(peer, *inquiry.suspicion);
    return false;
  }
  // Only a route tells a peer that is stopped from one that is gone, so try for a new one.
  if (inquiry.suspicion && !inquiry.is_asking && inquiry.since_watch >= patience_) {
    inquiry.suspicion.reset();
    inquiry.since_watch = {};
    peer.stop_watching();
    actions_.watch(peer);
  }
  if (inquiry.silence == odd_silence) {
    peer.presence = Presence::unknown;
    if (!inquiry.is_called) {
      wants_roll_call_ |= has_timeout_ && !inquiry.is_shielded;
    }
    // One that is awaited is watched already, unless a large team's vigil has stood in.
    if (!inquiry.is_called || watches_left_-- > 0) {
      actions_.watch(peer);
    }
  }
  if (inquiry.is_asking || inquiry.since_life >= std::min(patience_ / 20, Ticks{5})) {
    inquiry.is_asking = true;
    actions_.ask(peer);
  }
  // A ping may open a connection, and UCX fails one that is opened during an outage. So a peer
  // whose notes may yet arrive is pinged only at the last.
  if (inquiry.silence >= (inquiry.is_shielded ? Ticks{1} : patience_ - last_chance) &&
      (inquiry.suspicion || !inquiry.is_called)) {
    actions_.ping(peer);
  }
  return true;
}

// Peers seldom fall silent alone, and a wait may need them one after another. So one silence has
// all of them asked, and those that do not answer watched, and their timeouts run together.
void Inquiries::call_roll() {
  for (Peer* const peer : actions_.remote_peers()) {
    if (const auto [place, is_new] = open_.try_emplace(peer); is_new) {
      place->second.is_called = true;
      place->second.interest = patience_ + last_chance;
    }
  }
  until_roll_call_ = patience_;
  watches_left_ = most_watches_per_roll_call;
}

} // namespace farside::transport
