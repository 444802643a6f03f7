/* headers.h - the headers that say how to read a request's body, and those that describe a reply.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_HEADERS_H
#define HS_DAEMON_HEADERS_H

#include <microhttpd.h>

#include "api/reply.h"

typedef struct hs_framing {
    size_t content_length; /* 0 if the body is chunked or absent */
    size_t json_length;    /* or HS_ALL_JSON */
} hs_framing;

/* Refuses what a proxy might frame differently than we would, and encodings that we cannot undo. */
hs_status hs_headers_read(struct MHD_Connection *connection, hs_framing *out, hs_error *err);
/* Returns false if there is no memory. */
bool hs_headers_write(struct MHD_Response *response, const hs_reply *reply, bool last_on_connection);

#endif
