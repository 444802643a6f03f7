/* import.h - reads a model file of any format into a graph. The file is untrusted: whatever it holds, the
 * result is a checked graph or an error that says where. */
#ifndef HS_IMPORT_IMPORT_H
#define HS_IMPORT_IMPORT_H

#include <limits.h>

#include "engine/base/file.h"
#include "engine/import/imported.h"

typedef enum hs_model_kind {
    HS_MODEL_ONNX,
    HS_MODEL_PROGRAM,
    HS_MODEL_COREML,
    HS_MODEL_SAFETENSORS,
    HS_MODEL_SAFETENSORS_INDEX,
} hs_model_kind;

typedef struct hs_model_file {
    const char *method;
    bool keeps_state;
    hs_file file; /* of a Core ML package, its manifest */
    char manifest_path[PATH_MAX];
    hs_model_kind kind;
    bool has_named_delegate; /* a delegate gets all that it supports */
    const hs_format *format; /* what the file looks like if it proves not to be ONNX; or NULL */
} hs_model_file;

/* Opens the file and recognises its format by the file's first bytes, or a Core ML package by its name. The
 * caller closes the file, unless this fails, and may not move `out`. */
hs_status hs_model_file_open(const char *path, const hs_model_options *options, hs_model_file *out,
                             hs_error *err);
/* Runs the importer for the file's format. Ports and names are allocated in `names`, and constants in
 * `store`. */
hs_status hs_import(const hs_model_file *source, hs_zone *names, hs_store *store, hs_imported *out,
                    hs_error *err);

#endif
