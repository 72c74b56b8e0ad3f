#include "team/meeting/introductions.hpp"

#include "core/settings/environment.hpp"
#include "transport/loader.hpp"

#include <algorithm>

namespace farside::team {

using detail::Step;
using transport::Via;

namespace {

std::vector<SettingInfo> agreed_settings(const Settings& settings) {
  std::vector<SettingInfo> rows = describe(settings);
  std::erase_if(rows, [](const SettingInfo& row) { return !row.must_agree; });
  return rows;
}

const char* name_of(Transport which) noexcept { return which == Transport::ofi ? "ofi" : "ucx"; }

} // namespace

Card Introductions::own_card(const bootstrap::Bootstrap& bootstrap) {
  engine_.start(tick_);
  const Settings& settings = engine_.settings();
  const std::hash<std::string> hash;
  std::string values{version()};
  for (const SettingInfo& row : agreed_settings(settings)) {
    values += text(" ", row.value);
  }

  Card card;
  card.fixed = {engine_.identity(), bootstrap.host(), engine_.identity().id, hash(values),
                announcement_file()};
  if (settings.shm) {
    const auto [rank, size] = bootstrap.place_in_job();
    card.fixed.node = hash(text(card.fixed.host.host, " ", pretend_node(settings, rank, size)));
  }
  card.shm_address = engine_.first_worker().lane(Via::shm)->address();
  card.local_watch = engine_.watchdog().local_card();
  return card;
}

std::shared_ptr<detail::TeamState>
Introductions::make_team(const bootstrap::Bootstrap& bootstrap, const Allgather& allgather,
                         detail::TeamState::KeepAlive keep_alive) {
  auto team = std::make_shared<detail::TeamState>(std::move(keep_alive), engine_,
                                                  meet(bootstrap, allgather));
  team->set_up(allgather);
  return team;
}

Roster Introductions::meet(const bootstrap::Bootstrap& bootstrap, const Allgather& allgather) {
  const int rank = bootstrap.place().rank;
  Agreement agreement{making_a_team, rank};
  agreement.attempt(Step::settings, [&] {
    if (bad_settings_) {
      throw Error{*bad_settings_};
    }
    if (const Transport which = engine_.settings().transport;
        which != Transport::automatic && !transport::is_built(which)) {
      fail(ErrorCode::transport, "FARSIDE_TRANSPORT asks for ", name_of(which),
           ", but farside was built without that back end");
    }
  });
  Card own;
  agreement.attempt(Step::start, [&] { own = own_card(bootstrap); });

  std::vector<Card> cards;
  for (const Bytes& record : agreement.conclude(
           allgather,
           ByteWriter{}.value(own.fixed).bytes(own.shm_address).bytes(own.local_watch).take())) {
    ByteReader in{record};
    cards.push_back({in.value<Card::Fixed>(), in.copy(), in.copy(), {}, {}});
  }
  compare_settings(cards, rank, allgather);
  sharing_.check(cards, rank, allgather);
  own = cards[static_cast<std::size_t>(rank)];
  if (std::any_of(cards.begin(), cards.end(),
                  [&](const Card& card) { return card.fixed.node != own.fixed.node; })) {
    network_.start(cards, rank, bootstrap.place_in_job().size, allgather);
  }

  std::vector<transport::Peer*> peers;
  std::vector<std::uint64_t> nodes;
  cpu_set_t cores = own.fixed.host.cores;
  int rivals = 0;
  agreement.attempt(Step::connect, [&] {
    for (const Card& card : cards) {
      peers.push_back(&enrol(card, own));
      nodes.push_back(card.fixed.node);
      if (card.fixed.host.machine == own.fixed.host.machine) {
        CPU_OR(&cores, &cores, &card.fixed.host.cores);
        ++rivals;
      }
    }
  });
  agreement.conclude(allgather);
  if (rivals > CPU_COUNT(&cores)) {
    engine_.note_crowding();
  }
  return {std::move(peers), rank, nodes};
}

void Introductions::compare_settings(const std::vector<Card>& cards, int rank,
                                     const Allgather& allgather) const {
  const auto odd = std::find_if(cards.begin(), cards.end(), [&](const Card& card) {
    return card.fixed.settings != cards.front().fixed.settings;
  });
  if (odd == cards.end()) {
    return;
  }
  const auto culprit = static_cast<int>(odd - cards.begin());
  const std::vector<SettingInfo> rows = agreed_settings(engine_.settings());
  ByteWriter out;
  for (const SettingInfo& row : rows) {
    out.string(row.value);
  }
  const std::vector<Bytes> records =
      allgather(rank == 0 || rank == culprit ? out.take() : Bytes(1));
  ByteReader first{records.front()};
  ByteReader other{records[static_cast<std::size_t>(culprit)]};
  std::string cause = "it runs another version of farside than rank 0";
  for (const SettingInfo& row : rows) {
    if (const std::string ours = first.string(), theirs = other.string(); ours != theirs) {
      cause = text(row.variable, " is '", theirs, "' there but '", ours,
                   "' on rank 0. Give all ranks the same value: ", row.choices);
      break;
    }
  }
  throw Error{ErrorCode::invalid_setting,
              text(making_a_team, " failed on rank ", culprit, " (",
                   detail::name_of(Step::settings), "): ", cause),
              culprit};
}

transport::Peer& Introductions::enrol(const Card& card, const Card& own) {
  transport::Peer& peer = engine_.meet(card.fixed.identity.id, [&](transport::Peer& known) {
    if (known.id == 0) {
      known.same_host = card.fixed.host.host == own.fixed.host.host;
      known.same_node = card.fixed.node == own.fixed.node;
      if (known.same_host) {
        known.neighbor.emplace(card.fixed.announcements);
      }
      if (known.same_node) {
        known.shm_address = card.shm_address;
      }
      known.watch_card = known.same_host ? card.local_watch : card.remote_watch;
      known.token = card.fixed.identity.token;
      known.id = card.fixed.identity.id;
    }
    if (known.network_address.empty() && !card.network_address.empty()) {
      known.network_address = card.network_address;
    }
  });
  if (peer.same_node != (card.fixed.node == own.fixed.node)) {
    fail(ErrorCode::unsupported,
         "an earlier team found otherwise whether it shares memory with one "
         "of the ranks. Set FARSIDE_SHM=0");
  }
  if (peer.same_node) {
    // The direct path never waits, so these are watched from the start. Their inboxes are mapped
    // now, while a failure can still be agreed.
    engine_.watch(peer);
    transport::Worker& worker = engine_.first_worker();
    const std::scoped_lock lock{worker.lock};
    transport::Stream& stream = engine_.stream(worker, peer, Via::shm);
    stream.lane().outbox().endpoint(stream.route());
  }
  return peer;
}

} // namespace farside::team
