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

#include <stdalign.h>

#include "engine/kernels/isa.h"

enum {
    HS_PAIRED_TILE_ROWS = 10,
    HS_PAIRED_DEPTH = 576, /* of a slice, at most */
    HS_PAIRED_PART = HS_PAIRED_DEPTH / 3,
};

/* One slice of one row of A, scaled. It is an odd number of cache lines long. */
typedef struct hs_paired_row {
    alignas(64) float parts[3][HS_PAIRED_PART]; /* what does not divide by three ends the last */
    float surplus, inverse_scale;
    size_t y_at;
} hs_paired_row;

/* What is known of one slice of B. */
typedef struct hs_paired_slice {
    size_t length;
    float *surpluses; /* of each column */
    float *powers;    /* the mean square of each of its rows */
    /* The mean, over the columns, of the sum of the squares of the surplus and of its terms. That is how
     * large the numbers are whose rounding the method adds. */
    float *pair_power;
} hs_paired_slice;

/* A few rows times one slice of one panel. The rest is as in hs_gemm_tile. */
typedef struct hs_paired_tile {
    size_t rows, columns, length; /* the columns take at least two vectors */
    const hs_paired_row *a;
    const float *b;
    const float *surpluses; /* NULL to multiply in the ordinary way */
    bool resumes;
    float *y; /* to which each row adds its `y_at`, as it does to the addend */
    hs_finish finish;
    uintptr_t prefetch;
    size_t prefetch_step; /* six lines, this far apart, are fetched for each third of the length */
} hs_paired_tile;

/* The sums of the squares of some columns. */
typedef struct hs_column_powers {
    float least, most, total;
} hs_column_powers;

typedef struct hs_paired_loops {
    /* Whether each column of a panel looks learned: finite, dense, of both signs and not round. */
    bool (*measure_panel)(size_t depth, size_t columns, const float *b, hs_column_powers *out);
    /* Sets the surpluses of a slice of a panel, and adds to the sums behind the slice's means. */
    void (*summarise)(const hs_paired_slice *slice, size_t columns, const float *b);
    /* Fills `paired` and returns true, or fills `plain`. It prefetches a row at `later`. */
    bool (*scale_row)(const hs_paired_slice *slice, const float *a, uintptr_t later, hs_paired_row *paired,
                      hs_paired_row *plain);
    void (*tile)(const hs_paired_tile *tile);
} hs_paired_loops;

/* NULL unless they are faster on this CPU than the ordinary loops of `isa`. */
const hs_paired_loops *hs_paired_loops_for(const hs_isa *isa);

#endif
