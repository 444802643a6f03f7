/* integer.c - products of 8-bit integers, summed exactly in 32 bits. */
#include <assert.h>

#include "engine/kernels/vector/requantize.h"

#if defined(__AVX2__) && !HS_DOTS_BYTES
#define HAS_EXCEPTIONS true
#else
#define HAS_EXCEPTIONS false
#endif

/* The sums, a step or two of the panel, a word of A and any products on their way must all fit in registers.
 */
#if HS_DOTS_BYTES && (!defined(HS_NEON) || defined(__ARM_FEATURE_DOTPROD))
#define TILE_ROWS(vectors) ((vectors) == HS_PANEL_VECTORS ? 6 : 8)
#else
#define TILE_ROWS(vectors) ((vectors) == 1 ? 8 : 4)
#endif

/* Packing */

static void flip(size_t count, const uint8_t *from, uint8_t bits, uint8_t *to)
{
    const hs_vu flips = hs_splat_byte(bits);

    for (; count >= HS_BYTE_LANES; count -= HS_BYTE_LANES, from += HS_BYTE_LANES, to += HS_BYTE_LANES)
        hs_store_run(to, HS_BYTE_LANES, hs_load_run(from, HS_BYTE_LANES) ^ flips);
    if (count > 0)
        hs_store_run(to, count, hs_load_run(from, count) ^ flips);
}

/* One step, of the `count` terms that start at `terms`. */
HS_INLINE void pack_step(const hs_plain_panel *plain, const uint8_t *const *terms, size_t count,
                         size_t vectors, uint32_t *out)
{
    if (plain->column_stride == 1) {
        hs_vu rows[HS_WORD_BYTES], words[HS_WORD_BYTES];

        HS_UNROLL
        for (size_t i = 0; i < HS_WORD_BYTES; i++)
            rows[i] =
                i < count ? hs_load_run(terms[i], plain->columns) ^ hs_splat_byte(plain->flip) : (hs_vu){0};
        hs_interleave(rows, words);
        for (size_t v = 0; v < vectors; v++)
            hs_store_words(out + v * HS_LANES, words[v]);
    } else if (count == HS_WORD_BYTES && terms[3] == terms[0] + 3 && terms[1] == terms[0] + 1) {
        for (size_t column = 0; column < plain->columns; column++)
            out[column] = *(const hs_any_word *)(terms[0] + column * plain->column_stride) ^
                          plain->flip * (uint32_t)HS_ONES;
    } else {
        for (size_t column = 0; column < plain->columns; column++) {
            uint8_t bytes[HS_WORD_BYTES];

            HS_UNROLL
            for (size_t i = 0; i < HS_WORD_BYTES; i++)
                bytes[i] = i < count ? terms[i][column * plain->column_stride] ^ plain->flip : 0;
            memcpy(out + column, bytes, sizeof bytes);
        }
    }
    for (size_t column = plain->columns; column < vectors * HS_LANES; column++)
        out[column] = 0;
}

static void pack(const hs_plain_panel *given, uint32_t *out)
{
    const hs_plain_panel plain = *given;
    const size_t vectors = hs_vectors_in(plain.columns), width = vectors * HS_LANES;
    const size_t steps = plain.segments * hs_words_in(plain.length);
    size_t tap = 0, channel = 0;

    for (size_t step = 0, left = plain.length; step < steps; step++) {
        const size_t count = HS_MIN(left, HS_WORD_BYTES);
        const uint8_t *terms[HS_WORD_BYTES] = {0};

        for (size_t i = 0; i < count; i++) {
            terms[i] = plain.data + tap * plain.tap_stride + channel * plain.depth_stride;
            channel = channel + 1 == plain.depth ? 0 : channel + 1;
            tap += channel == 0;
        }
        pack_step(&plain, terms, count, vectors, out + step * width);
        left = left > count ? left - count : plain.length;
    }
    for (size_t column = 0; column < width; column += HS_LANES) {
        hs_vu sums = {0};

        for (size_t step = 0; step < steps; step++)
            sums = hs_dot(sums, hs_splat_word(HS_ONES), hs_load_words(out + step * width + column));
        hs_store_words(out + steps * width + column, sums);
    }
}

static void sum_rows(const hs_byte_rows *a, uint32_t *out)
{
    for (size_t row = 0; row < a->count; row++) {
        hs_vu sums = {0};
        uint32_t sum = 0;

        for (size_t i = 0; i < a->segments; i++)
            for (size_t at = 0; at < a->length; at += HS_BYTE_LANES)
                sums = hs_dot(
                    sums, hs_load_run(a->at[row] + a->offsets[i] + at, HS_MIN(a->length - at, HS_BYTE_LANES)),
                    hs_splat_word(HS_ONES));
        for (int lane = 0; lane < HS_LANES; lane++)
            sum += sums[lane];
        out[row] = sum;
    }
}

/* Finishing */

HS_INLINE void finish_rows_of(const hs_finisher *f, const hs_result_kind kind, const hs_vu *sums,
                              const hs_summed_rows *rows, const int vectors)
{
    for (size_t row = 0; row < rows->count; row++)
        hs_finish_row(f, kind, sums + row * (size_t)vectors, rows->at + row * rows->stride,
                      rows->scales ? rows->scales[row] : 1, vectors, f->columns);
}

#define FINISH_ROWS(vectors)                                                                                 \
    case vectors:                                                                                            \
        if (finisher->kind == HS_GIVES_BYTES)                                                                \
            finish_rows_of(finisher, HS_GIVES_BYTES, sums, rows, vectors);                                   \
        else                                                                                                 \
            finish_rows_of(finisher, finisher->kind, sums, rows, vectors);                                   \
        break;

void HS_LOOPS(finish_rows)(const hs_finisher *finisher, const hs_vu *sums, const hs_summed_rows *rows)
{
    switch (hs_vectors_in(finisher->columns)) {
        HS_EACH_WIDTH(FINISH_ROWS)
    default:
        break;
    }
}

/* Products */

/* A block of rows by a panel. */
typedef struct strip {
    hs_finisher finisher;
    /* The sum of (a - a_zero)(b - b_zero) is that of ab, less b_zero times that of a, less a_zero times that
     * of (b - b_zero). These are what a_zero and the sum of a are multiplied by; and the first product. */
    hs_panel_row by_zero, by_sum, start;
    const hs_panel_part *part;
    const hs_byte_rows *a;
    const hs_exceptions *exceptions;
    size_t run_bytes;
    /* The next panel is fetched towards the cache meanwhile, by so many bytes for each step of a tile. */
    uintptr_t prefetch;
    size_t prefetch_step;
} strip;

HS_INLINE hs_vu word_at(const uint8_t *from)
{
    return hs_splat_word(*(const hs_any_word *)from);
}

#if HAS_EXCEPTIONS
HS_INLINE hs_vu short_products(hs_vu a, hs_vu b)
{
    return HS_RAW(maddubs_epi16, a, b);
}

HS_INLINE hs_vu add_halves(hs_vu sum, hs_vu halves)
{
    return hs_dot_halves(sum, halves, hs_splat_word(0x10001));
}

HS_INLINE void add_exceptions(const strip *s, const uint8_t *const *a, hs_panel_row *sums, const int rows,
                              const int vectors)
{
    const hs_exception *each = s->exceptions->list;

    HS_UNROLL
    for (int v = 0; v < vectors; v++) {
        for (; each < s->exceptions->list + s->exceptions->ends[v]; each++) {
            const hs_vu b = (hs_vu)(hs_byte_numbers() == each->byte) & hs_splat_byte((uint8_t)each->weight);
            const size_t at = s->a->step_offsets[each->step];

            HS_UNROLL
            for (int row = 0; row < rows; row++)
                sums[row][v] = add_halves(sums[row][v], short_products(word_at(a[row] + at), b));
        }
    }
}
#endif

/* One step, or two if four terms are safe. */
HS_INLINE void add_step(const uint8_t *const *a, size_t at, const uint32_t *b, hs_panel_row *sums,
                        const int safe_terms, const int rows, const int vectors)
{
    const int loads = (safe_terms == 4 ? 2 : 1) * vectors;
    hs_vu panel[2 * HS_PANEL_VECTORS];

    HS_UNROLL
    for (int v = 0; v < loads; v++) {
        panel[v] = hs_load_words(b + v * HS_LANES);
        HS_KEEP_IN_REGISTER(panel[v]);
    }
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        const hs_vu word = word_at(a[row] + at);

        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
#if HAS_EXCEPTIONS
            hs_vhalves halves = (hs_vhalves)short_products(word, panel[v]);

            if (safe_terms == 4)
                halves +=
                    (hs_vhalves)short_products(word_at(a[row] + at + HS_WORD_BYTES), panel[vectors + v]);
            if (safe_terms > 0) {
                sums[row][v] = add_halves(sums[row][v], (hs_vu)halves);
                continue;
            }
#endif
            sums[row][v] = hs_dot(sums[row][v], word, panel[v]);
        }
    }
}

HS_INLINE void add_segments(strip *s, const uint8_t *const *a, hs_panel_row *sums, const int safe_terms,
                            const int rows, const int vectors)
{
    const size_t width = (size_t)vectors * HS_LANES, prefetch_step = s->prefetch_step;
    const uint32_t *b = s->part->b;
    uintptr_t prefetch = s->prefetch;

    for (const size_t *offset = s->a->offsets; offset < s->a->offsets + s->a->segments; offset++) {
        const size_t end = *offset + s->run_bytes;
        size_t at = *offset;

        for (; safe_terms == 4 && at + HS_WORD_BYTES < end; at += 2 * sizeof *b, b += 2 * width) {
            add_step(a, at, b, sums, 4, rows, vectors);
            hs_prefetch_far(prefetch += 2 * prefetch_step);
        }
        for (; at < end; at += sizeof *b, b += width) {
            add_step(a, at, b, sums, HS_MIN(safe_terms, 2), rows, vectors);
            hs_prefetch_far(prefetch += prefetch_step);
        }
    }
    s->prefetch = prefetch;
}

/* It stores `count` rows from `first` on, and computes `rows`. */
HS_INLINE void multiply_tile(strip *s, size_t first, size_t count, const int rows, const int vectors)
{
    const hs_byte_rows *block = s->a;
    const size_t y_stride = s->part->epilogue->y_stride;
    const uint8_t *a[HS_MOST_INTEGER_ROWS];
    hs_panel_row sums[HS_MOST_INTEGER_ROWS];

    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        a[row] = block->at[first + (size_t)row];
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = s->start[v];
    }
    if (block->zeros) {
        HS_UNROLL
        for (int row = 0; row < rows; row++) {
            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] = s->by_zero[v] * block->zeros[first + (size_t)row];
        }
    }
    if (block->sums) {
        HS_UNROLL
        for (int row = 0; row < rows; row++) {
            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] += s->by_sum[v] * block->sums[first + (size_t)row];
        }
    }
#if HAS_EXCEPTIONS
    add_exceptions(s, a, sums, rows, vectors);
    if (s->exceptions->safe_terms == 4)
        add_segments(s, a, sums, 4, rows, vectors);
    else if (s->exceptions->safe_terms == 2)
        add_segments(s, a, sums, 2, rows, vectors);
    else
#endif
        add_segments(s, a, sums, 0, rows, vectors);
    hs_finish_tile_of_sums(&s->finisher, sums,
                           (hs_summed_rows){.count = count,
                                            .at = s->part->y_at + first * y_stride,
                                            .stride = y_stride,
                                            .scales = block->scales ? block->scales + first : NULL},
                           rows, vectors, rows == TILE_ROWS(vectors));
}

typedef void tile_fn(strip *s, size_t first, size_t count);

/* A function for each size, so that each gets its own registers. */
#define TILE(name, rows, vectors)                                                                            \
    static void name##_##vectors(strip *s, size_t first, size_t count)                                       \
    {                                                                                                        \
        multiply_tile(s, first, count, rows, vectors);                                                       \
    }
#define TILES(vectors)                                                                                       \
    TILE(one_row, 1, vectors)                                                                                \
    TILE(two_rows, 2, vectors) TILE(four_rows, 4, vectors) TILE(all_rows, TILE_ROWS(vectors), vectors)
#define TILE_NAMES(vectors)                                                                                  \
    {one_row_##vectors, two_rows_##vectors,                                                                  \
     TILE_ROWS(vectors) == 4 ? all_rows_##vectors : four_rows_##vectors, all_rows_##vectors},

HS_EACH_WIDTH(TILES)

static void multiply(const hs_panel_part *part, const hs_byte_rows *a)
{
    static tile_fn *const tiles[][4] = {HS_EACH_WIDTH(TILE_NAMES)};
    const int vectors = (int)hs_vectors_in(part->columns);
    const size_t width = (size_t)vectors * HS_LANES, height = TILE_ROWS(vectors),
                 run = hs_words_in(a->length);
    const uint32_t *column_sums = part->b + a->segments * run * width;
    strip s;

    assert(vectors > 0 && vectors <= HS_PANEL_VECTORS);
    hs_start_finisher(part, &s.finisher);
    for (int v = 0; v < vectors; v++) {
        const hs_vu b_zero = hs_load_b_zero(part, v, hs_lanes_in(part->columns, v, vectors));

        s.by_zero[v] =
            b_zero * (uint32_t)(a->segments * a->length) - hs_load_words(column_sums + v * HS_LANES);
        s.by_sum[v] = -b_zero;
        s.start[v] = s.by_zero[v] * a->zero;
    }
    s.part = part;
    s.a = a;
    s.exceptions = (const hs_exceptions *)(column_sums + width);
    s.run_bytes = run * HS_WORD_BYTES;
    s.prefetch = (uintptr_t)s.exceptions;
    s.prefetch_step = HS_MIN(hs_divide_up(width * HS_WORD_BYTES * height, a->count), HS_CACHE_LINE);
    for (size_t row = 0; row < a->count; row += height) {
        const size_t count = HS_MIN(a->count - row, height);

        tiles[vectors - 1][count > 4 ? 3 : count > 2 ? 2 : count > 1](&s, row, count);
        hs_activate_rows(part, part->y_at + row * part->epilogue->y_stride, count);
    }
}

/* Scales for groups of terms */

/* The panel's own sums know nothing of the groups, so a row of ones goes with the others. The integer sums
 * fill the registers, so the floats are summed in memory. */
HS_INLINE void add_groups(const hs_panel_part *part, const hs_byte_rows *a, size_t groups, size_t first,
                          hs_vf (*totals)[HS_PANEL_VECTORS], const int rows, const int vectors)
{
    const size_t length = a->length / groups, stride = part->epilogue->y_stride;
    const float *scales = part->epilogue->scale + part->column;
    const uint32_t *b = part->b;

    for (size_t group = 0; group < groups; group++) {
        hs_panel_row sums[HS_MOST_INTEGER_ROWS] = {0}, weights = {0};

        for (size_t at = group * length; at < (group + 1) * length;
             at += sizeof *b, b += vectors * HS_LANES) {
            add_step(a->at + first, at, b, sums, 0, rows, vectors);
            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                weights[v] = hs_dot(weights[v], hs_splat_word(HS_ONES), hs_load_words(b + v * HS_LANES));
        }
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const hs_vf scale =
                hs_load_first(scales + group * stride + v * HS_LANES, hs_lanes_in(part->columns, v, vectors));

            /* The groups' scales are too far apart for the CPU to foresee. */
            __builtin_prefetch(scales + HS_MIN(group + 4, groups - 1) * stride + v * HS_LANES);
            HS_UNROLL
            for (int row = 0; row < rows; row++)
                totals[row][v] =
                    hs_fma(hs_to_floats(sums[row][v] - weights[v] * a->zeros[first + (size_t)row]), scale,
                           totals[row][v]);
        }
    }
}

enum {
    GROUPED_ROWS = TILE_ROWS(HS_PANEL_VECTORS) - 1
};

#define ADD_GROUPS(width)                                                                                    \
    if (vectors == (width) && count == 1)                                                                    \
        add_groups(part, a, groups, first, totals, 1, width);                                                \
    else if (vectors == (width))                                                                             \
        add_groups(part, a, groups, first, totals, GROUPED_ROWS, width);

static void multiply_groups(const hs_panel_part *part, const hs_byte_rows *a, size_t groups)
{
    const int vectors = (int)hs_vectors_in(part->columns);
    const size_t stride = part->epilogue->y_stride;
    hs_finisher f;

    hs_start_finisher(part, &f);
    for (size_t first = 0; first < a->count; first += GROUPED_ROWS) {
        const size_t count = HS_MIN(a->count - first, GROUPED_ROWS), at = part->y_at + first * stride;
        hs_vf totals[GROUPED_ROWS][HS_PANEL_VECTORS] = {0};

        HS_EACH_WIDTH(ADD_GROUPS)
        for (size_t row = 0; row < count; row++)
            for (int v = 0; v < vectors; v++)
                hs_finish_floats(&f, hs_fma(totals[row][v], hs_splat(a->scales[first + row]), f.bias[v]),
                                 at + row * stride + (size_t)v * HS_LANES,
                                 hs_lanes_in(part->columns, v, vectors));
        hs_activate_rows(part, at, count);
    }
}

const hs_integer_loops HS_LOOPS(integer) = {.lanes = HS_LANES,
                                            .panel_vectors = HS_PANEL_VECTORS,
                                            .signs_a = HS_SIGNS_A,
                                            .has_exceptions = HAS_EXCEPTIONS,
                                            .pack = pack,
                                            .flip = flip,
                                            .sum_rows = sum_rows,
                                            .multiply = multiply,
                                            .multiply_groups = multiply_groups,
#ifndef __ARM_FEATURE_DOTPROD
                                            .transform_patch = HS_LOOPS(transform_byte_patch),
                                            .convolve_tiles = HS_LOOPS(convolve_byte_tiles),
#endif
                                            .depthwise = HS_LOOPS(depthwise_bytes)};
