/* simd.h - a vector of floats, as wide as the instruction set that this file is being built for (-DHS_ISA).
 *
 * Arithmetic and comparisons are the compiler's vector operators. Only what those cannot say is written per
 * instruction set. */
#ifndef HS_KERNELS_VECTOR_SIMD_H
#define HS_KERNELS_VECTOR_SIMD_H

#include <math.h>
#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#define HS_NEON 1
#endif

#include "engine/kernels/isa.h"

#define HS_PASTE_(a, b) hs_##a##_##b
#define HS_PASTE(a, b) HS_PASTE_(a, b)
#define HS_LOOPS(name) HS_PASTE(name, HS_ISA)

/* For a body that is specialised by constant arguments. */
#define HS_INLINE static inline __attribute__((always_inline))
#define HS_UNROLL _Pragma("GCC unroll 8")

#if defined(__AVX512F__)
#define HS_LANES 16
#define HS_REGISTERS 32
#define HS_X86(name) _mm512_##name##_ps
#elif defined(__AVX2__)
#define HS_LANES 8
#define HS_REGISTERS 16
#define HS_X86(name) _mm256_##name##_ps
#elif defined(__SSE2__)
#define HS_LANES 4
#define HS_REGISTERS 16
#define HS_X86(name) _mm_##name##_ps
#else
#define HS_LANES 4
#define HS_REGISTERS 32
#endif

/* Stops the compiler from loading a value again for each use, in a loop whose speed is limited by loads. */
#if defined(__SSE2__)
#define HS_KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))
#elif defined(HS_NEON)
#define HS_KEEP_IN_REGISTER(vector) __asm__("" : "+w"(vector))
#else
#define HS_KEEP_IN_REGISTER(vector) (void)(vector)
#endif

typedef float hs_vf __attribute__((vector_size(HS_LANES * 4)));
typedef int32_t hs_vi __attribute__((vector_size(HS_LANES * 4))); /* a comparison gives -1 or 0 */
typedef uint32_t hs_vu __attribute__((vector_size(HS_LANES * 4)));
typedef float hs_vf_unaligned __attribute__((vector_size(HS_LANES * 4), aligned(4), may_alias));

HS_INLINE hs_vf hs_splat(float x)
{
    return x - (hs_vf){0}; /* adding would lose the sign of -0 */
}

HS_INLINE hs_vf hs_load_all(const float *from)
{
    return *(const hs_vf_unaligned *)from;
}

HS_INLINE void hs_store_all(float *to, hs_vf x)
{
    *(hs_vf_unaligned *)to = x;
}

/* Into the second level cache. The address need not be valid. */
HS_INLINE void hs_prefetch_far(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

HS_INLINE hs_vf hs_select(hs_vi mask, hs_vf yes, hs_vf no)
{
    return (hs_vf)((mask & (hs_vi)yes) | (~mask & (hs_vi)no));
}

HS_INLINE hs_vi hs_lane_numbers(void)
{
    static const int32_t index[]
        __attribute__((aligned(64))) = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    hs_vi lanes;

    memcpy(&lanes, index, sizeof lanes);
    return lanes;
}

HS_INLINE hs_vi hs_first_lanes(size_t count)
{
    return hs_lane_numbers() < (int32_t)count;
}

/* Each lane takes the one of x that `from` names. */
HS_INLINE hs_vf hs_permute(hs_vf x, hs_vi from)
{
#if defined(__AVX512F__)
    return _mm512_permutexvar_ps((__m512i)from, x);
#elif defined(__AVX2__)
    return _mm256_permutevar8x32_ps(x, (__m256i)from);
#else
    return (hs_vf){x[from[0]], x[from[1]], x[from[2]], x[from[3]]};
#endif
}

/* The first `count` lanes, from 1 to all. The rest load as zero. */
HS_INLINE hs_vf hs_load_first(const float *from, size_t count)
{
    if (count == HS_LANES)
        return hs_load_all(from);
#if defined(__AVX512F__)
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(__AVX2__)
    return _mm256_maskload_ps(from, (__m256i)hs_first_lanes(count));
#else
    return (hs_vf){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

HS_INLINE void hs_store_first(float *to, size_t count, hs_vf x)
{
    if (count == HS_LANES) {
        hs_store_all(to, x);
        return;
    }
#if defined(__AVX512F__)
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), x);
#elif defined(__AVX2__)
    _mm256_maskstore_ps(to, (__m256i)hs_first_lanes(count), x);
#else
    to[0] = x[0];
    if (count > 1)
        to[1] = x[1];
    if (count > 2)
        to[2] = x[2];
#endif
}

HS_INLINE hs_vf hs_fma(hs_vf a, hs_vf b, hs_vf c)
{
#ifdef __FMA__
    return HS_X86(fmadd)(a, b, c);
#elif defined(HS_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

/* The greater of each pair of lanes. If either is NaN, it gives `b`. */
HS_INLINE hs_vf hs_max(hs_vf a, hs_vf b)
{
#ifdef HS_X86
    return HS_X86(max)(a, b);
#else
    return hs_select(a > b, a, b);
#endif
}

/* The lesser of each pair of lanes. If either is NaN, it gives `b`. */
HS_INLINE hs_vf hs_min(hs_vf a, hs_vf b)
{
#ifdef HS_X86
    return HS_X86(min)(a, b);
#else
    return hs_select(a < b, a, b);
#endif
}

HS_INLINE hs_vf hs_sqrt(hs_vf x)
{
#ifdef HS_X86
    return HS_X86(sqrt)(x);
#elif defined(HS_NEON)
    return vsqrtq_f32(x);
#else
    return (hs_vf){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
}

/* Lets NaN through. */
HS_INLINE hs_vf hs_clamp(hs_vf x, float low, float high)
{
#ifdef HS_NEON
    return vminq_f32(hs_splat(high), vmaxq_f32(hs_splat(low), x));
#else
    return hs_min(hs_splat(high), hs_max(hs_splat(low), x));
#endif
}

HS_INLINE hs_vf hs_abs(hs_vf x)
{
    return (hs_vf)((hs_vi)x & INT32_MAX);
}

HS_INLINE bool hs_all_finite(hs_vf x)
{
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(hs_abs(x), hs_splat(INFINITY), _CMP_NLT_UQ) == 0;
#elif defined(HS_X86)
    return HS_X86(movemask)((hs_vf) ~(hs_abs(x) < INFINITY)) == 0;
#else
    const hs_vi is_finite = hs_abs(x) < INFINITY;

    return is_finite[0] & is_finite[1] & is_finite[2] & is_finite[3];
#endif
}

/* For a `magnitude` that is not negative. */
HS_INLINE hs_vf hs_with_sign(hs_vf magnitude, hs_vf sign)
{
    return (hs_vf)((hs_vi)magnitude | ((hs_vi)sign & INT32_MIN));
}

HS_INLINE float hs_sum_lanes(hs_vf x)
{
#ifdef __AVX512F__
    return _mm512_reduce_add_ps(x);
#elif HS_LANES == 8
    return (x[0] + x[4] + (x[1] + x[5])) + (x[2] + x[6] + (x[3] + x[7]));
#else
    return (x[0] + x[2]) + (x[1] + x[3]);
#endif
}

/* For lanes that hold no NaN. */
HS_INLINE float hs_max_lanes(hs_vf x)
{
#ifdef __AVX512F__
    return _mm512_reduce_max_ps(x);
#elif defined(HS_NEON)
    return vmaxvq_f32(x);
#else
    float most = x[0];

    for (int lane = 1; lane < HS_LANES; lane++)
        most = HS_MAX(x[lane], most);
    return most;
#endif
}

/* Runs the statement for each vector of an array, with `at` its offset and `n` its number of lanes. The tail
 * does the same arithmetic as the rest, so a value never depends on its position. */
#define HS_EACH_VECTOR(count, ...)                                                                           \
    do {                                                                                                     \
        size_t at = 0;                                                                                       \
        for (const size_t n = HS_LANES; at + n <= (count); at += n) {                                        \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
        if (at < (count)) {                                                                                  \
            const size_t n = (count) % HS_LANES;                                                             \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
    } while (0)

/* `column` and `at` are the first lane's offsets in the bias and in y. */
HS_INLINE hs_vf hs_finish_sum(const hs_finish *finish, hs_vf sum, size_t column, size_t at, size_t count)
{
    if (finish->bias)
        sum += hs_load_first(finish->bias + column, count);
    if (finish->addend)
        sum += hs_load_first(finish->addend + at, count);
    return hs_clamp(sum, finish->low, finish->high);
}

#endif
