/* codec.h - OpenAI's embeddings, and its description of a model. */
#ifndef HS_API_OPENAI_CODEC_H
#define HS_API_OPENAI_CODEC_H

#include "api/codec.h"

extern const hs_codec hs_openai_codec;

hs_error_form hs_openai_error;

/* Makes the object that OpenAI's clients read as a model. */
json_t *hs_openai_model(const char *name, double created_seconds);

#endif
