/* exchange.h - one request that waits for its reply, as any transport hands it to a handler.
 *
 * Ownership: the transport owns the exchange. The handler must answer it, or keep its responder for later.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_EXCHANGE_H
#define HS_DAEMON_EXCHANGE_H

#include "daemon/net/body.h"
#include "daemon/net/reply.h"
#include "daemon/net/responder.h"

enum {
    HS_MAX_REQUEST_ID = 200,
    HS_TRACE_ID_DIGITS = 32,
};

/* What names a request in the logs. */
typedef struct hs_request_ids {
    char request[HS_MAX_REQUEST_ID + 1];
    char trace[HS_TRACE_ID_DIGITS + 1]; /* empty if it has none */
} hs_request_ids;

typedef struct hs_exchange hs_exchange;

struct hs_exchange {
    hs_responder responder; /* lets code answer later, or without knowing of status codes */
    void (*deliver)(hs_exchange *exchange, hs_reply reply); /* the transport's part of hs_answer */
    const char *method, *path;                              /* the path is still percent-encoded */
    const char *key;                                        /* the bearer key, or NULL */
    const hs_request_ids *ids;
    hs_body body;          /* the handler may move it out */
    const hs_error *fault; /* why the headers or the body were refused, or NULL */
    hs_coding accepted_coding;
    hs_error_form *error_form; /* the handler may set it; NULL means {"error": "..."} */
    bool is_for_monitoring;    /* it came to a monitoring listener */
    /* Its Host or Origin is foreign, and `fault` says which. Every route refuses such a request. */
    bool is_foreign;
    bool during_drain; /* it began after the server was told to stop */
};

static inline hs_exchange *hs_exchange_of(hs_responder *responder)
{
    return HS_CONTAINER_OF(responder, hs_exchange, responder);
}

/* The responder of an exchange that begins now. */
hs_responder hs_exchange_responder(void);
/* Sends the reply, and takes ownership of its message. */
void hs_answer(hs_exchange *exchange, hs_reply reply);
/* Answers an exchange whose responder has been kept, and tells its holder that it is lost. */
void hs_exchange_give_up(hs_exchange *exchange, hs_loss loss);

/* These read the values of headers that both transports have. */

/* Returns the key in an Authorization header, which may be NULL; or NULL. */
const char *hs_bearer_key(const char *authorization);
/* Takes an X-Request-Id. It is cut to fit, and each unprintable byte becomes "?". */
void hs_read_request_id(const char *value, hs_request_ids *out);
/* Takes the trace id of a W3C traceparent. A malformed one is ignored, as the standard says. */
void hs_read_traceparent(const char *value, hs_request_ids *out);

#endif
