/* paired_isa.h - the inner loops of a matrix product by Winograd's inner-product method, which trades a
 * multiplication for two additions:
 *
 *     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
 *
 * The sum of a0 a1 is needed once for each row, and that of b0 b1 once for each column. These are the
 * surplus. AMD's CPUs have adders beside their multipliers, which an ordinary product leaves idle. Pairing
 * the first third of the depth with the second, and multiplying the rest as usual, keeps both equally busy.
 *
 * The method rounds well only if the a and the b are of like size, so each row is first scaled by a power of
 * two. A row that would still round much worse than in an ordinary product is not paired. */
#ifndef HS_KERNELS_PAIRED_ISA_H
#define HS_KERNELS_PAIRED_ISA_H

#include "engine/kernels/gemm.h"

enum {
    HS_PAIRED_TILE_ROWS = 5,
    HS_PAIRED_COLUMNS = 64, /* in a panel */
    HS_PAIRED_PART = 176    /* a third of HS_SLICE_DEPTH and its remainder, in whole cache lines */
};

/* One slice of one row of A, scaled. */
typedef struct hs_paired_row {
    alignas(64) float parts[3][HS_PAIRED_PART];
    float surplus;
    float inverse_scale; /* 0 if the row is not paired, and the rest is then not set */
} hs_paired_row;

/* What is known of one slice of B. */
typedef struct hs_paired_slice {
    size_t length;
    const float *surpluses; /* of each column */
    const float *powers;    /* the mean square of each of its rows */
    float pair_size;        /* the root mean square, over the columns, of what `measure_column` gives */
} hs_paired_slice;

/* A few rows times one slice of one panel. The rest is as in hs_gemm_tile, but there is no clamp. */
typedef struct hs_paired_tile {
    size_t rows, length;
    const hs_paired_row *a;
    const float *b, *surpluses;
    bool resumes;
    float *y;
    size_t y_stride;
    const float *bias, *addend;
    uintptr_t prefetch;
    size_t prefetch_step; /* two lines, this far apart, are fetched for each third of the length */
} hs_paired_tile;

typedef struct hs_paired_loops {
    /* Adds the squares of a slice of a column to `squares`, and sets its surplus. Gives the sum of the
     * squares of the surplus and of its terms. */
    float (*measure_column)(size_t length, const float *b, float *squares, float *out_surplus);
    /* It prefetches a later row, which is some multiple of `stride` away. */
    void (*scale_row)(const hs_paired_slice *slice, const float *a, size_t stride, hs_paired_row *out);
    void (*tile)(const hs_paired_tile *tile);
} hs_paired_loops;

/* NULL unless they are faster on this CPU than the ordinary loops of `isa`. */
const hs_paired_loops *hs_paired_loops_for(const hs_isa *isa);

#endif
