/* unround.c - removes the rounding that a QDQ model has inside a layer: between a product and its bias, and
 * between the parts of a norm or of attention. The later passes can then find those layers and fuse them.
 *
 * A pair is a Quantize and the Dequantize that undoes it. Without one, a result is nearer to the FP32
 * model's. But a quantiser also drops a Relu or a Clip when a pair's range does its work, so a pair stays if
 * its range suggests that. */
#include <math.h>

#include "engine/compile/grid.h"
#include "engine/compile/passes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"

enum {
    DEEPEST = 12
};

/* A range that was measured starts below zero, and its width is no round number. */
static bool may_be_activation(const hs_grid *grid)
{
    const double eighths = 8.0 * UINT8_MAX * grid->scale;

    return grid->zero == hs_lowest_byte(grid->dtype) ||
           (eighths <= 8 * 128 && fabs(eighths - rint(eighths)) <= 2e-7 * eighths);
}

/* What `value` was before the pairs that made it. */
static hs_value *before_pairs(hs_value *value, bool even_activations)
{
    hs_grid from, to;
    const hs_node *quantize;

    for (int depth = 0; depth < DEEPEST; depth++, value = quantize->inputs[0]) {
        quantize = hs_quantized_to(hs_dequantized_from(value, &from), &to);
        if (!quantize || !hs_same_grid(&from, &to) || (!even_activations && may_be_activation(&to)))
            break;
    }
    return value;
}

static bool is_binary(const hs_node *node, hs_binary kind)
{
    return node && node->op == &hs_binary_ops[kind];
}

/* Which input of a binary op is computed, if the other is a constant; or -1. */
static int computed_input(const hs_node *node)
{
    return node->inputs[1]->constant ? 0 : node->inputs[0]->constant ? 1 : -1;
}

/* Biases and norms */

static bool is_linear(const hs_value *value)
{
    const hs_node *product = hs_made_by(value, &hs_op_integer_matmul);

    return product && product->inputs[HS_WEIGHTS_INPUT]->constant;
}

/* A vector of constants is added to a product, or scales or shifts a norm. */
static hs_value *unround_affine(hs_builder *b, const hs_node *node)
{
    const int input = computed_input(node);

    if (input < 0 || hs_shape_count(&node->inputs[1 - input]->shape) == 1 ||
        !hs_has_one_user(node->inputs[input]))
        return NULL;

    hs_value *x = before_pairs(node->inputs[input], false);
    const hs_node *scaling = is_binary(x->producer, HS_MUL) ? x->producer : NULL;
    const hs_value *normed =
        scaling && computed_input(scaling) >= 0 ? scaling->inputs[computed_input(scaling)] : x;
    const bool is_norm = hs_made_by(normed, &hs_op_layer_norm) || hs_made_by(normed, &hs_op_rms_norm);

    if (x == node->inputs[input] || !(is_norm || (is_binary(node, HS_ADD) && is_linear(x))))
        return NULL;
    return hs_emit_changed(b, node, node->attrs, input, x);
}

/* The parts of a norm, without pairs. What is normalised keeps its own. */
static hs_value *norm_part(hs_builder *b, hs_value *value, int depth)
{
    const hs_node *node = before_pairs(value, true)->producer;
    const hs_op *mean = &hs_reduce_ops[HS_REDUCE_MEAN];

    if (!node || depth == 0)
        return value;
    if (is_binary(node, HS_SUB)) {
        const hs_node *centre = hs_made_by(before_pairs(node->inputs[1], true), mean);

        return centre && centre->inputs[0] == node->inputs[0]
                   ? hs_emit_changed(b, node, node->attrs, 1, centre->outputs[0])
                   : value;
    }
    if (is_binary(node, HS_MUL) && node->inputs[0] == node->inputs[1]) {
        hs_value *root = norm_part(b, node->inputs[0], 1);

        return hs_emit_binary(b, HS_MUL, root, root);
    }

    const bool has_constant = is_binary(node, HS_ADD) || is_binary(node, HS_DIV);
    const int input = has_constant                                             ? computed_input(node)
                      : node->op == mean || node->op == &hs_unary_ops[HS_SQRT] ? 0
                                                                               : -1;

    if (input < 0 || depth == 1)
        return value;
    return hs_emit_changed(b, node, node->attrs, input, norm_part(b, node->inputs[input], depth - 1));
}

/* x / deviation, or x * (1 / deviation) */
static hs_value *unround_norm(hs_builder *b, const hs_node *node)
{
    const int parts = 6;
    const hs_node *last = before_pairs(node->inputs[1], true)->producer;

    if (!last || last->op != (is_binary(node, HS_DIV) ? &hs_unary_ops[HS_SQRT] : &hs_binary_ops[HS_DIV]))
        return NULL;

    hs_value *x = norm_part(b, node->inputs[0], 1), *deviation = norm_part(b, node->inputs[1], parts);
    const hs_value *whole = hs_emit_binary(b, node->op->code, x, deviation);
    hs_value *norm = whole->producer ? hs_raise_rule(b, whole->producer) : NULL;

    return hs_made_by(norm, &hs_op_layer_norm) || hs_made_by(norm, &hs_op_rms_norm) ? norm : NULL;
}

/* Attention */

/* Queries, keys or values without pairs, if they come from a linear layer; or NULL. */
static hs_value *projection(hs_builder *b, hs_value *value, int depth)
{
    double factor;

    value = before_pairs(value, false);

    const hs_node *node = value->producer;

    if (is_linear(value))
        return value;
    if (!node || depth == 0 ||
        !(hs_only_moves(node->op) || is_binary(node, HS_ADD) || hs_less_number_factor(value, &factor)))
        return NULL;

    const int input = hs_is_binary(node->op) ? computed_input(node) : 0;
    hs_value *source = input < 0 ? NULL : projection(b, node->inputs[input], depth - 1);

    return source ? hs_emit_changed(b, node, node->attrs, input, source) : NULL;
}

static hs_value *operand(hs_builder *b, hs_value *value)
{
    hs_value *unrounded = projection(b, value, DEEPEST);

    return unrounded ? unrounded : value;
}

/* Scores without pairs, if they come from a product of activations; or NULL. A mask keeps its pair. */
static hs_value *scores_of(hs_builder *b, hs_value *value, int depth)
{
    const hs_node *node = before_pairs(value, false)->producer;

    if (!node || depth == 0)
        return NULL;
    if (node->op == &hs_op_matmul && node->input_count == 2 && !node->inputs[1]->constant) {
        hs_value *q = operand(b, node->inputs[0]), *k = operand(b, node->inputs[1]);

        b->name = node->name;
        return hs_emit(b, node->op, node->attrs, q, k);
    }

    const bool combines = is_binary(node, HS_ADD) || is_binary(node, HS_MUL) || is_binary(node, HS_DIV) ||
                          node->op == &hs_op_where;

    for (int i = 0; i < (combines ? node->input_count : hs_only_moves(node->op)); i++) {
        hs_value *source = scores_of(b, node->inputs[i], depth - 1);

        if (source)
            return hs_emit_changed(b, node, node->attrs, i, source);
    }
    return NULL;
}

/* A Quantize takes NaN to the lowest byte, so a guard against NaN after one does nothing. */
static hs_value *before_guard(hs_value *value)
{
    const hs_node *where = hs_made_by(value, &hs_op_where);
    const hs_node *equal = where ? where->inputs[0]->producer : NULL;

    return equal && is_binary(equal, HS_EQUAL) && equal->inputs[0] == where->inputs[1] &&
                   equal->inputs[1] == where->inputs[1] && hs_made_by(where->inputs[1], &hs_op_dequantize)
               ? where->inputs[1]
               : value;
}

/* Probabilities without pairs, or NULL. They get a guard, which does for a NaN what their pair did. */
static hs_value *probabilities(hs_builder *b, hs_value *value, int depth)
{
    const int most_score_ops = 6;

    value = before_pairs(before_guard(before_pairs(value, true)), true);

    const hs_node *node = value->producer;

    if (!node || depth == 0)
        return NULL;
    if (hs_only_moves(node->op)) {
        hs_value *source = probabilities(b, node->inputs[0], depth - 1);

        return source ? hs_emit_changed(b, node, node->attrs, 0, source) : NULL;
    }
    if (node->op != &hs_op_softmax ||
        hs_axis(((const hs_axis_attrs *)node->attrs)->axis, value->shape.rank) != value->shape.rank - 1)
        return NULL;

    const hs_safe_softmax_attrs attrs = {.axis = -1, .guard = HS_ZERO_IF_NAN};
    hs_value *scores = scores_of(b, node->inputs[0], most_score_ops);

    return scores ? hs_emit(b, &hs_op_safe_softmax, &attrs, scores) : NULL;
}

static hs_value *unround_attention(hs_builder *b, const hs_node *weighting)
{
    hs_value *weights = hs_made_by(weighting->inputs[0], &hs_op_dequantize) && weighting->input_count == 2
                            ? probabilities(b, weighting->inputs[0], DEEPEST)
                            : NULL;
    hs_value *values = weights ? operand(b, weighting->inputs[1]) : NULL;

    b->name = weighting->name;
    return weights ? hs_emit(b, weighting->op, weighting->attrs, weights, values) : NULL;
}

hs_value *hs_unround_rule(hs_builder *b, const hs_node *node)
{
    if (node->outputs[0]->dtype != HS_F32)
        return NULL;
    if (node->op == &hs_op_matmul)
        return unround_attention(b, node);

    hs_value *norm = is_binary(node, HS_DIV) || is_binary(node, HS_MUL) ? unround_norm(b, node) : NULL;

    return !norm && (is_binary(node, HS_ADD) || is_binary(node, HS_MUL)) ? unround_affine(b, node) : norm;
}
