/* fields.h - reads a request's header fields in one pass, and refuses any that a proxy might read
 * differently. If the proxy and the server disagreed on where a request ends, one client's body would become
 * another's request.
 *
 * Ownership: the values are libmicrohttpd's, and last as long as the request.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_FIELDS_H
#define HS_DAEMON_FIELDS_H

#include <microhttpd.h>

#include "hotshape/base.h"

/* The header fields that the server acts on. Each is NULL if it is absent. */
typedef struct hs_fields {
    const char *host, *origin, *authorization, *accept_encoding;
    const char *content_length, *json_length, *transfer_encoding, *content_encoding;
} hs_fields;

/* `method` and `version` must be the pointers that libmicrohttpd passed, not copies. `out` is filled even on
 * failure. */
hs_status hs_fields_read(struct MHD_Connection *connection, const char *method, const char *version,
                         hs_fields *out, hs_error *err);

#endif
