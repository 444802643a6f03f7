/* features.h - the shapes that a Core ML model declares for its inputs: enumerated ones, and ranges. */
#ifndef HS_IMPORT_PTE_COREML_FEATURES_H
#define HS_IMPORT_PTE_COREML_FEATURES_H

#include "engine/import/imported.h"
#include "engine/import/pte/coreml/model.h"

/* The note for a model whose state is read. */
#define HS_COREML_BLANK_STATE "Core ML keeps no initial value for a state, so it starts as zeros"

typedef struct hs_coreml_rows {
    hs_shape *shapes;
    size_t count; /* 0 unless the input's shapes are enumerated */
} hs_coreml_rows;

/* The feature with this name among the function's inputs or outputs, or an absent one. */
hs_pb hs_coreml_find_feature(const hs_coreml_model *model, unsigned field, hs_pb name);
/* HS_NO_DTYPE unless the feature is an array. */
hs_dtype hs_coreml_feature_dtype(hs_pb feature);

/* Reads an input's feature, whose shape in the program is `declared`. The port gets its fixed dims and the
 * limits of the others, and is bounded only if it was already. */
hs_status hs_coreml_read_feature(hs_pb feature, const hs_shape *declared, hs_zone *zone, hs_port *port,
                                 hs_coreml_rows *out_rows, hs_error *err);

/* Lists row i of every input as one variant, leaving out repeats. `rows` has an entry for each of the first
 * `input_count` inputs. Nothing is listed unless every dynamic input has rows, and equally many. */
hs_status hs_coreml_list_rows(const hs_coreml_rows *rows, int input_count, hs_zone *names, hs_imported *out,
                              hs_error *err);

#endif
