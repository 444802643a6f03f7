/* description.h - a compiled model as JSON, as "hotshape inspect --json" and the variants route show it.
 *
 * Threads: any thread. Each function returns a new reference, or NULL if there is no memory. */
#ifndef HS_API_DESCRIPTION_H
#define HS_API_DESCRIPTION_H

#include "api/model_metadata.h"

json_t *hs_json_node(const hs_node_info *node);
json_t *hs_json_variant(const hs_served_signature *signature, const hs_variant_info *info);
/* Returns the structure of a :predict answer, with each output's name in place of its values. */
json_t *hs_json_output_tree(const hs_served_signature *signature);
/* Describes the whole model, and takes the reference to `variants`. */
json_t *hs_json_model(const hs_model_metadata *model, size_t weight_bytes, json_t *variants);

#endif
