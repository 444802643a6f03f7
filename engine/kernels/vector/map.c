/* map.c - elementwise loops over every native type. They are plain C, which the compiler vectorises. */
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

#define CASTS(type)                                                                                          \
    LOOP(type##_to_bool, 1, type, u8, y = x[0][i] != 0)                                                      \
    LOOP(type##_to_f32, 1, type, f32, y = (f32)x[0][i])

#define INTEGER(type)                                                                                        \
    ORDERED(type, 0)                                                                                         \
    CASTS(type)                                                                                              \
    LOOP(type##_to_i32, 1, type, i32, y = (i32)x[0][i])                                                      \
    LOOP(type##_to_i64, 1, type, i64, y = (i64)x[0][i])

#define REAL(type)                                                                                           \
    SIGNLESS(type)                                                                                           \
    ORDERED(type, isunordered(a, a))                                                                         \
    CASTS(type)                                                                                              \
    BINARY(div, type, type, (a / b))

#define WIDTH(type, signed_type)                                                                             \
    SIGNLESS(type)                                                                                           \
    INTEGER(type)                                                                                            \
    INTEGER(signed_type)                                                                                     \
    LOOP(where_##type, 3, type, type, const type a = x[1][i], b = x[2][i];                                   \
         y = ((const u8 *)x[0])[i] ? a : b)                                                                  \
    static void fill_##type(size_t count, const void *const *in, void *out)                                  \
    {                                                                                                        \
        const type element = *(const type *)in[0];                                                           \
                                                                                                             \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)((type *)out)[i] = element;                    \
    }

WIDTH(u8, i8)
WIDTH(u16, i16)
WIDTH(u32, i32)
WIDTH(u64, i64)
REAL(f32)
REAL(f64)
BINARY(and, u8, u8, (a & b))
BINARY(or, u8, u8, (a | b))
BINARY(xor, u8, u8, (a ^ b))

#define UNSIGNED_AND_REAL(name)                                                                              \
    [HS_U8] = name##_u8, [HS_U16] = name##_u16, [HS_U32] = name##_u32, [HS_U64] = name##_u64,                \
    [HS_F32] = name##_f32, [HS_F64] = name##_f64
#define BY_WIDTH(name)                                                                                       \
    UNSIGNED_AND_REAL(name), [HS_I8] = name##_u8, [HS_I16] = name##_u16, [HS_I32] = name##_u32,              \
                             [HS_I64] = name##_u64
#define BY_TYPE(name)                                                                                        \
    UNSIGNED_AND_REAL(name), [HS_I8] = name##_i8, [HS_I16] = name##_i16, [HS_I32] = name##_i32,              \
                             [HS_I64] = name##_i64
#define FROM_REAL(type) [HS_BOOL] = type##_to_bool, [HS_F32] = type##_to_f32
#define FROM_INTEGER(type) FROM_REAL(type), [HS_I32] = type##_to_i32, [HS_I64] = type##_to_i64

const hs_map_loops HS_LOOPS(map) = {
    .binary =
        {
            [HS_ADD] = {BY_WIDTH(add)},
            [HS_SUB] = {BY_WIDTH(sub)},
            [HS_MUL] = {BY_WIDTH(mul)},
            [HS_DIV] = {[HS_F32] = div_f32, [HS_F64] = div_f64},
            [HS_MAXIMUM] = {BY_TYPE(max)},
            [HS_MINIMUM] = {BY_TYPE(min)},
            [HS_AND] = {[HS_BOOL] = and_u8},
            [HS_OR] = {[HS_BOOL] = or_u8},
            [HS_XOR] = {[HS_BOOL] = xor_u8},
            [HS_EQUAL] = {BY_WIDTH(equal), [HS_BOOL] = equal_u8},
            [HS_LESS] = {BY_TYPE(less)},
            [HS_LESS_OR_EQUAL] = {BY_TYPE(less_or_equal)},
            [HS_GREATER] = {BY_TYPE(greater)},
            [HS_GREATER_OR_EQUAL] = {BY_TYPE(greater_or_equal)},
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
            [HS_F32] = {FROM_REAL(f32)},
            [HS_F64] = {FROM_REAL(f64)},
        },
    .where = {[1] = where_u8, [2] = where_u16, [4] = where_u32, [8] = where_u64},
    .fill = {[1] = fill_u8, [2] = fill_u16, [4] = fill_u32, [8] = fill_u64},
};
