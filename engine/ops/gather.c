#include "engine/ops/gather.h"

#include <inttypes.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/move.h"

/* Whether `count` indices, `period` apart, are from -size to size - 1. If one is not, a sum has its top bit
 * set. */
static bool are_within(const hs_tensor *indices, size_t first, size_t count, size_t period, uint64_t size)
{
    uint64_t signs = 0;

    if (indices->dtype == HS_I64 && period == 1) {
        const int64_t *wide = (const int64_t *)indices->data + first;

#pragma omp simd reduction(| : signs)
        for (size_t i = 0; i < count; i++)
            signs |= ((uint64_t)wide[i] + size) | (size - 1 - (uint64_t)wide[i]);
    } else {
        for (size_t i = 0; i < count; i++) {
            const uint64_t index = (uint64_t)hs_index_at(indices, first + i * period);

            signs |= (index + size) | (size - 1 - index);
        }
    }
    return signs >> 63 == 0;
}

hs_status hs_check_indices(const hs_call *call, int first_axis, size_t period, hs_error *err)
{
    const size_t block = 4096;
    const hs_tensor *indices = &call->in[1];
    const int64_t *sizes = call->in[0].shape.dims + first_axis;

    for (size_t at = 0, count = hs_shape_count(&indices->shape); at < count; at += block * period) {
        const size_t tuples = HS_MIN((count - at) / period, block);
        bool fit = true;

        /* The caller must not go on to use indices that have not been checked. */
        if (at > 0 && hs_team_cancelled(&call->team))
            return hs_fail(err, HS_CANCELLED, "the run was cancelled");
        for (size_t k = 0; k < period; k++)
            fit &= are_within(indices, at + k, tuples, period, (uint64_t)sizes[k]);
        for (size_t i = at; !fit; i++)
            if (!are_within(indices, i, 1, 1, (uint64_t)sizes[i % period]))
                return hs_fail(err, HS_INVALID,
                               "index %" PRId64
                               ", at element %zu, is out of range for an axis of size %" PRId64,
                               hs_index_at(indices, i), i, sizes[i % period]);
    }
    return HS_OK;
}

hs_status hs_gather_check_indices(const hs_call *call, hs_error *err)
{
    return hs_check_indices(call, hs_call_axis(call), 1, err);
}

static void append_dims(hs_shape *to, const hs_shape *from, int first, int end)
{
    for (int axis = first; axis < end; axis++)
        to->dims[to->rank++] = from->dims[axis];
}

/* The three gathers differ only in how they find their slices. */

typedef struct picking {
    const hs_call *call;
    hs_slice_finder *find;
    size_t bytes; /* of a slice */
} picking;

static void pick_range(const void *context, size_t begin, size_t end, int thread)
{
    const size_t ahead = 8;
    const picking *p = context;
    const char *x = p->call->in[0].data;
    size_t places[HS_FOUND_AT_ONCE];

    (void)thread;
    for (size_t count; begin < end; begin += count) {
        char *y = (char *)p->call->out[0].data + begin * p->bytes;

        count = HS_MIN(end - begin, HS_FOUND_AT_ONCE);
        p->find(p->call, begin, count, places);
        HS_WITH_SIZE(
            bytes, p->bytes, for (size_t i = 0; i < count; i++) {
                /* The rows of a large table are seldom in the cache. */
                if (bytes > 32 && i + ahead < count) {
                    __builtin_prefetch(x + places[i + ahead] * bytes);
                    __builtin_prefetch(x + places[i + ahead] * bytes + HS_MIN(bytes - 1, 64));
                }
                hs_move(y + i * bytes, x + places[i] * bytes, bytes);
            });
    }
}

static hs_status pick(const hs_call *call, hs_slice_finder *find, size_t slice)
{
    const picking p = {.call = call, .find = find, .bytes = slice * hs_dtype_size(call->in[0].dtype)};

    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape) / slice, 1 + 0.05 * (double)p.bytes,
                    pick_range, &p);
    return HS_OK;
}

/* places[i] = base + i * step + (index first + i) * stride */
static void place_run(const hs_tensor *given, size_t first, size_t count, size_t length, size_t base,
                      size_t step, size_t stride, size_t *places)
{
    const hs_tensor indices = {.dtype = given->dtype, .data = given->data};

    for (size_t i = 0; i < count; i++, base += step)
        places[i] = base + hs_checked_index(&indices, first + i, length) * stride;
}

/* Gather */

static hs_status gather_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *data = &call->in[0].shape, *indices = &call->in[1].shape;
    hs_shape *result = &call->out[0].shape;

    HS_TRY(hs_infer_along_axis(call, err));
    HS_TRY(hs_check_rank(data->rank - 1 + indices->rank, err));
    result->rank = hs_call_axis(call);
    append_dims(result, indices, 0, indices->rank);
    append_dims(result, data, hs_call_axis(call) + 1, data->rank);
    return HS_OK;
}

static void find_along_axis(const hs_call *call, size_t first, size_t count, size_t *places)
{
    const size_t each = hs_shape_count(&call->in[1].shape);
    const size_t length = (size_t)call->in[0].shape.dims[hs_call_axis(call)];

    for (size_t outer = first / each, at = first % each, run; count > 0; count -= run, outer++, at = 0) {
        run = HS_MIN(each - at, count);
        place_run(&call->in[1], at, run, length, outer * length, 0, 1, places);
        places += run;
    }
}

static hs_status gather_run(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_gather_check_indices(call, err));
    return pick(call, find_along_axis, hs_fibers_along(&call->in[0].shape, hs_call_axis(call)).inner);
}

const hs_op hs_op_gather = {
    .name = "Gather",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .infer = gather_infer,
    .run = gather_run,
};

/* GatherElements */

static hs_status gather_elements_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *data = &call->in[0].shape, *indices = &call->in[1].shape;
    bool fits = data->rank == indices->rank;

    HS_TRY(hs_infer_along_axis(call, err));
    for (int axis = 0; fits && axis < data->rank; axis++)
        fits = axis == hs_call_axis(call) || indices->dims[axis] <= data->dims[axis];
    if (!fits)
        return hs_fail(err, HS_INVALID, "indices of shape %s do not fit data of shape %s",
                       hs_shape_text(indices).text, hs_shape_text(data).text);
    call->out[0].shape = *indices;
    return HS_OK;
}

void hs_find_elements(const hs_call *call, size_t first, size_t count, size_t *places)
{
    const hs_shape *shape = &call->in[1].shape;
    const int axis = hs_call_axis(call), last = shape->rank - 1;
    const size_t width = (size_t)shape->dims[last], height = last > 0 ? (size_t)shape->dims[last - 1] : 1;
    hs_strides strides = hs_dense_strides(&call->in[0].shape);
    const size_t stride = (size_t)strides.at[axis], step = axis != last;
    size_t column = first % width, row = first / width % height;

    strides.at[axis] = 0;
    for (size_t base = hs_locate(first - column, shape, &strides), run;; places += run, column = 0) {
        run = HS_MIN(width - column, count);
        place_run(&call->in[1], first, run, (size_t)call->in[0].shape.dims[axis], base + column * step, step,
                  stride, places);
        first += run;
        count -= run;
        if (count == 0)
            return;
        row = row + 1 < height ? row + 1 : 0;
        base = row > 0 ? base + (size_t)strides.at[last - 1] : hs_locate(first, shape, &strides);
    }
}

static hs_status gather_elements_run(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_gather_check_indices(call, err));
    return pick(call, hs_find_elements, 1);
}

const hs_op hs_op_gather_elements = {
    .name = "GatherElements",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .infer = gather_elements_infer,
    .run = gather_elements_run,
};

/* GatherND */

static hs_status gather_nd_infer(const hs_call *call, hs_error *err)
{
    const int64_t batch_dims = ((const hs_gather_nd_attrs *)call->attrs)->batch_dims;
    const hs_shape *data = &call->in[0].shape, *indices = &call->in[1].shape;
    const int64_t depth = indices->rank > 0 ? indices->dims[indices->rank - 1] : 0;
    hs_shape *result = &call->out[0].shape;

    if (batch_dims < 0 || batch_dims >= indices->rank || depth < 1 || batch_dims + depth > data->rank ||
        memcmp(data->dims, indices->dims, (size_t)batch_dims * sizeof *data->dims) != 0)
        return hs_fail(err, HS_INVALID,
                       "indices of shape %s do not fit data of shape %s with %" PRId64 " batch dims",
                       hs_shape_text(indices).text, hs_shape_text(data).text, batch_dims);
    HS_TRY(hs_check_rank(indices->rank - 1 + data->rank - batch_dims - depth, err));
    result->rank = 0;
    append_dims(result, indices, 0, indices->rank - 1);
    append_dims(result, data, (int)(batch_dims + depth), data->rank);
    return HS_OK;
}

static int batch_dims_of(const hs_call *call)
{
    return call->op == &hs_op_gather_nd ? (int)((const hs_gather_nd_attrs *)call->attrs)->batch_dims : 0;
}

void hs_find_by_coordinates(const hs_call *call, size_t first, size_t count, size_t *places)
{
    const hs_tensor indices = call->in[1];
    const size_t depth = (size_t)indices.shape.dims[indices.shape.rank - 1];
    const size_t per_batch = hs_span(&indices.shape, batch_dims_of(call), indices.shape.rank - 1);

    for (size_t i = 0, batch = first / per_batch; i < count; batch++)
        for (const size_t end = HS_MIN((batch + 1) * per_batch - first, count); i < end; i++)
            places[i] = batch;
    for (size_t k = 0; k < depth; k++) {
        const size_t size = (size_t)call->in[0].shape.dims[(size_t)batch_dims_of(call) + k];

        for (size_t i = 0; i < count; i++)
            places[i] = places[i] * size + hs_checked_index(&indices, (first + i) * depth + k, size);
    }
}

static hs_status gather_nd_run(const hs_call *call, hs_error *err)
{
    const hs_shape *data = &call->in[0].shape, *indices = &call->in[1].shape;
    const int first = batch_dims_of(call), depth = (int)indices->dims[indices->rank - 1];

    HS_TRY(hs_check_indices(call, first, (size_t)depth, err));
    return pick(call, hs_find_by_coordinates, hs_span(data, first + depth, data->rank));
}

const hs_op hs_op_gather_nd = {
    .name = "GatherND",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_gather_nd_attrs, HS_ATTR(INT, hs_gather_nd_attrs, batch_dims)),
    .infer = gather_nd_infer,
    .run = gather_nd_run,
};
