/* elementwise_ops.c - TOSA's arithmetic, logic, comparisons, tables and conversions. */
#include <inttypes.h>
#include <string.h>

#include "engine/import/pte/tosa/node.h"
#include "engine/ops/bytewise.h"
#include "engine/ops/fixed_point.h"
#include "engine/ops/gather.h"

static hs_value *unary(hs_tosa_node *n)
{
    return hs_emit_unary(n->b, n->code, n->in[0]);
}

static hs_value *binary(hs_tosa_node *n)
{
    return hs_emit_binary(n->b, n->code, n->in[0], n->in[1]);
}

static hs_value *select_by(hs_tosa_node *n)
{
    return hs_emit_where(n->b, n->in[0], n->in[1], n->in[2]);
}

/* The row's code says whether it takes the root first. */
static hs_value *reciprocal(hs_tosa_node *n)
{
    hs_value *x = n->code ? hs_emit_unary(n->b, HS_SQRT, n->in[0]) : n->in[0];

    return hs_emit_binary(n->b, HS_DIV, hs_emit_scalar(n->b, x->dtype, 1), x);
}

static hs_value *extreme(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *x = n->in[0], *y = n->in[1];

    if (!hs_tosa_ignores_nan(n, 0))
        return binary(n);
    return hs_emit_binary(b, n->code, hs_emit_where(b, hs_tosa_is_number(b, x), x, y),
                          hs_emit_where(b, hs_tosa_is_number(b, y), y, x));
}

/* It is written as bytes of the input's type. */
static double bound_of(hs_tosa_node *n, int slot)
{
    const hs_fb_vector bytes = hs_fb_numbers(n->attrs, slot, 1);
    const hs_dtype stored = n->declared_in[0].stored;
    uint64_t aligned = 0;

    if (!stored || bytes.count < hs_dtype_size(stored)) {
        hs_builder_fail(n->b, HS_INVALID, "a bound is missing, or is not of the input's type");
        return 0;
    }
    memcpy(&aligned, bytes.buffer->data + bytes.at, hs_dtype_size(stored));
    return hs_load_real(stored == HS_BOOL ? HS_U8 : stored, &aligned, 0);
}

static hs_value *clamp(hs_tosa_node *n)
{
    hs_value *x = hs_tosa_ignores_nan(n, 2) ? hs_tosa_without_nan(n->b, n->in[0], -1) : n->in[0];
    const double least = bound_of(n, 0), most = bound_of(n, 1);

    return hs_emit_with_number(n->b, HS_MINIMUM, hs_emit_with_number(n->b, HS_MAXIMUM, x, least), most);
}

/* Integers */

static hs_value *saturated(hs_builder *b, hs_value *x, hs_dtype to)
{
    const double most = (double)hs_dtype_most(to);

    return hs_emit_with_number(b, HS_MINIMUM, hs_emit_with_number(b, HS_MAXIMUM, x, -most - 1), most);
}

static hs_value *negate(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const int64_t zeros = hs_tosa_zero_point(n, 1) + hs_tosa_zero_point(n, 2);
    hs_value *x = n->in[0];

    if (x->dtype != HS_I8 && x->dtype != HS_I16)
        return hs_emit_unary(b, HS_NEG, x);
    return saturated(
        b, hs_emit_binary(b, HS_SUB, hs_emit_scalar(b, HS_I32, (double)zeros), hs_emit_cast(b, x, HS_I32)),
        x->dtype);
}

static hs_value *multiply(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const int64_t shift = hs_tosa_constant(n, 2);
    const hs_dtype dtype = shift ? HS_I64 : n->declared_out[0].dtype;

    if (shift < 0 || shift > 63 || (shift > 0 && n->in[0]->dtype != HS_I32))
        return hs_builder_fail(b, HS_INVALID, "a product of %s cannot be shifted by %" PRId64,
                               hs_dtype_name(n->in[0]->dtype), shift);

    hs_value *y =
        hs_emit_binary(b, HS_MUL, hs_emit_cast(b, n->in[0], dtype), hs_emit_cast(b, n->in[1], dtype));

    if (shift == 0)
        return y;
    y = hs_emit_with_number(b, HS_SHIFT_RIGHT, y, (double)(shift - 1));
    return hs_emit_with_number(b, HS_SHIFT_RIGHT, hs_emit_with_number(b, HS_ADD, y, 1), 1);
}

/* To round, it adds the last bit that was shifted out. */
static hs_value *shift_with_sign(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *x = n->in[0], *distance = n->in[1], *y = hs_emit_binary(b, HS_SHIFT_RIGHT, x, distance);

    if (!hs_tosa_flag(n, 0))
        return y;

    hs_value *moves = hs_emit_with_number(b, HS_MINIMUM, distance, 1);
    hs_value *before_last = hs_emit_binary(b, HS_SHIFT_RIGHT, x, hs_emit_binary(b, HS_SUB, distance, moves));

    return hs_emit_binary(b, HS_ADD, y, hs_emit_binary(b, HS_AND, before_last, moves));
}

/* Any other type stays as it is. */
static hs_dtype unsigned_dtype(hs_dtype dtype)
{
    return dtype >= HS_I8 && dtype <= HS_I64 ? dtype - HS_I8 + HS_U8 : dtype;
}

static hs_value *as_unsigned(hs_builder *b, hs_value *x)
{
    return hs_emit_cast(b, x, unsigned_dtype(x->dtype));
}

static hs_value *shift_without_sign(hs_tosa_node *n)
{
    return hs_emit_binary(n->b, HS_SHIFT_RIGHT, as_unsigned(n->b, n->in[0]), as_unsigned(n->b, n->in[1]));
}

static hs_value *invert(hs_tosa_node *n)
{
    return hs_emit_with_number(n->b, HS_XOR, n->in[0], -1);
}

static hs_value *leading_zeros(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    hs_value *x = hs_emit_cast(b, as_unsigned(b, n->in[0]), HS_F64);
    /* Half a step keeps the logarithm off the whole numbers, where its rounding would decide. */
    hs_value *length =
        hs_emit_unary(b, HS_FLOOR, hs_emit_unary(b, HS_LOG2, hs_emit_with_number(b, HS_ADD, x, 0.5)));

    return hs_emit_binary(b, HS_SUB, hs_emit_scalar(b, HS_F64, 31), length);
}

/* Tables. Their first entry is for the lowest input. */

/* The high 9 bits choose two of 513 entries, and the low 7 a place between them. */
static hs_value *interpolate(hs_builder *b, hs_value *x, hs_value *table)
{
    const int fraction_bits = 7, steps = 1 << fraction_bits;
    hs_value *wide = hs_emit_cast(b, x, HS_I32), *entries = hs_emit_cast(b, table, HS_I32);
    hs_value *index = hs_emit_with_number(b, HS_SHIFT_RIGHT, hs_emit_with_number(b, HS_SUB, wide, INT16_MIN),
                                          fraction_bits);
    hs_value *bases = hs_emit_span(b, entries, 0, 0, -1);
    hs_value *slopes = hs_emit_binary(b, HS_SUB, hs_emit_span(b, entries, 0, 1, INT64_MAX), bases);

    bases =
        hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, hs_emit_with_number(b, HS_MUL, bases, steps), index);
    slopes = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, slopes, index);
    return hs_emit_binary(b, HS_ADD, bases,
                          hs_emit_binary(b, HS_MUL, slopes, hs_emit_with_number(b, HS_AND, wide, steps - 1)));
}

static hs_value *look_up(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const bool is_wide = n->in[0]->dtype == HS_I16;
    const int64_t half = HS_BYTE_VALUES / 2;
    hs_value *table = hs_emit_reshape(b, n->in[1], &(hs_shape){1, {is_wide ? 513 : HS_BYTE_VALUES}});

    if (is_wide)
        return interpolate(b, n->in[0], table);
    table =
        hs_emit_concat(b, 0, hs_emit_span(b, table, 0, half, 2 * half), hs_emit_span(b, table, 0, 0, half));
    return hs_emit(b, &hs_op_table_lookup, NULL, n->in[0], hs_emit_cast(b, table, n->in[0]->dtype));
}

/* Conversions */

static hs_value *cast(hs_tosa_node *n)
{
    const hs_tosa_tensor *to = n->declared_out;
    hs_value *x = n->in[0];

    if (hs_dtype_is_float(to->dtype))
        return hs_emit_cast(n->b, x, to->stored);
    return hs_dtype_is_float(x->dtype) && to->dtype != HS_BOOL ? hs_emit_unary(n->b, HS_ROUND, x) : x;
}

static int64_t zero_point_as(hs_tosa_node *n, int input, hs_dtype dtype)
{
    uint64_t bits = 0;

    hs_store_int(dtype, &bits, 0, hs_tosa_constant(n, input));
    return hs_load_int(dtype, &bits, 0);
}

static hs_value *rescale(hs_tosa_node *n)
{
    enum {
        ROUNDING = 1,
        INPUT_IS_UNSIGNED = 3,
        OUTPUT_IS_UNSIGNED
    };
    const int64_t double_round = 3;
    hs_builder *b = n->b;
    hs_value *x = hs_tosa_flag(n, INPUT_IS_UNSIGNED) ? as_unsigned(b, n->in[0]) : n->in[0];
    hs_value *shift = hs_emit_cast(b, hs_tosa_within(b, n->in[2], 2, 62), HS_I32);
    hs_fixed_point_attrs attrs = {.to = n->declared_out[0].dtype,
                                  .rounds_twice = hs_tosa_int(n, ROUNDING) == double_round};

    if (hs_tosa_flag(n, OUTPUT_IS_UNSIGNED))
        attrs.to = unsigned_dtype(attrs.to);
    attrs.input_zero = zero_point_as(n, 3, x->dtype);
    attrs.zero = zero_point_as(n, 4, attrs.to);

    hs_value *y = hs_emit(b, &hs_op_fixed_point_scale, &attrs, x, hs_emit_cast(b, n->in[1], HS_I32), shift);

    return n->declared_in[0].shape.rank == 0 ? hs_emit_reshape(b, y, &(hs_shape){0}) : y;
}

static const char constant_zero_points[] = "The zero points must be constants";

static const hs_tosa_op ops[] = {
    {"ABS", unary, 1, HS_ABS},
    {"ADD", binary, 2, HS_ADD},
    {"ARITHMETIC_RIGHT_SHIFT", shift_with_sign, 2},
    {"BITWISE_AND", binary, 2, HS_AND},
    {"BITWISE_NOT", invert, 1},
    {"BITWISE_OR", binary, 2, HS_OR},
    {"BITWISE_XOR", binary, 2, HS_XOR},
    {"CAST", cast, 1},
    {"CEIL", unary, 1, HS_CEIL},
    {"CLAMP", clamp, 1},
    {"CLZ", leading_zeros, 1},
    {"COS", unary, 1, HS_COS},
    {"EQUAL", binary, 2, HS_EQUAL},
    {"ERF", unary, 1, HS_ERF},
    {"EXP", unary, 1, HS_EXP},
    {"FLOOR", unary, 1, HS_FLOOR},
    {"GREATER", binary, 2, HS_GREATER},
    {"GREATER_EQUAL", binary, 2, HS_GREATER_OR_EQUAL},
    {"INTDIV", binary, 2, HS_DIV},
    {"LOG", unary, 1, HS_LOG},
    {"LOGICAL_AND", binary, 2, HS_AND},
    {"LOGICAL_LEFT_SHIFT", binary, 2, HS_SHIFT_LEFT},
    {"LOGICAL_NOT", invert, 1},
    {"LOGICAL_OR", binary, 2, HS_OR},
    {"LOGICAL_RIGHT_SHIFT", shift_without_sign, 2},
    {"LOGICAL_XOR", binary, 2, HS_XOR},
    {"MAXIMUM", extreme, 2, HS_MAXIMUM},
    {"MINIMUM", extreme, 2, HS_MINIMUM},
    {"MUL", multiply, 3, 0, "The shift must be a constant"},
    {"NEGATE", negate, 3, 0, constant_zero_points},
    {"POW", binary, 2, HS_POW},
    {"RECIPROCAL", reciprocal, 1, false},
    {"RESCALE", rescale, 5, 0, constant_zero_points},
    {"RSQRT", reciprocal, 1, true},
    {"SELECT", select_by, 3},
    {"SIGMOID", unary, 1, HS_SIGMOID},
    {"SIN", unary, 1, HS_SIN},
    {"SUB", binary, 2, HS_SUB},
    {"TABLE", look_up, 2},
    {"TANH", unary, 1, HS_TANH},
    {0},
};

const hs_tosa_family hs_tosa_elementwise_ops = {.title = "Elementwise", .ops = ops};
