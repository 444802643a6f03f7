#include "engine/ops/scatter.h"

#include <inttypes.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/gather.h"

static void apply_updates(const hs_call *call, size_t to, size_t from, size_t count)
{
    const hs_scatter_attrs *attrs = call->attrs;
    const hs_tensor *updates = &call->in[2], *y = &call->out[0];
    const size_t size = hs_dtype_size(y->dtype);

    if (!attrs->combines)
        memcpy((char *)y->data + to * size, (const char *)updates->data + from * size, count * size);
    for (size_t i = 0; attrs->combines && i < count; i++)
        hs_binary_store(attrs->by, y, to + i, updates, from + i, y, to + i);
}

/* On one thread, since indices may repeat. */
static hs_status scatter(const hs_call *call, size_t count, double elements_each, hs_range_fn *fn)
{
    hs_call alone = *call;

    alone.team.threads = 1;
    memcpy(call->out[0].data, call->in[0].data, hs_tensor_bytes(&call->in[0]));
    return hs_run_items(&alone, count, elements_each, fn);
}

static hs_status check_updates(const hs_call *call, const hs_shape *expected, hs_error *err)
{
    call->out[0].shape = call->in[0].shape;
    if (!hs_shape_equal(&call->in[2].shape, expected))
        return hs_fail(err, HS_INVALID, "the updates have shape %s, but the indices pick %s",
                       hs_shape_text(&call->in[2].shape).text, hs_shape_text(expected).text);
    return HS_OK;
}

static const char *binary_name(int kind)
{
    return hs_binary_ops[kind].name;
}

static const hs_attr scatter_attrs[] = {
    HS_ATTR(INT, hs_scatter_attrs, axis),
    HS_ATTR(FLAG, hs_scatter_attrs, combines),
    {"by", HS_ATTR_CHOICE, offsetof(hs_scatter_attrs, by), binary_name},
    {0},
};

#define SCATTER                                                                                              \
    .inputs = {.min = 3, .max = 3, .indexes = HS_BIT(1)}, .dtypes = HS_ANY_DTYPE,                            \
    .attrs_size = sizeof(hs_scatter_attrs), .attrs = scatter_attrs

/* ScatterElements */

static hs_status elements_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_op_gather_elements.infer(call, err));
    return check_updates(call, &call->in[1].shape, err);
}

static void elements_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    hs_strides strides = hs_dense_strides(&call->in[0].shape);

    (void)thread;
    strides.at[hs_call_axis(call)] = 0;
    for (size_t i = begin; i < end; i++)
        apply_updates(call,
                      hs_locate(i, &call->in[1].shape, &strides) +
                          hs_checked_index(&call->in[1], i, fibers.length) * fibers.inner,
                      i, 1);
}

static hs_status elements_run(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_gather_check_indices(call, err));
    return scatter(call, hs_shape_count(&call->in[1].shape), 2, elements_range);
}

const hs_op hs_op_scatter_elements = {
    .name = "ScatterElements", SCATTER, .infer = elements_infer, .run = elements_run};

/* ScatterND */

static hs_status nd_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *data = &call->in[0].shape, *indices = &call->in[1].shape;
    hs_shape picked = *indices;

    if (indices->rank == 0 || indices->dims[indices->rank - 1] > data->rank)
        return hs_fail(err, HS_INVALID, "indices of shape %s do not fit data of shape %s",
                       hs_shape_text(indices).text, hs_shape_text(data).text);

    const int depth = (int)indices->dims[--picked.rank];

    HS_TRY(hs_check_rank(picked.rank + data->rank - depth, err));
    for (int axis = depth; axis < data->rank; axis++)
        picked.dims[picked.rank++] = data->dims[axis];
    return check_updates(call, &picked, err);
}

static int nd_depth(const hs_call *call)
{
    return (int)call->in[1].shape.dims[call->in[1].shape.rank - 1];
}

static size_t nd_slice(const hs_call *call)
{
    return hs_span(&call->in[0].shape, nd_depth(call), call->in[0].shape.rank);
}

static void nd_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const size_t depth = (size_t)nd_depth(call), slice = nd_slice(call);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t to = 0;

        for (size_t k = 0; k < depth; k++) {
            const size_t size = (size_t)call->in[0].shape.dims[k];

            to = to * size + hs_checked_index(&call->in[1], i * depth + k, size);
        }
        apply_updates(call, to * slice, i * slice, slice);
    }
}

static hs_status nd_run(const hs_call *call, hs_error *err)
{
    const hs_shape *indices = &call->in[1].shape;

    HS_TRY(hs_check_indices(call, 0, (size_t)nd_depth(call), err));
    return scatter(call, hs_span(indices, 0, indices->rank - 1), (double)nd_slice(call), nd_range);
}

const hs_op hs_op_scatter_nd = {.name = "ScatterND", SCATTER, .infer = nd_infer, .run = nd_run};

/* WriteCache */

static hs_status cache_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *cache = &call->in[0].shape, *updates = &call->in[2].shape;
    hs_shape expected = *cache;

    HS_TRY(hs_infer_along_axis(call, err));

    const int axis = hs_call_axis(call);

    if (axis == 0)
        return hs_fail(err, HS_INVALID, "the axis is 0, which is the batch's");
    if (!hs_shape_equal(&call->in[1].shape, &(hs_shape){1, {cache->dims[0]}}))
        return hs_fail(err, HS_INVALID, "indices of shape %s do not fit a cache of shape %s",
                       hs_shape_text(&call->in[1].shape).text, hs_shape_text(cache).text);
    if (updates->rank == cache->rank)
        expected.dims[axis] = HS_MIN(updates->dims[axis], cache->dims[axis]);
    if (!hs_shape_equal(updates, &expected))
        return hs_fail(err, HS_INVALID, "updates of shape %s do not fit a cache of shape %s along axis %d",
                       hs_shape_text(updates).text, hs_shape_text(cache).text, axis);
    return HS_OK;
}

static int64_t cache_start(const hs_call *call, size_t batch)
{
    return hs_load_int(call->in[1].dtype, call->in[1].data, batch);
}

static void cache_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers to = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    const size_t steps = (size_t)call->in[2].shape.dims[hs_call_axis(call)];
    const size_t per_batch = hs_span(&call->in[0].shape, 1, hs_call_axis(call));
    const size_t bytes = to.inner * hs_dtype_size(call->in[0].dtype);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t outer = i / steps,
                     at = ((size_t)cache_start(call, outer / per_batch) + i % steps) % to.length;

        memcpy((char *)call->out[0].data + (outer * to.length + at) * bytes,
               (const char *)call->in[2].data + i * bytes, bytes);
    }
}

static hs_status cache_run(const hs_call *call, hs_error *err)
{
    const hs_fibers from = hs_fibers_along(&call->in[2].shape, hs_call_axis(call));
    const int64_t *dims = call->in[0].shape.dims, length = dims[hs_call_axis(call)];
    const bool wraps = ((const hs_write_cache_attrs *)call->attrs)->wraps;

    for (size_t batch = 0; batch < (size_t)dims[0]; batch++) {
        const int64_t start = cache_start(call, batch);

        if (start < 0 || (!wraps && start > length - (int64_t)from.length))
            return hs_fail(err, HS_INVALID,
                           "%zu updates from index %" PRId64
                           ", in batch %zu, are out of range for a cache of length %" PRId64,
                           from.length, start, batch, length);
    }
    return scatter(call, from.outer * from.length, 1 + (double)from.inner / 32, cache_range);
}

const hs_op hs_op_write_cache = {
    .name = "WriteCache",
    .inputs = {.min = 3, .max = 3, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_write_cache_attrs, HS_ATTR(INT, hs_write_cache_attrs, axis),
             HS_ATTR(FLAG, hs_write_cache_attrs, wraps)),
    .infer = cache_infer,
    .run = cache_run,
};
