/* resample.c - resizes photos. A lane holds one channel of one pixel. */
#include "engine/kernels/resample_isa.h"
#include "engine/kernels/vector/bytes.h"

enum {
    PIXELS = HS_LANES / HS_PIXEL_BYTES, /* in a vector */
    VECTORS_DOWN = 4,
};

HS_INLINE hs_vu to_byte(hs_vu sum)
{
    const hs_vi value = (hs_vi)(sum + (1 << (HS_PILLOW_WEIGHT_BITS - 1))) >> HS_PILLOW_WEIGHT_BITS;

    return (hs_vu)((value | (value > UINT8_MAX)) & (value > 0));
}

static void across(const hs_taps *taps, size_t count, const uint8_t *const *from, uint8_t *const *to)
{
    for (size_t x = 0; x < count; x++, taps++) {
        hs_vu sums[HS_ROWS_ACROSS] = {0};

        for (size_t at = 0; at < taps->count * HS_PIXEL_BYTES; at += HS_LANES) {
            const hs_vu weights = hs_load_words(taps->weights + at);

            HS_UNROLL
            for (size_t row = 0; row < HS_ROWS_ACROSS; row++)
                sums[row] += weights * hs_load_bytes(from[row] + taps->first * HS_PIXEL_BYTES + at, HS_LANES);
        }
        HS_UNROLL
        for (size_t row = 0; row < HS_ROWS_ACROSS; row++) {
            HS_UNROLL
            for (int distance = HS_LANES / 2; distance >= HS_PIXEL_BYTES; distance /= 2)
                sums[row] += (hs_vu)hs_permute((hs_vf)sums[row], hs_lane_numbers() ^ distance);
        }
        /* Each vector's pixels are now all the same, so several rows can share one for the last steps. */
        HS_UNROLL
        for (size_t first = 0; first < HS_ROWS_ACROSS; first += PIXELS) {
            hs_vf shared = (hs_vf)sums[first];
            uint8_t bytes[HS_LANES];

            HS_UNROLL
            for (size_t i = 1; i < PIXELS; i++)
                shared = hs_select(hs_first_lanes(i * HS_PIXEL_BYTES), shared, (hs_vf)sums[first + i]);
            hs_store_bytes(bytes, HS_LANES, to_byte((hs_vu)shared));
            HS_UNROLL
            for (size_t i = 0; i < PIXELS; i++)
                memcpy(to[first + i] + x * HS_PIXEL_BYTES, bytes + i * HS_PIXEL_BYTES, HS_PIXEL_BYTES);
        }
    }
}

HS_INLINE void down_vectors(const hs_taps *taps, size_t vectors, size_t lanes, const uint8_t *from,
                            size_t stride, uint8_t *to)
{
    hs_vu sums[VECTORS_DOWN] = {0};

    for (size_t tap = 0; tap < taps->count; tap++, from += stride) {
        HS_UNROLL
        for (size_t i = 0; i < vectors; i++)
            sums[i] +=
                (uint32_t)taps->weights[tap * HS_PIXEL_BYTES] * hs_load_bytes(from + i * HS_LANES, HS_LANES);
    }
    HS_UNROLL
    for (size_t i = 0; i < vectors; i++)
        hs_store_bytes(to + i * HS_LANES, lanes, to_byte(sums[i]));
}

static void down(const hs_taps *taps, size_t bytes, const uint8_t *from, size_t stride, uint8_t *to)
{
    const size_t step = (size_t)VECTORS_DOWN * HS_LANES;
    size_t at = 0;

    for (; at + step <= bytes; at += step)
        down_vectors(taps, VECTORS_DOWN, HS_LANES, from + at, stride, to + at);
    for (; at < bytes; at += HS_LANES)
        down_vectors(taps, 1, HS_MIN(bytes - at, HS_LANES), from + at, stride, to + at);
}

/* `to` has room for a vector at its last pixel, whose other lanes the next pixel overwrites. */
static void pairs_across(const hs_tap_pair *taps, size_t count, const uint8_t *from, int32_t *to)
{
    for (; count > 0; count--, taps++, to += HS_PIXEL_BYTES) {
        const hs_vu pixels =
            hs_load_bytes(from + taps->at[0], HS_LANES) | hs_load_bytes(from + taps->at[1], HS_LANES) << 16;
        const hs_vu weights = hs_splat_word((uint32_t)(taps->weights[0] | taps->weights[1] << 16));

        hs_store_words(to, hs_add_pair_products((hs_vu){0}, pixels, weights));
    }
}

/* OpenCV drops low bits at each step, to stay within 16. */
static void pair_down(const hs_tap_pair *taps, size_t bytes, const int32_t *const *from, uint8_t *to)
{
    const uint32_t above = (uint32_t)taps->weights[0], below = (uint32_t)taps->weights[1];

    HS_EACH_VECTOR(bytes, hs_store_bytes(to + at, n,
                                         ((above * (hs_load_words(from[0] + at) >> 4) >> 16) +
                                          (below * (hs_load_words(from[1] + at) >> 4) >> 16) + 2) >>
                                             2));
}

const hs_resample_loops HS_LOOPS(resample) = {
    .across = across, .down = down, .pairs_across = pairs_across, .pair_down = pair_down};
