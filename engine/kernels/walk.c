#include "engine/kernels/walk.h"

hs_walk hs_walk_plan(const hs_shape *shape, const hs_strides *strides, int input_count)
{
    hs_walk walk = {.shape = {0, {1}}, .input_count = input_count};

    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->dims[axis];
        bool merges = walk.shape.rank > 0;

        if (size == 1)
            continue;
        for (int i = 0; merges && i < input_count; i++)
            merges = walk.strides[i].at[walk.shape.rank - 1] == strides[i].at[axis] * size;
        if (!merges)
            walk.shape.dims[walk.shape.rank++] = 1;
        walk.shape.dims[walk.shape.rank - 1] *= size;
        for (int i = 0; i < input_count; i++)
            walk.strides[i].at[walk.shape.rank - 1] = strides[i].at[axis];
    }
    walk.shape.rank = HS_MAX(walk.shape.rank, 1);
    for (int i = 0; i < input_count; i++)
        walk.strides[i].offset = strides[i].offset;
    return walk;
}

hs_walk_cursor hs_walk_cursor_at(const hs_walk *walk, size_t index)
{
    hs_walk_cursor cursor = {0};

    for (int i = 0; i < walk->input_count; i++)
        cursor.offsets[i] = walk->strides[i].offset;
    for (int axis = walk->shape.rank - 1; index > 0; axis--) {
        cursor.at[axis] = (int64_t)(index % (size_t)walk->shape.dims[axis]);
        index /= (size_t)walk->shape.dims[axis];
        for (int i = 0; i < walk->input_count; i++)
            cursor.offsets[i] += cursor.at[axis] * walk->strides[i].at[axis];
    }
    return cursor;
}
