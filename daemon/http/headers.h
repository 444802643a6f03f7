/* headers.h - interprets a request's headers, and writes a reply's headers.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_HEADERS_H
#define HS_DAEMON_HEADERS_H

#include "daemon/http/fields.h"
#include "daemon/http/http.h"

/* Reads how the body is framed. Refuses framing that a proxy might read differently, and encodings that the
 * server cannot decode. */
hs_status hs_headers_read_framing(const hs_fields *fields, bool is_http_1_0, hs_framing *out, hs_error *err);
/* Returns the request's bearer key, or NULL if there is none. */
const char *hs_headers_bearer_key(const hs_fields *fields);
/* Copies the request's id, or returns false if it has none. The id is cut to fit, and each unprintable byte
 * becomes "?". */
bool hs_headers_read_request_id(struct MHD_Connection *connection, char out[HS_MAX_REQUEST_ID + 1]);
/* Returns false if there is no memory. */
bool hs_headers_write(struct MHD_Response *response, const hs_reply *reply, const char *request_id,
                      bool last_on_connection);

#endif
