#include "transport/directory/directory.hpp"

#include <algorithm>
#include <stdexcept>

namespace farside::transport {
namespace {

constexpr std::ptrdiff_t most_left_overlays = 16;

} // namespace

void Directory::join(std::shared_ptr<Overlay> overlay, ByteSpan contact) {
  const std::uint64_t own = (*overlay->members)[static_cast<std::size_t>(overlay->rank)];
  Bytes greeting = ByteWriter{}.value(own).bytes(contact).take();
  const std::scoped_lock lock{mutex_};
  own_id_ = own;
  // It grows once, with the first team that spans hosts.
  if (greetings_.empty() || greeting.size() > greetings_.back().size()) {
    greeting_ = &greetings_.emplace_back(std::move(greeting));
  }
  overlays_.push_back(std::move(overlay));
}

void Directory::leave(Overlay& overlay) noexcept {
  overlay.is_left = true;
  has_work_ = true;
}

Directory::Overlays Directory::overlays() {
  const std::scoped_lock lock{mutex_};
  return overlays_;
}

std::shared_ptr<Overlay> Directory::find(std::uint64_t overlay) {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find(overlays_, overlay, &Overlay::id);
  return found != overlays_.end() ? *found : nullptr;
}

bool Directory::lists(std::uint64_t process) {
  const std::scoped_lock lock{mutex_};
  return std::ranges::any_of(
      overlays_, [process](const auto& overlay) { return overlay->rank_of(process) != no_rank; });
}

void Directory::note(Peer& peer, std::atomic<bool>& flag, std::vector<Peer*>& list) noexcept {
  if (flag.load(std::memory_order_relaxed) || flag.exchange(true)) {
    return;
  }
  try {
    const std::scoped_lock lock{mutex_};
    list.push_back(&peer);
    has_work_ = true;
  } catch (const std::bad_alloc&) {
    flag = false; // a wait or a tick comes again
  }
}

void Directory::seek(Peer& peer) noexcept { note(peer, peer.is_sought, sought_); }

void Directory::subscribe_to(Peer& peer) noexcept {
  if (is_in_use() && !is_retired_) {
    note(peer, peer.is_subscribed_to, subscriptions_);
  }
}

void Directory::post(std::uint64_t to, Kind kind, ByteSpan letter) {
  // A stream to one that is not located would start a search from within this one.
  if (Peer* const peer = peers_.find(to);
      peer != nullptr && !peer->is_lost() && (peer->same_node || peer->is_located())) {
    actions_.post(*peer, static_cast<std::uint64_t>(kind), letter);
  }
}

bool Directory::receive(std::uint64_t tag, Bytes letter) {
  if (tag > static_cast<std::uint64_t>(Kind::subscribe)) {
    return false;
  }
  if (const auto kind = static_cast<Kind>(tag); kind == Kind::greeting) {
    read(kind, letter); // at once, since the rest of its batch may ask for a letter
  } else {
    persist([&] { return &inbox_.emplace_back(kind, Bytes{}); })->second = std::move(letter);
    has_work_ = true;
  }
  return true;
}

void Directory::read(Kind kind, ByteSpan letter) try {
  ByteReader in{letter};
  switch (kind) {
  case Kind::greeting: {
    const auto id = in.value<std::uint64_t>();
    peers_.locate(id, Contact::unpack(in.bytes()));
    return;
  }
  case Kind::search:
  case Kind::found: return read_search(kind, letter);
  case Kind::news: return read_news(letter);
  case Kind::subscribe: return add_subscriber(in.value<std::uint64_t>());
  }
} catch (const Error& error) {
  if (error.code() != ErrorCode::transport) { // a malformed one is dropped
    throw;
  }
}

// Each step may be repeated, so a shortage of memory leaves the work for the next poll.
void Directory::work() try {
  has_work_ = false;
  for (; !inbox_.empty(); inbox_.pop_front()) {
    read(inbox_.front().first, inbox_.front().second);
  }
  std::unique_lock lock{mutex_};
  queued_.insert(queued_.end(), sought_.begin(), sought_.end());
  sought_.clear();
  for (; !subscriptions_.empty(); lock.lock()) {
    const std::uint64_t to = subscriptions_.back()->id;
    subscriptions_.pop_back();
    lock.unlock();
    post(to, Kind::subscribe, ByteWriter{}.value(own_id_.load()).take());
  }
  lock.unlock();

  start_quests();
  for (const auto& overlay : overlays()) {
    if (overlay->wants_vigil) {
      spread(*overlay, {News::Kind::vigil});
    }
  }
  forget_oldest();
} catch (const std::bad_alloc&) {
  has_work_ = true;
}

void Directory::forget_oldest() {
  const auto is_left = [](const auto& overlay) { return overlay->is_left.load(); };
  for (Overlays all = overlays(); std::ranges::count_if(all, is_left) > most_left_overlays;) {
    const auto oldest = std::ranges::find_if(all, is_left);
    if (std::ranges::count((*oldest)->heard, News::Kind::vigil, &News::kind) != 0) {
      spread(**oldest, {News::Kind::gap});
    }
    const std::scoped_lock lock{mutex_};
    std::erase(overlays_, *oldest);
    all.erase(oldest);
    ++epoch_;
  }
}

} // namespace farside::transport
