/* model.h - a Core ML model's specification, opened at one function of its ML Program. */
#ifndef HS_IMPORT_PTE_COREML_MODEL_H
#define HS_IMPORT_PTE_COREML_MODEL_H

#include "engine/import/pte/coreml/folder.h"
#include "hotshape/protobuf.h"

typedef struct hs_coreml_model {
    hs_coreml_folder folder;
    const char *home; /* the folder of the specification, with no slash at its end */
    hs_pb_document document;
    hs_pb specification, description;

    hs_pb name, function, block;
    int opset; /* 5 for CoreML5, which is iOS 15's */
    /* The message that lists the function's features, and its fields for them. */
    hs_pb signature;
    unsigned inputs_field, outputs_field;
} hs_coreml_model;

/* Reads the specification from the model's `folder`, which the caller has opened. A NULL `function` is the
 * model's default. The model may not be moved afterwards. */
hs_status hs_coreml_model_read(hs_coreml_model *model, const char *function, hs_error *err);
/* Fails if anything that was read is damaged, which then explains any other failure. */
hs_status hs_coreml_model_check(const hs_coreml_model *model, hs_error *err);

/* The value under a key, in the map that is field `number` of the message. It is absent if there is none. */
hs_pb hs_coreml_map_value(hs_pb message, unsigned number, hs_pb key);
hs_pb hs_coreml_text(const char *string);

#endif
