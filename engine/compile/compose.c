/* compose.c - puts together again the composites that a file spells out, if the graph keeps them. */
#include "engine/compile/passes.h"
#include "engine/ops/attention.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

const hs_op *const hs_composites[] = {&hs_op_depth_to_space, &hs_op_attention, NULL};

/* The transpose alone is matched: the reshapes on each side of it then merge with their neighbours. */
static hs_value *compose_depth_to_space(hs_builder *b, const hs_node *transpose)
{
    hs_value *x = transpose->inputs[0];
    const hs_ints perm = hs_transpose_perm(transpose->attrs, x->shape.rank);
    const bool channels_first = hs_ints_equal(&perm, &(hs_ints){6, {0, 1, 4, 2, 5, 3}});

    if (!channels_first && !hs_ints_equal(&perm, &(hs_ints){6, {0, 3, 4, 1, 5, 2}}))
        return NULL;

    const int64_t *dims = x->shape.dims, block = dims[2];

    if (block < 2 || block > INT16_MAX || block != dims[channels_first ? 3 : 1])
        return NULL;
    x = hs_emit_reshape(b, x, &(hs_shape){4, {dims[0], (int64_t)hs_span(&x->shape, 1, 4), dims[4], dims[5]}});
    x = hs_emit(b, &hs_op_depth_to_space, &((hs_depth_to_space_attrs){block, channels_first}), x);
    return hs_emit_reshape(b, x, &transpose->outputs[0]->shape);
}

/* The node that made `value`, if it is `op` and nothing else needs its result. */
static const hs_node *private_result(const hs_value *value, const hs_op *op)
{
    return value && hs_has_one_user(value) ? hs_made_by(value, op) : NULL;
}

static bool is_plain_product(const hs_node *node)
{
    return node && node->input_count == 2 && node->inputs[0] && node->inputs[0]->shape.rank >= 2 &&
           node->inputs[1]->shape.rank >= 2 &&
           ((const hs_matmul_attrs *)node->attrs)->activation.kind == HS_NO_ACTIVATION;
}

/* The product of queries and keys, if `scores` is that times a number. */
static const hs_node *scaled_product(const hs_value *scores, double *out_scale)
{
    const hs_node *quotient = private_result(scores, &hs_binary_ops[HS_DIV]);
    const hs_value *unscaled = hs_beside_number(private_result(scores, &hs_binary_ops[HS_MUL]), out_scale);

    if (quotient && hs_value_number(quotient->inputs[1], out_scale)) {
        unscaled = quotient->inputs[0];
        *out_scale = 1 / *out_scale;
    }
    *out_scale = unscaled ? *out_scale : 1;

    const hs_node *product = private_result(unscaled ? unscaled : scores, &hs_op_matmul);

    return is_plain_product(product) ? product : NULL;
}

static hs_value *compose_attention(hs_builder *b, const hs_node *weighting)
{
    const hs_node *softmax = private_result(weighting->inputs[0], &hs_op_softmax);

    softmax = softmax ? softmax : private_result(weighting->inputs[0], &hs_op_safe_softmax);
    if (!softmax || !is_plain_product(weighting) || ((const hs_matmul_attrs *)weighting->attrs)->transpose_b)
        return NULL;

    const hs_value *scores = softmax->inputs[0];
    const hs_node *sum = private_result(scores, &hs_binary_ops[HS_ADD]);
    const int rank = scores->shape.rank;
    hs_value *bias = NULL;
    double scale = 1;
    const hs_node *product = scaled_product(scores, &scale);

    for (int i = 0; sum && !product && i < 2; i++) {
        product = scaled_product(sum->inputs[i], &scale);
        bias = sum->inputs[1 - i];
    }
    if (!product || !hs_shape_equal(&product->outputs[0]->shape, &scores->shape) ||
        hs_axis(((const hs_axis_attrs *)softmax->attrs)->axis, rank) != rank - 1)
        return NULL;

    hs_value *keys = product->inputs[1];
    const hs_ints swap = hs_swap_last_two(keys->shape.rank);

    if (!((const hs_matmul_attrs *)product->attrs)->transpose_b)
        keys = hs_emit_transpose(b, keys, &swap);

    const hs_attention_attrs attrs = {(float)scale, hs_softmax_guard_of(softmax->op, softmax->attrs)};

    return hs_emit(b, &hs_op_attention, &attrs, product->inputs[0], keys, weighting->inputs[1], bias);
}

hs_value *hs_compose_rule(hs_builder *b, const hs_node *node)
{
    if (node->op == &hs_op_transpose && hs_graph_keeps(b->graph, &hs_op_depth_to_space))
        return compose_depth_to_space(b, node);
    if (node->op == &hs_op_matmul && hs_graph_keeps(b->graph, &hs_op_attention))
        return compose_attention(b, node);
    /* Reshapes that a composite has made redundant. */
    return node->op == &hs_op_reshape ? hs_view_rule(b, node) : NULL;
}
