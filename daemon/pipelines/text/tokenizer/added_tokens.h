/* added_tokens.h - tokens such as [SEP], which are found in a text before the model sees any of it.
 *
 * Threads: they never change once they are read. */
#ifndef HS_TOKENIZER_ADDED_TOKENS_H
#define HS_TOKENIZER_ADDED_TOKENS_H

#include "daemon/pipelines/text/tokenizer/model.h"
#include "daemon/pipelines/text/tokenizer/steps.h"

/* The tokens that are looked for at one stage. Its vocabulary's ids are indices of the added tokens. */
typedef struct hs_added_token_set {
    hs_vocabulary vocabulary;
    bool can_start[256];
    bool has_lstrip;
} hs_added_token_set;

typedef struct hs_added_tokens {
    struct hs_added_token *list; /* in the order of their ids */
    size_t count;
    hs_vocabulary contents; /* its ids are indices into `list` */
    hs_added_token_set raw, normalized;
    bool splits_special; /* a special token in a text is taken for ordinary text */
} hs_added_tokens;

/* Reads the file's "added_tokens". As in the library, a token's "id" is ignored: it has the id that the model
 * gives it, or else the next that is free. A token that is listed twice has its later settings. */
void hs_added_tokens_read(hs_tokenizer_builder *builder, const json_t *file, const hs_token_model *model,
                          const hs_text_steps *normalizer, hs_added_tokens *out);

/* Returns the id of a token, added or not, or -1. */
int32_t hs_added_tokens_find(const hs_added_tokens *added, const hs_token_model *model, hs_utf8 content);
/* `bytes` is NULL if no added token has the id. */
hs_utf8 hs_added_tokens_spelling(const hs_added_tokens *added, int32_t id, bool *out_is_special);
/* One more than the greatest id. */
size_t hs_added_tokens_id_limit(const hs_added_tokens *added);

typedef hs_status hs_piece_handler(const void *context, hs_piece *piece, hs_token_run *run);

/* Gives the run each token of the set that is in the piece, and `handle` each stretch between them. */
hs_status hs_added_tokens_split(const hs_added_tokens *added, const hs_added_token_set *set,
                                const hs_piece *piece, hs_piece_handler *handle, const void *context,
                                hs_token_run *run);

#endif
