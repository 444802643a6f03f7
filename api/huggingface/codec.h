/* codec.h - Hugging Face's inference API. It has one route, and the model's task says what a body means. */
#ifndef HS_API_HUGGINGFACE_CODEC_H
#define HS_API_HUGGINGFACE_CODEC_H

#include "api/codec.h"

extern const hs_codec hs_huggingface_codec;

/* This is the `decode` of hs_huggingface_codec. */
hs_status hs_huggingface_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                                hs_error *err);
/* What it does for a model that takes photos. */
hs_status hs_huggingface_decode_photos(hs_request *request, const hs_model_metadata *model,
                                       hs_request_body body, hs_error *err);

#endif
