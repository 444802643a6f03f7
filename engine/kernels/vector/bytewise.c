/* bytewise.c - table lookups, sums, products and pools of 8-bit tensors. */
#include "engine/kernels/bytewise_isa.h"
#include "engine/kernels/vector/bytes.h"

enum {
    VECTOR_BYTES = sizeof(hs_vu)
};

/* Tables. Each version does the whole vectors, and returns how many bytes that was. */

#if defined(__AVX512F__)
/* The table is 128 pairs. `x` has a byte in the low half of each lane, and so has the result. */
HS_INLINE __m512i look_up_halves(const __m512i *pairs, __m512i x)
{
    const __m512i index = _mm512_srli_epi16(x, 1);
    const __m512i pair = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(x, _mm512_set1_epi16(0x80)),
                                                 _mm512_permutex2var_epi16(pairs[0], index, pairs[1]),
                                                 _mm512_permutex2var_epi16(pairs[2], index, pairs[3]));

    return _mm512_mask_srli_epi16(pair, _mm512_test_epi16_mask(x, _mm512_set1_epi16(1)), pair, 8);
}

static size_t look_up_vectors(size_t count, const uint8_t *x, const uint8_t *table, uint8_t *y)
{
    __m512i pairs[4];
    size_t at = 0;

    memcpy(pairs, table, sizeof pairs);
    for (; at + VECTOR_BYTES <= count; at += VECTOR_BYTES) {
        const __m512i bytes = _mm512_loadu_si512(x + at);
        const __m512i odd = _mm512_slli_epi16(look_up_halves(pairs, _mm512_srli_epi16(bytes, 8)), 8);

        _mm512_storeu_si512(y + at,
                            _mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, look_up_halves(pairs, bytes), odd));
    }
    return at;
}
#elif defined(__AVX2__)
/* A shuffle looks in 16 entries, and gives 0 for a negative index. Within each half of the table, a byte so
 * meets its own row and those before it, and each row is stored as its difference from the one before. */
static size_t look_up_vectors(size_t count, const uint8_t *x, const uint8_t *table, uint8_t *y)
{
    __m256i rows[16];
    size_t at = 0;

    for (size_t i = 0; i < 16; i++)
        rows[i] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + 16 * i)));
    for (size_t i = 15; i > 0; i--)
        if (i != 8)
            rows[i] ^= rows[i - 1];
    for (; at + VECTOR_BYTES <= count; at += VECTOR_BYTES) {
        __m256i low = _mm256_loadu_si256((const void *)(x + at)), high = low ^ _mm256_set1_epi8(INT8_MIN);
        __m256i found = _mm256_setzero_si256();

        HS_UNROLL
        for (size_t i = 0; i < 8; i++) {
            found ^= _mm256_shuffle_epi8(rows[i], low) ^ _mm256_shuffle_epi8(rows[8 + i], high);
            low = _mm256_subs_epi8(low, _mm256_set1_epi8(16));
            high = _mm256_subs_epi8(high, _mm256_set1_epi8(16));
        }
        _mm256_storeu_si256((void *)(y + at), found);
    }
    return at;
}
#elif defined(HS_NEON)
static size_t look_up_vectors(size_t count, const uint8_t *x, const uint8_t *table, uint8_t *y)
{
    uint8x16x4_t quarters[4];
    size_t at = 0;

    memcpy(quarters, table, sizeof quarters);
    for (; at + VECTOR_BYTES <= count; at += VECTOR_BYTES) {
        uint8x16_t index = vld1q_u8(x + at), found = vdupq_n_u8(0);

        HS_UNROLL
        for (size_t i = 0; i < 4; i++, index -= 64)
            found |= vqtbl4q_u8(quarters[i], index);
        vst1q_u8(y + at, found);
    }
    return at;
}
#else
#define look_up_vectors(...) 0
#endif

static void look_up(size_t count, const uint8_t *x, const uint8_t *table, uint8_t *y)
{
    for (size_t at = look_up_vectors(count, x, table, y); at < count; at++)
        y[at] = table[x[at]];
}

/* Sums and products */

/* Adding this to a small float rounds it, and leaves the whole number in its low bits. */
#define ROUNDER 0x1.8p23f
#define ROUNDER_BITS 0x4b400000u
#define EACH_BYTE 0x01010101u

HS_INLINE hs_vf as_floats(hs_vu x)
{
    return __builtin_convertvector((hs_vi)x, hs_vf);
}

/* Gives ROUNDER_BITS plus the result, without its zero point. */
HS_INLINE hs_vu combine_lanes(const hs_byte_arithmetic *how, bool multiplies, hs_vf a, hs_vf b)
{
    const float offset = -(how->a_zero * how->a_scale + how->b_zero * how->b_scale);
    const hs_vf steps =
        multiplies ? (a - how->a_zero) * (b - how->b_zero) * (how->a_scale * how->b_scale)
                   : hs_fma(a, hs_splat(how->a_scale), hs_fma(b, hs_splat(how->b_scale), hs_splat(offset)));

    return (hs_vu)(hs_min(hs_max(steps, hs_splat(how->low)), hs_splat(how->high)) + ROUNDER);
}

/* Four bytes lie in each lane, and are taken out and put back by shifts, so that none crosses the vector. */
HS_INLINE size_t combine_words(const hs_byte_arithmetic *how, bool multiplies, size_t count, const uint8_t *a,
                               const uint8_t *b, uint8_t *y)
{
    size_t at = 0;

    for (; at + VECTOR_BYTES <= count; at += VECTOR_BYTES) {
        const hs_vu left = hs_load_words(a + at) ^ how->a_flip * EACH_BYTE;
        const hs_vu right = hs_load_words(b + at) ^ how->b_flip * EACH_BYTE;
        hs_vu words = hs_splat_word((how->y_zero - ROUNDER_BITS) * EACH_BYTE);

        HS_UNROLL
        for (int shift = 0; shift < 32; shift += 8)
            words += combine_lanes(how, multiplies, as_floats(left >> shift & 0xff),
                                   as_floats(right >> shift & 0xff))
                     << shift;
        hs_store_words(y + at, words ^ how->y_flip * EACH_BYTE);
    }
    return at;
}

HS_INLINE hs_vf load_second(const hs_byte_arithmetic *how, const void *b, size_t at, size_t count)
{
    if (how->b_repeats)
        return hs_splat(how->b_is_float ? *(const float *)b : (float)(*(const uint8_t *)b ^ how->b_flip));
    return how->b_is_float ? hs_load_first((const float *)b + at, count)
                           : as_floats(hs_load_bytes((const uint8_t *)b + at, count) ^ how->b_flip);
}

HS_INLINE void combine_as(hs_byte_arithmetic how, bool multiplies, size_t count, const uint8_t *a,
                          const void *b, uint8_t *y)
{
    const size_t done = how.b_is_float || how.b_repeats ? 0 : combine_words(&how, multiplies, count, a, b, y);

    HS_EACH_VECTOR(count - done, {
        const hs_vf left = as_floats(hs_load_bytes(a + done + at, n) ^ how.a_flip);
        const hs_vu steps = combine_lanes(&how, multiplies, left, load_second(&how, b, done + at, n));

        hs_store_bytes(y + done + at, n, steps + (uint32_t)(how.y_zero ^ how.y_flip));
    });
}

static void combine(const hs_byte_arithmetic *how, size_t count, const uint8_t *a, const void *b, uint8_t *y)
{
    if (how->multiplies)
        combine_as(*how, true, count, a, b, y);
    else
        combine_as(*how, false, count, a, b, y);
}

/* Pools */

/* Runs the statement with `tap` at each tap of the window at `x`. */
#define EACH_TAP(windows, x, ...)                                                                            \
    for (size_t plane = 0; plane < (windows)->counts[0]; plane++)                                            \
        for (size_t line = 0; line < (windows)->counts[1]; line++) {                                         \
            const uint8_t *first = (x) + plane * (windows)->steps[0] + line * (windows)->steps[1];           \
                                                                                                             \
            for (size_t across = 0; across < (windows)->counts[2]; across++) {                               \
                const uint8_t *tap = first + across * (windows)->steps[2];                                   \
                                                                                                             \
                __VA_ARGS__;                                                                                 \
            }                                                                                                \
        }

/* Few pools have enough channels for wider vectors to help. */
typedef uint8_t sixteen __attribute__((vector_size(16), aligned(1), may_alias));

HS_INLINE sixteen greater_bytes(sixteen a, sixteen b)
{
#if defined(__SSE2__)
    return (sixteen)_mm_max_epu8((__m128i)a, (__m128i)b);
#elif defined(HS_NEON)
    return vmaxq_u8(a, b);
#else
    return (a & (sixteen)(a > b)) | (b & (sixteen)(a <= b));
#endif
}

HS_INLINE void maximum_of(const hs_byte_windows *windows, const uint8_t *x, int vectors, uint8_t *y)
{
    sixteen most[4] = {0};

    EACH_TAP(windows, x, {
        HS_UNROLL
        for (int i = 0; i < vectors; i++)
            most[i] = greater_bytes(most[i], ((const sixteen *)tap)[i] ^ windows->flip);
    })
    HS_UNROLL
    for (int i = 0; i < vectors; i++)
        ((sixteen *)y)[i] = most[i] ^ windows->flip;
}

static void maximum(const hs_byte_windows *given)
{
    const hs_byte_windows windows = *given;
    const size_t channels = windows.channels, width = sizeof(sixteen);

    for (size_t pixel = 0; pixel < windows.pixels; pixel++) {
        const uint8_t *x = windows.x + pixel * windows.x_step;
        uint8_t *y = (uint8_t *)windows.y + pixel * channels;
        size_t at = 0;

        for (; at + 4 * width <= channels; at += 4 * width)
            maximum_of(&windows, x + at, 4, y + at);
        /* The last vector may overlap the one before it. */
        for (; at < channels && channels >= width; at += width)
            maximum_of(&windows, x + HS_MIN(at, channels - width), 1, y + HS_MIN(at, channels - width));
        for (; at < channels; at++) {
            int most = 0;

            EACH_TAP(&windows, x + at, most = HS_MAX(most, *tap ^ windows.flip))
            y[at] = (uint8_t)(most ^ windows.flip);
        }
    }
}

HS_INLINE void average_of(const hs_byte_windows *windows, const uint8_t *x, size_t vectors, size_t lanes,
                          float *y)
{
    hs_vu sums[4] = {0};

    EACH_TAP(windows, x, {
        HS_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[i] += hs_load_bytes(tap + i * HS_LANES, lanes) ^ windows->flip;
    })
    HS_UNROLL
    for (size_t i = 0; i < vectors; i++)
        hs_store_first(y + i * HS_LANES, lanes,
                       as_floats(sums[i] - (uint32_t)windows->zero_sum) * windows->factor);
}

static void average(const hs_byte_windows *given)
{
    const hs_byte_windows windows = *given;

    for (size_t pixel = 0; pixel < windows.pixels; pixel++) {
        const uint8_t *x = windows.x + pixel * windows.x_step;
        float *y = (float *)windows.y + pixel * windows.channels;
        size_t done = 0;

        for (; done + VECTOR_BYTES <= windows.channels; done += VECTOR_BYTES)
            average_of(&windows, x + done, 4, HS_LANES, y + done);
        HS_EACH_VECTOR(windows.channels - done, average_of(&windows, x + done + at, 1, n, y + done + at));
    }
}

const hs_bytewise_loops HS_LOOPS(bytewise) = {
    .look_up = look_up, .combine = combine, .maximum = maximum, .average = average};
