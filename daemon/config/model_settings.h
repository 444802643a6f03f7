/* model_settings.h - one model's settings, checked as far as they can be without the model.
 *
 * Ownership: the fields borrow from the object that was read.
 * Threads:   any. */
#ifndef HS_DAEMON_MODEL_SETTINGS_H
#define HS_DAEMON_MODEL_SETTINGS_H

#include "daemon/config/placement.h"

typedef enum hs_unlisted {
    HS_UNLISTED_COMPILE,
    HS_UNLISTED_REJECT,
} hs_unlisted;

/* A pointer is NULL where the key is absent. */
typedef struct hs_model_settings {
    json_t *shapes, *dims, *axes;
    hs_unlisted unlisted;
    hs_placement delegates;
    hs_switch strict_placement, delegate_small_regions;
    const char *file, *method;
    json_t *inputs, *outputs;
} hs_model_settings;

/* A NULL `object` gives the defaults. */
hs_status hs_model_settings_read(json_t *object, hs_model_settings *out, hs_error *err);

#endif
