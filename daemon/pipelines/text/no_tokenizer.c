/* no_tokenizer.c - takes the tokenizer's place in a build without text. No tokenizer ever loads, so every
 * model refuses texts, and the other functions are never reached with one. */
#include "daemon/pipelines/text/tokenizer/tokenizer.h"

static hs_status refuse(hs_error *err)
{
    return hs_fail(err, HS_UNSUPPORTED, "this build has no tokenizers; configure it with --with-text");
}

hs_status hs_tokenizer_load(const char *folder, const hs_tokenizer_options *options, hs_tokenizer **out,
                            hs_error *err)
{
    (void)folder, (void)options, (void)out;
    return refuse(err);
}

void hs_tokenizer_free(hs_tokenizer *tokenizer)
{
    (void)tokenizer;
}

const hs_tokenizer_info *hs_tokenizer_describe(const hs_tokenizer *tokenizer)
{
    (void)tokenizer;
    return NULL;
}

hs_utf8 hs_tokenizer_token_text(const hs_tokenizer *tokenizer, int32_t id)
{
    (void)tokenizer, (void)id;
    return (hs_utf8){0};
}

bool hs_tokenizer_is_special(const hs_tokenizer *tokenizer, int32_t id)
{
    (void)tokenizer, (void)id;
    return false;
}

hs_status hs_tokenizer_join(const hs_tokenizer *tokenizer, const hs_utf8 *tokens, size_t count,
                            hs_buffer *out, hs_error *err)
{
    (void)tokenizer, (void)tokens, (void)count, (void)out;
    return refuse(err);
}

hs_status hs_tokenizer_encode(const hs_tokenizer *tokenizer, hs_utf8 first, hs_utf8 second,
                              const hs_encode_options *options, hs_encoding *encoding, hs_error *err)
{
    (void)tokenizer, (void)first, (void)second, (void)options, (void)encoding;
    return refuse(err);
}

void hs_encoding_free(hs_encoding *encoding)
{
    (void)encoding;
}
