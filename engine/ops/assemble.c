#include "engine/ops/assemble.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/move.h"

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

/* A row runs along the last axis that is padded, and all that follows that axis is one unit. */
typedef struct padded_rows {
    const hs_call *call;
    hs_padding pads;
    int axis;
    size_t unit;                  /* bytes */
    int64_t width, start, length; /* of an output row, and of the part that is copied as it is */
    int64_t margins[2][16];       /* the sources of the first units before and after that part */
    char filler[256];             /* repeated */
} padded_rows;

/* The input plane behind an output plane, or -1 if it is all filler. A plane is the rows along `axis`. */
static int64_t source_plane(const padded_rows *p, int axis, size_t plane)
{
    int64_t source = 0, stride = 1;

    while (--axis >= 0) {
        const size_t size = (size_t)p->call->out[0].shape.dims[axis];
        const int64_t at = hs_pad_source(p->call, &p->pads, axis, (int64_t)(plane % size));

        if (at < 0)
            return -1;
        source += at * stride;
        stride *= p->call->in[0].shape.dims[axis];
        plane /= size;
    }
    return source;
}

static inline void fill(const padded_rows *p, char *to, size_t bytes)
{
    for (size_t at = 0; at < bytes && hs_goes_on(p->call, at / sizeof p->filler); at += sizeof p->filler)
        hs_move(to + at, p->filler, HS_MIN(bytes - at, sizeof p->filler));
}

static inline void repeat_units(const padded_rows *p, int side, const char *from, char *to)
{
    const int64_t first = side ? p->start + p->length : 0, count = side ? p->width - first : p->start;
    const size_t unit = p->unit;

    for (int64_t i = 0; i < count && hs_goes_on(p->call, (size_t)i); i++) {
        const int64_t at = i < (int64_t)HS_COUNT_OF(p->margins[0])
                               ? p->margins[side][i]
                               : hs_pad_source(p->call, &p->pads, p->axis, first + i);

        hs_move(to + (size_t)(first + i) * unit, from + (size_t)at * unit, unit);
    }
}

static inline void pad_row(const padded_rows *p, const char *from, char *to)
{
    const size_t before = (size_t)p->start * p->unit, kept = (size_t)p->length * p->unit;

    if (kept > 0)
        hs_move(to + before, from + (size_t)HS_MAX(-p->pads.before[p->axis], 0) * p->unit, kept);
    if (((const hs_pad_attrs *)p->call->attrs)->mode == HS_PAD_CONSTANT) {
        fill(p, to, before);
        fill(p, to + before + kept, (size_t)p->width * p->unit - before - kept);
    } else {
        repeat_units(p, 0, from, to);
        repeat_units(p, 1, from, to);
    }
}

static void pad_range(const void *context, size_t begin, size_t end, int thread)
{
    const padded_rows *p = context;
    const hs_tensor *x = &p->call->in[0], *y = &p->call->out[0];
    const int down = p->axis - 1;
    const size_t height = down < 0 ? 1 : (size_t)y->shape.dims[down], y_bytes = (size_t)p->width * p->unit;
    const int64_t x_height = down < 0 ? 1 : x->shape.dims[down];
    const size_t x_bytes = (size_t)x->shape.dims[p->axis] * p->unit;

    (void)thread;
    while (begin < end) {
        const int64_t plane = source_plane(p, down, begin / height);

        for (size_t row = begin % height; row < height && begin < end; row++, begin++) {
            const int64_t at = x_height == (int64_t)height && (down < 0 || p->pads.before[down] == 0)
                                   ? (int64_t)row
                                   : hs_pad_source(p->call, &p->pads, down, (int64_t)row);
            char *to = (char *)y->data + begin * y_bytes;

            if (plane < 0 || at < 0)
                fill(p, to, y_bytes);
            else
                pad_row(p, (const char *)x->data + (size_t)(plane * x_height + at) * x_bytes, to);
        }
    }
}

static hs_status pad_run(const hs_call *call, hs_error *err)
{
    const hs_tensor *y = &call->out[0];
    const size_t size = hs_dtype_size(y->dtype);
    padded_rows p = {.call = call, .pads = hs_call_padding(call), .axis = y->shape.rank - 1};

    (void)err;
    while (p.axis >= 0 && p.pads.before[p.axis] == 0 && p.pads.after[p.axis] == 0)
        p.axis--;
    if (p.axis < 0) {
        memcpy(y->data, call->in[0].data, hs_tensor_bytes(y));
        return HS_OK;
    }
    p.unit = hs_span(&y->shape, p.axis + 1, y->shape.rank) * size;
    p.width = y->shape.dims[p.axis];
    p.start = HS_MIN(HS_MAX(p.pads.before[p.axis], 0), p.width);
    p.length = HS_MAX(kept_length(&call->in[0].shape, &p.pads, p.axis), 0);
    for (int64_t i = 0; i < (int64_t)HS_COUNT_OF(p.margins[0]); i++) {
        p.margins[0][i] = hs_pad_source(call, &p.pads, p.axis, i);
        p.margins[1][i] = hs_pad_source(call, &p.pads, p.axis, p.start + p.length + i);
    }
    for (size_t at = 0; hs_has_input(call, 2) && at < sizeof p.filler; at += size)
        hs_move(p.filler + at, call->in[2].data, size);
    hs_parallel_for(&call->team, hs_span(&y->shape, 0, p.axis),
                    10 + 0.05 * (double)((size_t)p.width * p.unit), pad_range, &p);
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
    const void *first = call->in[0].data, *second = call->in[2].data;
    const double start = hs_load_real(dtype, first, 0), step = hs_load_real(dtype, second, 0);
    const uint64_t whole_start = (uint64_t)hs_load_int(dtype, first, 0),
                   whole_step = (uint64_t)hs_load_int(dtype, second, 0);
    void *y = call->out[0].data;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        if (dtype == HS_I64)
            ((uint64_t *)y)[i] = whole_start + i * whole_step;
        else if (dtype == HS_F32)
            ((float *)y)[i] = (float)(start + (double)i * step);
        else if (dtype == HS_I32)
            ((uint32_t *)y)[i] = (uint32_t)(whole_start + i * whole_step);
        else if (hs_dtype_is_float(dtype))
            hs_store_real(dtype, y, i, start + (double)i * step);
        else
            hs_store_int(dtype, y, i, (int64_t)(whole_start + i * whole_step));
    }
}

static hs_status range_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 0.1, range_range);
}

const hs_op hs_op_range = {
    .name = "Range",
    .inputs = {.min = 3, .max = 3, .shape_tensors = HS_BIT(0) | HS_BIT(1) | HS_BIT(2)},
    .dtypes = HS_FLOATS | HS_BIT(HS_I16) | HS_INDEXES,
    .infer = range_infer,
    .run = range_run,
};
