#include "transport/server/server.hpp"

#include "core/invariant.hpp"
#include "transport/server/decoder.hpp"

#include <algorithm>
#include <mutex>

namespace farside::transport {

void Server::withdraw(std::uint64_t window) {
  FARSIDE_ASSERT(lock.is_held());
  std::erase(parked_, find(window));
  windows_.erase(window);
  mailbox_.discard(window);
}

Exposure* Server::find(std::uint64_t window) const noexcept {
  const auto found = windows_.find(window);
  return found == windows_.end() ? nullptr : found->second;
}

bool Server::receive(Lane& lane, const wire::Header& header, ByteSpan message) noexcept try {
  if (is_starved()) {
    return false;
  }
  Client& client = *persist([&] { return &clients_[header.stream]; });
  if (client.lane == nullptr) {
    client.lane = &lane;
  }
  // After a batch that was cut short, a later one's signal or unlock would vouch for lost data.
  const auto apply = [&](ByteSpan batch) {
    const std::scoped_lock serving{lock};
    client.ended = client.ended || !apply_batch(*this, lane, client, batch);
  };
  return client.lane == &lane && !client.ended &&
         client.batches.accept(header.sequence, message, apply) && !client.ended;
} catch (const std::bad_alloc&) {
  starve();
  return false;
}

void Server::park(Resumable& work) {
  if (std::find(parked_.begin(), parked_.end(), &work) == parked_.end()) {
    persist([&] { parked_.push_back(&work); });
  }
}

void Server::resume_parked() {
  const std::scoped_lock serving{lock};
  std::erase_if(parked_, [](Resumable* work) { return !work->resume(); });
}

void Server::abandon(std::uint64_t peer) {
  for (auto& [stream, client] : clients_) {
    if (client.route != nullptr && client.origin.id == peer) {
      client.lane->outbox().abandon(*client.route, "it is lost");
    }
  }
}

void Server::clear() noexcept {
  parked_.clear();
  clients_.clear();
  mailbox_.clear();
}

} // namespace farside::transport
