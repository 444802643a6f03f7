/* tables.h - reads a model's vocabulary and merges from their text. They are nearly all of a tokenizer's
 * file, and as a tree of JSON values they would take ten times its size. Failures are left in the builder. */
#ifndef HS_TOKENIZER_TABLES_H
#define HS_TOKENIZER_TABLES_H

#include "daemon/pipelines/text/tokenizer/vocabulary.h"

typedef struct hs_merge_rule {
    int32_t left, right, merged;
} hs_merge_rule;

/* All text must be valid UTF-8. */

/* vocab.txt, where a token's id is its line's index. */
void hs_read_vocab_lines(hs_tokenizer_builder *builder, hs_utf8 text, hs_token_list *out);
/* {"token": id, ...} */
void hs_read_vocab(hs_tokenizer_builder *builder, hs_utf8 text, hs_token_list *out);
/* [["token", score], ...]. `scores` gets a double for each. See hs_tokenizer_files for `is_exact`. */
void hs_read_scored_vocab(hs_tokenizer_builder *builder, hs_utf8 text, bool is_exact, hs_token_list *out,
                          hs_buffer *scores);
/* ["left right", ...] or [["left", "right"], ...]. `rules` gets an hs_merge_rule for each. The right token
 * loses `prefix_length` bytes as it is merged. */
void hs_read_merges(hs_tokenizer_builder *builder, hs_utf8 text, const hs_vocabulary *vocabulary,
                    size_t prefix_length, hs_buffer *rules);

#endif
