/* buffers.h - the mutable buffers of a program that is being imported. Each becomes a further input of the
 * graph, and two further outputs: see `buffer_count` in imported.h. */
#ifndef HS_IMPORT_BUFFERS_H
#define HS_IMPORT_BUFFERS_H

#include "engine/import/imported.h"

/* It starts as {zone}. */
typedef struct hs_mutable_buffers {
    hs_zone *zone;
    struct hs_mutable_buffer *first, *last;
} hs_mutable_buffers;

typedef struct hs_buffer_start {
    hs_dtype dtype;
    const hs_shape *shape;
    hs_value *initial;       /* NULL for zeros */
    hs_value *const *holder; /* where the importer keeps the buffer's latest value */
    bool is_in_blob;         /* the holder lasts only until hs_buffers_leave_blob */
} hs_buffer_start;

/* Gives what the buffer holds when a call starts. */
hs_value *hs_buffers_add(hs_mutable_buffers *buffers, hs_builder *b, hs_buffer_start start);
void hs_buffers_leave_blob(hs_mutable_buffers *buffers);
/* Call this once the graph has its own outputs. */
void hs_buffers_finish(hs_mutable_buffers *buffers, hs_builder *b, hs_imported *out);

#endif
