#ifndef FARSIDE_C_HEAP_H
#define FARSIDE_C_HEAP_H

/* Global pointers, and a heap on a window. */

#include <farside/c/base.h>
#include <farside/c/window.h>

/* The bits of a C++ GlobalPtr. Zeroed, it is null. Atomics take it as FARSIDE_UINT64. */
typedef struct {
  uint64_t bits;
} farside_global_ptr;

FARSIDE_C_API farside_status farside_global_ptr_make(farside_address address,
                                                     farside_global_ptr* pointer);
/* What operations take. The rank of a null pointer is FARSIDE_NO_RANK. */
FARSIDE_C_API farside_address farside_global_ptr_address(farside_global_ptr pointer);
FARSIDE_C_API farside_global_ptr farside_global_ptr_add(farside_global_ptr pointer,
                                                        ptrdiff_t bytes);
/* The same offset on another rank. Null if no pointer can hold `rank`. */
FARSIDE_C_API farside_global_ptr farside_global_ptr_at(farside_global_ptr pointer, int rank);
/* A plain pointer if the byte lies in a segment of `window` that is mapped here, else null. */
FARSIDE_C_API void* farside_global_ptr_mapped(farside_global_ptr pointer,
                                              const farside_window* window);

/* Collective. On a new window with `bytes` on this rank. */
FARSIDE_C_API farside_status farside_heap_create(const farside_team* team, size_t bytes,
                                                 const farside_window_options* options,
                                                 farside_heap** heap);
/* Local. If it succeeds, `window` belongs to the heap, and stays valid until that is freed. */
FARSIDE_C_API farside_status farside_heap_adopt(farside_window* window, farside_heap** heap);
/* Collective. Frees the window too. The handle is gone afterwards, even if this fails. */
FARSIDE_C_API farside_status farside_heap_free(farside_heap* heap);
/* For operations and synchronisation. The heap keeps it. */
FARSIDE_C_API const farside_window* farside_heap_window(const farside_heap* heap);
FARSIDE_C_API farside_status farside_heap_available(const farside_heap* heap, size_t* bytes);

/* Zeroed memory. An `alignment` of 0 means that of malloc. The symmetric calls are collective. */
FARSIDE_C_API farside_status farside_heap_allocate(const farside_heap* heap, size_t bytes,
                                                   size_t alignment, farside_global_ptr* memory);
FARSIDE_C_API farside_status farside_heap_deallocate(const farside_heap* heap,
                                                     farside_global_ptr memory);
FARSIDE_C_API farside_status farside_heap_allocate_symmetric(const farside_heap* heap, size_t bytes,
                                                             size_t alignment,
                                                             farside_global_ptr* memory);
FARSIDE_C_API farside_status farside_heap_allocate_symmetric_uninitialized(
    const farside_heap* heap, size_t bytes, size_t alignment, farside_global_ptr* memory);
/* If it succeeds, `*memory` has `bytes`, and perhaps another place. */
FARSIDE_C_API farside_status farside_heap_reallocate_symmetric(const farside_heap* heap,
                                                               size_t bytes, size_t alignment,
                                                               farside_global_ptr* memory);
FARSIDE_C_API farside_status farside_heap_deallocate_symmetric(const farside_heap* heap,
                                                               farside_global_ptr memory);

#endif
