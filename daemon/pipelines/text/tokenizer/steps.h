/* steps.h - the normalizers and the pre-tokenizers, each taken apart into steps that either rewrite a piece
 * or split it.
 *
 * Threads: steps never change once they are read. */
#ifndef HS_TOKENIZER_STEPS_H
#define HS_TOKENIZER_STEPS_H

#include "daemon/pipelines/text/tokenizer/pattern.h"

/* What a split does with a match. */
typedef enum hs_split_behavior {
    HS_SPLIT_ISOLATED,
    HS_SPLIT_REMOVED,
    HS_SPLIT_MERGED_WITH_PREVIOUS,
    HS_SPLIT_MERGED_WITH_NEXT,
    HS_SPLIT_CONTIGUOUS,
} hs_split_behavior;

/* Which pieces get a Metaspace's mark before them. */
typedef enum hs_prepend_scheme {
    HS_PREPEND_ALWAYS,
    HS_PREPEND_FIRST,
    HS_PREPEND_NEVER,
} hs_prepend_scheme;

typedef struct hs_text_step hs_text_step;

/* `piece` is never empty. A failure to write is left in `out`. */
typedef hs_status hs_rewriter(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                              hs_token_run *run);

struct hs_text_step {
    hs_rewriter *rewrite; /* NULL for a split */
    bool keeps_ascii;     /* a piece that is all ASCII need not be rewritten */
    hs_pattern pattern;
    hs_utf8 text; /* what is put in */
    union {
        struct {
            hs_split_behavior behavior;
            bool is_inverted;
        } split;
        struct {
            bool is_loose, composes;
        } form;
        struct {
            bool left, right;
        } strip;
        uint32_t dropped_classes;
        hs_prepend_scheme prepend;
        const struct hs_charsmap *charsmap;
    };
};

typedef struct hs_text_steps {
    hs_text_step list[HS_MAX_TOKENIZER_STEPS];
    size_t count;
} hs_text_steps;

/* In normalizer.c. */
void hs_text_steps_add(hs_tokenizer_builder *builder, hs_text_steps *steps, hs_text_step step);
/* `lowercases` is as in hs_tokenizer_options. */
void hs_normalizer_read(hs_tokenizer_builder *builder, const json_t *part, bool lowercases,
                        hs_text_steps *out);
/* The new piece, which may be empty, is valid until the run normalizes another. */
hs_status hs_normalize(const hs_text_steps *steps, hs_piece *piece, hs_token_run *run);
hs_rewriter hs_rewrite_matches, hs_rewrite_as_bytes;

/* In normal_forms.c and precompiled.c. */
hs_rewriter hs_rewrite_normal_form, hs_rewrite_precompiled;
const struct hs_charsmap *hs_charsmap_read(hs_tokenizer_builder *builder, const json_t *part);

/* In pre_tokenizer.c. It reads the whole file's "piece_normalizer", "pre_tokenizer" and "byte_level". */
void hs_pre_tokenizer_read(hs_tokenizer_builder *builder, const json_t *file, hs_text_steps *out);
hs_prepend_scheme hs_prepend_scheme_read(hs_tokenizer_builder *builder, const json_t *metaspace);

struct hs_token_model;

/* Cuts the piece into words and gives each to the model, until the run has enough tokens. */
hs_status hs_pre_tokenize(const hs_text_steps *steps, const struct hs_token_model *model,
                          const hs_piece *piece, hs_token_run *run);

#endif
