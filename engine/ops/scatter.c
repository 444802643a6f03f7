#include "engine/ops/scatter.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/move.h"

/* Applies `count` slices of the updates, from `first` on, to the slices of the output that `places` names. */
typedef void update_fn(const hs_call *call, size_t first, size_t count, size_t slice, const size_t *places);

static void replace(const hs_call *call, size_t first, size_t count, size_t slice, const size_t *places)
{
    const size_t slice_bytes = slice * hs_dtype_size(call->out[0].dtype);
    const char *updates = (const char *)call->in[2].data + first * slice_bytes;
    char *y = call->out[0].data;

    HS_WITH_SIZE(bytes, slice_bytes,
                 for (size_t i = 0; i < count; i++)
                     hs_move(y + places[i] * bytes, updates + i * bytes, bytes));
}

static void combine_any(const hs_call *call, size_t first, size_t count, size_t slice, const size_t *places)
{
    const hs_binary by = ((const hs_scatter_attrs *)call->attrs)->by;
    const hs_tensor *y = &call->out[0];

    for (size_t i = 0, from = first * slice; i < count; i++)
        for (size_t to = places[i] * slice; to < (places[i] + 1) * slice && hs_goes_on(call, from); to++)
            hs_binary_store(by, y, to, &call->in[2], from++, y, to);
}

/* The same for one type, and a formula of what is there, `a`, and the update, `b`. */
#define COMBINE(name, type, formula)                                                                         \
    static void name(const hs_call *call, size_t first, size_t count, size_t slice, const size_t *places)    \
    {                                                                                                        \
        typedef type element;                                                                                \
        const element *updates = (const element *)call->in[2].data + first * slice;                          \
        element *y = call->out[0].data;                                                                      \
                                                                                                             \
        for (size_t i = 0; i < count && slice == 1; i++) {                                                   \
            const element a = y[places[i]], b = updates[i];                                                  \
                                                                                                             \
            y[places[i]] = formula;                                                                          \
        }                                                                                                    \
        for (size_t i = 0; i < count && slice > 1; i++, updates += slice) {                                  \
            element *row = y + places[i] * slice;                                                            \
                                                                                                             \
            _Pragma("omp simd") for (size_t k = 0; k < slice; k++)                                           \
            {                                                                                                \
                const element a = row[k], b = updates[k];                                                    \
                                                                                                             \
                row[k] = formula;                                                                            \
            }                                                                                                \
        }                                                                                                    \
    }

COMBINE(add_f32, float, (a + b))
COMBINE(multiply_f32, float, (a * b))
COMBINE(max_f32, float, (isnan(a) ? a : HS_MAX(a, b)))
COMBINE(min_f32, float, (isnan(a) ? a : HS_MIN(a, b)))
COMBINE(add_f64, double, (a + b))
COMBINE(add_32, uint32_t, (a + b))
COMBINE(add_64, uint64_t, (a + b))
COMBINE(max_i64, int64_t, HS_MAX(a, b))
COMBINE(min_i64, int64_t, HS_MIN(a, b))

static update_fn *choose_update(const hs_call *call)
{
    static update_fn *const loops[HS_MINIMUM + 1][HS_DTYPE_COUNT] = {
        [HS_ADD] = {[HS_F32] = add_f32, [HS_F64] = add_f64, [HS_I32] = add_32, [HS_I64] = add_64},
        [HS_MUL] = {[HS_F32] = multiply_f32},
        [HS_MAXIMUM] = {[HS_F32] = max_f32, [HS_I64] = max_i64},
        [HS_MINIMUM] = {[HS_F32] = min_f32, [HS_I64] = min_i64}};
    const hs_scatter_attrs *attrs = call->attrs;

    if (!attrs->combines)
        return replace;
    return loops[attrs->by][call->out[0].dtype] ? loops[attrs->by][call->out[0].dtype] : combine_any;
}

static void copy_data(const hs_call *call)
{
    if (call->out[0].data != call->in[0].data)
        memcpy(call->out[0].data, call->in[0].data, hs_tensor_bytes(&call->in[0]));
}

/* On one thread, since indices may repeat. */
static hs_status scatter(const hs_call *call, hs_slice_finder *find, size_t slice)
{
    const size_t polled_elements = 1 << 20, total = hs_shape_count(&call->in[2].shape) / slice;
    const size_t most = HS_MIN(polled_elements / slice + 1, HS_FOUND_AT_ONCE);
    update_fn *update = choose_update(call);
    size_t places[HS_FOUND_AT_ONCE];

    copy_data(call);
    for (size_t at = 0; at < total && !hs_team_cancelled(&call->team); at += most) {
        find(call, at, HS_MIN(total - at, most), places);
        update(call, at, HS_MIN(total - at, most), slice, places);
    }
    return HS_OK;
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

static hs_status elements_run(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_gather_check_indices(call, err));
    return scatter(call, hs_find_elements, 1);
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

static hs_status nd_run(const hs_call *call, hs_error *err)
{
    const hs_shape *data = &call->in[0].shape, *indices = &call->in[1].shape;
    const int depth = (int)indices->dims[indices->rank - 1];

    HS_TRY(hs_check_indices(call, 0, (size_t)depth, err));
    return scatter(call, hs_find_by_coordinates, hs_span(data, depth, data->rank));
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
    copy_data(call);
    return hs_run_items(call, from.outer * from.length, 1 + (double)from.inner / 32, cache_range);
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
