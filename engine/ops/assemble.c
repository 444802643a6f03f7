#include "engine/ops/assemble.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"

/* Concat */

static hs_status concat_infer(const hs_call *call, hs_error *err)
{
    hs_shape *concatenated = &call->out[0].shape;

    HS_TRY(hs_infer_along_axis(call, err));

    const int axis = hs_call_axis(call);

    for (int i = 1; i < call->input_count; i++) {
        const hs_shape *piece = &call->in[i].shape;
        hs_shape others = *piece;

        others.dims[axis] = concatenated->dims[axis];
        if (!hs_shape_equal(&others, concatenated))
            return hs_fail(err, HS_INVALID, "cannot join %s and %s on axis %d",
                           hs_shape_text(&call->in[0].shape).text, hs_shape_text(piece).text, axis);
        if (__builtin_add_overflow(concatenated->dims[axis], piece->dims[axis], &concatenated->dims[axis]))
            return hs_fail(err, HS_INVALID, "the result is too large");
    }
    return HS_OK;
}

static void concat_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const int axis = hs_call_axis(call);
    const hs_fibers fibers = hs_fibers_along(&call->out[0].shape, axis);
    const size_t unit = fibers.inner * hs_dtype_size(call->out[0].dtype);
    char *to = (char *)call->out[0].data + begin * fibers.length * unit;

    (void)thread;
    for (size_t row = begin; row < end; row++) {
        for (int i = 0; i < call->input_count; i++) {
            const size_t bytes = (size_t)call->in[i].shape.dims[axis] * unit;

            if (bytes > 0)
                to = mempcpy(to, (const char *)call->in[i].data + row * bytes, bytes);
        }
    }
}

static hs_status concat_run(const hs_call *call, hs_error *err)
{
    const hs_fibers fibers = hs_fibers_along(&call->out[0].shape, hs_call_axis(call));

    (void)err;
    hs_parallel_for(&call->team, fibers.outer,
                    5.0 * call->input_count + 0.2 * (double)(fibers.length * fibers.inner), concat_range,
                    call);
    return HS_OK;
}

const hs_op hs_op_concat = {
    .name = "Concat",
    .traits = HS_OP_REARRANGES,
    .inputs = {.min = 1, .max = HS_VARIADIC},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .infer = concat_infer,
    .run = concat_run,
};

/* Pad */

static hs_status read_padding(const hs_call *call, hs_padding *out, hs_error *err)
{
    const hs_tensor *pads = &call->in[1];
    hs_ints axes = hs_first_axes(call->in[0].shape.rank);
    unsigned mask;

    *out = (hs_padding){0};
    if (hs_has_input(call, 3))
        HS_TRY(hs_read_ints(&call->in[3], "axes", &axes, err));
    HS_TRY(hs_resolve_axes(&axes, call->in[0].shape.rank, &mask, err));
    if (hs_shape_count(&pads->shape) != 2 * (size_t)axes.count)
        return hs_fail(err, HS_INVALID, "there are %zu pads for %d axes; each needs two",
                       hs_shape_count(&pads->shape), axes.count);
    for (int i = 0; i < 2 * axes.count; i++) {
        const int64_t pad = hs_load_int(pads->dtype, pads->data, (size_t)i);

        if (pad < INT32_MIN || pad > INT32_MAX)
            return hs_fail(err, HS_INVALID, "a pad of %" PRId64 " is too large", pad);
        (i < axes.count ? out->before : out->after)[axes.at[i % axes.count]] = pad;
    }
    return HS_OK;
}

/* What is left of an axis once negative pads have cropped it. */
static int64_t kept_length(const hs_shape *shape, const hs_padding *pads, int axis)
{
    return shape->dims[axis] + HS_MIN(pads->before[axis], 0) + HS_MIN(pads->after[axis], 0);
}

static hs_status pad_infer(const hs_call *call, hs_error *err)
{
    const hs_pad_attrs *attrs = call->attrs;
    const hs_shape *from = &call->in[0].shape;
    hs_shape *to = &call->out[0].shape;
    hs_padding pads;

    HS_TRY(read_padding(call, &pads, err));
    if (hs_has_input(call, 2) && hs_shape_count(&call->in[2].shape) != 1)
        return hs_fail(err, HS_INVALID, "the filler must be one element");
    *to = *from;
    for (int axis = 0; axis < from->rank; axis++) {
        to->dims[axis] += pads.before[axis] + pads.after[axis];
        if (attrs->mode != HS_PAD_CONSTANT && to->dims[axis] > 0 && kept_length(from, &pads, axis) <= 0)
            return hs_fail(err, HS_INVALID, "axis %d has nothing to repeat", axis);
    }
    return HS_OK;
}

hs_padding hs_call_padding(const hs_call *call)
{
    hs_error already_checked;
    hs_padding pads;

    read_padding(call, &pads, &already_checked);
    return pads;
}

int64_t hs_pad_source(const hs_call *call, const hs_padding *pads, int axis, int64_t at)
{
    const int64_t length = kept_length(&call->in[0].shape, pads, axis);
    const int64_t first = HS_MAX(-pads->before[axis], 0), period = HS_MAX(2 * length - 2, 1);

    at -= HS_MAX(pads->before[axis], 0);
    if (at >= 0 && at < length)
        return first + at;
    switch (((const hs_pad_attrs *)call->attrs)->mode) {
    case HS_PAD_EDGE:
        return at < 0 ? first : first + length - 1;
    case HS_PAD_REFLECT:
        at = imaxabs(at) % period;
        return first + (at < length ? at : period - at);
    case HS_PAD_WRAP:
        return first + (at % length + length) % length;
    default:
        return -1;
    }
}

/* The input row behind an output row, or NULL if it is all filler. */
static const char *pad_source_row(const hs_call *call, const hs_padding *pads, size_t row)
{
    const hs_tensor *x = &call->in[0];
    const int last = x->shape.rank - 1;
    size_t offset = 0, stride = (size_t)x->shape.dims[last] * hs_dtype_size(x->dtype);

    for (int axis = last - 1; axis >= 0; axis--) {
        const size_t size = (size_t)call->out[0].shape.dims[axis];
        const int64_t at = hs_pad_source(call, pads, axis, (int64_t)(row % size));

        if (at < 0)
            return NULL;
        offset += (size_t)at * stride;
        stride *= (size_t)x->shape.dims[axis];
        row /= size;
    }
    return (const char *)x->data + offset;
}

static void pad_range(const void *context, size_t begin, size_t end, int thread)
{
    static const uint64_t zero;
    const hs_call *call = context;
    const hs_tensor *y = &call->out[0];
    const void *filler = hs_has_input(call, 2) ? call->in[2].data : &zero;
    const int last = y->shape.rank - 1;
    const int64_t width = y->shape.dims[last], size = (int64_t)hs_dtype_size(y->dtype);
    const hs_padding pads = hs_call_padding(call);

    (void)thread;
    for (size_t row = begin; row < end; row++) {
        const char *from = pad_source_row(call, &pads, row);
        char *to = (char *)y->data + (int64_t)row * width * size;

        for (int64_t i = 0, run; i < width && hs_goes_on(call, (size_t)i); i += run) {
            const int64_t at = from ? hs_pad_source(call, &pads, last, i) : -1;

            run = at >= 0 && i == HS_MAX(pads.before[last], 0) ? kept_length(&call->in[0].shape, &pads, last)
                                                               : 1;
            memcpy(to + i * size, at >= 0 ? from + at * size : filler, (size_t)(run * size));
        }
    }
}

static hs_status pad_run(const hs_call *call, hs_error *err)
{
    const hs_tensor *y = &call->out[0];
    const int last = y->shape.rank - 1;

    (void)err;
    if (last >= 0)
        return hs_run_items(call, hs_span(&y->shape, 0, last), 4 + (double)y->shape.dims[last] / 8,
                            pad_range);
    memcpy(y->data, call->in[0].data, hs_tensor_bytes(y));
    return HS_OK;
}

static const char *pad_mode_name(int mode)
{
    return (const char *[]){"constant", "edge", "reflect", "wrap"}[mode];
}

const hs_op hs_op_pad = {
    .name = "Pad",
    .inputs = {.min = 2, .max = 4, .indexes = HS_BIT(1) | HS_BIT(3), .shape_tensors = HS_BIT(1) | HS_BIT(3)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_pad_attrs, {"mode", HS_ATTR_CHOICE, offsetof(hs_pad_attrs, mode), pad_mode_name}),
    .infer = pad_infer,
    .run = pad_run,
};

/* Trilu */

static hs_status trilu_infer(const hs_call *call, hs_error *err)
{
    if (call->in[0].shape.rank < 2)
        return hs_fail(err, HS_INVALID, "the input must have rank 2 or more");
    if (hs_has_input(call, 1) && hs_shape_count(&call->in[1].shape) != 1)
        return hs_fail(err, HS_INVALID, "the diagonal must be one number");
    return hs_infer_like_input(call, err);
}

static hs_status trilu_run(const hs_call *call, hs_error *err)
{
    const hs_tensor *x = &call->in[0];
    const bool upper = ((const hs_trilu_attrs *)call->attrs)->upper;
    const int last = x->shape.rank - 1;
    const int64_t rows = x->shape.dims[last - 1], columns = x->shape.dims[last];
    const int64_t given = hs_has_input(call, 1) ? hs_load_int(call->in[1].dtype, call->in[1].data, 0) : 0;
    const int64_t diagonal = HS_MAX(HS_MIN(given, columns), -rows), size = (int64_t)hs_dtype_size(x->dtype);
    char *y = memcpy(call->out[0].data, x->data, hs_tensor_bytes(x));

    (void)err;
    for (size_t row = 0, count = hs_span(&x->shape, 0, last); row < count && hs_goes_on(call, row);
         row++, y += columns * size) {
        const int64_t edge = HS_MAX(HS_MIN((int64_t)row % rows + diagonal + !upper, columns), 0);

        memset(upper ? y : y + edge * size, 0, (size_t)((upper ? edge : columns - edge) * size));
    }
    return HS_OK;
}

const hs_op hs_op_trilu = {
    .name = "Trilu",
    .inputs = {.min = 1, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_trilu_attrs, HS_ATTR(FLAG, hs_trilu_attrs, upper)),
    .infer = trilu_infer,
    .run = trilu_run,
};

/* Range */

static double integer_range_length(int64_t start, int64_t limit, int64_t step)
{
    if (step > 0 ? limit <= start : limit >= start)
        return 0;

    const uint64_t distance =
        step > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    const uint64_t length = (distance - 1) / (step > 0 ? (uint64_t)step : 0 - (uint64_t)step) + 1;

    return (double)length;
}

static hs_status range_infer(const hs_call *call, hs_error *err)
{
    const hs_dtype dtype = call->in[0].dtype;
    double real[3];
    int64_t whole[3];

    for (int i = 0; i < 3; i++) {
        if (hs_shape_count(&call->in[i].shape) != 1)
            return hs_fail(err, HS_INVALID, "input %d must be one number", i);
        real[i] = hs_load_real(dtype, call->in[i].data, 0);
        whole[i] = hs_load_int(dtype, call->in[i].data, 0);
    }
    if (real[2] == 0)
        return hs_fail(err, HS_INVALID, "the step is 0");

    const double length = hs_dtype_is_float(dtype) ? ceil((real[1] - real[0]) / real[2])
                                                   : integer_range_length(whole[0], whole[1], whole[2]);

    if (!(length < 0x1p53))
        return hs_fail(err, HS_INVALID, "the range from %g to %g by %g is too long", real[0], real[1],
                       real[2]);
    call->out[0].shape = (hs_shape){1, {(int64_t)fmax(length, 0)}};
    return HS_OK;
}

static void range_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_dtype dtype = call->out[0].dtype;
    const void *start = call->in[0].data, *step = call->in[2].data;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        if (hs_dtype_is_float(dtype))
            hs_store_real(dtype, call->out[0].data, i,
                          hs_load_real(dtype, start, 0) + (double)i * hs_load_real(dtype, step, 0));
        else
            hs_store_int(dtype, call->out[0].data, i,
                         (int64_t)((uint64_t)hs_load_int(dtype, start, 0) +
                                   i * (uint64_t)hs_load_int(dtype, step, 0)));
    }
}

static hs_status range_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 1, range_range);
}

const hs_op hs_op_range = {
    .name = "Range",
    .inputs = {.min = 3, .max = 3, .shape_tensors = HS_BIT(0) | HS_BIT(1) | HS_BIT(2)},
    .dtypes = HS_FLOATS | HS_BIT(HS_I16) | HS_INDEXES,
    .infer = range_infer,
    .run = range_run,
};
