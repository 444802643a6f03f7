/* batch_norm_folding.c - folds a constant scale or shift for each channel into the Conv or MatMul before it.
 *
 * This runs before shapes are known, so it has only the constants' shapes and the inputs' ranks to go by.
 * Folding changes the order of the arithmetic, so it is skipped where more than the last bits of the result
 * could change. */
#include "engine/compile/passes.h"
#include "engine/ops/magnitudes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"

typedef struct linear {
    const hs_node *node;
    int weights_axis; /* the one that has the output's channels */
    int64_t channels;
    int rank, axes_after; /* the least rank that the output can have, and its axes after the channels */
} linear;

static bool keeps_matrix(const hs_node *node)
{
    for (int i = 1; i < node->input_count; i++)
        if (node->inputs[i] && (!node->inputs[i]->constant || node->inputs[i]->shape.rank > 2))
            return false;
    if (node->op == &hs_op_matmul)
        return node->inputs[1] && node->inputs[1]->shape.rank == 2;
    return node->op->traits & HS_OP_ELEMENTWISE || node->op == &hs_op_channel_affine;
}

static bool is_matrix(const hs_value *value)
{
    const int farthest = 64;

    for (int step = 0; step < farthest && value->producer && keeps_matrix(value->producer); step++)
        value = value->producer->inputs[0];
    return value->shape.rank == 2 || hs_made_by(value, &hs_op_matrix) || hs_made_by(value, &hs_op_flatten);
}

static bool find_linear(const hs_value *value, linear *out)
{
    const hs_node *node = value->producer;

    if (!node || (node->op != &hs_op_matmul && node->op != &hs_op_conv_channels_first))
        return false;

    const hs_value *weights = node->inputs[HS_WEIGHTS_INPUT], *bias = hs_input(node, HS_BIAS_INPUT);
    const int rank = weights->shape.rank;

    if (!hs_has_one_user(value) || value->dtype != HS_F32 || !weights->constant ||
        (node->op == &hs_op_matmul ? rank != 2 : rank < 3))
        return false;
    if (node->op == &hs_op_matmul)
        *out = (linear){.node = node,
                        .weights_axis = !((const hs_matmul_attrs *)node->attrs)->transpose_b,
                        .rank = is_matrix(value) ? 2 : 1};
    else
        *out = (linear){.node = node, .rank = rank, .axes_after = rank - 2};
    out->channels = weights->shape.dims[out->weights_axis];
    return !bias || (bias->constant && hs_shape_equal(&bias->shape, &(hs_shape){1, {out->channels}}));
}

static bool is_per_channel(const hs_value *operand, const linear *layer)
{
    const hs_shape *shape = &operand->shape;
    const int axis = shape->rank - 1 - layer->axes_after;

    if (!operand->constant || shape->rank > layer->rank)
        return false;
    return hs_shape_count(shape) == 1 || (axis >= 0 && shape->dims[axis] == layer->channels &&
                                          (int64_t)hs_shape_count(shape) == layer->channels);
}

static hs_value *as_vector(hs_builder *b, hs_value *operand, const linear *layer)
{
    operand = hs_emit_reshape(b, operand, &(hs_shape){1, {(int64_t)hs_shape_count(&operand->shape)}});
    return hs_emit(b, &hs_op_expand, NULL, operand, hs_emit_ints(b, &layer->channels, 1));
}

static bool is_within(double magnitude, double limit)
{
    return magnitude >= 1 / limit && magnitude <= limit;
}

/* Scaled terms may overflow or underflow where the scaled sum does not, and no longer cancel exactly. */
static bool may_scale(hs_builder *b, const hs_value *weights, const hs_value *scale)
{
    const double factor = hs_largest_magnitude(b, scale);
    const void *data;

    /* Batch norm needs factors above 1. A lone number is rare enough to be left alone. */
    if (!is_within(factor, 0x1p20) || (factor > 1 && hs_shape_count(&scale->shape) == 1))
        return false;
    return is_within(factor * hs_largest_magnitude(b, weights), 0x1p60) &&
           hs_builder_check(b, hs_constant_read(weights->constant, &data, b->err)) &&
           !hs_are_round(data, hs_shape_count(&weights->shape));
}

/* `scale` or `shift` may be NULL. */
static hs_value *fold_into_layer(hs_builder *b, const linear *layer, hs_value *scale, hs_value *shift)
{
    hs_value *weights = layer->node->inputs[HS_WEIGHTS_INPUT], *bias = hs_input(layer->node, HS_BIAS_INPUT);

    /* Weights with another user would be held twice. */
    if (scale && (!hs_has_one_user(weights) || !may_scale(b, weights, scale)))
        return NULL;
    if (scale && bias) {
        bias = hs_is_modest(b, bias) ? hs_emit_binary(b, HS_MUL, bias, as_vector(b, scale, layer)) : NULL;
        if (!bias || !hs_is_modest(b, bias))
            return NULL;
    }
    if (shift) {
        bias = hs_merge_biases(b, bias, as_vector(b, shift, layer));
        if (!bias)
            return NULL;
    }
    if (scale) {
        hs_shape column = {.rank = weights->shape.rank};

        for (int axis = 0; axis < column.rank; axis++)
            column.dims[axis] = axis == layer->weights_axis ? layer->channels : 1;
        weights = hs_emit_binary(b, HS_MUL, weights, hs_emit_reshape(b, as_vector(b, scale, layer), &column));
    }
    b->name = layer->node->name;
    return hs_emit(b, layer->node->op, layer->node->attrs, layer->node->inputs[0], weights, bias);
}

hs_value *hs_fold_batch_norm_rule(hs_builder *b, const hs_node *node)
{
    const bool is_scale = node->op == &hs_binary_ops[HS_MUL];
    linear layer;

    if (node->op == &hs_op_channel_affine && find_linear(node->inputs[0], &layer) && layer.rank >= 2) {
        for (int i = 1; i <= 2; i++)
            if (!node->inputs[i]->constant ||
                !hs_shape_equal(&node->inputs[i]->shape, &(hs_shape){1, {layer.channels}}))
                return NULL;
        return fold_into_layer(b, &layer, node->inputs[1], node->inputs[2]);
    }
    for (int i = 0; i < 2 && (is_scale || node->op == &hs_binary_ops[HS_ADD]); i++) {
        hs_value *other = node->inputs[1 - i];

        if (find_linear(node->inputs[i], &layer) && is_per_channel(other, &layer))
            return fold_into_layer(b, &layer, is_scale ? other : NULL, is_scale ? NULL : other);
    }
    return NULL;
}
