/* depthwise.c - one row of a depthwise convolution whose window has one of the usual widths. Each input is
 * loaded once for a run of pixels, and added to all that it reaches. */
#include "engine/kernels/vector/simd.h"

#define UNROLL_FULLY _Pragma("GCC unroll 32")

enum {
    MOST_PIXELS = 8,
    MOST_SIZE = 7
};

typedef struct form {
    int size, stride, pixels;
} form;

HS_INLINE void run_of_pixels(const hs_depthwise_row *row, const form f, size_t first, size_t channel)
{
    const size_t origin = first * (size_t)f.stride - row->before, step = row->channels; /* it may wrap */
    const hs_vf bias = row->finish.bias ? hs_load_all(row->finish.bias + channel) : hs_splat(0);
    hs_vf sums[MOST_PIXELS], weights[MOST_SIZE];

    HS_UNROLL
    for (int p = 0; p < f.pixels; p++)
        sums[p] = bias;
    for (size_t line = 0; line < row->height; line++) {
        const float *x = row->x[line] + channel,
                    *taps = row->weights + line * (size_t)f.size * step + channel;
        size_t at = origin * step;

        HS_UNROLL
        for (int tap = 0; tap < f.size; tap++, taps += step)
            weights[tap] = hs_load_all(taps);
        UNROLL_FULLY
        for (int i = 0; i < (f.pixels - 1) * f.stride + f.size; i++, at += step) {
            if (origin + (size_t)i >= row->in)
                continue;

            hs_vf value = hs_load_all(x + at);

            HS_KEEP_IN_REGISTER(value);
            HS_UNROLL
            for (int p = 0; p < f.pixels; p++)
                if (i - p * f.stride >= 0 && i - p * f.stride < f.size)
                    sums[p] = hs_fma(value, weights[i - p * f.stride], sums[p]);
        }
    }

    size_t at = first * step + channel;

    HS_UNROLL
    for (int p = 0; p < f.pixels; p++, at += step) {
        if (first + (size_t)p >= row->out)
            break;
        if (row->finish.addend)
            sums[p] += hs_load_all(row->finish.addend + at);
        hs_store_all(row->y + at, hs_clamp(sums[p], row->finish.low, row->finish.high));
    }
}

HS_INLINE void whole_row(const hs_depthwise_row *given, const int size, const int stride, const int pixels)
{
    const hs_depthwise_row row = *given; /* a copy, because a vector store may alias anything */

    /* A last vector that is not whole overlaps the one before it. */
    for (size_t first = 0; first < row.out; first += (size_t)pixels)
        for (size_t channel = 0; channel < row.channels; channel += HS_LANES)
            run_of_pixels(&row, (form){size, stride, pixels}, first,
                          HS_MIN(channel, row.channels - HS_LANES));
}

#define EACH_RUN(X, size, stride) X(size, stride, 7) X(size, stride, 8)
#define EACH_STRIDE(X, size) EACH_RUN(X, size, 1) EACH_RUN(X, size, 2)
#define EACH_FORM(X) EACH_STRIDE(X, 3) EACH_STRIDE(X, 5) EACH_STRIDE(X, 7)
#define ROW(size, stride, pixels)                                                                            \
    static void row_##size##_##stride##_##pixels(const hs_depthwise_row *row)                                \
    {                                                                                                        \
        whole_row(row, size, stride, pixels);                                                                \
    }
#define ROW_NAME(size, stride, pixels) row_##size##_##stride##_##pixels,

EACH_FORM(ROW)

static hs_depthwise_fn *choose(size_t size, size_t stride, size_t width)
{
    static hs_depthwise_fn *const rows[] = {EACH_FORM(ROW_NAME)};
    /* Whichever run leaves fewer pixels past the end. */
    const bool is_long = (width + 7) / 8 * 8 <= (width + 6) / 7 * 7;

    if (size < 3 || size > MOST_SIZE || size % 2 == 0 || stride > 2)
        return NULL;
    return rows[((size - 3) / 2 * 2 + stride - 1) * 2 + is_long];
}

const hs_depthwise_loops HS_LOOPS(depthwise) = {choose};
