/* bytes.h - moves bytes between memory and the 32-bit lanes of a vector, and multiplies narrow integers. */
#ifndef HS_KERNELS_VECTOR_BYTES_H
#define HS_KERNELS_VECTOR_BYTES_H

#include "engine/kernels/vector/simd.h"

typedef uint32_t hs_any_words __attribute__((vector_size(sizeof(hs_vu)), aligned(1), may_alias));

HS_INLINE hs_vu hs_splat_word(uint32_t word)
{
    return word + (hs_vu){0};
}

HS_INLINE hs_vu hs_load_words(const void *from)
{
    return *(const hs_any_words *)from;
}

HS_INLINE void hs_store_words(void *to, hs_vu x)
{
    *(hs_any_words *)to = x;
}

/* An unsigned byte into each of the first `count` lanes, from 1 to all. The rest load as zero. */
HS_INLINE hs_vu hs_load_bytes(const void *from, size_t count)
{
#if defined(__AVX512F__)
    return (hs_vu)_mm512_cvtepu8_epi32(count == HS_LANES
                                           ? _mm_loadu_si128(from)
                                           : _mm_maskz_loadu_epi8((__mmask16)((1u << count) - 1), from));
#else
    uint64_t bytes = 0;

    memcpy(&bytes, from, count);
#if defined(__AVX2__)
    return (hs_vu)_mm256_cvtepu8_epi32(_mm_set_epi64x(0, (int64_t)bytes));
#elif defined(__SSE2__)
    return (hs_vu)_mm_unpacklo_epi16(
        _mm_unpacklo_epi8(_mm_set_epi64x(0, (int64_t)bytes), _mm_setzero_si128()), _mm_setzero_si128());
#elif defined(HS_NEON)
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
#else
    return hs_splat_word((uint32_t)bytes) >> (hs_vu){0, 8, 16, 24} & 0xff;
#endif
#endif
}

HS_INLINE hs_vu hs_extend_sign(hs_vu bytes)
{
    return (bytes ^ 0x80) - 0x80;
}

/* The low byte of each of the first `count` lanes. */
HS_INLINE void hs_store_bytes(void *to, size_t count, hs_vu x)
{
#if defined(__AVX512F__)
    _mm_mask_storeu_epi8(to, (__mmask16)((1u << count) - 1), _mm512_cvtepi32_epi8((__m512i)x));
#else
#if defined(__AVX2__)
    const __m256i low = (__m256i)(x & 0xff);
    const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
    const __m128i bytes = _mm_packus_epi16(halves, halves);
#elif defined(__SSE2__)
    const __m128i halves = _mm_packs_epi32((__m128i)(x & 0xff), _mm_setzero_si128());
    const __m128i bytes = _mm_packus_epi16(halves, halves);
#elif defined(HS_NEON)
    const uint8x8_t bytes = vmovn_u16(vcombine_u16(vmovn_u32(x), vmovn_u32(x)));
#else
    const uint8_t bytes[] = {(uint8_t)x[0], (uint8_t)x[1], (uint8_t)x[2], (uint8_t)x[3]};
#endif
    memcpy(to, &bytes, count);
#endif
}

/* Adds to each lane the two products of its signed 16-bit halves. Unlike x86's older product of bytes, this
 * cannot saturate. */
HS_INLINE hs_vu hs_add_pair_products(hs_vu sum, hs_vu a, hs_vu b)
{
#if defined(__AVX512VNNI__)
    return (hs_vu)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif defined(__AVX512F__)
    return sum + (hs_vu)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVXVNNI__)
    return (hs_vu)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
#elif defined(__AVX2__)
    return sum + (hs_vu)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(__SSE2__)
    return sum + (hs_vu)_mm_madd_epi16((__m128i)a, (__m128i)b);
#elif defined(HS_NEON)
    return sum + (hs_vu)vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                                   vmull_high_s16((int16x8_t)a, (int16x8_t)b));
#else
    return sum + (hs_vu)(((hs_vi)(a << 16) >> 16) * ((hs_vi)(b << 16) >> 16)) +
           (hs_vu)(((hs_vi)a >> 16) * ((hs_vi)b >> 16));
#endif
}

#endif
