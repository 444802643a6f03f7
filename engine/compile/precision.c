/* precision.c - quantises an FP32 model's products to INT8, for the `precision` setting.
 *
 * Weights get a scale for each output channel, once for the model. Activations get a scale and a zero point
 * for each row or image in each run, so no calibration is needed and no row affects another. The proofs of
 * padding and batching see the result. */
#include <math.h>

#include "engine/compile/grid.h"
#include "engine/compile/outlier_channels.h"
#include "engine/compile/passes.h"
#include "engine/ir/recipe.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/integer_layers.h"
#include "engine/ops/magnitudes.h"
#include "engine/ops/ragged.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

static bool is_convolution(const hs_node *node)
{
    return node->op == &hs_op_conv_channels_first || node->op == &hs_op_conv;
}

/* A smaller layer gains less than quantising its input costs. */
static bool is_large_enough(const hs_node *node, int channel_axis)
{
    const hs_shape *weights = &node->inputs[HS_WEIGHTS_INPUT]->shape;
    const int64_t channels = weights->dims[channel_axis];
    const size_t terms = channels > 0 ? hs_shape_count(weights) / (size_t)channels : 0;

    if (terms < 16 || terms > HS_MOST_INTEGER_TERMS)
        return false;
    if (!is_convolution(node))
        return channels >= 8;

    const int64_t groups = ((const hs_window_attrs *)node->attrs)->groups;

    /* A filter over one or two channels is often a transform of a raw signal, which needs its range. */
    return terms >= 32 && groups > 0 && channels / groups >= 16 && weights->dims[1] >= (groups > 1 ? 16 : 3);
}

/* A second rounding would add to their error, and perhaps to their size. */
static bool are_quantized(hs_builder *b, const hs_value *weights)
{
    const hs_node *node = hs_unfold(b, weights);

    return node && (!hs_dtype_is_float(node->inputs[0]->dtype) || are_quantized(b, node->inputs[0]));
}

/* Weights that were written by hand select or count, and 8 bits would spoil that. */
static bool are_learned(hs_builder *b, const hs_value *weights)
{
    const void *data;

    return isfinite(hs_largest_magnitude(b, weights)) &&
           hs_builder_check(b, hs_constant_read(weights->constant, &data, b->err)) &&
           !hs_are_round(data, hs_shape_count(&weights->shape));
}

/* The weights of the split channels' copies. Each copy rounds at another place, so together they have two
 * more bits. */
static hs_value *copies_of(hs_builder *b, hs_value *weights, hs_value *scale, const hs_split_attrs *split)
{
    const int count = split->channels.count * HS_SPLIT_COPIES;
    int64_t channels[HS_MAX_RANK * HS_SPLIT_COPIES];
    float offsets[HS_MAX_RANK * HS_SPLIT_COPIES];
    hs_shape by_input = {2, {count, count}}, by_output = {2, {1, 1}};

    for (int i = 0; i < count; i++) {
        channels[i] = split->channels.at[i / HS_SPLIT_COPIES];
        offsets[i] = ((float)(i % HS_SPLIT_COPIES) + 0.5f) / HS_SPLIT_COPIES - 0.5f;
    }
    by_input.dims[split->axis] = 1;
    by_output.dims[split->axis] = scale->shape.dims[0];

    hs_value *steps = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1 - split->axis}, weights,
                              hs_emit_ints(b, channels, count));

    steps = hs_emit_with_number(b, HS_MUL, steps, split->divisor / HS_SPLIT_COPIES);
    steps = hs_emit_binary(b, HS_DIV, steps, hs_emit_reshape(b, scale, &by_output));
    steps =
        hs_emit_binary(b, HS_ADD, steps,
                       hs_emit_tensor(b, &(hs_tensor){.dtype = HS_F32, .shape = by_input, .data = offsets}));
    return hs_emit_quantize(b, NULL, steps, hs_emit_scalar(b, HS_F32, 1), hs_emit_scalar(b, HS_I8, 0));
}

static hs_quantized quantize_weights(hs_builder *b, hs_value *weights, const hs_split_attrs *split)
{
    hs_value *scale = hs_emit(b, &hs_op_weight_scales, split, weights);
    hs_value *values = hs_emit_quantize(b, &(hs_quantize_attrs){.axis = split->axis}, weights, scale,
                                        hs_emit_zero_point(b, HS_I8, 0, scale));

    if (split->channels.count > 0 && !b->failed)
        values = hs_emit(b, &hs_op_concat, &(hs_axis_attrs){1 - split->axis}, values,
                         copies_of(b, weights, scale, split));
    return (hs_quantized){.values = values, .scale = scale};
}

static hs_quantized quantize_rows(hs_builder *b, hs_value *x, const hs_split_attrs *split, hs_value *count)
{
    hs_value *results[3];

    if (!count && split->channels.count == 0)
        return hs_emit_quantize_rows(b, x, -1);
    hs_emit_node(
        b,
        &(hs_node){.op = &hs_op_quantize_split_rows,
                   .attrs = &(hs_split_attrs){.channels = split->channels, .divisor = split->divisor},
                   .inputs = (hs_value *[]){x, count},
                   .input_count = 2,
                   .output_count = HS_COUNT_OF(results)},
        results);
    return (hs_quantized){.values = results[0], .scale = results[1], .zero = results[2]};
}

/* The decomposition is channels-first. Around a core Conv, the transposes will cancel its own. */
static hs_value *emit_convolution(hs_builder *b, const hs_node *node, hs_value **in)
{
    const hs_ints perm = hs_channels_first_perm(in[HS_WEIGHTS_INPUT]->shape.rank);

    if (node->op == &hs_op_conv)
        in[0] = hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){perm}, in[0]);

    hs_value *y = hs_emit_list(b, &hs_op_integer_conv_channels_first, node->attrs, in, HS_INTEGER_INPUTS);

    return node->op == &hs_op_conv
               ? hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){hs_invert_perm(&perm)}, y)
               : y;
}

hs_value *hs_precision_rule(hs_builder *b, const hs_node *node)
{
    const bool convolves = is_convolution(node), is_ragged = node->op == &hs_op_ragged_matmul;

    if (!convolves && !is_ragged && node->op != &hs_op_matmul)
        return NULL;

    hs_value *given = node->inputs[HS_WEIGHTS_INPUT];
    const int channel_axis = convolves || ((const hs_matmul_attrs *)node->attrs)->transpose_b ? 0 : 1;

    if (!given->constant || given->dtype != HS_F32 ||
        (convolves ? given->shape.rank < 3 : given->shape.rank != 2) ||
        !is_large_enough(node, channel_axis) || are_quantized(b, given) || !are_learned(b, given))
        return NULL;

    const hs_split_attrs split = convolves
                                     ? (hs_split_attrs){.axis = channel_axis}
                                     : hs_find_outlier_channels(b, node->inputs[0], given, channel_axis);
    const hs_quantized weights = quantize_weights(b, given, &split);
    hs_value *in[HS_INTEGER_INPUTS] = {
        node->inputs[0],
        [HS_WEIGHTS_INPUT] = weights.values,
        [HS_BIAS_INPUT] = hs_input(node, HS_BIAS_INPUT),
        [HS_RESIDUAL_INPUT] = hs_input(node, HS_RESIDUAL_INPUT),
        [HS_SCALE_INPUT] = weights.scale,
    };

    if (convolves)
        return emit_convolution(b, node, in);

    hs_value *count = is_ragged ? node->inputs[HS_RAGGED_COUNT_INPUT] : NULL;
    const hs_quantized x = quantize_rows(b, node->inputs[0], &split, count);

    in[0] = x.values;
    in[HS_ZERO_INPUT] = x.zero;
    in[HS_ROW_SCALE_INPUT] = x.scale;
    in[HS_RAGGED_INTEGER_COUNT_INPUT] = count;
    return hs_emit_list(b, is_ragged ? &hs_op_ragged_integer_matmul : &hs_op_integer_matmul, node->attrs, in,
                        HS_INTEGER_INPUTS);
}
