/* subgraph.h - graphs within graphs: a branch, a loop's body, or a late stage.
 *
 * A subgraph is closed: whatever it needs from the graph around it is one of its inputs, or a constant of its
 * own.
 *
 * Ownership: a model holds the list of its subgraphs, and nodes borrow them. Until the model is ready, a pass
 *            may replace a subgraph's graph with another that has the same inputs and outputs. */
#ifndef HS_IR_SUBGRAPH_H
#define HS_IR_SUBGRAPH_H

#include "engine/ir/builder.h"

typedef struct hs_subgraph {
    struct hs_subgraph *next; /* the one made before it */
    hs_graph *graph;
    int id; /* how many were made before it */
} hs_subgraph;

void hs_subgraphs_free(hs_subgraph *list);

/* Builds a subgraph inside the graph that `outer` is building. An error in either builder has failed both by
 * the time that the subgraph is finished. */
typedef struct hs_nested_builder {
    hs_builder b, *outer;
    hs_value **operands; /* in the outer graph, one for each of the subgraph's inputs */
    int operand_count;
    hs_value **captures; /* by the id of an outer value: what stands for it in the subgraph */
    int capture_capacity;
} hs_nested_builder;

void hs_nested_builder_open(hs_nested_builder *nested, hs_builder *outer);
/* A new input of any shape, whose first value is `operand`. */
hs_value *hs_nested_builder_input(hs_nested_builder *nested, hs_value *operand);
/* The value that stands for an outer value inside the subgraph. */
hs_value *hs_nested_builder_capture(hs_nested_builder *nested, hs_value *outer);
void hs_nested_builder_output(hs_nested_builder *nested, hs_value *value);
/* Adds the subgraph to `list` and returns it, or returns NULL after an error. The operands last until the
 * builder is closed. */
hs_subgraph *hs_nested_builder_finish(hs_nested_builder *nested, hs_subgraph **list);
/* Frees a nested builder that has been finished. */
void hs_nested_builder_close(hs_nested_builder *nested);

/* Emits the nodes of `graph`, with `inputs` for its inputs, and gives what stands for its outputs. */
void hs_emit_graph(hs_builder *b, const hs_graph *graph, hs_value *const *inputs, hs_value **outputs);
/* Emits a copy of a node of another graph. `new_of` maps that graph's value ids to new values. It must hold
 * the node's inputs, other than constants, and it receives the node's outputs. */
void hs_emit_mapped(hs_builder *b, const hs_node *node, hs_value **new_of);
hs_value *hs_mapped(hs_builder *b, const hs_value *value, hs_value *const *new_of);

#endif
