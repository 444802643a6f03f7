/* small_table.h - Gather of whole rows, from a constant table that is held in less than its type's size. */
#ifndef HS_KERNELS_SMALL_TABLE_H
#define HS_KERNELS_SMALL_TABLE_H

#include "engine/kernels/block_panels.h"

/* Plans the call if the table is FP32 that FP16 or BF16 holds exactly, or bytes that 4 bits hold. Otherwise
 * it leaves `plan` as it is. */
hs_status hs_plan_narrow_table(const hs_call *call, hs_constant *table, hs_plan *plan, hs_error *err);
/* For a table whose rows are the matrix's columns. */
void hs_plan_block_table(const hs_block_matrix *matrix, hs_plan *plan);

/* Whether all lie from `least` to 15 above it, counting round from 255 to 0. */
bool hs_are_nibbles(const uint8_t *bytes, size_t count, uint8_t least);

#endif
