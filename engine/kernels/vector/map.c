/* map.c - elementwise loops over every type. They are plain C, which the compiler vectorises. */
#include "engine/kernels/vector/simd.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;

/* The statement sets `y` from `x`, an array of the inputs as arrays of `from`. */
#define LOOP(name, inputs, from, to, ...)                                                                    \
    static void name(size_t count, const void *const *in, void *out)                                         \
    {                                                                                                        \
        const from *x[inputs];                                                                               \
                                                                                                             \
        memcpy(x, in, sizeof x);                                                                             \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                               \
        {                                                                                                    \
            to y;                                                                                            \
            __VA_ARGS__;                                                                                     \
            ((to *)out)[i] = y;                                                                              \
        }                                                                                                    \
    }

#define BINARY(name, from, to, formula)                                                                      \
    LOOP(name##_##from, 2, from, to, const from a = x[0][i], b = x[1][i]; y = (to)(formula))

/* Wrapping arithmetic and equality are the same for signed and unsigned types. `1u *` keeps a narrow product
 * out of int, where it could overflow. */
#define SIGNLESS(type)                                                                                       \
    BINARY(add, type, type, (a + b))                                                                         \
    BINARY(sub, type, type, (a - b))                                                                         \
    BINARY(mul, type, type, (1u * a * b))                                                                    \
    BINARY(equal, type, u8, (a == b))

/* The maximum and minimum let NaN through. */
#define ORDERED(type, a_is_nan)                                                                              \
    BINARY(max, type, type, ((a > b) | (a_is_nan) ? a : b))                                                  \
    BINARY(min, type, type, ((a < b) | (a_is_nan) ? a : b))                                                  \
    BINARY(less, type, u8, (a < b))                                                                          \
    BINARY(less_or_equal, type, u8, (a <= b))                                                                \
    BINARY(greater, type, u8, (a > b))                                                                       \
    BINARY(greater_or_equal, type, u8, (a >= b))

/* A quotient of integers is exact in a float type `through` that is wide enough, and then has a vector form.
 * The least signed integer over -1 wraps, where C's would trap. No divisor is zero. */
#define DIVISION(type, unsigned_type, through, is_signed)                                                    \
    HS_INLINE type quotient_##type(type a, type b)                                                           \
    {                                                                                                        \
        const bool negates = (is_signed) && b == (type)~0ull;                                                \
        const type quotient = (type)((through)a / (through)(negates ? 1 : b));                               \
                                                                                                             \
        return negates ? (type)(0 - (unsigned_type)a) : quotient;                                            \
    }                                                                                                        \
    HS_INLINE type rest_##type(type a, type b)                                                               \
    {                                                                                                        \
        return (type)((unsigned_type)a - 1u * (unsigned_type)quotient_##type(a, b) * (unsigned_type)b);      \
    }                                                                                                        \
    BINARY(div, type, type, quotient_##type(a, b))                                                           \
    BINARY(rem, type, type, rest_##type(a, b))

/* A negative power is a fraction, which rounds to 0, unless the base is 1 or -1. */
HS_INLINE u64 power(u64 base, u64 exponent, bool is_negative)
{
    u64 result = !is_negative || base == 1 || base == UINT64_MAX;

    for (exponent = is_negative ? exponent % 2 : exponent; exponent > 0; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

#define FROM_NATIVE(type)                                                                                    \
    LOOP(type##_to_bool, 1, type, u8, y = x[0][i] != 0)                                                      \
    LOOP(type##_to_f32, 1, type, f32, y = (f32)x[0][i])                                                      \
    LOOP(type##_to_f64, 1, type, f64, y = (f64)x[0][i])

/* The same bits serve the signed type of that width. */
#define WRAP(from, to) LOOP(from##_to_##to, 1, from, to, y = (to)x[0][i])

#define INTEGER(type)                                                                                        \
    ORDERED(type, 0)                                                                                         \
    FROM_NATIVE(type)                                                                                        \
    WRAP(type, u8)                                                                                           \
    WRAP(type, u16)                                                                                          \
    WRAP(type, u32)                                                                                          \
    WRAP(type, u64)

#define WIDTH(bits, unsigned_through, signed_through)                                                        \
    SIGNLESS(u##bits)                                                                                        \
    INTEGER(u##bits)                                                                                         \
    INTEGER(i##bits)                                                                                         \
    DIVISION(u##bits, u##bits, unsigned_through, false)                                                      \
    DIVISION(i##bits, u##bits, signed_through, true)                                                         \
    LOOP(mod_i##bits, 2, i##bits, i##bits, const i##bits b = x[1][i], rest = rest_i##bits(x[0][i], b);       \
         y = (i##bits)(rest + (((rest != 0) & ((rest ^ b) < 0)) ? b : 0)))                                   \
    BINARY(pow, u##bits, u##bits, power(a, b, false))                                                        \
    BINARY(pow, i##bits, i##bits, power((u64)a, (u64)b, b < 0))                                              \
    BINARY(and, u##bits, u##bits, (a & b))                                                                   \
    BINARY(or, u##bits, u##bits, (a | b))                                                                    \
    BINARY(xor, u##bits, u##bits, (a ^ b))                                                                   \
    BINARY(shift_left, u##bits, u##bits, (b < (bits) ? 1u * a << b % (bits) : 0))                            \
    BINARY(shift_right, u##bits, u##bits, (b < (bits) ? a >> b % (bits) : 0))                                \
    BINARY(shift_right, i##bits, i##bits, (a >> ((u##bits)b < (bits) ? b : (int)sizeof a * 8 - 1)))          \
    LOOP(where_u##bits, 3, u##bits, u##bits, const u##bits a = x[1][i], b = x[2][i];                         \
         y = ((const u8 *)x[0])[i] ? a : b)                                                                  \
    static void fill_u##bits(size_t count, const void *const *in, void *out)                                 \
    {                                                                                                        \
        const u##bits element = *(const u##bits *)in[0];                                                     \
                                                                                                             \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)((u##bits *)out)[i] = element;                 \
    }

WIDTH(8, f32, f32)
WIDTH(16, f32, f32)
WIDTH(32, f64, f64)
WIDTH(64, u64, i64)

/* NaN becomes 0. `most` may round up as a float, so it is not itself converted back. */
#define SATURATE(from, to, least, most)                                                                      \
    LOOP(from##_to_##to, 1, from, to, const from a = x[0][i];                                                \
         const from inside = a > (from)(least)   ? (a < (from)(most) ? a : 0)                                \
                             : isunordered(a, a) ? 0                                                         \
                                                 : (from)(least);                                            \
         y = a >= (from)(most) ? (most) : (to)inside)

#define SATURATE_TO_WIDTH(from, bits)                                                                        \
    SATURATE(from, u##bits, 0, UINT##bits##_MAX)                                                             \
    SATURATE(from, i##bits, INT##bits##_MIN, INT##bits##_MAX)

/* For a small quotient, double holds its product with the divisor exactly. */
HS_INLINE f32 rest_f32(f32 a, f32 b)
{
    const f64 quotient = (f64)a / b;

    return fabs(quotient) < 0x1p24 && isfinite(b) ? copysignf((f32)(a - (f64)(i32)quotient * b), a)
                                                  : fmodf(a, b);
}

HS_INLINE f64 rest_f64(f64 a, f64 b)
{
    return fmod(a, b);
}

/* Powers and angles call the C library, one element at a time. */
#define REAL(type, suffix)                                                                                   \
    SIGNLESS(type)                                                                                           \
    ORDERED(type, isunordered(a, a))                                                                         \
    FROM_NATIVE(type)                                                                                        \
    SATURATE_TO_WIDTH(type, 8)                                                                               \
    SATURATE_TO_WIDTH(type, 16)                                                                              \
    SATURATE_TO_WIDTH(type, 32)                                                                              \
    SATURATE_TO_WIDTH(type, 64)                                                                              \
    BINARY(div, type, type, (a / b))                                                                         \
    BINARY(pow, type, type, pow##suffix(a, b))                                                               \
    BINARY(atan2, type, type, atan2(a, b))                                                                   \
    BINARY(rem, type, type, rest_##type(a, b))                                                               \
    LOOP(mod_##type, 2, type, type, const type b = x[1][i], rest = rest_##type(x[0][i], b);                  \
         y = rest == 0               ? copysign##suffix(0, b)                                                \
             : (rest < 0) != (b < 0) ? rest + b                                                              \
                                     : rest)

REAL(f32, f)
REAL(f64, )

/* Functions of one element */

#define UNARY(name, type, formula)                                                                           \
    LOOP(name##_##type, 1, type, type, const type a = x[0][i]; y = (type)(formula))

#define SIGNED_UNARY(bits)                                                                                   \
    UNARY(abs, i##bits, a < 0 ? 0 - (u##bits)a : (u##bits)a)                                                 \
    UNARY(neg, i##bits, 0 - (u##bits)a)                                                                      \
    UNARY(sign, i##bits, (a > 0) - (a < 0))                                                                  \
    UNARY(relu, i##bits, a < 0 ? 0 : a)

SIGNED_UNARY(8)
SIGNED_UNARY(16)
SIGNED_UNARY(32)
SIGNED_UNARY(64)
UNARY(abs, f64, fabs(a))
UNARY(neg, f64, -a)
UNARY(sign, f64, a > 0 ? 1 : a < 0 ? -1 : fabs(a))
UNARY(relu, f64, a < 0 ? 0 : a)
UNARY(floor, f64, floor(a))
UNARY(ceil, f64, ceil(a))
UNARY(round, f64, rint(a))
UNARY(sqrt, f64, sqrt(a))
UNARY(exp, f64, exp(a))
UNARY(log, f64, log(a))
UNARY(sin, f64, sin(a))
UNARY(cos, f64, cos(a))
UNARY(tanh, f64, tanh(a))
UNARY(sigmoid, f64, 1 / (1 + exp(-a)))

/* Products. A short tile computes its last row again. */

#define TILE(type)                                                                                           \
    static void tile_##type(size_t rows, size_t depth, const void *a, const void *b, void *y)                \
    {                                                                                                        \
        typedef type vector __attribute__((vector_size(sizeof(hs_vf)), aligned(1), may_alias));              \
        const vector *right = b;                                                                             \
        vector sums[HS_WIDE_TILE_ROWS][2] = {0};                                                             \
                                                                                                             \
        for (size_t k = 0; k < depth; k++, right += 2) {                                                     \
            HS_UNROLL                                                                                        \
            for (size_t row = 0; row < HS_WIDE_TILE_ROWS; row++) {                                           \
                const type left = ((const type *)a)[HS_MIN(row, rows - 1) * depth + k];                      \
                                                                                                             \
                sums[row][0] += left * right[0];                                                             \
                sums[row][1] += left * right[1];                                                             \
            }                                                                                                \
        }                                                                                                    \
        HS_UNROLL                                                                                            \
        for (size_t i = 0; i < 2 * HS_WIDE_TILE_ROWS; i++)                                                   \
            ((vector *)y)[i] = sums[i / 2][i % 2];                                                           \
    }

TILE(u32)
TILE(u64)
TILE(f64)

/* FP16 and BF16, as their bits */

typedef union pun {
    f32 real;
    u32 bits;
} pun;

HS_INLINE u32 bits_of(f32 real)
{
    return (pun){.real = real}.bits;
}

HS_INLINE f32 real_of(u32 bits)
{
    return (pun){.bits = bits}.real;
}

enum {
    F16_REBIAS = (127 - 15) << 23
};

HS_INLINE f32 from_f16(u32 bits)
{
    const u32 size = bits & 0x7fff;
    const u32 normal = (size << 13) + (size < 0x7c00 ? F16_REBIAS : 2 * F16_REBIAS);

    return real_of((bits & 0x8000) << 16 | (size < 0x400 ? bits_of((f32)(i32)size * 0x1p-24f) : normal));
}

/* Drops the low bits, rounding to nearest even. */
HS_INLINE u32 round_off(u32 bits, int dropped)
{
    return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

HS_INLINE u16 to_f16(f32 real)
{
    const f32 size = fabsf(real);
    /* The last place of 0.5 is that of a subnormal FP16, so the addition does the rounding. */
    const u32 subnormal = bits_of(size + 0.5f) - bits_of(0.5f);
    const u32 normal = HS_MIN(round_off(bits_of(size) - F16_REBIAS, 13), 0x7c00);

    return (u16)((bits_of(real) >> 16 & 0x8000) | (isunordered(real, real) ? 0x7e00
                                                   : size < 0x1p-14f       ? subnormal
                                                                           : normal));
}

HS_INLINE u16 to_bf16(f32 real)
{
    return (u16)(isunordered(real, real) ? (bits_of(real) >> 16 & 0x8000) | 0x7fc0
                                         : round_off(bits_of(real), 16));
}

/* Rounds to odd, so that rounding again to fewer digits is as good as rounding once. */
HS_INLINE f32 to_odd_f32(f64 real)
{
    const f32 nearest = (f32)real;

    return real_of((bits_of(nearest) - (fabsf(nearest) > fabs(real))) | (nearest != real));
}

LOOP(f16_to_f32, 1, u16, f32, y = from_f16(x[0][i]))
LOOP(bf16_to_f32, 1, u16, f32, y = real_of((u32)x[0][i] << 16))
LOOP(f32_to_f16, 1, f32, u16, y = to_f16(x[0][i]))
LOOP(f32_to_bf16, 1, f32, u16, y = to_bf16(x[0][i]))
LOOP(f64_to_f16, 1, f64, u16, y = to_f16(to_odd_f32(x[0][i])))
LOOP(f64_to_bf16, 1, f64, u16, y = to_bf16(to_odd_f32(x[0][i])))

/* Each names the loops for four types, from a prefix that lacks only the width. */
#define UNSIGNED(prefix)                                                                                     \
    [HS_U8] = prefix##8, [HS_U16] = prefix##16, [HS_U32] = prefix##32, [HS_U64] = prefix##64
#define SIGNED(prefix)                                                                                       \
    [HS_I8] = prefix##8, [HS_I16] = prefix##16, [HS_I32] = prefix##32, [HS_I64] = prefix##64

#define REALS(name) [HS_F32] = name##_f32, [HS_F64] = name##_f64
#define WITH_SIGNS(name) SIGNED(name##_i), [HS_F64] = name##_f64
#define BY_WIDTH(name) UNSIGNED(name##_u), SIGNED(name##_u)
#define BY_SIGN(name) UNSIGNED(name##_u), SIGNED(name##_i)
#define FROM_INTEGER(type) [HS_BOOL] = type##_to_bool, BY_WIDTH(type##_to), REALS(type##_to)
#define FROM_REAL(type)                                                                                      \
    [HS_BOOL] = type##_to_bool, BY_SIGN(type##_to),                                                          \
    REALS(type##_to), [HS_F16] = type##_to_f16, [HS_BF16] = type##_to_bf16

static void fixed_point(const hs_fixed_point_scaling *given, size_t count, const void *const *in, i32 *out)
{
    const hs_fixed_point_scaling how = *given;
    const i32 *x = in[0], *multipliers = in[1], *shifts = in[2];

#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        const i64 value = x[i] - (i32)how.input_zero;

        out[i] = (i32)hs_fixed_point_finish(&how, (u64)(value * multipliers[i]), value < 0, shifts[i]);
    }
}

const hs_map_loops
    HS_LOOPS(map) =
        {
            .unary =
                {
                    [HS_ABS] = {WITH_SIGNS(abs)},
                    [HS_NEG] = {WITH_SIGNS(neg)},
                    [HS_SIGN] = {WITH_SIGNS(sign)},
                    [HS_RELU] = {WITH_SIGNS(relu)},
                    [HS_FLOOR][HS_F64] = floor_f64,
                    [HS_CEIL][HS_F64] = ceil_f64,
                    [HS_ROUND][HS_F64] = round_f64,
                    [HS_SQRT][HS_F64] = sqrt_f64,
                    [HS_EXP][HS_F64] = exp_f64,
                    [HS_LOG][HS_F64] = log_f64,
                    [HS_SIN][HS_F64] = sin_f64,
                    [HS_COS][HS_F64] = cos_f64,
                    [HS_TANH][HS_F64] = tanh_f64,
                    [HS_SIGMOID][HS_F64] = sigmoid_f64,
                },
            .tile = {[HS_U32] = tile_u32,
                     [HS_I32] = tile_u32,
                     [HS_U64] = tile_u64,
                     [HS_I64] = tile_u64,
                     [HS_F64] = tile_f64},
            .binary =
                {
                    [HS_ADD] = {BY_WIDTH(add), REALS(add)},
                    [HS_SUB] = {BY_WIDTH(sub), REALS(sub)},
                    [HS_MUL] = {BY_WIDTH(mul), REALS(mul)},
                    [HS_DIV] = {BY_SIGN(div), REALS(div)},
                    [HS_POW] = {BY_SIGN(pow), REALS(pow)},
                    [HS_MOD] = {UNSIGNED(rem_u), SIGNED(mod_i), REALS(mod)},
                    [HS_REM] = {BY_SIGN(rem), REALS(rem)},
                    [HS_MAXIMUM] = {BY_SIGN(max), REALS(max)},
                    [HS_MINIMUM] = {BY_SIGN(min), REALS(min)},
                    [HS_ATAN2] = {REALS(atan2)},
                    [HS_AND] = {BY_WIDTH(and), [HS_BOOL] = and_u8},
                    [HS_OR] = {BY_WIDTH(or), [HS_BOOL] = or_u8},
                    [HS_XOR] = {BY_WIDTH(xor), [HS_BOOL] = xor_u8},
                    [HS_SHIFT_LEFT] = {BY_WIDTH(shift_left)},
                    [HS_SHIFT_RIGHT] = {BY_SIGN(shift_right)},
                    [HS_EQUAL] = {BY_WIDTH(equal), REALS(equal), [HS_BOOL] = equal_u8},
                    [HS_LESS] = {BY_SIGN(less), REALS(less)},
                    [HS_LESS_OR_EQUAL] = {BY_SIGN(less_or_equal), REALS(less_or_equal)},
                    [HS_GREATER] = {BY_SIGN(greater), REALS(greater)},
                    [HS_GREATER_OR_EQUAL] = {BY_SIGN(greater_or_equal), REALS(greater_or_equal)},
                },
            .cast =
                {
                    [HS_BOOL] = {FROM_INTEGER(u8)},
                    [HS_U8] = {FROM_INTEGER(u8)},
                    [HS_U16] = {FROM_INTEGER(u16)},
                    [HS_U32] = {FROM_INTEGER(u32)},
                    [HS_U64] = {FROM_INTEGER(u64)},
                    [HS_I8] = {FROM_INTEGER(i8)},
                    [HS_I16] = {FROM_INTEGER(i16)},
                    [HS_I32] = {FROM_INTEGER(i32)},
                    [HS_I64] = {FROM_INTEGER(i64)},
                    [HS_F16] = {[HS_F32] = f16_to_f32},
                    [HS_BF16] = {[HS_F32] = bf16_to_f32},
                    [HS_F32] = {FROM_REAL(f32)},
                    [HS_F64] = {FROM_REAL(f64)},
                },
            .where = {[1] = where_u8, [2] = where_u16, [4] = where_u32, [8] = where_u64},
            .fill = {[1] = fill_u8, [2] = fill_u16, [4] = fill_u32, [8] = fill_u64},
            .fixed_point = fixed_point,
};
