/* integer_gemm.h - the blocked, threaded product behind IntegerMatMul and IntegerConv.
 *
 * It is described by an hs_gemm, with offsets in bytes. Unlike the float product it copies a block of A, so
 * that the segments of a row form whole words. */
#ifndef HS_KERNELS_INTEGER_GEMM_H
#define HS_KERNELS_INTEGER_GEMM_H

#include "engine/kernels/byte_panels.h"
#include "engine/kernels/gemm.h"

typedef struct hs_integer_gemm {
    hs_gemm gemm; /* described by the caller */

    /* Set by hs_integer_gemm_plan. */
    hs_byte_panels b;
    bool is_depthwise;
    /* The scratch has the offsets of the segments, then for each thread a block of A and perhaps a panel. */
    size_t offsets_bytes, block_bytes, thread_bytes;
} hs_integer_gemm;

/* Plans the product. `product` must be among the plan's parameters. It adds to the plan's scratch size, and
 * uses the start of the scratch memory. */
void hs_integer_gemm_plan(hs_integer_gemm *product, const hs_call *call, unsigned constants, hs_plan *plan);
/* Runs the product. The weights, the epilogue and the output come from the call. */
void hs_integer_gemm_run(const hs_integer_gemm *product, const hs_call *call, const uint8_t *a);

#endif
