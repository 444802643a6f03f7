/* nodes.c - every kind of node in a blob. Numbers in the calls are the slots of a node's fields. */
#include "engine/import/pte/xnnpack/blob.h"
#include "engine/ops/assemble.h"
#include "engine/ops/attention.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/resize.h"
#include "engine/ops/spans.h"
#include "engine/ops/strided.h"

/* Flags */
enum {
    ALIGN_CORNERS = 0x8,
    KEEP_DIMS = 0x40
};

/* Elementwise */

static hs_value *unary(hs_xnn_node *n)
{
    return hs_emit_unary(n->b, n->code, hs_xnn_real(n, 0));
}

static hs_value *unary_with_alpha(hs_xnn_node *n)
{
    const hs_unary_attrs attrs = {.alpha = hs_fb_float(n->fields, 0)};

    return hs_emit(n->b, &hs_unary_ops[n->code], &attrs, hs_xnn_real(n, 1));
}

static hs_value *square(hs_xnn_node *n)
{
    hs_value *x = hs_xnn_real(n, 0);

    return hs_emit_binary(n->b, HS_MUL, x, x);
}

static hs_value *reciprocal_root(hs_xnn_node *n)
{
    hs_value *root = hs_emit_unary(n->b, HS_SQRT, hs_xnn_real(n, 0));

    return hs_emit_binary(n->b, HS_DIV, hs_emit_scalar(n->b, HS_F32, 1), root);
}

static hs_value *binary(hs_xnn_node *n)
{
    hs_value *x = hs_xnn_real(n, 0);

    return hs_emit_binary(n->b, n->code, x, hs_xnn_real(n, 1));
}

static hs_value *prelu(hs_xnn_node *n)
{
    hs_value *x = hs_xnn_real(n, 0), *sloped = hs_emit_binary(n->b, HS_MUL, x, hs_xnn_real(n, 1));

    return hs_emit_where(n->b, hs_emit_with_number(n->b, HS_LESS, x, 0), sloped, x);
}

/* Storing it does the converting and the clamping. */
static hs_value *copy(hs_xnn_node *n)
{
    return hs_xnn_like_output(n, 0);
}

/* Along axes */

static hs_value *softmax(hs_xnn_node *n)
{
    return hs_emit(n->b, &hs_op_softmax, &(hs_axis_attrs){-1}, hs_xnn_real(n, 0));
}

static hs_value *batch_matmul(hs_xnn_node *n)
{
    const hs_matmul_attrs attrs = {.transpose_b = n->flags & HS_XNN_TRANSPOSED_WEIGHTS};
    hs_value *x = hs_xnn_real(n, 0);

    return hs_emit(n->b, &hs_op_matmul, &attrs, x, hs_xnn_real(n, 1));
}

/* Keys or values that all heads share have no axis for them. */
static hs_value *with_heads(hs_xnn_node *n, int slot)
{
    hs_value *x = hs_xnn_real(n, slot);

    if (hs_xnn_declared(n, slot)->dims.rank == hs_xnn_declared(n, 0)->dims.rank)
        return x;
    return hs_emit(n->b, &hs_op_unsqueeze, NULL, x, hs_emit_ints(n->b, &(int64_t){-3}, 1));
}

/* The scale is a vector, along the last axis of the queries. */
static hs_value *attention(hs_xnn_node *n)
{
    hs_value *q = hs_xnn_real(n, 0), *k = with_heads(n, 1), *v = with_heads(n, 2);

    q = hs_emit_binary(n->b, HS_MUL, q, hs_xnn_real(n, 3));
    return hs_emit(n->b, &hs_op_attention, &(hs_attention_attrs){1}, q, k, v,
                   hs_xnn_has(n, 4) ? hs_xnn_real(n, 4) : NULL);
}

/* Movement */

static hs_ints read_list(hs_xnn_node *n, int slot)
{
    const hs_fb_vector items = hs_fb_numbers(n->fields, slot, sizeof(uint32_t));
    hs_ints list = {0};

    if (!n->b->failed && hs_builder_check(n->b, hs_check_rank((int64_t)items.count, n->b->err)))
        for (; (size_t)list.count < items.count; list.count++)
            list.at[list.count] = (int64_t)hs_fb_uint_at(items, (size_t)list.count);
    return list;
}

static hs_value *as_vector(hs_xnn_node *n, const hs_ints *list)
{
    return hs_emit_ints(n->b, list->at, list->count);
}

static hs_value *transpose(hs_xnn_node *n)
{
    const hs_transpose_attrs attrs = {read_list(n, 1)};

    return hs_emit(n->b, &hs_op_transpose, &attrs, hs_xnn_like_output(n, 2));
}

static hs_value *reshape(hs_xnn_node *n)
{
    hs_ints dims = read_list(n, 1);
    hs_value *x = hs_xnn_like_output(n, 2);

    if (dims.count == 0)
        return hs_emit_reshape(n->b, x, &(hs_shape){1, {1}});
    for (int axis = 0; axis < dims.count; axis++)
        dims.at[axis] = dims.at[axis] ? dims.at[axis] : -1;
    return hs_emit(n->b, &hs_op_reshape, &(hs_reshape_attrs){0}, x, as_vector(n, &dims));
}

/* A size of 0 takes the rest of the axis. */
static hs_value *slice(hs_xnn_node *n)
{
    const hs_ints starts = read_list(n, 1);
    hs_ints ends = read_list(n, 2);
    hs_value *x = hs_xnn_like_output(n, 3);

    for (int axis = 0; axis < ends.count; axis++)
        ends.at[axis] = ends.at[axis] ? starts.at[axis] + ends.at[axis] : INT64_MAX;
    return hs_emit(n->b, &hs_op_slice, NULL, x, as_vector(n, &starts), as_vector(n, &ends));
}

static hs_value *pad(hs_xnn_node *n)
{
    const hs_ints before = read_list(n, 0), after = read_list(n, 1);
    hs_value *x = hs_xnn_like_output(n, 3);
    hs_value *pads = hs_emit_concat(n->b, 0, as_vector(n, &before), as_vector(n, &after));

    return hs_emit(n->b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, x, pads,
                   hs_emit_scalar(n->b, x->dtype, hs_xnn_represent(n->output, hs_fb_float(n->fields, 2))));
}

static hs_value *concat(hs_xnn_node *n)
{
    static const int slots[] = {1, 2, 3, 4, 7};
    hs_value *parts[HS_COUNT_OF(slots)];

    for (int i = 0; i < n->code; i++)
        parts[i] = hs_xnn_like_output(n, slots[i]);
    return hs_emit_list(n->b, &hs_op_concat, &(hs_axis_attrs){hs_xnn_field(n, 0)}, parts, n->code);
}

/* Images */

hs_window_attrs hs_xnn_window(const hs_xnn_node *n)
{
    return (hs_window_attrs){.pads_before = hs_xnn_pair(n, 0, 3),
                             .pads_after = hs_xnn_pair(n, 2, 1),
                             .size = hs_xnn_pair(n, 4, 5),
                             .strides = hs_xnn_pair(n, 6, 7),
                             .dilations = hs_xnn_pair(n, 8, 9)};
}

static const hs_ints undilated = {2, {1, 1}};

/* The maximum along an axis is written as a window as long as that axis's bound, so a shorter axis would not
 * hold it. */
static bool spans_axis(const hs_window_attrs *attrs, const hs_shape *bounds, int axis)
{
    const hs_ints none = {2, {0, 0}};

    return bounds->rank == 4 && attrs->size.at[axis] == bounds->dims[1 + axis] &&
           attrs->size.at[1 - axis] == 1 && hs_ints_equal(&attrs->strides, &attrs->size) &&
           hs_ints_equal(&attrs->dilations, &undilated) && hs_ints_equal(&attrs->pads_before, &none) &&
           hs_ints_equal(&attrs->pads_after, &none);
}

static hs_value *max_pool(hs_xnn_node *n)
{
    const hs_window_attrs attrs = hs_xnn_window(n);
    hs_value *x = hs_xnn_like_output(n, 10);

    for (int axis = 0; axis < 2; axis++)
        if (spans_axis(&attrs, &hs_xnn_declared(n, 10)->dims, axis))
            return hs_emit_reduce(n->b, HS_REDUCE_MAX, x, HS_BIT(1 + axis));
    return hs_emit(n->b, &hs_op_max_pool, &attrs, x);
}

static hs_value *average_pool(hs_xnn_node *n)
{
    hs_window_attrs attrs = hs_xnn_window(n);

    attrs.dilations = undilated;
    return hs_emit(n->b, &hs_op_average_pool, &attrs, hs_xnn_real(n, 10));
}

/* Older exporters kept the axes without setting the flag. */
static hs_value *global_average_pool(hs_xnn_node *n)
{
    const hs_reduce_listed_attrs attrs = {
        .kind = HS_REDUCE_MEAN, .keep_dims = n->output->dims.rank == hs_xnn_declared(n, 0)->dims.rank};
    hs_value *x = hs_xnn_real(n, 0);

    return hs_emit(n->b, &hs_op_reduce_listed, &attrs, x, hs_emit_ints(n->b, (int64_t[]){-3, -2}, 2));
}

/* `place` is along one axis of the image. */
static hs_value *place_in_window(hs_builder *b, hs_value *place, const hs_window_attrs *attrs, int axis)
{
    place = hs_emit_with_number(b, HS_ADD, place, (double)attrs->pads_before.at[axis]);
    return hs_emit_with_number(b, HS_MOD, place, (double)attrs->size.at[axis]);
}

/* The windows tile the image. Gives the indices, which count down each column of a window in turn. They
 * stay INT64, though the file declares them as floats. */
static hs_value *arg_max_pool(hs_xnn_node *n)
{
    hs_builder *b = n->b;
    hs_window_attrs attrs = hs_xnn_window(n);
    hs_value *x = hs_xnn_real(n, 6), *height = hs_emit_length(b, x, 1), *width = hs_emit_length(b, x, 2);

    attrs.strides = attrs.size;
    attrs.dilations = undilated;
    hs_xnn_store(n, hs_xnn_declared(n, 7), hs_emit(b, &hs_op_max_pool, &attrs, x));

    hs_value *index = hs_emit(b, &hs_op_arg_max_pool, &attrs, x);
    hs_value *row = hs_emit_binary(b, HS_MOD, hs_emit_binary(b, HS_DIV, index, width), height);
    hs_value *column = place_in_window(b, hs_emit_binary(b, HS_MOD, index, width), &attrs, 1);

    column = hs_emit_with_number(b, HS_MUL, column, (double)attrs.size.at[0]);
    return hs_emit_binary(b, HS_ADD, column, place_in_window(b, row, &attrs, 0));
}

static hs_value *resize(hs_xnn_node *n)
{
    const hs_ints sizes = hs_xnn_pair(n, 0, 1);
    const hs_resize_attrs attrs = {.filter = HS_LINEAR,
                                   .mapping = n->flags & ALIGN_CORNERS ? HS_ALIGN_CORNERS : HS_HALF_PIXEL,
                                   .axes = {2, {1, 2}}};
    hs_value *x = hs_xnn_real(n, 2);

    return hs_emit(n->b, &hs_op_resize, &attrs, x, NULL, NULL, as_vector(n, &sizes));
}

/* By tag. */
static const hs_xnn_kind kinds[] = {
    [1] = {"Add", binary, 2, .code = HS_ADD},
    [2] = {"FullyConnected", hs_xnn_fully_connected, 3, .flags = HS_XNN_TRANSPOSED_WEIGHTS},
    [3] = {"Softmax", softmax, .output_slot = 1},
    [4] = {"Sigmoid", unary, 1, .code = HS_SIGMOID},
    [5] = {"StaticTranspose", transpose, .output_slot = 3},
    [6] = {"Clamp", copy, .output_slot = 1},
    [7] = {"Conv2d", hs_xnn_conv, .output_slot = 18},
    [8] = {"Div", binary, 2, .code = HS_DIV},
    [9] = {"StaticResizeBilinear2D", resize, 3, .flags = ALIGN_CORNERS},
    [10] = {"StaticConstantPad", pad, .output_slot = 4},
    [11] = {"AvgPooling2d", average_pool, 11, .flags = KEEP_DIMS},
    [12] = {"Minimum", binary, 2, .code = HS_MINIMUM},
    [13] = {"DepthwiseConv2d", hs_xnn_conv, 18, .code = true},
    [14] = {"MaxPooling2d", max_pool, 11, .flags = KEEP_DIMS},
    [15] = {"Multiply", binary, 2, .code = HS_MUL},
    [16] = {"Subtract", binary, 2, .code = HS_SUB},
    [17] = {"Floor", unary, 1, .code = HS_FLOOR},
    [18] = {"Convert", copy, .output_slot = 1},
    [19] = {"GlobalAvgPooling2d", global_average_pool, 1, .flags = KEEP_DIMS},
    [20] = {"StaticReshape", reshape, .output_slot = 3},
    [21] = {"ArgMaxPooling2d", arg_max_pool, .output_slot = 8},
    [22] = {"SquareRoot", unary, 1, .code = HS_SQRT},
    [23] = {"Ceiling", unary, 1, .code = HS_CEIL},
    [24] = {"Hardswish", unary, 1, .code = HS_HARD_SWISH},
    [25] = {"LeakyReLU", unary_with_alpha, 2, .code = HS_LEAKY_RELU},
    [26] = {"Maximum", binary, 2, .code = HS_MAXIMUM},
    [27] = {"Negate", unary, 1, .code = HS_NEG},
    [28] = {"Square", square, .output_slot = 1},
    [29] = {"ELU", unary_with_alpha, 2, .code = HS_ELU},
    [30] = {"Abs", unary, 1, .code = HS_ABS},
    [31] = {"PReLU", prelu, .output_slot = 2},
    [32] = {"Concatenate2", concat, 5, .code = 2},
    [33] = {"Concatenate3", concat, 5, .code = 3},
    [34] = {"Concatenate4", concat, 5, .code = 4},
    [35] = {"StaticSlice", slice, .output_slot = 4},
    [36] = {"ScaledDotProductAttention", attention, .output_slot = 5},
    [37] = {"BatchMatrixMultiply", batch_matmul, 2, .flags = HS_XNN_TRANSPOSED_WEIGHTS},
    [38] = {"Concatenate5", concat, 5, .code = 5},
    [39] = {"ConvTranspose2d", hs_xnn_conv_transpose, .output_slot = 18},
    [40] = {"ReciprocalSquareRoot", reciprocal_root, .output_slot = 1},
    [41] = {"Log", unary, 1, .code = HS_LOG},
    [42] = {"Gelu", unary, 1, .code = HS_GELU},
    [43] = {"Tanh", unary, 1, .code = HS_TANH},
    [44] = {"Exp", unary, 1, .code = HS_EXP},
    [45] = {"Sin", unary, 1, .code = HS_SIN},
    [46] = {"Copy", copy, .output_slot = 1},
    [47] = {"Cos", unary, 1, .code = HS_COS},
    [48] = {"ApproxGelu", unary, 1, .code = HS_GELU_TANH},
};

const hs_xnn_kind *hs_xnn_find_kind(uint64_t tag)
{
    return tag > 0 && tag < HS_COUNT_OF(kinds) ? &kinds[tag] : NULL;
}
