/* epilogue_fusion.c - the "fuse" pass. It fuses a bias, a residual and an activation into the Conv or MatMul
 * before them, and a scale and a bias into the layer or RMS norm before them, so that the result is written
 * to memory once.
 *
 * It changes the graph before placement, so delegates benefit too. Kernel fusion (kernel_fusion.h) is a
 * separate, later step. */
#include <string.h>

#include "engine/compile/passes.h"
#include "engine/ops/axes.h"
#include "engine/ops/magnitudes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"

/* `operand` as a vector with one element for each position in the axes of `shape` from `axis` on; or NULL if
 * it varies along an earlier one. */
static hs_value *as_trailing_vector(hs_builder *b, hs_value *operand, const hs_shape *shape, int axis)
{
    const int leading = HS_MAX(operand->shape.rank - (shape->rank - axis), 0);
    const hs_shape vector = {1, {(int64_t)hs_span(shape, axis, shape->rank)}};

    if (hs_span(&operand->shape, 0, leading) != 1)
        return NULL;
    if (hs_shape_count(&operand->shape) == hs_shape_count(&vector))
        return hs_emit_reshape(b, operand, &vector);
    if (!operand->constant)
        return NULL;
    operand =
        hs_emit(b, &hs_op_expand, NULL, operand, hs_emit_ints(b, shape->dims + axis, shape->rank - axis));
    return hs_emit_reshape(b, operand, &vector);
}

static bool has_open_epilogue(const hs_node *node)
{
    return node->op->traits & HS_OP_EPILOGUE &&
           ((const hs_activation *)node->attrs)->kind == HS_NO_ACTIVATION;
}

static hs_value *fuse_activation(hs_builder *b, const hs_node *linear, const hs_node *unary)
{
    const hs_activation activation = {.kind = unary->op->code,
                                      .attrs = *(const hs_unary_attrs *)unary->attrs};
    union {
        hs_matmul_attrs matmul;
        hs_window_attrs window;
    } attrs;

    /* With a rarer function, delegates would have to decline the whole product. */
    if (activation.kind < HS_TANH)
        return NULL;
    memcpy(&attrs, linear->attrs, linear->op->attrs_size);
    memcpy(&attrs, &activation, sizeof activation);
    return hs_emit_changed(b, linear, &attrs, 0, linear->inputs[0]);
}

static hs_value *fuse_addend(hs_builder *b, const hs_node *linear, hs_value *addend)
{
    const hs_shape *shape = &linear->outputs[0]->shape;
    hs_value *bias = hs_input(linear, HS_BIAS_INPUT);
    const bool is_whole = hs_shape_equal(&addend->shape, shape);
    /* Some convolutions start their sums from the bias, so there its size must be known. */
    const bool takes_any_bias = !is_whole && !bias && linear->op != &hs_op_conv;

    /* Nothing may be added after the residual. */
    if (hs_input(linear, HS_RESIDUAL_INPUT) || (addend->constant && !hs_is_modest(b, addend)))
        return NULL;
    if (shape->rank > 0 && (addend->constant || takes_any_bias)) {
        hs_value *vector = as_trailing_vector(b, addend, shape, shape->rank - 1);

        vector = vector && bias ? hs_merge_biases(b, bias, vector) : vector;
        if (vector)
            return hs_emit_changed(b, linear, linear->attrs, HS_BIAS_INPUT, vector);
    }
    return is_whole ? hs_emit_changed(b, linear, linear->attrs, HS_RESIDUAL_INPUT, addend) : NULL;
}

/* `input` is 1 for a scale and 2 for a bias. Each must come before any that follows it. */
static hs_value *fuse_affine(hs_builder *b, const hs_node *norm, int input, hs_value *operand)
{
    const hs_shape *shape = &norm->outputs[0]->shape;
    const int axis = hs_axis(((const hs_norm_attrs *)norm->attrs)->axis, shape->rank);
    hs_value *vector = norm->input_count <= input ? as_trailing_vector(b, operand, shape, axis) : NULL;

    return vector ? hs_emit_changed(b, norm, norm->attrs, input, vector) : NULL;
}

static hs_value *fuse_into(hs_builder *b, const hs_node *earlier, const hs_node *node, hs_value *other)
{
    const bool adds = node->op == &hs_binary_ops[HS_ADD];

    if (has_open_epilogue(earlier) && hs_is_unary(node->op))
        return fuse_activation(b, earlier, node);
    if (has_open_epilogue(earlier) && adds)
        return fuse_addend(b, earlier, other);
    if ((earlier->op == &hs_op_layer_norm || earlier->op == &hs_op_rms_norm) &&
        (adds || node->op == &hs_binary_ops[HS_MUL]))
        return fuse_affine(b, earlier, adds ? 2 : 1, other);
    return NULL;
}

hs_value *hs_fuse_epilogue_rule(hs_builder *b, const hs_node *node)
{
    const hs_value *result = node->outputs[0];
    hs_value *fused = NULL;

    if (result->dtype != HS_F32 || (!hs_is_unary(node->op) && !hs_is_binary(node->op)))
        return NULL;
    for (int i = 0; i < node->input_count && !fused; i++) {
        const hs_value *operand = node->inputs[i];

        if (operand->producer && hs_has_one_user(operand) && hs_shape_equal(&operand->shape, &result->shape))
            fused = fuse_into(b, operand->producer, node, hs_input(node, 1 - i));
    }
    return fused;
}
