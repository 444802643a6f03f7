/* envelope.h - parses a request's envelope, which is its JSON without the tensors.
 *
 * One pass finds the tensors and leaves a 0 in the place of each: in v2 every inputs[i].data, and in v1 the
 * whole of "inputs" or "instances". jansson parses the little that remains, and the tensors are later read
 * straight from the text. A simple "id" is taken out too, so that the remaining text is the same from request
 * to request and can be found in the memo.
 *
 * Ownership: an envelope borrows the text.
 * Threads:   one thread at a time. */
#ifndef HS_API_ENVELOPE_H
#define HS_API_ENVELOPE_H

#include "api/json/memo.h"

/* The header that says how much of a body is JSON, when binary tensors follow it. */
#define HS_JSON_LENGTH_HEADER "Inference-Header-Content-Length"

typedef enum hs_envelope_kind {
    HS_TENSORS_IN_INPUTS,
    HS_TENSORS_AT_THE_TOP,
} hs_envelope_kind;

enum {
    HS_USUAL_JSON_DEPTH = 64,
};

/* Where inputs[input].data is in the text. In v1 `input` is 0. */
typedef struct hs_data_span {
    size_t input, offset, length;
} hs_data_span;

typedef struct hs_envelope {
    const char *text; /* starts after any byte-order mark */
    json_t *root;     /* must not be changed */
    hs_buffer spans;  /* an array of hs_data_span, in the order of the text */
} hs_envelope;

/* Messages give the line and column in `text`. The envelope needs hs_envelope_free even if this fails.
 * `memo` may be NULL. */
hs_status hs_envelope_parse(hs_envelope *envelope, hs_envelope_kind kind, const char *text, size_t length,
                            int max_depth, hs_memo *memo, hs_error *err);
/* Finds an input's data in the text. Returns NULL if that input has no "data". */
const hs_data_span *hs_envelope_data(const hs_envelope *envelope, size_t input);
/* Returns a new reference to the root's "id" as the client wrote it, or NULL if there is no memory. The id
 * must be a string. */
json_t *hs_envelope_id(const hs_envelope *envelope);
/* Gives a new reference to the "parameters", or NULL. They must not be changed. A "sequence_id" may be any
 * UINT64, and the integer has its bits. */
hs_status hs_envelope_parameters(const hs_envelope *envelope, json_t **out, hs_error *err);
void hs_envelope_free(hs_envelope *envelope);

#endif
