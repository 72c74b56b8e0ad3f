// Finding an address. A search goes from link to link towards the rank that is wanted, until it
// comes to one of that rank's links, and returns by the same way. So it opens no connection, and
// needs nothing of the rank itself. It backs out of dead ends, and is repeated by another way if no
// answer comes, since a rank on the way may be stopped.

#include "transport/directory/directory.hpp"

#include <algorithm>

namespace farside::transport {
namespace {

/// So that a rank which wants everybody does not bury its links.
constexpr std::ptrdiff_t most_fresh_quests = 64;
/// Even among ranks of which half are dead, a search takes a small part of this.
constexpr std::size_t most_visits = 256;

template <class T> std::vector<T> list_in(ByteReader& in) {
  std::vector<T> list;
  for (ByteReader each{in.bytes()}; !each.empty();) {
    list.push_back(each.value<T>());
  }
  return list;
}

} // namespace

struct Directory::Search {
  std::uint64_t overlay;
  std::uint64_t wanted; ///< a process
  std::int32_t rank;    ///< its place in the overlay
  std::uint32_t attempt;
  std::vector<std::uint64_t> way = {}; ///< the processes from the seeker to the holder
  std::vector<std::int32_t> visited = {};
  ByteSpan contact = {}; ///< once it is found

  [[nodiscard]] Bytes pack() const {
    ByteWriter out;
    out.value(overlay).value(wanted).value(rank).value(attempt);
    out.bytes(std::as_bytes(std::span{way})).bytes(std::as_bytes(std::span{visited}));
    return out.bytes(contact).take();
  }
};

void Directory::read_search(Kind kind, ByteSpan letter) {
  ByteReader in{letter};
  Search search{in.value<std::uint64_t>(),
                in.value<std::uint64_t>(),
                in.value<std::int32_t>(),
                in.value<std::uint32_t>(),
                list_in<std::uint64_t>(in),
                list_in<std::int32_t>(in),
                in.bytes()};
  if (!search.way.empty()) {
    kind == Kind::found ? bring_back(std::move(search)) : pass_on(std::move(search));
  }
}

void Directory::start_quests() {
  std::erase_if(quests_, [](const auto& entry) { return entry.second.peer->is_located(); });
  auto fresh =
      std::ranges::count_if(quests_, [](const auto& entry) { return entry.second.attempt <= 1; });
  for (; !queued_.empty() && fresh < most_fresh_quests; queued_.pop_front()) {
    Peer* const peer = queued_.front();
    if (pursue(quests_.try_emplace(peer->id, Quest{peer}).first->second)) {
      ++fresh;
    } else {
      quests_.erase(peer->id);
    }
  }
}

void Directory::tick() try {
  for (auto each = quests_.begin(); each != quests_.end();) {
    Quest& quest = each->second;
    each = --quest.time_left > Ticks{0} || pursue(quest) ? std::next(each) : quests_.erase(each);
  }
  start_quests();
} catch (const std::bad_alloc&) {
  has_work_ = true; // and the next tick goes on
}

bool Directory::pursue(Quest& quest) {
  Peer& peer = *quest.peer;
  while (!peer.is_located() && !peer.is_lost()) {
    Overlays usable = overlays();
    std::erase_if(usable, [&](const auto& overlay) {
      return !overlay->is_open || overlay->rank_of(peer.id) == no_rank ||
             std::ranges::count(quest.exhausted, overlay->id) != 0;
    });
    if (usable.empty()) {
      peer.lose("cannot be reached: neither can any rank that knows its address");
      break;
    }
    const Overlay& overlay = *usable[quest.attempt % usable.size()];
    Search search{overlay.id, peer.id, overlay.rank_of(peer.id), quest.attempt, {own_id_}};
    quest.time_left = Ticks{3 << std::min(quest.attempt++, 3U)};
    if (advance(overlay, search)) {
      return true;
    }
    quest.exhausted.push_back(overlay.id);
  }
  return false;
}

bool Directory::advance(const Overlay& overlay, Search& search) {
  const auto is_new = [&](int rank) { return std::ranges::count(search.visited, rank) == 0; };
  if (is_new(overlay.rank)) {
    search.visited.push_back(overlay.rank);
  }
  // Each attempt breaks ties in its own way, and later ones start off at random.
  const bool wanders = search.attempt >= 2 && search.way.size() <= 2;
  const auto cost = [&](const Overlay::Link& link) {
    const std::array<std::uint64_t, 3> dice{own_id_, link.peer->id, search.attempt};
    return std::pair{wanders ? 0 : links_between(link.rank, search.rank, overlay.size()),
                     digest_of(std::as_bytes(std::span{dice}))};
  };
  const Overlay::Link* best = nullptr;
  for (const Overlay::Link& link : overlay.links) {
    if (is_new(link.rank) && !link.peer->is_lost() &&
        (best == nullptr || cost(link) < cost(*best))) {
      best = &link;
    }
  }
  if (best == nullptr || search.visited.size() >= most_visits) {
    return false;
  }
  search.visited.push_back(best->rank);
  search.way.push_back(best->peer->id);
  post(best->peer->id, Kind::search, search.pack());
  return true;
}

void Directory::pass_on(Search search) {
  const std::shared_ptr<Overlay> overlay = find(search.overlay);
  if (overlay && search.rank >= 0 && search.rank < overlay->size()) {
    if (const Overlay::Link* const link = overlay->link_to(search.rank)) {
      search.contact = link->contact;
      search.visited.clear();
      return bring_back(std::move(search));
    }
    if (advance(*overlay, search)) {
      return;
    }
  }
  search.way.pop_back();
  if (!search.way.empty()) {
    return post(search.way.back(), Kind::search, search.pack());
  }
  if (const auto found = quests_.find(search.wanted); found != quests_.end()) {
    found->second.exhausted.push_back(search.overlay);
    if (!pursue(found->second)) {
      quests_.erase(found);
    }
  }
}

void Directory::bring_back(Search search) {
  search.way.pop_back();
  if (search.way.empty()) {
    peers_.locate(search.wanted, Contact::unpack(search.contact));
  } else {
    post(search.way.back(), Kind::found, search.pack());
  }
}

} // namespace farside::transport
