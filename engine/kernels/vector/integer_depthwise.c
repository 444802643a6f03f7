/* integer_depthwise.c - the depthwise convolution of 8-bit integers.
 *
 * A word holds four lines of one channel, so one product sums a column of a window. If a window leaves a byte
 * free, the next row of the output reads the same words, with its weights moved up by a byte.
 *
 * Words are `split` into two, of 16-bit halves, if the CPU multiplies no bytes or the weights have zero
 * points. */
#include "engine/kernels/vector/requantize.h"

enum {
    TILE_PIXELS = 4
};

typedef struct band {
    hs_finisher finisher;
    hs_panel_row start;
    const hs_byte_lines *x;
    size_t column;
    size_t span;    /* the pixels under one row's windows */
    size_t parts;   /* the words in a column of a window */
    hs_vu *words;   /* [span][parts][vectors] */
    hs_vu *weights; /* [rows_each][size][parts][vectors] */
} band;

HS_INLINE hs_vu multiply(hs_vu sum, hs_vu a, hs_vu b, const bool split)
{
    return split ? hs_dot_halves(sum, a, b) : hs_dot(sum, a, b);
}

/* The bytes of a plane's word that have a weight, in the first row or the second. */
HS_INLINE uint32_t taps_in(size_t plane, size_t row, size_t height)
{
    const size_t bytes = HS_MIN(height + row - plane * HS_WORD_BYTES, HS_WORD_BYTES);
    const uint32_t all = (uint32_t)((UINT64_C(1) << 8 * bytes) - 1);

    return plane == 0 ? all >> 8 * row << 8 * row : all;
}

HS_INLINE void arrange_weights(const hs_panel_part *part, band *s, const bool split, const int vectors)
{
    const hs_byte_lines *x = s->x;
    const size_t width = (size_t)vectors * HS_LANES, steps = x->size * x->planes;
    const uint32_t zero = HS_SIGNS_A ? (uint32_t)(int8_t)x->zero : x->zero;

    for (int v = 0; v < vectors; v++) {
        const hs_vu b_zero = hs_load_b_zero(part, v, hs_lanes_in(part->columns, v, vectors));
        const uint32_t *b = part->b + v * HS_LANES;
        hs_vu *to = s->weights + v;

        s->start[v] = (b_zero * (uint32_t)(x->size * x->height) - hs_load_words(b + steps * width)) * zero;
        for (size_t row = 0; row < x->rows_each; row++) {
            for (size_t step = 0, plane = 0; step < steps;
                 step++, plane = plane + 1 < x->planes ? plane + 1 : 0) {
                const hs_vu zeros = (b_zero & 0xff) * (taps_in(plane, row, x->height) & HS_ONES);
                hs_vu word = hs_load_words(b + step * width);

                if (row > 0)
                    word = word << 8 | (plane > 0 ? hs_load_words(b + (step - 1) * width) >> 24 : (hs_vu){0});
                HS_UNROLL
                for (int odd = 0; odd <= split; odd++, to += vectors)
                    *to = split ? (hs_vu)((hs_vhalves)hs_alternate_bytes(word, odd, true) -
                                          (hs_vhalves)hs_alternate_bytes(zeros, odd, true))
                                : word;
            }
        }
    }
}

HS_INLINE void store_words(hs_vu *to, const hs_vu *words, const bool split, const int vectors)
{
    HS_UNROLL
    for (int v = 0; v < vectors; v++) {
        to[v] = split ? hs_alternate_bytes(words[v], false, HS_SIGNS_A) : words[v];
        if (split)
            to[vectors + v] = hs_alternate_bytes(words[v], true, HS_SIGNS_A);
    }
}

/* One plane of the words. */
HS_INLINE void interleave_lines(const band *s, const uint8_t *const *given, hs_vu *to, size_t columns,
                                const bool split, const int vectors)
{
    const hs_byte_lines *x = s->x;
    const hs_vu zero = hs_splat_byte(x->zero), flip = hs_splat_byte(x->flip),
                zeros[] = {zero, zero, zero, zero};
    const uint8_t *const lines[] = {given[0], given[1], given[2], given[3]};
    const size_t step = s->parts * (size_t)vectors, span = s->span, channels = x->channels;
    const size_t first = HS_MIN((size_t)HS_MAX(-x->origin, 0), span);
    const size_t end = HS_MIN((size_t)HS_MAX((ptrdiff_t)x->in - x->origin, 0), span);
    size_t pixel = 0;

    for (; pixel < first; pixel++)
        store_words(to + pixel * step, zeros, split, vectors);
    for (size_t at = ((size_t)x->origin + first) * channels + s->column; pixel < end;
         pixel++, at += channels) {
        hs_vu bytes[HS_WORD_BYTES], words[HS_WORD_BYTES];

        HS_UNROLL
        for (int i = 0; i < HS_WORD_BYTES; i++)
            bytes[i] = lines[i] ? hs_load_run(lines[i] + at, columns) ^ flip : zero;
        hs_interleave(bytes, words);
        store_words(to + pixel * step, words, split, vectors);
    }
    for (; pixel < span; pixel++)
        store_words(to + pixel * step, zeros, split, vectors);
}

/* `size` and `parts` are constants for the commonest windows. */
HS_INLINE void sum_row(const band *s, const hs_vu *weights, size_t y_at, size_t size, size_t parts,
                       const bool split, const int vectors)
{
    const size_t pixel_words = parts * (size_t)vectors, pixels = s->x->pixels, channels = s->x->channels;
    const size_t step = s->x->stride * pixel_words, tap_step = s->x->dilation * pixel_words;
    const float scale = s->x->scale, scales[TILE_PIXELS] = {scale, scale, scale, scale};

    for (size_t pixel = 0; pixel < pixels; pixel += TILE_PIXELS) {
        const hs_vu *words[TILE_PIXELS];
        hs_panel_row sums[TILE_PIXELS];

        HS_UNROLL
        for (int i = 0; i < TILE_PIXELS; i++) {
            words[i] = s->words + HS_MIN(pixel + (size_t)i, pixels - 1) * step;
            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[i][v] = s->start[v];
        }
        for (size_t tap = 0; tap < size; tap++) {
            for (size_t part = 0; part < pixel_words; part += (size_t)vectors) {
                HS_UNROLL
                for (int v = 0; v < vectors; v++) {
                    const hs_vu b = weights[tap * pixel_words + part + (size_t)v];

                    HS_UNROLL
                    for (int i = 0; i < TILE_PIXELS; i++)
                        sums[i][v] =
                            multiply(sums[i][v], words[i][tap * tap_step + part + (size_t)v], b, split);
                }
            }
        }
        hs_finish_tile_of_sums(&s->finisher, sums,
                               (hs_summed_rows){.count = HS_MIN(pixels - pixel, TILE_PIXELS),
                                                .at = y_at + pixel * channels,
                                                .stride = channels,
                                                .scales = scales},
                               TILE_PIXELS, vectors, split != HS_DOTS_BYTES);
    }
}

HS_INLINE void convolve_band(const hs_panel_part *part, const hs_byte_lines *x, const bool split,
                             const int vectors)
{
    const size_t halves = split ? 2 : 1, width = (size_t)vectors * HS_LANES;
    const uint8_t *const *lines = x->at;
    band s;

    hs_start_finisher(part, &s.finisher);
    s.x = x;
    s.column = part->column;
    s.span = (x->pixels - 1) * x->stride + (x->size - 1) * x->dilation + 1;
    s.parts = x->planes * halves;
    s.words = x->scratch;
    s.weights = s.words + s.span * s.parts * (size_t)vectors;
    arrange_weights(part, &s, split, vectors);
    for (size_t row = 0; row < x->rows; row++) {
        const size_t y_at = part->y_at + row * x->y_step, turn = row & (x->rows_each - 1);

        for (size_t plane = 0; turn == 0 && plane < x->planes; plane++, lines += HS_WORD_BYTES) {
            hs_vu *to = s.words + plane * halves * (size_t)vectors;

            if (part->columns == width)
                interleave_lines(&s, lines, to, width, split, vectors);
            else
                interleave_lines(&s, lines, to, part->columns, split, vectors);
        }
        sum_row(&s, s.weights + turn * x->size * s.parts * (size_t)vectors, y_at, x->size, s.parts, split,
                vectors);
        hs_activate_rows(part, y_at, x->pixels);
    }
}

#define BANDS(vectors)                                                                                       \
    static void usual_##vectors(const hs_panel_part *part, const hs_byte_lines *x)                           \
    {                                                                                                        \
        convolve_band(part, x, !HS_DOTS_BYTES, vectors);                                                     \
    }                                                                                                        \
    static void split_##vectors(const hs_panel_part *part, const hs_byte_lines *x)                           \
    {                                                                                                        \
        convolve_band(part, x, true, vectors);                                                               \
    }
#define BAND_NAMES(vectors) {usual_##vectors, HS_DOTS_BYTES ? split_##vectors : usual_##vectors},

HS_EACH_WIDTH(BANDS)

void HS_LOOPS(depthwise_bytes)(const hs_panel_part *part, const hs_byte_lines *x)
{
    static void (*const bands[][2])(const hs_panel_part *,
                                    const hs_byte_lines *) = {HS_EACH_WIDTH(BAND_NAMES)};

    bands[hs_vectors_in(part->columns) - 1][part->epilogue->b_zero != NULL](part, x);
}
