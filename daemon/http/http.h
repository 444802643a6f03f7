/* http.h - HTTP/1.1 by libmicrohttpd, driven from the libuv loop. It knows nothing of routes or models.
 *
 * Ownership: the handler is given each exchange once, and must answer it or keep it for later. The
 *            credentials are borrowed.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_HTTP_H
#define HS_DAEMON_HTTP_H

#include <uv.h>

#include "daemon/http/reply.h"
#include "daemon/net/body.h"
#include "daemon/net/credentials.h"
#include "daemon/net/responder.h"

enum {
    HS_MAX_REQUEST_ID = 200,
};

typedef struct hs_http hs_http;

/* One request, waiting for its reply. */
typedef struct hs_exchange {
    hs_responder responder;    /* lets code answer later, or without knowing HTTP */
    const char *method, *path; /* the path is still percent-encoded */
    const char *key;           /* the bearer key, or NULL */
    char request_id[HS_MAX_REQUEST_ID + 1];
    hs_body body;          /* the handler may move it out */
    const hs_error *fault; /* why the headers or the body were refused, or NULL */
    hs_coding accepted_coding;
    hs_error_form *error_form; /* the handler may set it; NULL means {"error": "..."} */
    bool is_for_monitoring;    /* it came to a monitoring listener */
    /* Its Host or Origin is foreign, and `fault` says which. Every route refuses such a request. */
    bool is_foreign;
    bool during_drain; /* it began after the server was told to stop */
} hs_exchange;

static inline hs_exchange *hs_exchange_of(hs_responder *responder)
{
    return HS_CONTAINER_OF(responder, hs_exchange, responder);
}

typedef enum hs_body_verdict {
    HS_READ_BODY,
    HS_DISCARD_BODY, /* the exchange's `fault` then says why */
    HS_REFUSE_BODY,  /* the request is handled at once with no body, and the connection closes */
} hs_body_verdict;

typedef struct hs_http_handler {
    /* Called before a body is read, to decide what to do with it. `length` is 0 if the body is chunked. */
    hs_body_verdict (*screen)(void *context, const hs_exchange *exchange, size_t length, hs_error *fault);
    void (*handle)(void *context, hs_exchange *exchange);
    void *context;
} hs_http_handler;

/* Listens on every address of the credentials' configuration, and on the sockets that systemd passed, which
 * replace the default address. Even after a failure, *out may need hs_http_stop. */
hs_status hs_http_start(uv_loop_t *loop, const hs_credentials *credentials, hs_http_handler handler,
                        hs_http **out, hs_error *err);
/* Starts accepting on systemd's sockets. Until this call their clients wait in the backlog, so they are not
 * refused while the models load. */
void hs_http_admit(hs_http *http);
/* Sends the reply, and takes ownership of its body. */
void hs_http_answer(hs_exchange *exchange, hs_reply reply);

typedef struct hs_http_load {
    size_t connections, bytes_in_flight;
    uint64_t refused_connections, timed_out_connections;
} hs_http_load;

hs_http_load hs_http_measure(const hs_http *http);

/* Keeps serving, but makes each answer close its connection, so that the client moves to another server. */
void hs_http_begin_leaving(hs_http *http);
bool hs_http_is_leaving(const hs_http *http);
/* Closes all listeners except those for monitoring. Every later request is marked `during_drain`, unless
 * systemd holds the sockets, because their clients have no other server to turn to. */
void hs_http_begin_drain(hs_http *http);
/* Runs the event loop until every request that has begun is answered and sent, or something calls uv_stop. It
 * does not wait for idle connections, except briefly if systemd holds the sockets. */
void hs_http_finish_drain(hs_http *http);
/* Stops the HTTP server. Exchanges that are still unanswered get 503. */
void hs_http_stop(hs_http *http);
/* Call this after the event loop has run since hs_http_stop and every body has been freed. `http` may be
 * NULL. */
void hs_http_free(hs_http *http);

#endif
