/* compose.c - recognises composite ops that a file has written as several nodes, and restores those that a
 * delegate wants whole. */
#include "engine/compile/attention_pattern.h"
#include "engine/compile/passes.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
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

/* A product's second operand, as it would be stored for this `transpose_b`. */
static hs_value *second_operand(hs_builder *b, const hs_node *product, bool transpose_b)
{
    const hs_ints swap = hs_swap_last_two(product->inputs[1]->shape.rank);

    return ((const hs_matmul_attrs *)product->attrs)->transpose_b == transpose_b
               ? product->inputs[1]
               : hs_emit_transpose(b, product->inputs[1], &swap);
}

static hs_value *compose_attention(hs_builder *b, const hs_node *weighting)
{
    hs_attention_pattern found;

    if (!hs_find_attention(weighting, &found) || found.biases[1])
        return NULL;

    hs_value *keys = second_operand(b, found.product, true), *values = second_operand(b, weighting, false);
    hs_value *result =
        hs_emit(b, &hs_op_attention, &found.attrs, found.product->inputs[0], keys, values, found.biases[0]);

    return hs_emit_reshape(b, result, &weighting->outputs[0]->shape);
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
