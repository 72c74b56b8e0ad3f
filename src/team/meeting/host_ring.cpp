#include "team/meeting/host_ring.hpp"

#include "team/meeting/card.hpp"

#include <algorithm>
#include <set>

namespace farside::team {

HostRing::HostRing(Rendezvous& rendezvous, Agreement& agreement, std::optional<Beacon> beacon,
                   const std::string& interface)
    : rendezvous_{rendezvous}, agreement_{agreement}, beacon_{std::move(beacon)} {
  const std::uint64_t own = beacon_ ? std::hash<std::string>{}(beacon_->network_stack) | 1 : 0;
  take_place(rendezvous.gather(std::as_bytes(std::span{&own, 1})), own);

  const std::vector<Bytes> offers =
      trade(ByteWriter{}.string(interface).bytes(beacon_ ? beacon_->pack() : Bytes{}).take());
  Bytes found;
  agreement.attempt(choosing_an_interface, [&] { found = try_next(offers); });
  const std::vector<Bytes> findings = trade(found);
  if (caller_ != no_rank && !findings.empty()) {
    for (ByteReader in{findings[place_of(caller_)]}; !in.empty();) {
      std::string name = in.string();
      findings_.emplace_back(std::move(name), in.value<Reach>());
    }
  }
  agreement.conclude(rendezvous.as_auction());
}

// The hosts are in the order of their stacks' numbers, which wrap round.
void HostRing::take_place(ByteSpan stacks, std::uint64_t own) {
  int first_here = no_rank;
  std::uint64_t least_ahead = UINT64_MAX;
  std::uint64_t most_ahead = 0;
  ByteReader in{stacks};
  for (int rank = 0; own != 0 && !in.empty(); ++rank) {
    const auto stack = in.value<std::uint64_t>();
    const std::uint64_t ahead = stack - own;
    if (ahead == 0 && first_here == no_rank) {
      first_here = rank;
    }
    if (ahead == 0 || stack == 0) {
      continue;
    }
    if (ahead > most_ahead) {
      most_ahead = ahead;
      caller_ = rank;
    }
    if (ahead < least_ahead) {
      least_ahead = ahead;
      next_.clear();
    }
    if (ahead == least_ahead) {
      next_.push_back(rank);
    }
  }
  if (first_here != rendezvous_.place().rank) {
    next_.clear();
  }
  partners_ = next_;
  if (caller_ != no_rank && !std::ranges::binary_search(next_, caller_)) {
    partners_.push_back(caller_);
  }
}

std::vector<Bytes> HostRing::trade(ByteSpan mine) {
  return agreement_.exchange([this](ByteSpan said) { return rendezvous_.trade(partners_, said); },
                             mine);
}

std::size_t HostRing::place_of(int partner) const noexcept {
  return static_cast<std::size_t>(std::ranges::find(partners_, partner) - partners_.begin());
}

Bytes HostRing::try_next(const std::vector<Bytes>& offers) {
  std::set<std::string> wanted;
  for (const Bytes& offer : std::span{offers}.first(next_.size())) {
    ByteReader in{offer};
    wanted.insert(in.string());
    next_beacons_.push_back(Beacon::unpack(in.bytes()));
  }
  ByteWriter out;
  if (!next_.empty()) {
    const Beacon& first = next_beacons_.front();
    for (std::size_t index = 0; const Reach reach : try_to_reach(first, wanted)) {
      out.string(first.interfaces[index++].name).value(reach);
    }
  }
  return out.take();
}

HostRing::Reach HostRing::reach_of(const std::string& interface) const noexcept {
  const auto found = std::ranges::find(findings_, interface, &std::pair<std::string, Reach>::first);
  return caller_ == no_rank         ? Reach::certain
         : found != findings_.end() ? found->second
                                    : Reach::doubtful;
}

std::vector<std::string> HostRing::better_than(const std::string& interface) const {
  std::vector<std::string> better;
  for (const Reach level : {Reach::certain, Reach::doubtful}) {
    for (const auto& [name, reach] : findings_) {
      if (reach_of(interface) < level && reach_of(name) == level) {
        better.push_back(name);
      }
    }
  }
  return better;
}

std::vector<Bytes> HostRing::hear_next(ByteSpan mine) {
  std::vector<Bytes> records = trade(mine);
  records.resize(std::min(records.size(), next_.size()));
  return records;
}

void HostRing::fail_to_reach(std::size_t index, const std::string& interface) const {
  fail(ErrorCode::transport, "rank ", next_[index], " does not answer on its interface ", interface,
       ". Its host offers ", next_beacons_[index].describe(), ", and this one ",
       beacon_.value().describe(), ". Set FARSIDE_INTERFACE to an interface that joins the hosts");
}

} // namespace farside::team
