/* model.h - what turns one word into tokens: WordPiece, Unigram, BPE or WordLevel.
 *
 * Threads: a model never changes once it is read. */
#ifndef HS_TOKENIZER_MODEL_H
#define HS_TOKENIZER_MODEL_H

#include "daemon/pipelines/text/tokenizer/files.h"
#include "daemon/pipelines/text/tokenizer/run.h"

enum {
    HS_MAX_AFFIX_BYTES = 64, /* of a prefix or a suffix that marks a place in a word */
};

typedef struct hs_token_model {
    /* Gives the run the word's tokens. Of an open word it gives those that are certain, which may be none. */
    hs_status (*tokenize)(const struct hs_token_model *model, const hs_piece *word, hs_token_run *run);
    hs_vocabulary vocabulary;
    size_t size;    /* as the library counts it; the first added token that is new gets this id */
    int32_t unk_id; /* or -1 */
    hs_utf8 prefix; /* before each piece of a word but the first */
    bool has_byte_fallback;
    int32_t byte_ids[256]; /* of <0x00> to <0xFF>, or -1 */

    size_t most_word_chars; /* WordPiece's */
    const double *scores;   /* Unigram's, by id */
    double unk_score;
    const struct hs_bpe *bpe;
} hs_token_model;

void hs_token_model_read(hs_tokenizer_builder *builder, const hs_tokenizer_files *files, hs_token_model *out);

/* For the models themselves. */

hs_status hs_token_model_emit(const hs_token_model *model, int32_t id, const hs_piece *word, size_t start,
                              size_t end, hs_token_run *run);
/* Whether there is a token for each of the bytes, and the model may fall back on those. */
bool hs_token_model_has_bytes(const hs_token_model *model, hs_utf8 text);
/* Fails, because an unknown token is needed and the vocabulary has none. */
hs_status hs_token_model_lacks_unk(hs_token_run *run);

hs_status hs_unigram_tokenize(const hs_token_model *model, const hs_piece *word, hs_token_run *run);
hs_status hs_bpe_tokenize(const hs_token_model *model, const hs_piece *word, hs_token_run *run);
void hs_bpe_read(hs_tokenizer_builder *builder, const json_t *part, hs_utf8 merges, hs_token_model *model);

#endif
