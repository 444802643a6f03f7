#include "engine/ops/blend.h"

#include <math.h>

#include "engine/ops/axes.h"

double hs_filter_weight(hs_interpolation filter, double a, double distance)
{
    const double x = fabs(distance);

    if (filter == HS_LINEAR)
        return x < 1 ? 1 - x : 0;
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

hs_status hs_gives_taps(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = HS_I64;
    return HS_OK;
}

static hs_status blend_infer(const hs_call *call, hs_error *err)
{
    const hs_tensor *indices = &call->in[1];

    HS_TRY(hs_infer_along_axis(call, err));
    if (indices->dtype != HS_I64 || indices->shape.rank != 2 ||
        !hs_shape_equal(&indices->shape, &call->in[2].shape))
        return hs_fail(err, HS_INVALID,
                       "the indices must be an INT64 matrix, and the weights have its shape");
    call->out[0].shape.dims[hs_call_axis(call)] = indices->shape.dims[0];
    return HS_OK;
}

static void blend_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const hs_fibers fibers = hs_fibers_along(&x->shape, hs_call_axis(call));
    const int64_t *indices = call->in[1].data;
    const size_t count = (size_t)call->in[1].shape.dims[0], taps = (size_t)call->in[1].shape.dims[1];

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t slice = i / fibers.inner, first = slice % count * taps;
        const size_t start = slice / count * fibers.length * fibers.inner + i % fibers.inner;
        double sum = 0;

        for (size_t tap = first; tap < first + taps && hs_goes_on(call, tap); tap++)
            if (indices[tap] >= 0)
                sum += hs_load_real(x->dtype, call->in[2].data, tap) *
                       hs_load_real(x->dtype, x->data, start + (size_t)indices[tap] * fibers.inner);
        hs_store_real(x->dtype, call->out[0].data, i, sum);
    }
}

static double blend_terms(const hs_call *call)
{
    return (double)call->in[1].shape.dims[1];
}

static hs_status blend_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), blend_terms(call), blend_range);
}

const hs_op hs_op_blend = {
    .name = "Blend",
    .inputs = {.min = 3, .max = 3, .indexes = HS_BIT(1)},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .infer = blend_infer,
    .run = blend_run,
    .terms_per_element = blend_terms,
};
