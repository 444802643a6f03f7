/* walk.h - steps through a dense output, and up to three strided inputs with it, a run at a time. */
#ifndef HS_KERNELS_WALK_H
#define HS_KERNELS_WALK_H

#include <stdalign.h>

#include "engine/ir/op.h"

enum {
    HS_WALK_INPUTS = 3,
    HS_WALK_PIECE = 256 /* the most elements that a buffer holds */
};

/* Axes of size 1 are dropped, and neighbours that step evenly in every input are merged, so that the last
 * axis is as long as it can be. There is always at least one. */
typedef struct hs_walk {
    hs_shape shape;
    int input_count;
    hs_strides strides[HS_WALK_INPUTS];
} hs_walk;

hs_walk hs_walk_plan(const hs_shape *shape, const hs_strides *strides, int input_count);

typedef struct hs_walk_cursor {
    int64_t at[HS_MAX_RANK];
    ptrdiff_t offsets[HS_WALK_INPUTS];
} hs_walk_cursor;

hs_walk_cursor hs_walk_cursor_at(const hs_walk *walk, size_t index);

/* The number of elements left on the last axis. */
static inline size_t hs_walk_cursor_run(const hs_walk *walk, const hs_walk_cursor *cursor)
{
    return (size_t)(walk->shape.dims[walk->shape.rank - 1] - cursor->at[walk->shape.rank - 1]);
}

/* How many elements to take next, up to `most`: a part of one run, or several whole runs if they are short.
 */
static inline size_t hs_walk_cursor_piece(const hs_walk *walk, const hs_walk_cursor *cursor, size_t most)
{
    const int last = walk->shape.rank - 1;
    const size_t run = hs_walk_cursor_run(walk, cursor);

    if (last == 0 || cursor->at[last] > 0 || 4 * run > HS_MIN(most, HS_WALK_PIECE))
        return HS_MIN(run, most);
    return run * HS_MIN(most / run, (size_t)(walk->shape.dims[last - 1] - cursor->at[last - 1]));
}

/* Copies a piece of one input, whose elements have `size` bytes. */
void hs_walk_copy(const hs_walk *walk, int input, const struct hs_isa *isa, const void *from, size_t count,
                  size_t size, void *to);

/* It starts with no `source`. */
typedef struct hs_walk_buffer {
    const void *source;
    size_t count;
    alignas(64) uint64_t data[HS_WALK_PIECE];
} hs_walk_buffer;

/* Gives a piece of one input as an array: where it lies, if it is dense there, or else in the buffer. */
static inline const void *hs_walk_fetch(const hs_walk *walk, int input, const struct hs_isa *isa,
                                        const void *from, size_t count, size_t size, hs_walk_buffer *buffer)
{
    const int last = walk->shape.rank - 1;
    const ptrdiff_t *strides = walk->strides[input].at, width = walk->shape.dims[last];

    if (strides[last] == 1 && (count <= (size_t)width || strides[last - 1] == width))
        return from;
    /* Of two pieces that start at one address, the shorter is the start of the longer. */
    if (buffer->source != from || count > buffer->count) {
        hs_walk_copy(walk, input, isa, from, count, size, buffer->data);
        buffer->source = from;
        buffer->count = count;
    }
    return buffer->data;
}

/* Moves on by a piece, or by at most hs_walk_cursor_run. */
static inline void hs_walk_cursor_advance(const hs_walk *walk, hs_walk_cursor *cursor, size_t count)
{
    int64_t step = (int64_t)count;
    int axis = walk->shape.rank - 1;

    if (step > walk->shape.dims[axis])
        step /= walk->shape.dims[axis--];
    for (; axis >= 0; axis--, step = 1) {
        const bool wraps = cursor->at[axis] + step == walk->shape.dims[axis];

        step = wraps ? -cursor->at[axis] : step;
        cursor->at[axis] += step;
        for (int i = 0; i < walk->input_count; i++)
            cursor->offsets[i] += step * walk->strides[i].at[axis];
        if (!wraps)
            return;
    }
}

#endif
