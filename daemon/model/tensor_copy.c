#include "daemon/model/tensor_copy.h"

#include <string.h>

#include "api/base/tensor_list.h"

bool hs_slice_fits(hs_slice_start start, const hs_shape *slice)
{
    const hs_shape *whole = &start.tensor->shape;

    for (int axis = 0; axis < HS_MIN(slice->rank, whole->rank); axis++)
        if (slice->dims[axis] > whole->dims[axis] - (axis == start.axis ? start.offset : 0))
            return false;
    return slice->rank == whole->rank;
}

/* Where a slice's data starts, and the bytes between neighbours on each axis. */
struct layout {
    char *start;
    size_t strides[HS_MAX_RANK];
};

static struct layout lay_out(hs_slice_start start)
{
    const hs_tensor *tensor = start.tensor;
    struct layout layout = {.start = tensor->data};
    size_t stride = hs_dtype_size(tensor->dtype);

    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        layout.strides[axis] = stride;
        layout.start += axis == start.axis ? stride * (size_t)start.offset : 0;
        stride *= (size_t)tensor->shape.dims[axis];
    }
    return layout;
}

void hs_slice_copy(hs_slice_start to, hs_slice_start from, const hs_shape *slice)
{
    if (hs_shape_count(slice) == 0)
        return;

    const struct layout target = lay_out(to), source = lay_out(from);
    size_t run_bytes = hs_dtype_size(to.tensor->dtype);
    hs_shape runs = *slice;

    /* The last axes are copied as one run, for as long as both sides are dense. */
    while (runs.rank > 0 && target.strides[runs.rank - 1] == run_bytes &&
           source.strides[runs.rank - 1] == run_bytes)
        run_bytes *= (size_t)runs.dims[--runs.rank];
    for (size_t run = 0, count = hs_shape_count(&runs); run < count; run++) {
        size_t rest = run, target_at = 0, source_at = 0;

        for (int axis = runs.rank - 1; axis >= 0; rest /= (size_t)runs.dims[axis--]) {
            target_at += rest % (size_t)runs.dims[axis] * target.strides[axis];
            source_at += rest % (size_t)runs.dims[axis] * source.strides[axis];
        }
        memcpy(target.start + target_at, source.start + source_at, run_bytes);
    }
}

/* Repeats the first `done` bytes, doubling them each time. */
static void repeat(char *data, size_t done, size_t bytes)
{
    for (; done < bytes; done += HS_MIN(done, bytes - done))
        memcpy(data + done, data, HS_MIN(done, bytes - done));
}

void hs_tile(const hs_tensor *to, const hs_tensor *pattern)
{
    const size_t bytes = hs_tensor_bytes(to);

    if (bytes == 0)
        return;
    if (to->shape.rank == 0) {
        memcpy(to->data, pattern->data, bytes);
        return;
    }

    const bool has_axis = pattern->shape.rank == to->shape.rank;
    const size_t rows = (size_t)to->shape.dims[0],
                 period = has_axis ? HS_MIN((size_t)pattern->shape.dims[0], rows) : 1;

    for (size_t i = 0; i < period; i++) {
        const hs_tensor row = hs_tensor_row(to, i), part = has_axis ? hs_tensor_row(pattern, i) : *pattern;

        hs_tile(&row, &part);
    }

    const hs_tensor first = hs_tensor_row(to, 0);

    repeat(to->data, period * hs_tensor_bytes(&first), bytes);
}
