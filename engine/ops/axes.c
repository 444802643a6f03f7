#include "engine/ops/axes.h"

#include <inttypes.h>
#include <string.h>

hs_status hs_check_axis(int64_t axis, int rank, hs_error *err)
{
    if (axis < -rank || axis >= rank)
        return hs_fail(err, HS_INVALID, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return HS_OK;
}

hs_status hs_check_rank(int64_t rank, hs_error *err)
{
    if (rank > HS_MAX_RANK)
        return hs_fail(err, HS_UNSUPPORTED, "rank %" PRId64 " is above the limit of %d", rank, HS_MAX_RANK);
    return HS_OK;
}

hs_status hs_read_ints(const hs_tensor *tensor, const char *what, hs_ints *out, hs_error *err)
{
    const size_t count = tensor->dtype ? hs_shape_count(&tensor->shape) : 0;

    if (tensor->shape.rank > 1)
        return hs_fail(err, HS_INVALID, "%s must be a vector, but has shape %s", what,
                       hs_shape_text(&tensor->shape).text);
    if (count > HS_MAX_RANK)
        return hs_fail(err, HS_UNSUPPORTED, "%s has %zu entries, but the highest rank is %d", what, count,
                       HS_MAX_RANK);
    *out = (hs_ints){.count = (int)count};
    for (size_t i = 0; i < count; i++)
        out->at[i] = hs_load_int(tensor->dtype, tensor->data, i);
    return HS_OK;
}

hs_status hs_resolve_axes(hs_ints *axes, int rank, unsigned *out_mask, hs_error *err)
{
    *out_mask = 0;
    for (int i = 0; i < axes->count; i++) {
        HS_TRY(hs_check_axis(axes->at[i], rank, err));
        axes->at[i] = hs_axis(axes->at[i], rank);
        if (*out_mask & HS_BIT(axes->at[i]))
            return hs_fail(err, HS_INVALID, "axis %" PRId64 " is given twice", axes->at[i]);
        *out_mask |= HS_BIT(axes->at[i]);
    }
    return HS_OK;
}

hs_ints hs_first_axes(int count)
{
    hs_ints axes = {.count = count};

    for (int i = 0; i < count; i++)
        axes.at[i] = i;
    return axes;
}

bool hs_ints_equal(const hs_ints *a, const hs_ints *b)
{
    return a->count == b->count && memcmp(a->at, b->at, (size_t)a->count * sizeof *a->at) == 0;
}

size_t hs_span(const hs_shape *shape, int first, int end)
{
    size_t count = 1;

    for (int axis = first; axis < end; axis++)
        count *= (size_t)shape->dims[axis];
    return count;
}

hs_fibers hs_fibers_along(const hs_shape *shape, int axis)
{
    return (hs_fibers){.outer = hs_span(shape, 0, axis),
                       .length = (size_t)shape->dims[axis],
                       .inner = hs_span(shape, axis + 1, shape->rank)};
}

hs_strides hs_dense_strides(const hs_shape *shape)
{
    hs_strides strides = {0};
    ptrdiff_t stride = 1;

    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides.at[axis] = stride;
        stride *= shape->dims[axis];
    }
    return strides;
}

hs_strides hs_broadcast_strides(const hs_shape *shape, const hs_shape *target)
{
    const hs_strides dense = hs_dense_strides(shape);
    hs_strides strides = {0};

    for (int axis = 0; axis < shape->rank; axis++)
        strides.at[axis + target->rank - shape->rank] = shape->dims[axis] == 1 ? 0 : dense.at[axis];
    return strides;
}

hs_status hs_broadcast(hs_shape *result, const hs_shape *shape, hs_error *err)
{
    hs_shape grown = {.rank = HS_MAX(result->rank, shape->rank)};

    for (int back = 1; back <= grown.rank; back++) {
        const int64_t a = back <= result->rank ? result->dims[result->rank - back] : 1;
        const int64_t b = back <= shape->rank ? shape->dims[shape->rank - back] : 1;

        if (a != b && a != 1 && b != 1)
            return hs_fail(err, HS_INVALID, "shapes %s and %s cannot be broadcast together",
                           hs_shape_text(result).text, hs_shape_text(shape).text);
        grown.dims[grown.rank - back] = a == 1 ? b : a;
    }
    *result = grown;
    return HS_OK;
}

size_t hs_locate(size_t index, const hs_shape *shape, const hs_strides *strides)
{
    ptrdiff_t offset = strides->offset;

    for (int axis = shape->rank - 1; index > 0; axis--) {
        offset += (ptrdiff_t)(index % (size_t)shape->dims[axis]) * strides->at[axis];
        index /= (size_t)shape->dims[axis];
    }
    return (size_t)offset;
}

hs_status hs_gives_int64(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[call->output_count - 1].dtype = HS_I64;
    return HS_OK;
}

hs_status hs_gives_bool(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[call->output_count - 1].dtype = HS_BOOL;
    return HS_OK;
}

hs_status hs_infer_like_input(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].shape = call->in[0].shape;
    return HS_OK;
}

hs_status hs_infer_along_axis(const hs_call *call, hs_error *err)
{
    call->out[0].shape = call->in[0].shape;
    return hs_check_axis(*(const int64_t *)call->attrs, call->in[0].shape.rank, err);
}

hs_status hs_infer_broadcast(const hs_call *call, hs_error *err)
{
    call->out[0].shape = call->in[0].shape;
    for (int i = 1; i < call->input_count; i++)
        HS_TRY(hs_broadcast(&call->out[0].shape, &call->in[i].shape, err));
    return HS_OK;
}

hs_status hs_run_items(const hs_call *call, size_t count, double elements_each, hs_range_fn *fn)
{
    const double ns_per_element = 10;

    hs_parallel_for(&call->team, count, elements_each * ns_per_element, fn, call);
    return HS_OK;
}
