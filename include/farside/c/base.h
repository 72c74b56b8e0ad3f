#ifndef FARSIDE_C_BASE_H
#define FARSIDE_C_BASE_H

/* Errors, handles and element types.
 *
 * A call that can fail returns a status, and delivers its results through its last parameters.
 * Each handle that a call delivers is the caller's to give back: `release` is local and ignores
 * null, `free` and `shutdown` are collective.
 *
 * A struct that starts with `struct_size` can grow. Set that to its sizeof and zero the rest, as
 * an initialiser does: 0 is every field's default. */

#include <farside/export.h>
#include <farside/version.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define FARSIDE_C_API extern "C" FARSIDE_API
#define FARSIDE_ENUM_BASE : int /* so that an enum may hold any int, as in C */
#else
#define FARSIDE_C_API FARSIDE_API
#define FARSIDE_ENUM_BASE
#endif

typedef struct farside_settings farside_settings;
typedef struct farside_runtime farside_runtime;
typedef struct farside_team farside_team;
typedef struct farside_context farside_context;
typedef struct farside_window farside_window;
typedef struct farside_layout farside_layout;
typedef struct farside_heap farside_heap;

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_OK = 0,
  FARSIDE_ERROR_INVALID_ARGUMENT = 1,
  FARSIDE_ERROR_OUT_OF_RANGE = 2,
  FARSIDE_ERROR_OUT_OF_MEMORY = 3,
  FARSIDE_ERROR_INVALID_SETTING = 4,
  FARSIDE_ERROR_UNSUPPORTED = 5,
  FARSIDE_ERROR_TRANSPORT = 6,
  FARSIDE_ERROR_SYSTEM = 7,
  FARSIDE_ERROR_SYNCHRONIZATION = 8,
  FARSIDE_ERROR_ATTACH = 9,
  FARSIDE_ERROR_PEER_FAILED = 10,
  FARSIDE_ERROR_REVOKED = 11,
  FARSIDE_ERROR_LIMIT_EXCEEDED = 12,
  FARSIDE_ERROR_FUNCTION_FAILED = 13
} farside_status;

#define FARSIDE_NO_RANK (-1)
#define FARSIDE_ANY_RANK (-2)

/* This thread's last error, which stays until its next. "" if it has had none. */
FARSIDE_C_API const char* farside_error_message(void);
/* The rank that failed, or FARSIDE_NO_RANK if the fault was the caller's. */
FARSIDE_C_API int farside_error_rank(void);

/* A step of the caller's own, for farside_team_agree and a window's precondition. It returns the
 * status of a farside call that failed, or of farside_fail, or FARSIDE_OK. */
typedef farside_status (*farside_step)(void* argument);
/* Makes `message` this thread's last error, and returns `status`. */
FARSIDE_C_API farside_status farside_fail(farside_status status, const char* message);

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_INT8,
  FARSIDE_UINT8,
  FARSIDE_INT16,
  FARSIDE_UINT16,
  FARSIDE_INT32,
  FARSIDE_UINT32,
  FARSIDE_INT64,
  FARSIDE_UINT64,
  FARSIDE_BOOLEAN,
  FARSIDE_FLOAT32,
  FARSIDE_FLOAT64,
  FARSIDE_LONG_DOUBLE,
  FARSIDE_COMPLEX_FLOAT32,
  FARSIDE_COMPLEX_FLOAT64,
  FARSIDE_COMPLEX_LONG_DOUBLE,
  /* struct { first value; second index; }, for FARSIDE_MINLOC and FARSIDE_MAXLOC */
  FARSIDE_INT16_INT32,
  FARSIDE_INT32_INT32,
  FARSIDE_INT64_INT32,
  FARSIDE_FLOAT32_INT32,
  FARSIDE_FLOAT64_INT32,
  FARSIDE_LONG_DOUBLE_INT32,
  FARSIDE_FLOAT32_FLOAT32,
  FARSIDE_FLOAT64_FLOAT64,
  /* Fortran's kind 16 */
  FARSIDE_INT128,
  FARSIDE_FLOAT128,
  FARSIDE_COMPLEX_FLOAT128
} farside_element_type;

typedef enum FARSIDE_ENUM_BASE {
  FARSIDE_SUM,
  FARSIDE_PRODUCT,
  FARSIDE_MIN,
  FARSIDE_MAX,
  FARSIDE_LOGICAL_AND,
  FARSIDE_LOGICAL_OR,
  FARSIDE_LOGICAL_XOR,
  FARSIDE_BIT_AND,
  FARSIDE_BIT_OR,
  FARSIDE_BIT_XOR,
  FARSIDE_REPLACE,
  FARSIDE_NO_OP,
  FARSIDE_MINLOC,
  FARSIDE_MAXLOC
} farside_op;

/* A value that is none of the above gives 0, false and "unknown". */
FARSIDE_C_API size_t farside_size_of(farside_element_type type);
FARSIDE_C_API bool farside_supports(farside_element_type type, farside_op op);
FARSIDE_C_API const char* farside_name_of_type(farside_element_type type);
FARSIDE_C_API const char* farside_name_of_op(farside_op op);

/* A byte in a window. */
typedef struct {
  int rank;
  uint64_t offset;
} farside_address;

static inline farside_address farside_at(int rank, uint64_t offset) {
  const farside_address address = {rank, offset};
  return address;
}

#endif
