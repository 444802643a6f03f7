/* heads.h - the layers that turn an encoder's hidden states into a task's outputs. */
#ifndef HS_IMPORT_HUGGINGFACE_HEADS_H
#define HS_IMPORT_HUGGINGFACE_HEADS_H

#include "engine/import/huggingface/encoder.h"

typedef struct hs_hf_outputs {
    int count;
    const char *names[2];
    hs_value *values[2];
    bool is_per_text; /* and not per token */
    int64_t width;    /* of the last axis, or 0 if each token has just one number */
} hs_hf_outputs;

/* The head that config.json names or, if it names none, the one that the tensors show. */
hs_status hs_hf_find_head(const hs_hf_encoder *encoder, hs_hf_head *out, hs_error *err);
/* Builds the encoder and the head. `first_only` is for HS_HF_NO_HEAD. */
hs_hf_outputs hs_hf_emit_outputs(hs_hf_encoder *encoder, hs_hf_head head, bool first_only);

#endif
