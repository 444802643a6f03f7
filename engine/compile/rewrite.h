/* rewrite.h - a pass: builds a new graph from an old one, node by node, offering each to a rule.
 *
 * The builder folds and merges what it can, the sweep drops what the rule left behind, and the verifier
 * checks the result. So a rule only has to recognise a pattern and emit something better. */
#ifndef HS_COMPILE_REWRITE_H
#define HS_COMPILE_REWRITE_H

#include "engine/ir/builder.h"

/* Rewrites a node with one output. The node is already in the new graph, where each value's `uses` counts all
 * its users, even those not yet rebuilt. Returns a value to replace the output, or NULL to keep it. */
typedef hs_value *hs_rule(hs_builder *b, const hs_node *node);

/* Rewrites one output of a node that may have several. It is called once for each, and returns a value to
 * replace that output, or NULL to keep it. */
typedef hs_value *hs_output_rule(hs_builder *b, const hs_node *node, int output);

/* What a graph is compiled for: the shape of each input, and the contents of the inputs that are shape
 * tensors. */
typedef struct hs_input_shapes {
    const hs_shape *shapes;
    const void *const *shape_tensors; /* by input, with NULL for other inputs; may itself be NULL */
} hs_input_shapes;

typedef struct hs_pass {
    const char *name;
    hs_rule *rule;                       /* may be NULL */
    hs_output_rule *output_rule;         /* may be NULL */
    const hs_input_shapes *input_shapes; /* NULL keeps the inputs as they are */
    const hs_op *const *kept;            /* NULL keeps the graph's own set */
    const bool *decomposed; /* by node: composites to decompose although their op is kept; may be NULL */
} hs_pass;

/* Runs one pass. The bytes of the folded constants are subtracted from *fold_budget. */
hs_status hs_rewrite(const hs_graph *from, const hs_pass *pass, size_t *fold_budget, hs_graph **out,
                     hs_error *err);

/* For rules. */

static inline bool hs_has_one_user(const hs_value *value)
{
    return value->uses <= 1;
}

/* Whether the value is a constant of one element. If so, it gives that number. */
bool hs_value_number(const hs_value *value, double *out);
/* If one of the node's two inputs is a constant number, gives the number and returns the other input.
 * Otherwise returns NULL. */
hs_value *hs_beside_number(const hs_node *node, double *out_number);
/* If `value` is x times a number, or x divided by a number whose reciprocal fits FP32, gives the factor and
 * returns x. Otherwise returns NULL. */
hs_value *hs_less_number_factor(const hs_value *value, double *out_factor);
/* Adds two constant biases into one. Returns NULL if changing the order of the sums would visibly change the
 * result. `first` may be NULL. */
hs_value *hs_merge_biases(hs_builder *b, hs_value *first, hs_value *second);
/* Emits `node` again with one input replaced or added, and under its own name. */
hs_value *hs_emit_changed(hs_builder *b, const hs_node *node, const void *attrs, int index, hs_value *input);

#endif
