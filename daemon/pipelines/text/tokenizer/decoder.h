/* decoder.h - turns the spellings of tokens back into text.
 *
 * Threads: it never changes once it is read. */
#ifndef HS_TOKENIZER_DECODER_H
#define HS_TOKENIZER_DECODER_H

#include "daemon/pipelines/text/tokenizer/steps.h"

typedef struct hs_token_decoder {
    struct hs_decoder_step *steps;
    size_t count;
} hs_token_decoder;

void hs_token_decoder_read(hs_tokenizer_builder *builder, const json_t *part, hs_token_decoder *out);
/* As hs_tokenizer_join. */
hs_status hs_token_decoder_join(const hs_token_decoder *decoder, const hs_utf8 *tokens, size_t count,
                                hs_buffer *out, hs_error *err);

#endif
