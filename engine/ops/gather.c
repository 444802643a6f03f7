#include "engine/ops/gather.h"

#include <inttypes.h>
#include <string.h>

#include "engine/ops/axes.h"

hs_status hs_check_indices(const hs_call *call, int first_axis, size_t period, hs_error *err)
{
    const hs_tensor *indices = &call->in[1];

    for (size_t i = 0, count = hs_shape_count(&indices->shape); i < count; i++) {
        const int64_t index = hs_load_int(indices->dtype, indices->data, i);
        const int64_t size = call->in[0].shape.dims[first_axis + (period > 1 ? (int)(i % period) : 0)];

        /* The caller must not go on to use indices that have not been checked. */
        if (!hs_goes_on(call, i))
            return hs_fail(err, HS_CANCELLED, "the run was cancelled");
        if (index < -size || index >= size)
            return hs_fail(err, HS_INVALID,
                           "index %" PRId64 ", at element %zu, is out of range for an axis of size %" PRId64,
                           index, i, size);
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

static void copy_elements(const hs_call *call, size_t to, size_t from, size_t count)
{
    const size_t size = hs_dtype_size(call->in[0].dtype);

    memcpy((char *)call->out[0].data + to * size, (const char *)call->in[0].data + from * size, count * size);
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

static void gather_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    const size_t count = hs_shape_count(&call->in[1].shape);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t from =
            i / count * fibers.length + hs_checked_index(&call->in[1], i % count, fibers.length);

        copy_elements(call, i * fibers.inner, from * fibers.inner, fibers.inner);
    }
}

static hs_status gather_run(const hs_call *call, hs_error *err)
{
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    HS_TRY(hs_gather_check_indices(call, err));
    return hs_run_items(call, fibers.outer * hs_shape_count(&call->in[1].shape),
                        1 + (double)fibers.inner / 32, gather_range);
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

static void gather_elements_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    hs_strides strides = hs_dense_strides(&call->in[0].shape);

    (void)thread;
    strides.at[hs_call_axis(call)] = 0;
    for (size_t i = begin; i < end; i++)
        copy_elements(call, i,
                      hs_locate(i, &call->in[1].shape, &strides) +
                          hs_checked_index(&call->in[1], i, fibers.length) * fibers.inner,
                      1);
}

static hs_status gather_elements_run(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_gather_check_indices(call, err));
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 1, gather_elements_range);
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

static hs_status gather_nd_run(const hs_call *call, hs_error *err)
{
    const int first = (int)((const hs_gather_nd_attrs *)call->attrs)->batch_dims;
    const hs_shape *data = &call->in[0].shape, *indices = &call->in[1].shape;
    const size_t depth = (size_t)indices->dims[indices->rank - 1];
    const size_t per_batch = hs_span(indices, first, indices->rank - 1);
    const size_t slice = hs_span(data, first + (int)depth, data->rank);

    HS_TRY(hs_check_indices(call, first, depth, err));
    for (size_t i = 0, count = hs_span(indices, 0, indices->rank - 1); i < count && hs_goes_on(call, i);
         i++) {
        size_t from = i / per_batch;

        for (size_t k = 0; k < depth; k++) {
            const size_t size = (size_t)data->dims[(size_t)first + k];

            from = from * size + hs_checked_index(&call->in[1], i * depth + k, size);
        }
        copy_elements(call, i * slice, from * slice, slice);
    }
    return HS_OK;
}

const hs_op hs_op_gather_nd = {
    .name = "GatherND",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_gather_nd_attrs, HS_ATTR(INT, hs_gather_nd_attrs, batch_dims)),
    .infer = gather_nd_infer,
    .run = gather_nd_run,
};
