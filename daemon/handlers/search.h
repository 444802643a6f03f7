/* search.h - finds the model that a request's body names. A decoder thread does it if the body is large or
 * compressed.
 *
 * Threads: only the event loop's thread, except as said. */
#ifndef HS_DAEMON_SEARCH_H
#define HS_DAEMON_SEARCH_H

#include "daemon/handlers/handlers.h"

/* It starts as {0}. */
typedef struct hs_found {
    hs_path_names names;
    size_t parsed_bytes; /* for gRPC: how much of the message is not raw contents */
    json_t *id;          /* the request's own, or NULL; the search frees it */
} hs_found;

typedef struct hs_searcher {
    /* Any thread may call this. The body is no longer compressed. */
    hs_status (*find)(hs_request_body body, hs_found *out, hs_error *err);
    /* Must answer the request, or keep it. `failure` is NULL if the search went well. */
    void (*go_on)(hs_routed_request request, hs_found *found, const hs_error *failure);
    size_t most_quick_bytes; /* the loop may search this much without keeping other clients waiting */
} hs_searcher;

void hs_search_body(const hs_routed_request *request, const hs_searcher *searcher);

#endif
