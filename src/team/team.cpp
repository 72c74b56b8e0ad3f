#include "bootstrap/topology.hpp"
#include "team/collectives/collectives.hpp"
#include "team/insight/monitor.hpp"
#include "team/team_state.hpp"

#include <farside/team.hpp>

#include <algorithm>
#include <array>
#include <exception>

namespace farside {
namespace {

void allgather_on(const detail::TeamState& team, ByteSpan mine, std::span<std::byte> all) {
  const team::Roster& roster = team.roster();
  team::Agreement agreement{"allgather", roster.rank};
  agreement.attempt("checking the arguments", [&] {
    if (all.size() != mine.size() * roster.count()) {
      fail(ErrorCode::invalid_argument, "the result has ", all.size(), " bytes, not ",
           roster.size(), " times ", mine.size());
    }
  });
  if (roster.is_large()) { // a rank without room for the result calls `agree` instead
    team.conclude(agreement, "allgather");
  }
  const std::vector<Bytes> records = agreement.conclude(team.among_all("allgather"), mine);
  const auto odd = std::find_if(records.begin(), records.end(), [&](const Bytes& record) {
    return record.size() != records.front().size();
  });
  if (odd != records.end()) {
    const auto culprit = static_cast<int>(odd - records.begin());
    throw blame(culprit, ErrorCode::invalid_argument, "allgather failed: rank ", culprit, " gave ",
                odd->size(), " bytes, and rank 0 gave ", records.front().size());
  }
  auto out = all.begin();
  for (const Bytes& record : records) {
    out = std::copy(record.begin(), record.end(), out);
  }
}

using CollectiveKind = team::Signature::Kind;

template <class Work> auto collective(detail::TeamState& team, const char* call, Work work) {
  return team::monitored(team, profile::CallKind::collective, call,
                         [&] { return team::or_resign(team.engine(), work); });
}

template <class Work> void through_relay(detail::TeamState& team, const char* call, Work work) {
  collective(team, call, [&] { work(team.relay()); });
}

void reduce_on(detail::TeamState& team, CollectiveKind kind, Op op, ElementType type,
               ByteSpan source, std::span<std::byte> result, int root = no_rank) {
  const team::Signature signature{kind, type, op, root, source.size()};
  through_relay(team, signature.name(),
                [&](team::Relay& relay) { team::reduce(relay, signature, source, result); });
}

} // namespace

int Team::rank() const noexcept { return state_->roster().rank; }
int Team::size() const noexcept { return state_->roster().size(); }
int Team::node_count() const noexcept { return state_->roster().node_count(); }

int Team::node_of(int rank) const {
  state_->roster().check(rank);
  return state_->roster().node_of(rank);
}

int Team::find_lost() const { return state_->relay().courier().find_lost(any_rank); }

void Team::barrier() const {
  team::monitored(*state_, profile::CallKind::barrier, "barrier",
                  [this] { state_->barrier("barrier"); });
}

Team Team::split(int color, int key) const {
  return collective(*state_, "split", [&] { return Team{state_->split(color, key)}; });
}

Team Team::split_by_node() const { return split(node_of(rank())); }

Team Team::split_by_numa() const {
  std::array domain{node_of(rank()), 0};
  agree("finding its NUMA node", [&] { domain[1] = bootstrap::numa_node(); });
  const auto domains = allgather(domain);
  return split(
      static_cast<int>(std::find(domains.begin(), domains.end(), domain) - domains.begin()));
}

Team Team::subset(std::span<const int> ranks, std::uint64_t tag) const {
  return collective(*state_, team::no_call, [&] { return Team{state_->subset(ranks, tag)}; });
}

void Team::allgather_bytes(std::span<const std::byte> mine, std::span<std::byte> all) const {
  collective(*state_, "allgather", [&] { allgather_on(*state_, mine, all); });
}

void Team::allreduce_bytes(Op op, ElementType type, ByteSpan source,
                           std::span<std::byte> result) const {
  reduce_on(*state_, CollectiveKind::allreduce, op, type, source, result);
}

void Team::reduce_bytes(Op op, ElementType type, ByteSpan source, std::span<std::byte> result,
                        int root) const {
  reduce_on(*state_, CollectiveKind::reduce, op, type, source, result, root);
}

void Team::scan_bytes(Op op, ElementType type, ByteSpan source, std::span<std::byte> result) const {
  reduce_on(*state_, CollectiveKind::scan, op, type, source, result);
}

void Team::exclusive_scan_bytes(Op op, ElementType type, ByteSpan source,
                                std::span<std::byte> result) const {
  reduce_on(*state_, CollectiveKind::exclusive_scan, op, type, source, result);
}

void Team::broadcast_bytes(std::span<std::byte> data, int root) const {
  through_relay(*state_, "broadcast",
                [&](team::Relay& relay) { team::broadcast(relay, data, root); });
}

void Team::allgatherv_bytes(ByteSpan mine, std::span<std::byte> result, Counts counts,
                            std::size_t element_bytes) const {
  through_relay(*state_, "allgatherv", [&](team::Relay& relay) {
    team::allgatherv(relay, mine, result, counts, element_bytes);
  });
}

void Team::alltoall_bytes(ByteSpan source, std::span<std::byte> result,
                          std::size_t element_bytes) const {
  through_relay(*state_, "alltoall",
                [&](team::Relay& relay) { team::alltoall(relay, source, result, element_bytes); });
}

void Team::alltoallv_bytes(ByteSpan source, Counts sent, std::span<std::byte> result,
                           Counts received, std::size_t element_bytes) const {
  through_relay(*state_, "alltoallv", [&](team::Relay& relay) {
    team::alltoallv(relay, source, sent, result, received, element_bytes);
  });
}

void Team::alltoallv_bytes(ByteSpan source, Counts sent, std::size_t element_bytes,
                           const std::function<std::span<std::byte>(Counts)>& make_room) const {
  through_relay(*state_, "alltoallv", [&](team::Relay& relay) {
    team::alltoallv(relay, source, sent, element_bytes, make_room);
  });
}

PendingBarrier Team::start_barrier() const {
  return {state_,
          team::or_resign(state_->engine(), [&] { return state_->split_barrier().start(); })};
}

PendingBarrier::~PendingBarrier() {
  try {
    if (std::uncaught_exceptions() == 0) {
      wait();
    }
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

bool PendingBarrier::test() {
  if (const team::Monitor* const monitor = team_ ? team::monitor_of(*team_) : nullptr) {
    monitor->notice();
  }
  if (auto team = std::move(team_); team && !team->split_barrier().test(number_)) {
    team_ = std::move(team);
  }
  return !team_;
}

void PendingBarrier::wait() {
  if (const auto team = std::move(team_)) {
    team::monitored(*team, profile::CallKind::barrier, team::no_call,
                    [&] { team->split_barrier().wait(number_); });
  }
}

void Team::agree(std::string_view step, const std::function<void()>& work) const {
  team::Agreement agreement{"a collective step", rank()};
  agreement.attempt(step, work);
  collective(*state_, "agree", [&] { state_->conclude(agreement, "agree"); });
}

void Team::veto(const Error& reason) const {
  through_relay(*state_, team::any_call, [&](team::Relay& relay) {
    team::Consensus consensus{relay, {CollectiveKind::veto}};
    consensus.attempt([&] { throw Error{reason}; });
    consensus.reach({});
  });
  throw Error{reason}; // which `reach` has done
}

} // namespace farside
