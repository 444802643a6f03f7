/* run.h - one text's way through a tokenizer: its working memory, and the tokens that it has given so far.
 *
 * Ownership: a run starts as {0}. It keeps its memory from one text to the next, until hs_token_run_free.
 * Threads:   one thread at a time. */
#ifndef HS_TOKENIZER_RUN_H
#define HS_TOKENIZER_RUN_H

#include <stdatomic.h>

#include "daemon/pipelines/text/tokenizer/piece.h"

enum {
    HS_MAX_TOKENIZER_STEPS = 32,
    HS_MAX_TOKENIZED_BYTES = 256 << 20,
};

/* A token before the text is cut and the post-processor sees it. */
typedef struct hs_raw_token {
    int32_t id, word;
    uint32_t start, end;
    uint32_t leading_spaces, trailing_spaces; /* in its spelling; counted only if the run `counts_spaces` */
} hs_raw_token;

typedef struct hs_token_run {
    hs_utf8 text;
    const atomic_bool *cancel;
    hs_error *err;
    bool counts_spaces;

    size_t wanted; /* there is no need to go on once there are this many tokens */
    size_t most;   /* any after this many are not even counted */
    size_t kept; /* how many are stored: the first ones, or with `keeps_last` at least as many of the last */
    bool keeps_last;
    size_t count;
    int32_t word;
    hs_buffer *tokens; /* of hs_raw_token */

    hs_rewrite normalized[2], rewritten[HS_MAX_TOKENIZER_STEPS];
    hs_buffer subjects[HS_MAX_TOKENIZER_STEPS + 1]; /* for hs_matcher; the last is the normalizers' */
    hs_buffer work[2];                              /* for a normalizer or the model, within one call */
    struct hs_regex_work *regex_work;
} hs_token_run;

void hs_token_run_free(hs_token_run *run);

static inline bool hs_token_run_has_enough(const hs_token_run *run)
{
    return run->count >= run->wanted;
}

static inline hs_status hs_token_run_poll(const hs_token_run *run)
{
    if (run->cancel && atomic_load_explicit(run->cancel, memory_order_relaxed))
        return hs_fail(run->err, HS_CANCELLED, "tokenizing was cancelled");
    return HS_OK;
}

/* Empties a buffer of the run's, forgets its failure, and has it charge the memory budget. */
static inline hs_buffer *hs_fresh_buffer(hs_buffer *buffer)
{
    buffer->length = 0;
    buffer->failed = false;
    buffer->is_budgeted = true;
    return buffer;
}

void hs_token_run_begin_rewrite(const hs_token_run *run, hs_rewrite *out);
/* Makes *piece what was written, or says why writing failed. */
hs_status hs_token_run_end_rewrite(const hs_token_run *run, const hs_rewrite *out, hs_piece *piece);

/* Adds the token that stands for the bytes of `word` from `start` to `end`. */
hs_status hs_token_run_emit(hs_token_run *run, int32_t id, hs_utf8 spelling, const hs_piece *word,
                            size_t start, size_t end);

#endif
