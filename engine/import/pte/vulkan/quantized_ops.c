/* quantized_ops.c - Vulkan's quantised layers, and the ops of torchao that feed them.
 *
 * A layer is emitted as its float op between conversions. The passes make integer ops of those, and keep the
 * weights small. Export pads the last axis of weights, scales and biases to a multiple of 4. */
#include "engine/import/pte/quantized_ops.h"

#include <float.h>
#include <inttypes.h>

#include "engine/import/pte/aten.h"
#include "engine/import/pte/vulkan/ops.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/overlap.h"
#include "engine/ops/strided.h"

/* Activations, in INT8. A scale's argument is followed by its zero point's. */

static hs_value *real_input(hs_pte_call *c, int arg, int scale_arg)
{
    hs_quantized x = {.values = hs_pte_tensor_arg(c, arg).value};

    x.scale = hs_aten_operand(c, scale_arg);
    x.zero = hs_aten_operand(c, scale_arg + 1);
    if (hs_dtype_is_float(x.values->dtype))
        x.values = hs_emit_quantize(c->b, NULL, x.values, x.scale, hs_pte_narrow_zero(c->b, x.zero, HS_I8));
    return hs_pte_dequantize(c->b, NULL, x);
}

static hs_value *quantized(hs_pte_call *c, hs_value *y, int scale_arg)
{
    hs_value *scale = hs_aten_operand(c, scale_arg);

    return hs_emit_quantize(c->b, NULL, y, scale,
                            hs_pte_narrow_zero(c->b, hs_aten_operand(c, scale_arg + 1), HS_I8));
}

static hs_value *add(hs_pte_call *c)
{
    hs_value *x = real_input(c, 0, 2), *y = hs_aten_scaled(c, real_input(c, 1, 4), 8);

    return quantized(c, hs_emit_binary(c->b, HS_ADD, x, y), 6);
}

static hs_value *relu(hs_pte_call *c)
{
    return quantized(c, hs_emit_unary(c->b, HS_RELU, real_input(c, 0, 1)), 3);
}

/* It is given the inverse of its result's scale. */
static hs_value *pixel_shuffle(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_depth_to_space_attrs attrs = {.block = hs_pte_int(c, 5), .channels_first = true};
    hs_value *y = hs_emit(b, &hs_op_depth_to_space, &attrs, real_input(c, 0, 1));
    hs_value *scale = hs_emit_scalar(b, HS_F32, 1 / hs_pte_real(c, 3));

    return hs_emit_quantize(b, NULL, y, scale, hs_pte_narrow_zero(b, hs_pte_scalar(c, 4), HS_I8));
}

/* Layers with 8-bit weights */

enum {
    WEIGHTS_ARG = 3,
    SCALES_ARG = 5,
    RESULT_SCALE_ARG,
    BIAS_ARG = 8,
    KERNEL_ARG
};

/* The first `count` of each row, as FP32; NULL for None. */
static hs_value *unpadded(hs_pte_call *c, int arg, int64_t count)
{
    hs_value *padded = hs_aten_optional_as(c, arg, HS_F32);

    return padded ? hs_emit_span(c->b, padded, -1, 0, count) : NULL;
}

static hs_value *real_weights(hs_pte_call *c, hs_value *bytes, int axis, int scales_arg, int64_t count)
{
    hs_value *scales = hs_emit_span(c->b, hs_emit_flat(c->b, hs_aten_as(c, scales_arg, HS_F32)), 0, 0, count);

    return hs_emit_dequantize(c->b, &(hs_quantize_attrs){.axis = axis},
                              (hs_quantized){.values = bytes, .scale = scales});
}

static hs_value *linear(hs_builder *b, hs_value *x, hs_value *weights, hs_value *bias)
{
    hs_value *y = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true}, x, weights);

    return bias ? hs_emit_binary(b, HS_ADD, y, bias) : y;
}

static hs_value *weight_only_linear(hs_pte_call *c)
{
    const hs_pte_tensor weights = hs_pte_tensor_arg(c, 1);
    hs_value *x = hs_aten_as(c, 0, HS_F32);

    return linear(c->b, x, real_weights(c, weights.value, 0, 2, weights.sizes.dims[0]), NULL);
}

static hs_value *finish_layer(hs_pte_call *c, hs_value *y, int activation_arg)
{
    const bool has_relu = hs_pte_choice(c, activation_arg, (const char *[]){"none", "relu", NULL}) == 1;

    return quantized(c, has_relu ? hs_emit_unary(c->b, HS_RELU, y) : y, RESULT_SCALE_ARG);
}

/* The row's code says whether it quantises its result. */
static hs_value *static_linear(hs_pte_call *c)
{
    const hs_pte_tensor weights = hs_pte_tensor_arg(c, WEIGHTS_ARG);
    const int64_t count = weights.sizes.dims[0];
    hs_value *x = real_input(c, 0, 1), *bias = unpadded(c, c->code ? BIAS_ARG : RESULT_SCALE_ARG, count);
    hs_value *y = linear(c->b, x, real_weights(c, weights.value, 0, SCALES_ARG, count), bias);

    return c->code ? finish_layer(c, y, BIAS_ARG + 1) : y;
}

enum {
    ORDINARY,
    DEPTHWISE,
    TRANSPOSED
};

/* From [filters, height * width * depth], or [height, width, filters] if it is depthwise, to PyTorch's form.
 */
static hs_value *conv_weights(hs_pte_call *c, const hs_window_attrs *window, int64_t filters)
{
    hs_builder *b = c->b;
    const int64_t *size = window->size.at, groups = window->groups;
    const int64_t depth = hs_pte_declaration(c, 0).sizes.dims[1] / groups;
    const hs_shape grouped = {5, {groups, filters / groups, size[0], size[1], depth}};
    hs_value *bytes = hs_pte_tensor_arg(c, WEIGHTS_ARG).value;
    size_t count;

    if (b->failed || !hs_builder_check(b, hs_shape_bytes(&grouped, HS_I8, &count, b->err)))
        return bytes;
    if (c->code == DEPTHWISE)
        bytes = hs_aten_merge_last_two(b, hs_aten_permute(b, bytes, &(hs_ints){3, {2, 0, 1}}));
    bytes = hs_emit_reshape(b, hs_emit_span(b, bytes, 1, 0, (int64_t)count / filters), &grouped);
    if (c->code != TRANSPOSED) {
        bytes = hs_aten_permute(b, bytes, &(hs_ints){5, {0, 1, 4, 2, 3}});
        bytes = hs_emit_reshape(b, bytes, &(hs_shape){4, {filters, depth, size[0], size[1]}});
        return real_weights(c, bytes, 0, SCALES_ARG, filters);
    }
    bytes = hs_aten_permute(b, bytes, &(hs_ints){5, {0, 4, 1, 2, 3}});
    bytes = hs_emit_reshape(b, bytes, &(hs_shape){4, {-1, filters / groups, size[0], size[1]}});
    return real_weights(c, bytes, 1, SCALES_ARG, filters / groups);
}

static hs_value *convolve(hs_pte_call *c)
{
    const int dilations_arg = KERNEL_ARG + 3 + (c->code == TRANSPOSED);
    const int64_t filters = c->declared->sizes.dims[1];
    hs_conv_transpose_attrs attrs = {0};
    hs_window_attrs *window = &attrs.window;

    window->size = hs_aten_per_axis(c, KERNEL_ARG, 2);
    window->strides = hs_aten_per_axis(c, KERNEL_ARG + 1, 2);
    window->pads_before = window->pads_after = hs_aten_per_axis(c, KERNEL_ARG + 2, 2);
    window->dilations = hs_aten_per_axis(c, dilations_arg, 2);
    window->groups = hs_pte_int(c, dilations_arg + 1);
    if (window->groups < 1 || filters < window->groups)
        return hs_builder_fail(c->b, HS_INVALID, "%" PRId64 " filters cannot make %" PRId64 " groups",
                               filters, window->groups);

    hs_value *x = real_input(c, 0, 1), *weights = conv_weights(c, window, filters);
    hs_value *bias = unpadded(c, BIAS_ARG, filters);

    if (c->code == TRANSPOSED) {
        attrs.extra_after = hs_aten_per_axis(c, KERNEL_ARG + 3, 2);
        x = hs_emit_conv_transpose(c->b, &attrs, x, weights, bias);
    } else {
        x = hs_emit(c->b, &hs_op_conv_channels_first, window, x, weights, bias);
    }
    return finish_layer(c, x, dilations_arg + 2);
}

/* Layers with 4-bit weights. Their scales are [groups, outputs]. */

/* Gives the UINT8 codes of weights that are as wide as the input. */
static hs_value *read_nibbles(hs_pte_call *c, int arg, bool starts_high)
{
    const hs_pte_tensor x = hs_pte_declaration(c, 0);
    const hs_pte_weights layout = {
        .columns = x.sizes.dims[HS_MAX(x.rank - 1, 0)], .bits = 4, .starts_high = starts_high};

    return hs_pte_unpack(c->b, hs_pte_tensor_arg(c, arg).value, &layout);
}

static hs_value *real_nibbles(hs_builder *b, const hs_quantize_attrs *attrs, hs_value *codes,
                              hs_value *scales)
{
    return hs_emit_dequantize(
        b, attrs,
        (hs_quantized){.values = codes, .scale = scales, .zero = hs_emit_zero_point(b, HS_U8, 8, scales)});
}

static hs_value *linear_by_channel(hs_pte_call *c)
{
    hs_value *x = hs_aten_as(c, 0, HS_F32), *codes = read_nibbles(c, 1, true);
    hs_value *scales = hs_emit_flat(c->b, hs_aten_as(c, 2, HS_F32));

    return linear(c->b, x, real_nibbles(c->b, &(hs_quantize_attrs){0}, codes, scales), NULL);
}

static hs_value *linear_by_group(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const int64_t count = hs_pte_declaration(c, 1).sizes.dims[0];
    const hs_quantize_attrs groups = {.axis = 1, .block = hs_pte_int(c, 3)};
    hs_value *x = hs_aten_as(c, 0, HS_F32), *codes = read_nibbles(c, 1, false);
    hs_value *scales = hs_emit_span(b, hs_aten_as(c, 2, HS_F32), 1, 0, count);
    hs_value *weights = real_nibbles(b, &groups, codes, hs_aten_permute(b, scales, &(hs_ints){2, {1, 0}}));

    return linear(b, x, weights, unpadded(c, 4, count));
}

/* It quantises each row of its input by the scale and the zero point that it is given. */
static hs_value *dynamic_linear(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const int64_t count = hs_pte_declaration(c, WEIGHTS_ARG).sizes.dims[0];
    hs_value *x = hs_pte_tensor_arg(c, 0).value, *in[HS_INTEGER_INPUTS] = {0};
    hs_value *rows = hs_emit_concat(b, 0, hs_aten_sizes(b, x, 0, -1), hs_aten_int(b, 1));
    hs_value *codes = hs_emit_with_number(b, HS_SUB, read_nibbles(c, WEIGHTS_ARG, false), 8);

    in[HS_ROW_SCALE_INPUT] = hs_aten_reshape(b, hs_aten_as(c, 1, HS_F32), rows);
    in[HS_ZERO_INPUT] = hs_aten_reshape(b, hs_aten_as(c, 2, HS_I8), rows);
    in[0] = hs_emit_quantize(b, &(hs_quantize_attrs){.axis = -1, .block = INT32_MAX}, x,
                             in[HS_ROW_SCALE_INPUT], in[HS_ZERO_INPUT]);
    in[HS_WEIGHTS_INPUT] = hs_emit(b, &hs_op_bit_cast, &(hs_cast_attrs){.to = HS_I8}, codes);
    in[HS_SCALE_INPUT] = hs_emit_span(b, hs_aten_as(c, SCALES_ARG, HS_F32), 1, 0, count);
    in[HS_BIAS_INPUT] = unpadded(c, SCALES_ARG + 2, count);
    return hs_emit_list(b, &hs_op_integer_matmul, &(hs_matmul_attrs){.transpose_b = true}, in,
                        HS_INTEGER_INPUTS);
}

/* Here the scales are [rows, groups]. */
static hs_value *embedding(hs_pte_call *c)
{
    const hs_pte_tensor codes = hs_pte_tensor_arg(c, 0);
    hs_pte_weights table = {.held.values = codes.value, .groups.axis = -1, .bits = 4};
    int64_t groups = hs_pte_declaration(c, 1).sizes.dims[1];

    groups = HS_MAX(groups, 1);
    table.held.scale = hs_emit_reshape(c->b, hs_aten_as(c, 1, HS_F32), &(hs_shape){2, {-1, groups}});
    table.groups.block = hs_pte_int(c, 2);
    table.columns = 2 * codes.sizes.dims[1];
    table.starts_high = !hs_pte_bool(c, 4);
    return hs_pte_embed(c->b, &table, hs_pte_tensor_arg(c, 3).value);
}

/* torchao's conversions, which share a scale within each block of a tensor */

typedef struct blocking {
    int first_whole; /* this axis and those after it are each one block */
    int64_t group;   /* the size of a block on the axis before them; it is 1 on all the others */
} blocking;

static blocking read_blocking(hs_pte_call *c, int arg)
{
    const hs_pte_tensor x = hs_pte_declaration(c, 0);
    const hs_ints block = hs_pte_ints(c, arg);
    blocking found = {.first_whole = x.rank, .group = 1};
    bool is_supported = block.count == x.rank && x.rank > 0;

    while (found.first_whole > 0 && block.at[found.first_whole - 1] == x.sizes.dims[found.first_whole - 1])
        found.first_whole--;
    if (found.first_whole == x.rank && is_supported)
        found.group = block.at[x.rank - 1];
    for (int axis = 0; axis < HS_MIN(found.first_whole, x.rank - 1); axis++)
        is_supported &= block.at[axis] == 1;
    if (!is_supported || found.group < 1)
        hs_builder_fail(c->b, HS_UNSUPPORTED,
                        "its blocks must be groups along the last axis, or whole last axes");
    return found;
}

/* The first argument, with an axis for the elements of a block as its last. */
static hs_value *by_blocks(hs_pte_call *c, const blocking *blocks)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const bool has_groups = blocks->first_whole == x.rank;
    const hs_ints rest = has_groups ? (hs_ints){2, {-1, blocks->group}} : (hs_ints){1, {-1}};
    hs_value *outer = hs_aten_sizes(b, x.value, 0, blocks->first_whole - has_groups);

    return hs_aten_reshape(b, x.value, hs_emit_concat(b, 0, outer, hs_aten_list(b, &rest)));
}

/* The row's code says whether it quantises. Groups along the last axis need no reshaping. */
static hs_value *convert_blocks(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const blocking blocks = read_blocking(c, 1);
    const hs_pte_tensor given = hs_pte_tensor_arg(c, 0);
    const bool has_groups = blocks.first_whole == given.rank;
    const hs_quantize_attrs attrs = {.axis = -1, .block = has_groups ? blocks.group : INT32_MAX};
    hs_quantized x = {.values = has_groups ? given.value : by_blocks(c, &blocks)};
    hs_value *shape = hs_emit_concat(b, 0, hs_aten_sizes(b, x.values, 0, -1), hs_aten_int(b, -1));

    x.scale = hs_aten_reshape(b, hs_aten_as(c, 2, HS_F32), shape);
    x.zero = hs_pte_is_none(c, 3) ? NULL : hs_aten_reshape(b, hs_pte_tensor_arg(c, 3).value, shape);
    if (!c->code)
        return hs_aten_reshape(b, hs_pte_dequantize(b, &attrs, x), hs_emit_shape(b, given.value));
    if (c->declared->dtype != HS_I8 && c->declared->dtype != HS_U8)
        return hs_builder_fail(b, HS_UNSUPPORTED, "only results of 8 bits are supported");
    x.zero = x.zero ? hs_pte_narrow_zero(b, x.zero, c->declared->dtype)
                    : hs_emit_zero_point(b, c->declared->dtype, 0, x.scale);

    const double least = hs_pte_real_or(c, 5, INT8_MIN), most = hs_pte_real_or(c, 6, UINT8_MAX);
    hs_value *y = hs_emit_quantize(b, &attrs, x.values, x.scale, x.zero);

    return b->failed ? y : hs_aten_reshape(b, hs_pte_limit(b, y, least, most), hs_emit_shape(b, given.value));
}

/* Its results have the blocks' axes, and as many more of size 1 as the blob declares. */
static hs_value *shaped_as_declared(hs_pte_call *c, hs_value *parameter, int outer_axes)
{
    hs_builder *b = c->b;
    hs_value *outer = hs_aten_sizes(b, parameter, 0, HS_MIN(outer_axes, c->declared->rank));

    return hs_aten_add_axes(b, hs_aten_reshape(b, parameter, outer), -1,
                            HS_MAX(c->declared->rank - outer_axes, 0));
}

static hs_value *choose_for_blocks(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const bool is_symmetric = hs_pte_choice(c, 1, (const char *[]){"ASYMMETRIC", "SYMMETRIC", NULL}) == 1;
    const blocking blocks = read_blocking(c, 2);
    /* The type is not written, and without bounds it can only be taken for the usual one. */
    const double least = hs_pte_real_or(c, 4, INT8_MIN), most = hs_pte_real_or(c, 5, INT8_MAX);
    const double least_scale = hs_pte_real_or(c, 6, FLT_MIN);
    hs_value *x = by_blocks(c, &blocks), *zero;
    hs_pte_range range;

    if (is_symmetric) {
        range = hs_pte_find_range(b, hs_emit_unary(b, HS_ABS, x), -1, (most - least) / 2, least_scale);
        zero = hs_emit_zero_point(b, HS_I64, (most + least + 1) / 2, range.scale);
    } else {
        range = hs_pte_find_range(b, x, -1, most - least, least_scale);
        zero = hs_pte_fit_zero(b, &range, least, most);
    }
    hs_pte_set_output(c, 1, shaped_as_declared(c, zero, blocks.first_whole));
    return shaped_as_declared(c, range.scale, blocks.first_whole);
}

static const char blocks[] = "A block is a group along the last axis, or some last axes whole";

static const hs_pte_op ops[] = {
    {"aten._weight_int8pack_mm.default", weight_only_linear},
    {"et_vk.embedding_q4gsw.default", embedding},
    {"et_vk.linear_dq8ca_q4gsw.default", dynamic_linear},
    {"et_vk.linear_q4gsw.default", linear_by_group},
    {"et_vk.linear_q8ta_q8csw.default", static_linear, false},
    {"et_vk.linear_qcs4w.default", linear_by_channel},
    {"et_vk.q8ta_add.default", add},
    {"et_vk.q8ta_conv2d.default", convolve, ORDINARY},
    {"et_vk.q8ta_conv2d_dw.default", convolve, DEPTHWISE},
    {"et_vk.q8ta_conv2d_pw.default", convolve, ORDINARY},
    {"et_vk.q8ta_conv2d_transposed.default", convolve, TRANSPOSED},
    {"et_vk.q8ta_linear.default", static_linear, true},
    {"et_vk.q8ta_linear_gemv.default", static_linear, true},
    {"et_vk.q8ta_pixel_shuffle.default", pixel_shuffle},
    {"et_vk.q8ta_relu.default", relu},
    {"torchao.choose_qparams_affine.default", choose_for_blocks, 0, blocks},
    {"torchao.dequantize_affine.default", convert_blocks, false, blocks},
    {"torchao.quantize_affine.default", convert_blocks, true, blocks},
    {0},
};

const hs_pte_family hs_vk_quantized_ops = {.title = "Quantised", .ops = ops};
