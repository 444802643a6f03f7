/* text.h - texts in the Open Inference Protocol, as a Triton ensemble would take them: one BYTES input named
 * "text", and one FP32 output named "embedding" or "scores". Any thread may call these. */
#ifndef HS_API_OIP_TEXT_H
#define HS_API_OIP_TEXT_H

#include "api/codec.h"

/* Whether a request's only input is "text", of BYTES, and the model is one for text. */
bool hs_oip_brings_text(const json_t *root, const hs_model_metadata *model);
/* Reads a request for which hs_oip_brings_text is true. `binary` is what follows the JSON. */
hs_status hs_oip_read_text(hs_text_request *request, const hs_model_metadata *model,
                           const hs_envelope *envelope, const char *binary, size_t binary_length,
                           hs_error *err);

#endif
