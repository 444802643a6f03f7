/* gemm.c - one tile of a matrix product, summed in registers. */
#include "engine/kernels/vector/tiles.h"

typedef hs_vf tile_sums[HS_TILE_ROWS][PANEL_VECTORS];

HS_INLINE size_t lanes_of(const hs_tile *tile, const int vector, const int vectors)
{
    return vector < vectors - 1 ? HS_LANES : tile->columns - (size_t)vector * HS_LANES;
}

HS_INLINE void add_products(const float *const *a, size_t k, const float *b, tile_sums sums, const int rows,
                            const int vectors)
{
    hs_vf panel[PANEL_VECTORS];

    HS_UNROLL
    for (int v = 0; v < vectors; v++)
        panel[v] = hs_load_all(b + v * HS_LANES);
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        const hs_vf element = hs_splat(a[row][k]);

        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = hs_fma(element, panel[v], sums[row][v]);
    }
}

HS_INLINE void accumulate(const hs_tile *tile, tile_sums sums, const int rows, const int vectors)
{
    const float *a[HS_TILE_ROWS], *b = tile->b;
    const size_t step = tile->prefetch_step;
    uintptr_t prefetch = tile->prefetch;
    /* A tile that is one vector wide has too few sums to keep the multipliers busy, so it has a second set.
     */
    tile_sums others = {0};

    HS_UNROLL
    for (int row = 0; row < rows; row++)
        a[row] = tile->a[row];
    for (size_t segment = 0; segment < tile->segments; segment++) {
        size_t k = tile->offsets[segment];
        const size_t end = k + tile->length;

        for (; vectors == 1 && k + 1 < end; k += 2, b += 2 * HS_LANES, prefetch += 4 * step) {
            hs_prefetch_far(prefetch);
            add_products(a, k, b, sums, rows, 1);
            add_products(a, k + 1, b + HS_LANES, others, rows, 1);
        }
#pragma GCC unroll 2
        for (; k < end; k++, b += vectors * HS_LANES, prefetch += 2 * step) {
            hs_prefetch_far(prefetch);
            /* A narrow tile is short of loads, and has less to fetch. */
            if ((size_t)vectors * sizeof(hs_vf) > 128)
                hs_prefetch_far(prefetch + step);
            add_products(a, k, b, sums, rows, vectors);
        }
    }
    HS_UNROLL
    for (int row = 0; row < rows && vectors == 1; row++)
        sums[row][0] += others[row][0];
}

HS_INLINE void store(const hs_tile *given, tile_sums sums, const int rows, const int vectors, const bool adds)
{
    const hs_tile tile = *given; /* a copy, because a vector store may alias anything */

    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const size_t at = (size_t)row * tile.y_stride + (size_t)v * HS_LANES,
                         lanes = lanes_of(&tile, v, vectors);
            const hs_vf sum =
                adds ? sums[row][v] + hs_load_first(tile.finish.addend + at, lanes) : sums[row][v];

            hs_store_first(tile.y + at, lanes, hs_clamp(sum, tile.finish.low, tile.finish.high));
        }
    }
}

HS_INLINE void multiply(const hs_tile *tile, const int rows, const int vectors)
{
    const float *bias = tile->finish.bias, *touched = tile->finish.addend ? tile->finish.addend : tile->y;
    tile_sums sums;

    /* Not unrolled, or the compiler would keep these addresses for the stores, and run out of registers. */

#pragma GCC unroll 1
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            __builtin_prefetch(touched + (size_t)row * tile->y_stride + v * HS_LANES);
    }
    HS_UNROLL
    for (int v = 0; v < vectors; v++) {
        const hs_vf start =
            bias ? hs_load_first(bias + v * HS_LANES, lanes_of(tile, v, vectors)) : hs_splat(0);

        HS_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][v] = start;
    }
    accumulate(tile, sums, rows, vectors);
    if (tile->finish.addend)
        store(tile, sums, rows, vectors, true);
    else
        store(tile, sums, rows, vectors, false);
}

/* A function for each size, so that each gets its own registers. */
#define TILE(rows, vectors)                                                                                  \
    static void tile_##rows##x##vectors(const hs_tile *tile)                                                 \
    {                                                                                                        \
        multiply(tile, rows, vectors);                                                                       \
    }

EACH_SIZE(TILE)

HS_INLINE void add_dots(const float *const *a, size_t k, hs_vf column, size_t lanes, hs_vf *sums)
{
    HS_UNROLL
    for (int row = 0; row < HS_TILE_ROWS; row++)
        sums[row] = hs_fma(hs_load_first(a[row] + k, lanes), column, sums[row]);
}

static void lone_column(const hs_tile *tile)
{
    const float *a[HS_TILE_ROWS], *b = tile->b;
    hs_vf sums[HS_TILE_ROWS] = {0};

    for (size_t row = 0; row < HS_TILE_ROWS; row++)
        a[row] = tile->a[HS_MIN(row, tile->rows - 1)];
    for (size_t segment = 0; segment < tile->segments; segment++, b += tile->length)
        HS_EACH_VECTOR(tile->length,
                       add_dots(a, tile->offsets[segment] + at, hs_load_first(b + at, n), n, sums));
    HS_UNROLL
    for (size_t row = 0; row < HS_TILE_ROWS; row++) {
        const size_t at = row * tile->y_stride;

        if (row < tile->rows)
            tile->y[at] = hs_finish_sum(&tile->finish, hs_splat(hs_sum_lanes(sums[row])), 0, at, 1)[0];
    }
}

static void any_tile(const hs_tile *tile)
{
    static void (*const by_size[])(const hs_tile *) = {EACH_SIZE(TILE_NAME)};

    if (tile->is_lone_column)
        lone_column(tile);
    else
        by_size[size_index(tile->rows, tile->columns)](tile);
}

const hs_gemm_loops HS_LOOPS(gemm) = {HS_LANES, PANEL_VECTORS, any_tile};
