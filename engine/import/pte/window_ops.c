/* window_ops.c - ATen's convolutions and pools, and their gradients. */
#include "engine/import/pte/aten.h"
#include "engine/ops/assemble.h"
#include "engine/ops/overlap.h"
#include "engine/ops/reduce.h"
#include "engine/ops/resize.h"
#include "engine/ops/scatter.h"

/* Convolutions */

typedef struct convolution {
    hs_conv_transpose_attrs attrs;
    bool is_transposed;
    int rank;
} convolution;

/* From the six arguments that start with the stride. */
static convolution read_convolution(hs_pte_call *c, int first_arg)
{
    convolution conv = {.is_transposed = hs_pte_bool(c, first_arg + 3),
                        .rank = hs_pte_declaration(c, 0).rank};
    hs_window_attrs *window = &conv.attrs.window;

    window->strides = hs_aten_per_axis(c, first_arg, conv.rank - 2);
    window->pads_before = window->pads_after = hs_aten_per_axis(c, first_arg + 1, conv.rank - 2);
    window->dilations = hs_aten_per_axis(c, first_arg + 2, conv.rank - 2);
    window->groups = hs_pte_int(c, first_arg + 5);
    conv.attrs.extra_after = hs_aten_per_axis(c, first_arg + 4, conv.rank - 2);
    if (conv.rank < 3 || conv.rank > 2 + HS_SPATIAL_AXES)
        hs_builder_fail(c->b, HS_UNSUPPORTED, "the input has rank %d; it must be from 3 to 5", conv.rank);
    return conv;
}

static hs_value *convolve(hs_pte_call *c)
{
    const convolution conv = read_convolution(c, 3);
    hs_value *x = hs_aten_as_result(c, 0), *weights = hs_aten_as_result(c, 1);
    hs_value *bias = hs_aten_optional_as(c, 2, x->dtype);

    if (conv.is_transposed)
        return hs_emit_conv_transpose(c->b, &conv.attrs, x, weights, bias);
    return hs_emit(c->b, &hs_op_conv_channels_first, &conv.attrs.window, x, weights, bias);
}

static hs_value *swap_first_two(hs_builder *b, hs_value *x, int rank)
{
    hs_ints perm = hs_first_axes(rank);

    perm.at[0] = 1;
    perm.at[1] = 0;
    return hs_aten_permute(b, x, &perm);
}

static hs_value *input_gradient(hs_builder *b, const convolution *conv, hs_value *dy, hs_value *x,
                                hs_value *weights)
{
    const hs_window_attrs *window = &conv->attrs.window;
    hs_conv_transpose_attrs reverse = {.window = *window};

    if (conv->is_transposed)
        return hs_aten_corner(b, hs_emit(b, &hs_op_conv_channels_first, window, dy, weights), x, conv->rank);

    /* The end is padded or cropped to fit, since a stride may have left some of the input unread. */
    reverse.window.pads_after = (hs_ints){0};

    hs_value *dx = hs_emit_conv_transpose(b, &reverse, dy, weights, NULL);
    hs_value *missing = hs_emit_binary(b, HS_SUB, hs_emit_shape(b, x), hs_emit_shape(b, dx));

    return hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, dx,
                   hs_emit_concat(b, 0, hs_aten_list(b, &(hs_ints){.count = conv->rank}), missing));
}

/* A convolution of the input with the output's gradient, in which the batch and the channels change places,
 * and so do the stride and the dilation. */
static hs_value *weights_gradient(hs_builder *b, const convolution *conv, hs_value *dy, hs_value *x,
                                  hs_value *weights)
{
    hs_window_attrs window = conv->attrs.window;
    hs_value *depth = hs_emit_length(b, weights, 1), *spatial = hs_aten_sizes(b, x, 2, HS_MAX_RANK);
    hs_value *grouped = hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, hs_emit_length(b, x, 0),
                                hs_aten_int(b, window.groups), depth, hs_aten_product(b, spatial));

    window.strides = conv->attrs.window.dilations;
    window.dilations = conv->attrs.window.strides;
    x = hs_aten_permute(b, hs_aten_reshape(b, x, grouped), &(hs_ints){4, {2, 1, 0, 3}});
    x = hs_aten_reshape(b, x,
                        hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, depth, hs_aten_int(b, -1), spatial));
    x = hs_emit(b, &hs_op_conv_channels_first, &window, x, swap_first_two(b, dy, conv->rank));
    return hs_aten_corner(b, swap_first_two(b, x, conv->rank), weights, conv->rank);
}

static hs_value *convolution_gradients(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const convolution conv = read_convolution(c, 4);
    hs_value *dy = hs_pte_tensor_arg(c, 0).value, *x = hs_pte_tensor_arg(c, 1).value;
    hs_value *weights = hs_pte_tensor_arg(c, 2).value;
    const hs_reduce_listed_attrs by_channel = {.kind = HS_REDUCE_SUM, .default_from = 1};

    if (b->failed)
        return x;
    hs_pte_set_output(c, 1,
                      conv.is_transposed ? weights_gradient(b, &conv, x, dy, weights)
                                         : weights_gradient(b, &conv, dy, x, weights));
    hs_pte_set_output(c, 2, hs_emit(b, &hs_op_reduce_listed, &by_channel, swap_first_two(b, dy, conv.rank)));
    return input_gradient(b, &conv, dy, x, weights);
}

/* Pools. An image may come without a batch. */

static hs_value *batched(hs_builder *b, const hs_pte_tensor *x)
{
    return hs_aten_add_axes(b, x->value, 0, x->rank == 3);
}

static hs_value *unbatched(hs_builder *b, const hs_pte_tensor *x, hs_value *y)
{
    return x->rank == 3 ? hs_aten_drop_axis(b, y, 0) : y;
}

static hs_window_attrs read_pool(hs_pte_call *c)
{
    hs_window_attrs window = {.size = hs_aten_per_axis(c, 1, 2)};

    window.strides = hs_pte_list_length(c, 2) > 0 ? hs_aten_per_axis(c, 2, 2) : window.size;
    window.pads_before = window.pads_after = hs_aten_per_axis(c, 3, 2);
    return window;
}

static hs_value *max_pool(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    hs_window_attrs window = read_pool(c);
    hs_value *image = batched(b, &x);

    window.dilations = hs_aten_per_axis(c, 4, 2);
    window.ceil_mode = hs_pte_bool(c, 5);
    if (!(hs_op_max_pool.dtypes & HS_BIT(x.dtype)))
        image = hs_emit_cast(b, image, HS_F64);

    /* PyTorch counts within one plane. */
    hs_value *places =
        hs_emit_binary(b, HS_MOD, hs_emit(b, &hs_op_arg_max_pool_channels_first, &window, image),
                       hs_aten_product(b, hs_aten_sizes(b, image, 2, HS_MAX_RANK)));

    hs_pte_set_output(c, 1, unbatched(b, &x, places));
    return unbatched(b, &x, hs_emit(b, &hs_op_max_pool_channels_first, &window, image));
}

static hs_value *max_pool_gradient(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *dy = hs_aten_merge_last_two(b, hs_aten_as_result(c, 0));
    hs_value *sizes = hs_emit_shape(b, hs_pte_tensor_arg(c, 1).value);
    hs_value *dx = hs_aten_merge_last_two(b, hs_emit_filled(b, dy->dtype, 0, sizes));
    hs_value *places =
        hs_emit_index_into(b, hs_aten_merge_last_two(b, hs_pte_tensor_arg(c, 7).value), dx, -1);

    dx = hs_emit(b, &hs_op_scatter_elements, &((hs_scatter_attrs){-1, true, HS_ADD}), dx, places, dy);
    return hs_aten_reshape(b, dx, sizes);
}

static hs_value *average_pool(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    hs_window_attrs window = read_pool(c);
    hs_value *y = hs_dtype_is_float(x.dtype) ? batched(b, &x) : hs_emit_cast(b, batched(b, &x), HS_F64);

    window.ceil_mode = hs_pte_bool(c, 4);
    window.count_pads = hs_pte_bool(c, 5);
    if (hs_pte_is_none(c, 6))
        return unbatched(b, &x, hs_emit(b, &hs_op_average_pool_channels_first, &window, y));
    y = hs_emit(b, &hs_op_sum_pool_channels_first, &window, y);
    return unbatched(b, &x, hs_emit_binary(b, HS_DIV, y, hs_aten_as(c, 6, y->dtype)));
}

static hs_value *adaptive_pool(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    hs_value *sizes = hs_pte_int_vector(c, 1);

    return unbatched(c->b, &x, hs_emit(c->b, &hs_op_adaptive_average_pool, NULL, batched(c->b, &x), sizes));
}

static const char fixed_window[] = "Floats only; strides, pads and dilations may not be computed";

static const hs_pte_op ops[] = {
    {"aten::_adaptive_avg_pool2d.out", adaptive_pool, 0},
    {"aten::avg_pool2d.out", average_pool, 0},
    {"aten::convolution.out", convolve, 0, fixed_window},
    {"aten::convolution_backward.out", convolution_gradients, 0, fixed_window},
    {"aten::max_pool2d_with_indices.out", max_pool, 0, "A NaN may be passed over, where PyTorch returns it"},
    {"aten::max_pool2d_with_indices_backward.grad_input", max_pool_gradient, 0},
    {0},
};

const hs_pte_family hs_pte_window_ops = {.title = "Convolution and pooling", .ops = ops};
