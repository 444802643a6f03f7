/* post_processor.h - puts special tokens around a text or a pair, and trims white space from offsets.
 *
 * Threads: it never changes once it is read. */
#ifndef HS_TOKENIZER_POST_PROCESSOR_H
#define HS_TOKENIZER_POST_PROCESSOR_H

#include "daemon/pipelines/text/tokenizer/added_tokens.h"

enum {
    HS_MAX_TEMPLATE_ITEMS = 64,
    HS_MAX_TRIMS = 4,
    HS_TEMPLATE_FIRST = -1,
    HS_TEMPLATE_SECOND = -2,
};

typedef struct hs_token_template {
    struct hs_template_item {
        int32_t id; /* of a special token; or HS_TEMPLATE_FIRST or HS_TEMPLATE_SECOND */
        uint8_t type_id;
    } items[HS_MAX_TEMPLATE_ITEMS];
    size_t count, special_count;
} hs_token_template;

typedef struct hs_post_processor {
    hs_token_template templates[2]; /* for one text, and for a pair */
    size_t id_limit;
    size_t trim_count;
    bool keeps_prefix_space[HS_MAX_TRIMS];
} hs_post_processor;

void hs_post_processor_read(hs_tokenizer_builder *builder, const json_t *part, const hs_added_tokens *added,
                            const hs_token_model *model, hs_post_processor *out);

/* What is left of one text after cutting. */
typedef struct hs_token_span {
    hs_utf8 text;
    const hs_raw_token *tokens;
    size_t count;
} hs_token_span;

/* `out` has room for both spans and the special tokens. Returns how many tokens it was given. */
size_t hs_post_process(const hs_post_processor *processor, const hs_token_span spans[2], bool is_pair,
                       bool adds_special_tokens, hs_token *out);

#endif
