/* reply.h - an answer as plain data, and the one place where an hs_status becomes a status code. The codes
 * are HTTP's, which the metrics and the access log use for gRPC too.
 *
 * Ownership: a reply owns its message.
 * Threads:   any thread. */
#ifndef HS_DAEMON_REPLY_H
#define HS_DAEMON_REPLY_H

#include "api/message.h"

typedef enum hs_http_status {
    HS_HTTP_OK = 200,
    HS_HTTP_BAD_REQUEST = 400,
    HS_HTTP_NO_CREDENTIALS = 401,
    HS_HTTP_FORBIDDEN = 403,
    HS_HTTP_NOT_FOUND = 404,
    HS_HTTP_WRONG_METHOD = 405,
    HS_HTTP_SLOW_SENDER = 408,
    HS_HTTP_TOO_LARGE = 413,
    HS_HTTP_WRONG_TYPE = 415,
    HS_HTTP_OVERLOADED = 429,
    HS_HTTP_CLIENT_LEFT = 499, /* nginx's code, used in metrics and logs */
    HS_HTTP_INTERNAL = 500,
    HS_HTTP_NOT_IMPLEMENTED = 501,
    HS_HTTP_UNAVAILABLE = 503,
    HS_HTTP_DEADLINE = 504,
} hs_http_status;

typedef struct hs_header {
    const char *name, *value;
} hs_header;

typedef struct hs_reply {
    hs_http_status status;
    const char *allow;        /* the Allow header of a 405 */
    const hs_header *headers; /* extra static headers, ending with a NULL name; or NULL */
    hs_message message;
} hs_reply;

hs_http_status hs_http_status_of(hs_status status);

/* Makes a reply of `document`, and takes its reference. */
hs_reply hs_reply_json(hs_http_status status, json_t *document);
/* Makes the reply {"error": "..."}, with the status code that suits the error. */
hs_reply hs_reply_error(const hs_error *err);
/* Makes the reply {"error": "..."}, with the given status code. */
hs_reply hs_reply_refusal(hs_http_status status, const char *text);

#endif
