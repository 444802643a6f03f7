/* layout_ops.c - TOSA's ops that move elements, pick them by index, or reduce an axis. */
#include <math.h>

#include "engine/import/pte/tosa/node.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/reduce.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"

/* Moving */

static hs_value *concat(hs_tosa_node *n)
{
    return hs_emit_list(n->b, &hs_op_concat, &(hs_axis_attrs){hs_tosa_axis(n)}, n->in, n->input_count);
}

/* Each axis has its two amounts side by side. */
static hs_value *pad(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *pairs = hs_emit_reshape(b, hs_tosa_within(b, n->in[1], 0, INT32_MAX), &(hs_shape){2, {-1, 2}});

    return hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, n->in[0],
                   hs_emit_flat(b, hs_aten_permute(b, pairs, &(hs_ints){2, {1, 0}})),
                   hs_emit_reshape(b, n->in[2], &(hs_shape){0}));
}

static hs_value *reshape(hs_tosa_node *n)
{
    return hs_aten_reshape(n->b, n->in[0], n->in[1]);
}

static hs_value *reverse(hs_tosa_node *n)
{
    hs_builder *b = n->b;

    return hs_emit(b, &hs_op_slice, NULL, n->in[0], hs_aten_int(b, -1), hs_aten_int(b, INT64_MIN),
                   hs_aten_int(b, hs_tosa_axis(n)), hs_aten_int(b, -1));
}

static hs_value *slice(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *start = hs_tosa_within(b, n->in[1], 0, INT32_MAX),
             *size = hs_tosa_within(b, n->in[2], 0, INT32_MAX);
    hs_value *y = hs_emit(b, &hs_op_slice, NULL, n->in[0], start, hs_emit_binary(b, HS_ADD, start, size));

    /* The op would clamp a part that passes the end. */
    return hs_shape_is_known(&y->shape) ? y : hs_aten_reshape(b, y, size);
}

/* It also stands for PyTorch's expand, whose result need never be stored. */
static hs_value *tile(hs_tosa_node *n)
{
    const hs_shape *from = &n->declared_in[0].shape, *to = &n->declared_out[0].shape;
    const hs_tensor repeats = hs_value_tensor(n->in[1]);
    bool expands =
        repeats.data && hs_shape_count(&repeats.shape) == (size_t)from->rank && to->rank == from->rank;

    for (int axis = 0; expands && axis < from->rank; axis++)
        expands = from->dims[axis] == 1 || hs_load_int(repeats.dtype, repeats.data, (size_t)axis) == 1;
    return hs_emit(n->b, expands ? &hs_op_expand : &hs_op_tile, NULL, n->in[0], n->in[1]);
}

static hs_value *transpose(hs_tosa_node *n)
{
    const hs_ints perm = hs_tosa_ints(n, 0, n->declared_in[0].shape.rank);

    return hs_aten_permute(n->b, n->in[0], &perm);
}

/* Indexing. Values are [batch, rows, channels], and indices [batch, count]. */

static hs_value *gather(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *table = n->in[0];

    if (!hs_tosa_has_rank(n, 0, 3) || !hs_tosa_has_rank(n, 1, 2))
        return NULL;
    if (n->declared_in[0].shape.dims[0] == 1 && n->declared_in[1].shape.dims[0] == 1)
        return hs_emit_lookup(b, hs_aten_drop_axis(b, table, 0), n->in[1]);
    return hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){.batch_dims = 1}, table,
                   hs_aten_add_axes(b, hs_emit_index_into(b, n->in[1], table, 1), -1, 1));
}

static hs_value *scatter(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *indices = hs_aten_add_axes(b, hs_emit_index_into(b, n->in[1], n->in[0], 1), -1, 1);

    return hs_emit(b, &hs_op_scatter_elements, &(hs_scatter_attrs){.axis = 1}, n->in[0],
                   hs_emit(b, &hs_op_expand, NULL, indices, hs_emit_shape(b, n->in[2])), n->in[2]);
}

/* Reducing */

enum {
    NAN_MODE = 1
};

static hs_value *reduce(hs_tosa_node *n)
{
    return hs_emit_reduce(n->b, n->code, n->in[0], HS_BIT(hs_tosa_axis(n)));
}

/* Where NaN is passed over, it is still the result of a fiber that has nothing else. */
static hs_value *reduce_to_extreme(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const unsigned axes = HS_BIT(hs_tosa_axis(n));

    if (!hs_tosa_ignores_nan(n, NAN_MODE))
        return reduce(n);

    hs_value *numbers = hs_tosa_without_nan(b, n->in[0], n->code == HS_REDUCE_MIN ? 1 : -1);

    return hs_emit_where(b, hs_emit_reduce(b, HS_REDUCE_MAX, hs_tosa_is_number(b, n->in[0]), axes),
                         hs_emit_reduce(b, n->code, numbers, axes), hs_emit_scalar(b, numbers->dtype, NAN));
}

static hs_value *arg_max(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const hs_arg_attrs attrs = {.axis = hs_tosa_axis(n), .nan_wins = true};
    hs_value *x = n->in[0];

    if (hs_tosa_ignores_nan(n, NAN_MODE))
        x = hs_emit_cast(b, hs_emit_binary(b, HS_EQUAL, x, reduce_to_extreme(n)), HS_U8);
    return hs_emit(b, &hs_op_arg_max, &attrs, x);
}

static const hs_tosa_op ops[] = {
    {"ARGMAX", arg_max, 1, HS_REDUCE_MAX},
    {"CONCAT", concat, HS_TOSA_ANY_COUNT},
    {"GATHER", gather, 2},
    {"PAD", pad, 3},
    {"REDUCE_ALL", reduce, 1, HS_REDUCE_MIN},
    {"REDUCE_ANY", reduce, 1, HS_REDUCE_MAX},
    {"REDUCE_MAX", reduce_to_extreme, 1, HS_REDUCE_MAX},
    {"REDUCE_MIN", reduce_to_extreme, 1, HS_REDUCE_MIN},
    {"REDUCE_PRODUCT", reduce, 1, HS_REDUCE_PROD},
    {"REDUCE_SUM", reduce, 1, HS_REDUCE_SUM},
    {"RESHAPE", reshape, 2},
    {"REVERSE", reverse, 1},
    {"SCATTER", scatter, 3},
    {"SLICE", slice, 3},
    {"TILE", tile, 2},
    {"TRANSPOSE", transpose, 1},
    {0},
};

const hs_tosa_family hs_tosa_layout_ops = {.title = "Layout, indexing and reductions", .ops = ops};
