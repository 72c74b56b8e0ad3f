#include "team/network_start.hpp"

#include <algorithm>

namespace farside::sync {

using detail::Step;
using transport::Via;

void NetworkStart::start(std::vector<Card>& cards, int rank, const Allgather& allgather) {
  const Settings& settings = engine_.settings();
  // Naming a provider asks for OFI as plainly as naming the transport does.
  if (settings.transport != Transport::automatic || !settings.ofi_provider.empty()) {
    try_network(settings.transport == Transport::ucx ? Transport::ucx : Transport::ofi, cards, rank,
                allgather);
    return;
  }
  try {
    try_network(Transport::ofi, cards, rank, allgather);
  } catch (const Error& ofi) {
    if (ofi.code() != ErrorCode::transport) {
      throw;
    }
    try {
      try_network(Transport::ucx, cards, rank, allgather);
    } catch (const Error& ucx) {
      throw Error{ucx.code(), text(ofi.what(), ". With UCX instead, ", ucx.what()), ucx.rank()};
    }
  }
}

void NetworkStart::try_network(Transport which, std::vector<Card>& cards, int rank,
                               const Allgather& allgather) {
  const bool spans_hosts = std::any_of(cards.begin(), cards.end(), [&](const Card& card) {
    return card.fixed.host.host != cards.front().fixed.host.host;
  });
  Agreement agreement{making_a_team, rank};
  ByteWriter out;
  bool uses = false;
  agreement.attempt(Step::load_backend, [&] {
    const std::scoped_lock lock{mutex_};
    if (users_ == 0) {
      engine_.open_network(which);
    }
    ++users_;
    uses = true;
    const transport::Lane& lane = *engine_.first_worker().lane(Via::network);
    out.string(lane.traits().name).bytes(lane.address());
    const std::string& interface =
        lane.traits().interface.empty() ? engine_.settings().interface : lane.traits().interface;
    out.bytes(spans_hosts ? engine_.watchdog().remote_card(interface) : Bytes{});
  });
  try {
    const std::vector<Bytes> records = agreement.conclude(allgather, out.take());
    const std::string first = ByteReader{records.front()}.string();
    for (std::size_t each = 0; each < cards.size(); ++each) {
      ByteReader in{records[each]};
      if (const std::string name = in.string(); name != first) {
        throw Error{ErrorCode::transport,
                    text(making_a_team, " failed on rank ", each, " (",
                         detail::name_of(Step::load_backend), "): it has ", name,
                         " but rank 0 has ", first,
                         ". Choose one with FARSIDE_TRANSPORT and FARSIDE_OFI_PROVIDER"),
                    static_cast<int>(each)};
      }
      cards[each].network_address = in.copy();
      cards[each].remote_watch = in.copy();
    }
  } catch (...) {
    if (const std::scoped_lock lock{mutex_}; uses && --users_ == 0) {
      engine_.close_network();
    }
    throw;
  }
}

} // namespace farside::sync
