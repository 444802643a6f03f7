/* task.h - what texts and photos share in the Open Inference Protocol: a lone BYTES input, and a lone output.
 */
#ifndef HS_API_OIP_TASK_H
#define HS_API_OIP_TASK_H

#include "api/codec.h"
#include "api/json/view.h"

/* Whether the request's only input is BYTES, and has this name. */
bool hs_oip_brings_only(const json_t *root, const char *name);
/* Reads that input's shape. `things` is what messages call its elements. */
hs_status hs_oip_read_rows(const json_t *root, const char *things, bool takes_pairs, size_t *out_rows,
                           size_t *out_columns, hs_error *err);
/* Finds its "data", and leaves *out absent if the elements are binary. */
hs_status hs_oip_find_elements(const hs_envelope *envelope, size_t binary_length, hs_json_view *out,
                               hs_error *err);

/* Has one output, "embedding" or "scores", and nothing else. */
const hs_served_signature *hs_oip_task_signature(const hs_model_metadata *model);
hs_status hs_oip_encode_task(const hs_result *result, const hs_tensor *output, hs_message *out,
                             hs_error *err);

#endif
