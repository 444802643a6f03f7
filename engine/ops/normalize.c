#include "engine/ops/normalize.h"

#include <inttypes.h>
#include <math.h>

#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/magnitudes.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/window.h"

static double element(const hs_tensor *tensor, size_t at)
{
    return hs_load_real(tensor->dtype, tensor->data, at);
}

hs_softmax_guard hs_softmax_guard_of(const hs_op *op, const void *attrs)
{
    return op == &hs_op_safe_softmax ? (hs_softmax_guard)((const hs_safe_softmax_attrs *)attrs)->guard
                                     : HS_UNGUARDED;
}

static void softmax_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *y = &call->out[0];
    const hs_fibers fibers = hs_fibers_along(&x->shape, hs_call_axis(call));
    const hs_softmax_guard guard = hs_softmax_guard_of(call->op, call->attrs);

    (void)thread;
    for (size_t fiber = begin; fiber < end; fiber++) {
        const size_t start = hs_fiber_start(&fibers, fiber);
        size_t top = start;
        double rest = 0; /* the sum is 1 + rest, whose logarithm keeps a rest that is tiny */

        for (size_t at = start, i = 0; i < fibers.length && hs_goes_on(call, i); at += fibers.inner, i++)
            top = element(x, at) > element(x, top) ? at : top;

        const double most = element(x, top);
        bool is_masked = true;

        for (size_t at = start, i = 0; i < fibers.length && hs_goes_on(call, i); at += fibers.inner, i++) {
            rest += exp(element(x, at) - most) - (at == top);
            is_masked &= element(x, at) == -INFINITY;
        }

        const bool is_zeroed =
            guard == HS_ZERO_IF_NAN ? isnan(rest) : guard == HS_ZERO_IF_MASKED && is_masked;

        for (size_t at = start, i = 0; i < fibers.length && hs_goes_on(call, i); at += fibers.inner, i++) {
            const double below = element(x, at) - most;

            hs_store_real(y->dtype, y->data, at,
                          call->op == &hs_op_log_softmax ? below - log1p(rest)
                          : is_zeroed                    ? 0
                                                         : exp(below) / (1 + rest));
        }
    }
}

static hs_status softmax_run(const hs_call *call, hs_error *err)
{
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    (void)err;
    return hs_run_items(call, fibers.outer * fibers.inner, 3.0 * (double)fibers.length, softmax_range);
}

#define SOFTMAX                                                                                              \
    .inputs = {.min = 1, .max = 1}, .dtypes = HS_FLOATS, .infer = hs_infer_along_axis, .run = softmax_run
#define ALONG_AXIS HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis))

const hs_op hs_op_softmax = {.name = "Softmax", SOFTMAX, ALONG_AXIS};
const hs_op hs_op_log_softmax = {.name = "LogSoftmax", SOFTMAX, ALONG_AXIS};
const hs_op hs_op_safe_softmax = {
    .name = "SafeSoftmax",
    SOFTMAX,
    HS_ATTRS(hs_safe_softmax_attrs, HS_ATTR(INT, hs_safe_softmax_attrs, axis),
             HS_ATTR(INT, hs_safe_softmax_attrs, guard)),
};

static size_t normalized_length(const hs_call *call)
{
    return hs_span(&call->in[0].shape, hs_call_axis(call), call->in[0].shape.rank);
}

static hs_status layer_norm_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_infer_along_axis(call, err));
    for (int i = 1; i <= 2; i++)
        if (hs_has_input(call, i) && hs_shape_count(&call->in[i].shape) != normalized_length(call))
            return hs_fail(err, HS_INVALID, "input %d has shape %s, but %zu elements are normalised together",
                           i, hs_shape_text(&call->in[i].shape).text, normalized_length(call));
    return HS_OK;
}

static void layer_norm_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *y = &call->out[0];
    const size_t length = normalized_length(call);

    (void)thread;
    for (size_t start = begin * length; start < end * length; start += length) {
        double mean = 0, variance = 0;

        for (size_t i = 0; i < length && call->op == &hs_op_layer_norm && hs_goes_on(call, i); i++)
            mean += element(x, start + i);
        mean /= (double)length;
        for (size_t i = 0; i < length && hs_goes_on(call, i); i++)
            variance += pow(element(x, start + i) - mean, 2) / (double)length;

        const double deviation = sqrt(variance + ((const hs_norm_attrs *)call->attrs)->epsilon);

        for (size_t i = 0; i < length && hs_goes_on(call, i); i++) {
            const double scale = hs_has_input(call, 1) ? element(&call->in[1], i) : 1;
            const double bias = hs_has_input(call, 2) ? element(&call->in[2], i) : 0;

            hs_store_real(y->dtype, y->data, start + i,
                          (element(x, start + i) - mean) / deviation * scale + bias);
        }
    }
}

static hs_status layer_norm_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_span(&call->in[0].shape, 0, hs_call_axis(call)),
                        3.0 * (double)normalized_length(call), layer_norm_range);
}

static const hs_attr norm_attrs[] = {
    HS_ATTR(INT, hs_norm_attrs, axis), HS_ATTR(FLOAT, hs_norm_attrs, epsilon), {0}};

#define LAYER_NORM                                                                                           \
    .inputs = {.min = 1, .max = 3}, .dtypes = HS_FLOATS, .attrs_size = sizeof(hs_norm_attrs),                \
    .attrs = norm_attrs, .infer = layer_norm_infer, .run = layer_norm_run

const hs_op hs_op_layer_norm = {.name = "LayerNormalization", LAYER_NORM};
const hs_op hs_op_rms_norm = {.name = "RMSNormalization", LAYER_NORM};

hs_value *hs_emit_inverse_deviation(hs_builder *b, hs_value *variance, double epsilon)
{
    hs_value *deviation = hs_emit_unary(b, HS_SQRT, hs_emit_with_number(b, HS_ADD, variance, epsilon));

    return hs_emit_binary(b, HS_DIV, hs_emit_scalar(b, deviation->dtype, 1), deviation);
}

hs_norm_statistics hs_emit_norm_statistics(hs_builder *b, const hs_op *op, const hs_norm_attrs *attrs,
                                           hs_value *x)
{
    const hs_reduce_listed_attrs trailing = {
        .kind = HS_REDUCE_MEAN, .default_from = attrs->axis, .keep_dims = true};

    x = hs_emit_cast(b, x, HS_F32);

    hs_value *mean = hs_emit(b, &hs_op_reduce_listed, &trailing, x);

    if (op == &hs_op_layer_norm)
        x = hs_emit_binary(b, HS_SUB, x, mean);
    else
        mean = hs_emit_filled(b, HS_F32, 0, hs_emit_shape(b, mean));
    x = hs_emit(b, &hs_op_reduce_listed, &trailing, hs_emit_binary(b, HS_MUL, x, x));
    return (hs_norm_statistics){.mean = mean,
                                .inverse_deviation = hs_emit_inverse_deviation(b, x, attrs->epsilon)};
}

/* Decompositions */

static hs_value *channel_affine_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0], *scale = node->inputs[1], *shift = node->inputs[2];
    const hs_shape channels = {1, {x->shape.rank > 1 ? x->shape.dims[1] : 1}};
    hs_shape column = {HS_MAX(x->shape.rank - 1, 0), {channels.dims[0]}};

    (void)output;
    if (!hs_shape_equal(&scale->shape, &channels) || !hs_shape_equal(&shift->shape, &channels))
        return hs_builder_fail(b, HS_INVALID,
                               "the input has shape %s, but its channels' parameters have shapes %s and %s",
                               hs_shape_text(&x->shape).text, hs_shape_text(&scale->shape).text,
                               hs_shape_text(&shift->shape).text);
    for (int axis = 1; axis < column.rank; axis++)
        column.dims[axis] = 1;
    x = hs_emit_binary(b, HS_MUL, x, hs_emit_reshape(b, scale, &column));
    return hs_emit_binary(b, HS_ADD, x, hs_emit_reshape(b, shift, &column));
}

const hs_op hs_op_channel_affine = {
    .name = "BatchNormalization",
    .inputs = {.min = 3, .max = 3},
    .dtypes = HS_FLOATS,
    .expand = channel_affine_expand,
};

static hs_value *emit_channel_affine(hs_builder *b, hs_value *x, hs_value *scale, hs_value *shift)
{
    return hs_emit(b, &hs_op_channel_affine, NULL, x, hs_emit_cast(b, scale, x->dtype),
                   hs_emit_cast(b, shift, x->dtype));
}

hs_value *hs_emit_batch_norm(hs_builder *b, hs_value *x, hs_value *const *parameters, double epsilon)
{
    hs_value *mean = parameters[HS_NORM_MEAN], *bias = parameters[HS_NORM_BIAS];
    hs_value *deviation =
        hs_emit_unary(b, HS_SQRT, hs_emit_with_number(b, HS_ADD, parameters[HS_NORM_VARIANCE], epsilon));
    hs_value *scale = hs_emit_binary(b, HS_DIV, parameters[HS_NORM_SCALE], deviation);
    hs_value *scaled_mean = hs_emit_binary(b, HS_MUL, mean, scale);

    if (hs_is_modest(b, scaled_mean))
        return emit_channel_affine(b, x, scale, hs_emit_binary(b, HS_SUB, bias, scaled_mean));
    /* A mean that may dwarf the deviation comes off before the scale can round it. */
    x = emit_channel_affine(b, x, hs_emit_filled(b, mean->dtype, 1, hs_emit_shape(b, mean)),
                            hs_emit_unary(b, HS_NEG, mean));
    return emit_channel_affine(b, x, scale, bias);
}

/* As [batch, channels, the rest]. */
static hs_shape planes_of(hs_builder *b, const hs_value *x)
{
    const hs_shape *shape = &x->shape;

    if (shape->rank >= 2)
        return (hs_shape){3, {shape->dims[0], shape->dims[1], (int64_t)hs_span(shape, 2, shape->rank)}};
    hs_builder_fail(b, HS_INVALID, "the input has shape %s; it must have a batch and channels",
                    hs_shape_text(shape).text);
    return (hs_shape){3, {1, 1, 1}};
}

static hs_value *channel_mean(hs_builder *b, hs_value *planes)
{
    /* In two steps, since the fast kernel reduces only neighbouring axes. */
    return hs_emit_reduce(b, HS_REDUCE_MEAN, hs_emit_reduce(b, HS_REDUCE_MEAN, planes, HS_BIT(2)), HS_BIT(0));
}

static hs_value *channel_moments_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0];
    const hs_shape planes = x->shape.rank == 1 ? (hs_shape){3, {x->shape.dims[0], 1, 1}} : planes_of(b, x);

    x = hs_emit_reshape(b, x, &planes);
    if (output == 1) {
        x = hs_emit_binary(b, HS_SUB, x, channel_mean(b, x));
        x = hs_emit_binary(b, HS_MUL, x, x);
    }
    return hs_emit_reshape(b, channel_mean(b, x), &(hs_shape){1, {planes.dims[1]}});
}

const hs_op hs_op_channel_moments = {
    .name = "ChannelMoments",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_FLOATS,
    .expand = channel_moments_expand,
};

static hs_value *group_norm_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_group_norm_attrs *attrs = node->attrs;
    const hs_shape *shape = &node->inputs[0]->shape;
    hs_shape grouped = planes_of(b, node->inputs[0]);
    const int64_t channels = grouped.dims[1];

    (void)output;
    if (attrs->groups != 0) {
        if (attrs->groups < 0 || channels % attrs->groups != 0)
            return hs_builder_fail(b, HS_INVALID,
                                   "%" PRId64 " channels cannot be split into %" PRId64 " groups", channels,
                                   attrs->groups);
        grouped.dims[1] = attrs->groups;
        grouped.dims[2] *= channels / attrs->groups;
    }

    hs_value *y = hs_emit(b, &hs_op_layer_norm, &((hs_norm_attrs){2, attrs->epsilon}),
                          hs_emit_reshape(b, node->inputs[0], &grouped));

    y = hs_emit(b, &hs_op_channel_affine, NULL, attrs->affine_by_group ? y : hs_emit_reshape(b, y, shape),
                node->inputs[1], node->inputs[2]);
    return hs_emit_reshape(b, y, shape);
}

const hs_op hs_op_group_norm = {
    .name = "GroupNormalization",
    .inputs = {.min = 3, .max = 3},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_group_norm_attrs, HS_ATTR(INT, hs_group_norm_attrs, groups),
             HS_ATTR(FLOAT, hs_group_norm_attrs, epsilon),
             HS_ATTR(FLAG, hs_group_norm_attrs, affine_by_group)),
    .expand = group_norm_expand,
};

static hs_value *local_norm_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_local_norm_attrs *attrs = node->attrs;
    hs_value *x = node->inputs[0];
    const hs_shape planes = planes_of(b, x);

    (void)output;
    if (attrs->size < 1)
        return hs_builder_fail(b, HS_INVALID, "the size is %" PRId64 "; it must be positive", attrs->size);
    if (hs_shape_count(&planes) == 0)
        return x;

    /* To a channels-last pool, the channels here are the one spatial axis. */
    const int64_t before = HS_MIN((attrs->size - 1) / 2, planes.dims[1] - 1),
                  after = HS_MIN(attrs->size / 2, planes.dims[1] - 1);
    const hs_window_attrs window = {.size = {1, {before + 1 + after}},
                                    .strides = {1, {1}},
                                    .dilations = {1, {1}},
                                    .pads_before = {1, {before}},
                                    .pads_after = {1, {after}},
                                    .count_pads = true};
    hs_value *y = hs_emit(b, &hs_op_average_pool, &window,
                          hs_emit_reshape(b, hs_emit_binary(b, HS_MUL, x, x), &planes));

    y = hs_emit_with_number(b, HS_MUL, y, attrs->alpha * (double)window.size.at[0] / (double)attrs->size);
    y = hs_emit_with_number(b, HS_ADD, y, attrs->bias);
    /* For a positive base this is the same power, and has vector loops. */
    if (attrs->bias > 0 && attrs->alpha >= 0)
        y = hs_emit_unary(b, HS_EXP,
                          hs_emit_with_number(b, HS_MUL, hs_emit_unary(b, HS_LOG, y), -attrs->beta));
    else
        y = hs_emit_with_number(b, HS_POW, y, -attrs->beta);
    return hs_emit_binary(b, HS_MUL, x, hs_emit_reshape(b, y, &x->shape));
}

const hs_op hs_op_local_norm = {
    .name = "LRN",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_local_norm_attrs, HS_ATTR(INT, hs_local_norm_attrs, size),
             HS_ATTR(FLOAT, hs_local_norm_attrs, alpha), HS_ATTR(FLOAT, hs_local_norm_attrs, beta),
             HS_ATTR(FLOAT, hs_local_norm_attrs, bias)),
    .expand = local_norm_expand,
};
