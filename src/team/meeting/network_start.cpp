#include "team/meeting/network_start.hpp"

#include "bootstrap/topology.hpp"
#include "core/free_descriptors.hpp"
#include "transport/liveness/remote/reach.hpp"
#include "transport/offload.hpp"
#include "transport/progress/wait.hpp"

#include <algorithm>
#include <optional>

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

transport::Lane& network_of(transport::Engine& engine) {
  return *engine.first_worker().lane(Via::network);
}

/// `first` has the name and the offload of rank 0's.
void compare_networks(ByteSpan first, const transport::Traits& own) {
  ByteReader in{first};
  if (const std::string name = in.string(); name != own.name) {
    fail(ErrorCode::transport, "it has ", own.name, " but rank 0 has ", name,
         ". Choose one with FARSIDE_TRANSPORT and FARSIDE_OFI_PROVIDER");
  }
  // Ranks that disagreed would mix the card's atomics with the CPU's.
  if (const auto offload = in.value<Offload>(); offload != own.offload) {
    fail(ErrorCode::transport, "its card serves ", transport::name_of(own.offload),
         " but rank 0's serves ", transport::name_of(offload),
         ". Set FARSIDE_OFFLOAD to the lesser");
  }
}

transport::Job job_of(const bootstrap::Bootstrap& bootstrap, std::span<const Card> cards) {
  const auto [rank, size] = bootstrap.place();
  const int node = bootstrap::numa_node_of(own_card_in(cards, rank).fixed.host.cores);
  const auto is_before = [&, own = rank](const Card& card) {
    return card.fixed.rank < own && bootstrap::numa_node_of(card.fixed.host.cores) == node;
  };
  return {.ranks = static_cast<std::size_t>(std::max(size, bootstrap.place_in_job().size)),
          .turn = static_cast<std::size_t>(std::ranges::count_if(cards, is_before))};
}

/// A firewall may let the back end alone through, so that has the last word.
bool answers(transport::Engine& engine, const transport::Contact& contact) {
  transport::Worker& worker = engine.first_worker();
  transport::Lane& lane = network_of(engine);
  const auto timeout = engine.settings().peer_timeout;
  const auto limit =
      transport::patience_for(timeout.count() != 0 ? timeout : Settings{}.peer_timeout);
  std::unique_lock lock{worker.lock};
  const std::uint64_t before = lane.hails_answered();
  lane.hail(contact.address, contact.token);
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

Bytes NetworkStart::start(Rendezvous& rendezvous, std::span<const Card> cards, bool spans_hosts) {
  const Settings& settings = engine_.settings();
  transport::Job job;
  Agreement agreement{making_a_team, rendezvous.place().rank};
  agreement.attempt(detail::name_of(Step::load_backend), [&] {
    const std::scoped_lock lock{engine_.first_worker().lock};
    if (engine_.backend(Via::network) == nullptr) {
      require_free_descriptors(descriptors_to_start_a_network);
    }
  });
  agreement.attempt(detail::name_of(Step::load_backend),
                    [&] { job = job_of(rendezvous.bootstrap(), cards); });
  agreement.conclude(rendezvous.as_auction());

  // Naming a provider asks for OFI as plainly as naming the transport does.
  if (settings.transport != Transport::automatic || !settings.ofi_provider.empty()) {
    try_network(
        {settings.transport == Transport::ucx ? Transport::ucx : Transport::ofi, job, spans_hosts},
        rendezvous);
  } else {
    choose_network({Transport::ofi, job, spans_hosts, true}, rendezvous);
  }
  return engine_.contact(spans_hosts); // which has worked once, and so needs only memory
}

void NetworkStart::choose_network(Attempt attempt, Rendezvous& rendezvous) {
  std::optional<Medium> best;
  Transport best_has = Transport::ofi;
  std::string ofi_failure;
  for (const Transport which : {Transport::ofi, Transport::ucx}) {
    try {
      attempt.which = which;
      const std::optional<Medium> only = try_network(attempt, rendezvous);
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
  try_network({best_has, attempt.job, attempt.spans_hosts}, rendezvous);
  if (best == Medium::sockets && rendezvous.place().rank == 0) {
    warn("every host has an RDMA card, but neither libfabric nor UCX can use it, so traffic goes "
         "over TCP. farside-info tells what they offer; FARSIDE_TRANSPORT silences this");
  }
}

void NetworkStart::let_go() noexcept {
  if (const std::scoped_lock lock{mutex_}; --users_ == 0) {
    engine_.close_network();
  }
}

std::optional<Medium> NetworkStart::try_network(Attempt attempt, Rendezvous& rendezvous) {
  const int rank = rendezvous.place().rank;
  Agreement agreement{making_a_team, rank};
  std::optional<ListeningSocket> listening; // if the back end is new, and uses IP between hosts
  std::optional<Beacon> beacon;
  ByteWriter out;
  bool uses = false;
  bool may_choose_card = false; // its host has one, and no team has its back end yet
  agreement.attempt(Step::load_backend, [&] {
    const std::scoped_lock lock{mutex_};
    const bool is_new = engine_.backend(Via::network) == nullptr;
    if (is_new) {
      engine_.open_network(attempt.which, engine_.settings(), attempt.job);
    }
    ++users_;
    uses = true;
    const transport::Traits& traits = network_of(engine_).traits();
    if (is_new && attempt.spans_hosts && !traits.interface.empty()) {
      listening.emplace(
          ListeningSocket::open(engine_.settings().interface.empty() ? "" : traits.interface));
      beacon = Beacon::at(*listening);
    }
    may_choose_card =
        attempt.demands_card && is_new &&
        (traits.medium == Medium::card || bootstrap::has_rdma_card(engine_.settings().interface));
    if (rank == 0) {
      out.string(traits.name).value(traits.offload);
    }
  });
  try {
    const Bytes first = agreement.conclude(rendezvous.as_auction(), out.take());
    const transport::Traits& traits = network_of(engine_).traits();
    const auto [some_may_not, minus_worst, some_have_beacons] = rendezvous.largest(
        {may_choose_card ? 0 : 1, -static_cast<std::int64_t>(traits.medium), beacon ? 1 : 0});
    if (const auto worst = static_cast<Medium>(-minus_worst);
        some_may_not == 0 && worst != Medium::card) {
      let_go();
      return worst;
    }
    agreement.attempt(detail::name_of(Step::load_backend),
                      [&] { compare_networks(first, traits); });
    if (some_have_beacons != 0) {
      HostRing ring{rendezvous, agreement, std::move(beacon), traits.interface};
      listening.reset();
      choose_interface(attempt, ring, agreement);
    } else {
      agreement.attempt(detail::name_of(Step::load_backend),
                        [&] { (void)engine_.contact(attempt.spans_hosts); });
    }
    agreement.conclude(rendezvous.as_auction());
    return std::nullopt;
  } catch (...) {
    if (uses) {
      let_go();
    }
    throw;
  }
}

void NetworkStart::choose_interface(Attempt attempt, HostRing& ring, Agreement& agreement) {
  ByteWriter out;
  agreement.attempt(choosing_an_interface, [&] {
    const auto interface = [&] { return network_of(engine_).traits().interface; };
    for (const std::string& better : ring.better_than(interface())) {
      if (move_to(attempt, better)) {
        break;
      }
    }
    // The name is for an error, should the next step fail.
    const bool is_certain = ring.reach_of(interface()) == Reach::certain;
    out.bytes(engine_.contact(attempt.spans_hosts)).string(is_certain ? "" : interface());
  });
  const std::vector<Bytes> choices = ring.hear_next(out.take());
  agreement.attempt(choosing_an_interface, [&] {
    for (std::size_t index = 0; index != choices.size(); ++index) {
      ByteReader in{choices[index]};
      const auto contact = transport::Contact::unpack(in.bytes());
      if (const std::string doubtful = in.string();
          !doubtful.empty() && !answers(engine_, contact)) {
        ring.fail_to_reach(index, doubtful);
      }
    }
  });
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
