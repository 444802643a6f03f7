#include "engine/ops/reshape.h"

#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/strided.h"

static hs_status reshape_infer(const hs_call *call, hs_error *err)
{
    const hs_reshape_attrs *attrs = call->attrs;
    const hs_shape *from = &call->in[0].shape;
    hs_shape *to = &call->out[0].shape, asked = {0};
    hs_ints dims;
    int free_axis = -1;
    size_t known;

    HS_TRY(hs_read_ints(&call->in[1], "the shape", &dims, err));
    asked.rank = to->rank = dims.count;
    for (int axis = 0; axis < dims.count; axis++) {
        asked.dims[axis] = to->dims[axis] = dims.at[axis];
        if (dims.at[axis] == 0 && attrs->zero_copies) {
            HS_TRY(hs_check_axis(axis, from->rank, err));
            to->dims[axis] = from->dims[axis];
        } else if (dims.at[axis] == -1 && free_axis < 0) {
            free_axis = axis;
            to->dims[axis] = 1;
        }
    }
    HS_TRY(hs_shape_bytes(to, HS_U8, &known, err));
    if (free_axis >= 0 && known > 0) {
        to->dims[free_axis] = (int64_t)(hs_shape_count(from) / known);
    } else if (free_axis >= 0) {
        /* Every size would fit an empty tensor. Take the one that would if its empty axes were not. */
        size_t from_rest = 1, to_rest = 1;

        for (int axis = 0; axis < from->rank; axis++)
            from_rest *= (size_t)HS_MAX(from->dims[axis], 1);
        for (int axis = 0; axis < to->rank; axis++)
            to_rest *= (size_t)HS_MAX(to->dims[axis], 1);
        to->dims[free_axis] = (int64_t)(from_rest / to_rest);
    }
    if (hs_shape_count(to) != hs_shape_count(from))
        return hs_fail(err, HS_INVALID, "cannot reshape %s to %s", hs_shape_text(from).text,
                       hs_shape_text(&asked).text);
    return HS_OK;
}

static hs_status reshape_run(const hs_call *call, hs_error *err)
{
    (void)err;
    memcpy(call->out[0].data, call->in[0].data, hs_tensor_bytes(&call->in[0]));
    return HS_OK;
}

const hs_op hs_op_reshape = {
    .name = "Reshape",
    .traits = HS_OP_VIEW,
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_reshape_attrs, HS_ATTR(FLAG, hs_reshape_attrs, zero_copies)),
    .infer = reshape_infer,
    .run = reshape_run,
};

hs_value *hs_emit_reshape(hs_builder *b, hs_value *x, const hs_shape *shape)
{
    while (hs_made_by(x, &hs_op_reshape))
        x = x->producer->inputs[0];
    if (hs_shape_equal(&x->shape, shape))
        return x;
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, x, hs_emit_ints(b, shape->dims, shape->rank));
}

hs_value *hs_emit_flat(hs_builder *b, hs_value *x)
{
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, x, hs_emit_ints(b, &(int64_t){-1}, 1));
}

static int clamp_to_rank(int64_t axis, int rank)
{
    return (int)(axis < 0 ? HS_MAX(axis + rank, 0) : HS_MIN(axis, rank));
}

static hs_status shape_infer(const hs_call *call, hs_error *err)
{
    const hs_shape_attrs *attrs = call->attrs;
    const int rank = call->in[0].shape.rank;
    const int count = clamp_to_rank(attrs->end, rank) - clamp_to_rank(attrs->start, rank);

    (void)err;
    call->out[0].shape = (hs_shape){1, {HS_MAX(count, 0)}};
    return HS_OK;
}

static hs_status shape_run(const hs_call *call, hs_error *err)
{
    const hs_shape_attrs *attrs = call->attrs;
    const hs_shape *shape = &call->in[0].shape;

    (void)err;
    memcpy(call->out[0].data, shape->dims + clamp_to_rank(attrs->start, shape->rank),
           hs_tensor_bytes(&call->out[0]));
    return HS_OK;
}

const hs_op hs_op_shape = {
    .name = "Shape",
    .traits = HS_OP_READS_NO_DATA,
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = hs_gives_int64,
    HS_ATTRS(hs_shape_attrs, HS_ATTR(INT, hs_shape_attrs, start), HS_ATTR(INT, hs_shape_attrs, end)),
    .infer = shape_infer,
    .run = shape_run,
};

hs_value *hs_emit_shape(hs_builder *b, hs_value *x)
{
    return hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = HS_MAX_RANK}, x);
}

hs_value *hs_emit_filled(hs_builder *b, hs_dtype dtype, double number, hs_value *dims)
{
    return hs_emit(b, &hs_op_expand, NULL, hs_emit_scalar(b, dtype, number), dims);
}

static hs_value *flatten_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_shape *shape = &node->inputs[0]->shape;
    const int64_t given = ((const hs_axis_attrs *)node->attrs)->axis;

    (void)output;
    if (given != shape->rank && !hs_builder_check(b, hs_check_axis(given, shape->rank, b->err)))
        return NULL;

    const int axis = hs_axis(given, shape->rank);
    const hs_shape matrix = {2,
                             {(int64_t)hs_span(shape, 0, axis), (int64_t)hs_span(shape, axis, shape->rank)}};

    return hs_emit_reshape(b, node->inputs[0], &matrix);
}

const hs_op hs_op_flatten = {
    .name = "Flatten",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .expand = flatten_expand,
};

static hs_value *matrix_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0];

    (void)output;
    if (x->shape.rank != 2)
        return hs_builder_fail(b, HS_INVALID, "an operand has shape %s; it must be a matrix",
                               hs_shape_text(&x->shape).text);
    return x;
}

const hs_op hs_op_matrix = {
    .name = "Matrix",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .expand = matrix_expand,
};

hs_shape hs_shape_without(const hs_shape *shape, unsigned axes)
{
    hs_shape rest = {0};

    for (int axis = 0; axis < shape->rank; axis++)
        if (!(axes & HS_BIT(axis)))
            rest.dims[rest.rank++] = shape->dims[axis];
    return rest;
}

static hs_status squeezed_shape(const hs_shape *from, const hs_tensor *listed, hs_shape *out, hs_error *err)
{
    hs_ints axes;
    unsigned mask;

    HS_TRY(hs_read_ints(listed, "axes", &axes, err));
    HS_TRY(hs_resolve_axes(&axes, from->rank, &mask, err));
    for (int axis = 0; axis < from->rank; axis++) {
        if (axes.count == 0 && from->dims[axis] == 1)
            mask |= HS_BIT(axis);
        if (mask & HS_BIT(axis) && from->dims[axis] != 1)
            return hs_fail(err, HS_INVALID, "cannot squeeze axis %d of %s: its size is not 1", axis,
                           hs_shape_text(from).text);
    }
    *out = hs_shape_without(from, mask);
    return HS_OK;
}

static hs_status unsqueezed_shape(const hs_shape *from, const hs_tensor *listed, hs_shape *out, hs_error *err)
{
    hs_ints axes;
    unsigned mask;

    HS_TRY(hs_read_ints(listed, "axes", &axes, err));
    out->rank = from->rank + axes.count;
    HS_TRY(hs_check_rank(out->rank, err));
    HS_TRY(hs_resolve_axes(&axes, out->rank, &mask, err));
    for (int axis = 0, next = 0; axis < out->rank; axis++)
        out->dims[axis] = mask & HS_BIT(axis) ? 1 : from->dims[next++];
    return HS_OK;
}

static hs_value *unit_axes_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_shape *from = &node->inputs[0]->shape;
    const hs_tensor axes = hs_value_tensor(hs_input(node, 1));
    hs_shape shape = {0};
    const hs_status status = node->op == &hs_op_squeeze ? squeezed_shape(from, &axes, &shape, b->err)
                                                        : unsqueezed_shape(from, &axes, &shape, b->err);

    (void)output;
    return hs_builder_check(b, status) ? hs_emit_reshape(b, node->inputs[0], &shape) : NULL;
}

const hs_op hs_op_squeeze = {
    .name = "Squeeze",
    .inputs = {.min = 1, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    .expand = unit_axes_expand,
};

const hs_op hs_op_unsqueeze = {
    .name = "Unsqueeze",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    .expand = unit_axes_expand,
};
