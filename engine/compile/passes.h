/* passes.h - the passes, and the order in which they run.
 *
 * With HOTSHAPE_TRACE set in the environment, the graph is printed to standard error after each. */
#ifndef HS_COMPILE_PASSES_H
#define HS_COMPILE_PASSES_H

#include "engine/compile/rewrite.h"

/* Once for a model, before its shapes are known, so that all variants share the weights that this changes.
 * It replaces the graph. */
hs_status hs_optimize_model(hs_graph **graph, hs_error *err);

/* The last part of that. It sets `is_direct` on the convolutions, in the graph and its bodies, whose exact
 * zeros, signs or ties may matter. */
hs_status hs_mark_direct_convolutions(hs_graph *graph, hs_error *err);

/* Once for a variant. In the result every shape is known, the only composites are of the `kept` ops, and each
 * output is computed by a node into memory of its own. What folding makes is taken off *fold_budget. */
hs_status hs_specialize(const hs_graph *model, const hs_input_shapes *input_shapes, const hs_op *const *kept,
                        size_t *fold_budget, hs_graph **out, hs_error *err);
/* Replaces such a graph with one in which the marked nodes are decomposed. */
hs_status hs_decompose(hs_graph **graph, const bool *marks, size_t *fold_budget, hs_error *err);

/* The ops that can be kept. NULL ends them. */
extern const hs_op *const hs_composites[];

hs_output_rule hs_widen_rule;    /* 16-bit floats are computed in FP32 */
hs_rule hs_fold_batch_norm_rule; /* batch norm, and other scales and shifts, go into weights and biases */
hs_rule hs_simplify_rule;        /* nodes that do nothing go, and others take their plainest form */
hs_rule hs_raise_rule;   /* linear layers, norms and activations come back from their spelled-out forms */
hs_rule hs_compose_rule; /* so do the composites that are kept */
hs_rule hs_layout_rule;  /* transposes move towards the outputs until they cancel */
hs_rule hs_view_rule;    /* what moves no data becomes a reshape */
hs_rule hs_rescale_rule; /* scales join the integer product before them */
hs_rule hs_fuse_epilogue_rule; /* epilogues join the op before them */

#endif
