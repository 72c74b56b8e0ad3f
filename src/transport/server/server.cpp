#include "transport/server/server.hpp"

#include "core/invariant.hpp"
#include "transport/server/decoder.hpp"

#include <farside/detail/direct.hpp>

#include <algorithm>
#include <mutex>

namespace farside::transport {
namespace {

/// If no reply has left for so long, their receivers are stopped, and must not hold up the others.
constexpr std::chrono::milliseconds crowds_patience{100};

bool wants_reply(ByteSpan batch) noexcept {
  return (detail::load_word<wire::Header>(batch.data()).flags & wire::Header::wants_reply) != 0;
}

} // namespace

void Server::withdraw(std::uint64_t window, int revoker) {
  FARSIDE_ASSERT(lock.is_held());
  std::erase(parked_, find(window));
  windows_.erase(window);
  mailbox_.discard(window);
  if (revoker != no_rank) {
    std::shift_right(revocations_.begin(), revocations_.end(), 1);
    revocations_.front() = {window, revoker};
  }
}

Exposure* Server::find(std::uint64_t window) const noexcept {
  const auto found = windows_.find(window);
  return found == windows_.end() ? nullptr : found->second;
}

int Server::revoker_of(std::uint64_t window) const noexcept {
  const auto* const found = std::ranges::find(revocations_, window, &Revocation::window);
  return found == revocations_.end() ? no_rank : found->by;
}

bool Server::receive(Lane& lane, const wire::Header& header, ByteSpan message) noexcept try {
  if (is_starved()) {
    return false;
  }
  Client& client = *persist([&] { return &clients_[header.stream]; });
  if (client.lane == nullptr) {
    client.lane = &lane;
  }
  return client.lane == &lane && !client.ended &&
         client.batches.accept(header.sequence, message,
                               [&](ByteSpan batch) { take(client, batch); }) &&
         !client.ended;
} catch (const std::bad_alloc&) {
  starve();
  return false;
}

// A request is mostly far shorter than its reply, and many origins can ask faster than one link
// answers. So the requests wait, and the replies are made as fast as they leave.
void Server::take(Client& client, ByteSpan batch) {
  if ((crowd_.empty() && client.lane->outbox().replies() < few_replies) ||
      (client.held.empty() && !wants_reply(batch))) [[likely]] {
    return apply(client, batch);
  }
  // A long one would take more room than its reply. The crowd gets a turn for being passed.
  if (client.held.empty() && batch.size() >= client.lane->max_message() / 2) {
    turns_owed_ = std::min(turns_owed_ + 1, crowd_.size());
    return apply(client, batch);
  }
  if (crowd_.empty()) {
    most_replies_ = 2 * few_replies;
    turns_owed_ = 0;
    last_served_ = Clock::now();
  }
  std::list<Client*> place =
      persist([&] { return std::list(client.held.empty() ? 1 : 0, &client); });
  persist([&] { client.held.emplace_back(batch.begin(), batch.end()); });
  crowd_.splice(crowd_.end(), place);
}

void Server::apply(Client& client, ByteSpan batch) noexcept {
  const std::scoped_lock serving{lock};
  // After a batch that was cut short, a later one's signal or unlock would vouch for lost data.
  client.ended = client.ended || !apply_batch(*this, *client.lane, client, batch);
}

void Server::serve_crowd() noexcept {
  const Clock::time_point now = Clock::now();
  for (std::size_t turns = std::min(crowd_.size(), most_replies_); turns != 0; --turns) {
    Client& client = *crowd_.front();
    const std::size_t replies = client.lane->outbox().replies();
    const bool is_owed = turns_owed_ != 0;
    turns_owed_ -= is_owed ? 1 : 0;
    if (!is_owed && replies >= most_replies_) {
      if (now - last_served_ > crowds_patience) {
        most_replies_ *= 2;
      }
      return;
    }
    if (is_owed || replies < few_replies || client.route == nullptr || client.route->replies == 0) {
      do {
        apply(client, client.held.front());
        client.held.pop_front();
      } while (!client.held.empty() && !wants_reply(client.held.front()));
      last_served_ = now;
    }
    crowd_.splice(crowd_.end(), crowd_, crowd_.begin());
    if (client.held.empty()) {
      crowd_.pop_back();
    }
  }
}

void Server::park(Resumable& work) {
  if (std::find(parked_.begin(), parked_.end(), &work) == parked_.end()) {
    persist([&] { parked_.push_back(&work); });
  }
}

void Server::resume_parked() {
  if (!crowd_.empty()) {
    serve_crowd();
  }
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
  crowd_.clear();
  clients_.clear();
  mailbox_.clear();
}

} // namespace farside::transport
