// News, and the vigil. While all its members live, a team needs only three watches for each rank,
// however many wait for whom: one of them finds the first death, and tells all. Only then does a
// rank watch those that it waits for itself.

#include "transport/directory/directory.hpp"

#include <algorithm>

namespace farside::transport {
namespace {

/// The others matter only within a piece of the overlay, which finds its own dead.
bool is_for_subscribers(const News& news) noexcept {
  return news.kind == News::Kind::broken || news.kind == News::Kind::revoked;
}

} // namespace

void Directory::keep_vigil(Overlay& overlay) noexcept {
  if (!overlay.wants_vigil.load(std::memory_order_relaxed)) {
    overlay.wants_vigil = true;
    has_work_ = true;
  }
}

bool Directory::vouches_for(Peer& peer) noexcept {
  if (!is_in_use() || is_retired_ || peer.is_subscribed_to) {
    return false;
  }
  // Read first: should the overlay come into doubt after our look, the answer is then out of date.
  const unsigned epoch = epoch_;
  if (peer.vouched_in == epoch) {
    return true;
  }
  const std::scoped_lock lock{mutex_};
  for (const auto& overlay : overlays_) {
    if (overlay->is_open && !overlay->is_in_doubt && overlay->rank_of(peer.id) != no_rank) {
      keep_vigil(*overlay);
      peer.vouched_in = epoch;
      return true;
    }
  }
  return false;
}

void Directory::note_loss(const Peer& peer) {
  for (const auto& overlay : overlays()) {
    if (overlay->lost == no_rank && !is_retired_) {
      if (const int rank = overlay->rank_of(peer.id); rank != no_rank) {
        spread(*overlay, {News::Kind::loss, rank});
      }
    }
  }
}

void Directory::hear(Overlay& overlay, const News& news, std::uint64_t from) {
  if (std::ranges::any_of(overlay.heard, [&](const News& old) {
        return old.kind == news.kind && old.window == news.window;
      })) {
    return;
  }
  switch (news.kind) {
  case News::Kind::vigil:
    for (const int ward : overlay.wards()) {
      actions_.watch(*overlay.link_to(ward)->peer);
    }
    break;
  case News::Kind::loss: overlay.lost = news.rank; [[fallthrough]];
  case News::Kind::gap:
    overlay.is_in_doubt = true;
    ++epoch_;
    break;
  case News::Kind::broken: overlay.broken_by = news.rank; break;
  case News::Kind::revoked: actions_.revoke(news.window, news.rank); break;
  default: return;
  }
  for (const Overlay::Link& link : overlay.links) {
    if (link.peer->id != from) {
      tell(link.peer->id, overlay.id, news);
    }
  }
  if (is_for_subscribers(news)) {
    for (const std::uint64_t subscriber : subscribers_) {
      tell(subscriber, overlay.id, news);
    }
  }
  overlay.heard.push_back(news);
}

void Directory::tell(std::uint64_t to, std::uint64_t overlay, const News& news) {
  post(to, Kind::news, ByteWriter{}.value(own_id_.load()).value(overlay).value(news).take());
}

void Directory::read_news(ByteSpan letter) {
  ByteReader in{letter};
  const auto from = in.value<std::uint64_t>();
  const auto id = in.value<std::uint64_t>();
  const auto news = in.value<News>();
  if (const std::shared_ptr<Overlay> overlay = find(id)) {
    if (news.kind < News::Kind::loss || (news.rank >= 0 && news.rank < overlay->size())) {
      hear(*overlay, news, from);
    }
  } else if (news.kind == News::Kind::vigil) {
    tell(from, id, {News::Kind::gap});
  }
}

void Directory::add_subscriber(std::uint64_t id) {
  subscribers_.insert(id);
  for (const auto& overlay : overlays()) {
    for (const News& news : overlay->heard) {
      if (is_for_subscribers(news)) {
        tell(id, overlay->id, news);
      }
    }
  }
}

} // namespace farside::transport
