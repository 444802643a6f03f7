/* network_ops.c - an ML Program's layers: products, attention, normalisations, convolutions and pools. */
#include <math.h>

#include "engine/import/pte/coreml/operation.h"
#include "engine/ops/attention.h"
#include "engine/ops/einsum.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/overlap.h"
#include "engine/ops/reduce.h"
#include "engine/ops/strided.h"

/* Products */

static hs_value *plus_optional(hs_builder *b, hs_value *x, hs_value *addend)
{
    return addend ? hs_emit_binary(b, HS_ADD, x, addend) : x;
}

static hs_value *linear(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x"), *weights = hs_mil_as(o, "weight", x->dtype);
    hs_value *y = hs_emit(o->b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true}, x, weights);

    return plus_optional(o->b, y, hs_mil_optional(o, "bias"));
}

/* A vector is not transposed. */
static hs_value *matmul(hs_mil_operation *o)
{
    const int rank = hs_mil_rank(o, "x");
    const hs_matmul_attrs attrs = {.transpose_b =
                                       hs_mil_int(o, "transpose_y", false) && hs_mil_rank(o, "y") > 1};
    hs_value *x = hs_mil_tensor(o, "x");

    if (hs_mil_int(o, "transpose_x", false) && rank > 1) {
        const hs_ints perm = hs_swap_last_two(rank);

        x = hs_aten_permute(o->b, x, &perm);
    }
    return hs_emit(o->b, &hs_op_matmul, &attrs, x, hs_mil_tensor(o, "y"));
}

static hs_value *einsum(hs_mil_operation *o)
{
    const hs_pb equation = hs_mil_text(o, "equation");
    const hs_mil_tensors operands = hs_mil_tensor_list(o, "values");

    if (!equation.data || operands.count != 2)
        return hs_builder_fail(o->b, HS_INVALID, "it needs an equation and two operands");
    return hs_emit_einsum(o->b, (const char *)equation.data, equation.size, operands.values, operands.count);
}

static hs_value *softmax(hs_mil_operation *o)
{
    const hs_axis_attrs along = {hs_mil_int(o, "axis", -1)};

    return hs_emit(o->b, &hs_op_softmax, &along, hs_mil_tensor(o, "x"));
}

static hs_value *attention(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_shape shape = hs_mil_shape(o, "query");
    const int64_t size = shape.rank > 0 ? shape.dims[shape.rank - 1] : HS_UNKNOWN;
    const hs_attention_attrs attrs = {.scale = size > 0 ? (float)(1 / sqrt((double)size)) : 1,
                                      .guard = hs_mil_has(o, "attn_mask") ? HS_ZERO_IF_MASKED : HS_UNGUARDED};
    hs_value *q = hs_mil_tensor(o, "query"), *k = hs_mil_tensor(o, "key"), *v = hs_mil_tensor(o, "value");
    hs_value *bias = hs_mil_optional(o, "attn_mask");

    if (size == HS_UNKNOWN)
        q = hs_emit_binary(b, HS_DIV, q,
                           hs_emit_unary(b, HS_SQRT, hs_emit_cast(b, hs_emit_length(b, q, -1), HS_F32)));
    if (bias && bias->dtype == HS_BOOL)
        bias = hs_emit_where(b, bias, hs_emit_scalar(b, HS_F32, 0), hs_emit_scalar(b, HS_F32, -INFINITY));
    return hs_emit(b, &hs_op_attention, &attrs, q, k, v, bias);
}

/* Normalisations */

static hs_value *per_channel(hs_mil_operation *o, const char *name, double otherwise, hs_value *count)
{
    return hs_mil_has(o, name) ? hs_mil_tensor(o, name) : hs_emit_filled(o->b, HS_F32, otherwise, count);
}

static hs_value *batch_norm(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x"), *p[HS_NORM_PARAMETERS];

    p[HS_NORM_MEAN] = hs_mil_tensor(o, "mean");
    p[HS_NORM_VARIANCE] = hs_mil_tensor(o, "variance");
    p[HS_NORM_SCALE] = per_channel(o, "gamma", 1, hs_emit_shape(o->b, p[HS_NORM_MEAN]));
    p[HS_NORM_BIAS] = per_channel(o, "beta", 0, hs_emit_shape(o->b, p[HS_NORM_MEAN]));
    return hs_emit_batch_norm(o->b, x, p, hs_mil_real(o, "epsilon", 1e-5));
}

static hs_value *instance_norm(hs_mil_operation *o)
{
    const hs_group_norm_attrs attrs = {.epsilon = (float)hs_mil_real(o, "epsilon", 1e-5)};
    hs_value *x = hs_mil_tensor(o, "x"), *channels = hs_emit_length(o->b, x, 1);
    hs_value *scale = per_channel(o, "gamma", 1, channels);

    return hs_emit(o->b, &hs_op_group_norm, &attrs, x, scale, per_channel(o, "beta", 0, channels));
}

/* The axes may be any, so they are moved to the end and back. */
static hs_value *layer_norm(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int rank = hs_mil_rank(o, "x");
    const hs_ints in_order = hs_first_axes(rank);
    hs_ints axes = hs_mil_has(o, "axes") ? hs_mil_ints(o, "axes") : in_order, perm = {0};
    const hs_norm_attrs attrs = {.axis = -axes.count, .epsilon = (float)hs_mil_real(o, "epsilon", 1e-5)};
    hs_value *x = hs_mil_tensor(o, "x"), *scale = hs_mil_optional(o, "gamma");
    unsigned mask;

    if (axes.count == 0)
        hs_builder_fail(b, HS_INVALID, "it has no axis to normalise");
    if (b->failed || !hs_builder_check(b, hs_resolve_axes(&axes, rank, &mask, b->err)))
        return x;
    for (unsigned is_normalised = 0; is_normalised < 2; is_normalised++)
        for (int axis = 0; axis < rank; axis++)
            if ((mask >> axis & 1) == is_normalised)
                perm.at[perm.count++] = axis;

    const hs_ints back = hs_invert_perm(&perm);
    const bool moves = !hs_ints_equal(&perm, &in_order);

    /* Fusion puts the scale and the bias back, once the passes before it have seen them. */
    x = hs_emit(b, &hs_op_layer_norm, &attrs, moves ? hs_aten_permute(b, x, &perm) : x);
    x = scale ? hs_emit_binary(b, HS_MUL, x, scale) : x;
    x = plus_optional(b, x, hs_mil_optional(o, "beta"));
    return moves ? hs_aten_permute(b, x, &back) : x;
}

/* Over the last three axes. */
static hs_value *l2_norm(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_reduce_listed_attrs attrs = {.kind = HS_REDUCE_SUM, .default_from = -3, .keep_dims = true};
    hs_value *x = hs_mil_tensor(o, "x");
    hs_value *sum = hs_emit(b, &hs_op_reduce_listed, &attrs, hs_emit_binary(b, HS_MUL, x, x));

    return hs_emit_binary(b, HS_MUL, x, hs_emit_inverse_deviation(b, sum, hs_mil_real(o, "epsilon", 1e-6)));
}

static hs_value *local_norm(hs_mil_operation *o)
{
    const hs_local_norm_attrs attrs = {.size = hs_mil_int(o, "size", 0),
                                       .alpha = (float)hs_mil_real(o, "alpha", 1e-4),
                                       .beta = (float)hs_mil_real(o, "beta", 0.75),
                                       .bias = (float)hs_mil_real(o, "k", 1)};

    if (attrs.size % 2 == 0)
        return hs_builder_fail(o->b, HS_UNSUPPORTED, "its size must be odd");
    return hs_emit(o->b, &hs_op_local_norm, &attrs, hs_mil_tensor(o, "x"));
}

/* Windows */

static hs_window_attrs read_window(hs_mil_operation *o)
{
    enum {
        CUSTOM = HS_SAME_EXTRA_BEFORE + 1
    };
    const int padding =
        hs_mil_choice(o, "pad_type", (const char *[]){"valid", "same", "same_lower", "custom", NULL});
    const hs_ints pads = hs_mil_ints(o, "pad");
    hs_window_attrs window = {.strides = hs_mil_ints(o, "strides"),
                              .auto_pad = padding == CUSTOM ? HS_PADS_AS_GIVEN : padding};

    for (int i = 0; padding == CUSTOM && i < pads.count; i++) {
        hs_ints *side = i % 2 ? &window.pads_after : &window.pads_before;

        side->at[side->count++] = pads.at[i];
    }
    return window;
}

static hs_window_attrs read_convolution(hs_mil_operation *o)
{
    hs_window_attrs window = read_window(o);

    window.dilations = hs_mil_ints(o, "dilations");
    window.groups = hs_mil_int(o, "groups", 1);
    return window;
}

static hs_value *conv(hs_mil_operation *o)
{
    const hs_window_attrs window = read_convolution(o);
    hs_value *x = hs_mil_tensor(o, "x"), *weights = hs_mil_tensor(o, "weight");

    return hs_emit(o->b, &hs_op_conv_channels_first, &window, x, weights, hs_mil_optional(o, "bias"));
}

/* With given pads, a size that is asked for can only add pixels at the end. */
static void add_extra(hs_conv_transpose_attrs *attrs, const hs_shape *x, const hs_shape *weights)
{
    const hs_window_attrs *window = &attrs->window;

    for (int i = 0; i + 2 < x->rank; i++) {
        const int64_t stride = window->strides.count > 0 ? window->strides.at[i] : 1,
                      dilation = window->dilations.count > 0 ? window->dilations.at[i] : 1;
        const double size = (double)(x->dims[i + 2] - 1) * (double)stride +
                            (double)(weights->dims[i + 2] - 1) * (double)dilation + 1 -
                            (double)(window->pads_before.at[i] + window->pads_after.at[i]);

        attrs->extra_after.at[attrs->extra_after.count++] =
            x->dims[i + 2] == HS_UNKNOWN
                ? 0
                : (int64_t)fmin(fmax((double)attrs->out_size.at[i + 2] - size, -1), INT32_MAX);
    }
    attrs->out_size = (hs_ints){0};
}

static hs_value *conv_transpose(hs_mil_operation *o)
{
    hs_conv_transpose_attrs attrs = {.window = read_convolution(o),
                                     .out_size = hs_mil_ints(o, "output_shape")};
    const hs_shape x_shape = hs_mil_shape(o, "x"), weights_shape = hs_mil_shape(o, "weight");
    hs_value *x = hs_mil_tensor(o, "x"), *weights = hs_mil_tensor(o, "weight");

    if (attrs.out_size.count > 0 && attrs.window.auto_pad == HS_PADS_AS_GIVEN)
        add_extra(&attrs, &x_shape, &weights_shape);
    return hs_emit_conv_transpose(o->b, &attrs, x, weights, hs_mil_optional(o, "bias"));
}

static hs_value *emit_pool(hs_mil_operation *o, const hs_op *op, hs_value *x, bool count_pads)
{
    hs_window_attrs window = read_window(o);

    window.size = hs_mil_ints(o, "kernel_sizes");
    window.ceil_mode = hs_mil_int(o, "ceil_mode", false);
    window.count_pads = count_pads;
    return hs_emit(o->b, op, &window, x);
}

static hs_value *max_pool(hs_mil_operation *o)
{
    return emit_pool(o, &hs_op_max_pool_channels_first, hs_mil_tensor(o, "x"), false);
}

static hs_value *average_pool(hs_mil_operation *o)
{
    const bool count_pads = !hs_mil_int(o, "exclude_padding_from_average", false);

    return emit_pool(o, &hs_op_average_pool_channels_first, hs_mil_tensor(o, "x"), count_pads);
}

static hs_value *l2_pool(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x"), *squares = hs_emit_binary(o->b, HS_MUL, x, x);

    return hs_emit_unary(o->b, HS_SQRT, emit_pool(o, &hs_op_sum_pool_channels_first, squares, false));
}

static const hs_mil_op ops[] = {
    {"avg_pool", average_pool, 0},
    {"batch_norm", batch_norm, 0},
    {"conv", conv, 0},
    {"conv_transpose", conv_transpose, 0},
    {"einsum", einsum, 0},
    {"instance_norm", instance_norm, 0},
    {"l2_norm", l2_norm, 0},
    {"l2_pool", l2_pool, 0},
    {"layer_norm", layer_norm, 0},
    {"linear", linear, 0},
    {"local_response_norm", local_norm, 0, "Odd sizes"},
    {"matmul", matmul, 0},
    {"max_pool", max_pool, 0},
    {"scaled_dot_product_attention", attention, 0},
    {"softmax", softmax, 0},
    {0},
};

const hs_mil_family hs_mil_network_ops = {.title = "Layers", .ops = ops};
