/* work.h - the text pipeline: one request's texts on their way to a result.
 *
 *     prepare -> run, in packs that may mix several requests -> finish
 *
 * Ownership: the work borrows its model and its request, and keeps its tokens and results in the request's
 *            memory. It starts as {0}, and needs hs_text_work_free.
 * Threads:   one thread at a time, except that several may run different sequences of it at once. */
#ifndef HS_DAEMON_TEXT_WORK_H
#define HS_DAEMON_TEXT_WORK_H

#include "daemon/config/config.h"
#include "daemon/pipelines/text/text_model.h"

enum {
    HS_MAX_LISTED_TOKENS = 1 << 20, /* the most tokens that a request to tokenize may get back */
};

typedef struct hs_text_work {
    const hs_text_model *model;
    hs_text_request *request;
    /* What the model must run, the longest first. A request to tokenize has none. */
    hs_token_sequence *sequences;
    size_t sequence_count;
    size_t token_count, cut_count;
    size_t prompt_tokens; /* with the special tokens before the prompt */

    /* A row of `width` for each input, or to tag, a row for each token. */
    float *values;
    size_t width;
    size_t *starts;    /* to tag or tokenize: where each input's tokens start, and where the last's end */
    hs_token **tokens; /* to tag: each input's */
    hs_buffer items;   /* the result's entities or tokens */
} hs_text_work;

/* Returns how many bytes of text hs_text_prepare would have to read, at most. */
size_t hs_text_bytes_to_read(const hs_loaded_model *loaded, const hs_text_request *request);
/* Checks the request, and tokenizes it. `cancel` may be NULL. */
hs_status hs_text_prepare(hs_text_work *work, const hs_loaded_model *loaded, const hs_config *config,
                          hs_text_request *request, const atomic_bool *cancel, hs_error *err);
/* Runs one pack, and stores each text's answer in its own work. See HS_PACK_TEXTS and HS_PACK_TOKENS. */
hs_status hs_text_run(const hs_token_sequence *const *sequences, size_t count, const hs_runner *runner,
                      hs_pack_record *record, hs_error *err);
/* Call this once every sequence has run. The result borrows from the work and from the request. */
hs_status hs_text_finish(hs_text_work *work, hs_text_result *out, hs_error *err);
void hs_text_work_free(hs_text_work *work);

#endif
