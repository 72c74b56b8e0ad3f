#ifndef FARSIDE_C_LAYOUT_H
#define FARSIDE_C_LAYOUT_H

/* Which bytes around an address take part in a transfer. A layout may be released while an
 * operation uses it. Lengths, strides and offsets count in units of `element` bytes where a call
 * takes that, and otherwise in bytes. */

#include <farside/c/base.h>

/* What may remain after merging. */
#define FARSIDE_LAYOUT_MAX_DIMENSIONS 32
#define FARSIDE_LAYOUT_MAX_BLOCKS 134217728

typedef struct {
  size_t count;
  ptrdiff_t stride;
} farside_dimension;

typedef struct {
  ptrdiff_t offset;
  size_t length;
} farside_block;

FARSIDE_C_API farside_status farside_layout_contiguous(size_t element, size_t length,
                                                       farside_layout** layout);
/* Blocks of `length`, repeated along `dimensions`, the fastest first. */
FARSIDE_C_API farside_status farside_layout_strided(size_t element, size_t length,
                                                    const farside_dimension* dimensions,
                                                    size_t count, farside_layout** layout);
FARSIDE_C_API farside_status farside_layout_indexed(size_t element, const farside_block* blocks,
                                                    size_t count, farside_layout** layout);
FARSIDE_C_API farside_status farside_layout_concatenate(farside_layout* const* parts, size_t count,
                                                        farside_layout** layout);
FARSIDE_C_API farside_status farside_layout_repeated(const farside_layout* inner, size_t count,
                                                     ptrdiff_t stride, farside_layout** layout);
FARSIDE_C_API farside_status farside_layout_shifted(const farside_layout* inner, ptrdiff_t offset,
                                                    farside_layout** layout);
FARSIDE_C_API farside_status farside_layout_first(const farside_layout* inner, size_t bytes,
                                                  farside_layout** layout);
FARSIDE_C_API void farside_layout_release(farside_layout* layout);

/* To these, null is a layout without bytes. */
FARSIDE_C_API size_t farside_layout_size(const farside_layout* layout);
FARSIDE_C_API ptrdiff_t farside_layout_lower_bound(const farside_layout* layout);
FARSIDE_C_API ptrdiff_t farside_layout_upper_bound(const farside_layout* layout);
FARSIDE_C_API bool farside_layout_is_contiguous(const farside_layout* layout);
FARSIDE_C_API void farside_layout_pack(const farside_layout* layout, const void* base,
                                       void* packed);
FARSIDE_C_API void farside_layout_unpack(const farside_layout* layout, const void* packed,
                                         void* base);

#endif
