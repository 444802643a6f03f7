/* dot.h - vectors of bytes, four to a lane, and their exact products. */
#ifndef HS_KERNELS_VECTOR_DOT_H
#define HS_KERNELS_VECTOR_DOT_H

#include "engine/kernels/vector/bytes.h"

/* On Arm, GCC would load all of a tile's elements of A ahead, and spill sums to make room for them. */
#if defined(HS_NEON) && !defined(__clang__)
#pragma GCC optimize("no-schedule-insns")
#endif

#define HS_BYTE_LANES (HS_LANES * sizeof(uint32_t))
#define HS_PANEL_VECTORS (HS_REGISTERS / 8)
#define HS_ONES 0x01010101

#if defined(__AVX512F__)
#define HS_INTEGER_X86(name) _mm512_##name
typedef __m512i hs_raw;
#elif defined(__AVX2__)
#define HS_INTEGER_X86(name) _mm256_##name
typedef __m256i hs_raw;
#elif defined(__SSE2__)
#define HS_INTEGER_X86(name) _mm_##name
typedef __m128i hs_raw;
#endif
#define HS_RAW(name, a, b) ((hs_vu)HS_INTEGER_X86(name)((hs_raw)(a), (hs_raw)(b)))

#ifdef HS_NEON
#define HS_SIGNS_A true
#else
#define HS_SIGNS_A false
#endif

/* Whether bytes are multiplied as they are. Otherwise hs_dot takes them apart first. */
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(HS_NEON)
#define HS_DOTS_BYTES true
#else
#define HS_DOTS_BYTES false
#endif

typedef uint8_t hs_vbytes __attribute__((vector_size(HS_BYTE_LANES)));
typedef int16_t hs_vhalves __attribute__((vector_size(HS_BYTE_LANES)));
typedef uint16_t hs_vunsigned_halves __attribute__((vector_size(HS_BYTE_LANES)));
typedef uint32_t hs_any_word __attribute__((aligned(1), may_alias));

HS_INLINE hs_vu hs_splat_byte(uint8_t byte)
{
    return (hs_vu)(byte + (hs_vbytes){0});
}

HS_INLINE hs_vbytes hs_byte_numbers(void)
{
    return (hs_vbytes)(hs_lane_numbers() * 0x04040404 + 0x03020100);
}

/* The first `count` bytes, from 1 to all. The rest load as zero. */
HS_INLINE hs_vu hs_load_run(const uint8_t *from, size_t count)
{
#ifdef __AVX512F__
    if (!__builtin_constant_p(count))
        return (hs_vu)_mm512_maskz_loadu_epi8(UINT64_MAX >> (HS_BYTE_LANES - count), from);
#endif
    hs_vu bytes = {0};

    if (count == HS_BYTE_LANES)
        return *(const hs_any_words *)from;
#ifdef __AVX512F__
    bytes = (hs_vu)_mm512_maskz_loadu_epi8(UINT64_MAX >> (HS_BYTE_LANES - count), from);
#else
#ifdef __AVX2__
    if (count == 16)
        return (hs_vu)_mm256_zextsi128_si256(_mm_loadu_si128((const void *)from));
    if (count == 8)
        return (hs_vu)_mm256_zextsi128_si256(_mm_loadl_epi64((const void *)from));
#endif
    memcpy(&bytes, from, count);
#endif
    return bytes;
}

HS_INLINE void hs_store_run(uint8_t *to, size_t count, hs_vu bytes)
{
#ifdef __AVX512F__
    if (!__builtin_constant_p(count) || count & (count - 1)) {
        _mm512_mask_storeu_epi8(to, UINT64_MAX >> (HS_BYTE_LANES - count), (__m512i)bytes);
        return;
    }
#endif
    memcpy(to, &bytes, count);
}

/* Bytes 0 and 2 of each lane, or bytes 1 and 3, as its halves. */
HS_INLINE hs_vu hs_alternate_bytes(hs_vu x, const bool odd, const bool is_signed)
{
    if (!is_signed)
        return odd ? (hs_vu)((hs_vunsigned_halves)x >> 8) : x & 0x00ff00ff;
    return (hs_vu)((odd ? (hs_vhalves)x : (hs_vhalves)((hs_vunsigned_halves)x << 8)) >> 8);
}

/* As hs_add_pair_products. Given an intrinsic, GCC copies the sum to another register and back. */
HS_INLINE hs_vu hs_dot_halves(hs_vu sum, hs_vu a, hs_vu b)
{
#if defined(__AVX512VNNI__)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#else
    sum = hs_add_pair_products(sum, a, b);
    HS_KEEP_IN_REGISTER(sum);
#endif
    return sum;
}

/* Adds to each lane the four products of its bytes. B's are signed, and A's are as HS_SIGNS_A says. */
HS_INLINE hs_vu hs_dot(hs_vu sum, hs_vu a, hs_vu b)
{
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(__AVXVNNI__)
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif defined(__ARM_FEATURE_DOTPROD)
    sum = (hs_vu)vdotq_s32((int32x4_t)sum, (int8x16_t)b, (int8x16_t)a);
#elif defined(HS_NEON)
    sum += (hs_vu)vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8((int8x16_t)a), vget_low_s8((int8x16_t)b))),
                             vpaddlq_s16(vmull_high_s8((int8x16_t)a, (int8x16_t)b)));
#else
    sum = hs_dot_halves(sum, hs_alternate_bytes(a, false, false), hs_alternate_bytes(b, false, true));
    sum = hs_dot_halves(sum, hs_alternate_bytes(a, true, false), hs_alternate_bytes(b, true, true));
#endif
    return sum;
}

/* Alternates the elements of two vectors, from the low or the high half of each 16 bytes. */
HS_INLINE hs_vu hs_zip(hs_vu a, hs_vu b, const size_t element_size, const bool high)
{
#if defined(HS_INTEGER_X86)
    if (element_size == 1)
        return high ? HS_RAW(unpackhi_epi8, a, b) : HS_RAW(unpacklo_epi8, a, b);
    return high ? HS_RAW(unpackhi_epi16, a, b) : HS_RAW(unpacklo_epi16, a, b);
#elif defined(HS_NEON)
    if (element_size == 1)
        return (hs_vu)(high ? vzip2q_u8((uint8x16_t)a, (uint8x16_t)b)
                            : vzip1q_u8((uint8x16_t)a, (uint8x16_t)b));
    return (hs_vu)(high ? vzip2q_u16((uint16x8_t)a, (uint16x8_t)b)
                        : vzip1q_u16((uint16x8_t)a, (uint16x8_t)b));
#else
    hs_vu zipped;

    for (size_t i = 0; i < HS_BYTE_LANES / element_size; i++)
        memcpy((char *)&zipped + i * element_size,
               (const char *)(i % 2 ? &b : &a) + high * HS_BYTE_LANES / 2 + i / 2 * element_size,
               element_size);
    return zipped;
#endif
}

/* x86 zips and narrows within each 16 bytes. Moving words before or after gives the order of whole vectors.
 */
HS_INLINE hs_vu hs_deal_words(hs_vu x, const int hands)
{
    const hs_vi lane = hs_lane_numbers();

    return HS_LANES == 4 ? x : (hs_vu)hs_permute((hs_vf)x, lane % hands * (HS_LANES / hands) + lane / hands);
}

/* Byte i of each of four vectors makes word i of the four that come out. */
HS_INLINE void hs_interleave(const hs_vu *in, hs_vu *out)
{
    hs_vu dealt[4];

    HS_UNROLL
    for (int i = 0; i < 4; i++)
        dealt[i] = hs_deal_words(in[i], 4);
    HS_UNROLL
    for (int i = 0; i < 4; i++)
        out[i] = hs_zip(hs_zip(dealt[0], dealt[1], 1, i / 2), hs_zip(dealt[2], dealt[3], 1, i / 2), 2, i % 2);
}

/* What hs_round_to_bytes does after rounding, and the bounds that it keeps to. */
typedef struct hs_narrowing {
    hs_vf low, high;
    hs_vu zero, least, flip; /* in each half; in each byte */
} hs_narrowing;

/* `low` and `high` are bounds before `zero` is added, and keep the sum within a byte. */
HS_INLINE hs_narrowing hs_narrowing_of(float low, float high, int32_t zero, uint8_t flip)
{
    const float shift = 0x1.8p23f;

    return (hs_narrowing){.low = hs_splat(low),
                          .high = hs_splat(high),
                          .zero = hs_splat_word((uint32_t)zero * 0x10001),
                          .least = hs_splat_byte((uint8_t)((int32_t)(low + shift - shift) + zero)),
                          .flip = hs_splat_byte(flip)};
}

/* Rounds up to four vectors to even, and gives their bytes in order. NaN gives the least. */
HS_INLINE hs_vu hs_round_to_bytes(const hs_narrowing *how, const hs_vf *x, const int vectors)
{
    hs_vu whole[4];

    HS_UNROLL
    for (int i = 0; i < 4; i++) {
        const hs_vf real = x[i % (vectors == 3 && i == 3 ? 1 : vectors)];

#ifdef HS_INTEGER_X86
        /* What is too low to convert becomes the lowest integer, and saturates. */
        whole[i] = (hs_vu)HS_INTEGER_X86(cvtps_epi32)(hs_min(how->high, real));
#else
        /* Adding 1.5 * 2^23 leaves the rounded integer in the low bits. */
        whole[i] = (hs_vu)(hs_min(hs_max(real, how->low), how->high) + 0x1.8p23f) + how->zero;
#endif
    }
#if defined(HS_INTEGER_X86)
    const hs_vu bytes =
        HS_RAW(packus_epi16, HS_RAW(adds_epi16, HS_RAW(packs_epi32, whole[0], whole[1]), how->zero),
               HS_RAW(adds_epi16, HS_RAW(packs_epi32, whole[2], whole[3]), how->zero));

    return hs_deal_words(HS_RAW(max_epu8, bytes, how->least), HS_LANES / 4) ^ how->flip;
#elif defined(HS_NEON)
    return (hs_vu)vuzp1q_u8((uint8x16_t)vuzp1q_u16((uint16x8_t)whole[0], (uint16x8_t)whole[1]),
                            (uint8x16_t)vuzp1q_u16((uint16x8_t)whole[2], (uint16x8_t)whole[3])) ^
           how->flip;
#else
    hs_vbytes bytes;

    for (size_t i = 0; i < HS_BYTE_LANES; i++)
        bytes[i] = (uint8_t)whole[i / HS_LANES][i % HS_LANES];
    return (hs_vu)bytes ^ how->flip;
#endif
}

#endif
