/* headers.h - the headers of a request that we act on, and those that describe a reply.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_HEADERS_H
#define HS_DAEMON_HEADERS_H

#include "daemon/http/fields.h"
#include "daemon/http/http.h"

/* Refuses what a proxy might frame differently than we would, and encodings that we cannot undo. */
hs_status hs_headers_read_framing(const hs_fields *fields, bool is_http_1_0, hs_framing *out, hs_error *err);
/* NULL if there is none. */
const char *hs_headers_bearer_key(const hs_fields *fields);
/* False if the request has none. It is cut to fit, and what is not printable becomes "?". */
bool hs_headers_read_request_id(struct MHD_Connection *connection, char out[HS_MAX_REQUEST_ID + 1]);
/* Returns false if there is no memory. */
bool hs_headers_write(struct MHD_Response *response, const hs_reply *reply, const char *request_id,
                      bool last_on_connection);

#endif
