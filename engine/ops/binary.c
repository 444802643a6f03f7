/* binary.c - arithmetic, comparisons and selection, with broadcasting. */
#include <math.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"

static bool compare(hs_binary kind, bool less, bool equal, bool greater)
{
    switch (kind) {
    case HS_EQUAL:
        return equal;
    case HS_LESS:
        return less;
    case HS_LESS_OR_EQUAL:
        return less || equal;
    case HS_GREATER:
        return greater;
    default:
        return greater || equal;
    }
}

static double floored_remainder(double x, double y)
{
    const double rest = fmod(x, y);

    if (rest == 0)
        return copysign(0, y);
    return (rest < 0) != (y < 0) ? rest + y : rest;
}

static double apply_to_reals(hs_binary kind, double x, double y)
{
    switch (kind) {
    case HS_ADD:
        return x + y;
    case HS_SUB:
        return x - y;
    case HS_MUL:
        return x * y;
    case HS_DIV:
        return x / y;
    case HS_POW:
        return pow(x, y);
    case HS_MOD:
        return floored_remainder(x, y);
    case HS_REM:
        return fmod(x, y);
    case HS_MAXIMUM:
        return x > y || isnan(x) ? x : y;
    case HS_MINIMUM:
        return x < y || isnan(x) ? x : y;
    case HS_ATAN2:
        return atan2(x, y);
    default:
        return compare(kind, isless(x, y), x == y, isgreater(x, y));
    }
}

static uint64_t power(uint64_t base, uint64_t exponent, bool is_signed)
{
    uint64_t result = 1;

    /* A negative power is a fraction, which rounds to 0, unless the base is 1 or -1. */
    if (is_signed && (int64_t)exponent < 0 && base != 1 && base != UINT64_MAX)
        return 0;
    for (; exponent > 0; exponent /= 2, base *= base)
        if (exponent % 2)
            result *= base;
    return result;
}

static uint64_t divide_signed(hs_binary kind, int64_t x, int64_t y)
{
    if (y == -1) /* INT64_MIN / -1 would trap */
        return kind == HS_DIV ? 0 - (uint64_t)x : 0;
    if (kind == HS_DIV)
        return (uint64_t)(x / y);

    const int64_t rest = x % y;

    return (uint64_t)(kind == HS_MOD && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest);
}

static uint64_t apply_to_integers(hs_binary kind, bool is_signed, uint64_t x, uint64_t y)
{
    const bool less = is_signed ? (int64_t)x < (int64_t)y : x < y;

    switch (kind) {
    case HS_ADD:
        return x + y;
    case HS_SUB:
        return x - y;
    case HS_MUL:
        return x * y;
    case HS_DIV:
    case HS_MOD:
    case HS_REM:
        if (is_signed)
            return divide_signed(kind, (int64_t)x, (int64_t)y);
        return kind == HS_DIV ? x / y : x % y;
    case HS_POW:
        return power(x, y, is_signed);
    case HS_MAXIMUM:
        return less ? y : x;
    case HS_MINIMUM:
        return less ? x : y;
    case HS_AND:
        return x & y;
    case HS_OR:
        return x | y;
    case HS_XOR:
        return x ^ y;
    case HS_SHIFT_LEFT:
        return y < 64 ? x << y : 0;
    case HS_SHIFT_RIGHT:
        return is_signed ? (uint64_t)((int64_t)x >> HS_MIN(y, 63)) : y < 64 ? x >> y : 0;
    default:
        return compare(kind, less, x == y, !less && x != y);
    }
}

void hs_binary_store(hs_binary kind, const hs_tensor *x, size_t x_at, const hs_tensor *y, size_t y_at,
                     const hs_tensor *out, size_t at)
{
    const hs_dtype dtype = x->dtype;

    if (hs_dtype_is_float(dtype)) {
        const double result =
            apply_to_reals(kind, hs_load_real(dtype, x->data, x_at), hs_load_real(dtype, y->data, y_at));

        /* A 16-bit float is computed in FP32, as PyTorch does it, and so is rounded twice. */
        hs_store_real(out->dtype, out->data, at, dtype == HS_F64 ? result : (float)result);
    } else {
        hs_store_int(out->dtype, out->data, at,
                     (int64_t)apply_to_integers(kind, hs_dtype_is_signed(dtype),
                                                (uint64_t)hs_load_int(dtype, x->data, x_at),
                                                (uint64_t)hs_load_int(dtype, y->data, y_at)));
    }
}

static void binary_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *y = &call->in[1], *out = &call->out[0];
    const hs_strides x_strides = hs_broadcast_strides(&x->shape, &out->shape);
    const hs_strides y_strides = hs_broadcast_strides(&y->shape, &out->shape);

    (void)thread;
    for (size_t i = begin; i < end; i++)
        hs_binary_store(call->op->code, x, hs_locate(i, &out->shape, &x_strides), y,
                        hs_locate(i, &out->shape, &y_strides), out, i);
}

static hs_status binary_run(const hs_call *call, hs_error *err)
{
    const hs_tensor *y = &call->in[1];

    if (hs_divides_integers(call))
        for (size_t i = 0, count = hs_shape_count(&y->shape); i < count && hs_goes_on(call, i); i++)
            if (hs_load_int(y->dtype, y->data, i) == 0)
                return hs_fail(err, HS_INVALID, "integer division by zero, at element %zu of the divisor", i);
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 2, binary_range);
}

#define BINARY(kind, op_name, types, result)                                                                 \
    [kind] = {.name = (op_name),                                                                             \
              .code = (kind),                                                                                \
              .traits = HS_OP_ELEMENTWISE,                                                                   \
              .inputs = {.min = 2, .max = 2},                                                                \
              .dtypes = (types),                                                                             \
              .result_dtypes = (result),                                                                     \
              .infer = hs_infer_broadcast,                                                                   \
              .run = binary_run}

const hs_op hs_binary_ops[HS_BINARY_COUNT] = {
    BINARY(HS_ADD, "Add", HS_NUMBERS, NULL),
    BINARY(HS_SUB, "Sub", HS_NUMBERS, NULL),
    BINARY(HS_MUL, "Mul", HS_NUMBERS, NULL),
    BINARY(HS_DIV, "Div", HS_NUMBERS, NULL),
    BINARY(HS_POW, "Pow", HS_NUMBERS, NULL),
    BINARY(HS_MOD, "Mod", HS_NUMBERS, NULL),
    BINARY(HS_REM, "Rem", HS_NUMBERS, NULL),
    BINARY(HS_MAXIMUM, "Max", HS_NUMBERS, NULL),
    BINARY(HS_MINIMUM, "Min", HS_NUMBERS, NULL),
    BINARY(HS_ATAN2, "Atan2", HS_FLOATS, NULL),
    BINARY(HS_AND, "And", HS_BIT(HS_BOOL) | HS_INTEGERS, NULL),
    BINARY(HS_OR, "Or", HS_BIT(HS_BOOL) | HS_INTEGERS, NULL),
    BINARY(HS_XOR, "Xor", HS_BIT(HS_BOOL) | HS_INTEGERS, NULL),
    BINARY(HS_SHIFT_LEFT, "ShiftLeft", HS_INTEGERS, NULL),
    BINARY(HS_SHIFT_RIGHT, "ShiftRight", HS_INTEGERS, NULL),
    BINARY(HS_EQUAL, "Equal", HS_ANY_DTYPE, hs_gives_bool),
    BINARY(HS_LESS, "Less", HS_NUMBERS, hs_gives_bool),
    BINARY(HS_LESS_OR_EQUAL, "LessOrEqual", HS_NUMBERS, hs_gives_bool),
    BINARY(HS_GREATER, "Greater", HS_NUMBERS, hs_gives_bool),
    BINARY(HS_GREATER_OR_EQUAL, "GreaterOrEqual", HS_NUMBERS, hs_gives_bool),
};

static void where_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *out = &call->out[0];
    const size_t size = hs_dtype_size(out->dtype);
    const uint8_t *condition = call->in[0].data;
    hs_strides strides[3];

    (void)thread;
    for (int k = 0; k < 3; k++)
        strides[k] = hs_broadcast_strides(&call->in[k].shape, &out->shape);
    for (size_t i = begin; i < end; i++) {
        const int chosen = condition[hs_locate(i, &out->shape, &strides[0])] ? 1 : 2;

        memcpy((char *)out->data + i * size,
               (const char *)call->in[chosen].data + hs_locate(i, &out->shape, &strides[chosen]) * size,
               size);
    }
}

static hs_status where_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 2, where_range);
}

const hs_op hs_op_where = {
    .name = "Where",
    .traits = HS_OP_ELEMENTWISE,
    .inputs = {.min = 3, .max = 3, .bools = HS_BIT(0)},
    .dtypes = HS_ANY_DTYPE,
    .infer = hs_infer_broadcast,
    .run = where_run,
};
