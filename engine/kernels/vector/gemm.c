/* gemm.c - one tile of a matrix product, summed in registers. */
#include "engine/kernels/vector/simd.h"

/* The sums, one row of the panel and one element of A must all fit in registers. */
#define PANEL_VECTORS (HS_REGISTERS / 8)

HS_INLINE void multiply(const hs_tile *tile, const int rows, const int vectors)
{
    hs_vf sums[HS_TILE_ROWS][PANEL_VECTORS];
    const float *a[HS_TILE_ROWS], *b = tile->b;
    const size_t step = tile->prefetch_step;
    uintptr_t prefetch = tile->prefetch;

    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        a[row] = tile->a[row];
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[row][v] = hs_splat(0);
            __builtin_prefetch(tile->y + (size_t)row * tile->y_stride + v * HS_LANES, 1);
        }
    }
    for (size_t segment = 0; segment < tile->segments; segment++) {
        for (size_t k = tile->offsets[segment], end = k + tile->length; k < end; k++) {
            hs_vf panel[PANEL_VECTORS];

            __builtin_prefetch((const void *)prefetch, 0, 2);          /* NOLINT(performance-no-int-to-ptr) */
            __builtin_prefetch((const void *)(prefetch + step), 0, 2); /* NOLINT(performance-no-int-to-ptr) */
            prefetch += 2 * step;
            HS_UNROLL
            for (int v = 0; v < vectors; v++, b += HS_LANES)
                panel[v] = hs_load_all(b);
            HS_UNROLL
            for (int row = 0; row < rows; row++) {
                const hs_vf element = hs_splat(a[row][k]);

                HS_UNROLL
                for (int v = 0; v < vectors; v++)
                    sums[row][v] = hs_fma(element, panel[v], sums[row][v]);
            }
        }
    }

    /* Copies, because a vector store may alias anything. */
    const hs_finish finish = tile->finish;
    const size_t stride = tile->y_stride, last = tile->columns - (size_t)(vectors - 1) * HS_LANES;
    float *y = tile->y;

    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const size_t column = (size_t)v * HS_LANES, at = (size_t)row * stride + column;
            const size_t count = v == vectors - 1 ? last : HS_LANES;

            hs_store_first(y + at, count, hs_finish_sum(&finish, sums[row][v], column, at, count));
        }
    }
}

/* A function for each size, so that each gets its own registers. */
#define TILE(rows, vectors)                                                                                  \
    static void tile_##rows##x##vectors(const hs_tile *tile)                                                 \
    {                                                                                                        \
        multiply(tile, rows, vectors);                                                                       \
    }
#define TILE_NAME(rows, vectors) tile_##rows##x##vectors,
#define EACH_HEIGHT(X, vectors)                                                                              \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if PANEL_VECTORS == 4
#define EACH_SIZE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3) EACH_HEIGHT(X, 4)
#else
#define EACH_SIZE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2)
#endif

EACH_SIZE(TILE)

static void any_tile(const hs_tile *tile)
{
    static void (*const by_size[])(const hs_tile *) = {EACH_SIZE(TILE_NAME)};

    by_size[(tile->columns - 1) / HS_LANES * HS_TILE_ROWS + tile->rows - 1](tile);
}

const hs_gemm_loops HS_LOOPS(gemm) = {HS_LANES, PANEL_VECTORS, any_tile};
