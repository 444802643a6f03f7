/* parts.h - a loaded tokenizer's parts, in the order in which a text meets them. */
#ifndef HS_TOKENIZER_PARTS_H
#define HS_TOKENIZER_PARTS_H

#include "daemon/pipelines/text/tokenizer/decoder.h"
#include "daemon/pipelines/text/tokenizer/post_processor.h"

struct hs_tokenizer {
    hs_added_tokens added;
    hs_text_steps normalizer, pre_tokenizer;
    hs_token_model model;
    hs_post_processor post_processor;
    hs_token_decoder decoder;

    hs_tokenizer_info info;
    hs_tokenizer_memory memory; /* it holds this struct too */
};

#endif
