/* codec.h - the Open Inference Protocol (v2), with Triton's binary tensors and classification.
 *
 * Decoding checks the inputs' types against the model. Their shapes are checked later, when a variant is
 * selected. Binary inputs point into the body unless they are misaligned, so the body must outlive the
 * request. */
#ifndef HS_API_OIP_CODEC_H
#define HS_API_OIP_CODEC_H

#include "api/codec.h"

extern const hs_codec hs_oip_codec;

/* These are the `decode` of hs_oip_codec, and its `encode` for a result of tensors. */
hs_status hs_oip_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                        hs_error *err);
hs_status hs_oip_read_parameters(hs_request_body body, json_t **out, hs_error *err);
hs_status hs_oip_encode(const hs_result *result, hs_message *out, hs_error *err);

#endif
