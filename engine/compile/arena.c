#include "engine/compile/arena.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/block.h"

static int largest_first(const void *left, const void *right)
{
    const hs_extent *a = *(hs_extent *const *)left, *b = *(hs_extent *const *)right;

    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

/* The lowest gap that is free throughout the buffer's life. `placed` is in order of offset. */
static size_t find_gap(const hs_extent *buffer, hs_extent *const *placed, size_t count)
{
    size_t offset = 0;

    for (size_t i = 0; i < count && placed[i]->offset < offset + buffer->bytes; i++)
        if (placed[i]->first <= buffer->last && buffer->first <= placed[i]->last)
            offset = HS_MAX(offset, hs_round_up(placed[i]->offset + placed[i]->bytes, HS_CACHE_LINE));
    return offset;
}

hs_status hs_plan_arena(hs_extent *buffers, size_t count, size_t *out_bytes, hs_error *err)
{
    size_t unshared = 0;

    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(unshared + HS_CACHE_LINE, buffers[i].bytes, &unshared) ||
            unshared > SIZE_MAX / 2)
            return hs_fail(err, HS_TOO_LARGE, "its tensors are too large to address");

    hs_extent **order = calloc(count + 1, sizeof *order);

    if (!order)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < count; i++)
        order[i] = &buffers[i];
    /* Small buffers can fill the gaps between large ones; the reverse is not true. */
    qsort(order, count, sizeof *order, largest_first);
    *out_bytes = 0;
    for (size_t placed = 0; placed < count; placed++) {
        hs_extent *buffer = order[placed];
        size_t at = placed;

        buffer->offset = find_gap(buffer, order, placed);
        *out_bytes = HS_MAX(*out_bytes, buffer->offset + buffer->bytes);
        for (; at > 0 && order[at - 1]->offset > buffer->offset; at--)
            order[at] = order[at - 1];
        order[at] = buffer;
    }
    free(order);
    return HS_OK;
}
