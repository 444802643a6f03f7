/* builder.h - the one way to make a graph.
 *
 * Each node is checked, and given its shapes if its inputs' are known, as it is added. A decomposition is
 * expanded, a node of constants is folded, and one that exists already is not added again. No importer or
 * pass has to do these things itself.
 *
 * The builder keeps its first error. Later calls do nothing and return a harmless placeholder, so callers
 * chain them and learn the outcome from hs_builder_finish. */
#ifndef HS_IR_BUILDER_H
#define HS_IR_BUILDER_H

#include "engine/ir/duplicates.h"

struct hs_builder {
    hs_graph *graph;
    hs_error *err;
    bool failed;
    const char *name;   /* given to new nodes */
    size_t fold_budget; /* bytes that folding may still make; past it nodes are left to run */
    /* While this is set, a node of constants whose result is large stays a node. Nested builders do not
     * inherit it. */
    bool defers_folding;
    hs_value placeholder;
    hs_duplicates known;
};

void hs_builder_start(hs_builder *b, hs_store *store, int input_count, int output_count, size_t fold_budget,
                      hs_error *err);
/* Sets one of the graph's inputs. An index one past the last adds an input. */
hs_value *hs_builder_input(hs_builder *b, int index, hs_dtype dtype, const hs_shape *shape);
/* Sets one of the graph's outputs. An index one past the last adds an output. */
void hs_builder_output(hs_builder *b, int index, hs_value *value);
/* Sweeps the graph and hands it over, or frees it and returns the first error. */
hs_status hs_builder_finish(hs_builder *b, hs_graph **out);

/* Frees the graph, whether or not the builder has failed. The builder may also be {0}. */
void hs_builder_discard(hs_builder *b);

/* Fails the builder, and returns the placeholder. */
hs_value *hs_builder_fail(hs_builder *b, hs_status status, const char *format, ...) HS_PRINTF(3, 4);
/* Fails the builder with HS_NO_MEMORY, and returns the placeholder. */
hs_value *hs_builder_out_of_memory(hs_builder *b);
/* Takes the status of a call that was given b->err. Returns whether that call, and everything before it,
 * succeeded. */
bool hs_builder_check(hs_builder *b, hs_status status);

/* Adds `draft`, whose `name` and `outputs` are ignored. */
void hs_emit_node(hs_builder *b, const hs_node *draft, hs_value **outputs);
/* A node with one output. */
hs_value *hs_emit_list(hs_builder *b, const hs_op *op, const void *attrs, hs_value *const *inputs, int count);
#define hs_emit(b, op, attrs, ...)                                                                           \
    hs_emit_list(b, op, attrs, (hs_value *[]){__VA_ARGS__},                                                  \
                 (int)(sizeof((hs_value *[]){__VA_ARGS__}) / sizeof(hs_value *)))

/* Emits a constant. The graph takes its own reference to it. */
hs_value *hs_emit_constant(hs_builder *b, hs_dtype dtype, const hs_shape *shape, hs_constant *constant);
/* Copies the data. */
hs_value *hs_emit_tensor(hs_builder *b, const hs_tensor *tensor);
hs_value *hs_emit_scalar(hs_builder *b, hs_dtype dtype, double value);
hs_value *hs_emit_ints(hs_builder *b, const int64_t *values, int count);

#endif
