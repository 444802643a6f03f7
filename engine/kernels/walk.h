/* walk.h - steps through a dense output, and up to three strided inputs with it, a run at a time. */
#ifndef HS_KERNELS_WALK_H
#define HS_KERNELS_WALK_H

#include "engine/ir/op.h"

enum {
    HS_WALK_INPUTS = 3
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

/* Moves on by `count` elements, which must be at most hs_walk_cursor_run. */
static inline void hs_walk_cursor_advance(const hs_walk *walk, hs_walk_cursor *cursor, size_t count)
{
    int64_t step = (int64_t)count;

    for (int axis = walk->shape.rank - 1; axis >= 0; axis--, step = 1) {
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
