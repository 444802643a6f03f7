/* simplify.c - removes nodes that do nothing and puts the rest in a canonical form, so that later rules have
 * few forms to match. */
#include <math.h>
#include <string.h>

#include "engine/compile/passes.h"
#include "engine/kernels/walk.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/integer.h"
#include "engine/ops/magnitudes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"

static bool picks_all_in_order(const hs_node *node)
{
    hs_tensor tensors[8];
    hs_strides strides;

    if (!node->op->source_strides || hs_value_bytes(node->outputs[0]) != hs_value_bytes(node->inputs[0]))
        return false;

    const hs_call call = hs_node_call(node, tensors);

    node->op->source_strides(&call, &strides);

    const hs_walk walk = hs_walk_plan(&call.out[0].shape, &strides, 1);

    return walk.shape.rank == 1 && strides.offset == 0;
}

hs_value *hs_view_rule(hs_builder *b, const hs_node *node)
{
    if (node->op == &hs_op_reshape || picks_all_in_order(node))
        return hs_emit_reshape(b, node->inputs[0], &node->outputs[0]->shape);
    return NULL;
}

static bool pads_nothing(const hs_node *node)
{
    const hs_tensor pads = hs_value_tensor(node->inputs[1]);

    for (size_t i = 0; i < hs_shape_count(&pads.shape); i++)
        if (hs_load_int(pads.dtype, pads.data, i) != 0)
            return false;
    return true;
}

static bool changes_nothing(const hs_node *node)
{
    const hs_value *x = node->inputs[0], *y = node->outputs[0];

    return x->dtype == y->dtype && hs_shape_equal(&x->shape, &y->shape) &&
           (node->op == &hs_op_cast || hs_is_reduction(node->op) ||
            (node->op == &hs_op_pad && pads_nothing(node)));
}

static hs_value *emit_clip(hs_builder *b, hs_value *x, double low, double high)
{
    const hs_node *earlier = x->producer;
    const hs_unary_attrs *bounds = hs_made_by(x, &hs_unary_ops[HS_CLIP]) ? earlier->attrs : NULL;

    if (low == -INFINITY &&
        (bounds ? bounds->beta == INFINITY : hs_made_by(x, &hs_unary_ops[HS_RELU]) != NULL)) {
        low = bounds ? bounds->alpha : 0;
        x = earlier->inputs[0];
    }
    if (low == 0 && high == INFINITY)
        return hs_emit_unary(b, HS_RELU, x);
    return hs_emit(b, &hs_unary_ops[HS_CLIP], &((hs_unary_attrs){(float)low, (float)high}), x);
}

/* Whether it is a sum of squares or the like, and so never -0 or minus infinity. */
static bool has_no_sign(const hs_value *value, int depth)
{
    const hs_node *node = value->producer;
    double number;

    if (hs_value_number(value, &number))
        return !signbit(number);
    if (!node || depth == 0)
        return false;
    if (node->op == &hs_binary_ops[HS_MUL])
        return node->inputs[0] == node->inputs[1];
    if (node->op == &hs_binary_ops[HS_ADD])
        return has_no_sign(node->inputs[0], depth - 1) && has_no_sign(node->inputs[1], depth - 1);
    return (hs_is_reduction(node->op) || node->op->traits & HS_OP_VIEW) &&
           has_no_sign(node->inputs[0], depth - 1);
}

/* The power 1/2 of -0 is 0, and that of minus infinity is infinity. Sqrt gives -0 and NaN. */
static hs_value *emit_half_power(hs_builder *b, hs_value *x)
{
    const int deepest = 4;

    if (has_no_sign(x, deepest))
        return hs_emit_unary(b, HS_SQRT, x);
    x = hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, x, -INFINITY),
                      hs_emit_scalar(b, x->dtype, INFINITY), x);
    return hs_emit_unary(b, HS_ABS, hs_emit_unary(b, HS_SQRT, x));
}

static hs_value *simplify_power(hs_builder *b, hs_value *x, double exponent)
{
    if (exponent == 0.5)
        return emit_half_power(b, x);
    if (exponent == -0.5)
        return hs_emit_binary(b, HS_DIV, hs_emit_scalar(b, x->dtype, 1), emit_half_power(b, x));
    if (exponent == 2 || exponent == 3)
        return hs_emit_binary(b, HS_MUL, x, exponent == 2 ? x : hs_emit_binary(b, HS_MUL, x, x));
    return exponent == 1 ? x : NULL;
}

static hs_value *simplify_with_number(hs_builder *b, const hs_node *node)
{
    double number;
    hs_value *x = hs_beside_number(node, &number);

    if (!x || isnan(number) || !hs_shape_equal(&x->shape, &node->outputs[0]->shape))
        return NULL;

    const bool on_right = x == node->inputs[0], is_f32 = x->dtype == HS_F32;

    switch (node->op->code) {
    case HS_MUL:
        return number == 1 ? x : NULL;
    case HS_DIV:
        return on_right && number == 1 ? x : NULL;
    case HS_POW:
        return on_right && is_f32 ? simplify_power(b, x, number) : NULL;
    case HS_MAXIMUM:
        return is_f32 ? emit_clip(b, x, number, INFINITY) : NULL;
    case HS_MINIMUM:
        return is_f32 ? emit_clip(b, x, -INFINITY, number) : NULL;
    default:
        return NULL;
    }
}

/* Packing B can transpose it on the way. */
static hs_value *fold_transposed_b(hs_builder *b, const hs_node *node)
{
    const hs_node *transpose = hs_made_by(node->inputs[1], &hs_op_transpose);
    const int rank = node->inputs[1]->shape.rank;
    hs_matmul_attrs attrs = *(const hs_matmul_attrs *)node->attrs;

    if (!transpose || rank < 2)
        return NULL;

    const hs_ints perm = hs_transpose_perm(transpose->attrs, rank);
    const hs_ints last_two_swapped = hs_swap_last_two(rank);

    if (!hs_ints_equal(&perm, &last_two_swapped))
        return NULL;
    attrs.transpose_b = !attrs.transpose_b;
    return hs_emit_changed(b, node, &attrs, 1, transpose->inputs[0]);
}

/* Some convolutions start their sums from the bias, and a large one would round each term. */
static hs_value *split_off_large_bias(hs_builder *b, const hs_node *conv)
{
    hs_value *bias = hs_input(conv, HS_BIAS_INPUT);

    if (!bias || !bias->constant || hs_is_modest(b, bias) || hs_input(conv, HS_RESIDUAL_INPUT) ||
        ((const hs_activation *)conv->attrs)->kind != HS_NO_ACTIVATION)
        return NULL;
    return hs_emit_binary(b, HS_ADD, hs_emit_changed(b, conv, conv->attrs, HS_BIAS_INPUT, NULL), bias);
}

/* Where(Not(c), x, y) is Where(c, y, x). */
static hs_value *fold_negation(hs_builder *b, const hs_node *node)
{
    double number;
    hs_value *condition = hs_beside_number(hs_made_by(node->inputs[0], &hs_binary_ops[HS_XOR]), &number);

    if (!condition || number != 1 || !hs_shape_equal(&condition->shape, &node->inputs[0]->shape))
        return NULL;
    return hs_emit(b, &hs_op_where, NULL, condition, node->inputs[2], node->inputs[1]);
}

static bool slides_window(const hs_op *op)
{
    return op == &hs_op_conv || op == &hs_op_integer_conv || op == &hs_op_max_pool ||
           op == &hs_op_average_pool || op == &hs_op_sum_pool;
}

/* TOSA wants the last window to end where the image does, so export cuts off what a stride leaves over. Here
 * a window can leave that unread. */
static hs_value *skip_trimming(hs_builder *b, const hs_node *node)
{
    const hs_node *slice = node->inputs[0]->producer;
    const hs_window_attrs *window = node->attrs;
    const hs_shape *part = &slice->outputs[0]->shape, *whole = &slice->inputs[0]->shape;
    const hs_strides dense = hs_dense_strides(whole);
    hs_tensor tensors[8];
    const hs_call call = hs_node_call(slice, tensors);
    hs_strides picked;

    slice->op->source_strides(&call, &picked);
    for (int axis = 0; axis < whole->rank; axis++) {
        const int i = axis - 1;

        if (picked.offset != 0 || (part->dims[axis] > 1 && picked.at[axis] != dense.at[axis]))
            return NULL;
        if (part->dims[axis] < whole->dims[axis] &&
            (i < 0 || i >= window->size.count || window->ceil_mode || window->pads_after.at[i] > 0 ||
             hs_window_axis_of(window, i, whole->dims[axis]).out != node->outputs[0]->shape.dims[axis]))
            return NULL;
    }
    return hs_emit_changed(b, node, node->attrs, 0, slice->inputs[0]);
}

/* The input of a Concat that is exactly the part of `shape` at `offset` in its result; or NULL. */
static hs_value *concat_part(const hs_node *concat, const hs_shape *shape, ptrdiff_t offset)
{
    const hs_shape *whole = &concat->outputs[0]->shape;
    const int axis = hs_axis(((const hs_axis_attrs *)concat->attrs)->axis, whole->rank);
    const ptrdiff_t stride = hs_dense_strides(whole).at[axis];

    for (int i = 0; i < concat->input_count && offset >= 0;
         offset -= concat->inputs[i++]->shape.dims[axis] * stride)
        if (offset == 0 && hs_shape_equal(&concat->inputs[i]->shape, shape))
            return concat->inputs[i];
    return NULL;
}

/* This is what takes the members of a sequence back out of it. */
static hs_value *undo_concat(const hs_node *slice)
{
    const hs_node *concat = hs_made_by(slice->inputs[0], &hs_op_concat);
    const hs_strides dense = hs_dense_strides(&slice->inputs[0]->shape);
    hs_tensor tensors[8];
    const hs_call call = hs_node_call(slice, tensors);
    hs_strides picked;

    slice->op->source_strides(&call, &picked);
    if (!concat || memcmp(picked.at, dense.at, sizeof dense.at) != 0)
        return NULL;
    return concat_part(concat, &slice->outputs[0]->shape, picked.offset);
}

static bool is_all_true(hs_builder *b, const hs_value *value)
{
    const void *data;
    const bool are_flags = value->constant && value->dtype == HS_BOOL;

    return are_flags && hs_builder_check(b, hs_constant_read(value->constant, &data, b->err)) &&
           !memchr(data, false, hs_value_bytes(value));
}

static int64_t row_length(const hs_value *value)
{
    return value->shape.rank > 0 ? value->shape.dims[value->shape.rank - 1] : 1;
}

/* The source of a value that only repeats whole rows, as a mask of keys does for each head and query. */
static hs_value *unrepeated(hs_value *value)
{
    while (hs_made_by(value, &hs_op_expand) && row_length(value->producer->inputs[0]) == row_length(value))
        value = value->producer->inputs[0];
    return value;
}

static hs_value *expanded_to(hs_builder *b, hs_value *x, const hs_shape *shape)
{
    if (hs_shape_equal(&x->shape, shape))
        return x;
    return hs_emit(b, &hs_op_expand, NULL, x, hs_emit_ints(b, shape->dims, shape->rank));
}

/* Elementwise ops broadcast by themselves. So an Expand moves after them, until one of them has another
 * operand of the full size, and what is repeated is never stored. */
static hs_value *postpone_expansion(hs_builder *b, const hs_node *node)
{
    const hs_shape *shape = &node->outputs[0]->shape;
    hs_value *inputs[3];
    bool has_changed = false;

    if (node->input_count > (int)HS_COUNT_OF(inputs))
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        if (node->op == &hs_binary_ops[HS_AND] && is_all_true(b, node->inputs[i]))
            return expanded_to(b, node->inputs[1 - i], shape);
        inputs[i] = unrepeated(node->inputs[i]);
        has_changed |= inputs[i] != node->inputs[i];
    }
    return has_changed
               ? expanded_to(b, hs_emit_list(b, node->op, node->attrs, inputs, node->input_count), shape)
               : NULL;
}

/* The same for a reduction of each row by itself. */
static hs_value *reduce_before_expansion(hs_builder *b, const hs_node *node)
{
    hs_value *source = unrepeated(node->inputs[0]);
    hs_shape rows = node->inputs[0]->shape;

    if (source == node->inputs[0] || source->shape.rank != rows.rank || row_length(source) <= 1)
        return NULL;
    rows.dims[rows.rank - 1] = 1;
    if (!hs_shape_equal(&rows, &node->outputs[0]->shape))
        return NULL;
    return expanded_to(b, hs_emit_changed(b, node, node->attrs, 0, source), &rows);
}

hs_value *hs_simplify_rule(hs_builder *b, const hs_node *node)
{
    if (changes_nothing(node))
        return node->inputs[0];
    if (node->op == &hs_op_concat)
        return concat_part(node, &node->outputs[0]->shape, 0);
    if (node->op == &hs_op_slice && undo_concat(node))
        return undo_concat(node);

    hs_value *simpler = hs_is_binary(node->op)     ? simplify_with_number(b, node)
                        : node->op == &hs_op_where ? fold_negation(b, node)
                                                   : NULL;

    if (node->op->traits & HS_OP_ELEMENTWISE)
        return simpler ? simpler : postpone_expansion(b, node);
    if (hs_is_reduction(node->op))
        return reduce_before_expansion(b, node);
    if (node->op == &hs_op_matmul)
        return fold_transposed_b(b, node);
    if (slides_window(node->op) && hs_made_by(node->inputs[0], &hs_op_slice))
        simpler = skip_trimming(b, node);
    if (simpler)
        return simpler;
    if (node->op == &hs_op_conv)
        return split_off_large_bias(b, node);
    if (node->op == &hs_op_transpose) {
        /* Even one that moves nothing stays a transpose for now: the layout pass follows them. */
        const hs_ints perm = hs_transpose_perm(node->attrs, node->inputs[0]->shape.rank);

        return hs_emit_transpose(b, node->inputs[0], &perm);
    }
    return hs_view_rule(b, node);
}
