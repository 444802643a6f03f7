/* scope.h - one list of nodes and the names that they bind: a model's graph, a subgraph within it, or one
 * call of a function. Functions are inlined. Errors go to the scope's builder. */
#ifndef HS_IMPORT_ONNX_SCOPE_H
#define HS_IMPORT_ONNX_SCOPE_H

#include "engine/import/onnx/functions.h"
#include "engine/import/onnx/node.h"
#include "engine/ir/subgraph.h"
#include "hotshape/engine.h"

/* What all the scopes of a model share. */
typedef struct hs_onnx_model {
    hs_onnx_file onnx;
    hs_onnx_functions functions;
    hs_zone *names;
    hs_strings *strings;
    hs_subgraph **subgraphs;
    const hs_builder *root; /* of the model's own graph, whose first values are its inputs */
    hs_port *inputs;
    bool is_tabular;
    int depth;
    size_t inlined; /* nodes of functions */
} hs_onnx_model;

/* A tensor, or a sequence if `table` is set too. Both are NULL for an empty optional. */
typedef struct hs_onnx_value {
    hs_value *tensor, *table;
    hs_onnx_meaning meaning;
} hs_onnx_value;

typedef struct hs_onnx_scope {
    /* The caller sets the fields up to `call` before it opens the scope. */
    hs_onnx_model *model;
    hs_builder *b;
    int opset;
    struct hs_onnx_scope
        *outer; /* the scope whose names this one may use; it has `b`, or a builder that `b` is nested in */
    const hs_onnx_function *function; /* the function being inlined by `call`, or NULL */
    const hs_onnx_node *call;

    hs_zone zone;
    struct hs_file_node *nodes;
    size_t node_count;
    struct hs_onnx_binding **bindings; /* a hash table */
    size_t capacity;
} hs_onnx_scope;

void hs_onnx_open_graph(hs_onnx_scope *scope, hs_pb graph);
/* Takes the next declaration off `rest`, passing over initializers, which older files list among
 * the inputs. */
bool hs_onnx_next_input(const hs_onnx_scope *scope, hs_pb *rest, hs_pb *out);
void hs_onnx_bind(hs_onnx_scope *scope, hs_pb name, hs_onnx_value value);
void hs_onnx_translate_nodes(hs_onnx_scope *scope);
hs_onnx_value hs_onnx_value_named(hs_onnx_scope *scope, hs_pb name);
/* The TensorProto of an input that is an initializer or a Constant; otherwise absent. */
hs_pb hs_onnx_input_proto(const hs_onnx_node *n, int input);
void hs_onnx_close_scope(hs_onnx_scope *scope);

/* Translates a graph attribute of `n` with builder `b`, which is the node's own builder or one nested in it.
 * `results` receives a value for each output, even if only a placeholder. */
void hs_onnx_translate_subgraph(hs_onnx_node *n, const char *attr, hs_builder *b,
                                const hs_onnx_value *arguments, int argument_count, hs_onnx_value *results,
                                int result_count);

#endif
