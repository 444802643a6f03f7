/* halves.h - vectors of FP16 or BF16 numbers, which are widened to be computed with. */
#ifndef HS_KERNELS_VECTOR_HALVES_H
#define HS_KERNELS_VECTOR_HALVES_H

#include "engine/kernels/vector/simd.h"

typedef uint16_t hs_vh __attribute__((vector_size(HS_LANES * 2), aligned(2), may_alias));

/* GCC would do this a half at a time. */
HS_INLINE hs_vu hs_extend_halves(hs_vh x)
{
#if defined(__AVX512F__)
    return (hs_vu)_mm512_cvtepu16_epi32((__m256i)x);
#elif defined(__AVX2__)
    return (hs_vu)_mm256_cvtepu16_epi32((__m128i)x);
#else
    return __builtin_convertvector(x, hs_vu);
#endif
}

/* An FP16 number must be finite. */
HS_INLINE hs_vf hs_widen_halves(hs_dtype type, hs_vh x)
{
    if (type == HS_BF16)
        return (hs_vf)(hs_extend_halves(x) << 16);
#if defined(__AVX512F__)
    return _mm512_cvtph_ps((__m256i)x);
#elif defined(__AVX2__)
    hs_vf wide;

    /* Every CPU with AVX2 and FMA has this instruction. */
    __asm__("vcvtph2ps %1, %0" : "=x"(wide) : "xm"(x));
    return wide;
#elif defined(HS_NEON)
    return vcvt_f32_f16((float16x4_t)x);
#else
    const hs_vu bits = hs_extend_halves(x);
    const hs_vi size = (hs_vi)(bits & 0x7fff);
    const hs_vf subnormal = __builtin_convertvector(size, hs_vf) * 0x1p-24f;

    return hs_with_sign(hs_select(size < 0x400, subnormal, (hs_vf)((size + (112 << 10)) << 13)),
                        (hs_vf)(bits << 16));
#endif
}

/* It is right only for the numbers that the type holds exactly, and an FP16 result is always finite. */
HS_INLINE hs_vh hs_narrow_to_halves(hs_dtype type, hs_vf x)
{
    if (type == HS_BF16)
        return __builtin_convertvector((hs_vu)x >> 16, hs_vh);

    const hs_vf size = hs_min(hs_abs(x), hs_splat(65504));
    const hs_vi is_subnormal = size < 0x1p-14f;
    const hs_vi subnormal = __builtin_convertvector(hs_min(size, hs_splat(1)) * 0x1p24f, hs_vi);
    const hs_vi bits = (is_subnormal & subnormal) | (~is_subnormal & (((hs_vi)size >> 13) - (112 << 10)));

    return __builtin_convertvector((hs_vu)bits | ((hs_vu)x >> 16 & 0x8000), hs_vh);
}

#endif
