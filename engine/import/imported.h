/* imported.h - what every importer produces: a graph, and the description of its inputs and outputs. */
#ifndef HS_IMPORT_IMPORTED_H
#define HS_IMPORT_IMPORTED_H

#include "engine/ir/subgraph.h"
#include "hotshape/engine.h"

enum {
    HS_MAX_PROPERTIES = 256
};

typedef struct hs_imported {
    hs_graph *graph;        /* its inputs have at most a known rank; each variant supplies their dims */
    hs_subgraph *subgraphs; /* the caller frees them, even after a failure */
    const char *platform;
    hs_port *inputs, *outputs;
    const hs_tree *input_tree, *output_tree; /* the trees and notes are as in hs_signature */
    const char *note, *unlisted_note;
    const hs_shape *listed_shapes; /* as in hs_signature */
    size_t listed_count;
    hs_property *properties;
    int property_count;
    const char **initializer_names; /* as in hs_signature */
    int initializer_count;
    hs_strings strings; /* the caller frees them, even after a failure */
    bool is_tabular;
    const char *method;
    bool has_state;
    /* The graph has one more input than `inputs` for each of these. After `outputs`, it has each one's last
     * value and its initial value in turn. The second is a constant, or a scalar that stands for zeros. */
    int buffer_count;
    bool has_exact_outputs; /* the outputs' declared shapes are binding, and not hints */
} hs_imported;

/* Copies a property into the result. Any after the first HS_MAX_PROPERTIES are ignored. */
hs_status hs_add_property(hs_imported *imported, hs_zone *names, const void *key, size_t key_size,
                          const void *value, size_t value_size, hs_error *err);
/* Adds to the result's note, unless that says this already. `text` must last as long as `names`. */
hs_status hs_add_note(hs_imported *imported, hs_zone *names, const char *text, hs_error *err);

#endif
