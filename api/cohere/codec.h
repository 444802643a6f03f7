/* codec.h - reranking as in Cohere's API, in both versions, and in Jina's. No two of them give one field
 * different meanings, so one codec reads and answers all three. */
#ifndef HS_API_COHERE_CODEC_H
#define HS_API_COHERE_CODEC_H

#include "api/codec.h"

extern const hs_codec hs_cohere_codec;

hs_error_form hs_cohere_error;

#endif
