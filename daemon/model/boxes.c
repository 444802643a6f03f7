#include "daemon/model/boxes.h"

#include <string.h>

#include "api/base/tensor_list.h"

bool hs_box_fits(hs_corner corner, const hs_shape *box)
{
    const hs_shape *whole = &corner.tensor->shape;

    for (int axis = 0; axis < HS_MIN(box->rank, whole->rank); axis++)
        if (box->dims[axis] > whole->dims[axis] - (axis == corner.axis ? corner.offset : 0))
            return false;
    return box->rank == whole->rank;
}

/* Where a corner's data starts, and the bytes between neighbours on each axis. */
struct layout {
    char *start;
    size_t strides[HS_MAX_RANK];
};

static struct layout lay_out(hs_corner corner)
{
    const hs_tensor *tensor = corner.tensor;
    struct layout layout = {.start = tensor->data};
    size_t stride = hs_dtype_size(tensor->dtype);

    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        layout.strides[axis] = stride;
        layout.start += axis == corner.axis ? stride * (size_t)corner.offset : 0;
        stride *= (size_t)tensor->shape.dims[axis];
    }
    return layout;
}

void hs_box_copy(hs_corner to, hs_corner from, const hs_shape *box)
{
    if (hs_shape_count(box) == 0)
        return;

    const struct layout target = lay_out(to), source = lay_out(from);
    size_t run_bytes = hs_dtype_size(to.tensor->dtype);
    hs_shape runs = *box;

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
