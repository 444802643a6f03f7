/* rewrite.h - a pass: builds a new graph from an old one, node by node, offering each to a rule.
 *
 * The builder folds and merges what it can, the sweep drops what the rule left behind, and the verifier
 * checks the result. So a rule only has to recognise a pattern and emit something better. */
#ifndef HS_COMPILE_REWRITE_H
#define HS_COMPILE_REWRITE_H

#include "engine/ir/builder.h"

/* `node` has one output and is already in the new graph, where each value's `uses` counts all its users, even
 * those still to come. Returns a value to stand for the output, or NULL to keep it. */
typedef hs_value *hs_rule(hs_builder *b, const hs_node *node);

/* The same for a node with any number of outputs, asked once for each. */
typedef hs_value *hs_output_rule(hs_builder *b, const hs_node *node, int output);

/* What is known of a graph's inputs when it is compiled. */
typedef struct hs_input_shapes {
    const hs_shape *shapes;
    const void *const *shape_tensors; /* NULL where a value is not given, or if none is */
} hs_input_shapes;

typedef struct hs_pass {
    const char *name;
    hs_rule *rule;                       /* may be NULL */
    hs_output_rule *output_rule;         /* may be NULL */
    const hs_input_shapes *input_shapes; /* NULL keeps the inputs as they are */
    const hs_op *const *kept;            /* NULL hands on the graph's own set */
    const bool *decomposed; /* by node: composites that go, though their op is kept; may be NULL */
} hs_pass;

/* What folding makes is taken off *fold_budget. */
hs_status hs_rewrite(const hs_graph *from, const hs_pass *pass, size_t *fold_budget, hs_graph **out,
                     hs_error *err);

/* For rules. */

static inline bool hs_has_one_user(const hs_value *value)
{
    return value->uses <= 1;
}

/* Whether it is a constant of one element. */
bool hs_value_number(const hs_value *value, double *out);
/* For a node with two inputs, one of them a number: the other. Otherwise NULL. */
hs_value *hs_beside_number(const hs_node *node, double *out_number);
/* x, if `value` is x times a number, or over one whose reciprocal FP32 holds. Otherwise NULL. */
hs_value *hs_less_number_factor(const hs_value *value, double *out_factor);
/* One bias that does the work of two constant ones, or NULL if the order of the sums would show. `first` may
 * be NULL. */
hs_value *hs_merge_biases(hs_builder *b, hs_value *first, hs_value *second);
/* Emits `node` again with one input replaced or added, and under its own name. */
hs_value *hs_emit_changed(hs_builder *b, const hs_node *node, const void *attrs, int index, hs_value *input);

#endif
