/* integer_gemm.h - the blocked, threaded product behind IntegerMatMul and IntegerConv.
 *
 * B is packed into panels. A's rows, and the segments of each row, are found by strides, so that a row may
 * just as well be the window of a convolution. */
#ifndef HS_KERNELS_INTEGER_GEMM_H
#define HS_KERNELS_INTEGER_GEMM_H

#include "engine/kernels/byte_panels.h"
#include "engine/kernels/walk.h"

typedef struct hs_integer_gemm {
    /* Set by the caller. Offsets count elements. */
    hs_walk products;  /* over the products: the offset in A, the matrix of B, and the offset in the output */
    hs_walk rows;      /* over one product's rows: the offset in A */
    hs_shape segments; /* over one row's segments */
    hs_strides segment_strides;
    hs_byte_panels b;
    size_t y_stride;
    /* Each thread copies its blocks of A, to flip them and to pad them to a word. Then the rows must be
     * adjacent, with one segment each. Otherwise the caller sees to both. */
    bool copies_blocks;

    /* Set by hs_integer_gemm_plan. */
    size_t block_rows;
    /* The scratch has the offsets within a row, then for each thread perhaps a block of A and a panel. */
    size_t offsets_bytes, block_bytes, panel_bytes;
} hs_integer_gemm;

/* Plans the product. `gemm` must be among the plan's parameters. It adds to the plan's scratch size, and uses
 * the start of the scratch memory. */
void hs_integer_gemm_plan(hs_integer_gemm *gemm, const hs_call *call, unsigned constants, hs_plan *plan);
/* Runs the product. The weights, the epilogue and the output come from the call. */
void hs_integer_gemm_run(const hs_integer_gemm *gemm, const hs_call *call, const uint8_t *a);

#endif
