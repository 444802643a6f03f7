#include "engine/kernels/walk.h"

#include "engine/kernels/isa.h"
#include "engine/ops/move.h"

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

/* The strides count elements. */
static inline __attribute__((always_inline)) void pick(char *to, size_t to_stride, const char *from,
                                                       ptrdiff_t stride, size_t count, const size_t size)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        hs_move(to + i * size * to_stride, from + (ptrdiff_t)(i * size) * stride, size);
}

void hs_walk_copy(const hs_walk *walk, int input, const hs_isa *isa, const void *from, size_t count,
                  size_t size, void *to)
{
    const int last = walk->shape.rank - 1;
    const size_t width = HS_MIN((size_t)walk->shape.dims[last], count),
                 rows = count > width ? count / width : 1;
    const ptrdiff_t stride = walk->strides[input].at[last];
    const ptrdiff_t row_stride = rows > 1 ? walk->strides[input].at[last - 1] : 0;
    const char *x = from;
    char *y = to;

    if (stride == 0 && row_stride == 0) {
        isa->map->fill[size](count, &from, to);
    } else if (stride == 1) {
        for (size_t row = 0; row < rows; row++)
            hs_move(y + row * width * size, x + (ptrdiff_t)(row * size) * row_stride, width * size);
    } else if (width < 8 && rows > width) {
        for (size_t at = 0, most = HS_WALK_PIECE; at < rows; at += most)
            for (size_t i = 0; i < width; i++)
                HS_WITH_SIZE(bytes, size,
                             pick(y + (at * width + i) * bytes, width,
                                  x + ((ptrdiff_t)at * row_stride + (ptrdiff_t)i * stride) * (ptrdiff_t)bytes,
                                  row_stride, HS_MIN(rows - at, most), bytes));
    } else {
        for (size_t row = 0; row < rows; row++, y += width * size) {
            const void *source = x + (ptrdiff_t)(row * size) * row_stride;

            if (stride == 0)
                isa->map->fill[size](width, &source, y);
            else
                HS_WITH_SIZE(bytes, size, pick(y, 1, source, stride, width, bytes));
        }
    }
}
