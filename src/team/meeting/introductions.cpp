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

void write_settings(ByteWriter& out, const Settings& settings) {
  out.string(version());
  for (const SettingInfo& row : agreed_settings(settings)) {
    out.string(row.value);
  }
}

void compare_settings(ByteReader& first, const Settings& settings) {
  if (first.string() != version()) {
    fail(ErrorCode::invalid_setting, "it runs another version of farside than rank 0");
  }
  for (const SettingInfo& row : agreed_settings(settings)) {
    if (const std::string theirs = first.string(); theirs != row.value) {
      fail(ErrorCode::invalid_setting, row.variable, " is '", row.value, "' there but '", theirs,
           "' on rank 0. Give all ranks the same value: ", row.choices);
    }
  }
}

/// What every rank learns of every other.
struct Whereabouts {
  std::uint64_t id;
  // The lowest ranks of each.
  std::int32_t node;
  std::int32_t host;
};

} // namespace

std::shared_ptr<detail::TeamState>
Introductions::make_team(Rendezvous& rendezvous, detail::TeamState::KeepAlive keep_alive) {
  const auto [rank, size] = rendezvous.place();
  if (size > most_ranks) {
    fail(ErrorCode::limit_exceeded, "a team of ", size, " ranks exceeds the limit of ", most_ranks);
  }
  Agreement agreement{making_a_team, rank};
  const std::uint64_t first_id = agree_on_settings(rendezvous, agreement);
  const std::vector<Card> cards = meet_machine(rendezvous, agreement, first_id);
  const Card& own = own_card_in(cards, rank);

  const auto lowest_with = [&](auto part) {
    return std::ranges::find(cards, part(own), part)->fixed.rank;
  };
  const Whereabouts here{own.fixed.identity.id,
                         lowest_with([](const Card& card) { return card.fixed.node; }),
                         lowest_with([](const Card& card) { return card.fixed.host.host; })};
  Roster::Members members{.rank = rank, .group = first_id};
  members.ids.reserve(static_cast<std::size_t>(size));
  members.nodes.reserve(static_cast<std::size_t>(size));
  bool spans_hosts = false;
  for (const Bytes all = rendezvous.gather(std::as_bytes(std::span{&here, 1}));
       std::ssize(members.ids) != size;) {
    const auto each =
        ByteReader{ByteSpan{all}.subspan(members.ids.size() * sizeof here)}.value<Whereabouts>();
    members.ids.push_back(each.id);
    members.nodes.push_back(static_cast<std::uint64_t>(each.node));
    spans_hosts |= each.host != 0;
  }

  Bytes contact;
  if (std::ranges::max(members.nodes) != 0) {
    contact = network_.start(rendezvous, cards, spans_hosts);
    // A search needs ranks that answer whatever their programs do.
    if (rendezvous.largest({engine_.settings().progress_thread ? 0 : 1})[0] == 0) {
      members.most_for_small = engine_.settings().small_team;
    }
  }
  auto team = std::make_shared<detail::TeamState>(std::move(keep_alive), engine_,
                                                  std::move(members), std::move(contact));
  const Roster& roster = team->roster();
  team->set_up(
      [&](ByteSpan mine) {
        return roster.is_large() ? rendezvous.trade(roster.acquaintances(), mine)
                                 : rendezvous.allgather(mine);
      },
      rendezvous.as_auction());
  return team;
}

std::uint64_t Introductions::agree_on_settings(Rendezvous& rendezvous, Agreement& agreement) const {
  ByteWriter out;
  agreement.attempt(Step::settings, [&] {
    if (bad_settings_) {
      throw Error{*bad_settings_};
    }
    if (const Transport which = engine_.settings().transport;
        which != Transport::automatic && !transport::is_built(which)) {
      fail(ErrorCode::transport, "FARSIDE_TRANSPORT asks for ", name_of(which),
           ", but farside was built without that back end");
    }
    if (rendezvous.place().rank == 0) {
      out.value(transport::random_id() / 2 + most_ranks); // no id of the team is 0, or wraps round
      write_settings(out, engine_.settings());
    }
  });
  const Bytes first = agreement.conclude(rendezvous.as_auction(), out.take());
  ByteReader in{first};
  const auto first_id = in.value<std::uint64_t>();
  agreement.attempt(detail::name_of(Step::settings),
                    [&] { compare_settings(in, engine_.settings()); });
  return first_id;
}

Card Introductions::own_card(const bootstrap::Bootstrap& bootstrap, std::uint64_t first_id) {
  // A process's first team gives it its id, so that those of a team mostly make a few runs.
  engine_.start(first_id + static_cast<std::uint64_t>(bootstrap.place().rank), tick_);
  const Settings& settings = engine_.settings();
  Card card;
  card.fixed = {engine_.identity(), bootstrap.host(), engine_.identity().id, announcement_file(),
                bootstrap.place().rank};
  if (settings.shm) {
    const auto [rank, size] = bootstrap.place_in_job();
    card.fixed.node = std::hash<std::string>{}(
        text(card.fixed.host.host, " ", pretend_node(settings, rank, size)));
  }
  card.shm_address = engine_.first_worker().lane(Via::shm)->address();
  card.local_watch = engine_.watchdog().local_card();
  return card;
}

std::vector<Card> Introductions::meet_machine(Rendezvous& rendezvous, Agreement& agreement,
                                              std::uint64_t first_id) {
  Card own;
  agreement.attempt(Step::start, [&] { own = own_card(rendezvous.bootstrap(), first_id); });

  // One that has failed stays alone.
  const std::uint64_t machine = own.fixed.host.machine;
  const int rank = rendezvous.place().rank;
  std::vector<int> nearby;
  const Bytes machines = rendezvous.gather(std::as_bytes(std::span{&machine, 1}));
  ByteReader in{machines};
  for (int each = 0; !in.empty(); ++each) {
    if ((in.value<std::uint64_t>() == machine && machine != 0) || each == rank) {
      nearby.push_back(each);
    }
  }
  const Allgather among_nearby = [&](ByteSpan mine) { return rendezvous.trade(nearby, mine); };

  std::vector<Card> cards;
  for (const Bytes& record : agreement.exchange(
           among_nearby,
           ByteWriter{}.value(own.fixed).bytes(own.shm_address).bytes(own.local_watch).take())) {
    ByteReader card{record};
    cards.push_back({card.value<Card::Fixed>(), card.copy(), card.copy()});
  }
  const Bytes complaint = sharing_.check(cards, rank, agreement, among_nearby);

  agreement.attempt(Step::connect, [&] {
    cpu_set_t cores = own.fixed.host.cores;
    for (const Card& card : cards) {
      enrol(card, own_card_in(cards, rank));
      CPU_OR(&cores, &cores, &card.fixed.host.cores);
    }
    if (std::ssize(cards) > CPU_COUNT(&cores)) {
      engine_.note_crowding();
    }
  });
  sharing_.warn_of(agreement.conclude(rendezvous.as_auction(), complaint), complaint);
  return cards;
}

void Introductions::enrol(const Card& card, const Card& own) {
  transport::Peer& peer =
      engine_.peers().enrol(card.fixed.identity.id, [&](transport::Peer& known) {
        if (!known.is_enrolled && card.fixed.host.host == own.fixed.host.host) {
          known.neighbor.emplace(card.fixed.announcements);
          known.watch_card = card.local_watch;
          known.token = card.fixed.identity.token;
          if (card.fixed.node == own.fixed.node) {
            known.shm_address = card.shm_address;
            known.same_node = true;
          }
          known.same_host = true;
        }
        known.is_enrolled = true;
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
}

} // namespace farside::team
