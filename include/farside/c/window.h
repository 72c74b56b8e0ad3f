#ifndef FARSIDE_C_WINDOW_H
#define FARSIDE_C_WINDOW_H

/* Windows and their synchronisation. Sizes and offsets are in bytes. */

#include <farside/c/base.h>

/* The only atomics that a window will see. */
typedef struct {
  size_t struct_size;
  bool compare_swap;
  const farside_element_type* types;
  size_t type_count;
  const farside_op* ops;
  size_t op_count;
} farside_declared_atomics;

typedef struct {
  size_t struct_size;
  const char* name;
  size_t alignment; /* 0 means 64 */
  bool noncontiguous;
  bool unordered;
  bool whole_host;
  size_t signals; /* 0 means 16 */
  const farside_declared_atomics* nic_atomics;
  size_t unit; /* 0 means 1 */
  farside_step precondition;
  void* precondition_argument;
  size_t favors_lock_all;       /* 0 or 1; this wide so that the struct ends in no padding */
  size_t favors_single_atomics; /* likewise */
  size_t functions;             /* likewise: whether it takes remote functions */
  void* state;                  /* what they get as farside_site.state on this rank */
  size_t on_demand;             /* 0 or 1: takes no memory until farside_window_reserve */
  size_t globals;               /* likewise: the segment goes on with the global variables */
} farside_window_options;

/* Collective. They succeed on every rank, or give every rank the same error. `options` may be
 * null. */
FARSIDE_C_API farside_status farside_window_allocate(const farside_team* team, size_t bytes,
                                                     const farside_window_options* options,
                                                     farside_window** window);
FARSIDE_C_API farside_status farside_window_allocate_shared(const farside_team* team, size_t bytes,
                                                            const farside_window_options* options,
                                                            farside_window** window);
FARSIDE_C_API farside_status farside_window_create(const farside_team* team, void* base,
                                                   size_t bytes,
                                                   const farside_window_options* options,
                                                   farside_window** window);
FARSIDE_C_API farside_status farside_window_create_dynamic(const farside_team* team,
                                                           const farside_window_options* options,
                                                           farside_window** window);
/* Collective. The handle is gone afterwards, even if the window was revoked or a peer failed. */
FARSIDE_C_API farside_status farside_window_free(farside_window* window);
FARSIDE_C_API farside_status farside_window_revoke(const farside_window* window);

/* Another handle to the window, whose operations and flushes go through `context`. It is valid
 * until the window is freed. farside_window_release gives it back, and ignores other handles. */
FARSIDE_C_API farside_status farside_window_on(const farside_window* window,
                                               const farside_context* context,
                                               farside_window** view);
FARSIDE_C_API void farside_window_release(farside_window* view);

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_FLAVOR_ALLOCATED,
  FARSIDE_FLAVOR_CREATED,
  FARSIDE_FLAVOR_SHARED,
  FARSIDE_FLAVOR_DYNAMIC
} farside_flavor;

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_PATH_DIRECT,
  FARSIDE_PATH_SHM,
  FARSIDE_PATH_NETWORK
} farside_path;

FARSIDE_C_API farside_status farside_window_team(const farside_window* window, farside_team** team);
FARSIDE_C_API farside_status farside_window_flavor(const farside_window* window,
                                                   farside_flavor* flavor);
FARSIDE_C_API farside_status farside_window_path(const farside_window* window, int rank,
                                                 farside_path* path);
FARSIDE_C_API farside_status farside_window_uses_nic_atomics(const farside_window* window,
                                                             bool* uses);
FARSIDE_C_API farside_status farside_window_size(const farside_window* window, int rank,
                                                 size_t* bytes);
FARSIDE_C_API farside_status farside_window_unit(const farside_window* window, int rank,
                                                 size_t* unit);
FARSIDE_C_API farside_status farside_window_common_unit(const farside_window* window, size_t* unit);
/* The caller's segment; null for a null window. */
FARSIDE_C_API void* farside_window_local(const farside_window* window);
/* `*bytes` is 0 if the segment is not mapped here. `rank` may be FARSIDE_ANY_RANK. */
FARSIDE_C_API farside_status farside_window_shared_segment(const farside_window* window, int rank,
                                                           void** base, size_t* bytes);
/* The offset of `bytes` of global variables in the caller's segment. */
FARSIDE_C_API farside_status farside_window_offset_of(const farside_window* window,
                                                      const void* global, size_t bytes,
                                                      uint64_t* offset);
/* Local. Takes the memory for these bytes of the caller's segment, if it is on demand. */
FARSIDE_C_API farside_status farside_window_reserve(const farside_window* window, uint64_t offset,
                                                    size_t bytes);
FARSIDE_C_API farside_status farside_window_rename(const farside_window* window, const char* name);

/* Local, on a dynamic window. Other ranks reach the region at `*offset`: its address, rounded down
 * to a multiple of `unit`, which is usually 1. */
FARSIDE_C_API farside_status farside_window_attach(const farside_window* window, void* base,
                                                   size_t bytes, size_t unit, uint64_t* offset);
FARSIDE_C_API farside_status farside_window_detach(const farside_window* window, const void* base);

FARSIDE_C_API farside_status farside_fence(const farside_window* window);
FARSIDE_C_API farside_status farside_flush_contexts(const farside_window* window);
FARSIDE_C_API farside_status farside_sync(const farside_window* window);

/* Collective over `among`: its allreduce on `count` elements at these offsets of each segment. */
FARSIDE_C_API farside_status farside_window_allreduce(const farside_window* window,
                                                      const farside_team* among, farside_op op,
                                                      farside_element_type type, uint64_t source,
                                                      uint64_t result, size_t count);

/* One of the first two, perhaps with the third. */
enum { FARSIDE_LOCK_EXCLUSIVE = 0, FARSIDE_LOCK_SHARED = 1, FARSIDE_LOCK_DEFERRED = 2 };

FARSIDE_C_API farside_status farside_lock(const farside_window* window, int rank, int flags);
FARSIDE_C_API farside_status farside_unlock(const farside_window* window, int rank);
FARSIDE_C_API farside_status farside_lock_all(const farside_window* window);
FARSIDE_C_API farside_status farside_lock_all_at_once(const farside_window* window);
FARSIDE_C_API farside_status farside_unlock_all(const farside_window* window);

FARSIDE_C_API farside_status farside_post(const farside_window* window, const int* origins,
                                          size_t count);
FARSIDE_C_API farside_status farside_wait(const farside_window* window);
FARSIDE_C_API farside_status farside_test(const farside_window* window, bool* done);
FARSIDE_C_API farside_status farside_start(const farside_window* window, const int* targets,
                                           size_t count);
FARSIDE_C_API farside_status farside_complete(const farside_window* window);

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_COMPARE_AT_LEAST,
  FARSIDE_COMPARE_EQUAL,
  FARSIDE_COMPARE_NOT_EQUAL
} farside_compare;

typedef struct {
  size_t slot;
  uint64_t value;
  farside_compare compare;
  const int* from; /* a wait fails if this rank dies; with null, if any rank does */
} farside_signal_condition;

/* These read the caller's own signal slots. */
FARSIDE_C_API farside_status farside_signal_value(const farside_window* window, size_t slot,
                                                  uint64_t* value);
FARSIDE_C_API farside_status farside_test_signal(const farside_window* window,
                                                 farside_signal_condition condition, bool* holds);
/* `value`, which may be null, gets the value that met the condition. */
FARSIDE_C_API farside_status farside_wait_signal(const farside_window* window,
                                                 farside_signal_condition condition,
                                                 uint64_t* value);
/* `*index` is that of a condition that holds, or `count` if the test finds none. */
FARSIDE_C_API farside_status farside_test_any_signal(const farside_window* window,
                                                     const farside_signal_condition* conditions,
                                                     size_t count, size_t* index);
FARSIDE_C_API farside_status farside_wait_any_signal(const farside_window* window,
                                                     const farside_signal_condition* conditions,
                                                     size_t count, size_t* index);
/* The same wait for any condition on memory that other ranks change. `from` may be
 * FARSIDE_ANY_RANK. */
FARSIDE_C_API farside_status farside_wait_until(const farside_window* window,
                                                bool (*is_done)(void*), void* argument, int from);

#endif
