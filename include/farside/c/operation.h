#ifndef FARSIDE_C_OPERATION_H
#define FARSIDE_C_OPERATION_H

/* An operation starts in the call and may end later. After a local flush its source may be reused
 * and its result is there. After a flush the target has applied it. */

#include <farside/c/base.h>

/* A source of at most this many bytes is copied before the call returns. */
#define FARSIDE_COPIED_SOURCE_BYTES 64

FARSIDE_C_API farside_status farside_put(const farside_window* window, const void* source,
                                         size_t bytes, farside_address to);
FARSIDE_C_API farside_status farside_get(const farside_window* window, void* result, size_t bytes,
                                         farside_address from);
FARSIDE_C_API farside_status farside_accumulate(const farside_window* window, farside_op op,
                                                farside_element_type type, const void* source,
                                                size_t count, farside_address to);
FARSIDE_C_API farside_status farside_get_accumulate(const farside_window* window, farside_op op,
                                                    farside_element_type type, const void* source,
                                                    void* result, size_t count, farside_address at);

/* These two take one element, and wait for what it held. FARSIDE_NO_OP makes the first an atomic
 * read, and FARSIDE_REPLACE a swap. */
FARSIDE_C_API farside_status farside_fetch(const farside_window* window, farside_op op,
                                           farside_element_type type, const void* value,
                                           void* result, farside_address at);
FARSIDE_C_API farside_status farside_compare_swap(const farside_window* window,
                                                  farside_element_type type, const void* expected,
                                                  const void* desired, void* result,
                                                  farside_address at);

typedef enum FARSIDE_ENUM_BASE { FARSIDE_SIGNAL_ADD, FARSIDE_SIGNAL_SET } farside_signal_op;

/* An update of one of the target's signal slots, seen only after the operation's data. */
typedef struct {
  size_t slot;
  uint64_t value;
  farside_signal_op op;
} farside_signal_update;

FARSIDE_C_API farside_status farside_put_signal(const farside_window* window, const void* source,
                                                size_t bytes, farside_address to,
                                                farside_signal_update signal);
/* Without data, after this context's earlier operations to `rank`. */
FARSIDE_C_API farside_status farside_signal(const farside_window* window, int rank,
                                            farside_signal_update signal);
/* The same two with the 64-bit element at `signal_offset` of the target's segment as the signal.
 * `bytes` may be 0. */
FARSIDE_C_API farside_status farside_put_signal_at(const farside_window* window, const void* source,
                                                   size_t bytes, farside_address to,
                                                   uint64_t signal_offset, uint64_t value,
                                                   farside_signal_op op);
/* `rank` applies this context's earlier operations before its later ones. Does not wait. */
FARSIDE_C_API farside_status farside_order(const farside_window* window, int rank);
/* The same for every rank, but a later get or load may still overtake. */
FARSIDE_C_API farside_status farside_order_writes(const farside_window* window);
/* Sends what waits for company in this context's batches. Does not wait. */
FARSIDE_C_API farside_status farside_send(const farside_window* window);

FARSIDE_C_API farside_status farside_flush(const farside_window* window, int rank);
FARSIDE_C_API farside_status farside_flush_all(const farside_window* window);
FARSIDE_C_API farside_status farside_flush_local(const farside_window* window, int rank);
FARSIDE_C_API farside_status farside_flush_local_all(const farside_window* window);

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_ACTION_PUT,
  FARSIDE_ACTION_GET,
  FARSIDE_ACTION_ACCUMULATE,
  FARSIDE_ACTION_GET_ACCUMULATE,
  FARSIDE_ACTION_COMPARE_SWAP
} farside_action;

/* The general form of an operation, which every shorter call stands for. */
typedef struct {
  size_t struct_size;
  farside_action action;
  farside_address target;
  size_t bytes;       /* every layout given has this size */
  const void* source; /* the desired value of a compare-and-swap */
  void* result;
  const void* expected;
  farside_element_type type;           /* for atomics */
  farside_op op;                       /* for accumulates */
  const farside_layout* source_layout; /* null means contiguous */
  const farside_layout* target_layout;
  const farside_layout* result_layout;
  const farside_signal_update* signal; /* or null */
} farside_operation;

FARSIDE_C_API farside_status farside_issue(const farside_window* window,
                                           const farside_operation* operation);

/* One operation in flight, in the caller's storage. Zeroed, it is empty, which counts as complete.
 * To move one, copy it and zero the original. Release each one, complete or not. */
typedef struct {
  void* opaque;
} farside_request;

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_COMPLETION_REMOTE,
  FARSIDE_COMPLETION_LOCAL
} farside_completion;

/* These overwrite `*request`, and leave it empty if they fail. The short forms complete remotely.
 */
FARSIDE_C_API farside_status farside_issue_async(const farside_window* window,
                                                 const farside_operation* operation,
                                                 farside_completion completion,
                                                 farside_request* request);
FARSIDE_C_API farside_status farside_put_async(const farside_window* window, const void* source,
                                               size_t bytes, farside_address to,
                                               farside_request* request);
FARSIDE_C_API farside_status farside_get_async(const farside_window* window, void* result,
                                               size_t bytes, farside_address from,
                                               farside_request* request);

/* These two return the operation's own error. */
FARSIDE_C_API farside_status farside_request_test(farside_request* request, bool* done);
FARSIDE_C_API farside_status farside_request_wait(farside_request* request);
/* Lets go without waiting. The operation goes on, and a flush still completes it. */
FARSIDE_C_API void farside_request_release(farside_request* request);
/* Issues a completed operation again, reading its buffers anew. */
FARSIDE_C_API farside_status farside_request_restart(farside_request* request);
/* Empties `*request`, and hands it to `callback` once it completes or fails, perhaps within this
 * call and perhaps on the progress thread. Whatever the callback leaves in it is released. */
FARSIDE_C_API farside_status farside_request_then(farside_request* request,
                                                  void (*callback)(farside_request*, void*),
                                                  void* argument);
FARSIDE_C_API farside_status farside_request_wait_all(farside_request* requests, size_t count);
/* `*index` is that of a complete request that is not empty, or `count` if all are empty. */
FARSIDE_C_API farside_status farside_request_wait_any(farside_request* requests, size_t count,
                                                      size_t* index);

#endif
