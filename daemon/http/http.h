/* http.h - HTTP/1.1 by libmicrohttpd, driven from the libuv loop. It knows nothing of routes or models.
 *
 * Ownership: the handler is given each exchange once, and must answer it once, at once or later. Until then
 *            the exchange stays valid, even if the client has gone. The configuration is borrowed.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_HTTP_H
#define HS_DAEMON_HTTP_H

#include "api/reply.h"
#include "daemon/config/config.h"
#include "daemon/http/body.h"
#include "daemon/http/listener.h"

typedef struct hs_http hs_http;

/* One request, waiting for its reply. */
typedef struct hs_exchange {
    const char *method, *path; /* the path is still percent-encoded */
    hs_body body;              /* the handler may move it out */
    const hs_error *fault;     /* why the body was refused, or NULL */
    bool during_drain;         /* it began after the server was told to stop */
    uint64_t began_ns;
} hs_exchange;

typedef void hs_http_handler(void *context, hs_exchange *exchange);

hs_status hs_http_start(uv_loop_t *loop, const hs_config *config, hs_http_handler *handler, void *context,
                        hs_http **out, hs_error *err);
/* For a listener, with the hs_http as its context. */
hs_accept_callback hs_http_accept;
/* Takes the reply's body. */
void hs_http_answer(hs_exchange *exchange, hs_reply reply);

/* Runs the loop until every request that has begun is answered and sent, or something calls uv_stop. Idle
 * connections are not waited for. */
void hs_http_drain(hs_http *http);
/* Every exchange must have been answered. The memory, with the bodies' budget, goes when the loop next runs.
 */
void hs_http_stop(hs_http *http);

#endif
