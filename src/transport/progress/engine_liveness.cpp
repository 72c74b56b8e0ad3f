// The engine's part in noticing lost peers. Most of it runs on the watchdog's thread.

#include "transport/progress/engine.hpp"

#include "memory/announcements.hpp"
#include "transport/descriptors.hpp"

namespace farside::transport {
namespace {

/// Each may cost the progress thread a wake-up.
constexpr unsigned ticks_per_tending = 5;

std::string cause_of(Checkup::Finding finding, const Stream& stream) {
  if (finding == Checkup::Finding::lost_message) {
    return "cannot be reached: a message between us was lost, as when a connection is reset";
  }
  if (stream.peer().presence == Presence::no_descriptors) {
    return "cannot be reached: it has no free descriptor for a connection; see ulimit -n";
  }
  if (lacks_descriptors()) {
    return "cannot be reached: this rank has no free descriptor for a connection; see ulimit -n";
  }
  return text("cannot be reached: it is running, but nothing passes through ",
              stream.lane().traits().name);
}

} // namespace

Inquiries::Actions Engine::inquiry_actions() {
  const auto ping = [this](Peer& peer) {
    const std::scoped_lock lock{first_.lock};
    if (Lane* const lane = first_.lane(Via::network).get()) {
      lane->checkup(lane->stream(peer)).demand_ping();
      needs_pongs_ = true;
    }
  };
  const auto remote_peers = [this] {
    std::vector<Peer*> remote;
    peers_.for_each([&](Peer& peer) {
      if (peer.is_located() && !peer.same_host) {
        remote.push_back(&peer);
      }
    });
    return remote;
  };
  return {.ask = [this](Peer& peer) { tell(peer, Note::Kind::question); },
          .ping = ping,
          .watch = [this](Peer& peer) { watch_directly(peer); },
          .lose = [this](Peer& peer, const std::string& cause) { lose(peer, cause); },
          .remote_peers = remote_peers};
}

void Engine::start_watchdog(const std::function<void()>& tick) {
  const auto lost = [this, tick](std::uint64_t id, const std::string& cause) {
    lose(peers_.of(id), cause);
    tick();
  };
  const auto each_tick = [this, tick] {
    if (has_network_) { // it takes the workers' locks, which a busy thread would feel
      check_streams();
    }
    if (server_.is_starved()) {
      resign();
    }
    if (directory_.is_in_use()) {
      const std::scoped_lock lock{first_.lock};
      run_directory([this] {
        directory_.work();
        directory_.tick();
      });
    }
    inquiries_.tick();
    tick();
  };
  const auto unreachable = [this](std::uint64_t id, const std::string& cause, bool refused) {
    inquiries_.suspect(peers_.of(id), cause, refused);
  };
  watchdog_ = platform_.start_watcher(
      settings_.peer_timeout,
      {lost, each_tick, unreachable, [this](const Note& note) { return hear(note); }});
}

void Engine::watch(Peer& peer) noexcept {
  if (!peer.same_node && !peer.is_lost()) {
    if (directory_.vouches_for(peer)) {
      return;
    }
    if (!peer.is_located()) {
      return directory_.seek(peer);
    }
    directory_.subscribe_to(peer);
  }
  watch_directly(peer);
}

void Engine::watch_directly(Peer& peer) noexcept {
  if (peer.id == identity_.id || peer.is_lost()) {
    return;
  }
  if (!peer.same_host) {
    inquiries_.await(peer);
  }
  if (!peer.start_watching()) {
    return;
  }
  if (peer.same_host) {
    watchdog_->watch_local(peer.id, peer.watch_card);
  } else {
    watchdog_->watch_remote(peer.id, peer.watch_card);
  }
}

void Engine::tell(const Peer& peer, Note::Kind kind) {
  if (peer.is_located()) {
    watchdog_->send(peer.watch_card, {identity_.id, peer.id, kind});
  }
}

std::optional<Note> Engine::hear(const Note& note) {
  // In a large team, this may be the first that we hear of the sender.
  Peer* const peer = directory_.is_in_use() ? &peers_.of(note.from) : peers_.find(note.from);
  if (peer == nullptr || note.to != identity_.id) {
    return std::nullopt;
  }
  if (note.kind == Note::Kind::farewell) {
    lose(*peer, "cannot be reached: it has given this rank up, as after a broken connection");
    return std::nullopt;
  }
  if (note.kind == Note::Kind::answer) {
    peer->presence = note.presence;
    inquiries_.hear(*peer);
    return std::nullopt;
  }
  return Note{note.to, note.from, peer->is_lost() ? Note::Kind::farewell : Note::Kind::answer,
              !is_serving_          ? Presence::idle
              : lacks_descriptors() ? Presence::no_descriptors
                                    : Presence::serving};
}

void Engine::check_streams() {
  const bool needs_pongs = std::exchange(needs_pongs_, false);
  const bool tends = ++ticks_ % ticks_per_tending == 0;
  std::vector<Peer*> lost;
  for_each_worker([&](Worker& worker) {
    Lane* const lane = worker.lane(Via::network).get();
    if (lane == nullptr) {
      return;
    }
    // A lane that nobody polls proves nothing by its silence. This thread polls it if need be,
    // but the first, which serves other ranks, only to hear from a suspect.
    bool is_polled = lane->take_polled();
    bool may_poll = true;
    if (&worker == &first_) {
      const ProgressThread* const thread = thread_.load(std::memory_order_acquire);
      is_serving_ = is_polled = is_polled || (thread != nullptr && thread->is_asleep());
      may_poll = needs_pongs;
    }
    bool in_doubt = false;
    lane->for_each_stream([&](Stream& stream) { in_doubt |= lane->checkup(stream).awaits_pong(); });
    if (tends && (&worker == &first_ ? is_polled : in_doubt) && lane->channel().tend()) {
      hand_over(worker);
    }
    if (in_doubt && may_poll && !is_polled) {
      for (int round = 0; round < 64 && lane->poll(); ++round) {
      }
      (void)lane->take_polled();
    }
    lane->for_each_stream([&](Stream& stream) {
      if (!stream.peer().is_lost() && (is_polled || may_poll)) {
        check(worker, stream);
      }
      if (stream.peer().is_lost() && !stream.peer().is_mourned) {
        lost.push_back(&stream.peer());
      }
    });
  });
  for (Peer* const peer : lost) {
    lose(*peer, peer->cause());
  }
}

void Engine::check(Worker& worker, Stream& stream) {
  Peer& peer = stream.peer();
  if (!stream.is_addressed()) {
    directory_.seek(peer); // in case there was no memory for that before
  }
  Checkup& checkup = stream.lane().checkup(stream);
  const Presence presence =
      checkup.awaits_pong() && peer.presence == Presence::serving && lacks_descriptors()
          ? Presence::no_descriptors
          : peer.presence.load();
  const auto [finding, wants_ping] =
      checkup.tick(Lane::standing(stream), presence, patience_for(settings_.peer_timeout));
  if (finding == Checkup::Finding::alive) {
    inquiries_.hear(peer);
  } else if (finding == Checkup::Finding::silent) {
    watch(peer);
    if (peer.is_located() && !peer.same_host) { // a vigil finds deaths, but no path that is blocked
      inquiries_.await(peer);
    }
  } else if (finding != Checkup::Finding::quiet) {
    peer.lose(cause_of(finding, stream));
  }
  if (wants_ping) {
    stream.lane().ping(stream);
    hand_over(worker);
  }
}

void Engine::lose(Peer& peer, const std::string& cause) {
  peer.lose(cause);
  if (std::exchange(peer.is_mourned, true)) {
    return;
  }
  raise_alarms();
  {
    const std::scoped_lock lock{first_.lock};
    server_.abandon(peer.id);
    persist([&] { run_directory([&] { directory_.note_loss(peer); }); });
  }
  if (!peer.same_host) {
    tell(peer, Note::Kind::farewell); // should this be lost, it hears so when it asks
  }
}

void Engine::resign() noexcept {
  if (resigned_.exchange(true)) {
    return;
  }
  server_.starve();
  if (const std::scoped_lock lock{first_.lock}; watchdog_) {
    watchdog_->resign();
  }
  peers_.cut_off(identity_.id);
  raise_alarms();
}

void Engine::raise_alarms() noexcept {
  ++losses_;
  for_each_worker([this](Worker& worker) {
    worker.for_each_lane([](Lane& lane) { lane.raise_alarm(); });
    hand_over(worker);
  });
}

} // namespace farside::transport
