/* paired_gemm.h - an hs_gemm by Winograd's inner-product method, which paired_isa.h explains. It reads the
 * same panels as the ordinary product, and a small summary of them. */
#ifndef HS_KERNELS_PAIRED_GEMM_H
#define HS_KERNELS_PAIRED_GEMM_H

#include "engine/kernels/gemm.h"

/* For a product whose weights are packed: asks for their summary if pairing may pay, whatever the rows.
 * Returns the scratch memory that it needs for each thread. */
size_t hs_paired_gemm_plan(hs_gemm *gemm, const hs_call *call);
/* Returns false, having done nothing, if the ordinary product would be faster. */
bool hs_paired_gemm_run(const hs_gemm *gemm, const hs_call *call, const float *a);

#endif
