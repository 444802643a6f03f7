/* response.h - hands a message's bytes to libmicrohttpd. */
#ifndef HS_DAEMON_RESPONSE_H
#define HS_DAEMON_RESPONSE_H

#include "api/message.h"
#include "daemon/http/library.h"

/* The response borrows the message, and may be sent only once, since that may wipe the body. Returns NULL if
 * there is no memory. */
struct MHD_Response *hs_response_create(const hs_message *message);

#endif
