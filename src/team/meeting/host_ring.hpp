#pragma once

#include "team/agreement.hpp"
#include "team/meeting/rendezvous.hpp"
#include "transport/liveness/remote/reach.hpp"

#include <optional>
#include <string>
#include <vector>

namespace farside::team {

/// Finds out which interfaces join the hosts. They stand in a ring, and the first rank of each
/// tries the next. That is one connection for each host and interface, and none stays open.
class HostRing {
public:
  using Beacon = transport::watchdog::Beacon;
  using Reach = transport::watchdog::Reach;

  /// Collective. A rank without a beacon takes no further part. `interface` is the one that it has.
  HostRing(Rendezvous& rendezvous, Agreement& agreement, std::optional<Beacon> beacon,
           const std::string& interface);

  /// How well `interface` of this host is reached.
  [[nodiscard]] Reach reach_of(const std::string& interface) const noexcept;
  /// The interfaces that are reached better than that, the best first.
  [[nodiscard]] std::vector<std::string> better_than(const std::string& interface) const;

  /// Collective. The records of the next host's ranks, if this one has to try them.
  [[nodiscard]] std::vector<Bytes> hear_next(ByteSpan mine);
  /// `index` counts among those.
  [[noreturn]] void fail_to_reach(std::size_t index, const std::string& interface) const;

private:
  void take_place(ByteSpan stacks, std::uint64_t own);
  [[nodiscard]] std::vector<Bytes> trade(ByteSpan mine);
  [[nodiscard]] std::size_t place_of(int partner) const noexcept;
  [[nodiscard]] Bytes try_next(const std::vector<Bytes>& offers);

  Rendezvous& rendezvous_;
  Agreement& agreement_;
  std::optional<Beacon> beacon_;
  int caller_ = no_rank; ///< the rank that tries this host
  std::vector<int> next_;
  std::vector<int> partners_; ///< both of those
  std::vector<Beacon> next_beacons_;
  std::vector<std::pair<std::string, Reach>> findings_;
};

} // namespace farside::team
