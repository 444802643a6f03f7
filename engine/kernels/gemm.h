/* gemm.h - the blocked, threaded matrix product behind MatMul and Conv.
 *
 * B is packed into panels. A is never copied: its rows, and the segments of each row, are found by strides,
 * so that a row may just as well be the window of a convolution. */
#ifndef HS_KERNELS_GEMM_H
#define HS_KERNELS_GEMM_H

#include "engine/kernels/panels.h"
#include "engine/kernels/walk.h"

typedef struct hs_gemm {
    /* Set by the caller. Offsets count floats. */
    hs_walk products;  /* over the products: the offset in A, the matrix of B, and the offset in the output */
    hs_walk rows;      /* over one product's rows: the offset in A */
    hs_shape segments; /* over one row's segments, which have `length` adjacent floats each */
    hs_strides segment_strides;
    size_t length;
    hs_panels b;
    size_t y_stride;

    /* Set by hs_gemm_plan. */
    bool is_packed; /* else each thread packs a panel at a time into its scratch */
    size_t row_blocks;
    size_t panel_floats; /* each thread's scratch, for a panel that it packs or a slice that it widens */
} hs_gemm;

/* Plans the product. `gemm` must be among the plan's parameters. It adds to the plan's scratch size, and uses
 * the start of the scratch memory. */
void hs_gemm_plan(hs_gemm *gemm, const hs_call *call, unsigned constants, hs_plan *plan);
/* Runs the product. The weights, the epilogue and the output come from the call. */
void hs_gemm_run(const hs_gemm *gemm, const hs_call *call, const float *a);

/* Chooses the row blocks and the panels, as the first part of planning. A unit of work is one block of rows
 * by one panel. */
void hs_gemm_cut(hs_gemm *gemm, const hs_call *call);

enum {
    HS_MOST_BLOCK_ROWS = 192,
    /* A longer sum is taken in slices, with the partial sum kept in y. Then y cannot share memory with the
     * residual. */
    HS_SLICE_DEPTH = 512,
};

typedef struct hs_row_block {
    size_t count;
    size_t a_at[HS_MOST_BLOCK_ROWS];
    size_t matrix;        /* of B */
    size_t y_at, bias_at; /* where it starts in the output, and in the bias */
} hs_row_block;

/* Describes one block of rows. `index` counts through the blocks of all the products. */
void hs_gemm_find_block(const hs_gemm *gemm, size_t index, hs_row_block *out);

/* Runs `tile` over `rows` rows, and meanwhile prefetches the next part of B. `activate` may be NULL. */
void hs_multiply_rows(const hs_isa *isa, hs_gemm_tile *tile, size_t rows, hs_unary_fn *activate,
                      const hs_unary_attrs *attrs);

typedef struct hs_matrix {
    float *data;
    size_t stride; /* from one row to the next */
} hs_matrix;

/* y = a times the matrix that starts at `b`, on this thread, for kernels that have products inside them. */
void hs_multiply_packed(const hs_isa *isa, size_t rows, hs_matrix a, const hs_panels *layout, const float *b,
                        hs_matrix y, const hs_finish *finish);

#endif
