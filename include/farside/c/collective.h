#ifndef FARSIDE_C_COLLECTIVE_H
#define FARSIDE_C_COLLECTIVE_H

/* A team's collectives. A bad argument on one rank is the same error on all. */

#include <farside/c/base.h>

/* Reductions of `count` elements. `source` and `result` may be the same. */
FARSIDE_C_API farside_status farside_team_allreduce(const farside_team* team, farside_op op,
                                                    farside_element_type type, const void* source,
                                                    void* result, size_t count);
/* `result` may be null except on `root`. */
FARSIDE_C_API farside_status farside_team_reduce(const farside_team* team, farside_op op,
                                                 farside_element_type type, const void* source,
                                                 void* result, size_t count, int root);
FARSIDE_C_API farside_status farside_team_scan(const farside_team* team, farside_op op,
                                               farside_element_type type, const void* source,
                                               void* result, size_t count);
/* On rank 0 the result is not touched. */
FARSIDE_C_API farside_status farside_team_exclusive_scan(const farside_team* team, farside_op op,
                                                         farside_element_type type,
                                                         const void* source, void* result,
                                                         size_t count);

FARSIDE_C_API farside_status farside_team_broadcast(const farside_team* team, void* data,
                                                    size_t bytes, int root);
/* `counts` has one for each rank, in elements, and is the same on all. */
FARSIDE_C_API farside_status farside_team_allgatherv(const farside_team* team, const void* mine,
                                                     void* result, const size_t* counts,
                                                     size_t element_bytes);
/* Takes this rank's place in one of this header's blocking calls, and makes that fail on all. */
FARSIDE_C_API farside_status farside_team_veto(const farside_team* team, const char* reason);
/* Each buffer has `bytes_per_rank` for each rank. */
FARSIDE_C_API farside_status farside_team_alltoall(const farside_team* team, const void* source,
                                                   void* result, size_t bytes_per_rank);
/* Each array of counts has one for each rank, in elements. The blocks follow one another. */
FARSIDE_C_API farside_status farside_team_alltoallv(const farside_team* team, const void* source,
                                                    const size_t* sent, void* result,
                                                    const size_t* received, size_t element_bytes);

typedef struct farside_pending_barrier farside_pending_barrier;

/* Enters a barrier without waiting. It pairs only with the same call on the other ranks. */
FARSIDE_C_API farside_status farside_team_start_barrier(const farside_team* team,
                                                        farside_pending_barrier** barrier);
FARSIDE_C_API farside_status farside_pending_barrier_test(farside_pending_barrier* barrier,
                                                          bool* done);
/* Waits until it has ended. The handle is gone afterwards, even if this fails. */
FARSIDE_C_API farside_status farside_pending_barrier_finish(farside_pending_barrier* barrier);

#endif
