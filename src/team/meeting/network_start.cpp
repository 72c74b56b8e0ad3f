#include "team/meeting/network_start.hpp"

#include "bootstrap/topology.hpp"
#include "core/free_descriptors.hpp"
#include "transport/liveness/remote/reach.hpp"
#include "transport/offload.hpp"
#include "transport/progress/wait.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace farside::team {

using detail::Step;
using transport::Medium;
using transport::Via;

namespace {

using transport::watchdog::Beacon;
using transport::watchdog::ListeningSocket;
using transport::watchdog::Reach;

/// UCX aborts the process if it runs out of them while it starts.
constexpr std::size_t descriptors_to_start_a_network = 32;

/// What a rank says once it has opened its back end.
struct Offer {
  explicit Offer(ByteSpan record) {
    ByteReader in{record};
    name = in.bytes();
    offload = in.value<Offload>();
    medium = in.value<Medium>();
    may_choose_card = in.value<bool>();
    interface = in.bytes();
    beacon = in.bytes();
    contact = in.bytes();
  }

  ByteSpan name;
  Offload offload;
  Medium medium;
  bool may_choose_card; ///< its host has one, and no team has its back end yet
  ByteSpan interface;
  ByteSpan beacon;  ///< empty unless the back end is new, and uses IP between hosts
  ByteSpan contact; ///< the back end's address and the watchdog's card, if there is no beacon
};

std::string as_text(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

transport::Lane& network_of(transport::Engine& engine) {
  return *engine.first_worker().lane(Via::network);
}

Bytes own_contact(transport::Engine& engine, bool spans_hosts) {
  const transport::Lane& lane = network_of(engine);
  const std::string& interface =
      lane.traits().interface.empty() ? engine.settings().interface : lane.traits().interface;
  return ByteWriter{}
      .bytes(lane.address())
      .bytes(spans_hosts ? engine.watchdog().remote_card(interface) : Bytes{})
      .take();
}

void add_contact(Card& card, ByteSpan contact) {
  ByteReader in{contact};
  card.network_address = in.copy();
  card.remote_watch = in.copy();
}

void compare_names(const std::vector<Bytes>& offers) {
  const ByteSpan first = Offer{offers.front()}.name;
  for (std::size_t each = 0; each < offers.size(); ++each) {
    const ByteSpan name = Offer{offers[each]}.name;
    if (!std::equal(name.begin(), name.end(), first.begin(), first.end())) {
      throw blame(static_cast<int>(each), ErrorCode::transport, making_a_team, " failed on rank ",
                  each, " (", detail::name_of(Step::load_backend), "): it has ", as_text(name),
                  " but rank 0 has ", as_text(first),
                  ". Choose one with FARSIDE_TRANSPORT and FARSIDE_OFI_PROVIDER");
    }
  }
}

/// Ranks that disagreed would mix the card's atomics with the CPU's.
void compare_offloads(const std::vector<Bytes>& offers) {
  const Offload first = Offer{offers.front()}.offload;
  for (std::size_t each = 0; each < offers.size(); ++each) {
    if (const Offload other = Offer{offers[each]}.offload; other != first) {
      throw blame(static_cast<int>(each), ErrorCode::transport, making_a_team, " failed on rank ",
                  each, " (", detail::name_of(Step::load_backend), "): its card serves ",
                  transport::name_of(other), " but rank 0's serves ", transport::name_of(first),
                  ". Set FARSIDE_OFFLOAD to the lesser");
    }
  }
}

/// The worst that a rank has, if that is less than a card although all could have one.
std::optional<Medium> shortfall_of(const std::vector<Bytes>& offers) {
  Medium worst = Medium::card;
  for (const Bytes& record : offers) {
    const Offer offer{record};
    if (!offer.may_choose_card) {
      return std::nullopt;
    }
    worst = std::min(worst, offer.medium);
  }
  return worst != Medium::card ? std::optional{worst} : std::nullopt;
}

transport::Job job_of(std::span<const Card> cards, std::size_t rank, int job_size) {
  const bootstrap::Host& own = cards[rank].fixed.host;
  const int node = bootstrap::numa_node_of(own.cores);
  const auto is_beside = [&](const Card& card) {
    return card.fixed.host.machine == own.machine &&
           bootstrap::numa_node_of(card.fixed.host.cores) == node;
  };
  return {.ranks = std::max(cards.size(), static_cast<std::size_t>(job_size)),
          .turn = static_cast<std::size_t>(std::ranges::count_if(cards.first(rank), is_beside))};
}

/// The hosts stand in a ring, and the first rank of each tries the next. That is one connection
/// for each host and interface, and none stays open.
class Ring {
public:
  Ring(const std::vector<Bytes>& offers, std::size_t rank) : offers_{offers}, rank_{rank} {
    std::map<std::string, std::size_t> places;
    std::vector<std::vector<std::size_t>> hosts;
    std::optional<std::size_t> own;
    for (std::size_t each = 0; each < offers.size(); ++each) {
      if (!Offer{offers[each]}.beacon.empty()) {
        const auto place = places.try_emplace(beacon_of(each).network_stack, hosts.size()).first;
        hosts.resize(places.size());
        hosts[place->second].push_back(each);
        own = each == rank ? place->second : own;
      }
    }
    if (own && hosts.size() > 1) {
      first_here_ = hosts[*own].front();
      caller_ = hosts[(*own + hosts.size() - 1) % hosts.size()].front();
      if (first_here_ == rank) {
        next_ = hosts[(*own + 1) % hosts.size()];
      }
    }
  }

  /// What this rank finds of the next host: a Reach for each interface.
  [[nodiscard]] Bytes try_next() const {
    std::set<std::string> wanted;
    for (const std::size_t each : next_) {
      wanted.insert(as_text(Offer{offers_[each]}.interface));
    }
    ByteWriter out;
    if (!next_.empty()) {
      for (const Reach reach : try_to_reach(beacon_of(next_.front()), wanted)) {
        out.value(reach);
      }
    }
    return out.take();
  }

  /// From all ranks' findings: how well `interface` of this host is reached.
  [[nodiscard]] Reach reach_of(const std::string& interface,
                               const std::vector<Bytes>& findings) const {
    if (!caller_) {
      return Reach::certain;
    }
    ByteReader in{findings[*caller_]};
    for (const Beacon::Interface& each : beacon_of(first_here_).interfaces) {
      if (const auto reach = in.value<Reach>(); each.name == interface) {
        return reach;
      }
    }
    return Reach::doubtful;
  }

  /// The interfaces that are reached better than `interface`, the best first.
  [[nodiscard]] std::vector<std::string> better_than(const std::string& interface,
                                                     const std::vector<Bytes>& findings) const {
    std::vector<std::string> better;
    for (const Reach level : {Reach::certain, Reach::doubtful}) {
      if (reach_of(interface, findings) < level) {
        for (const Beacon::Interface& each : beacon_of(first_here_).interfaces) {
          if (reach_of(each.name, findings) == level) {
            better.push_back(each.name);
          }
        }
      }
    }
    return better;
  }

  /// The next host's ranks, if this one has to try them.
  [[nodiscard]] const std::vector<std::size_t>& next() const noexcept { return next_; }

  [[noreturn]] void fail_to_reach(std::size_t other, const std::string& interface) const {
    fail(ErrorCode::transport, "rank ", other, " does not answer on its interface ", interface,
         ". Its host offers ", beacon_of(other).describe(), ", and this one ",
         beacon_of(rank_).describe(),
         ". Set FARSIDE_INTERFACE to an interface that joins the hosts");
  }

private:
  [[nodiscard]] Beacon beacon_of(std::size_t rank) const {
    return Beacon::unpack(Offer{offers_[rank]}.beacon);
  }

  const std::vector<Bytes>& offers_;
  std::size_t rank_;
  std::size_t first_here_ = 0;
  std::optional<std::size_t> caller_; ///< the rank that tries this host
  std::vector<std::size_t> next_;
};

/// A firewall may let the back end alone through, so that has the last word.
bool answers(transport::Engine& engine, const Card& card) {
  transport::Worker& worker = engine.first_worker();
  transport::Lane& lane = network_of(engine);
  const auto timeout = engine.settings().peer_timeout;
  const auto limit =
      transport::patience_for(timeout.count() != 0 ? timeout : Settings{}.peer_timeout);
  std::unique_lock lock{worker.lock};
  const std::uint64_t before = lane.hails_answered();
  lane.hail(card.network_address, card.fixed.identity.token);
  for (transport::Wait wait{engine, worker}; lane.hails_answered() == before; lock.lock()) {
    if (wait.elapsed() > limit) {
      return false;
    }
    lock.unlock();
    wait.step();
  }
  return true;
}

} // namespace

void NetworkStart::start(std::vector<Card>& cards, int rank, int job_size,
                         const Allgather& allgather) {
  const Settings& settings = engine_.settings();
  transport::Job job;
  Agreement agreement{making_a_team, rank};
  agreement.attempt(detail::name_of(Step::load_backend), [&] {
    const std::scoped_lock lock{engine_.first_worker().lock};
    if (engine_.backend(Via::network) == nullptr) {
      require_free_descriptors(descriptors_to_start_a_network);
    }
  });
  agreement.attempt(detail::name_of(Step::load_backend),
                    [&] { job = job_of(cards, static_cast<std::size_t>(rank), job_size); });
  agreement.conclude(allgather);

  // Naming a provider asks for OFI as plainly as naming the transport does.
  if (settings.transport != Transport::automatic || !settings.ofi_provider.empty()) {
    try_network({settings.transport == Transport::ucx ? Transport::ucx : Transport::ofi, job},
                cards, rank, allgather);
    return;
  }

  std::optional<Medium> best;
  Transport best_has = Transport::ofi;
  std::string ofi_failure;
  for (const Transport which : {Transport::ofi, Transport::ucx}) {
    try {
      const std::optional<Medium> only = try_network({which, job, true}, cards, rank, allgather);
      if (!only) {
        return;
      }
      if (only > best) {
        best = only;
        best_has = which;
      }
    } catch (const Error& error) {
      if (which == Transport::ofi && error.code() != ErrorCode::transport) {
        throw;
      }
      if (which == Transport::ucx && !best) {
        throw Error{error.code(), text(ofi_failure, ". With UCX instead, ", error.what()),
                    error.rank()};
      }
      ofi_failure = error.what();
    }
  }
  try_network({best_has, job}, cards, rank, allgather);
  if (best == Medium::sockets && rank == 0) {
    warn("every host has an RDMA card, but neither libfabric nor UCX can use it, so traffic goes "
         "over TCP. farside-info tells what they offer; FARSIDE_TRANSPORT silences this");
  }
}

void NetworkStart::let_go() noexcept {
  if (const std::scoped_lock lock{mutex_}; --users_ == 0) {
    engine_.close_network();
  }
}

std::optional<Medium> NetworkStart::try_network(Attempt attempt, std::vector<Card>& cards, int rank,
                                                const Allgather& allgather) {
  const bool spans_hosts = std::any_of(cards.begin(), cards.end(), [&](const Card& card) {
    return card.fixed.host.host != cards.front().fixed.host.host;
  });
  Agreement agreement{making_a_team, rank};
  const auto own = static_cast<std::size_t>(rank);
  std::optional<ListeningSocket> listening;
  Bytes record;
  bool uses = false;
  agreement.attempt(Step::load_backend, [&] {
    const std::scoped_lock lock{mutex_};
    const bool is_new = engine_.backend(Via::network) == nullptr;
    if (is_new) {
      engine_.open_network(attempt.which, engine_.settings(), attempt.job);
    }
    ++users_;
    uses = true;
    const transport::Traits& traits = network_of(engine_).traits();
    if (is_new && spans_hosts && !traits.interface.empty()) {
      listening.emplace(
          ListeningSocket::open(engine_.settings().interface.empty() ? "" : traits.interface));
    }
    record = ByteWriter{}
                 .string(traits.name)
                 .value(traits.offload)
                 .value(traits.medium)
                 .value(attempt.demands_card && is_new &&
                        (traits.medium == Medium::card ||
                         bootstrap::has_rdma_card(engine_.settings().interface)))
                 .string(traits.interface)
                 .bytes(listening ? Beacon::at(*listening).pack() : Bytes{})
                 .bytes(listening ? Bytes{} : own_contact(engine_, spans_hosts))
                 .take();
  });
  try {
    const std::vector<Bytes> offers = agreement.conclude(allgather, record);
    if (const std::optional<Medium> only = shortfall_of(offers)) {
      let_go();
      return only;
    }
    compare_names(offers);
    compare_offloads(offers);
    if (std::all_of(offers.begin(), offers.end(),
                    [](const Bytes& offer) { return Offer{offer}.beacon.empty(); })) {
      for (std::size_t each = 0; each < cards.size(); ++each) {
        add_contact(cards[each], Offer{offers[each]}.contact);
      }
      return std::nullopt;
    }

    constexpr std::string_view step = "choosing an interface";
    std::optional<Ring> ring;
    agreement.attempt(step, [&] { record = ring.emplace(offers, own).try_next(); });
    const std::vector<Bytes> findings = agreement.conclude(allgather, record);
    listening.reset();
    agreement.attempt(step, [&] {
      const auto interface = [&] { return network_of(engine_).traits().interface; };
      for (const std::string& better : ring->better_than(interface(), findings)) {
        if (move_to(attempt, better)) {
          break;
        }
      }
      // The name is for an error, should the next step fail.
      const bool is_certain = ring->reach_of(interface(), findings) == Reach::certain;
      record = ByteWriter{}
                   .bytes(own_contact(engine_, spans_hosts))
                   .string(is_certain ? "" : interface())
                   .take();
    });
    const std::vector<Bytes> choices = agreement.conclude(allgather, record);
    agreement.attempt(step, [&] {
      for (std::size_t each = 0; each < cards.size(); ++each) {
        add_contact(cards[each], ByteReader{choices[each]}.bytes());
      }
      for (const std::size_t other : ring->next()) {
        ByteReader in{choices[other]};
        in.bytes();
        if (const std::string doubtful = in.string();
            !doubtful.empty() && !answers(engine_, cards[other])) {
          ring->fail_to_reach(other, doubtful);
        }
      }
    });
    agreement.conclude(allgather);
    return std::nullopt;
  } catch (...) {
    if (uses) {
      let_go();
    }
    throw;
  }
}

bool NetworkStart::move_to(Attempt attempt, const std::string& interface) {
  const std::scoped_lock lock{mutex_};
  Settings settings = engine_.settings();
  if (!settings.interface.empty() || users_ != 1) {
    return false;
  }
  // The same provider, since all ranks need one and another would be a slower one.
  const std::string name = network_of(engine_).traits().name;
  settings.ofi_provider = name.substr(name.find(':') + 1);
  settings.interface = interface;
  engine_.close_network();
  try {
    engine_.open_network(attempt.which, settings, attempt.job);
    return true;
  } catch (const Error&) {
    engine_.open_network(attempt.which, engine_.settings(), attempt.job);
    return false;
  }
}

} // namespace farside::team
