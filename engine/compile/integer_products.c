/* integer_products.c - turns a Conv or MatMul of dequantised bytes and dequantised weights into an integer
 * product with an FP32 result. The requantise pass later merges the Quantize that follows it.
 *
 * This runs once for a model, so that all variants share the result. It runs again for each variant, for the
 * products that decompositions such as ConvTranspose have made. */
#include <assert.h>

#include "engine/compile/grid.h"
#include "engine/compile/passes.h"
#include "engine/ir/recipe.h"
#include "engine/ops/integer_layers.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

/* Constant bytes that stand for weights. Element i has scale and zero point number i / repeats % count. */
typedef struct byte_weights {
    hs_value *values, *scale, *zero;
    size_t repeats, count;
} byte_weights;

/* Whether the scales change along this axis alone. */
static bool vary_along(const byte_weights *weights, int axis)
{
    const hs_shape *shape = &weights->values->shape;

    return weights->repeats % hs_span(shape, axis + 1, shape->rank) == 0 &&
           hs_span(shape, axis, shape->rank) % (weights->repeats * weights->count) == 0;
}

static bool read_dequantize(const hs_node *node, byte_weights *out)
{
    const hs_quantize_attrs *attrs = node->attrs;

    *out = (byte_weights){.values = node->inputs[0], .scale = node->inputs[1], .zero = node->inputs[2]};
    if (!out->values->constant || !out->scale->constant || !out->zero->constant ||
        !hs_is_byte(out->values->dtype) || out->zero->dtype != out->values->dtype ||
        hs_value_bytes(out->values) == 0)
        return false;

    const hs_shape *shape = &out->values->shape;

    out->count = hs_shape_count(&out->scale->shape);
    out->repeats = out->count > 1 ? hs_span(shape, hs_axis(attrs->axis, shape->rank) + 1, shape->rank) : 1;
    return out->count == 1 || attrs->block == 0;
}

static bool transpose_weights(hs_builder *b, const hs_node *transpose, byte_weights *weights)
{
    const hs_shape *from = &weights->values->shape, *to = &transpose->outputs[0]->shape;
    const hs_ints perm = hs_transpose_perm(transpose->attrs, to->rank);
    int axis = 0;

    while (weights->count > 1 && axis < to->rank && !vary_along(weights, (int)perm.at[axis]))
        axis++;
    if (axis == to->rank)
        return false;
    if (weights->count > 1)
        weights->repeats = weights->repeats / hs_span(from, (int)perm.at[axis] + 1, from->rank) *
                           hs_span(to, axis + 1, to->rank);
    weights->values = hs_emit_transpose(b, weights->values, &perm);
    return !b->failed && weights->values->constant;
}

/* Finds the bytes behind a constant, and arranges them as it is. */
static bool find_weights(hs_builder *b, const hs_value *value, byte_weights *out)
{
    const hs_node *node = hs_unfold(b, value);

    if (!node ||
        !(hs_dequantizes(node->op) ? read_dequantize(node, out)
                                   : node->op == &hs_op_transpose && find_weights(b, node->inputs[0], out) &&
                                         transpose_weights(b, node, out)))
        return false;
    out->values = hs_emit_reshape(b, out->values, &value->shape);
    return !b->failed;
}

/* The scales or zero points as a vector of one, or of one for each position along `axis`. */
static hs_value *along_axis(hs_builder *b, const byte_weights *weights, int axis, hs_value *parameter)
{
    const hs_shape *shape = &weights->values->shape;
    const int64_t count = (int64_t)weights->count;

    if (count == 1 || count == shape->dims[axis])
        return hs_emit_flat(b, parameter);

    const int64_t inner = (int64_t)(weights->repeats / hs_span(shape, axis + 1, shape->rank));

    assert(count > 0 && inner > 0);

    const int64_t dims[] = {shape->dims[axis] / count / inner, count, inner};

    parameter = hs_emit_reshape(b, parameter, &(hs_shape){2, {count, 1}});
    return hs_emit_flat(b, hs_emit(b, &hs_op_expand, NULL, parameter, hs_emit_ints(b, dims, 3)));
}

hs_value *hs_integer_product_rule(hs_builder *b, const hs_node *node)
{
    const hs_op *op = node->op == &hs_op_conv_channels_first ? &hs_op_integer_conv_channels_first
                      : node->op == &hs_op_conv              ? &hs_op_integer_conv
                                                             : &hs_op_integer_matmul;
    const bool convolves = op != &hs_op_integer_matmul;

    if ((!convolves && node->op != &hs_op_matmul) || node->outputs[0]->dtype != HS_F32)
        return NULL;

    const hs_value *real = node->inputs[HS_WEIGHTS_INPUT];
    const int axis = convolves || ((const hs_matmul_attrs *)node->attrs)->transpose_b ? 0 : 1;
    hs_grid grid;
    hs_value *x = real->constant && (convolves ? real->shape.rank >= 3 : real->shape.rank == 2)
                      ? hs_bytes_behind(b, node->inputs[0], &grid)
                      : NULL;
    byte_weights weights;

    if (!x || !find_weights(b, real, &weights) || (weights.count > 1 && !vary_along(&weights, axis)) ||
        hs_shape_count(&real->shape) / (size_t)real->shape.dims[axis] > HS_MOST_INTEGER_TERMS)
        return NULL;
    b->name = node->name;

    hs_value *in[HS_INTEGER_INPUTS] = {
        x,
        [HS_WEIGHTS_INPUT] = weights.values,
        [HS_BIAS_INPUT] = hs_input(node, HS_BIAS_INPUT),
        [HS_RESIDUAL_INPUT] = hs_input(node, HS_RESIDUAL_INPUT),
        [HS_ZERO_INPUT] = hs_emit_scalar(b, grid.dtype, grid.zero),
        [HS_WEIGHTS_ZERO_INPUT] = along_axis(b, &weights, axis, weights.zero),
        [HS_SCALE_INPUT] =
            hs_emit_with_number(b, HS_MUL, along_axis(b, &weights, axis, weights.scale), grid.scale),
    };

    return hs_emit_list(b, op, node->attrs, in, HS_INTEGER_INPUTS);
}
