/* block_weights.h - finds the codes that an FP32 matrix was dequantised from, by following its recipe through
 * transposes, concatenations of columns and casts. */
#ifndef HS_COMPILE_BLOCK_WEIGHTS_H
#define HS_COMPILE_BLOCK_WEIGHTS_H

#include "engine/ir/graph.h"
#include "engine/kernels/block_panels.h"

/* `out` starts zeroed, and stays so if the matrix has no codes that panels of `width` columns could hold. If
 * it has been packed already, `out` has that layout. Call hs_block_matrix_free even if this fails. */
hs_status hs_read_block_weights(const hs_value *matrix, bool is_depth_last, size_t width,
                                hs_block_matrix *out, hs_error *err);
/* The same for the INT8 weights of an IntegerMatMul with these scales, if 4 bits hold them. */
hs_status hs_read_nibble_weights(const hs_value *matrix, const hs_value *scales, bool is_depth_last,
                                 size_t width, hs_block_matrix *out, hs_error *err);
void hs_block_matrix_free(hs_block_matrix *matrix);

#endif
