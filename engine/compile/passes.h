/* passes.h - the passes, and the order in which they run.
 *
 * With HOTSHAPE_TRACE set in the environment, the graph is printed to standard error after each. */
#ifndef HS_COMPILE_PASSES_H
#define HS_COMPILE_PASSES_H

#include "engine/compile/rewrite.h"
#include "hotshape/engine.h"

/* Runs the passes that need no shapes, and replaces the graph. They run once for a model, so all variants
 * share the weights that they change. */
hs_status hs_optimize_model(hs_graph **graph, const hs_model_options *options, hs_error *err);

/* The last step of hs_optimize_model. It sets `is_direct` on each convolution, in the graph and its
 * subgraphs, whose exact zeros, signs or ties may matter. */
hs_status hs_mark_direct_convolutions(hs_graph *graph, hs_error *err);

/* Builds the model's graph for one variant's shapes, and runs the remaining passes. In the result every shape
 * is known, the only composites are the `kept` ops, and each output is computed by a node into memory of its
 * own. If `is_delegated`, what the file computes in FP32 stays so. The bytes of the folded constants are
 * subtracted from *fold_budget. */
hs_status hs_specialize(const hs_graph *model, const hs_input_shapes *input_shapes, const hs_op *const *kept,
                        bool is_delegated, size_t *fold_budget, hs_graph **out, hs_error *err);
/* Replaces a specialised graph with one in which the marked nodes are decomposed. */
hs_status hs_decompose(hs_graph **graph, const bool *marks, size_t *fold_budget, hs_error *err);

/* The ops that a graph can keep whole. NULL ends the list. */
extern const hs_op *const hs_composites[];

hs_output_rule hs_widen_rule;            /* computes 16-bit floats in FP32 */
hs_output_rule hs_flush_subnormals_rule; /* makes zeros of subnormal weights */
hs_rule hs_fold_batch_norm_rule;         /* folds batch norm, scales and shifts into weights and biases */
hs_rule hs_cache_form_rule;              /* gives caches that grow one form */
hs_rule hs_simplify_rule;                /* removes no-ops, and puts other nodes in a canonical form */
hs_rule hs_raise_rule;                   /* restores linear layers, norms and activations from their parts */
hs_rule hs_compose_rule;                 /* restores the composites that are kept */
hs_rule hs_layout_rule;                  /* moves transposes towards the outputs until they cancel */
hs_rule hs_view_rule;                    /* turns a node that moves no data into a reshape */
hs_rule hs_rescale_rule;                 /* folds scales into the integer product before them */
hs_rule hs_fuse_epilogue_rule;           /* fuses epilogues into the op before them */

/* For 8-bit activations. */
hs_rule hs_integer_product_rule; /* multiplies dequantised bytes as integers */
hs_rule hs_precision_rule;       /* quantises FP32 products */
hs_rule hs_unround_rule;         /* removes the rounding inside linear layers, norms and attention */
hs_rule hs_move_bytes_rule;      /* dequantises after the ops that only move elements */
hs_rule hs_sign_bytes_rule;      /* gives bytes the sign that multiplies fastest */
hs_rule hs_requantize_rule;      /* merges what lies between a Dequantize and a Quantize into one op */
hs_rule hs_pool_as_floats_rule;  /* lets a delegate take a pool of bytes */

#endif
