/* paired.c - a matrix product by Winograd's inner-product method. It is built only for AVX-512. */
#include "engine/kernels/paired_isa.h"
#include "engine/kernels/vector/simd.h"

enum {
    VECTORS = HS_PAIRED_COLUMNS / HS_LANES
};

_Static_assert(HS_SLICE_DEPTH / 3 + 2 <= HS_PAIRED_PART, "a paired row has no room for a slice");

/* The sum of the products of the pairs. It gives the sum of the squares of that and of the products, which
 * is how large the numbers are whose rounding the method adds. */
HS_INLINE float sum_pairs(size_t third, const float *x, float *out_surplus)
{
    hs_vf sum = hs_splat(0), squares = hs_splat(0);

    HS_EACH_VECTOR(third, const hs_vf product = hs_load_first(x + at, n) * hs_load_first(x + third + at, n);
                   sum += product; squares = hs_fma(product, product, squares));
    *out_surplus = hs_sum_lanes(sum);
    return hs_sum_lanes(squares) + *out_surplus * *out_surplus;
}

static float measure_column(size_t length, const float *b, float *squares, float *out_surplus)
{
    HS_EACH_VECTOR(length, const hs_vf x = hs_load_first(b + at, n);
                   hs_store_first(squares + at, n, hs_fma(x, x, hs_load_first(squares + at, n))));
    return sum_pairs(length / 3, b, out_surplus);
}

/* For a normal number. */
HS_INLINE float power_of_two_near(float x)
{
    return ((hs_vf)((hs_vi)hs_splat(x * (float)M_SQRT2) & (hs_vi)hs_splat(INFINITY)))[0];
}

/* With the best scale, the squares of the terms that the method adds to a sum come to 2 * row_size *
 * pair_size. Those of an ordinary sum's terms come to `ordinary`. */
static void scale_row(const hs_paired_slice *slice, const float *a, size_t stride, hs_paired_row *out)
{
    const float most_added = 16; /* so the expected rounding error grows at most sixfold */
    const size_t length = slice->length, third = length / 3;
    const float *powers = slice->powers;
    hs_vf terms = hs_splat(0);
    float surplus;

    HS_EACH_VECTOR(length, const hs_vf x = hs_load_first(a + at, n);
                   hs_prefetch_far((uintptr_t)(a + at) + 3 * stride * sizeof *a);
                   terms = hs_fma(x * x, hs_load_first(powers + at, n), terms));

    const float ordinary = hs_sum_lanes(terms), row_size = sqrtf(sum_pairs(third, a, &surplus));
    const float best = sqrtf(slice->pair_size / row_size);

    out->inverse_scale = 0;
    /* A NaN fails this too. */
    if (!(best > 0x1p-30f && best < 0x1p30f && isnormal(ordinary) &&
          row_size * slice->pair_size <= most_added * ordinary))
        return;

    const float scale = power_of_two_near(best);

    for (size_t part = 0; part < 3; part++, a += third)
        HS_EACH_VECTOR(part < 2 ? third : length - 2 * third,
                       hs_store_all(out->parts[part] + at, hs_load_first(a + at, n) * scale));
    out->surplus = surplus * scale * scale;
    out->inverse_scale = 1 / scale;
}

typedef hs_vf tile_sums[HS_PAIRED_TILE_ROWS][VECTORS];

HS_INLINE void load_row(const float *b, hs_vf *to)
{
    HS_UNROLL
    for (int v = 0; v < VECTORS; v++) {
        to[v] = hs_load_all(b + v * HS_LANES);
        HS_KEEP_IN_REGISTER(to[v]);
    }
}

HS_INLINE void add_pairs(const hs_paired_row *a, size_t k, const float *b0, const float *b1, tile_sums sums,
                         const int rows)
{
    hs_vf first[VECTORS], second[VECTORS];

    load_row(b0, first);
    load_row(b1, second);
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        hs_vf a0 = hs_splat(a[row].parts[0][k]), a1 = hs_splat(a[row].parts[1][k]);

        HS_KEEP_IN_REGISTER(a0);
        HS_KEEP_IN_REGISTER(a1);
        HS_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            sums[row][v] = hs_fma(a0 + second[v], a1 + first[v], sums[row][v]);
            HS_KEEP_IN_REGISTER(sums[row][v]);
        }
    }
}

HS_INLINE void add_products(const hs_paired_row *a, size_t k, const float *b, tile_sums sums, const int rows)
{
    hs_vf panel[VECTORS];

    load_row(b, panel);
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        hs_vf element = hs_splat(a[row].parts[2][k]);

        HS_KEEP_IN_REGISTER(element);
        HS_UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[row][v] = hs_fma(element, panel[v], sums[row][v]);
    }
}

HS_INLINE void store(const hs_paired_tile *given, tile_sums sums, const int rows)
{
    const hs_paired_tile tile = *given; /* a copy, because a vector store may alias anything */

    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        const float surplus = tile.a[row].surplus, inverse_scale = tile.a[row].inverse_scale;

        HS_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            const size_t column = (size_t)v * HS_LANES, at = (size_t)row * tile.y_stride + column;
            hs_vf sum = (sums[row][v] - surplus - hs_load_all(tile.surpluses + column)) * inverse_scale;

            if (tile.resumes)
                sum += hs_load_all(tile.y + at);
            if (tile.bias)
                sum += hs_load_all(tile.bias + column);
            if (tile.addend)
                sum += hs_load_all(tile.addend + at);
            hs_store_all(tile.y + at, sum);
        }
    }
}

HS_INLINE void multiply(const hs_paired_tile *tile, const int rows)
{
    const size_t third = tile->length / 3, apart = third * HS_PAIRED_COLUMNS, step = tile->prefetch_step;
    const hs_paired_row *a = tile->a;
    const float *b = tile->b, *touched = tile->addend ? tile->addend : tile->y;
    uintptr_t prefetch = tile->prefetch;
    tile_sums sums = {0};
    size_t k = 0;

#pragma GCC unroll 1
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < VECTORS; v++)
            __builtin_prefetch(touched + (size_t)row * tile->y_stride + v * HS_LANES);
    }
    for (; k < third; k++, b += HS_PAIRED_COLUMNS, prefetch += 2 * step) {
        hs_prefetch_far(prefetch);
        hs_prefetch_far(prefetch + step);
        add_pairs(a, k, b, b + apart, sums, rows);
        add_products(a, k, b + 2 * apart, sums, rows);
    }
    for (; k < tile->length - 2 * third; k++, b += HS_PAIRED_COLUMNS)
        add_products(a, k, b + 2 * apart, sums, rows);
    store(tile, sums, rows);
}

/* A function for each height, so that each gets its own registers. */
#define TILE(rows)                                                                                           \
    static void paired_tile_##rows(const hs_paired_tile *tile)                                               \
    {                                                                                                        \
        multiply(tile, rows);                                                                                \
    }

TILE(1)
TILE(2)
TILE(3)
TILE(4)
TILE(5)

static void any_tile(const hs_paired_tile *tile)
{
    static void (*const by_height[HS_PAIRED_TILE_ROWS])(const hs_paired_tile *) = {
        paired_tile_1, paired_tile_2, paired_tile_3, paired_tile_4, paired_tile_5};

    by_height[tile->rows - 1](tile);
}

const hs_paired_loops HS_LOOPS(paired) = {
    .measure_column = measure_column, .scale_row = scale_row, .tile = any_tile};
