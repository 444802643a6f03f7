/* products.c - a blob's fully-connected layers and convolutions, in floats or in integers. */
#include "engine/import/pte/xnnpack/blob.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/overlap.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

enum {
    CONV_GROUPS = 12,
    CONV_EXTRA_HEIGHT,
    CONV_EXTRA_WIDTH,
    CONV_INPUT
};

typedef struct layer {
    const hs_op *float_op, *integer_op;
    const void *attrs;
    int input_slot;   /* the weights and the bias are in the next two */
    int filters_axis; /* of the weights in the file */
    int row_axes;     /* of the input, where the integer op takes a scale for each row */
    hs_ints perm;     /* from the file's weights to the op's; empty if they are alike */
} layer;

static hs_value *read_bias(hs_xnn_node *n, int slot)
{
    return hs_xnn_has(n, slot) ? hs_emit_flat(n->b, hs_xnn_real(n, slot)) : NULL;
}

/* Most filters are of one pixel, and then no byte need move. */
static hs_value *arranged(hs_builder *b, hs_value *weights, const hs_ints *perm)
{
    const int64_t *dims = weights->shape.dims;

    if (perm->count == 0)
        return weights;
    if (weights->shape.rank == 4 && dims[1] == 1 && dims[2] == 1 && (perm->at[0] == 0 || dims[0] == 1))
        return hs_emit_reshape(b, weights, &(hs_shape){4, {dims[perm->at[0]], dims[perm->at[1]], 1, 1}});
    return hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){*perm}, weights);
}

static bool fits_integer_op(const layer *how, const hs_xnn_value *x, const hs_xnn_value *weights)
{
    const bool has_rows = x->scheme == HS_XNN_PER_ROW && x->axis == -how->row_axes;

    if (!(has_rows || x->scheme == HS_XNN_PER_TENSOR) || x->dtype == HS_I32 || weights->dtype == HS_I32)
        return false;
    if (weights->scheme == HS_XNN_PER_GROUP)
        return has_rows && how->filters_axis == 0;
    return weights->scheme == HS_XNN_PER_TENSOR ||
           (weights->scheme == HS_XNN_PER_CHANNEL && weights->axis == how->filters_axis);
}

static hs_value *multiply_integers(hs_xnn_node *n, const layer *how, const hs_xnn_value *x,
                                   const hs_xnn_value *weights)
{
    hs_builder *b = n->b;
    const hs_xnn_value *y = n->output;
    hs_value *in[HS_INTEGER_INPUTS] = {
        x->held.values,
        [HS_WEIGHTS_INPUT] = arranged(b, weights->held.values, &how->perm),
        [HS_BIAS_INPUT] = read_bias(n, how->input_slot + 2),
        [HS_ZERO_INPUT] = x->held.zero,
        [HS_WEIGHTS_ZERO_INPUT] = weights->held.zero,
    };
    hs_value *scale = weights->held.scale;

    if (weights->scheme == HS_XNN_PER_GROUP)
        scale = hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, scale);
    if (x->scheme == HS_XNN_PER_ROW)
        in[HS_ROW_SCALE_INPUT] = x->held.scale;
    else
        scale = hs_emit_binary(b, HS_MUL, scale, x->held.scale);
    if (x->scheme == HS_XNN_PER_TENSOR && y->scheme == HS_XNN_PER_TENSOR) {
        scale = hs_emit_with_number(b, HS_DIV, scale, y->scale);
        if (in[HS_BIAS_INPUT])
            in[HS_BIAS_INPUT] = hs_emit_with_number(b, HS_DIV, in[HS_BIAS_INPUT], y->scale);
        in[HS_RESULT_ZERO_INPUT] = hs_emit_scalar(b, y->dtype, (double)y->zero);
    }
    in[HS_SCALE_INPUT] = scale;
    return hs_emit_list(b, how->integer_op, how->attrs, in, HS_INTEGER_INPUTS);
}

static hs_value *multiply(hs_xnn_node *n, const layer *how)
{
    const hs_xnn_value *x = hs_xnn_operand(n, how->input_slot);
    const hs_xnn_value *weights = hs_xnn_operand(n, how->input_slot + 1);

    if (fits_integer_op(how, x, weights))
        return multiply_integers(n, how, x, weights);

    hs_value *real_x = hs_xnn_real(n, how->input_slot);
    hs_value *real_weights = arranged(n->b, hs_xnn_real(n, how->input_slot + 1), &how->perm);

    return hs_emit(n->b, how->float_op, how->attrs, real_x, real_weights, read_bias(n, how->input_slot + 2));
}

hs_value *hs_xnn_fully_connected(hs_xnn_node *n)
{
    const bool filters_last = n->flags & HS_XNN_TRANSPOSED_WEIGHTS;
    const hs_matmul_attrs attrs = {.transpose_b = !filters_last};

    return multiply(n, &(layer){.float_op = &hs_op_matmul,
                                .integer_op = &hs_op_integer_matmul,
                                .attrs = &attrs,
                                .filters_axis = filters_last,
                                .row_axes = 1});
}

static hs_window_attrs conv_window(const hs_xnn_node *n)
{
    hs_window_attrs attrs = hs_xnn_window(n);

    attrs.groups = hs_xnn_field(n, CONV_GROUPS);
    return attrs;
}

/* The file has [filters, height, width, depth], or [1, height, width, filters] if it is depthwise. */
hs_value *hs_xnn_conv(hs_xnn_node *n)
{
    const hs_window_attrs attrs = conv_window(n);
    const int filters = n->code ? 3 : 0;

    return multiply(n, &(layer){.float_op = &hs_op_conv,
                                .integer_op = &hs_op_integer_conv,
                                .attrs = &attrs,
                                .input_slot = CONV_INPUT,
                                .filters_axis = filters,
                                .row_axes = 3,
                                .perm = {4, {filters, 3 - filters, 1, 2}}});
}

/* There is no integer form of it. */
hs_value *hs_xnn_conv_transpose(hs_xnn_node *n)
{
    hs_builder *b = n->b;
    const hs_conv_transpose_attrs attrs = {
        .window = conv_window(n), .extra_after = hs_xnn_pair(n, CONV_EXTRA_HEIGHT, CONV_EXTRA_WIDTH)};
    const hs_shape *given = &hs_xnn_declared(n, CONV_INPUT + 1)->dims;
    const int64_t *dims = given->dims, groups = attrs.window.groups;

    if (given->rank != 4 || groups < 1 || dims[0] % groups != 0)
        return hs_builder_fail(b, HS_INVALID, "weights of shape %s do not fit its groups",
                               hs_shape_text(given).text);

    const hs_shape grouped = {5, {groups, dims[0] / groups, dims[1], dims[2], dims[3]}};
    hs_value *x =
        hs_emit(b, &hs_op_transpose, &((hs_transpose_attrs){{4, {0, 3, 1, 2}}}), hs_xnn_real(n, CONV_INPUT));
    hs_value *weights = hs_emit_reshape(b, hs_xnn_real(n, CONV_INPUT + 1), &grouped);

    weights = hs_emit(b, &hs_op_transpose, &((hs_transpose_attrs){{5, {0, 4, 1, 2, 3}}}), weights);
    weights = hs_emit_reshape(b, weights, &(hs_shape){4, {-1, dims[0] / groups, dims[1], dims[2]}});
    x = hs_emit_conv_transpose(b, &attrs, x, weights, read_bias(n, CONV_INPUT + 2));
    return hs_emit(b, &hs_op_transpose, &((hs_transpose_attrs){{4, {0, 2, 3, 1}}}), x);
}
