#include "engine/ops/strided.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/ops/axes.h"
#include "engine/ops/reshape.h"

static void strided_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *y = &call->out[0];
    const size_t size = hs_dtype_size(y->dtype);
    hs_strides strides;

    (void)thread;
    call->op->source_strides(call, &strides);
    for (size_t i = begin; i < end; i++)
        memcpy((char *)y->data + i * size,
               (const char *)call->in[0].data + hs_locate(i, &y->shape, &strides) * size, size);
}

static hs_status strided_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 1, strided_range);
}

/* Copy and Expand */

static void broadcast_strides(const hs_call *call, hs_strides *out)
{
    *out = hs_broadcast_strides(&call->in[0].shape, &call->out[0].shape);
}

const hs_op hs_op_copy = {
    .name = "Copy",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .infer = hs_infer_like_input,
    .run = strided_run,
    .source_strides = broadcast_strides,
};

static hs_status expand_infer(const hs_call *call, hs_error *err)
{
    hs_ints dims;
    hs_shape asked;

    HS_TRY(hs_read_ints(&call->in[1], "the shape", &dims, err));
    asked.rank = dims.count;
    memcpy(asked.dims, dims.at, sizeof asked.dims);
    call->out[0].shape = call->in[0].shape;
    return hs_broadcast(&call->out[0].shape, &asked, err);
}

const hs_op hs_op_expand = {
    .name = "Expand",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    .infer = expand_infer,
    .run = strided_run,
    .source_strides = broadcast_strides,
};

/* Transpose */

hs_ints hs_transpose_perm(const hs_transpose_attrs *attrs, int rank)
{
    hs_ints perm = {.count = rank};

    for (int axis = 0; axis < rank; axis++)
        perm.at[axis] = attrs->perm.count > 0 ? hs_axis(attrs->perm.at[axis], rank) : rank - 1 - axis;
    return perm;
}

hs_ints hs_swap_last_two(int rank)
{
    hs_ints perm = hs_first_axes(rank);

    perm.at[rank - 2] = rank - 1;
    perm.at[rank - 1] = rank - 2;
    return perm;
}

hs_ints hs_invert_perm(const hs_ints *perm)
{
    hs_ints inverse = {.count = perm->count};

    for (int axis = 0; axis < perm->count; axis++)
        inverse.at[perm->at[axis]] = axis;
    return inverse;
}

static hs_status transpose_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *from = &call->in[0].shape;
    hs_ints perm = ((const hs_transpose_attrs *)call->attrs)->perm;
    unsigned mask;

    if (perm.count > 0 && perm.count != from->rank)
        return hs_fail(err, HS_INVALID, "the permutation has %d axes, but the input has shape %s", perm.count,
                       hs_shape_text(from).text);
    HS_TRY(hs_resolve_axes(&perm, from->rank, &mask, err));
    perm = hs_transpose_perm(call->attrs, from->rank);
    call->out[0].shape.rank = from->rank;
    for (int axis = 0; axis < from->rank; axis++)
        call->out[0].shape.dims[axis] = from->dims[perm.at[axis]];
    return HS_OK;
}

static void transpose_strides(const hs_call *call, hs_strides *out)
{
    const hs_strides dense = hs_dense_strides(&call->in[0].shape);
    const hs_ints perm = hs_transpose_perm(call->attrs, call->in[0].shape.rank);

    *out = (hs_strides){0};
    for (int axis = 0; axis < perm.count; axis++)
        out->at[axis] = dense.at[perm.at[axis]];
}

const hs_op hs_op_transpose = {
    .name = "Transpose",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_transpose_attrs, HS_ATTR(INTS, hs_transpose_attrs, perm)),
    .infer = transpose_infer,
    .run = strided_run,
    .source_strides = transpose_strides,
};

hs_value *hs_emit_transpose(hs_builder *b, hs_value *x, const hs_ints *perm)
{
    hs_transpose_attrs merged = {*perm};
    const hs_ints identity = hs_first_axes(perm->count);

    for (const hs_node *earlier; (earlier = hs_made_by(x, &hs_op_transpose)); x = earlier->inputs[0]) {
        const hs_ints first = hs_transpose_perm(earlier->attrs, perm->count);

        for (int axis = 0; axis < perm->count; axis++)
            merged.perm.at[axis] = first.at[merged.perm.at[axis]];
    }
    if (hs_ints_equal(&merged.perm, &identity))
        return x;
    return hs_emit(b, &hs_op_transpose, &merged, x);
}

/* Slice */

typedef struct slice {
    hs_shape shape;
    hs_strides strides;
} slice;

static int64_t clamp_index(int64_t index, int64_t size, int64_t low, int64_t high)
{
    index = index < 0 ? index + size : index;
    return HS_MIN(HS_MAX(index, low), high);
}

static void cut_axis(slice *cut, int axis, int64_t start, int64_t end, int64_t step)
{
    const int64_t size = cut->shape.dims[axis];

    start = clamp_index(start, size, 0, step > 0 ? size : size - 1);
    end = step > 0 ? clamp_index(end, size, 0, size) : clamp_index(end, size, -1, size - 1);
    /* Any longer step picks the same one element, and could overflow the stride. */
    step = HS_MAX(HS_MIN(step, size + 1), -size - 1);

    const int64_t distance = step > 0 ? end - start : start - end;

    cut->shape.dims[axis] = distance > 0 ? (int64_t)hs_divide_up((size_t)distance, (size_t)imaxabs(step)) : 0;
    cut->strides.offset += start * cut->strides.at[axis];
    cut->strides.at[axis] *= step;
}

static hs_status read_slice(const hs_call *call, slice *out, hs_error *err)
{
    hs_ints starts, ends, steps = {0};
    unsigned mask;

    *out = (slice){.shape = call->in[0].shape, .strides = hs_dense_strides(&call->in[0].shape)};
    HS_TRY(hs_read_ints(&call->in[1], "starts", &starts, err));
    HS_TRY(hs_read_ints(&call->in[2], "ends", &ends, err));

    hs_ints axes = hs_first_axes(starts.count);

    if (hs_has_input(call, 3))
        HS_TRY(hs_read_ints(&call->in[3], "axes", &axes, err));
    if (hs_has_input(call, 4))
        HS_TRY(hs_read_ints(&call->in[4], "steps", &steps, err));
    if (ends.count != starts.count || axes.count != starts.count ||
        (steps.count && steps.count != starts.count))
        return hs_fail(err, HS_INVALID, "starts, ends, axes and steps differ in length");
    HS_TRY(hs_resolve_axes(&axes, out->shape.rank, &mask, err));
    for (int i = 0; i < axes.count; i++) {
        const int64_t step = steps.count ? steps.at[i] : 1;

        if (step == 0)
            return hs_fail(err, HS_INVALID, "the step on axis %" PRId64 " is 0", axes.at[i]);
        cut_axis(out, (int)axes.at[i], starts.at[i], ends.at[i], step);
    }
    return HS_OK;
}

static hs_status slice_infer(const hs_call *call, hs_error *err)
{
    slice cut;

    HS_TRY(read_slice(call, &cut, err));
    call->out[0].shape = cut.shape;
    return HS_OK;
}

static void slice_strides(const hs_call *call, hs_strides *out)
{
    hs_error already_checked;
    slice cut;

    read_slice(call, &cut, &already_checked);
    *out = cut.strides;
}

const hs_op hs_op_slice = {
    .name = "Slice",
    .traits = HS_OP_PREPARES_LATE,
    .inputs = {.min = 3, .max = 5, .indexes = ~HS_BIT(0), .shape_tensors = ~HS_BIT(0)},
    .dtypes = HS_ANY_DTYPE,
    .infer = slice_infer,
    .run = strided_run,
    .source_strides = slice_strides,
};

/* Decompositions */

static hs_status split_bounds(const hs_node *node, int output, int64_t *start, int64_t *end, hs_error *err)
{
    const hs_shape *shape = &node->inputs[0]->shape;
    const int64_t axis = ((const hs_axis_attrs *)node->attrs)->axis;
    const hs_tensor sizes = hs_value_tensor(hs_input(node, 1));

    HS_TRY(hs_check_axis(axis, shape->rank, err));

    const int64_t length = shape->dims[hs_axis(axis, shape->rank)];
    int64_t left = length;

    if (!sizes.dtype) {
        const int64_t each = (int64_t)hs_divide_up((size_t)length, (size_t)node->output_count);

        *start = each * output;
        *end = *start + each;
        return HS_OK;
    }
    if (hs_shape_count(&sizes.shape) != (size_t)node->output_count)
        return hs_fail(err, HS_INVALID, "there are %zu sizes for %d outputs", hs_shape_count(&sizes.shape),
                       node->output_count);
    for (int i = 0; i < node->output_count && left >= 0; i++) {
        const int64_t size = hs_load_int(sizes.dtype, sizes.data, (size_t)i);

        *start = i == output ? length - left : *start;
        left = size < 0 ? -1 : left - size;
        *end = i == output && left >= 0 ? length - left : *end;
    }
    if (left != 0)
        return hs_fail(err, HS_INVALID, "the sizes do not add up to the axis's %" PRId64, length);
    return HS_OK;
}

static hs_value *split_expand(hs_builder *b, const hs_node *node, int output)
{
    int64_t start = 0, end = 0;

    if (!hs_builder_check(b, split_bounds(node, output, &start, &end, b->err)))
        return NULL;
    return hs_emit(b, &hs_op_slice, NULL, node->inputs[0], hs_emit_ints(b, &start, 1),
                   hs_emit_ints(b, &end, 1), hs_emit_ints(b, &((const hs_axis_attrs *)node->attrs)->axis, 1));
}

const hs_op hs_op_split = {
    .name = "Split",
    .inputs = {.min = 1, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .expand = split_expand,
};

static hs_value *tile_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_tensor listed = hs_value_tensor(node->inputs[1]);
    hs_value *x = node->inputs[0];
    hs_shape shape = x->shape;
    hs_ints repeats;

    (void)output;
    if (!hs_builder_check(b, hs_read_ints(&listed, "repeats", &repeats, b->err)))
        return NULL;
    if (repeats.count != shape.rank)
        return hs_builder_fail(b, HS_INVALID, "there are %d repeats for rank %d", repeats.count, shape.rank);
    /* One axis at a time, so that the rank never passes 3. */
    for (int axis = shape.rank - 1; axis >= 0 && !b->failed; axis--) {
        hs_shape spread = {
            3, {(int64_t)hs_span(&shape, 0, axis), 1, (int64_t)hs_span(&shape, axis, shape.rank)}};

        if (repeats.at[axis] == 1)
            continue;
        x = hs_emit_reshape(b, x, &spread);
        spread.dims[1] = repeats.at[axis];
        x = hs_emit(b, &hs_op_expand, NULL, x, hs_emit_ints(b, spread.dims, 3));
        if (__builtin_mul_overflow(shape.dims[axis], repeats.at[axis], &shape.dims[axis]))
            return hs_builder_fail(b, HS_INVALID, "the result is too large");
        x = hs_emit_reshape(b, x, &shape);
    }
    return x;
}

const hs_op hs_op_tile = {
    .name = "Tile",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    .expand = tile_expand,
};

static hs_value *move_first_axis_expand(hs_builder *b, const hs_node *node, int output)
{
    const int64_t to = ((const hs_axis_attrs *)node->attrs)->axis;
    hs_ints perm = hs_first_axes(node->inputs[0]->shape.rank);

    (void)output;
    if (!hs_builder_check(b, hs_check_axis(to, perm.count, b->err)))
        return NULL;
    for (int axis = 0, last = hs_axis(to, perm.count); axis <= last; axis++)
        perm.at[axis] = axis < last ? axis + 1 : 0;
    return hs_emit_transpose(b, node->inputs[0], &perm);
}

const hs_op hs_op_move_first_axis = {
    .name = "MoveFirstAxis",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .expand = move_first_axis_expand,
};

static hs_status depth_to_space_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *x = &call->in[0].shape;
    const int64_t block = ((const hs_depth_to_space_attrs *)call->attrs)->block;
    int64_t height, width;

    if (x->rank != 4 || block < 1 || block > INT16_MAX || x->dims[1] % (block * block) != 0 ||
        __builtin_mul_overflow(x->dims[2], block, &height) ||
        __builtin_mul_overflow(x->dims[3], block, &width))
        return hs_fail(err, HS_INVALID, "shape %s cannot be spread in blocks of %" PRId64,
                       hs_shape_text(x).text, block);
    call->out[0].shape = (hs_shape){4, {x->dims[0], x->dims[1] / (block * block), height, width}};
    return HS_OK;
}

static hs_value *depth_to_space_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_depth_to_space_attrs *attrs = node->attrs;
    hs_value *x = node->inputs[0];
    const int64_t *dims = x->shape.dims, block = attrs->block, channels = dims[1] / (block * block);
    const hs_shape result = {4, {dims[0], channels, dims[2] * block, dims[3] * block}};

    (void)output;
    if (attrs->channels_first) {
        x = hs_emit_reshape(b, x, &(hs_shape){6, {dims[0], channels, block, block, dims[2], dims[3]}});
        x = hs_emit_transpose(b, x, &(hs_ints){6, {0, 1, 4, 2, 5, 3}});
    } else {
        x = hs_emit_reshape(b, x, &(hs_shape){6, {dims[0], block, block, channels, dims[2], dims[3]}});
        x = hs_emit_transpose(b, x, &(hs_ints){6, {0, 3, 4, 1, 5, 2}});
    }
    return hs_emit_reshape(b, x, &result);
}

const hs_op hs_op_depth_to_space = {
    .name = "DepthToSpace",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_depth_to_space_attrs, HS_ATTR(INT, hs_depth_to_space_attrs, block),
             HS_ATTR(FLAG, hs_depth_to_space_attrs, channels_first)),
    .infer = depth_to_space_infer,
    .expand = depth_to_space_expand,
};
