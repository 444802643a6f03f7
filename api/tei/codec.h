/* codec.h - the routes of Hugging Face's text-embeddings-inference. Each has a codec. */
#ifndef HS_API_TEI_CODEC_H
#define HS_API_TEI_CODEC_H

#include "api/codec.h"

extern const hs_codec hs_tei_embed_codec, hs_tei_rerank_codec, hs_tei_predict_codec, hs_tei_tokenize_codec;

hs_error_form hs_tei_error;

/* What /info says of the server. */
typedef struct hs_tei_limits {
    size_t concurrent_requests, tokenization_workers;
} hs_tei_limits;

/* Makes the answer of /info, for a model that has a task. */
json_t *hs_tei_info(const hs_model_metadata *model, hs_tei_limits limits);

#endif
