/* metadata.h - what TensorFlow Serving's API says of a model.
 *
 * Each function returns a new reference, or NULL if there is no memory. Any thread may call them. */
#ifndef HS_API_V1_METADATA_H
#define HS_API_V1_METADATA_H

#include "api/model_metadata.h"

json_t *hs_v1_model_signature(const hs_model_metadata *model);
/* Returns an item of "model_version_status". `reason` is NULL if nothing is wrong. */
json_t *hs_v1_version_status(hs_model_id id, hs_model_state state, const char *reason);

#endif
