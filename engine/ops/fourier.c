#include "engine/ops/fourier.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/base/fft.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"

/* Leaves *out alone if the tensor is absent. */
static hs_status read_number(const hs_tensor *tensor, const char *what, int64_t *out, hs_error *err)
{
    if (!tensor->dtype)
        return HS_OK;
    if (hs_shape_count(&tensor->shape) != 1)
        return hs_fail(err, HS_INVALID, "%s has shape %s; it must be one number", what,
                       hs_shape_text(&tensor->shape).text);
    *out = hs_load_int(tensor->dtype, tensor->data, 0);
    return HS_OK;
}

/* DFT */

typedef struct transform {
    int axis;
    int64_t length;
} transform;

static hs_status read_transform(const hs_call *call, transform *out, hs_error *err)
{
    const hs_dft_attrs *attrs = call->attrs;
    const hs_shape *x = &call->in[0].shape;
    const int64_t parts = x->rank >= 2 ? x->dims[x->rank - 1] : 0;
    int64_t axis = 0;

    *out = (transform){.length = 1};
    if (parts != 1 && parts != 2)
        return hs_fail(err, HS_INVALID,
                       "the input has shape %s; after the signal's axes it must have one of size 1 or 2",
                       hs_shape_text(x).text);
    if (attrs->one_sided && parts != 1 + attrs->inverse)
        return hs_fail(err, HS_INVALID,
                       "a one-sided transform takes a real signal, and its inverse a complex spectrum");
    HS_TRY(read_number(&call->in[1], "the axis", &axis, err));
    HS_TRY(hs_check_axis(axis, x->rank, err));
    out->axis = hs_axis(axis, x->rank);
    if (out->axis == x->rank - 1)
        return hs_fail(err, HS_INVALID,
                       "the last axis holds the parts of a number, and cannot be transformed");
    out->length = attrs->one_sided && attrs->inverse ? 2 * (x->dims[out->axis] - 1) : x->dims[out->axis];
    if (hs_has_input(call, 2))
        HS_TRY(read_number(&call->in[2], "the length", &out->length, err));
    if (out->length < 1 || out->length > HS_LONGEST_FFT)
        return hs_fail(err, HS_INVALID, "the transform's length is %" PRId64 "; it must be from 1 to %d",
                       out->length, HS_LONGEST_FFT);
    return HS_OK;
}

static transform checked_transform(const hs_call *call)
{
    hs_error already_checked;
    transform result;

    read_transform(call, &result, &already_checked);
    return result;
}

static hs_status dft_infer(const hs_call *call, hs_error *err)
{
    const hs_dft_attrs *attrs = call->attrs;
    hs_shape *y = &call->out[0].shape;
    transform along;

    HS_TRY(read_transform(call, &along, err));
    *y = call->in[0].shape;
    y->dims[along.axis] = attrs->one_sided && !attrs->inverse ? along.length / 2 + 1 : along.length;
    y->dims[y->rank - 1] = attrs->one_sided && attrs->inverse ? 1 : 2;
    return HS_OK;
}

typedef struct dft_job {
    const hs_call *call;
    int axis;
    hs_fft fft;
} dft_job;

/* Fibers of whole numbers, not of their parts. */
static hs_fibers signals_of(const hs_tensor *tensor, int axis)
{
    hs_shape shape = tensor->shape;

    shape.rank--;
    return hs_fibers_along(&shape, axis);
}

static bool is_complex(const hs_tensor *tensor)
{
    return tensor->shape.dims[tensor->shape.rank - 1] == 2;
}

/* An inverse transform is a forward one between two conjugations, which loading and storing do. */
static void load_signal(const dft_job *job, size_t fiber, hs_complex *to)
{
    const hs_dft_attrs *attrs = job->call->attrs;
    const hs_tensor *x = &job->call->in[0];
    const hs_fibers fibers = signals_of(x, job->axis);
    const size_t length = job->fft.length, parts = 1 + is_complex(x), start = hs_fiber_start(&fibers, fiber);

    for (size_t i = 0; i < length && hs_goes_on(job->call, i); i++) {
        const bool is_mirrored = attrs->one_sided && attrs->inverse && 2 * i > length;
        const size_t source = is_mirrored ? length - i : i, at = (start + source * fibers.inner) * parts;
        const double re = source < fibers.length ? hs_load_real(x->dtype, x->data, at) : 0;
        const double im = source < fibers.length && parts == 2 ? hs_load_real(x->dtype, x->data, at + 1) : 0;

        to[i] = (hs_complex){.re = re, .im = attrs->inverse != is_mirrored ? -im : im};
    }
}

static void store_signal(const dft_job *job, size_t fiber, const hs_complex *from)
{
    const bool inverse = ((const hs_dft_attrs *)job->call->attrs)->inverse;
    const hs_tensor *y = &job->call->out[0];
    const hs_fibers fibers = signals_of(y, job->axis);
    const size_t parts = 1 + is_complex(y), start = hs_fiber_start(&fibers, fiber);
    const double scale = inverse ? 1 / (double)job->fft.length : 1;

    for (size_t i = 0; i < fibers.length && hs_goes_on(job->call, i); i++) {
        const size_t at = (start + i * fibers.inner) * parts;

        hs_store_real(y->dtype, y->data, at, from[i].re * scale);
        if (parts == 2)
            hs_store_real(y->dtype, y->data, at + 1, from[i].im * (inverse ? -scale : scale));
    }
}

static void dft_range(const void *context, size_t begin, size_t end, int thread)
{
    const dft_job *job = context;
    hs_complex *work = job->fft.tables + job->fft.table_size + (size_t)thread * job->fft.work_size;

    for (size_t fiber = begin; fiber < end; fiber++) {
        load_signal(job, fiber, work);
        store_signal(job, fiber, hs_fft_run(&job->fft, work));
    }
}

static size_t dft_scratch(const hs_call *call)
{
    const hs_fft fft = hs_fft_plan((size_t)checked_transform(call).length);

    return (fft.table_size + fft.work_size * (size_t)call->team.threads) * sizeof(hs_complex);
}

static double dft_terms(const hs_call *call)
{
    return 8 * log2((double)checked_transform(call).length + 1);
}

static hs_status dft_run(const hs_call *call, hs_error *err)
{
    const transform along = checked_transform(call);
    const hs_fibers fibers = signals_of(&call->out[0], along.axis);
    dft_job job = {.call = call, .axis = along.axis, .fft = hs_fft_plan((size_t)along.length)};

    (void)err;
    job.fft.tables = call->scratch;
    job.fft.team = &call->team;
    hs_fft_fill_tables(&job.fft, job.fft.tables + job.fft.table_size);
    hs_parallel_for(&call->team, fibers.outer * fibers.inner, (double)job.fft.padded * dft_terms(call),
                    dft_range, &job);
    return HS_OK;
}

#define DFT_ATTRS                                                                                            \
    HS_ATTRS(hs_dft_attrs, HS_ATTR(FLAG, hs_dft_attrs, inverse), HS_ATTR(FLAG, hs_dft_attrs, one_sided))

const hs_op hs_op_dft = {
    .name = "DFT",
    .inputs = {.min = 2, .max = 3, .indexes = ~HS_BIT(0), .shape_tensors = ~HS_BIT(0)},
    .dtypes = HS_FLOATS,
    DFT_ATTRS,
    .infer = dft_infer,
    .run = dft_run,
    .scratch_bytes = dft_scratch,
    .terms_per_element = dft_terms,
};

/* STFT */

typedef struct frames_attrs {
    int64_t length, step;
} frames_attrs;

static hs_status frames_infer(const hs_call *call, hs_error *err)
{
    const frames_attrs *attrs = call->attrs;
    const int64_t *dims = call->in[0].shape.dims;

    if (attrs->step < 1 || attrs->length < 1 || attrs->length > dims[1])
        return hs_fail(err, HS_INVALID,
                       "%" PRId64 " samples cannot be cut into frames of %" PRId64 " with a step of %" PRId64,
                       dims[1], attrs->length, attrs->step);
    call->out[0].shape =
        (hs_shape){4, {dims[0], (dims[1] - attrs->length) / attrs->step + 1, attrs->length, dims[2]}};
    return HS_OK;
}

static void frames_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const frames_attrs *attrs = call->attrs;
    const hs_tensor *x = &call->in[0];
    const size_t frames = (size_t)call->out[0].shape.dims[1],
                 sample = (size_t)x->shape.dims[2] * hs_dtype_size(x->dtype);
    const size_t bytes = (size_t)attrs->length * sample;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t first = i / frames * (size_t)x->shape.dims[1] + i % frames * (size_t)attrs->step;

        memcpy((char *)call->out[0].data + i * bytes, (const char *)x->data + first * sample, bytes);
    }
}

static hs_status frames_run(const hs_call *call, hs_error *err)
{
    const hs_shape *y = &call->out[0].shape;

    (void)err;
    hs_parallel_for(&call->team, hs_span(y, 0, 2), 10 + 0.2 * (double)hs_span(y, 2, 4), frames_range, call);
    return HS_OK;
}

const hs_op hs_op_frames = {
    .name = "Frames",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(frames_attrs, HS_ATTR(INT, frames_attrs, length), HS_ATTR(INT, frames_attrs, step)),
    .infer = frames_infer,
    .run = frames_run,
};

static hs_status read_framing(const hs_node *node, frames_attrs *out, hs_error *err)
{
    const hs_shape *x = &node->inputs[0]->shape;
    const hs_value *window = hs_input(node, 2);
    const hs_tensor step = hs_value_tensor(node->inputs[1]), length = hs_value_tensor(hs_input(node, 3));

    if (x->rank != 2 && x->rank != 3)
        return hs_fail(err, HS_INVALID, "the signal has shape %s; it must be [batch,samples,parts]",
                       hs_shape_text(x).text);
    *out = (frames_attrs){.length = window ? (int64_t)hs_shape_count(&window->shape) : x->dims[1]};
    HS_TRY(read_number(&step, "the step", &out->step, err));
    HS_TRY(read_number(&length, "the frame's length", &out->length, err));
    if (window && !hs_shape_equal(&window->shape, &(hs_shape){1, {out->length}}))
        return hs_fail(err, HS_INVALID, "the window has shape %s, but a frame has %" PRId64 " samples",
                       hs_shape_text(&window->shape).text, out->length);
    return HS_OK;
}

static hs_value *stft_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0], *window = hs_input(node, 2);
    frames_attrs framing;

    (void)output;
    if (!hs_builder_check(b, read_framing(node, &framing, b->err)))
        return NULL;

    const hs_shape signal = {
        3, {x->shape.dims[0], x->shape.dims[1], (int64_t)hs_span(&x->shape, 2, x->shape.rank)}};

    x = hs_emit(b, &hs_op_frames, &framing, hs_emit_reshape(b, x, &signal));
    if (window)
        x = hs_emit_binary(b, HS_MUL, x, hs_emit_reshape(b, window, &(hs_shape){2, {framing.length, 1}}));
    return hs_emit(b, &hs_op_dft, node->attrs, x, hs_emit_scalar(b, HS_I64, 2));
}

const hs_op hs_op_stft = {
    .name = "STFT",
    .inputs = {.min = 2, .max = 4, .indexes = HS_BIT(1) | HS_BIT(3), .shape_tensors = HS_BIT(1) | HS_BIT(3)},
    .dtypes = HS_FLOATS,
    DFT_ATTRS,
    .expand = stft_expand,
};

/* Mel filters */

enum {
    BANDS,
    DFT_LENGTH,
    SAMPLE_RATE,
    LOWEST_EDGE,
    HIGHEST_EDGE,
    MEL_INPUTS
};

static double mel_input(const hs_call *call, int index)
{
    return hs_load_real(call->in[index].dtype, call->in[index].data, 0);
}

/* The row of the index-th of the corners that the triangles share. They are evenly spaced in log(1 + f /
 * 700). */
static double mel_corner(const hs_call *call, size_t index)
{
    const double knee = 700, low = log1p(mel_input(call, LOWEST_EDGE) / knee),
                 high = log1p(mel_input(call, HIGHEST_EDGE) / knee);
    const double hertz = knee * expm1(low + (high - low) * (double)index / (mel_input(call, BANDS) + 2));

    return floor((mel_input(call, DFT_LENGTH) + 1) * hertz / mel_input(call, SAMPLE_RATE));
}

static void mel_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *y = &call->out[0];

    (void)thread;
    for (size_t band = begin; band < end; band++) {
        const double left = mel_corner(call, band), peak = mel_corner(call, band + 1),
                     right = mel_corner(call, band + 2);

        for (size_t row = 0; row < (size_t)y->shape.dims[0]; row++) {
            const double at = (double)row, foot = at < peak ? left : right;
            const double height = at == peak ? 1 : at > left && at < right ? (at - foot) / (peak - foot) : 0;

            hs_store_real(y->dtype, y->data, row * (size_t)y->shape.dims[1] + band, height);
        }
    }
}

static hs_status mel_run(const hs_call *call, hs_error *err)
{
    const int64_t *dims = call->out[0].shape.dims;
    const double low = mel_input(call, LOWEST_EDGE), high = mel_input(call, HIGHEST_EDGE),
                 rate = mel_input(call, SAMPLE_RATE);

    if (!(rate > 0 && low >= 0 && low <= high && high <= rate))
        return hs_fail(err, HS_INVALID, "edges of %g and %g Hz do not fit a sample rate of %g", low, high,
                       rate);
    return hs_run_items(call, (size_t)dims[1], (double)dims[0], mel_range);
}

static hs_status mel_infer(const hs_call *call, hs_error *err)
{
    int64_t bands = 0, length = 0;

    HS_TRY(read_number(&call->in[BANDS], "the number of bands", &bands, err));
    HS_TRY(read_number(&call->in[DFT_LENGTH], "the transform's length", &length, err));
    for (int i = SAMPLE_RATE; i < MEL_INPUTS; i++)
        if (hs_shape_count(&call->in[i].shape) != 1)
            return hs_fail(err, HS_INVALID, "input %d must be one number", i);
    if (bands < 0 || length < 0)
        return hs_fail(err, HS_INVALID,
                       "the number of bands and the transform's length must not be negative");
    call->out[0].shape = (hs_shape){2, {length / 2 + 1, bands}};
    return HS_OK;
}

const hs_op hs_op_mel_filters = {
    .name = "MelFilters",
    .inputs = {.min = MEL_INPUTS,
               .max = MEL_INPUTS,
               .indexes = HS_BIT(BANDS) | HS_BIT(DFT_LENGTH) | HS_BIT(SAMPLE_RATE),
               .shape_tensors = HS_BIT(BANDS) | HS_BIT(DFT_LENGTH)},
    .dtypes = HS_FLOATS,
    .infer = mel_infer,
    .run = mel_run,
};
