/* control.h - ops that own subgraphs. They have no kernels: the executor runs them, as late steps. */
#ifndef HS_OPS_CONTROL_H
#define HS_OPS_CONTROL_H

#include "engine/ir/subgraph.h"

typedef struct hs_control_attrs {
    hs_subgraph *body, *otherwise;
    int64_t carried; /* Loop */
} hs_control_attrs;

/* Takes a condition, the inputs of `body`, then those of `otherwise`. Once the condition is constant, it
 * decomposes into the branch that is taken. */
extern const hs_op hs_op_if;
/* An If whose branch is chosen during the run. Its inputs are those of hs_op_if. */
extern const hs_op hs_op_late_if;

/* Takes the greatest number of trips, a condition, the carried values, then values that never change. The
 * body takes the same inputs, but with the trip's number first. The body gives the next condition, the next
 * carried values, then values to stack along a new first axis. The node's outputs are the final carried
 * values and the stacks. Its last inputs, one for each stack, are the stacks to give if there are no
 * trips. */
extern const hs_op hs_op_loop;

/* A part of a graph, compiled once the shapes that reach it are known. */
extern const hs_op hs_op_stage;

enum {
    HS_LOOP_COUNTERS = 2 /* the inputs before the carried values */
};

static inline const hs_control_attrs *hs_control_attrs_of(const hs_node *node)
{
    return node->attrs;
}

/* Opens a loop's body. Its carried values are the next inputs that the nested builder is given, and its
 * outputs are as hs_op_loop says. Gives the trip's number, and the condition in *out_condition. */
hs_value *hs_loop_open(hs_nested_builder *nested, hs_builder *outer, hs_value *most_trips,
                       hs_value *condition, hs_value **out_condition);
/* Emits the loop and closes the nested builder. `row_shapes` has a row's shape for each stack, as far as it
 * is known.
 */
void hs_loop_close(hs_nested_builder *nested, hs_subgraph **subgraphs, int carried,
                   const hs_shape *row_shapes, int stacks, hs_value **outputs);
/* Emits an If of two nested builders, the true branch first, and closes them. */
void hs_if_close(hs_nested_builder branches[2], hs_subgraph **subgraphs, hs_value *condition,
                 int output_count, hs_value **outputs);

/* The branch that an If takes for `condition`, and the index of the node's first input for that branch. */
const hs_subgraph *hs_branch(const hs_control_attrs *attrs, bool condition, int *out_first_input);
/* The one element of a condition or a trip count. */
hs_status hs_read_control_value(const hs_tensor *tensor, const char *what, int64_t *out, hs_error *err);

#endif
