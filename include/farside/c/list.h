#ifndef FARSIDE_C_LIST_H
#define FARSIDE_C_LIST_H

/* One call for single elements all over a window. The call reads the list, and checks all of it
 * before anything moves. The buffers are packed, in the list's order, and are in use until a local
 * flush. */

#include <farside/c/heap.h>
#include <farside/c/operation.h>

typedef struct farside_prepared_list farside_prepared_list;

/* Refers to a list, and owns nothing. One of the three pointers is set, as the calls below do. */
typedef struct {
  const farside_address* addresses;
  const farside_global_ptr* pointers;
  size_t count;
  const farside_prepared_list* prepared;
} farside_list;

static inline farside_list farside_list_of(const farside_address* addresses, size_t count) {
  const farside_list list = {addresses, NULL, count, NULL}; /* NOLINT(modernize-use-nullptr) */
  return list;
}
static inline farside_list farside_list_of_pointers(const farside_global_ptr* pointers,
                                                    size_t count) {
  const farside_list list = {NULL, pointers, count, NULL}; /* NOLINT(modernize-use-nullptr) */
  return list;
}
static inline farside_list farside_list_of_prepared(const farside_prepared_list* prepared) {
  const farside_list list = {NULL, NULL, 0, prepared}; /* NOLINT(modernize-use-nullptr) */
  return list;
}

/* Sorts a list by owner once, for many uses with elements of that size. */
FARSIDE_C_API farside_status farside_list_prepare(const farside_window* window, farside_list list,
                                                  size_t element_bytes,
                                                  farside_prepared_list** prepared);
FARSIDE_C_API void farside_prepared_list_release(farside_prepared_list* prepared);

FARSIDE_C_API farside_status farside_put_list(const farside_window* window, const void* values,
                                              size_t element_bytes, farside_list to);
FARSIDE_C_API farside_status farside_get_list(const farside_window* window, void* results,
                                              size_t element_bytes, farside_list from);
FARSIDE_C_API farside_status farside_accumulate_list(const farside_window* window, farside_op op,
                                                     farside_element_type type, const void* values,
                                                     farside_list to);
FARSIDE_C_API farside_status farside_get_accumulate_list(const farside_window* window,
                                                         farside_op op, farside_element_type type,
                                                         const void* values, void* results,
                                                         farside_list at);

/* The general form, which every shorter call stands for. */
typedef struct {
  size_t struct_size;
  farside_action action;
  farside_element_type type; /* for atomics */
  farside_op op;             /* for accumulates */
  bool one_operand;          /* `source` and `expected` hold one element, which serves all */
  farside_list targets;
  size_t element_bytes; /* for puts and gets */
  const void* source;   /* the desired values of a compare-and-swap */
  void* result;
  const void* expected;
} farside_list_operation;

FARSIDE_C_API farside_status farside_issue_list(const farside_window* window,
                                                const farside_list_operation* operation);
FARSIDE_C_API farside_status farside_issue_list_async(const farside_window* window,
                                                      const farside_list_operation* operation,
                                                      farside_completion completion,
                                                      farside_request* request);

#endif
