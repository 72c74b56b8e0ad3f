// What the engine waits for before it closes its channels.

#include "transport/progress/engine.hpp"
#include "transport/progress/wait.hpp"

namespace farside::transport {
namespace {

/// A peer that can be reached, and has not taken our last messages by then, is not polling. So it
/// waits for none of them, and may itself be waiting for this process to go on.
constexpr std::chrono::seconds idle_peer_limit{5};
/// Even if the acknowledgements have taken all of that.
constexpr std::chrono::milliseconds least_for_goodbyes{500};
/// For the acknowledgement of a peer that lives behind a firewall which refuses connections.
constexpr std::chrono::milliseconds refusing_peer_limit{100};

/// Whether `peer` may be waiting for messages that have been on their way for `elapsed`.
bool may_need_more(const Peer& peer, Wait::Clock::duration elapsed) noexcept {
  const Presence presence = peer.same_host ? Presence::idle : peer.presence.load();
  return !(presence == Presence::idle && elapsed > idle_peer_limit) &&
         !(presence == Presence::refusing && elapsed > refusing_peer_limit);
}

bool has_parted(const Route& route, const Peer& peer) noexcept {
  return !route.is_nameless && route.parted_from == peer.token;
}

/// A peer that has said goodbye needs nothing more.
bool awaits_acknowledgement(const Stream& stream) noexcept {
  return stream.failure() == nullptr && !has_parted(stream.route(), stream.peer()) &&
         !stream.has_reached(stream.mark(), Completion::remote);
}

} // namespace

void Engine::drain() noexcept try {
  const auto start = Wait::Clock::now();
  directory_.retire();
  await_acknowledgements();
  exchange_goodbyes(std::max<Wait::Clock::duration>(idle_peer_limit - (Wait::Clock::now() - start),
                                                    least_for_goodbyes));
} catch (const std::exception& error) {
  std::string message;
  note_failure(message, "while sending the last messages: ", error.what());
  warn(message);
}

// Closing a connection can discard what the peer has not read, so wait until it says that it has,
// or is lost. A message in shared memory has arrived once it is sent.
void Engine::await_acknowledgements() {
  Wait wait{*this, first_};
  const auto is_drained = [&] {
    const std::scoped_lock lock{first_.lock};
    bool drained = true;
    first_.for_each_lane([&](Lane& lane) {
      lane.for_each_stream([&](Stream& stream) {
        if (lane.via() == Via::network && awaits_acknowledgement(stream) &&
            may_need_more(stream.peer(), wait.elapsed())) {
          stream.ask_for_reply();
          if (wait.is_slow() || !directory_.is_in_use()) { // a large team would open too many
            watch(stream.peer());
          }
          drained = false;
        }
      });
      drained &= lane.outbox().is_idle() || wait.elapsed() > idle_peer_limit;
    });
    return drained;
  };
  while (!persist(is_drained)) {
    persist([&] { wait.step(); });
  }
}

// A peer may still ask for an acknowledgement of its own, and libfabric 1.17 crashes on verbs if a
// message reaches an endpoint that is closing. Only peers that this rank has exchanged messages
// with take part: any other does not know that it should wait, and may be closing already.
void Engine::exchange_goodbyes(std::chrono::steady_clock::duration limit) {
  Wait wait{*this, first_};
  const auto all_have_answered = [&] {
    const std::scoped_lock lock{first_.lock};
    Lane* const lane = first_.lane(Via::network).get();
    if (lane == nullptr) {
      return true;
    }
    bool answered = true;
    const auto part_from = [&](Stream& stream) {
      Peer& peer = stream.peer();
      Route& route = stream.route();
      if (peer.is_lost() || route.is_nameless || !route.failure.empty() ||
          awaits_acknowledgement(stream) || !may_need_more(peer, wait.elapsed())) {
        return;
      }
      const bool has_answered = lane->has_heard_goodbye(peer.token);
      if (!has_answered) {
        lane->say_goodbye(route, peer.token);
      }
      if (!has_answered || route.unfinished != 0) {
        wait.depend_on(peer);
        answered = false;
      }
    };
    lane->for_each_stream([&](Stream& stream) {
      if (stream.sent() != 0) {
        part_from(stream);
      }
    });
    server_.for_each_origin(*lane, [&](const Route& route, const Identity& origin) {
      // A further context has an address of its own, and is quiet once its windows are freed.
      if (Peer* const peer = peers_.find(origin.id);
          peer != nullptr && peer->is_located() && peer->network_address == route.address) {
        part_from(lane->stream(*peer));
      }
    });
    return answered;
  };
  while (!persist(all_have_answered) && wait.elapsed() <= limit) {
    persist([&] { wait.step(); });
  }
}

} // namespace farside::transport
