/* signature.h - builds the served signature from the engine's signature, with the names that the settings
 * give.
 *
 * Ownership: a draft borrows the engine's signature and the settings. It starts as {0}, and needs
 *            hs_signature_draft_free even if it fails to start.
 * Threads:   one thread at a time while the model is set up. After that the signature never changes. */
#ifndef HS_DAEMON_SIGNATURE_H
#define HS_DAEMON_SIGNATURE_H

#include "api/signature.h"
#include "daemon/config/model_settings.h"

typedef struct hs_signature_draft {
    hs_served_signature signature;
    hs_served_port *inputs; /* the signature's ports, writable during set-up; the outputs follow */
    json_t *made_names;     /* holds the names that come from neither the file nor the settings */
    hs_strings strings, fields;
    const char **columns;
} hs_signature_draft;

hs_status hs_signature_draft_start(hs_signature_draft *draft, const hs_signature *file,
                                   const hs_model_settings *settings, hs_error *err);
void hs_signature_draft_free(hs_signature_draft *draft);

#endif
