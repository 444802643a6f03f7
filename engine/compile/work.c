#include "engine/compile/work.h"

#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/recurrent.h"
#include "engine/ops/window.h"

bool hs_node_multiplies_bytes(const hs_node *node)
{
    if (hs_is_recurrent(node->op))
        return hs_input(node, HS_RECURRENCE_SCALE_INPUT);
    return node->op == &hs_op_integer_matmul || node->op == &hs_op_integer_conv;
}

/* The terms in each element of the first output. */
static size_t count_terms(const hs_node *node)
{
    const hs_op *op = node->op;

    if (op == &hs_op_matmul || op == &hs_op_integer_matmul) {
        const hs_shape *a = &node->inputs[0]->shape;

        return (size_t)a->dims[a->rank - 1];
    }
    if (op == &hs_op_conv || op == &hs_op_integer_conv) {
        const hs_shape *weights = &node->inputs[HS_WEIGHTS_INPUT]->shape;

        return hs_span(weights, 1, weights->rank);
    }
    return hs_is_recurrent(op) ? (size_t)node->inputs[HS_RECURRENCE_INPUT]->shape.dims[1] : 0;
}

double hs_node_multiply_adds(const hs_node *node)
{
    return (double)count_terms(node) * (double)hs_shape_count(&node->outputs[0]->shape);
}
