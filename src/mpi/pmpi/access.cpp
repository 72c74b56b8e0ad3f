// The data and synchronisation calls.

#include "mpi/calls/data_calls.hpp"
#include "mpi/calls/sync_calls.hpp"
#include "mpi/pmpi/export.hpp"

namespace call = farside::mpi::call;
using farside::Action;
using farside::Completion;

// clang-format off
#define FARSIDE_COUNTED_CALLS(c, Count) \
  FARSIDE_MPI(Put##c)(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                      Count target_count, MPI_Datatype target_type, MPI_Win win) { \
    return call::copy<Action::put>(origin, count, type, rank, at, target_count, target_type, win); \
  } \
  FARSIDE_MPI(Get##c)(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                      Count target_count, MPI_Datatype target_type, MPI_Win win) { \
    return call::copy<Action::get>(origin, count, type, rank, at, target_count, target_type, win); \
  } \
  FARSIDE_MPI(Accumulate##c)(const void* origin, Count count, MPI_Datatype type, int rank, \
                             MPI_Aint at, Count target_count, MPI_Datatype target_type, MPI_Op op, \
                             MPI_Win win) { \
    return call::accumulate(origin, count, type, rank, at, target_count, target_type, op, win); \
  } \
  FARSIDE_MPI(Get_accumulate##c)(const void* origin, Count count, MPI_Datatype type, void* result, \
                                 Count result_count, MPI_Datatype result_type, int rank, \
                                 MPI_Aint at, Count target_count, MPI_Datatype target_type, \
                                 MPI_Op op, MPI_Win win) { \
    return call::get_accumulate(origin, count, type, result, result_count, result_type, rank, at, \
                                target_count, target_type, op, win); \
  } \
  FARSIDE_MPI(Rput##c)(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                       Count target_count, MPI_Datatype target_type, MPI_Win win, \
                       MPI_Request* request) { \
    return call::copy<Action::put>(origin, count, type, rank, at, target_count, target_type, win, \
                                   request); \
  } \
  FARSIDE_MPI(Rget##c)(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                       Count target_count, MPI_Datatype target_type, MPI_Win win, \
                       MPI_Request* request) { \
    return call::copy<Action::get>(origin, count, type, rank, at, target_count, target_type, win, \
                                   request); \
  } \
  FARSIDE_MPI(Raccumulate##c)(const void* origin, Count count, MPI_Datatype type, int rank, \
                              MPI_Aint at, Count target_count, MPI_Datatype target_type, \
                              MPI_Op op, MPI_Win win, MPI_Request* request) { \
    return call::accumulate(origin, count, type, rank, at, target_count, target_type, op, win, \
                            request); \
  } \
  FARSIDE_MPI(Rget_accumulate##c)(const void* origin, Count count, MPI_Datatype type, \
                                  void* result, Count result_count, MPI_Datatype result_type, \
                                  int rank, MPI_Aint at, Count target_count, \
                                  MPI_Datatype target_type, MPI_Op op, MPI_Win win, \
                                  MPI_Request* request) { \
    return call::get_accumulate(origin, count, type, result, result_count, result_type, rank, at, \
                                target_count, target_type, op, win, request); \
  }

FARSIDE_COUNTED_CALLS(, int)
#if MPI_VERSION >= 4
FARSIDE_COUNTED_CALLS(_c, MPI_Count)
#endif

FARSIDE_MPI(Fetch_and_op)(const void* origin, void* result, MPI_Datatype type, int rank,
                          MPI_Aint at, MPI_Op op, MPI_Win win) {
  return call::fetch_and_op(origin, result, type, rank, at, op, win);
}
FARSIDE_MPI(Compare_and_swap)(const void* origin, const void* compare, void* result,
                              MPI_Datatype type, int rank, MPI_Aint at, MPI_Win win) {
  return call::compare_and_swap(origin, compare, result, type, rank, at, win);
}

FARSIDE_MPI(Win_flush)(int rank, MPI_Win win) { return call::flush<Completion::remote>(rank, win); }
FARSIDE_MPI(Win_flush_local)(int rank, MPI_Win win) {
  return call::flush<Completion::local>(rank, win);
}
FARSIDE_MPI(Win_flush_all)(MPI_Win win) { return call::flush_all<Completion::remote>(win); }
FARSIDE_MPI(Win_flush_local_all)(MPI_Win win) { return call::flush_all<Completion::local>(win); }
FARSIDE_MPI(Win_sync)(MPI_Win win) { return call::sync(win); }

FARSIDE_MPI(Win_fence)(int modes, MPI_Win win) { return call::fence(modes, win); }

FARSIDE_MPI(Win_lock)(int type, int rank, int modes, MPI_Win win) {
  return call::lock(type, rank, modes, win);
}
FARSIDE_MPI(Win_unlock)(int rank, MPI_Win win) { return call::unlock(rank, win); }
FARSIDE_MPI(Win_lock_all)(int modes, MPI_Win win) { return call::lock_all(modes, win); }
FARSIDE_MPI(Win_unlock_all)(MPI_Win win) { return call::unlock_all(win); }

FARSIDE_MPI(Win_post)(MPI_Group group, int modes, MPI_Win win) {
  return call::post(group, modes, win);
}
FARSIDE_MPI(Win_wait)(MPI_Win win) { return call::wait(win); }
FARSIDE_MPI(Win_test)(MPI_Win win, int* flag) { return call::test(win, flag); }
FARSIDE_MPI(Win_start)(MPI_Group group, int modes, MPI_Win win) {
  return call::start(group, modes, win);
}
FARSIDE_MPI(Win_complete)(MPI_Win win) { return call::complete(win); }
// clang-format on
