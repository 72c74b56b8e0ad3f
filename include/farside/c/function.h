#ifndef FARSIDE_C_FUNCTION_H
#define FARSIDE_C_FUNCTION_H

/* Remote functions, on a window made with the option `functions`. They run one at a time on each
 * rank, inside farside's calls or on its progress thread. */

#include <farside/c/operation.h>

/* What a function is given. All of it is valid until the function returns. */
typedef struct {
  void* state;   /* of the window's options on this rank */
  void* segment; /* this rank's */
  size_t segment_bytes;
  void* element;         /* null for a call at a rank */
  const void* arguments; /* aligned to 8 bytes */
  size_t argument_bytes;
  void* result; /* zeroed, and as large as the caller has asked for */
  size_t result_bytes;
  int rank;
  int caller;
} farside_site;

/* It may use the window's handle for operations and further calls. Any status but FARSIDE_OK
 * reaches the caller as FARSIDE_ERROR_FUNCTION_FAILED, with the message of farside_fail. */
typedef farside_status (*farside_function)(const farside_site* site);

typedef struct {
  uint64_t id;
} farside_function_id;

/* Local, and needs no runtime. Every rank registers the same names before it makes the window. */
FARSIDE_C_API farside_status farside_function_register(const char* name, farside_function function,
                                                       farside_function_id* id);

/* Runs it at the owner of the `element_bytes` at `at`. With 0 of them it runs at `at.rank`, and the
 * offset is ignored. The arguments are copied in the call. */
FARSIDE_C_API farside_status farside_call(const farside_window* window,
                                          farside_function_id function, farside_address at,
                                          size_t element_bytes, const void* arguments,
                                          size_t argument_bytes);
/* The request completes when it has run, and `result` has what it left in the site's. */
FARSIDE_C_API farside_status farside_call_async(const farside_window* window,
                                                farside_function_id function, farside_address at,
                                                size_t element_bytes, const void* arguments,
                                                size_t argument_bytes, void* result,
                                                size_t result_bytes, farside_request* request);

#endif
