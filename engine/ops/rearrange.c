#include "engine/ops/rearrange.h"

#include <inttypes.h>
#include <string.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/reshape.h"

/* ReverseSequence */

static hs_status reverse_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *x = &call->in[0].shape, *lengths = &call->in[1].shape;

    HS_TRY(hs_infer_along_axis(call, err));
    if (x->rank < 2 || hs_call_axis(call) > 1 || lengths->rank != 1 ||
        lengths->dims[0] != x->dims[1 - hs_call_axis(call)])
        return hs_fail(err, HS_INVALID,
                       "lengths of shape %s do not fit data of shape %s with time on axis %d",
                       hs_shape_text(lengths).text, hs_shape_text(x).text, hs_call_axis(call));
    return HS_OK;
}

static void reverse_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *lengths = &call->in[1];
    const size_t columns = (size_t)x->shape.dims[1];
    const size_t bytes = hs_span(&x->shape, 2, x->shape.rank) * hs_dtype_size(x->dtype);
    const int time = hs_call_axis(call);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        size_t at[] = {i / columns, i % columns};
        const size_t length = (size_t)hs_load_int(lengths->dtype, lengths->data, at[1 - time]);

        if (at[time] < length)
            at[time] = length - 1 - at[time];
        memcpy((char *)call->out[0].data + i * bytes,
               (const char *)x->data + (at[0] * columns + at[1]) * bytes, bytes);
    }
}

static hs_status reverse_run(const hs_call *call, hs_error *err)
{
    const hs_tensor *x = &call->in[0], *lengths = &call->in[1];
    const int64_t steps = x->shape.dims[hs_call_axis(call)];

    for (size_t i = 0; i < (size_t)lengths->shape.dims[0]; i++) {
        const int64_t length = hs_load_int(lengths->dtype, lengths->data, i);

        if (length < 0 || length > steps)
            return hs_fail(err, HS_INVALID,
                           "sequence %zu has length %" PRId64 "; it must be from 0 to %" PRId64, i, length,
                           steps);
    }
    return hs_run_items(call, hs_span(&x->shape, 0, 2), 1 + (double)hs_span(&x->shape, 2, x->shape.rank) / 32,
                        reverse_range);
}

const hs_op hs_op_reverse_sequence = {
    .name = "ReverseSequence",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .infer = reverse_infer,
    .run = reverse_run,
};

/* Decompositions */

static hs_value *space_to_depth_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_depth_to_space_attrs *attrs = node->attrs;
    hs_value *x = node->inputs[0];
    const int64_t *dims = x->shape.dims, block = attrs->block;
    int64_t depth;

    (void)output;
    if (x->shape.rank != 4 || block < 1 || block > INT16_MAX || dims[2] % block != 0 ||
        dims[3] % block != 0 || __builtin_mul_overflow(dims[1], block * block, &depth))
        return hs_builder_fail(b, HS_INVALID, "shape %s cannot be cut into blocks of %" PRId64,
                               hs_shape_text(&x->shape).text, block);

    const int64_t rows = dims[2] / block, columns = dims[3] / block;
    const hs_shape result = {4, {dims[0], depth, rows, columns}};

    x = hs_emit_reshape(b, x, &(hs_shape){6, {dims[0], dims[1], rows, block, columns, block}});
    x = hs_emit_transpose(
        b, x, attrs->channels_first ? &(hs_ints){6, {0, 1, 3, 5, 2, 4}} : &(hs_ints){6, {0, 3, 5, 1, 2, 4}});
    return hs_emit_reshape(b, x, &result);
}

const hs_op hs_op_space_to_depth = {
    .name = "SpaceToDepth",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_depth_to_space_attrs, HS_ATTR(INT, hs_depth_to_space_attrs, block),
             HS_ATTR(FLAG, hs_depth_to_space_attrs, channels_first)),
    .expand = space_to_depth_expand,
};

/* `pads` is in the form that Pad takes, and starts as zeros. */
static hs_status centring_pads(const hs_node *node, int64_t *pads, hs_error *err)
{
    const hs_shape *shape = &node->inputs[0]->shape;
    const hs_tensor listed_sizes = hs_value_tensor(node->inputs[1]),
                    listed_axes = hs_value_tensor(hs_input(node, 2));
    hs_ints sizes, axes = hs_first_axes(shape->rank);
    unsigned mask;

    HS_TRY(hs_read_ints(&listed_sizes, "the shape", &sizes, err));
    if (listed_axes.dtype)
        HS_TRY(hs_read_ints(&listed_axes, "axes", &axes, err));
    HS_TRY(hs_resolve_axes(&axes, shape->rank, &mask, err));
    if (sizes.count != axes.count)
        return hs_fail(err, HS_INVALID, "there are %d sizes for %d axes", sizes.count, axes.count);
    for (int i = 0; i < axes.count; i++) {
        if (sizes.at[i] < 0)
            return hs_fail(err, HS_INVALID, "size %" PRId64 " is negative", sizes.at[i]);

        const int64_t growth = sizes.at[i] - shape->dims[axes.at[i]];

        pads[axes.at[i]] = growth / 2;
        pads[axes.at[i] + shape->rank] = growth - growth / 2;
    }
    return HS_OK;
}

static hs_value *center_crop_pad_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0];
    int64_t pads[2 * HS_MAX_RANK] = {0};

    (void)output;
    if (!hs_builder_check(b, centring_pads(node, pads, b->err)))
        return NULL;
    return hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, x,
                   hs_emit_ints(b, pads, 2 * x->shape.rank));
}

const hs_op hs_op_center_crop_pad = {
    .name = "CenterCropPad",
    .inputs = {.min = 2, .max = 3, .indexes = ~HS_BIT(0), .shape_tensors = ~HS_BIT(0)},
    .dtypes = HS_ANY_DTYPE,
    .expand = center_crop_pad_expand,
};
