/* metadata.h - what the Open Inference Protocol and Triton's extensions say of a server and its models.
 *
 * Each function returns a new reference, or NULL if there is no memory. Any thread may call them. */
#ifndef HS_API_OIP_METADATA_H
#define HS_API_OIP_METADATA_H

#include "api/model_metadata.h"

json_t *hs_oip_server_metadata(void);
/* Returns a model's metadata, and takes the reference to `versions`. */
json_t *hs_oip_model_metadata(const hs_model_metadata *model, json_t *versions);
/* Returns the model's configuration in Triton's form. */
json_t *hs_oip_model_config(const hs_model_metadata *model);
/* Returns a row of Triton's repository index. `reason` is NULL if nothing is wrong. */
json_t *hs_oip_index_row(hs_model_id id, hs_model_state state, const char *reason);

#endif
