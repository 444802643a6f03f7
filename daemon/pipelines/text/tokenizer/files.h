/* files.h - the files of a folder that describe its tokenizer, read into memory.
 *
 * Ownership: they start as {0}, and need hs_tokenizer_files_free even after a failure.
 * Threads:   one thread at a time. */
#ifndef HS_TOKENIZER_FILES_H
#define HS_TOKENIZER_FILES_H

#include "daemon/pipelines/text/tokenizer/tokenizer.h"
#include "daemon/pipelines/text/tokenizer/vocabulary.h"

typedef struct hs_tokenizer_files {
    const char *name;      /* "tokenizer.json" or "vocab.txt" */
    json_t *root;          /* all of tokenizer.json but its two tables; empty for vocab.txt */
    hs_utf8 vocab, merges; /* those tables' text; `bytes` is NULL if one is absent */
    bool vocab_is_lines;
    /* Scores are read as Python reads them, and not as the `tokenizers` library does. */
    bool has_exact_scores;

    /* tokenizer_config.json, special_tokens_map.json, added_tokens.json and config.json. Each is an object,
     * which is empty if there is no such file. */
    json_t *settings, *special_tokens, *added_tokens, *model_config;

    hs_buffer text;
    size_t charged; /* to the memory budget, for the trees */
} hs_tokenizer_files;

hs_status hs_tokenizer_files_read(const char *folder, const hs_tokenizer_options *options,
                                  hs_tokenizer_files *out, hs_error *err);
void hs_tokenizer_files_free(hs_tokenizer_files *files);

/* The model's "type". Older files leave it to be told from the model's other keys. */
const char *hs_tokenizer_files_model_type(const hs_tokenizer_files *files);

/* In transformers.c. Changes `root` to describe the tokenizer that transformers' AutoTokenizer would make of
 * the files. It gains "pad_token" and "split_special_tokens", and its post-processor may name tokens and
 * leave their ids out. */
void hs_tokenizer_files_apply_settings(hs_tokenizer_builder *builder, hs_tokenizer_files *files);

#endif
