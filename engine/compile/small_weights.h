/* small_weights.h - chooses the kernels that keep a product's weights, or a Gather's table, in the small form
 * that the file had.
 *
 * The graph has FP32 constants (recipe.h), so passes, proofs and delegates need know nothing of this. */
#ifndef HS_COMPILE_SMALL_WEIGHTS_H
#define HS_COMPILE_SMALL_WEIGHTS_H

#include "engine/ir/graph.h"
#include "engine/kernels/block_panels.h"

/* Plans the node's call, or leaves `plan` as it is. `codes` starts zeroed and must last until the plan's
 * forms are packed. Free it with hs_block_matrix_free even if this fails. */
hs_status hs_plan_small_weights(const hs_node *node, const hs_call *call, hs_block_matrix *codes,
                                hs_plan *plan, hs_error *err);

#endif
