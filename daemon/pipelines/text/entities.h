/* entities.h - turns the scores of a text's tokens into entities, by the rules of transformers' pipeline for
 * token classification. Any thread may call it. */
#ifndef HS_DAEMON_TEXT_ENTITIES_H
#define HS_DAEMON_TEXT_ENTITIES_H

#include "daemon/pipelines/text/text_model.h"

typedef struct hs_tagged_text {
    hs_utf8 text;
    const hs_token *tokens;
    size_t count;
    float *scores; /* a probability for each token and label; they may be overwritten */
} hs_tagged_text;

/* Appends an hs_text_entity to `out` for each, grouped as the request asks. Their words are kept in the
 * request's memory. */
hs_status hs_find_entities(const hs_text_model *model, hs_text_request *request, const hs_tagged_text *tagged,
                           hs_buffer *out, hs_error *err);

#endif
