#include "engine/ops/window.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>

#include "engine/ops/axes.h"
#include "engine/ops/spans.h"
#include "engine/ops/strided.h"

/* The ops' codes. */
enum {
    CONVOLVES,
    TAKES_MAXIMUM,
    FINDS_MAXIMUM,
    AVERAGES,
    SUMS
};

/* Geometry */

static int64_t divide_up(int64_t value, int64_t divisor)
{
    return value > 0 ? (value + divisor - 1) / divisor : value / divisor;
}

static int64_t extent(int64_t size, int64_t dilation)
{
    return (size - 1) * dilation + 1;
}

hs_window_span hs_window_span_at(const hs_window_axis *axis, int64_t out)
{
    const int64_t origin = out * axis->stride - axis->before;

    if (origin >= 0 && origin + extent(axis->size, axis->dilation) <= axis->in)
        return (hs_window_span){.origin = origin, .first = 0, .end = axis->size, .padded = axis->size};

    const int64_t first = HS_MAX(divide_up(-origin, axis->dilation), 0);
    const int64_t end = HS_MIN(divide_up(axis->in - origin, axis->dilation), axis->size);
    const int64_t padded = HS_MIN(divide_up(axis->in + axis->after - origin, axis->dilation), axis->size);

    return (hs_window_span){.origin = origin, .first = first, .end = HS_MAX(first, end), .padded = padded};
}

hs_window_axis hs_window_axis_of(const hs_window_attrs *attrs, int index, int64_t in)
{
    hs_window_axis axis = {.in = in,
                           .size = attrs->size.at[index],
                           .stride = attrs->strides.at[index],
                           .dilation = attrs->dilations.at[index],
                           .before = attrs->pads_before.at[index],
                           .after = attrs->pads_after.at[index]};
    const int64_t slack = in + axis.before + axis.after - extent(axis.size, axis.dilation);

    if (attrs->ceil_mode) /* but no window may start in the pad after the input */
        axis.out = HS_MIN(divide_up(slack, axis.stride) + 1, divide_up(in + axis.before, axis.stride));
    else
        axis.out = slack < 0 ? 0 : slack / axis.stride + 1;
    return axis;
}

hs_window hs_call_window(const hs_call *call)
{
    const hs_shape *x = &call->in[0].shape;
    const int missing = HS_SPATIAL_AXES - (x->rank - 2);
    hs_window window = {.batch = (size_t)x->dims[0], .in_pixels = 1, .out_pixels = 1, .taps = 1};

    window.in_channels = (size_t)x->dims[x->rank - 1];
    window.out_channels =
        hs_has_input(call, HS_WEIGHTS_INPUT) ? (size_t)call->in[1].shape.dims[0] : window.in_channels;
    for (int i = 0; i < HS_SPATIAL_AXES; i++) {
        window.axes[i] = i < missing ? (hs_window_axis){.in = 1,
                                                        .out = 1,
                                                        .size = 1,
                                                        .stride = 1,
                                                        .dilation = 1,
                                                        .before = 0,
                                                        .after = 0}
                                     : hs_window_axis_of(call->attrs, i - missing, x->dims[1 + i - missing]);
        window.in_pixels *= (size_t)window.axes[i].in;
        window.out_pixels *= (size_t)window.axes[i].out;
        window.taps *= (size_t)window.axes[i].size;
    }
    return window;
}

/* Shape rules */

hs_status hs_check_image(const hs_shape *x, hs_error *err)
{
    if (x->rank < 3 || x->rank > 2 + HS_SPATIAL_AXES)
        return hs_fail(err, x->rank < 3 ? HS_INVALID : HS_UNSUPPORTED,
                       "the input has shape %s; it must have a batch, channels and 1 to 3 spatial axes",
                       hs_shape_text(x).text);
    return HS_OK;
}

static hs_status check_list(const hs_ints *list, const char *name, int count, int64_t least, hs_error *err)
{
    /* Low enough that no product of three sizes, or of a size and a dilation, can overflow. */
    const int64_t most = 1 << 20;

    if (list->count != count)
        return hs_fail(err, HS_INVALID, "there are %d %s for %d spatial axes", list->count, name, count);
    for (int i = 0; i < count; i++)
        if (list->at[i] < least || list->at[i] > most)
            return hs_fail(err, HS_INVALID, "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, name,
                           least, most, list->at[i]);
    return HS_OK;
}

static hs_status check_lists(const hs_window_attrs *attrs, int count, hs_error *err)
{
    HS_TRY(check_list(&attrs->size, "window sizes", count, 1, err));
    HS_TRY(check_list(&attrs->strides, "strides", count, 1, err));
    HS_TRY(check_list(&attrs->dilations, "dilations", count, 1, err));
    HS_TRY(check_list(&attrs->pads_before, "pads", count, 0, err));
    return check_list(&attrs->pads_after, "pads", count, 0, err);
}

static hs_status pool_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *x = &call->in[0].shape;

    HS_TRY(hs_check_image(x, err));
    HS_TRY(check_lists(call->attrs, x->rank - 2, err));
    call->out[0].shape = *x;
    for (int i = 0; i < x->rank - 2; i++) {
        const hs_window_axis axis = hs_window_axis_of(call->attrs, i, x->dims[1 + i]);

        if (axis.out < 1)
            return hs_fail(err, HS_INVALID,
                           "spatial axis %d has size %" PRId64 ", too small for a window that spans %" PRId64,
                           i, axis.in, extent(axis.size, axis.dilation));
        call->out[0].shape.dims[1 + i] = axis.out;
    }
    return HS_OK;
}

static hs_status conv_infer(const hs_call *call, hs_error *err)
{
    const hs_window_attrs *attrs = call->attrs;
    const hs_shape *x = &call->in[0].shape, *weights = &call->in[1].shape;

    HS_TRY(pool_infer(call, err));

    const int64_t channels = x->dims[x->rank - 1];
    bool fits = weights->rank == x->rank && attrs->groups > 0 && weights->dims[0] % attrs->groups == 0 &&
                channels % attrs->groups == 0 && channels / attrs->groups == weights->dims[1];

    for (int i = 0; fits && i < attrs->size.count; i++)
        fits = attrs->size.at[i] == weights->dims[2 + i];
    if (!fits)
        return hs_fail(err, HS_INVALID,
                       "weights of shape %s do not fit the window, or %" PRId64 " input channels in %" PRId64
                       " group(s)",
                       hs_shape_text(weights).text, channels, attrs->groups);
    call->out[0].shape.dims[x->rank - 1] = weights->dims[0];
    return hs_epilogue_check(call, err);
}

/* Reference kernels */

/* The window of one output pixel. */
typedef struct placement {
    size_t image;
    hs_window_span spans[HS_SPATIAL_AXES];
    size_t inside; /* taps */
} placement;

static placement place_window(const hs_window *window, size_t pixel)
{
    placement at = {.inside = 1};

    assert(window->axes[0].out > 0 && window->axes[1].out > 0 && window->axes[2].out > 0);

    for (int i = HS_SPATIAL_AXES - 1; i >= 0; i--) {
        at.spans[i] = hs_window_span_at(&window->axes[i], (int64_t)(pixel % (size_t)window->axes[i].out));
        at.inside *= (size_t)(at.spans[i].end - at.spans[i].first);
        pixel /= (size_t)window->axes[i].out;
    }
    at.image = pixel;
    return at;
}

/* The input pixel under the index-th tap that is inside the input, and that tap's place in the window. */
static size_t locate_tap(const hs_window *window, const placement *at, size_t index, size_t *out_tap)
{
    size_t pixel = 0, pixel_stride = 1, tap_stride = 1;

    *out_tap = 0;
    for (int i = HS_SPATIAL_AXES - 1; i >= 0; i--) {
        const hs_window_span *span = &at->spans[i];
        const size_t count = (size_t)HS_MAX(span->end - span->first, 1),
                     tap = (size_t)span->first + index % count;

        index /= count;
        pixel += (size_t)(span->origin + (int64_t)tap * window->axes[i].dilation) * pixel_stride;
        *out_tap += tap * tap_stride;
        pixel_stride *= (size_t)window->axes[i].in;
        tap_stride *= (size_t)window->axes[i].size;
    }
    return at->image * window->in_pixels + pixel;
}

static void conv_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *weights = &call->in[1];
    const hs_window window = hs_call_window(call);
    const size_t groups = (size_t)((const hs_window_attrs *)call->attrs)->groups;
    const size_t depth = window.in_channels / groups;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const placement at = place_window(&window, i / window.out_channels);
        const size_t filter = i % window.out_channels, group = filter / (window.out_channels / groups);
        double sum = 0;

        for (size_t k = 0, tap; k < at.inside && depth > 0 && hs_goes_on(call, k); k++) {
            const size_t first = locate_tap(&window, &at, k, &tap) * window.in_channels + group * depth;

            for (size_t c = 0; c < depth; c++)
                sum += hs_load_real(x->dtype, x->data, first + c) *
                       hs_load_real(x->dtype, weights->data, (filter * depth + c) * window.taps + tap);
        }
        hs_epilogue_store(call, i, sum);
    }
}

/* Of the pixel's first channel. `pixel` counts through the whole batch. */
static int64_t channels_first_index(const hs_call *call, const hs_window *window, size_t pixel)
{
    const hs_window_axis *axes = window->axes;
    const int64_t plane = (int64_t)(pixel / window->in_pixels * window->in_channels);
    int64_t at = (int64_t)(pixel % window->in_pixels);

    if (((const hs_window_attrs *)call->attrs)->column_major)
        at = (at % axes[2].in * axes[1].in + at / axes[2].in % axes[1].in) * axes[0].in +
             at / axes[2].in / axes[1].in;
    return plane * (int64_t)window->in_pixels + at;
}

/* What a window holds in one channel. */
typedef struct tally {
    double sum, most;
    int64_t best; /* the channels-first index of the first maximum, or -1 */
} tally;

static void store_pooled(const hs_call *call, const placement *at, const tally *found, size_t index)
{
    const hs_tensor *y = &call->out[0];
    const size_t divisor = ((const hs_window_attrs *)call->attrs)->count_pads
                               ? (size_t)(at->spans[0].padded * at->spans[1].padded * at->spans[2].padded)
                               : at->inside;

    if (call->op->code == FINDS_MAXIMUM)
        ((int64_t *)y->data)[index] = found->best;
    else if (call->op->code == AVERAGES)
        hs_store_real(y->dtype, y->data, index, found->sum / (double)HS_MAX(divisor, 1));
    else
        hs_store_real(y->dtype, y->data, index, call->op->code == SUMS ? found->sum : found->most);
}

/* Several channels at a time, since finding a tap costs more than reading it. */
static void pool_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const hs_window window = hs_call_window(call);
    tally found[32];

    (void)thread;
    for (size_t count; begin < end; begin += count) {
        const placement at = place_window(&window, begin / window.in_channels);
        const size_t channel = begin % window.in_channels;

        count = HS_MIN(HS_MIN(end - begin, window.in_channels - channel), HS_COUNT_OF(found));
        for (size_t i = 0; i < count; i++)
            found[i] = (tally){.most = -INFINITY, .best = -1};
        for (size_t k = 0, tap; k < at.inside && hs_goes_on(call, k); k++) {
            const size_t pixel = locate_tap(&window, &at, k, &tap);
            const int64_t first = channels_first_index(call, &window, pixel);

            for (size_t i = 0; i < count; i++) {
                const size_t element = pixel * window.in_channels + channel + i;
                const double value = x->dtype == HS_F32 ? ((const float *)x->data)[element]
                                                        : hs_load_real(x->dtype, x->data, element);
                const int64_t index = first + (int64_t)((channel + i) * window.in_pixels);
                const int64_t wins =
                    -(int64_t)((k == 0) | (value > found[i].most)); /* a mask, for no branch */

                found[i].sum += value;
                found[i].best ^= (found[i].best ^ index) & wins;
                found[i].most = value > found[i].most ? value : found[i].most;
            }
        }
        for (size_t i = 0; i < count; i++)
            store_pooled(call, &at, &found[i], begin + i);
    }
}

static double window_terms(const hs_call *call)
{
    return (double)hs_call_window(call).taps *
           (call->op == &hs_op_conv ? (double)call->in[1].shape.dims[1] : 1);
}

static hs_status window_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), window_terms(call),
                        call->op == &hs_op_conv ? conv_range : pool_range);
}

static const hs_attr conv_attrs[] = {
    HS_WINDOW_ATTRS,
    HS_ATTR(INT, hs_window_attrs, groups),
    HS_ATTR(FLAG, hs_window_attrs, is_direct),
    HS_ACTIVATION_ATTRS,
    {0},
};

static const hs_attr pool_attrs[] = {
    HS_WINDOW_ATTRS,
    HS_ATTR(FLAG, hs_window_attrs, ceil_mode),
    HS_ATTR(FLAG, hs_window_attrs, count_pads),
    HS_ATTR(FLAG, hs_window_attrs, column_major),
    HS_ATTR(INT, hs_window_attrs, overhang),
    {0},
};

#define CONV                                                                                                 \
    .name = "Conv", .code = CONVOLVES, .dtypes = HS_FLOATS, .attrs_size = sizeof(hs_window_attrs),           \
    .attrs = conv_attrs
#define POOL(op_name, job, types)                                                                            \
    .name = (op_name), .code = (job), .inputs = {.min = 1, .max = 1}, .dtypes = (types),                     \
    .attrs_size = sizeof(hs_window_attrs), .attrs = pool_attrs
#define ORDERED (HS_FLOATS | HS_BIT(HS_I8) | HS_BIT(HS_U8))
#define MAX_POOL POOL("MaxPool", TAKES_MAXIMUM, ORDERED)
#define ARG_MAX_POOL POOL("ArgMaxPool", FINDS_MAXIMUM, ORDERED), .result_dtypes = hs_gives_int64
#define AVERAGE_POOL POOL("AveragePool", AVERAGES, HS_FLOATS)
#define SUM_POOL POOL("SumPool", SUMS, HS_FLOATS)
#define CORE_POOL .infer = pool_infer, .run = window_run, .terms_per_element = window_terms

const hs_op hs_op_conv = {
    CONV,
    .traits = HS_OP_EPILOGUE,
    .inputs = {.min = 2, .max = HS_EPILOGUE_INPUTS},
    .infer = conv_infer,
    .run = window_run,
    .terms_per_element = window_terms,
};
const hs_op hs_op_max_pool = {MAX_POOL, CORE_POOL};
const hs_op hs_op_arg_max_pool = {ARG_MAX_POOL, CORE_POOL};
const hs_op hs_op_average_pool = {AVERAGE_POOL, CORE_POOL};
const hs_op hs_op_sum_pool = {SUM_POOL, CORE_POOL};

/* Decompositions */

hs_ints hs_channels_first_perm(int rank)
{
    hs_ints perm = {rank, {0, rank - 1}};

    for (int axis = 2; axis < rank; axis++)
        perm.at[axis] = axis - 1;
    return perm;
}

hs_value *hs_emit_channels_first(hs_builder *b, hs_value *x)
{
    const hs_ints perm = hs_channels_first_perm(x->shape.rank);

    return hs_emit_transpose(b, x, &perm);
}

hs_value *hs_emit_channels_last(hs_builder *b, hs_value *x)
{
    const hs_ints to_first = hs_channels_first_perm(x->shape.rank), perm = hs_invert_perm(&to_first);

    return hs_emit_transpose(b, x, &perm);
}

static void fill_if_empty(hs_ints *list, int count, int64_t value)
{
    if (list->count == 0)
        while (list->count < count)
            list->at[list->count++] = value;
}

hs_status hs_window_fill(hs_window_attrs *attrs, int count, hs_error *err)
{
    fill_if_empty(&attrs->strides, count, 1);
    fill_if_empty(&attrs->dilations, count, 1);
    fill_if_empty(&attrs->pads_before, count, 0);
    fill_if_empty(&attrs->pads_after, count, 0);
    return check_lists(attrs, count, err);
}

hs_status hs_window_complete(hs_window_attrs *attrs, const hs_shape *x, const hs_shape *weights,
                             hs_error *err)
{
    const int count = x->rank - 2;

    HS_TRY(hs_check_image(x, err));
    if (weights && attrs->size.count == 0)
        for (int axis = 2; axis < weights->rank; axis++)
            attrs->size.at[attrs->size.count++] = weights->dims[axis];
    HS_TRY(hs_window_fill(attrs, count, err));
    for (int i = 0; i < count && attrs->auto_pad != HS_PADS_AS_GIVEN; i++) {
        const int64_t in = x->dims[2 + i], stride = attrs->strides.at[i];
        const int64_t reach = (divide_up(in, stride) - 1) * stride + hs_window_extent(attrs, i);
        const int64_t total = HS_MAX(reach - in, 0);

        attrs->pads_before.at[i] = (total + (attrs->auto_pad == HS_SAME_EXTRA_BEFORE)) / 2;
        attrs->pads_after.at[i] = total - attrs->pads_before.at[i];
    }
    attrs->auto_pad = HS_PADS_AS_GIVEN;
    return HS_OK;
}

/* ONNX Runtime rounds the number of steps towards zero, so a window that is less than a stride too large is
 * taken once, and one that is a stride larger still gives an empty result. This fits the first, and gives
 * the result's shape. A size there is negative if the window is too large for either. */
static hs_shape allow_overhang(hs_window_attrs *attrs, hs_shape shape)
{
    for (int i = 0; i < shape.rank - 2; i++) {
        const hs_window_axis axis = hs_window_axis_of(attrs, i, shape.dims[2 + i]);
        const int64_t excess = hs_window_extent(attrs, i) - (axis.before + axis.in + axis.after);

        shape.dims[2 + i] = axis.in == 0 ? -1 : excess > 0 ? 1 - excess / axis.stride : axis.out;
        if (excess <= 0 || shape.dims[2 + i] != 1 || attrs->ceil_mode)
            continue;
        if (attrs->overhang == HS_OVERHANG_PADDED) {
            attrs->pads_after.at[i] += excess;
        } else {
            attrs->size.at[i] -= divide_up(excess, axis.dilation);
            attrs->strides.at[i] = axis.dilation; /* too long for a second window */
        }
    }
    attrs->overhang = HS_OVERHANG_REFUSED;
    return shape;
}

static bool is_empty_image(const hs_shape *shape)
{
    int64_t least = 1;

    for (int axis = 2; axis < shape->rank; axis++)
        least = HS_MIN(least, shape->dims[axis]);
    return least == 0;
}

static hs_value *channels_first_expand(hs_builder *b, const hs_node *node, int output)
{
    static const hs_op *const cores[] = {[CONVOLVES] = &hs_op_conv,
                                         [TAKES_MAXIMUM] = &hs_op_max_pool,
                                         [FINDS_MAXIMUM] = &hs_op_arg_max_pool,
                                         [AVERAGES] = &hs_op_average_pool,
                                         [SUMS] = &hs_op_sum_pool};
    hs_value *x = node->inputs[0], *weights = hs_input(node, HS_WEIGHTS_INPUT);
    hs_window_attrs attrs = *(const hs_window_attrs *)node->attrs;

    (void)output;
    if (!hs_builder_check(b, hs_window_complete(&attrs, &x->shape, weights ? &weights->shape : NULL, b->err)))
        return NULL;
    if (attrs.overhang != HS_OVERHANG_REFUSED) {
        const hs_shape result = allow_overhang(&attrs, x->shape);

        if (is_empty_image(&result))
            return hs_emit_zeros(b, node->op->code == FINDS_MAXIMUM ? HS_I64 : x->dtype, &result);
    }
    x = hs_emit(b, cores[node->op->code], &attrs, hs_emit_channels_last(b, x), weights,
                hs_input(node, HS_BIAS_INPUT));
    return hs_emit_channels_first(b, x);
}

const hs_op hs_op_conv_channels_first = {CONV, .inputs = {.min = 2, .max = 3},
                                         .expand = channels_first_expand};
const hs_op hs_op_max_pool_channels_first = {MAX_POOL, .expand = channels_first_expand};
const hs_op hs_op_arg_max_pool_channels_first = {ARG_MAX_POOL, .expand = channels_first_expand};
const hs_op hs_op_average_pool_channels_first = {AVERAGE_POOL, .expand = channels_first_expand};
const hs_op hs_op_sum_pool_channels_first = {SUM_POOL, .expand = channels_first_expand};
