/* loaded_model.h - a model in memory, with all that its settings add. repository/load.h makes one.
 *
 * Ownership: a loaded model owns everything in it, and must not move. It starts as {0}, and must be freed
 *            before the devices are closed.
 * Threads:   any thread, once it is loaded. */
#ifndef HS_DAEMON_LOADED_MODEL_H
#define HS_DAEMON_LOADED_MODEL_H

#include "api/model_metadata.h"
#include "daemon/model/sequence_inputs.h"
#include "daemon/model/triton_ports.h"
#include "daemon/model/variant_selector.h"

typedef struct hs_loaded_model {
    hs_model *model; /* the engine's model */
    hs_signature_draft signature;
    hs_compiler compiler;
    hs_model_metadata metadata; /* its id is borrowed from the source */
    /* What codecs are given. It is the same, but for the ports that a config.pbtxt changes. */
    hs_model_metadata served;
    hs_triton_ports triton;
    json_t *document; /* the JSON of the settings, or NULL */
    hs_model_settings settings;
    hs_variant_selector selector;
    hs_tensor_list defaults;
    hs_sequence_inputs sequence_inputs;
    hs_labels *labels;
    struct hs_text_model *text;   /* NULL if its folder has no sign of text */
    struct hs_image_model *image; /* NULL if there is no sign that it is for photos */
    const hs_model *packed_model; /* a second method that `text` runs, with the same weights; or NULL */
} hs_loaded_model;

/* Methods that share weights each count a part of them. */
static inline size_t hs_loaded_weight_bytes(const hs_loaded_model *loaded)
{
    return hs_model_weight_bytes(loaded->model) +
           (loaded->packed_model ? hs_model_weight_bytes(loaded->packed_model) : 0);
}

#endif
