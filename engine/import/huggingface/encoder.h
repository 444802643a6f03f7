/* encoder.h - builds the one encoder that all the families share, for padded or for packed texts.
 *
 * Hidden states are [batch, tokens, hidden] if they are padded, and [tokens, hidden] if they are packed.
 * Those of first tokens are [batch, hidden] or [texts, hidden]. */
#ifndef HS_IMPORT_HUGGINGFACE_ENCODER_H
#define HS_IMPORT_HUGGINGFACE_ENCODER_H

#include "engine/import/huggingface/checkpoint.h"
#include "engine/import/huggingface/config.h"
#include "engine/ops/ragged.h"

typedef struct hs_hf_encoder {
    hs_builder *b;
    hs_zone *names;
    const hs_hf_config *config;
    const hs_hf_checkpoint *checkpoint;
    const char *prefix; /* the family's, or empty */
    bool is_packed;
    /* Products and norms are ordinary ops, which a delegate can take and which also work on the filler. */
    bool computes_filler;
    hs_value *ids, *types;    /* `types` is NULL if the model takes none */
    hs_value *mask, *lengths; /* the first if it is padded, and the second if it is packed */

    /* Set by hs_hf_encode. */
    hs_value *layout[HS_RAGGED_OUTPUTS];
    hs_value *rows_used; /* of the latest hidden states, if they are packed */
} hs_hf_encoder;

/* Gives the last hidden states of all tokens, or of each text's first token alone. */
hs_value *hs_hf_encode(hs_hf_encoder *encoder, bool first_only);

/* The full name of one of the encoder's own modules. It lives as long as the model. */
const char *hs_hf_module(const hs_hf_encoder *encoder, const char *name);

typedef struct hs_hf_dense {
    const char *module;
    const char *weight_module, *bias_module; /* NULL for `module` */
    int64_t in, out;
    hs_value *residual; /* or NULL */
    hs_unary activation;
} hs_hf_dense;

/* activation(x * weight' + bias + residual) */
hs_value *hs_hf_emit_dense(const hs_hf_encoder *encoder, hs_value *x, const hs_hf_dense *dense);
hs_value *hs_hf_emit_norm(const hs_hf_encoder *encoder, hs_value *x, const char *module);
/* Makes the filler of packed rows zero, as it must be in an output. */
hs_value *hs_hf_emit_cleared(const hs_hf_encoder *encoder, hs_value *x);

#endif
