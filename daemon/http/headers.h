/* headers.h - interprets a request's headers, and writes a reply's headers.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_HEADERS_H
#define HS_DAEMON_HEADERS_H

#include "daemon/http/fields.h"
#include "daemon/http/http.h"

#define HS_REQUEST_ID_HEADER "X-Request-Id"

/* Reads how the body is framed. Refuses framing that a proxy might read differently, and encodings that the
 * server cannot decode. */
hs_status hs_headers_read_framing(const hs_fields *fields, bool is_http_1_0, hs_framing *out, hs_error *err);
/* Returns false if there is no memory. */
bool hs_headers_write(struct MHD_Response *response, const hs_reply *reply, const char *request_id,
                      bool last_on_connection);

#endif
