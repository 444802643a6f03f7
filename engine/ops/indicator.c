#include "engine/ops/indicator.h"

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"

static hs_value *emit_index(hs_builder *b, int64_t index)
{
    return hs_emit_tensor(b, &(hs_tensor){.dtype = HS_I64, .data = &index});
}

/* 0, 1, ..., count - 1, with `axes_after` more axes of size 1. */
static hs_value *emit_positions(hs_builder *b, int64_t count, int axes_after)
{
    hs_value *positions =
        hs_emit(b, &hs_op_range, NULL, emit_index(b, 0), emit_index(b, count), emit_index(b, 1));
    hs_shape column = {1, {count}};

    while (column.rank <= axes_after)
        column.dims[column.rank++] = 1;
    return hs_emit_reshape(b, positions, &column);
}

static hs_value *one_hot_expand(hs_builder *b, const hs_node *node, int output)
{
    const int64_t given = ((const hs_axis_attrs *)node->attrs)->axis;
    const hs_tensor listed = hs_value_tensor(node->inputs[1]);
    const int64_t depth = hs_shape_count(&listed.shape) == 1 ? hs_load_int(listed.dtype, listed.data, 0) : 0;
    hs_value *indices = hs_emit_cast(b, node->inputs[0], HS_I64);
    const int rank = indices->shape.rank + 1;

    (void)output;
    if (depth < 1)
        return hs_builder_fail(b, HS_INVALID, "the depth must be one positive number");
    indices = hs_emit(b, &hs_op_unsqueeze, NULL, indices, hs_emit_ints(b, &given, 1));
    if (b->failed)
        return NULL;

    hs_value *wrap = hs_emit_masked(b, hs_emit_with_number(b, HS_LESS, indices, 0), emit_index(b, depth));

    return hs_emit_binary(b, HS_EQUAL, hs_emit_binary(b, HS_ADD, indices, wrap),
                          emit_positions(b, depth, rank - 1 - hs_axis(given, rank)));
}

const hs_op hs_op_one_hot = {
    .name = "OneHot",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(0) | HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .result_dtypes = hs_gives_bool,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .expand = one_hot_expand,
};

static hs_value *hardmax_expand(hs_builder *b, const hs_node *node, int output)
{
    const int64_t given = ((const hs_axis_attrs *)node->attrs)->axis;
    hs_value *x = node->inputs[0];

    (void)output;
    if (!hs_builder_check(b, hs_check_axis(given, x->shape.rank, b->err)))
        return NULL;
    if (hs_shape_count(&x->shape) == 0)
        return hs_emit_cast(b, x, HS_BOOL);

    const int axis = hs_axis(given, x->shape.rank);
    hs_value *best = hs_emit(b, &hs_op_arg_max, &((hs_arg_attrs){axis, .keep_dims = true}), x);

    return hs_emit_binary(b, HS_EQUAL, best,
                          emit_positions(b, x->shape.dims[axis], x->shape.rank - 1 - axis));
}

const hs_op hs_op_hardmax = {
    .name = "Hardmax",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_NUMBERS,
    .result_dtypes = hs_gives_bool,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .expand = hardmax_expand,
};

static hs_value *eye_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_shape *shape = &node->inputs[0]->shape;

    (void)output;
    if (shape->rank != 2)
        return hs_builder_fail(b, HS_INVALID, "the input has shape %s; it must be a matrix",
                               hs_shape_text(shape).text);

    hs_value *marked = hs_emit_binary(b, HS_ADD, emit_positions(b, shape->dims[0], 1),
                                      emit_index(b, ((const hs_eye_attrs *)node->attrs)->diagonal));

    return hs_emit_binary(b, HS_EQUAL, marked, emit_positions(b, shape->dims[1], 0));
}

const hs_op hs_op_eye_like = {
    .name = "EyeLike",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = hs_gives_bool,
    HS_ATTRS(hs_eye_attrs, HS_ATTR(INT, hs_eye_attrs, diagonal)),
    .expand = eye_expand,
};
