#include <farside/c/collective.h>

#include "c/handles.hpp"

#include <memory>
#include <numeric>

struct farside_pending_barrier {
  farside::PendingBarrier barrier;
};

using namespace farside;
using namespace farside::c;

namespace {

// Nothing here may refuse an argument, or the other ranks would wait. The team does that.

std::span<const std::byte> source_of(const void* buffer, std::size_t bytes) noexcept {
  return {static_cast<const std::byte*>(buffer), bytes};
}
std::span<std::byte> result_of(void* buffer, std::size_t bytes) noexcept {
  return {static_cast<std::byte*>(buffer), bytes};
}

Team::Counts counts_of(const farside_team* team, const std::size_t* counts) {
  return {counts, counts != nullptr ? static_cast<std::size_t>(team_of(team).size()) : 0};
}
std::size_t total(Team::Counts counts, std::size_t element_bytes) noexcept {
  return bytes_in(std::reduce(counts.begin(), counts.end()), element_bytes);
}

template <class Reduce, class... Root>
farside_status reduce_by(Reduce reduce, const farside_team* team, farside_op op,
                         farside_element_type type, const void* source, void* result,
                         std::size_t count, Root... root) noexcept {
  const auto element = saturated<ElementType>(type);
  const std::size_t bytes = bytes_in(count, size_of(element));
  return guarded([&] {
    (team_of(team).*reduce)(saturated<Op>(op), element, source_of(source, bytes),
                            result_of(result, bytes), root...);
  });
}

} // namespace

farside_status farside_team_allreduce(const farside_team* team, farside_op op,
                                      farside_element_type type, const void* source, void* result,
                                      size_t count) {
  return reduce_by(&Team::allreduce_bytes, team, op, type, source, result, count);
}

farside_status farside_team_reduce(const farside_team* team, farside_op op,
                                   farside_element_type type, const void* source, void* result,
                                   size_t count, int root) {
  return reduce_by(&Team::reduce_bytes, team, op, type, source, result, count, root);
}

farside_status farside_team_scan(const farside_team* team, farside_op op, farside_element_type type,
                                 const void* source, void* result, size_t count) {
  return reduce_by(&Team::scan_bytes, team, op, type, source, result, count);
}

farside_status farside_team_exclusive_scan(const farside_team* team, farside_op op,
                                           farside_element_type type, const void* source,
                                           void* result, size_t count) {
  return reduce_by(&Team::exclusive_scan_bytes, team, op, type, source, result, count);
}

farside_status farside_team_broadcast(const farside_team* team, void* data, size_t bytes,
                                      int root) {
  return guarded([&] { team_of(team).broadcast_bytes(result_of(data, bytes), root); });
}

farside_status farside_team_allgatherv(const farside_team* team, const void* mine, void* result,
                                       const size_t* counts, size_t element_bytes) {
  return guarded([&] {
    const Team::Counts all = counts_of(team, counts);
    const std::size_t own = all.empty() ? 0 : all[static_cast<std::size_t>(team->team.rank())];
    team_of(team).allgatherv_bytes(source_of(mine, bytes_in(own, element_bytes)),
                                   result_of(result, total(all, element_bytes)), all,
                                   element_bytes);
  });
}

farside_status farside_team_veto(const farside_team* team, const char* reason) {
  return guarded([&] {
    team_of(team).veto(
        blame(no_rank, ErrorCode::invalid_argument, reason != nullptr ? reason : "it has vetoed"));
  });
}

farside_status farside_team_alltoall(const farside_team* team, const void* source, void* result,
                                     size_t bytes_per_rank) {
  return guarded([&] {
    const std::size_t bytes =
        bytes_in(static_cast<std::size_t>(team_of(team).size()), bytes_per_rank);
    team->team.alltoall_bytes(source_of(source, bytes), result_of(result, bytes), 1);
  });
}

farside_status farside_team_alltoallv(const farside_team* team, const void* source,
                                      const size_t* sent, void* result, const size_t* received,
                                      size_t element_bytes) {
  return guarded([&] {
    team_of(team).alltoallv_bytes(
        source_of(source, total(counts_of(team, sent), element_bytes)), counts_of(team, sent),
        result_of(result, total(counts_of(team, received), element_bytes)),
        counts_of(team, received), element_bytes);
  });
}

farside_status farside_team_start_barrier(const farside_team* team,
                                          farside_pending_barrier** barrier) {
  return deliver_handle(barrier, "barrier", [&] { return team_of(team).start_barrier(); });
}

farside_status farside_pending_barrier_test(farside_pending_barrier* barrier, bool* done) {
  return deliver(done, "done", [&] { return required(barrier, "barrier")->barrier.test(); });
}

farside_status farside_pending_barrier_finish(farside_pending_barrier* barrier) {
  const std::unique_ptr<farside_pending_barrier> owned{barrier};
  return guarded([&] { required(barrier, "barrier")->barrier.wait(); });
}
