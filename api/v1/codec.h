/* codec.h - :predict, of TensorFlow Serving and KServe: plain nested arrays, in the model's own structure.
 *
 * "inputs" holds each tensor whole, and is answered by "outputs". "instances" holds rows, which are stacked
 * along a new first axis, and is answered by "predictions". The nesting gives the shapes, and the model gives
 * the types. */
#ifndef HS_API_V1_CODEC_H
#define HS_API_V1_CODEC_H

#include "api/codec.h"

extern const hs_codec hs_v1_codec;

/* These are the `decode` and `encode` of hs_v1_codec. */
hs_status hs_v1_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                       hs_error *err);
hs_status hs_v1_encode(const hs_result *result, hs_message *out, hs_error *err);

#endif
