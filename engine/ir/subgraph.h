/* subgraph.h - graphs within graphs: a branch, a loop's body, a late stage.
 *
 * A body is closed: what it needs of the graph around it is among its inputs, or is a constant of its own.
 *
 * Ownership: a model holds the list of its bodies, and nodes borrow them. Until the model is ready, passes
 * may give a body another graph with the same inputs and outputs. */
#ifndef HS_IR_SUBGRAPH_H
#define HS_IR_SUBGRAPH_H

#include "engine/ir/builder.h"

typedef struct hs_subgraph {
    struct hs_subgraph *next; /* an older one */
    hs_graph *graph;
    int id; /* how many are older */
} hs_subgraph;

void hs_subgraphs_free(hs_subgraph *list);

/* Builds a body inside the graph that `outer` is building. An error in either fails both, in the end. */
typedef struct hs_nested_builder {
    hs_builder b, *outer;
    hs_value **operands; /* in the outer graph, one for each of the body's inputs */
    int operand_count;
    hs_value **captures; /* by the id of an outer value: what stands for it in the body */
    int capture_capacity;
} hs_nested_builder;

void hs_nested_builder_open(hs_nested_builder *nested, hs_builder *outer);
/* A new input of any shape, whose first value is `operand`. */
hs_value *hs_nested_builder_input(hs_nested_builder *nested, hs_value *operand);
/* An outer value, as the body sees it. */
hs_value *hs_nested_builder_capture(hs_nested_builder *nested, hs_value *outer);
void hs_nested_builder_output(hs_nested_builder *nested, hs_value *value);
/* NULL after an error. The operands last until the nested builder is closed. */
hs_subgraph *hs_nested_builder_finish(hs_nested_builder *nested, hs_subgraph **list);
/* For a nested builder that is finished. */
void hs_nested_builder_close(hs_nested_builder *nested);

/* Emits the nodes of `graph`, with `inputs` for its inputs, and gives what stands for its outputs. */
void hs_emit_graph(hs_builder *b, const hs_graph *graph, hs_value *const *inputs, hs_value **outputs);
/* Emits a node of another graph. `new_of`, by that graph's ids, has its inputs but for constants, and gains
 * its outputs. */
void hs_emit_mapped(hs_builder *b, const hs_node *node, hs_value **new_of);
hs_value *hs_mapped(hs_builder *b, const hs_value *value, hs_value *const *new_of);

#endif
