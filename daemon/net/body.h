/* body.h - collects a request's body, within the limits on one body and on all of them.
 *
 * Ownership: a body is a value that may be moved. Its last holder calls hs_body_free, which returns its bytes
 *            to the budget.
 * Threads:   only the event loop's thread, though any thread may read the bytes of a finished body. */
#ifndef HS_DAEMON_BODY_H
#define HS_DAEMON_BODY_H

#include "api/request.h"

typedef struct hs_body_limits {
    size_t max_body_bytes, max_bytes_in_flight;
    size_t bytes_in_flight;
} hs_body_limits;

/* What the headers say of a body. */
typedef struct hs_framing {
    bool has_body;
    size_t content_length; /* 0 if the body is chunked or absent */
    size_t json_length;    /* or HS_ALL_JSON */
    hs_coding coding;
} hs_framing;

typedef struct hs_body {
    hs_body_limits *budget;
    hs_buffer buffer;
    size_t padding; /* before the JSON, so that the binary tensors after it are aligned */
    size_t length, json_length;
    hs_coding coding;
} hs_body;

/* Begins a body. Only bytes that have arrived count against the budgets, so a client cannot use them up by
 * declaring a large Content-Length. */
hs_status hs_body_begin(hs_body *body, hs_body_limits *budget, const hs_framing *framing, hs_error *err);
hs_status hs_body_append(hs_body *body, const char *bytes, size_t length, hs_error *err);
hs_request_body hs_body_contents(const hs_body *body);
void hs_body_free(hs_body *body);

#endif
