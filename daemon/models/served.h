/* served.h - a loaded model, with all that its settings add.
 *
 * Ownership: it owns everything in it, and must not move. It starts as {0}, and is freed before the devices.
 * Threads:   any, once it is loaded. */
#ifndef HS_DAEMON_SERVED_H
#define HS_DAEMON_SERVED_H

#include "api/face.h"
#include "daemon/models/fitting.h"
#include "daemon/models/signature.h"

typedef struct hs_served {
    hs_model *model;
    hs_signature_draft signature;
    hs_compiler compiler;
    hs_face face;     /* its id is the source's, which it borrows */
    json_t *document; /* of the settings, or NULL */
    hs_model_settings settings;
    hs_fitting fitting;
    hs_tensor_list defaults;
    hs_labels *labels;
} hs_served;

#endif
