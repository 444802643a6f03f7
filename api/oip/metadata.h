/* metadata.h - what the Open Inference Protocol and Triton's extensions say of a server and its models.
 *
 * Each call gives a new reference, or NULL if there is no memory. Any thread may make them. */
#ifndef HS_API_OIP_METADATA_H
#define HS_API_OIP_METADATA_H

#include "api/model_metadata.h"

json_t *hs_oip_server_metadata(void);
/* Takes the reference to `versions`. */
json_t *hs_oip_model_metadata(const hs_model_metadata *model, json_t *versions);
/* Triton's model configuration. */
json_t *hs_oip_model_config(const hs_model_metadata *model);
/* A row of Triton's repository index. `reason` is NULL if nothing is amiss. */
json_t *hs_oip_index_row(hs_model_id id, hs_model_state state, const char *reason);

#endif
