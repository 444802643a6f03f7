#include "engine/ops/products.h"

#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"
#include "engine/ops/strided.h"

static hs_value *grouped_matmul_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_matmul_attrs attrs = {.transpose_b =
                                       ((const hs_grouped_matmul_attrs *)node->attrs)->transpose_b};
    hs_value *x = node->inputs[0], *weights = node->inputs[1], *choices = node->inputs[2];
    const int64_t rows = x->shape.dims[0], count = choices->shape.dims[1], groups = weights->shape.dims[0];
    const int64_t n = weights->shape.dims[attrs.transpose_b ? 1 : 2];

    (void)output;
    if (!hs_expect_rank(b, "the input", x, 2) || !hs_expect_rank(b, "the stack of weights", weights, 3) ||
        !hs_expect_rank(b, "the list of groups", choices, 2) ||
        !hs_expect_shape(b, "the list of groups", choices, &(hs_shape){2, {rows, count}}))
        return NULL;
    /* Copy the chosen matrices while that takes no more room than the weights. Past it, multiply by them all.
     */
    if (rows * count <= groups) {
        x = hs_emit_reshape(b, x, &(hs_shape){4, {rows, 1, 1, x->shape.dims[1]}});
        x = hs_emit(b, &hs_op_matmul, &attrs, x, hs_emit_lookup(b, weights, choices));
        return hs_emit_reshape(b, x, &(hs_shape){3, {rows, count, n}});
    }
    x = hs_emit_transpose(b, hs_emit(b, &hs_op_matmul, &attrs, x, weights), &(hs_ints){3, {1, 0, 2}});
    choices =
        hs_emit_reshape(b, hs_emit_index_into(b, choices, weights, 0), &(hs_shape){3, {rows, count, 1}});
    return hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){1}, x, choices);
}

const hs_op hs_op_grouped_matmul = {
    .name = "GroupedMatMul",
    .inputs = {.min = 3, .max = 3, .indexes = HS_BIT(2)},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_grouped_matmul_attrs, HS_ATTR(FLAG, hs_grouped_matmul_attrs, transpose_b)),
    .expand = grouped_matmul_expand,
};

static hs_value *matrix_axes_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_matrix_axes_attrs *attrs = node->attrs;
    hs_value *x = node->inputs[0];
    const int rank = x->shape.rank, rows = attrs->rows_lead ? 0 : rank - 2;
    hs_ints perm = {rank, {0}};

    (void)output;
    if (rank < 2)
        return x;
    for (int axis = 0; axis < rank - 2; axis++)
        perm.at[axis] = axis + attrs->rows_lead;
    perm.at[rank - 2] = attrs->transposed ? rank - 1 : rows;
    perm.at[rank - 1] = attrs->transposed ? rows : rank - 1;
    return hs_emit_transpose(b, x, &perm);
}

const hs_op hs_op_matrix_axes = {
    .name = "MatrixAxes",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_matrix_axes_attrs, HS_ATTR(FLAG, hs_matrix_axes_attrs, rows_lead),
             HS_ATTR(FLAG, hs_matrix_axes_attrs, transposed)),
    .expand = matrix_axes_expand,
};
