// The data and synchronisation calls.

#include "mpi/calls/data_calls.hpp"
#include "mpi/calls/sync_calls.hpp"
#include "mpi/pmpi/export.hpp"

namespace call = farside::mpi::call;
using farside::Action;
using farside::Completion;
constexpr auto short_cut = farside::mpi::Form::short_cut;

// clang-format off
#define FARSIDE_COUNTED_CALLS(c, Count) \
  FARSIDE_MPI(Put##c)(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                      Count target_count, MPI_Datatype target_type, MPI_Win win) { \
    FARSIDE_NAME_HOST(Put##c); \
    return call::copy<Action::put, Count, short_cut, Host>(origin, count, type, rank, at, \
                                                           target_count, target_type, win); \
  } \
  FARSIDE_MPI(Get##c)(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                      Count target_count, MPI_Datatype target_type, MPI_Win win) { \
    FARSIDE_NAME_HOST(Get##c); \
    return call::copy<Action::get, Count, short_cut, Host>(origin, count, type, rank, at, \
                                                           target_count, target_type, win); \
  } \
  FARSIDE_MPI(Accumulate##c)(const void* origin, Count count, MPI_Datatype type, int rank, \
                             MPI_Aint at, Count target_count, MPI_Datatype target_type, MPI_Op op, \
                             MPI_Win win) { \
    FARSIDE_NAME_HOST(Accumulate##c); \
    return call::accumulate<Count, short_cut, Host>(origin, count, type, rank, at, target_count, \
                                                    target_type, op, win); \
  } \
  FARSIDE_MPI(Get_accumulate##c)(const void* origin, Count count, MPI_Datatype type, void* result, \
                                 Count result_count, MPI_Datatype result_type, int rank, \
                                 MPI_Aint at, Count target_count, MPI_Datatype target_type, \
                                 MPI_Op op, MPI_Win win) { \
    FARSIDE_NAME_HOST(Get_accumulate##c); \
    return call::get_accumulate<Count, Host>(origin, count, type, result, result_count, \
                                             result_type, rank, at, target_count, target_type, op, \
                                             win); \
  } \
  FARSIDE_MPI(Rput##c)(const void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                       Count target_count, MPI_Datatype target_type, MPI_Win win, \
                       MPI_Request* request) { \
    FARSIDE_NAME_HOST(Rput##c); \
    return call::copy<Action::put, Count, short_cut, Host>(origin, count, type, rank, at, \
                                                           target_count, target_type, win, \
                                                           request); \
  } \
  FARSIDE_MPI(Rget##c)(void* origin, Count count, MPI_Datatype type, int rank, MPI_Aint at, \
                       Count target_count, MPI_Datatype target_type, MPI_Win win, \
                       MPI_Request* request) { \
    FARSIDE_NAME_HOST(Rget##c); \
    return call::copy<Action::get, Count, short_cut, Host>(origin, count, type, rank, at, \
                                                           target_count, target_type, win, \
                                                           request); \
  } \
  FARSIDE_MPI(Raccumulate##c)(const void* origin, Count count, MPI_Datatype type, int rank, \
                              MPI_Aint at, Count target_count, MPI_Datatype target_type, \
                              MPI_Op op, MPI_Win win, MPI_Request* request) { \
    FARSIDE_NAME_HOST(Raccumulate##c); \
    return call::accumulate<Count, short_cut, Host>(origin, count, type, rank, at, target_count, \
                                                    target_type, op, win, request); \
  } \
  FARSIDE_MPI(Rget_accumulate##c)(const void* origin, Count count, MPI_Datatype type, \
                                  void* result, Count result_count, MPI_Datatype result_type, \
                                  int rank, MPI_Aint at, Count target_count, \
                                  MPI_Datatype target_type, MPI_Op op, MPI_Win win, \
                                  MPI_Request* request) { \
    FARSIDE_NAME_HOST(Rget_accumulate##c); \
    return call::get_accumulate<Count, Host>(origin, count, type, result, result_count, \
                                             result_type, rank, at, target_count, target_type, op, \
                                             win, request); \
  }

FARSIDE_COUNTED_CALLS(, int)
#if MPI_VERSION >= 4
FARSIDE_COUNTED_CALLS(_c, MPI_Count)
#endif

FARSIDE_MPI(Fetch_and_op)(const void* origin, void* result, MPI_Datatype type, int rank,
                          MPI_Aint at, MPI_Op op, MPI_Win win) {
  FARSIDE_NAME_HOST(Fetch_and_op);
  return call::fetch_and_op<short_cut, Host>(origin, result, type, rank, at, op, win);
}
FARSIDE_MPI(Compare_and_swap)(const void* origin, const void* compare, void* result,
                              MPI_Datatype type, int rank, MPI_Aint at, MPI_Win win) {
  FARSIDE_NAME_HOST(Compare_and_swap);
  return call::compare_and_swap<short_cut, Host>(origin, compare, result, type, rank, at, win);
}

FARSIDE_MPI(Win_flush)(int rank, MPI_Win win) {
  FARSIDE_NAME_HOST(Win_flush);
  return call::flush<Completion::remote, short_cut, Host>(rank, win);
}
FARSIDE_MPI(Win_flush_local)(int rank, MPI_Win win) {
  FARSIDE_NAME_HOST(Win_flush_local);
  return call::flush<Completion::local, short_cut, Host>(rank, win);
}
FARSIDE_MPI(Win_flush_all)(MPI_Win win) {
  FARSIDE_NAME_HOST(Win_flush_all);
  return call::flush_all<Completion::remote, short_cut, Host>(win);
}
FARSIDE_MPI(Win_flush_local_all)(MPI_Win win) {
  FARSIDE_NAME_HOST(Win_flush_local_all);
  return call::flush_all<Completion::local, short_cut, Host>(win);
}
FARSIDE_MPI(Win_sync)(MPI_Win win) {
  FARSIDE_NAME_HOST(Win_sync);
  return call::sync<Host>(win);
}

FARSIDE_MPI(Win_fence)(int modes, MPI_Win win) {
  FARSIDE_NAME_HOST(Win_fence);
  return call::fence<Host>(modes, win);
}

FARSIDE_MPI(Win_lock)(int type, int rank, int modes, MPI_Win win) {
  FARSIDE_NAME_HOST(Win_lock);
  return call::lock<short_cut, Host>(type, rank, modes, win);
}
FARSIDE_MPI(Win_unlock)(int rank, MPI_Win win) {
  FARSIDE_NAME_HOST(Win_unlock);
  return call::unlock<short_cut, Host>(rank, win);
}
FARSIDE_MPI(Win_lock_all)(int modes, MPI_Win win) {
  FARSIDE_UNLESS_HOSTS(Win_lock_all, modes, win);
  return call::lock_all(modes, win);
}
FARSIDE_MPI(Win_unlock_all)(MPI_Win win) {
  FARSIDE_UNLESS_HOSTS(Win_unlock_all, win);
  return call::unlock_all(win);
}

FARSIDE_MPI(Win_post)(MPI_Group group, int modes, MPI_Win win) {
  FARSIDE_UNLESS_HOSTS(Win_post, group, modes, win);
  return call::post(group, modes, win);
}
FARSIDE_MPI(Win_wait)(MPI_Win win) {
  FARSIDE_UNLESS_HOSTS(Win_wait, win);
  return call::wait(win);
}
FARSIDE_MPI(Win_test)(MPI_Win win, int* flag) {
  FARSIDE_UNLESS_HOSTS(Win_test, win, flag);
  return call::test(win, flag);
}
FARSIDE_MPI(Win_start)(MPI_Group group, int modes, MPI_Win win) {
  FARSIDE_UNLESS_HOSTS(Win_start, group, modes, win);
  return call::start(group, modes, win);
}
FARSIDE_MPI(Win_complete)(MPI_Win win) {
  FARSIDE_UNLESS_HOSTS(Win_complete, win);
  return call::complete(win);
}
// clang-format on
