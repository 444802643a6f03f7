#include "engine/ops/normalize.h"

#include <math.h>

#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"

static double element(const hs_tensor *tensor, size_t at)
{
    return hs_load_real(tensor->dtype, tensor->data, at);
}

static void softmax_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *y = &call->out[0];
    const hs_lanes lanes = hs_lanes_along(&x->shape, hs_call_axis(call));

    (void)thread;
    for (size_t lane = begin; lane < end; lane++) {
        const size_t start = hs_lane_start(&lanes, lane), stop = start + lanes.length * lanes.inner;
        size_t top = start;
        double rest = 0; /* the sum is 1 + rest, whose logarithm keeps a rest that is tiny */

        for (size_t at = start; at < stop; at += lanes.inner)
            top = element(x, at) > element(x, top) ? at : top;

        const double most = element(x, top);

        for (size_t at = start; at < stop; at += lanes.inner)
            rest += exp(element(x, at) - most) - (at == top);
        for (size_t at = start; at < stop; at += lanes.inner) {
            const double below = element(x, at) - most;

            hs_store_real(y->dtype, y->data, at,
                          call->op == &hs_op_softmax ? exp(below) / (1 + rest) : below - log1p(rest));
        }
    }
}

static hs_status softmax_run(const hs_call *call, hs_error *err)
{
    const hs_lanes lanes = hs_lanes_along(&call->in[0].shape, hs_call_axis(call));

    (void)err;
    return hs_run_items(call, lanes.outer * lanes.inner, 3.0 * (double)lanes.length, softmax_range);
}

#define SOFTMAX                                                                                              \
    .inputs = {.min = 1, .max = 1}, .dtypes = HS_FLOATS,                                                     \
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)), .infer = hs_infer_along_axis,                \
    .run = softmax_run

const hs_op hs_op_softmax = {.name = "Softmax", SOFTMAX};
const hs_op hs_op_log_softmax = {.name = "LogSoftmax", SOFTMAX};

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

        for (size_t i = 0; i < length; i++)
            mean += element(x, start + i);
        mean /= (double)length;
        for (size_t i = 0; i < length; i++)
            variance += pow(element(x, start + i) - mean, 2) / (double)length;

        const double deviation = sqrt(variance + ((const hs_norm_attrs *)call->attrs)->epsilon);

        for (size_t i = 0; i < length; i++) {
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

const hs_op hs_op_layer_norm = {
    .name = "LayerNormalization",
    .inputs = {.min = 1, .max = 3},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_norm_attrs, HS_ATTR(INT, hs_norm_attrs, axis), HS_ATTR(FLOAT, hs_norm_attrs, epsilon)),
    .infer = layer_norm_infer,
    .run = layer_norm_run,
};

static hs_value *channel_affine_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0], *scale = node->inputs[1], *shift = node->inputs[2];
    const hs_shape channels = {1, {x->shape.rank > 1 ? x->shape.dims[1] : 1}};
    hs_shape column = {HS_MAX(x->shape.rank - 1, 0), {channels.dims[0]}};

    (void)output;
    if (!hs_shape_equal(&scale->shape, &channels) || !hs_shape_equal(&shift->shape, &channels))
        return hs_builder_fail(b, HS_INVALID, "the input has shape %s, but the statistics have shape %s",
                               hs_shape_text(&x->shape).text, hs_shape_text(&shift->shape).text);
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
