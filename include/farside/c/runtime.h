#ifndef FARSIDE_C_RUNTIME_H
#define FARSIDE_C_RUNTIME_H

/* The runtime, teams, contexts and memory. Null settings stand for the defaults. */

#include <farside/c/base.h>

#include <mpi.h>

/* Collective over MPI_COMM_WORLD. Starts MPI unless the program has, and then also ends it.
 * `argc` and `argv` may be null. */
FARSIDE_C_API farside_status farside_runtime_start(int* argc, char*** argv,
                                                   const farside_settings* settings,
                                                   farside_runtime** runtime);
/* Collective over `world`. */
FARSIDE_C_API farside_status farside_runtime_start_on(MPI_Comm world,
                                                      const farside_settings* settings,
                                                      farside_runtime** runtime);
/* Local, and without a world. */
FARSIDE_C_API farside_status farside_runtime_start_local(const farside_settings* settings,
                                                         farside_runtime** runtime);
/* The handle is gone afterwards, even if this fails. */
FARSIDE_C_API farside_status farside_runtime_shutdown(farside_runtime* runtime);
/* Local, for a rank that gives up: ends the runtime as an exception would. It waits for nobody,
 * revokes the windows and leaves MPI running. */
FARSIDE_C_API void farside_runtime_abandon(farside_runtime* runtime);

FARSIDE_C_API farside_status farside_runtime_world(const farside_runtime* runtime,
                                                   farside_team** team);
/* Collective over `communicator`. */
FARSIDE_C_API farside_status farside_runtime_team(const farside_runtime* runtime,
                                                  MPI_Comm communicator, farside_team** team);
FARSIDE_C_API farside_status farside_runtime_context(const farside_runtime* runtime,
                                                     farside_context** context);

/* `happened` may be null, here and for a context. */
FARSIDE_C_API farside_status farside_runtime_progress(const farside_runtime* runtime,
                                                      bool* happened);
FARSIDE_C_API farside_status farside_runtime_has_progress_thread(const farside_runtime* runtime,
                                                                 bool* has);
FARSIDE_C_API farside_status farside_runtime_set_idle_hook(const farside_runtime* runtime,
                                                           void (*hook)(void*), void* argument);

/* A copy of the settings in force. */
FARSIDE_C_API farside_status farside_runtime_settings(const farside_runtime* runtime,
                                                      farside_settings** settings);
/* "ofi:net (...)", "ucx (...)" or "none". Here and for the statistics, a buffer that is too short
 * is an error, and `*needed` gets the size that will do. `needed` may be null. */
FARSIDE_C_API farside_status farside_runtime_network(const farside_runtime* runtime, char* buffer,
                                                     size_t size, size_t* needed);

/* What the network's cards serve without the target's CPU. Each includes the one before. */
typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_OFFLOAD_NONE = 1,
  FARSIDE_OFFLOAD_TRANSFERS,
  FARSIDE_OFFLOAD_ATOMICS,
  FARSIDE_OFFLOAD_COHERENT_ATOMICS
} farside_offload;

FARSIDE_C_API farside_status farside_runtime_offload(const farside_runtime* runtime,
                                                     farside_offload* level);

typedef struct {
  uint64_t operations;
  uint64_t bytes;
} farside_traffic;

typedef struct {
  size_t struct_size;
  farside_traffic direct; /* counted only under the setting `stats` */
  farside_traffic shm_batched;
  farside_traffic cma;
  farside_traffic network_batched;
  farside_traffic network_native;
  farside_traffic network_atomic;
  uint64_t shm_messages;
  uint64_t network_messages;
  uint64_t dropped_messages;
  uint64_t windows;
} farside_stats;

FARSIDE_C_API farside_status farside_runtime_stats(const farside_runtime* runtime,
                                                   farside_stats* stats);
FARSIDE_C_API farside_status farside_stats_to_string(const farside_stats* stats, char* buffer,
                                                     size_t size, size_t* needed);

FARSIDE_C_API void farside_team_release(farside_team* team);
/* A null team gives FARSIDE_NO_RANK, 0 and 0. */
FARSIDE_C_API int farside_team_rank(const farside_team* team);
FARSIDE_C_API int farside_team_size(const farside_team* team);
FARSIDE_C_API int farside_team_node_count(const farside_team* team);
FARSIDE_C_API farside_status farside_team_node_of(const farside_team* team, int rank, int* node);

/* A rank that is known to be lost, or FARSIDE_NO_RANK. It has all watched from then on. */
FARSIDE_C_API farside_status farside_team_find_lost(const farside_team* team, int* rank);
/* Collective among `ranks` alone, which include the caller. */
FARSIDE_C_API farside_status farside_team_subset(const farside_team* team, const int* ranks,
                                                 size_t count, uint64_t tag, farside_team** part);

/* Collective, all six. */
FARSIDE_C_API farside_status farside_team_barrier(const farside_team* team);
FARSIDE_C_API farside_status farside_team_split(const farside_team* team, int color, int key,
                                                farside_team** part);
FARSIDE_C_API farside_status farside_team_split_by_node(const farside_team* team,
                                                        farside_team** part);
FARSIDE_C_API farside_status farside_team_split_by_numa(const farside_team* team,
                                                        farside_team** part);
/* `all` takes `bytes` from each rank. */
FARSIDE_C_API farside_status farside_team_allgather(const farside_team* team, const void* mine,
                                                    size_t bytes, void* all);
/* Runs `work` here. If it fails on any rank, every rank gets the same error, naming `step`. */
FARSIDE_C_API farside_status farside_team_agree(const farside_team* team, const char* step,
                                                farside_step work, void* argument);

FARSIDE_C_API void farside_context_release(farside_context* context);
FARSIDE_C_API farside_status farside_context_progress(const farside_context* context,
                                                      bool* happened);

/* Memory over which a created window takes the direct path. An `alignment` of 0 means 64. */
FARSIDE_C_API farside_status farside_allocate_memory(size_t bytes, size_t alignment, void** memory);
FARSIDE_C_API farside_status farside_free_memory(void* memory);
FARSIDE_C_API bool farside_owns_memory(const void* memory);
/* Moves the global variables to such memory. Best before any other thread runs. */
FARSIDE_C_API farside_status farside_share_globals(void);

#endif
