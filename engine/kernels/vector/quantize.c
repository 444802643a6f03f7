/* quantize.c - between floats and quantised integers. It is plain C, which the compiler vectorises. */
#include "engine/kernels/integer_isa.h"
#include "engine/kernels/vector/simd.h"

/* Clamping first keeps the value where adding `shift` rounds it, and takes NaN to the lowest. */
HS_INLINE int32_t quantize(float x, float scale, int32_t zero, int32_t lowest, int32_t highest)
{
    const float low = (float)(lowest - zero), high = (float)(highest - zero), shift = 0x1.8p23f;
    const float steps = HS_MAX(x / scale, low);

    return (int32_t)(HS_MIN(steps, high) + shift - shift) + zero;
}

/* The formula makes an element of y from `x`, `scale` and `zero`. */
#define LOOP(name, from, to, integer, formula)                                                               \
    static void name(size_t count, const void *in, const float *scales, const void *zeros, bool vary,        \
                     void *out)                                                                              \
    {                                                                                                        \
        const float first_scale = *scales;                                                                   \
        const integer first_zero = *(const integer *)zeros;                                                  \
                                                                                                             \
        if (vary)                                                                                            \
            EACH_ELEMENT(from, to, scales[i], ((const integer *)zeros)[i], formula)                          \
        else                                                                                                 \
            EACH_ELEMENT(from, to, first_scale, first_zero, formula)                                         \
    }
#define EACH_ELEMENT(from, to, its_scale, its_zero, formula)                                                 \
    _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                                   \
    {                                                                                                        \
        const float x = (float)((const from *)in)[i], scale = (its_scale);                                   \
        const int32_t zero = (int32_t)(its_zero);                                                            \
                                                                                                             \
        ((to *)out)[i] = (to)(formula);                                                                      \
    }

#define FROM(type) LOOP(from_##type, type, float, type, (x - (float)zero) * scale)
#define TO_AND_FROM(type, lowest, highest)                                                                   \
    LOOP(to_##type, float, type, type, quantize(x, scale, zero, lowest, highest))                            \
    FROM(type)

TO_AND_FROM(uint8_t, 0, UINT8_MAX)
TO_AND_FROM(int8_t, INT8_MIN, INT8_MAX)
TO_AND_FROM(uint16_t, 0, UINT16_MAX)
TO_AND_FROM(int16_t, INT16_MIN, INT16_MAX)
FROM(int32_t)

#define NARROW(way)                                                                                          \
    [HS_U8] = way##_uint8_t, [HS_I8] = way##_int8_t, [HS_U16] = way##_uint16_t, [HS_I16] = way##_int16_t

const hs_quantize_loops HS_LOOPS(quantize) = {.to = {NARROW(to)},
                                              .from = {NARROW(from), [HS_I32] = from_int32_t}};
