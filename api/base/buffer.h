/* buffer.h - a byte buffer that grows at its end.
 *
 * After an allocation fails, `failed` stays set and later writes do nothing. A writer therefore checks only
 * once, when it has finished.
 *
 * Ownership: a buffer starts as {0} and owns `data`, which is from malloc.
 * Threads:   one thread at a time. */
#ifndef HS_API_BUFFER_H
#define HS_API_BUFFER_H

#include <stdatomic.h>
#include <string.h>

#include "hotshape/base.h"

typedef struct hs_buffer {
    char *data;
    size_t length, capacity;
    size_t charged; /* bytes charged to the memory budget */
    bool failed;
    bool is_budgeted;          /* if set, growing charges the budget for the whole capacity, or fails */
    const atomic_bool *cancel; /* optional; once it is set, writing fails */
} hs_buffer;

/* The slow path of hs_buffer_reserve. Call that function instead. */
bool hs_buffer_grow(hs_buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and returns where they go, or NULL. The length stays as it is. */
static inline char *hs_buffer_reserve(hs_buffer *buffer, size_t extra)
{
    if (buffer->cancel && atomic_load_explicit(buffer->cancel, memory_order_relaxed))
        buffer->failed = true;
    if (!buffer->failed && (!buffer->data || extra > buffer->capacity - buffer->length))
        buffer->failed = !hs_buffer_grow(buffer, extra);
    return buffer->failed ? NULL : buffer->data + buffer->length;
}

static inline void hs_buffer_append(hs_buffer *buffer, const void *bytes, size_t length)
{
    char *end = hs_buffer_reserve(buffer, length);

    if (end && length > 0) {
        memcpy(end, bytes, length);
        buffer->length += length;
    }
}

static inline void hs_buffer_append_text(hs_buffer *buffer, const char *text)
{
    hs_buffer_append(buffer, text, strlen(text));
}

/* Charges the memory budget for exactly the buffer's length, until the buffer is freed or settled again.
 * Returns false if the budget has no room. */
bool hs_buffer_settle(hs_buffer *buffer);
void hs_buffer_printf(hs_buffer *buffer, const char *format, ...) HS_PRINTF(2, 3);
void hs_buffer_free(hs_buffer *buffer);

#endif
