/* layout.c - keeps images channels-last from one convolution to the next.
 *
 * op(Transpose(x)) becomes Transpose(op'(x)) wherever the op can work on its axes in another order. In this
 * way the transpose after one convolution reaches the transpose before the next, and the two cancel. */
#include <stdlib.h>

#include "engine/compile/passes.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/blend.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"

static bool find_perm(const hs_value *value, hs_ints *out)
{
    const hs_node *transpose = hs_made_by(value, &hs_op_transpose);

    if (transpose)
        *out = hs_transpose_perm(transpose->attrs, value->shape.rank);
    return transpose;
}

static bool is_cheap_to_transpose(const hs_value *value)
{
    const size_t most_copied_per_variant = 256 << 10;
    int long_axes = 0;

    for (int axis = 0; axis < value->shape.rank; axis++)
        long_axes += value->shape.dims[axis] > 1;
    return long_axes <= 1 || (value->constant && hs_value_bytes(value) <= most_copied_per_variant);
}

/* Whether moving `perm` past all of the node's inputs should leave less to transpose. */
static bool is_worth_sinking(const hs_node *node, const hs_ints *perm)
{
    const hs_ints channels_first = hs_channels_first_perm(perm->count);
    size_t saved = 0, added = 0;

    for (int i = 0; i < node->input_count; i++) {
        hs_ints own;

        if (find_perm(node->inputs[i], &own) && hs_ints_equal(&own, perm))
            saved += hs_value_bytes(node->inputs[i]);
        else if (hs_made_by(node->inputs[i], &hs_op_matmul))
            return false; /* tokens, not pixels: more products will follow, which want it as it is */
        else if (!is_cheap_to_transpose(node->inputs[i]))
            added += hs_value_bytes(node->inputs[i]);
    }
    /* After a convolution another is likely to follow, and to cancel the transpose of the result. */
    if (hs_ints_equal(perm, &channels_first))
        return added <= saved;
    return added == 0 && saved >= hs_value_bytes(node->outputs[0]);
}

static hs_value *with_rank(hs_builder *b, hs_value *value, int rank)
{
    hs_shape shape = {.rank = rank};

    for (int axis = 0, missing = rank - value->shape.rank; axis < rank; axis++)
        shape.dims[axis] = axis < missing ? 1 : value->shape.dims[axis - missing];
    return value->shape.rank == rank ? value : hs_emit_reshape(b, value, &shape);
}

/* For ops whose inputs all line up with the output. */
static hs_value *sink_past_all_inputs(hs_builder *b, const hs_node *node, const hs_ints *perm)
{
    const hs_ints inverse = hs_invert_perm(perm);
    hs_value **inputs = calloc((size_t)node->input_count, sizeof *inputs);
    hs_axis_attrs moved;

    if (!inputs)
        return hs_builder_out_of_memory(b);
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i];
        if (inputs[i]->shape.rank > 0)
            inputs[i] = hs_emit_transpose(b, with_rank(b, inputs[i], perm->count), &inverse);
    }

    const bool has_axis = !(node->op->traits & HS_OP_ELEMENTWISE);

    if (has_axis)
        moved.axis = perm->at[hs_axis(((const hs_axis_attrs *)node->attrs)->axis, perm->count)];

    hs_value *result = hs_emit_list(b, node->op, has_axis ? &moved : node->attrs, inputs, node->input_count);

    free(inputs);
    return result;
}

static hs_value *sink_past_reduction(hs_builder *b, const hs_node *node, const hs_ints *perm)
{
    const hs_ints *axes = &((const hs_reduce_attrs *)node->attrs)->axes;
    unsigned moved = 0;

    for (int i = 0; i < axes->count; i++)
        moved |= HS_BIT(perm->at[axes->at[i]]);
    return hs_emit_reduce(b, node->op->code, node->inputs[0]->producer->inputs[0], moved);
}

/* Slice and Pad both list their axes in input 3. */
static hs_value *sink_past_listed_axes(hs_builder *b, const hs_node *node, const hs_ints *perm)
{
    const hs_tensor listed = hs_value_tensor(hs_input(node, 3));
    hs_ints axes =
        hs_first_axes(node->op == &hs_op_pad ? perm->count : (int)hs_shape_count(&node->inputs[1]->shape));

    if (listed.dtype && !hs_builder_check(b, hs_read_ints(&listed, "axes", &axes, b->err)))
        return NULL;
    for (int i = 0; i < axes.count; i++)
        axes.at[i] = perm->at[hs_axis(axes.at[i], perm->count)];
    return hs_emit(b, node->op, node->attrs, node->inputs[0]->producer->inputs[0], node->inputs[1],
                   hs_input(node, 2), hs_emit_ints(b, axes.at, axes.count), hs_input(node, 4));
}

/* Resizing is a Gather or a Blend along each spatial axis, and both do best on whole pixels. */
static hs_value *sink_past_resizing(hs_builder *b, const hs_node *node, const hs_ints *perm)
{
    const hs_ints channels_first = hs_channels_first_perm(perm->count);
    const int axis = hs_axis(((const hs_axis_attrs *)node->attrs)->axis, perm->count);

    if (!hs_ints_equal(perm, &channels_first) || axis < 2 || node->outputs[0]->shape.rank != perm->count)
        return NULL;
    return hs_emit_changed(b, node, &(hs_axis_attrs){perm->at[axis]}, 0,
                           node->inputs[0]->producer->inputs[0]);
}

hs_value *hs_layout_rule(hs_builder *b, const hs_node *node)
{
    const hs_op *op = node->op;
    const bool lines_up = op->traits & HS_OP_ELEMENTWISE || op == &hs_op_concat || op == &hs_op_softmax ||
                          op == &hs_op_log_softmax;
    hs_value *sunk = NULL;
    hs_ints perm;

    if (op == &hs_op_transpose && find_perm(node->outputs[0], &perm))
        return hs_emit_transpose(b, node->inputs[0], &perm);
    for (int i = 0; lines_up && !sunk && i < HS_MIN(node->input_count, 3); i++)
        if (find_perm(node->inputs[i], &perm) && perm.count == node->outputs[0]->shape.rank &&
            is_worth_sinking(node, &perm))
            sunk = sink_past_all_inputs(b, node, &perm);
    if (hs_is_reduction(op) && find_perm(node->inputs[0], &perm))
        sunk = sink_past_reduction(b, node, &perm);
    if ((op == &hs_op_slice || op == &hs_op_pad) && find_perm(node->inputs[0], &perm))
        sunk = sink_past_listed_axes(b, node, &perm);
    if ((op == &hs_op_gather || op == &hs_op_blend) && find_perm(node->inputs[0], &perm))
        sunk = sink_past_resizing(b, node, &perm);
    return sunk ? hs_emit_transpose(b, sunk, &perm) : NULL;
}
