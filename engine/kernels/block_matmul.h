/* block_matmul.h - MatMul whose FP32 weights are held as block-quantised codes, and IntegerMatMul whose
 * weights fit 4 bits.
 *
 * Each row of A is rounded to integers with a scale for each group of terms, where the weights allow that,
 * because integers multiply two to four times as fast as floats. A row that is not finite stays in floats. */
#ifndef HS_KERNELS_BLOCK_MATMUL_H
#define HS_KERNELS_BLOCK_MATMUL_H

#include "engine/kernels/block_panels.h"

extern const hs_kernel hs_kernel_block_matmul;

/* Plans the call, or leaves `plan` as it is if the kernel cannot take it. */
void hs_plan_block_matmul(const hs_call *call, const hs_block_matrix *weights, hs_plan *plan);

#endif
