/* loaded_model.h - a model in memory, with all that its settings add. repository/load.h makes one.
 *
 * Ownership: it owns everything in it, and must not move. It starts as {0}, and is freed before the devices.
 * Threads:   any, once it is loaded. */
#ifndef HS_DAEMON_LOADED_MODEL_H
#define HS_DAEMON_LOADED_MODEL_H

#include "api/model_metadata.h"
#include "daemon/model/signature.h"
#include "daemon/model/variant_selector.h"

typedef struct hs_loaded_model {
    hs_model *model; /* the engine's */
    hs_signature_draft signature;
    hs_compiler compiler;
    hs_model_metadata metadata; /* its id is the source's, which it borrows */
    json_t *document;           /* of the settings, or NULL */
    hs_model_settings settings;
    hs_variant_selector selector;
    hs_tensor_list defaults;
    hs_labels *labels;
} hs_loaded_model;

#endif
