/* http.h - HTTP/1.1 by libmicrohttpd, driven from the libuv loop. It knows nothing of routes or models.
 *
 * Ownership: the handler is given each exchange once. The network is borrowed.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_HTTP_H
#define HS_DAEMON_HTTP_H

#include "daemon/net/network.h"

typedef struct hs_http hs_http;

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

/* Serves the network's endpoints for HTTP and for monitoring. While the network is leaving, each answer
 * closes its connection, so that the client moves to another server. Even after a failure, *out may need
 * hs_http_stop. */
hs_status hs_http_start(hs_network *network, hs_http_handler handler, hs_http **out, hs_error *err);
/* Reads the requests that have arrived. Every later one is marked `during_drain`, unless systemd holds the
 * sockets, because their clients have no other server to turn to. */
void hs_http_begin_drain(hs_http *http);
/* Stops the HTTP server. Exchanges that are still unanswered get 503. */
void hs_http_stop(hs_http *http);
/* Call this after the event loop has run since hs_http_stop. `http` may be NULL. */
void hs_http_free(hs_http *http);

#endif
