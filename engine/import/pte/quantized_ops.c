/* quantized_ops.c - the `quantized_decomposed` ops, which quantisers leave outside a back end's blobs. */
#include "engine/import/pte/quantized_ops.h"

#include "engine/ops/matmul.h"
#include "engine/ops/packed.h"
#include "engine/ops/quantize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"

/* Conversions */

typedef enum granularity {
    BY_NUMBERS,
    PER_TENSOR,
    PER_CHANNEL,
    PER_TOKEN
} granularity;

typedef struct conversion {
    granularity by;
    hs_quantize_attrs attrs;
    int rank;               /* of the tensor */
    hs_value *scale, *zero; /* as the attributes want them; the zero point may be NULL */
    int bounds_arg;         /* the least integer; the greatest is next */
} conversion;

static double lowest(hs_dtype dtype)
{
    return hs_dtype_is_signed(dtype) ? -1 - (double)hs_dtype_most(dtype) : 0;
}

static bool is_narrow_integer(hs_dtype dtype)
{
    return HS_BIT(dtype) & HS_INTEGERS && hs_dtype_size(dtype) <= 2;
}

static hs_value *shaped(hs_builder *b, granularity by, hs_value *parameter, hs_value *x)
{
    if (by == PER_TENSOR)
        return hs_emit_reshape(b, parameter, &(hs_shape){0});
    if (by == PER_CHANNEL)
        return hs_emit_flat(b, parameter);

    hs_value *tokens = hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = -1}, x);

    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, parameter,
                   hs_emit_concat(b, 0, tokens, hs_emit_ints(b, &(int64_t){1}, 1)));
}

static conversion by_numbers(hs_pte_call *c, int scale_arg)
{
    return (conversion){.scale = hs_pte_scalar(c, scale_arg),
                        .zero = hs_pte_scalar(c, scale_arg + 1),
                        .bounds_arg = scale_arg + 2};
}

static conversion read_conversion(hs_pte_call *c, const hs_pte_tensor *x)
{
    const granularity by = c->code;

    if (by == BY_NUMBERS)
        return by_numbers(c, 1);

    conversion how = {.by = by, .rank = x->rank, .bounds_arg = by == PER_CHANNEL ? 4 : 3};

    how.scale = shaped(c->b, by, hs_pte_tensor_arg(c, 1).value, x->value);
    if (!hs_pte_is_none(c, 2))
        how.zero = shaped(c->b, by, hs_pte_tensor_arg(c, 2).value, x->value);
    if (by == PER_TOKEN)
        how.attrs = (hs_quantize_attrs){.axis = -1, .block = INT32_MAX};
    if (by == PER_CHANNEL)
        how.attrs.axis = hs_pte_int(c, 3);
    if (by == PER_CHANNEL && !c->b->failed)
        hs_builder_check(c->b, hs_check_axis(how.attrs.axis, x->rank, c->b->err));
    return how;
}

static const hs_quantize_attrs *attrs_of(const conversion *how)
{
    return how->by == PER_CHANNEL || how->by == PER_TOKEN ? &how->attrs : NULL;
}

hs_value *hs_pte_narrow_zero(hs_builder *b, hs_value *zero, hs_dtype dtype)
{
    if (zero->dtype == dtype)
        return zero;
    zero = hs_emit(b, &hs_op_within, NULL, hs_emit_cast(b, zero, HS_I64),
                   hs_emit_scalar(b, HS_I64, lowest(dtype)),
                   hs_emit_scalar(b, HS_I64, (double)hs_dtype_most(dtype)));
    return hs_emit_cast(b, zero, dtype);
}

hs_value *hs_pte_dequantize(hs_builder *b, const hs_quantize_attrs *attrs, hs_quantized x)
{
    if (x.values->dtype == HS_I64) /* a Vulkan blob's INT32 */
        x.values = hs_emit_cast(b, x.values, HS_I32);
    if (x.zero)
        x.zero = hs_dtype_is_float(x.zero->dtype) ? hs_emit_cast(b, x.zero, HS_F32)
                                                  : hs_pte_narrow_zero(b, x.zero, x.values->dtype);
    return hs_emit_dequantize(b, attrs, x);
}

static hs_value *to_reals(hs_builder *b, const conversion *how, hs_value *x)
{
    return hs_pte_dequantize(b, attrs_of(how),
                             (hs_quantized){.values = x, .scale = how->scale, .zero = how->zero});
}

hs_value *hs_pte_limit(hs_builder *b, hs_value *x, double least, double most)
{
    if (least > lowest(x->dtype))
        x = hs_emit_with_number(b, HS_MAXIMUM, x, least);
    return most < (double)hs_dtype_most(x->dtype) ? hs_emit_with_number(b, HS_MINIMUM, x, most) : x;
}

static hs_value *broadcastable(hs_builder *b, const conversion *how, hs_value *parameter)
{
    hs_shape column = {1, {-1}};

    parameter = hs_emit_cast(b, parameter, HS_F32);
    if (how->by != PER_CHANNEL)
        return parameter;
    while (column.rank < how->rank - hs_axis(how->attrs.axis, how->rank))
        column.dims[column.rank++] = 1;
    return hs_emit_reshape(b, parameter, &column);
}

/* For INT32, and for a zero point that is a float. */
static hs_value *quantize_stepwise(hs_builder *b, const conversion *how, hs_value *x, hs_dtype dtype)
{
    x = hs_emit_binary(b, HS_DIV, hs_emit_cast(b, x, HS_F32), broadcastable(b, how, how->scale));
    x = hs_emit_binary(b, HS_ADD, x, broadcastable(b, how, how->zero));
    return hs_emit_cast(b, hs_emit_unary(b, HS_ROUND, x), dtype);
}

static hs_value *to_integers(hs_pte_call *c, const conversion *how, hs_value *x)
{
    hs_builder *b = c->b;
    const hs_dtype dtype = c->declared->dtype;
    const double least = (double)hs_pte_int(c, how->bounds_arg),
                 most = (double)hs_pte_int(c, how->bounds_arg + 1);

    if (b->failed || !how->zero || !(HS_BIT(dtype) & HS_INTEGERS))
        return hs_builder_fail(b, HS_INVALID, "it needs a zero point, and a result of integers");
    if (is_narrow_integer(dtype) && !hs_dtype_is_float(how->zero->dtype))
        x = hs_emit_quantize(b, attrs_of(how), x, how->scale, hs_pte_narrow_zero(b, how->zero, dtype));
    else
        x = quantize_stepwise(b, how, x, dtype);
    return b->failed ? x : hs_pte_limit(b, x, least, most);
}

static hs_value *quantize(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const conversion how = read_conversion(c, &x);

    return to_integers(c, &how, x.value);
}

static hs_value *dequantize(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const conversion how = read_conversion(c, &x);

    return to_reals(c->b, &how, x.value);
}

static hs_value *add(hs_pte_call *c)
{
    const conversion of_first = by_numbers(c, 1), of_second = by_numbers(c, 6), of_sum = by_numbers(c, 10);
    hs_value *first = to_reals(c->b, &of_first, hs_pte_tensor_arg(c, 0).value);
    hs_value *second = to_reals(c->b, &of_second, hs_pte_tensor_arg(c, 5).value);

    return to_integers(c, &of_sum, hs_emit_binary(c->b, HS_ADD, first, second));
}

/* Choosing the parameters */

hs_pte_range hs_pte_find_range(hs_builder *b, hs_value *x, int64_t first_axis, double steps,
                               double least_scale)
{
    hs_reduce_listed_attrs attrs = {.kind = HS_REDUCE_MIN, .default_from = first_axis, .keep_dims = true};
    hs_pte_range found;

    x = hs_emit_cast(b, x, HS_F32);
    found.low = hs_emit_with_number(b, HS_MINIMUM, hs_emit(b, &hs_op_reduce_listed, &attrs, x), 0);
    attrs.kind = HS_REDUCE_MAX;
    found.high = hs_emit_with_number(b, HS_MAXIMUM, hs_emit(b, &hs_op_reduce_listed, &attrs, x), 0);
    found.scale = hs_emit_with_number(b, HS_DIV, hs_emit_binary(b, HS_SUB, found.high, found.low), steps);
    found.scale = hs_emit_with_number(b, HS_MAXIMUM, found.scale, least_scale);
    return found;
}

static hs_value *clamped(hs_builder *b, hs_value *x, double least, double most)
{
    return hs_emit(b, &hs_unary_ops[HS_CLIP], &((hs_unary_attrs){(float)least, (float)most}), x);
}

hs_value *hs_pte_fit_zero(hs_builder *b, const hs_pte_range *range, double least, double most)
{
    hs_value *below = hs_emit_unary(b, HS_ROUND, hs_emit_binary(b, HS_DIV, range->low, range->scale));

    return clamped(b, hs_emit_binary(b, HS_SUB, hs_emit_scalar(b, HS_F32, least), below), least, most);
}

static hs_value *choose_for_tensor(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const double least = (double)hs_pte_int(c, 1), most = (double)hs_pte_int(c, 2);
    hs_value *x = hs_pte_tensor_arg(c, 0).value;
    const hs_pte_range found = hs_pte_find_range(b, x, 0, most - least, hs_pte_real(c, 3));

    hs_pte_set_output(c, 1, hs_emit_reshape(b, hs_pte_fit_zero(b, &found, least, most), &c->declared->sizes));
    return hs_emit_reshape(b, found.scale, &c->declared->sizes);
}

/* The zero point is taken from whichever end of the range rounds less. */
static hs_value *choose_for_tokens(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_range found = hs_pte_find_range(b, hs_pte_tensor_arg(c, 0).value, -1, UINT8_MAX, 0x1p-23);
    hs_value *least = hs_emit_scalar(b, HS_F32, INT8_MIN), *most = hs_emit_scalar(b, HS_F32, INT8_MAX);
    hs_value *below = hs_emit_binary(b, HS_DIV, found.low, found.scale);
    hs_value *above = hs_emit_binary(b, HS_DIV, found.high, found.scale);
    hs_value *from_low = hs_emit_with_number(b, HS_GREATER, hs_emit_binary(b, HS_ADD, below, above), 1);
    hs_value *zero = hs_emit_where(b, from_low, hs_emit_binary(b, HS_SUB, least, below),
                                   hs_emit_binary(b, HS_SUB, most, above));

    hs_pte_set_output(c, 1, hs_emit_unary(b, HS_ROUND, clamped(b, zero, INT8_MIN, INT8_MAX)));
    return found.scale;
}

/* Quantised weights */

/* The scales and the zero points are in the two arguments that follow. Two-bit codes start from a byte's low
 * end, but four-bit ones from its high end. */
static hs_pte_weights read_weights(hs_pte_call *c, int arg, int bits)
{
    hs_builder *b = c->b;
    const hs_pte_tensor matrix = hs_pte_tensor_arg(c, arg), scales = hs_pte_tensor_arg(c, arg + 1);
    const hs_shape shape = {2, {-1, scales.rank == 2 ? scales.sizes.dims[1] : 1}};
    hs_value *zero = hs_pte_optional_tensor(c, arg + 2).value;
    hs_pte_weights found = {.bits = bits,
                            .starts_high = bits == 4,
                            .held = {.values = matrix.value,
                                     .scale = hs_emit_reshape(b, scales.value, &shape),
                                     .zero = zero ? hs_emit_reshape(b, zero, &shape) : NULL}};

    if (matrix.rank != 2 || scales.rank > 2 || shape.dims[1] < 1) {
        hs_builder_fail(b, HS_INVALID, "weights of shape %s do not fit scales of shape %s",
                        hs_shape_text(&matrix.sizes).text, hs_shape_text(&scales.sizes).text);
        return found;
    }
    found.columns = matrix.sizes.dims[1] * (8 / bits);
    found.groups =
        (hs_quantize_attrs){.axis = -1, .block = (found.columns + shape.dims[1] - 1) / shape.dims[1]};
    return found;
}

hs_value *hs_pte_unpack(hs_builder *b, hs_value *bytes, const hs_pte_weights *layout)
{
    const hs_packing_attrs packing = {.axis = -1, .radix = 1 << layout->bits, .group = 1};

    if (layout->starts_high) {
        hs_value *low = hs_emit_with_number(b, HS_SHIFT_LEFT, bytes, 4);

        bytes = hs_emit_binary(b, HS_OR, low, hs_emit_with_number(b, HS_SHIFT_RIGHT, bytes, 4));
    }
    return hs_emit(b, &hs_op_unpack, &packing, bytes, hs_emit_ints(b, &layout->columns, 1));
}

hs_value *hs_pte_embed(hs_builder *b, const hs_pte_weights *table, hs_value *indices)
{
    const int offset = table->bits < 8 ? 1 << (table->bits - 1) : 0;
    hs_quantized rows = {.values = hs_emit_lookup(b, table->held.values, indices)};

    rows.scale = hs_emit_lookup(b, table->held.scale, indices);
    if (table->bits < 8)
        rows.values = hs_pte_unpack(b, rows.values, table);
    if (table->held.zero)
        rows.zero = hs_emit_with_number(
            b, HS_ADD, hs_emit_cast(b, hs_emit_lookup(b, table->held.zero, indices), HS_F32), offset);
    else
        rows.zero = hs_emit_zero_point(b, rows.values->dtype, offset, rows.scale);
    return hs_emit_dequantize(b, &table->groups, rows);
}

static hs_value *embedding(hs_pte_call *c)
{
    const hs_pte_weights table = read_weights(c, 0, c->code);

    return hs_pte_embed(c->b, &table, hs_pte_tensor_arg(c, 5).value);
}

/* The row's code says whether the weights are [outputs, inputs]. */
static hs_value *mixed_product(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_emit_cast(b, hs_pte_tensor_arg(c, 0).value, HS_F32);
    const hs_pte_weights matrix = read_weights(c, 1, 8);

    if (matrix.held.zero)
        return hs_builder_fail(b, HS_UNSUPPORTED, "zero points are not supported, here or in ExecuTorch");
    return hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = c->code}, x,
                   hs_emit_dequantize(b, &matrix.groups, matrix.held));
}

static const hs_pte_op ops[] = {
    {"quantized_decomposed::add.out", add, .code = 0},
    {"quantized_decomposed::choose_qparams.Tensor_out", choose_for_tensor, .code = 0},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric.out", choose_for_tokens, .code = 0},
    {"quantized_decomposed::dequantize_per_channel.out", dequantize, .code = PER_CHANNEL},
    {"quantized_decomposed::dequantize_per_tensor.Tensor_out", dequantize, .code = PER_TENSOR},
    {"quantized_decomposed::dequantize_per_tensor.out", dequantize, .code = BY_NUMBERS},
    {"quantized_decomposed::dequantize_per_token.out", dequantize, .code = PER_TOKEN},
    {"quantized_decomposed::embedding_2bit.dtype_out", embedding, .code = 2},
    {"quantized_decomposed::embedding_2bit.out", embedding, .code = 2},
    {"quantized_decomposed::embedding_4bit.dtype_out", embedding, .code = 4},
    {"quantized_decomposed::embedding_4bit.out", embedding, .code = 4},
    {"quantized_decomposed::embedding_byte.dtype_out", embedding, .code = 8},
    {"quantized_decomposed::embedding_byte.out", embedding, .code = 8},
    {"quantized_decomposed::mixed_linear.out", mixed_product, true, "no zero points"},
    {"quantized_decomposed::mixed_mm.out", mixed_product, false, "no zero points"},
    {"quantized_decomposed::quantize_per_channel.out", quantize, .code = PER_CHANNEL},
    {"quantized_decomposed::quantize_per_tensor.Tensor_out", quantize, .code = PER_TENSOR},
    {"quantized_decomposed::quantize_per_tensor.out", quantize, .code = BY_NUMBERS},
    {"quantized_decomposed::quantize_per_token.out", quantize, .code = PER_TOKEN},
    {0},
};

const hs_pte_family hs_pte_quantized_ops = {.title = "Quantisation", .ops = ops};
