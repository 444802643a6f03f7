/* import.h - reads a model file of any format into a graph. The file is untrusted: whatever it holds, the
 * result is a checked graph or an error that says where. */
#ifndef HS_IMPORT_IMPORT_H
#define HS_IMPORT_IMPORT_H

#include "engine/base/file.h"
#include "engine/ir/body.h"
#include "hotshape/engine.h"

enum {
    HS_MAX_PROPERTIES = 256
};

typedef struct hs_imported {
    hs_graph *graph; /* its inputs have a rank at most: their dims are left for each variant to give */
    hs_body *bodies; /* the caller frees them, even after a failure */
    const char *platform;
    hs_port *inputs, *outputs;
    const hs_tree *input_tree, *output_tree; /* these four are as in hs_signature */
    const char *note, *unlisted_note;
    hs_property *properties;
    int property_count;
    const char **initializer_names; /* and so are these */
    int initializer_count;
    const char *method;
    bool has_state;
    bool has_exact_outputs; /* the shapes that they declare are more than hints */
} hs_imported;

typedef struct hs_model_file {
    const char *method;
    hs_file file;
    bool is_program;         /* ExecuTorch's, and not ONNX */
    const hs_format *format; /* what it looks like, should it not be ONNX; or NULL */
} hs_model_file;

/* Tells the format by the file's first bytes. The caller closes the file, unless this fails. */
hs_status hs_model_file_open(const char *path, const hs_model_options *options, hs_model_file *out,
                             hs_error *err);
/* Ports and names go in `names`, and constants in `store`. */
hs_status hs_import(const hs_model_file *source, hs_pool *names, hs_store *store, hs_imported *out,
                    hs_error *err);

/* For the importers. Those past HS_MAX_PROPERTIES are passed over. */
hs_status hs_add_property(hs_imported *imported, hs_pool *names, const void *key, size_t key_size,
                          const void *value, size_t value_size, hs_error *err);

hs_status hs_import_onnx(const hs_file *file, hs_pool *names, hs_store *store, hs_imported *out,
                         hs_error *err);
hs_status hs_import_pte(const hs_model_file *source, hs_pool *names, hs_store *store, hs_imported *out,
                        hs_error *err);

#endif
