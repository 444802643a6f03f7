/* gemm.c - one tile of a matrix product, summed in registers. */
#include "engine/base/block.h"
#include "engine/kernels/vector/halves.h"
#include "engine/kernels/vector/tiles.h"

typedef hs_vf tile_sums[HS_TILE_ROWS][PANEL_VECTORS];

enum {
    MOST_SETS = 4,
    NEAR_BYTES = 2048
};

HS_INLINE void add_products(const float *const *a, size_t k, const char *b, tile_sums sums, const int rows,
                            const int vectors, const hs_dtype type)
{
    hs_vf panel[PANEL_VECTORS];

    HS_UNROLL
    for (int v = 0; v < vectors; v++)
        panel[v] = type == HS_F32 ? hs_load_all((const float *)b + v * HS_LANES)
                                  : hs_widen_halves(type, ((const hs_vh *)b)[v]);
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        const hs_vf element = hs_splat(a[row][k]);

        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[row][v] = hs_fma(element, panel[v], sums[row][v]);
    }
}

/* A small tile has too few sums to keep the multipliers busy, so its terms take turns among several sets. The
 * tiles of a longer product have three rows or more, and all round alike. */
HS_INLINE int count_sets(const int rows, const int vectors)
{
    if (rows > 2)
        return vectors == 1 ? 2 : 1;
    return rows * vectors < 4 ? MOST_SETS : rows * vectors < 8 ? 2 : 1;
}

/* For `bytes` of B, which are one row for each set. */
HS_INLINE void fetch_ahead(const char *b, const size_t bytes, uintptr_t far, size_t step, const int rows)
{
    if (rows <= 2) {
        HS_UNROLL
        for (size_t at = 0; at < bytes; at += HS_CACHE_LINE)
            __builtin_prefetch((const void *)((uintptr_t)b + NEAR_BYTES + at)); /* NOLINT: may be past B */
        return;
    }
    hs_prefetch_far(far);
    /* A narrow tile is short of loads, and has less to fetch. */
    if (bytes > 128)
        hs_prefetch_far(far + step);
}

HS_INLINE void accumulate(const hs_gemm_tile *tile, tile_sums sums, const int rows, const int vectors,
                          const hs_dtype type)
{
    const size_t row_bytes = (size_t)vectors * (type == HS_F32 ? sizeof(hs_vf) : sizeof(hs_vh));
    const size_t step = tile->prefetch_step, sets = (size_t)count_sets(rows, vectors);
    const float *a[HS_TILE_ROWS];
    const char *b = tile->b;
    uintptr_t prefetch = tile->prefetch;
    tile_sums others[MOST_SETS - 1] = {0};

    HS_UNROLL
    for (int row = 0; row < rows; row++)
        a[row] = tile->a[row];
    for (size_t segment = 0; segment < tile->segments; segment++) {
        size_t k = tile->offsets[segment];
        const size_t end = k + tile->length;

        for (; sets > 1 && k + sets <= end; k += sets, b += sets * row_bytes, prefetch += 2 * sets * step) {
            fetch_ahead(b, sets * row_bytes, prefetch, step, rows);
            HS_UNROLL
            for (size_t set = 0; set < sets; set++)
                add_products(a, k + set, b + set * row_bytes, set ? others[set - 1] : sums, rows, vectors,
                             type);
        }
        if (sets == 1 && type == HS_F32) {
#pragma GCC unroll 2
            for (; k < end; k++, b += row_bytes, prefetch += 2 * step) {
                fetch_ahead(b, row_bytes, prefetch, step, rows);
                add_products(a, k, b, sums, rows, vectors, type);
            }
        }
#pragma GCC unroll 1
        for (; k < end; k++, b += row_bytes, prefetch += 2 * step) {
            fetch_ahead(b, row_bytes, prefetch, step, rows);
            add_products(a, k, b, sums, rows, vectors, type);
        }
    }
    HS_UNROLL
    for (size_t set = 1; set < sets; set++) {
        HS_UNROLL
        for (int row = 0; row < rows; row++) {
            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] += others[set - 1][row][v];
        }
    }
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
    if (!tile->half_type)
        accumulate(tile, sums, rows, vectors, HS_F32);
    else if (tile->half_type == HS_BF16)
        accumulate(tile, sums, rows, vectors, HS_BF16);
    else
        accumulate(tile, sums, rows, vectors, HS_F16);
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

/* Halves */

/* It compares bits, so the sign of a zero and the payload of a NaN count. */
static bool fits_halves(hs_dtype type, size_t count, const float *x)
{
    const size_t piece = 1024;

    for (size_t done = 0; done < count; done += piece) {
        hs_vu changed = {0};

        HS_EACH_VECTOR(HS_MIN(piece, count - done), const hs_vf given = hs_load_first(x + done + at, n);
                       changed |=
                       (hs_vu)given ^ (hs_vu)hs_widen_halves(type, hs_narrow_to_halves(type, given)));
        if (!hs_all_finite((hs_vf)(changed != 0)))
            return false;
    }
    return true;
}

static void narrow(hs_dtype type, size_t count, const float *x, uint16_t *y)
{
    for (size_t at = 0; at < count; at += HS_LANES)
        *(hs_vh *)(y + at) = hs_narrow_to_halves(type, hs_load_all(x + at));
}

HS_INLINE void widen_from(const hs_dtype type, size_t count, const uint16_t *x, float *y)
{
#pragma GCC unroll 4
    for (size_t at = 0; at < count; at += HS_LANES)
        hs_store_all(y + at, hs_widen_halves(type, *(const hs_vh *)(x + at)));
}

static void widen(hs_dtype type, size_t count, const uint16_t *x, float *y)
{
    if (type == HS_BF16)
        widen_from(HS_BF16, count, x, y);
    else
        widen_from(HS_F16, count, x, y);
}

const hs_gemm_loops HS_LOOPS(gemm) = {.lanes = HS_LANES,
                                      .panel_vectors = PANEL_VECTORS,
                                      .tile = any_tile,
                                      .fits_halves = fits_halves,
                                      .narrow = narrow,
                                      .widen = widen};
