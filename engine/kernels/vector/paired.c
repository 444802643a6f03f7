/* paired.c - a matrix product by Winograd's inner-product method. It is built only for AVX-512. */
#include "engine/base/block.h"
#include "engine/kernels/paired_isa.h"
#include "engine/kernels/vector/simd.h"

#define UNROLL_ROWS _Pragma("GCC unroll 10")
/* Otherwise the compiler would load ahead, and spill sums to make room. */
#define KEEP_IN_ORDER(vector) __asm__ volatile("" : "+v"(vector))

_Static_assert(HS_PAIRED_PART % HS_LANES == 0, "a part is stored in whole vectors");

/* Columns */

/* For `lanes` columns. It gives the sums of their squares. */
HS_INLINE bool look_learned(size_t depth, size_t lanes, size_t width, const float *b, hs_vf *out_squares)
{
    const int32_t fraction = (1 << 23) - 1;
    hs_vf squares = {0}, least = {0}, most = {0};
    hs_vi substantial = {0}, is_fine = {0}, any_digits = {0}, all_digits = ~(hs_vi){0};

    for (const float *row = b; row < b + depth * width; row += width) {
        const hs_vf x = hs_load_all(row);

        squares = hs_fma(x, x, squares);
        least = hs_min(x, least);
        most = hs_max(x, most);
    }

    const hs_vf small = hs_sqrt(squares / (float)depth) / 64;

    for (const float *row = b; row < b + depth * width; row += width) {
        const hs_vf x = hs_load_all(row);
        const hs_vi counts = hs_abs(x) > small;

        substantial -= counts;
        is_fine |= (hs_vi)_mm512_reduce_ps(x, 8 << 4 | _MM_FROUND_TO_ZERO); /* its part below 1/256 */
        any_digits |= (hs_vi)x & counts;
        all_digits &= (hs_vi)x | ~counts;
    }

    const hs_vi is_learned = (least < -small) & (most > small) & (substantial > (int32_t)(depth / 2)) &
                             ((is_fine & INT32_MAX) != 0) & (((any_digits ^ all_digits) & fraction) != 0);

    *out_squares = squares;
    return _mm512_movepi32_mask((__m512i)(hs_first_lanes(lanes) & ~is_learned)) == 0;
}

static bool measure_panel(size_t depth, size_t columns, const float *b, hs_column_powers *out)
{
    *out = (hs_column_powers){.least = INFINITY};
    for (size_t at = 0; at < columns; at += HS_LANES) {
        const size_t lanes = HS_MIN(columns - at, HS_LANES);
        hs_vf squares;

        if (!look_learned(depth, lanes, hs_round_up(columns, HS_LANES), b + at, &squares))
            return false;
        for (size_t lane = 0; lane < lanes; lane++)
            out->least = HS_MIN(out->least, squares[lane]);
        out->most = HS_MAX(out->most, hs_max_lanes(squares));
        out->total += hs_sum_lanes(squares);
    }
    return true;
}

static void summarise(const hs_paired_slice *slice, size_t columns, const float *b)
{
    const size_t width = hs_round_up(columns, HS_LANES), apart = slice->length / 3 * width;

    for (size_t at = 0; at < width; at += HS_LANES) {
        hs_vf sum = {0}, squares = {0};

        for (const float *row = b + at; row < b + apart; row += width) {
            const hs_vf product = hs_load_all(row) * hs_load_all(row + apart);

            sum += product;
            squares = hs_fma(product, product, squares);
        }
        hs_store_all(slice->surpluses + at, sum);
        *slice->pair_power += hs_sum_lanes(hs_fma(sum, sum, squares));
    }
    for (size_t k = 0; k < slice->length; k++, b += width) {
        hs_vf squares = {0};

        for (size_t at = 0; at < width; at += HS_LANES)
            squares = hs_fma(hs_load_all(b + at), hs_load_all(b + at), squares);
        slice->powers[k] += hs_sum_lanes(squares);
    }
}

/* Rows */

HS_INLINE int32_t bits_of(float x)
{
    return ((hs_vi)hs_splat(x))[0];
}

HS_INLINE float power_of_two(int32_t exponent)
{
    return ((hs_vf)((hs_vi){0} + ((exponent + 127) << 23)))[0];
}

typedef struct row_sums {
    hs_vf terms[3], pairs, pair_squares;
} row_sums;

HS_INLINE void measure_thirds(const float *a, const float *powers, size_t third, size_t lanes, row_sums *sums)
{
    hs_vf x[3];

    HS_UNROLL
    for (size_t part = 0; part < 3; part++) {
        x[part] = hs_load_first(a + part * third, lanes);
        sums->terms[part] =
            hs_fma(x[part] * x[part], hs_load_first(powers + part * third, lanes), sums->terms[part]);
    }
    sums->pairs += x[0] * x[1];
    sums->pair_squares = hs_fma(x[0] * x[1], x[0] * x[1], sums->pair_squares);
}

HS_INLINE void copy_row(size_t length, const float *a, uintptr_t later, float scale, hs_paired_row *out)
{
    const size_t third = length / 3;

    HS_EACH_VECTOR(
        third, HS_UNROLL for (size_t part = 0; part < 3; part++) {
            hs_prefetch_far(later + (3 * at + part * HS_LANES) * sizeof *a);
            hs_store_all(out->parts[part] + at, hs_load_first(a + part * third + at, n) * scale);
        });
    for (size_t k = 3 * third; k < length; k++)
        out->parts[2][k - 2 * third] = a[k] * scale;
}

/* With the best scale, the squares of the terms that the method adds to a sum come to twice the root of
 * row_power * pair_power. Those of an ordinary sum's terms come to `ordinary`. */
static bool scale_row(const hs_paired_slice *slice, const float *a, uintptr_t later, hs_paired_row *paired,
                      hs_paired_row *plain)
{
    const double most_added = 16; /* so the expected rounding error grows at most sixfold */
    const size_t length = slice->length, third = length / 3;
    const float *powers = slice->powers, pair_power = *slice->pair_power;
    row_sums sums = {0};

    HS_EACH_VECTOR(third, measure_thirds(a + at, powers + at, third, n, &sums));

    const float surplus = hs_sum_lanes(sums.pairs);
    const float row_power = hs_sum_lanes(sums.pair_squares) + surplus * surplus;
    const double ordinary = hs_sum_lanes(sums.terms[0] + sums.terms[1] + sums.terms[2]);
    /* The nearest power of two to the fourth root of the ratio. A float's bits are nearly its logarithm. */
    const int32_t exponent = (bits_of(pair_power) / 2 - bits_of(row_power) / 2 + (1 << 23)) >> 24;

    /* A NaN fails this too. */
    if (isnormal(row_power) && isnormal(pair_power) && abs(exponent) < 30 && ordinary < INFINITY &&
        (double)row_power * pair_power <= most_added * most_added * ordinary * ordinary) {
        const float scale = power_of_two(exponent);

        copy_row(length, a, later, scale, paired);
        paired->surplus = surplus * scale * scale;
        paired->inverse_scale = power_of_two(-exponent);
        return true;
    }
    copy_row(length, a, later, 1, plain);
    plain->inverse_scale = 1;
    return false;
}

/* Tiles. A strip is two or three vectors of a panel's width. */

typedef hs_vf strip_sums[HS_PAIRED_TILE_ROWS][3];

HS_INLINE void load_row(const float *b, hs_vf *to, const int vectors)
{
    HS_UNROLL
    for (int v = 0; v < vectors; v++) {
        to[v] = hs_load_all(b + v * HS_LANES);
        KEEP_IN_ORDER(to[v]);
    }
}

/* Each row's three terms are together, so that the adders and the multipliers get their work evenly. */
HS_INLINE void add_triples(const float *a, const float *b, size_t apart, strip_sums sums, const int rows,
                           const int vectors)
{
    hs_vf panel[3][3];

    HS_UNROLL
    for (size_t part = 0; part < 3; part++)
        load_row(b + part * apart, panel[part], vectors);
    UNROLL_ROWS
    for (int row = 0; row < rows; row++, a += sizeof(hs_paired_row) / sizeof *a) {
        hs_vf x[3];

        HS_UNROLL
        for (int part = 0; part < 3; part++) {
            x[part] = hs_splat(a[part * HS_PAIRED_PART]);
            KEEP_IN_ORDER(x[part]);
        }
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[row][v] =
                hs_fma(x[0] + panel[1][v], x[1] + panel[0][v], hs_fma(x[2], panel[2][v], sums[row][v]));
            KEEP_IN_ORDER(sums[row][v]);
        }
    }
}

HS_INLINE void add_products(const float *a, const float *b, strip_sums sums, const int rows,
                            const int vectors)
{
    hs_vf panel[3];

    load_row(b, panel, vectors);
    UNROLL_ROWS
    for (int row = 0; row < rows; row++, a += sizeof(hs_paired_row) / sizeof *a) {
        hs_vf x = hs_splat(*a);

        KEEP_IN_ORDER(x);
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = hs_fma(x, panel[v], sums[row][v]);
    }
}

typedef struct strip {
    const hs_paired_row *a;
    size_t column;
    uintptr_t prefetch;
} strip;

HS_INLINE void store(const hs_paired_tile *tile, const strip *part, strip_sums sums, const int rows,
                     const int vectors)
{
    /* Copies, because a vector store may alias anything. */
    const hs_paired_row *a = part->a;
    const size_t column = part->column,
                 last = HS_MIN(tile->columns - column - (size_t)(vectors - 1) * HS_LANES, HS_LANES);
    const hs_finish finish = tile->finish;
    const bool resumes = tile->resumes, clamps = finish.low > -INFINITY || finish.high < INFINITY;
    float *y = tile->y + column;
    __mmask16 masks[3] = {0xffff, 0xffff, 0xffff};

    masks[vectors - 1] = (__mmask16)((1u << last) - 1);
#define EACH_SUM(...)                                                                                        \
    UNROLL_ROWS for (int row = 0; row < rows; row++) HS_UNROLL for (int v = 0; v < vectors; v++) __VA_ARGS__
#define LOAD(from) _mm512_maskz_loadu_ps(masks[v], (from) + v * HS_LANES)
    if (tile->surpluses)
        EACH_SUM(sums[row][v] =
                     sums[row][v] - a[row].surplus - hs_load_all(tile->surpluses + column + v * HS_LANES));
    EACH_SUM(sums[row][v] *= a[row].inverse_scale);
    if (resumes)
        EACH_SUM(sums[row][v] += LOAD(y + a[row].y_at));
    if (finish.bias)
        EACH_SUM(sums[row][v] += LOAD(finish.bias + column));
    if (finish.addend)
        EACH_SUM(sums[row][v] += LOAD(finish.addend + column + a[row].y_at));
    if (clamps)
        EACH_SUM(sums[row][v] = hs_clamp(sums[row][v], finish.low, finish.high));
    EACH_SUM(_mm512_mask_storeu_ps(y + a[row].y_at + v * HS_LANES, masks[v], sums[row][v]));
}

HS_INLINE void multiply(const hs_paired_tile *tile, const strip *part, const int rows, const int vectors)
{
    const size_t width = vectors == 3                   ? 3 * HS_LANES
                         : tile->columns > 2 * HS_LANES ? 4 * HS_LANES
                                                        : 2 * HS_LANES;
    const size_t third = tile->length / 3, apart = third * width, step = tile->prefetch_step;
    const float *a = part->a->parts[0], *b = tile->b + part->column, *end = a + third;
    uintptr_t prefetch = part->prefetch;
    strip_sums sums = {0};

#pragma GCC unroll 1
    for (int row = 0; row < rows; row++) {
        const size_t at = part->a[row].y_at + part->column;

        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            __builtin_prefetch(tile->y + at + v * HS_LANES);
            if (tile->finish.addend)
                __builtin_prefetch(tile->finish.addend + at + v * HS_LANES);
        }
    }
    if (!tile->surpluses) {
        for (; a < end; a++, b += width, prefetch += 3 * step) {
#pragma GCC unroll 1
            for (size_t i = 0; i < 3; i++) {
                hs_prefetch_far(prefetch + i * step);
                add_products(a + i * HS_PAIRED_PART, b + i * apart, sums, rows, vectors);
            }
        }
    } else if (3 * step <= HS_CACHE_LINE) {
        for (; a < end; a++, b += width, prefetch += 3 * step) {
            hs_prefetch_far(prefetch);
            add_triples(a, b, apart, sums, rows, vectors);
        }
    } else {
        for (; a < end; a++, b += width, prefetch += 3 * step) {
            hs_prefetch_far(prefetch);
            hs_prefetch_far(prefetch + step);
            hs_prefetch_far(prefetch + 2 * step);
            add_triples(a, b, apart, sums, rows, vectors);
        }
    }
    for (size_t left = tile->length % 3; left > 0; left--, a++, b += width)
        add_products(a + 2 * HS_PAIRED_PART, b + 2 * apart, sums, rows, vectors);
    store(tile, part, sums, rows, vectors);
}

typedef void strip_fn(const hs_paired_tile *tile, const strip *part);

/* A function for each size, so that each gets its own registers. */
#define STRIP(rows, vectors)                                                                                 \
    static void paired_##rows##x##vectors(const hs_paired_tile *tile, const strip *part)                     \
    {                                                                                                        \
        multiply(tile, part, rows, vectors);                                                                 \
    }
#define STRIP_NAME(rows, vectors) paired_##rows##x##vectors,
#define EACH_SHORT(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors)
#define EACH_TALL(X) EACH_SHORT(X, 2) X(6, 2) X(7, 2) X(8, 2) X(9, 2) X(10, 2)

EACH_TALL(STRIP)
EACH_SHORT(STRIP, 3)

/* A panel of three vectors is done in an upper and a lower half, and one of four in a left and a right. */
static void any_tile(const hs_paired_tile *tile)
{
    static strip_fn *const narrow[] = {EACH_TALL(STRIP_NAME)}, *const wide[] = {EACH_SHORT(STRIP_NAME, 3)};
    const size_t vectors = hs_divide_up(tile->columns, HS_LANES), upper = (tile->rows + 1) / 2;
    strip part = {.a = tile->a, .prefetch = tile->prefetch};

    (vectors == 3 ? wide[upper - 1] : narrow[tile->rows - 1])(tile, &part);
    part.prefetch += tile->length / 3 * 3 * tile->prefetch_step;
    if (vectors == 4) {
        part.column = 2 * HS_LANES;
        narrow[tile->rows - 1](tile, &part);
    } else if (vectors == 3 && tile->rows > upper) {
        part.a += upper;
        wide[tile->rows - upper - 1](tile, &part);
    }
}

const hs_paired_loops HS_LOOPS(paired) = {
    .measure_panel = measure_panel, .summarise = summarise, .scale_row = scale_row, .tile = any_tile};
