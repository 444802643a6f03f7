/* stencil.c - depthwise convolution, pooling and interpolation: a few taps on each channel, with the
 * channels across the lanes. */
#include "engine/kernels/vector/simd.h"

typedef enum combining {
    WEIGHTED_SUM,
    SUM,
    AVERAGE,
    MAXIMUM
} combining;

/* A block is WIDE pixels by two vectors, or one pixel by WIDE vectors: enough sums to hide their latency. */
enum {
    WIDE = 4
};

HS_INLINE void block(const hs_stencil *s, const combining kind, size_t pixel, const int pixels,
                     size_t channel, const int vectors, size_t lanes)
{
    const float *x = s->x + pixel * s->x_step + channel;
    hs_vf sums[WIDE][WIDE];

    HS_UNROLL
    for (int p = 0; p < pixels; p++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[p][v] = hs_splat(kind == MAXIMUM ? -INFINITY : 0);
    }
    for (const hs_tap *tap = s->taps; tap < s->taps + s->tap_count; tap++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const hs_vf weight =
                kind == WEIGHTED_SUM
                    ? hs_load_first(s->weights + tap->weights + channel + v * HS_LANES, lanes)
                    : hs_splat(1);

            HS_UNROLL
            for (int p = 0; p < pixels; p++) {
                const hs_vf value = hs_load_first(x + tap->x + (size_t)p * s->x_step + v * HS_LANES, lanes);

                sums[p][v] = kind == MAXIMUM ? hs_max(value, sums[p][v]) : hs_fma(value, weight, sums[p][v]);
            }
        }
    }
    HS_UNROLL
    for (int p = 0; p < pixels; p++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const size_t column = channel + (size_t)v * HS_LANES,
                         at = (pixel + (size_t)p) * s->y_step + column;
            const hs_vf sum = kind == AVERAGE ? sums[p][v] / s->divisor : sums[p][v];

            hs_store_first(s->y + at, lanes,
                           kind == WEIGHTED_SUM || kind == SUM
                               ? hs_finish_sum(&s->finish, sum, column, at, lanes)
                               : sum);
        }
    }
}

HS_INLINE void all_channels(const hs_stencil *s, const combining kind, size_t pixel, const int pixels,
                            const int vectors)
{
    size_t channel = 0;

    for (; channel + (size_t)vectors * HS_LANES <= s->channels; channel += (size_t)vectors * HS_LANES)
        block(s, kind, pixel, pixels, channel, vectors, HS_LANES);
    HS_EACH_VECTOR(s->channels - channel, block(s, kind, pixel, pixels, channel + at, 1, n));
}

HS_INLINE void all_pixels(const hs_stencil *given, const combining kind)
{
    const hs_stencil s = *given; /* a copy, because a vector store may alias anything */
    size_t pixel = 0;

    for (; pixel + WIDE <= s.pixels; pixel += WIDE)
        all_channels(&s, kind, pixel, WIDE, 2);
    for (; pixel < s.pixels; pixel++)
        all_channels(&s, kind, pixel, 1, WIDE);
}

static void weighted_sum(const hs_stencil *stencil)
{
    all_pixels(stencil, WEIGHTED_SUM);
}

static void plain_sum(const hs_stencil *stencil)
{
    all_pixels(stencil, SUM);
}

static void average(const hs_stencil *stencil)
{
    all_pixels(stencil, AVERAGE);
}

static void maximum(const hs_stencil *stencil)
{
    all_pixels(stencil, MAXIMUM);
}

HS_INLINE void blend_block(const hs_blend *s, size_t row, size_t column, const int vectors, size_t lanes)
{
    float *y = s->y + row * s->width + column;
    hs_vf sums[WIDE];

    HS_UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = s->adds ? hs_load_first(y + v * HS_LANES, lanes) : hs_splat(0);
    for (size_t tap = row * s->taps; tap < (row + 1) * s->taps; tap++) {
        if (s->indices[tap] < 0)
            continue;

        const float *x = s->x + (size_t)s->indices[tap] * s->width + column;

        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = hs_fma(hs_load_first(x + v * HS_LANES, lanes), hs_splat(s->weights[tap]), sums[v]);
    }
    HS_UNROLL
    for (int v = 0; v < vectors; v++)
        hs_store_first(y + v * HS_LANES, lanes, sums[v]);
}

/* Rows of one element, as along the last axis. */
static void blend_elements(const hs_blend *given)
{
    const hs_blend s = *given;

    for (size_t row = 0, tap = 0; row < s.rows; row++) {
        float sum = s.adds ? s.y[row] : 0;

        for (const size_t end = tap + s.taps; tap < end; tap++)
            if (s.indices[tap] >= 0)
                sum += s.x[s.indices[tap]] * s.weights[tap];
        s.y[row] = sum;
    }
}

static void blend(const hs_blend *given)
{
    const hs_blend s = *given;

    if (s.width == 1) {
        blend_elements(given);
        return;
    }
    for (size_t row = 0; row < s.rows; row++) {
        size_t column = 0;

        for (; column + WIDE * HS_LANES <= s.width; column += WIDE * HS_LANES)
            blend_block(&s, row, column, WIDE, HS_LANES);
        HS_EACH_VECTOR(s.width - column, blend_block(&s, row, column + at, 1, n));
    }
}

HS_INLINE hs_vf greatest_vector(const hs_blend *s, size_t column, size_t lanes)
{
    hs_vf most = s->adds ? hs_load_first(s->y + column, lanes) : hs_splat(-INFINITY);

    for (size_t tap = 0; tap < s->taps; tap++)
        most = hs_max(
            hs_load_first(s->x + (size_t)s->indices[tap] * s->width + column, lanes) * s->weights[tap], most);
    return most;
}

static void greatest(const hs_blend *given)
{
    const hs_blend s = *given;

    HS_EACH_VECTOR(s.width, hs_store_first(s.y + at, n, greatest_vector(&s, at, n)));
}

HS_INLINE hs_vf affine_vector(const hs_affine *s, const float *x, size_t channel, size_t lanes)
{
    hs_vf y = hs_load_first(x + channel, lanes);

    if (s->scale)
        y *= hs_load_first(s->scale + channel, lanes);
    if (s->shift)
        y += hs_load_first(s->shift + channel, lanes);
    return s->slope == 1 ? hs_clamp(y, s->low, s->high) : hs_select(y < 0, y * s->slope, y);
}

static void affine(const hs_affine *given)
{
    hs_affine s = *given;

    if (!s.scale && !s.shift && s.x_step == s.channels) {
        s.channels *= s.pixels;
        s.pixels = 1;
    }
    for (size_t pixel = 0; pixel < s.pixels; pixel++) {
        const float *x = s.x + pixel * s.x_step;
        float *y = s.y + pixel * s.channels;

        HS_EACH_VECTOR(s.channels, hs_store_first(y + at, n, affine_vector(&s, x, at, n)));
    }
}

const hs_stencil_loops HS_LOOPS(stencil) = {.weighted_sum = weighted_sum,
                                            .sum = plain_sum,
                                            .average = average,
                                            .maximum = maximum,
                                            .blend = blend,
                                            .greatest = greatest,
                                            .affine = affine};
