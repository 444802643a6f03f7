/* inference.h - one request on its way from bytes to a reply: decode, match, run, encode.
 *
 * Ownership: an inference owns all that its stages make. It borrows the entry and the body's bytes.
 * Threads:   one at a time, except that any may set `cancel`. */
#ifndef HS_DAEMON_INFERENCE_H
#define HS_DAEMON_INFERENCE_H

#include "api/request.h"
#include "daemon/server/repository.h"

/* Starts as {0}, but for the first four fields. */
typedef struct hs_inference {
    const hs_entry *entry;
    hs_protocol protocol;
    hs_request_body body;
    bool strict_json;

    atomic_bool cancel;
    hs_request request;
    hs_shape *shapes;    /* once decoded */
    hs_variant *variant; /* once matched */
    bool ran;
    uint64_t compute_ns;
} hs_inference;

/* Decodes the request, and matches it to a variant if one exists. It never compiles. */
hs_status hs_inference_prepare(hs_inference *inference, hs_error *err);
/* Does whatever is left. */
hs_reply hs_inference_finish(hs_inference *inference, hs_worker *worker);
void hs_inference_free(hs_inference *inference);

#endif
