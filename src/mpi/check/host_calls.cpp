// The module that `farside-run --check` preloads. It stands in front of the calls by which MPI can
// tell one rank of another's progress, and notes each for the checking mode. src/check/host.cpp
// knows the same calls.

#include "core/front_end/meetings.hpp"
#include "mpi/pmpi/export.hpp"

#include <tuple>

extern "C" {
FARSIDE_API constinit farside::Meetings farside_meetings_1;
}

namespace {

bool is_whole_job(MPI_Comm communicator) {
  int has_world = 0;
  int likeness = MPI_UNEQUAL;
  return PMPI_Initialized(&has_world) == MPI_SUCCESS && has_world != 0 &&
         PMPI_Comm_compare(communicator, MPI_COMM_WORLD, &likeness) == MPI_SUCCESS &&
         likeness != MPI_UNEQUAL;
}

int with_notice(int code) {
  farside_meetings_1.notice();
  return code;
}

/// For a `call` that all ranks of the communicator enter before any leaves.
template <class Call> int meet(MPI_Comm communicator, Call call) {
  const std::uint64_t entered = farside_meetings_1.enter();
  if (const int code = call(); code != MPI_SUCCESS || !is_whole_job(communicator)) {
    return with_notice(code);
  }
  farside_meetings_1.leave(entered);
  return MPI_SUCCESS;
}

template <class... Parameters> std::tuple<Parameters...> parameters_of(int (*)(Parameters...));

} // namespace

// clang-format off
FARSIDE_MPI(Barrier)(MPI_Comm comm) {
  return meet(comm, [&] { return FARSIDE_HOST(PMPI_Barrier)(comm); });
}
FARSIDE_MPI(Allreduce)(const void* source, void* result, int count, MPI_Datatype type, MPI_Op op,
                       MPI_Comm comm) {
  const auto call = [&] {
    return FARSIDE_HOST(PMPI_Allreduce)(source, result, count, type, op, comm);
  };
  return count != 0 ? meet(comm, call) : call();
}

// The rest take their parameters' types from mpi.h, which differ from one MPI to the next.
#define FARSIDE_PARAMETER(name, n) \
  std::tuple_element_t<n, decltype(parameters_of(PMPI_##name))> p##n
#define FARSIDE_ARGUMENT(name, n) p##n
#define FARSIDE_FIRST_2(each, name) each(name, 0), each(name, 1)
#define FARSIDE_FIRST_3(each, name) FARSIDE_FIRST_2(each, name), each(name, 2)
#define FARSIDE_FIRST_4(each, name) FARSIDE_FIRST_3(each, name), each(name, 3)
#define FARSIDE_FIRST_5(each, name) FARSIDE_FIRST_4(each, name), each(name, 4)
#define FARSIDE_FIRST_6(each, name) FARSIDE_FIRST_5(each, name), each(name, 5)
#define FARSIDE_FIRST_7(each, name) FARSIDE_FIRST_6(each, name), each(name, 6)
#define FARSIDE_FIRST_8(each, name) FARSIDE_FIRST_7(each, name), each(name, 7)
#define FARSIDE_FIRST_9(each, name) FARSIDE_FIRST_8(each, name), each(name, 8)
#define FARSIDE_FIRST_10(each, name) FARSIDE_FIRST_9(each, name), each(name, 9)
#define FARSIDE_FIRST_11(each, name) FARSIDE_FIRST_10(each, name), each(name, 10)
#define FARSIDE_FIRST_12(each, name) FARSIDE_FIRST_11(each, name), each(name, 11)
#define FARSIDE_NOTICE_IF(name, count, has_heard) \
  FARSIDE_MPI(name)(FARSIDE_FIRST_##count(FARSIDE_PARAMETER, name)) { \
    const int code = FARSIDE_HOST(PMPI_##name)(FARSIDE_FIRST_##count(FARSIDE_ARGUMENT, name)); \
    return code != MPI_SUCCESS || (has_heard) ? with_notice(code) : code; \
  }
#define FARSIDE_NOTICE(name, count) FARSIDE_NOTICE_IF(name, count, true)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
FARSIDE_NOTICE(Recv, 7)
FARSIDE_NOTICE(Mrecv, 5)
FARSIDE_NOTICE(Ssend, 6)
FARSIDE_NOTICE(Sendrecv, 12)
FARSIDE_NOTICE(Sendrecv_replace, 9)
FARSIDE_NOTICE(Probe, 4)
FARSIDE_NOTICE_IF(Iprobe, 5, *p3 != 0)
FARSIDE_NOTICE(Mprobe, 5)
FARSIDE_NOTICE_IF(Improbe, 6, *p3 != 0)
FARSIDE_NOTICE(Wait, 2)
FARSIDE_NOTICE(Waitall, 3)
FARSIDE_NOTICE(Waitany, 4)
FARSIDE_NOTICE(Waitsome, 5)
FARSIDE_NOTICE_IF(Test, 3, *p1 != 0)
FARSIDE_NOTICE_IF(Testall, 4, *p2 != 0)
FARSIDE_NOTICE_IF(Testany, 5, *p3 != 0)
FARSIDE_NOTICE_IF(Testsome, 5, *p2 != 0)
FARSIDE_NOTICE_IF(Request_get_status, 3, *p1 != 0)
FARSIDE_NOTICE(Bcast, 5)
FARSIDE_NOTICE(Reduce, 7)
FARSIDE_NOTICE(Reduce_scatter, 6)
FARSIDE_NOTICE(Reduce_scatter_block, 6)
FARSIDE_NOTICE(Scan, 6)
FARSIDE_NOTICE(Exscan, 6)
FARSIDE_NOTICE(Gather, 8)
FARSIDE_NOTICE(Gatherv, 9)
FARSIDE_NOTICE(Scatter, 8)
FARSIDE_NOTICE(Scatterv, 9)
FARSIDE_NOTICE(Allgather, 7)
FARSIDE_NOTICE(Allgatherv, 8)
FARSIDE_NOTICE(Alltoall, 7)
FARSIDE_NOTICE(Alltoallv, 9)
FARSIDE_NOTICE(Alltoallw, 9)
FARSIDE_NOTICE(Neighbor_allgather, 7)
FARSIDE_NOTICE(Neighbor_allgatherv, 8)
FARSIDE_NOTICE(Neighbor_alltoall, 7)
FARSIDE_NOTICE(Neighbor_alltoallv, 9)
FARSIDE_NOTICE(Neighbor_alltoallw, 9)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// clang-format on
