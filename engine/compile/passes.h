/* passes.h - the passes, and the order in which they run.
 *
 * With HOTSHAPE_TRACE set in the environment, the graph is printed to standard error after each. */
#ifndef HS_COMPILE_PASSES_H
#define HS_COMPILE_PASSES_H

#include "engine/compile/rewrite.h"

/* Once for a model, before its shapes are known, so that all variants share the weights that this changes.
 * It replaces the graph. */
hs_status hs_optimize_model(hs_graph **graph, hs_error *err);

/* Once for a variant. In the result every shape is known, and each output is computed by a node into memory
 * of its own. */
hs_status hs_specialize(const hs_graph *model, const hs_givens *givens, size_t fold_budget, hs_graph **out,
                        hs_error *err);

hs_output_rule hs_widen_rule; /* 16-bit floats are computed in FP32 */
hs_rule hs_absorb_rule;       /* batch norm, and other scales and shifts, go into weights and biases */
hs_rule hs_simplify_rule;     /* nodes that do nothing go, and others take their plainest form */
hs_rule hs_raise_rule;        /* layer norm and activations come back from their spelled-out forms */
hs_rule hs_layout_rule;       /* transposes move towards the outputs until they cancel */
hs_rule hs_view_rule;         /* what moves no data becomes a reshape */
hs_rule hs_rescale_rule;      /* scales join the integer product before them */
hs_rule hs_fuse_rule;         /* epilogues join the op before them */

#endif
