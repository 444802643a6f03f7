/* gemm.c - one tile of a matrix product, summed in registers. */
#include "engine/kernels/vector/tiles.h"

typedef hs_vf tile_sums[HS_TILE_ROWS][PANEL_VECTORS];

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

HS_INLINE void accumulate(const hs_gemm_tile *tile, tile_sums sums, const int rows, const int vectors)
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

/* Or the compiler would work out every address ahead, for all the passes below, and run out of registers. */
#define NEXT_ROW(pointer, stride) __asm__("" : "=r"(pointer) : "0"((pointer) + (stride)))

/* `last` is the number of lanes in the last vector. */
HS_INLINE void add_terms(const float *terms, size_t stride, tile_sums sums, const int rows, const int vectors,
                         size_t last)
{
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] += hs_load_first(terms + v * HS_LANES, v < vectors - 1 ? HS_LANES : last);
        if (row < rows - 1)
            NEXT_ROW(terms, stride);
    }
}

HS_INLINE void add_bias(const float *bias, tile_sums sums, const int rows, const int vectors, size_t last)
{
    HS_UNROLL
    for (int v = 0; v < vectors; v++) {
        const hs_vf terms = hs_load_first(bias + v * HS_LANES, v < vectors - 1 ? HS_LANES : last);

        HS_UNROLL
        for (int row = 0; row < rows; row++)
            sums[row][v] += terms;
    }
}

/* The bias and the addend follow the whole sum: if they led it, large ones would round each of its terms. */
HS_INLINE void store(const hs_gemm_tile *tile, tile_sums sums, const int rows, const int vectors, size_t last)
{
    const hs_finish finish = tile->finish; /* copies, because a vector store may alias anything */
    const size_t stride = tile->y_stride;
    float *y = tile->y;

    if (tile->resumes)
        add_terms(y, stride, sums, rows, vectors, last);
    if (finish.bias)
        add_bias(finish.bias, sums, rows, vectors, last);
    if (finish.addend)
        add_terms(finish.addend, stride, sums, rows, vectors, last);
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            hs_store_first(y + v * HS_LANES, v < vectors - 1 ? HS_LANES : last,
                           hs_clamp(sums[row][v], finish.low, finish.high));
        if (row < rows - 1)
            NEXT_ROW(y, stride);
    }
}

HS_INLINE void multiply(const hs_gemm_tile *tile, const int rows, const int vectors)
{
    const float *touched = tile->finish.addend ? tile->finish.addend : tile->y;
    tile_sums sums = {0};

    /* Not unrolled, or the compiler would keep these addresses for the stores, and run out of registers. */

#pragma GCC unroll 1
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            __builtin_prefetch(touched + (size_t)row * tile->y_stride + v * HS_LANES);
    }
    accumulate(tile, sums, rows, vectors);
    if (tile->columns == (size_t)vectors * HS_LANES)
        store(tile, sums, rows, vectors, HS_LANES);
    else
        store(tile, sums, rows, vectors, tile->columns % HS_LANES);
}

/* A function for each size, so that each gets its own registers. */
#define TILE(rows, vectors)                                                                                  \
    static void tile_##rows##x##vectors(const hs_gemm_tile *tile)                                            \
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

static void lone_column(const hs_gemm_tile *tile)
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

        if (row < tile->rows) {
            const float sum = hs_sum_lanes(sums[row]) + (tile->resumes ? tile->y[at] : 0);

            tile->y[at] = hs_finish_sum(&tile->finish, hs_splat(sum), 0, at, 1)[0];
        }
    }
}

static void any_tile(const hs_gemm_tile *tile)
{
    static void (*const by_size[])(const hs_gemm_tile *) = {EACH_SIZE(TILE_NAME)};

    if (tile->is_lone_column)
        lone_column(tile);
    else
        by_size[size_index(tile->rows, tile->columns)](tile);
}

const hs_gemm_loops HS_LOOPS(gemm) = {.lanes = HS_LANES, .panel_vectors = PANEL_VECTORS, .tile = any_tile};
