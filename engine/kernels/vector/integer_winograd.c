/* integer_winograd.c - Winograd's F(4x4, 3x3) in integers, with no rounding.
 *
 * The filters' transform leaves out its fractions, so that patches and filters both fit in 16 bits. The last
 * transform puts them back, times 24 in each direction. Its sums wrap, but multiplying by the inverse of 9
 * and shifting out the power of two gives the true sum, provided that fits in 26 bits. Deep layers are
 * therefore summed in slices. */
#include "engine/kernels/vector/requantize.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    TILE = HS_WINOGRAD_TILE,
    VECTORS = HS_PATCH_PANEL_VECTORS,
    CHUNK_STEPS = HS_CHUNK_CHANNELS / HS_WORD_BYTES, /* each becomes two words of halves */
    POINT_VECTORS = CHUNK_STEPS * 2 * VECTORS,       /* of one point of a chunk's filters */
    TILE_VECTORS = HS_WINOGRAD_POINTS * VECTORS,     /* of one tile's products */
    MIDDLE = 128,                                    /* is taken from each pixel, which halves the sums */
};

#define INVERSE_OF_9 0x38e38e39u

#if HS_REGISTERS == 32
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#else
#define EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6)
#endif

typedef hs_vunsigned_halves halves;

/* Patches */

HS_INLINE void transform_pixels(const halves *x, halves *out)
{
    const halves even = x[4] - x[2], odd = x[3] - x[1], near = x[4] - x[2] * 4, far = x[3] - x[1] * 4;

    out[0] = (x[0] - x[2]) * 4 + even;
    out[1] = near + far;
    out[2] = near - far;
    out[3] = even + odd + odd;
    out[4] = even - odd - odd;
    out[5] = x[5] - x[3] - odd * 4;
}

HS_INLINE void transform_channels(const hs_byte_patch *patch, size_t first, size_t count)
{
    const size_t stride = patch->point_words, chunks = hs_divide_up(patch->depth, HS_CHUNK_CHANNELS);
    /* Channels past the last are to count for nothing. */
    const hs_vu flip = (hs_splat_byte(patch->flip ^ MIDDLE) & (hs_vu)(hs_byte_numbers() < (uint8_t)count)) ^
                       hs_splat_byte(MIDDLE);
    uint32_t *out =
        patch->out + first / HS_CHUNK_CHANNELS * PATCH * stride + first % HS_CHUNK_CHANNELS / HS_WORD_BYTES;
    halves columns[2][PATCH][PATCH];

    for (int j = 0; j < PATCH; j++) {
        halves x[2][PATCH];

        HS_UNROLL
        for (int i = 0; i < PATCH; i++) {
            const hs_vu bytes = hs_load_run(patch->pixels[i * PATCH + j] + first, count) ^ flip;

            x[0][i] = (halves)hs_alternate_bytes(bytes, false, false);
            x[1][i] = (halves)hs_alternate_bytes(bytes, true, false);
        }
        transform_pixels(x[0], columns[0][j]);
        transform_pixels(x[1], columns[1][j]);
    }
    for (int i = 0; i < PATCH; i++, out += chunks * PATCH * stride) {
        HS_UNROLL
        for (int odd = 0; odd < 2; odd++) {
            halves x[PATCH], points[PATCH];

            HS_UNROLL
            for (int j = 0; j < PATCH; j++)
                x[j] = columns[odd][j][i];
            transform_pixels(x, points);
            /* A constant patch has only this point. */
            if (i == 1)
                points[1] -= HS_WINOGRAD_POINTS * MIDDLE;
            HS_UNROLL
            for (int j = 0; j < PATCH; j++)
                hs_store_words(out + (size_t)j * stride + odd * CHUNK_STEPS, (hs_vu)points[j]);
        }
    }
}

void HS_LOOPS(transform_byte_patch)(const hs_byte_patch *patch)
{
    size_t first = 0;

    for (; first + HS_BYTE_LANES <= patch->depth; first += HS_BYTE_LANES)
        transform_channels(patch, first, HS_BYTE_LANES);
    if (first < patch->depth)
        transform_channels(patch, first, patch->depth - first);
}

/* Filters */

HS_INLINE halves filter_point(const halves *taps, const int point)
{
    const halves ends = point < 3 ? taps[0] + taps[2] : taps[0] + taps[2] * 4;
    const halves middle = point < 3 ? taps[1] : taps[1] + taps[1];

    return point == 0 ? taps[0] : point == PATCH - 1 ? taps[2] : point % 2 ? ends + middle : ends - middle;
}

typedef struct panel {
    hs_finisher finisher;
    hs_vu sums[VECTORS]; /* of each filter, less its zero point */
    halves zeros[VECTORS];
    const hs_panel_part *part;
    const hs_byte_tiles *tiles;
    size_t width, steps; /* of one tap */
    hs_vu *filters;      /* [PATCH][POINT_VECTORS]: one row of points, for a chunk */
    hs_vu *products;     /* [tiles][TILE_VECTORS] */
    hs_vu *partial;      /* [tiles][TILE][TILE][VECTORS]: the sums of the earlier slices */
    uintptr_t prefetch;  /* the next panel */
    size_t prefetch_step;
} panel;

HS_INLINE void transform_filter_row(const panel *p, size_t first, size_t steps, const int row)
{
    /* What the transform makes of a column of ones. */
    static const uint16_t gains[PATCH] = {1, 3, 1, 7, 3, 1};
    const size_t width = p->width, tap_words = p->steps * width;

    for (size_t v = 0; v < VECTORS; v++) {
        const halves zero = p->zeros[v] * gains[row];
        const uint32_t *b = p->part->b + first * width + v * (width - HS_LANES);
        hs_vu *out = p->filters + v;

        for (size_t step = 0; step < steps; step++, b += width, out += 2 * VECTORS) {
            halves across[2][3];

            HS_UNROLL
            for (size_t j = 0; j < 3; j++) {
                HS_UNROLL
                for (int odd = 0; odd < 2; odd++) {
                    halves down[3];

                    HS_UNROLL
                    for (size_t i = 0; i < 3; i++)
                        down[i] =
                            (halves)hs_alternate_bytes(hs_load_words(b + (i * 3 + j) * tap_words), odd, true);
                    across[odd][j] = filter_point(down, row) - zero;
                }
            }
            HS_UNROLL
            for (int j = 0; j < PATCH; j++) {
                out[j * POINT_VECTORS] = (hs_vu)filter_point(across[0], j);
                out[j * POINT_VECTORS + VECTORS] = (hs_vu)filter_point(across[1], j);
            }
        }
    }
}

static void transform_filters(const panel *p, size_t first, size_t steps, int row)
{
    HS_UNROLL
    for (int each = 0; each < PATCH; each++)
        if (row == each)
            transform_filter_row(p, first, steps, each);
}

/* Products */

/* One point of a few tiles, over a chunk. */
typedef struct product {
    const uint32_t *patches;
    const hs_vu *filters;
    hs_vu *out;
    size_t steps;
    bool resumes;
} product;

HS_INLINE void multiply_tiles(panel *p, const product *work, const int count)
{
    const uint32_t *a = work->patches;
    const size_t prefetch_step = p->prefetch_step;
    hs_vu *const out = work->out;
    uintptr_t prefetch = p->prefetch;
    hs_vu sums[HS_MOST_INTEGER_ROWS][VECTORS];

    HS_UNROLL
    for (int tile = 0; tile < count; tile++)
        sums[tile][0] = sums[tile][1] = (hs_vu){0};
    for (const hs_vu *b = work->filters, *end = b + work->steps * 2 * VECTORS; b < end; a++) {
        HS_UNROLL
        for (int odd = 0; odd < 2; odd++, b += VECTORS) {
            hs_vu left = b[0], right = b[1];

            HS_KEEP_IN_REGISTER(left);
            HS_KEEP_IN_REGISTER(right);
            HS_UNROLL
            for (int tile = 0; tile < count; tile++) {
                const hs_vu pair = hs_splat_word(a[(tile * 2 + odd) * CHUNK_STEPS]);

                sums[tile][0] = hs_dot_halves(sums[tile][0], pair, left);
                sums[tile][1] = hs_dot_halves(sums[tile][1], pair, right);
            }
        }
        hs_prefetch_far(prefetch += prefetch_step);
    }
    p->prefetch = prefetch;
    if (work->resumes) {
        HS_UNROLL
        for (int tile = 0; tile < count; tile++) {
            sums[tile][0] += out[tile * TILE_VECTORS];
            sums[tile][1] += out[tile * TILE_VECTORS + 1];
        }
    }
    HS_UNROLL
    for (int tile = 0; tile < count; tile++) {
        out[tile * TILE_VECTORS] = sums[tile][0];
        out[tile * TILE_VECTORS + 1] = sums[tile][1];
    }
}

#define MULTIPLY(count)                                                                                      \
    static void multiply_##count(panel *p, const product *work)                                              \
    {                                                                                                        \
        multiply_tiles(p, work, count);                                                                      \
    }
#define MULTIPLY_NAME(count) multiply_##count,

EACH_HEIGHT(MULTIPLY)

static void (*const multipliers[])(panel *, const product *) = {EACH_HEIGHT(MULTIPLY_NAME)};

/* The transformed filters of one row of points stay in the first level cache while all tiles use them. */
static void multiply_slice(panel *p, size_t begin, size_t end)
{
    const hs_byte_tiles *tiles = p->tiles;
    const size_t chunks = hs_divide_up(p->steps, CHUNK_STEPS);
    const size_t groups = hs_divide_up(tiles->count, HS_COUNT_OF(multipliers));
    const size_t height = tiles->count / groups, taller = tiles->count % groups;

    for (size_t row = 0; row < PATCH; row++) {
        for (size_t first = begin; first < end; first += CHUNK_STEPS) {
            product work = {.steps = HS_MIN(end - first, CHUNK_STEPS), .resumes = first > begin};

            transform_filters(p, first, work.steps, (int)row);
            for (size_t j = 0; j < PATCH; j++) {
                work.patches =
                    tiles->patches + ((row * chunks + first / CHUNK_STEPS) * PATCH + j) * tiles->point_words;
                work.filters = p->filters + j * POINT_VECTORS;
                work.out = p->products + (row * PATCH + j) * VECTORS;
                for (size_t group = 0; group < groups; group++) {
                    const size_t count = height + (group < taller);

                    multipliers[count - 1](p, &work);
                    work.patches += count * 2 * CHUNK_STEPS;
                    work.out += count * TILE_VECTORS;
                }
            }
        }
    }
}

/* Results */

/* The four are too large by 3, and by 2 to these powers. */
static const int surplus_bits[TILE] = {3, 2, 1, 1};

HS_INLINE void transform_products(const hs_vu *m, size_t stride, hs_vu *out)
{
    const hs_vu sum = m[stride] + m[2 * stride], difference = m[stride] - m[2 * stride];
    const hs_vu far_sum = m[3 * stride] + m[4 * stride], far_difference = m[3 * stride] - m[4 * stride];

    out[0] = (m[0] * 3 - sum - sum) * 2 + far_sum;
    out[1] = far_difference - difference - difference;
    out[2] = far_sum - sum;
    out[3] = (m[5 * stride] * 3 + far_difference) * 2 - difference;
}

static void finish_tile(const panel *p, size_t index, bool is_first, bool is_last)
{
    const hs_byte_tile *tile = &p->tiles->list[index];
    const float scales[TILE] = {tile->scale, tile->scale, tile->scale, tile->scale};
    const hs_vu start[] = {p->sums[0] * (MIDDLE - tile->zero), p->sums[1] * (MIDDLE - tile->zero)};
    hs_vu columns[PATCH * VECTORS][TILE], *partial = p->partial + index * TILE * TILE * VECTORS;

    for (size_t j = 0; j < PATCH * VECTORS; j++)
        transform_products(p->products + index * TILE_VECTORS + j, PATCH * VECTORS, columns[j]);
    for (size_t i = 0; i < tile->rows; i++, partial += TILE * VECTORS) {
        const hs_summed_rows to = {.count = tile->columns,
                                   .at = p->part->y_at + tile->y_at + i * p->tiles->y_step,
                                   .stride = p->part->epilogue->y_stride,
                                   .scales = scales};
        const uint32_t inverse = INVERSE_OF_9 << (surplus_bits[0] - surplus_bits[i]);
        hs_panel_row sums[TILE];

        HS_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            hs_vu row[TILE];

            transform_products(&columns[v][i], TILE * VECTORS, row);
            HS_UNROLL
            for (int j = 0; j < TILE; j++)
                sums[j][v] = (hs_vu)((hs_vi)(row[j] * inverse) >> (surplus_bits[0] + surplus_bits[j])) +
                             (is_first ? start[v] : partial[j * VECTORS + v]);
        }
        if (!is_last) {
            HS_UNROLL
            for (int j = 0; j < TILE * VECTORS; j++)
                partial[j] = sums[j / VECTORS][j % VECTORS];
        } else if (p->width == HS_LANES) {
            HS_LOOPS(finish_rows)
            (&p->finisher, (hs_vu[]){sums[0][0], sums[1][0], sums[2][0], sums[3][0]}, &to);
        } else {
            hs_finish_tile_of_sums(&p->finisher, sums, to, TILE, VECTORS, true);
        }
        if (is_last)
            hs_activate_rows(p->part, to.at, to.count);
    }
}

void HS_LOOPS(convolve_byte_tiles)(const hs_panel_part *part, const hs_byte_tiles *tiles)
{
    const int vectors = (int)hs_vectors_in(part->columns);
    /* 9 * 128 times 192 * 128, or times 64 * 255, is below 2^25. */
    const size_t slice = (part->epilogue->b_zero ? 1 : 3) * (size_t)CHUNK_STEPS;
    panel p = {.part = part,
               .tiles = tiles,
               .width = (size_t)vectors * HS_LANES,
               .steps = hs_words_in(tiles->depth),
               .filters = tiles->scratch};
    const uint32_t *sums = part->b + 9 * p.steps * p.width;

    hs_start_finisher(part, &p.finisher);
    for (int v = 0; v < vectors; v++) {
        const hs_vu zero = hs_load_b_zero(part, v, hs_lanes_in(part->columns, v, vectors));

        p.zeros[v] = (halves)((zero & 0xffff) * 0x10001);
        p.sums[v] = hs_load_words(sums + v * HS_LANES) - zero * (uint32_t)(9 * tiles->depth);
    }
    p.products = p.filters + PATCH * POINT_VECTORS;
    p.partial = p.products + tiles->count * TILE_VECTORS;
    p.prefetch = (uintptr_t)sums;
    p.prefetch_step = hs_divide_up(p.width, hs_divide_up(tiles->count, HS_COUNT_OF(multipliers)));
    for (size_t first = 0; first < p.steps; first += slice) {
        multiply_slice(&p, first, HS_MIN(first + slice, p.steps));
        for (size_t i = 0; i < tiles->count; i++)
            finish_tile(&p, i, first == 0, first + slice >= p.steps);
    }
}
