/* graph.h - the engine's SSA graph. Importers make one, and nothing after them knows the file format.
 *
 * Nodes are in running order. An output is identified by its position alone: the same value may stand at
 * several, and may be an input or a constant. Graphs are made by a builder and not edited: a pass builds a
 * new one.
 *
 * Ownership: a graph owns its nodes and values, holds its constants, and borrows names from its model.
 * Threads:   a finished graph never changes; any thread may read it. */
#ifndef HS_IR_GRAPH_H
#define HS_IR_GRAPH_H

#include <stdio.h>

#include "engine/base/zone.h"
#include "engine/ir/op.h"
#include "engine/ir/weights.h"

struct hs_value {
    int id; /* its index in the graph */
    hs_dtype dtype;
    hs_shape shape;        /* the rank or any dim may be HS_UNKNOWN */
    hs_node *producer;     /* NULL for an input or a constant */
    hs_constant *constant; /* or NULL */
    int uses;              /* by nodes, and as an output of the graph */
    hs_node *first_reader; /* for the builder: the first node that has this value as its newest input */
};

struct hs_node {
    const hs_op *op;
    const void *attrs;
    const char *name;
    int input_count, output_count;
    hs_value *const *inputs; /* NULL for an absent optional one */
    hs_value **outputs;
};

typedef struct hs_graph {
    hs_zone zone;
    hs_store *store;
    const hs_op *const *kept; /* the composites that stay whole; NULL-ended; may be NULL */
    hs_value **values, **inputs, **outputs;
    hs_node **nodes;
    int value_count, input_count, output_count, node_count;
    int value_capacity, node_capacity, input_capacity, output_capacity;
} hs_graph;

/* Makes an empty graph. Returns NULL if there is no memory. */
hs_graph *hs_graph_create(hs_store *store, int input_count, int output_count);
/* Adds a value with no producer. Returns NULL if there is no memory. */
hs_value *hs_graph_add_value(hs_graph *graph, hs_dtype dtype, const hs_shape *shape);
/* Adds a copy of `draft` with no check, and gives it new outputs with the types and shapes of `results`.
 * Returns NULL if there is no memory. */
hs_node *hs_graph_add_node(hs_graph *graph, const hs_node *draft, const hs_tensor *results);
/* Sets an input. `index` may be one past the last. Returns false if there is no memory. */
bool hs_graph_set_input(hs_graph *graph, int index, hs_value *value);
/* Sets an output. `index` may be one past the last. Returns false if there is no memory. */
bool hs_graph_set_output(hs_graph *graph, int index, hs_value *value);
void hs_graph_free(hs_graph *graph);

bool hs_graph_keeps(const hs_graph *graph, const hs_op *op);

/* Drops what no output needs, renumbers the values and counts their uses. */
void hs_graph_sweep(hs_graph *graph);
/* The memory of the graph itself, without its constants. */
size_t hs_graph_bytes(const hs_graph *graph);

/* Checks order, types, use counts and every known shape. No decomposition may be left that could have been
 * expanded, nor a composite that is not kept. Failure is HS_INTERNAL: a pass is at fault. */
hs_status hs_graph_verify(const hs_graph *graph, hs_error *err);

/* One line a node: %5 = Transpose(%4) perm=[0,2,1] : FP32[1,8,3] */
void hs_graph_print(const hs_graph *graph, FILE *out);

static inline hs_value *hs_input(const hs_node *node, int index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

/* The node that made `value`, if its op is `op`. */
static inline hs_node *hs_made_by(const hs_value *value, const hs_op *op)
{
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}

/* The value as a tensor. It has data only if the value is a constant whose plain data is never freed. NULL
 * gives an absent tensor. */
hs_tensor hs_value_tensor(const hs_value *value);
size_t hs_value_bytes(const hs_value *value);
/* Whether the inputs' shapes and the shape tensors' values are all known. */
bool hs_node_is_static(const hs_node *node);
/* Describes the inputs, then the outputs, in `tensors`, and makes a call of them for one thread. */
hs_call hs_node_call(const hs_node *node, hs_tensor *tensors);
/* Puts the node's name and op before the message. */
hs_status hs_node_blame(const hs_node *node, hs_error *err);
hs_status hs_blame_op(const hs_op *op, const char *node_name, hs_error *err);

#endif
