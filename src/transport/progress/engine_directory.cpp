// The engine's part in large teams.

#include "transport/progress/engine.hpp"

namespace farside::transport {

Directory::Actions Engine::directory_actions() {
  const auto post = [this](Peer& peer, std::uint64_t tag, ByteSpan letter) {
    Stream& stream = first_.lane(peer.via())->stream(peer);
    if (stream.failure() == nullptr) {
      posted_to_.push_back(&stream);
      stream.append_letter(wire::directory_group, tag, letter, wire::Command::for_window);
    }
  };
  const auto revoke = [this](std::uint64_t window, int by) {
    const std::scoped_lock serving{server_.lock};
    if (Exposure* const exposure = server_.find(window)) {
      exposure->revoke(by);
    }
  };
  return {.post = post, .watch = [this](Peer& peer) { watch_directly(peer); }, .revoke = revoke};
}

void Engine::run_directory(const std::function<void()>& work) {
  if (stopped_) {
    return;
  }
  work();
  // Letters to one link share a message.
  for (; !posted_to_.empty(); posted_to_.pop_back()) {
    posted_to_.back()->send();
    hand_over(first_);
  }
}

void Engine::seek(Worker& worker, Peer& peer) {
  directory_.seek(peer);
  std::unique_lock lock{first_.lock, std::defer_lock};
  if (&worker != &first_) {
    lock.lock();
  }
  hand_over(first_);
}

void Engine::spread(Overlay& overlay, const News& news) {
  const std::scoped_lock lock{first_.lock};
  persist([&] { run_directory([&] { directory_.spread(overlay, news); }); });
}

void Engine::note_team(int size) noexcept {
  for (int seen = manners_.largest_team;
       seen < size && !manners_.largest_team.compare_exchange_weak(seen, size);) {
  }
}

Bytes Engine::contact(bool from_other_hosts) {
  const Lane& lane = *first_.lane(Via::network);
  const std::string& interface =
      lane.traits().interface.empty() ? settings_.interface : lane.traits().interface;
  const Bytes card = from_other_hosts ? watchdog_->remote_card(interface) : Bytes{};
  return Contact{identity_.token, lane.address(), card}.pack();
}

} // namespace farside::transport
